"""Does the work of `shelljob history`, which lists what has run and what should have."""

import time

from ...kube.resources import SCHEDULES, TASKS
from ...views.history import HistoryEntry, HistoryFilter, history_of, read_history
from ...views.objects import bare_name, resource_of
from ..output.history_table import COLUMNS, WIDE_COLUMNS, print_history
from ..output.terminal import CommandError, local_time, say
from ..parsing.times import parse_relative_time
from ..session import Session


async def history(
    session: Session,
    name: str | None,
    selector: str | None,
    all_namespaces: bool,
    only_failed: bool,
    since: str | None,
    output_format: str | None,
) -> None:
    """Prints the history of the named schedule or task, or without a name of all schedules, tasks and other jobs."""
    earliest = 0 if since is None else parse_relative_time(time.time(), "--since", since, direction=-1)
    wanted = HistoryFilter(only_failed, earliest)
    if name:
        entries = await _read_history_of_parent(session, name, wanted)
    else:
        entries = await read_history(session.client, None if all_namespaces else session.namespace, wanted, selector)
    if not entries and output_format in (None, "wide"):
        period = f" since {local_time(earliest)}" if since else ""
        say(f"nothing {'has failed' if only_failed else 'is on record'}{period}")
    is_wide = output_format == "wide"
    columns = WIDE_COLUMNS if is_wide else COLUMNS
    print_history(["namespace", *columns] if all_namespaces else columns, entries, None if is_wide else output_format)


async def _read_history_of_parent(session: Session, name: str, wanted: HistoryFilter) -> list[HistoryEntry]:
    """Returns the matching history entries of a schedule or task. A bare name is tried as a schedule first."""
    if "/" in name:
        resource = resource_of(name, SCHEDULES, TASKS)
        return history_of(resource, await session.read(resource, name), wanted)
    for resource in (SCHEDULES, TASKS):
        if parent := await session.client.get(resource, session.namespace, bare_name(resource, name)):
            return history_of(resource, parent, wanted)
    raise CommandError(
        f"there is no schedule or task {name} in namespace {session.namespace}; for a job, use `describe`"
    )
