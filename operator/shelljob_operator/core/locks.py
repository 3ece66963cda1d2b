"""The rules of locks: who holds each lock of a namespace, who waits in its queue, and who may acquire it next.

A lock is not a Kubernetes object. Its holders and its queue follow from the statuses of the jobs that name it.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import NamedTuple, Self

from ..api.values import Json, time_of

_PLACE_STEP_SECONDS = 0.001  # a place is a stored time, and stored times have milliseconds


class Claimant(NamedTuple):
    """A job that holds locks or waits for them. It counts as both while the write that grants them is under way."""

    job: str  # the job's name, or `pod/NAME` for a pod that holds the locks in place of its job
    limits: dict[str, int]  # by the lock's name: the most holders that this job allows the lock
    holds: bool
    queue_place: float | None  # when the job joined the queues, which is its place in them; None if it is not waiting

    @classmethod
    def of(cls, body: Json) -> Self | None:
        """Returns the locks that a job holds or waits for, read from its JSON, or None if it does neither."""
        status = body.get("status", {})
        held, since = status.get("locks"), status.get("inLineSince")
        if not (held or since):
            return None
        limits = {lock["name"]: lock.get("limit", 1) for lock in held or body["spec"].get("locks", [])}
        return cls(body["metadata"]["name"], limits, bool(held), time_of(since) if since else None)


def _queue_order(claimant: Claimant) -> tuple[float, str]:
    """Returns the key by which a lock's queue is sorted: the time of joining, then the job's name."""
    return claimant.queue_place or 0, claimant.job


class Locks:
    """The holders and the queue of every lock in one namespace."""

    def __init__(self) -> None:
        self._claimants: dict[str, Claimant] = {}  # by the key that `update` was given
        self._holders: dict[str, dict[str, Claimant]] = {}  # by the lock's name, then by the job's
        self._queues: dict[str, list[Claimant]] = {}  # by the lock's name, first waiter first

    def __len__(self) -> int:
        return len(self._claimants)

    def update(self, key: str, claimant: Claimant | None) -> set[str]:
        """Replaces or removes what a job holds or waits for, and returns the names of the locks affected.

        `key` identifies the job, by its name or its UID as the caller likes.
        """
        old = self._claimants.get(key)
        if old == claimant:
            return set()
        if old:
            self._remove(self._claimants.pop(key))
        if claimant:
            self._claimants[key] = claimant
            self._add(claimant)
        return {name for claim in (old, claimant) if claim for name in claim.limits}

    def _add(self, claimant: Claimant) -> None:
        for name in claimant.limits:
            if claimant.holds:
                self._holders.setdefault(name, {})[claimant.job] = claimant
            if claimant.queue_place is not None:
                insort(self._queues.setdefault(name, []), claimant, key=_queue_order)

    def _remove(self, claimant: Claimant) -> None:
        for name in claimant.limits:
            if claimant.holds:
                del self._holders[name][claimant.job]
                if not self._holders[name]:
                    del self._holders[name]
            if claimant.queue_place is not None:
                queue = self._queues[name]
                del queue[bisect_left(queue, _queue_order(claimant), key=_queue_order)]
                if not queue:
                    del self._queues[name]

    def names(self) -> list[str]:
        """Returns the sorted names of the locks that have a holder or a waiter."""
        return sorted(self._holders.keys() | self._queues.keys())

    def holders(self, name: str) -> list[Claimant]:
        return list(self._holders.get(name, {}).values())

    def waiters(self, name: str, at_most: int | None = None) -> list[Claimant]:
        """Returns the waiters in the named lock's queue, in order: all of them, or the first `at_most`."""
        return self._queues.get(name, [])[:at_most]

    def limit(self, name: str) -> int:
        """Returns how many jobs may hold the lock: its holders' smallest limit, or else its first waiter's limit."""
        return min((claimant.limits[name] for claimant in self.holders(name) or self.waiters(name, 1)), default=1)

    def place_at_the_back(self, names: Iterable[str], now: float) -> float:
        """Returns a queue place (a time) behind every waiter for these locks, even if the clock has been set back."""
        last_places = [self._queues[name][-1].queue_place or 0 for name in names if name in self._queues]
        return round(max([now, *(place + _PLACE_STEP_SECONDS for place in last_places)]), 3)

    def may_acquire(self, claimant: Claimant) -> bool:
        """Returns whether a job may have all of its locks now: each must have room, and no waiter ahead of the job.

        A job gets all of its locks or none, so that no two jobs each hold a lock that the other waits for.
        """
        if all(claimant.job in self._holders.get(name, ()) for name in claimant.limits):
            return True  # its earlier grant may not have been stored, but every later grant has counted it as a holder
        return all(self._has_room(name, claimant) and self._is_first(name, claimant) for name in claimant.limits)

    def _has_room(self, name: str, claimant: Claimant) -> bool:
        """Returns whether the lock's holders, with the claimant added, stay within the smallest of their limits."""
        limits = [holder.limits[name] for holder in (claimant, *self.holders(name))]
        return len(limits) <= min(limits)

    def _is_first(self, name: str, claimant: Claimant) -> bool:
        """Returns whether no other waiter is ahead of the claimant in the named lock's queue.

        Without this rule, newcomers that fit beside the holders could starve a waiter that needs the lock alone.
        """
        return all(
            first.job == claimant.job or _queue_order(claimant) < _queue_order(first) for first in self.waiters(name, 1)
        )

    def ready_waiters(self, names: Iterable[str]) -> list[str]:
        """Returns the names of the jobs that are first in these locks' queues and may acquire their locks now."""
        firsts = (waiter for name in names for waiter in self.waiters(name, 1))
        return [waiter.job for waiter in firsts if not waiter.holds and self.may_acquire(waiter)]
