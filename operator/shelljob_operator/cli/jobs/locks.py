"""Does the work of `shelljob locks` and `unlock`."""

import time
from collections.abc import Iterator

from ...actions.unlock import unlock_job
from ...api.values import Json, duration_text
from ...views.locks import LockState, LockUser, read_locks
from ..output.terminal import print_table, say
from ..session import Session

_COLUMNS = ["lock", "place", "job", "limit", "reason", "waited"]
_SHOWN_WAITERS = 10  # for each lock, in the table of all locks


async def print_locks(session: Session, only_lock: str | None, output_format: str | None) -> None:
    """Prints the jobs that hold or wait for each lock in the namespace, or only for the named lock."""
    locks = await read_locks(session.client, session.namespace)
    most_waiters = None if only_lock or output_format else _SHOWN_WAITERS
    rows = [row for lock in locks if only_lock in (None, lock.name) for row in _rows(lock, most_waiters)]
    if not rows and not output_format:
        say(f"nobody holds or awaits {only_lock or 'a lock'} in namespace {session.namespace}")
    print_table(_COLUMNS, rows, output_format)


def _rows(lock: LockState, most_waiters: int | None) -> Iterator[Json]:
    """Yields a table row for each of a lock's holders and first waiters, and a row that counts the other waiters."""

    def row(place: str | int, user: LockUser) -> Json:
        waited = duration_text(max(0, time.time() - user.waiting_since)) if user.waiting_since else None
        return dict(zip(_COLUMNS, (lock.name, place, user.job, user.limit, user.reason, waited), strict=True))

    shown_waiters = lock.queue[:most_waiters]
    yield from (row("holder", holder) for holder in lock.holders)
    yield from (row(position, waiter) for position, waiter in enumerate(shown_waiters, 1))
    if hidden := len(lock.queue) - len(shown_waiters):
        yield {"lock": lock.name, "place": "...", "job": f"{hidden} more; see `shelljob locks {lock.name}`"}


async def unlock(session: Session, name: str, output_format: str | None) -> None:
    """Frees the locks of a job that the user declares to be dead, and prints the outcome."""
    job = await unlock_job(session.client, session.namespace, name, dry_run=session.dry_run)
    session.print_outcome(job, output_format, "cancelled, on your word that it is dead")
