"""The work queue, which decides when each object is reconciled: after a change, a failure or a timer.

kopf's event handlers are never retried and have no timers or priorities, so the queue is our own.
"""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ...kube.errors import ApiError

log = logging.getLogger(__name__)

_FIRST_BACKOFF_SECONDS = 0.01  # most failures are write conflicts, which a quick retry mends
_LONGEST_BACKOFF_SECONDS = 15
_LONGEST_TIMER_SECONDS = 3600  # timers run on the monotonic clock, and the wall clock may be set meanwhile
_RECONCILE_TIMEOUT_SECONDS = 120  # a reconcile that takes longer is cancelled and retried
# After this many reconciles in quick succession, a key gets one reconcile each second. Urgent keys are exempt.
_BURST_RECONCILES = 40
_SECONDS_PER_RECONCILE = 1


class Key(NamedTuple):
    """The identity of an object to reconcile."""

    kind: str
    namespace: str
    name: str


class Lane(NamedTuple):
    """A group of keys that wait in one first-in, first-out list: the keys of one kind, namespace and urgency."""

    urgent: bool
    kind: str
    namespace: str


# Takes a key and whether the key's last reconcile failed. Returns the Unix time of the next reconcile, if one is due.
Reconcile = Callable[[Key, bool], Awaitable[float | None]]


class WorkQueue:
    """A queue of objects to reconcile, with one reconcile at a time, a timer and a retry back-off for each object.

    The lanes are served in rotation, and urgent lanes, which stop jobs, go first. A lane runs up to
    `lane_concurrency` reconciles. Once `concurrency` reconciles run in all, each lane may still run one, so that no
    burst or slow webhook in one namespace holds up a stop.
    """

    def __init__(self, reconcile: Reconcile, lane_concurrency: int = 8, concurrency: int = 32) -> None:
        self._reconcile = reconcile
        self._lane_concurrency = lane_concurrency
        self._concurrency = concurrency
        self._lanes: dict[Lane, dict[Key, None]] = {}  # the waiting keys in order; the first lane is served next
        self._lane_of: dict[Key, Lane] = {}  # for each waiting key
        self._running: dict[Key, asyncio.Task[None]] = {}
        self._running_in_lane: Counter[Lane] = Counter()
        self._rerun: dict[Key, bool] = {}  # the keys added while running, and whether each is urgent
        self._failures: Counter[Key] = Counter()  # in a row
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._refilled_at: dict[Key, float] = {}  # the rate limit: when each key has its full burst again
        self._throttled: set[Key] = set()
        self._is_open = False
        self._last_progress = time.monotonic()

    def __len__(self) -> int:
        """Returns the number of keys that are waiting, without the keys that are being reconciled."""
        return len(self._lane_of)

    def seconds_without_progress(self) -> float:
        """Returns the seconds for which reconciles have run without any of them ending, or 0 if none is running."""
        return time.monotonic() - self._last_progress if self._running else 0

    def open(self) -> None:
        """Starts reconciling. Keys that are added before this call only wait."""
        self._is_open = True
        self._dispatch()

    async def close(self, timeout: float) -> bool:
        """Stops starting reconciles, and returns whether all running reconciles ended within `timeout` seconds."""
        self._is_open = False
        if not self._running:
            return True
        _, still_running = await asyncio.wait(self._running.values(), timeout=timeout)
        return not still_running

    def add(self, key: Key, urgent: bool = False) -> None:
        """Asks for the key to be reconciled. An urgent key goes before other keys and is not rate-limited.

        A key that is already waiting is not added twice. A key that is being reconciled is reconciled again
        afterwards.
        """
        if key in self._running:
            self._rerun[key] = urgent or self._rerun.get(key, False)
            return
        if lane := self._lane_of.get(key):
            if lane.urgent or not urgent:
                return
            self._remove_from_lane(key, lane)
        elif not urgent and not self._passes_rate_limit(key):
            return
        lane = self._lane_of[key] = Lane(urgent, key.kind, key.namespace)
        self._lanes.setdefault(lane, {})[key] = None
        self._dispatch()

    def _passes_rate_limit(self, key: Key) -> bool:
        """Counts a reconcile against the key's rate limit, and returns whether the key may be queued now.

        If the key may not, a timer adds it again once it may.
        """
        now = time.monotonic()
        refilled_at = max(now, self._refilled_at.get(key, 0))
        delay = refilled_at - now - _BURST_RECONCILES * _SECONDS_PER_RECONCILE
        if delay <= 0:
            self._refilled_at.pop(key, None)  # moves the key to the end, so that stale entries gather at the front
            self._refilled_at[key] = refilled_at + _SECONDS_PER_RECONCILE
            oldest = next(iter(self._refilled_at))
            while self._refilled_at[oldest] < now:
                del self._refilled_at[oldest]
                oldest = next(iter(self._refilled_at))
            return True
        if key not in self._throttled:
            self._throttled.add(key)
            asyncio.get_running_loop().call_later(delay + 0.001, self._unthrottle, key)
        return False

    def reset_rate_limit(self, key: Key) -> None:
        """Gives a key its full burst of reconciles again."""
        self._refilled_at.pop(key, None)

    def _unthrottle(self, key: Key) -> None:
        """Adds a key again after the rate limit has delayed it."""
        self._throttled.remove(key)
        self.add(key)

    def wake_at(self, key: Key, when: float | None) -> None:
        """Schedules a reconcile of the key at the Unix time `when`, in place of any earlier timer. None cancels it."""
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if when is not None:
            delay = min(when - time.time() + 0.001, _LONGEST_TIMER_SECONDS)
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)

    def _remove_from_lane(self, key: Key, lane: Lane) -> None:
        del self._lane_of[key]
        other_keys = self._lanes.pop(lane)
        del other_keys[key]
        if other_keys:
            self._lanes[lane] = other_keys  # the lane goes to the back, so that the lanes are served in rotation

    def _dispatch(self) -> None:
        """Starts reconciles for waiting keys, urgent keys first, until no lane with waiting keys may run another."""
        while self._is_open:
            limit = self._lane_concurrency if len(self._running) < self._concurrency else 1
            ready_lanes = [lane for lane in self._lanes if self._running_in_lane[lane] < limit]
            if not ready_lanes:
                return
            lane = max(ready_lanes, key=lambda lane: lane.urgent)
            key = next(iter(self._lanes[lane]))
            self._remove_from_lane(key, lane)
            if not self._running:
                self._last_progress = time.monotonic()
            self._running_in_lane[lane] += 1
            self._running[key] = asyncio.create_task(self._run(key, lane))

    async def _run(self, key: Key, lane: Lane) -> None:
        """Reconciles one key, and then schedules its timer, a retry, or a repeat if it was added meanwhile."""
        try:
            async with asyncio.timeout(_RECONCILE_TIMEOUT_SECONDS):
                wake_time = await self._reconcile(key, key in self._failures)
            del self._failures[key]
        except Exception as error:  # one bad object must not stop the others
            wake_time = time.time() + self._record_failure(key, error)
        del self._running[key]
        self._running_in_lane[lane] -= 1
        if not self._running_in_lane[lane]:
            del self._running_in_lane[lane]
        self._last_progress = time.monotonic()
        self.wake_at(key, wake_time)
        retry_now = lane.urgent and self._failures[key] == 1  # an urgent key's first retry is not delayed
        if key in self._rerun or retry_now:
            self.add(key, self._rerun.pop(key, False) or retry_now)
        self._dispatch()

    def _record_failure(self, key: Key, error: Exception) -> float:
        """Counts and logs a failed reconcile, and returns the seconds to wait before the retry."""
        self._failures[key] += 1
        context = {"kind": key.kind, "namespace": key.namespace, "object": key.name, "tries": self._failures[key]}
        if not isinstance(error, ApiError):
            log.error("cannot reconcile", exc_info=error, extra=context)
        elif error.status not in (404, 409) or self._failures[key] > 2:  # a lagging cache causes a few of these
            log.warning("a request failed: %s %s", error.status, error.message, extra=context)
        exponent = min(self._failures[key] - 1, 10)  # bounded, so that the power cannot overflow
        return min(_FIRST_BACKOFF_SECONDS * 3.0**exponent, _LONGEST_BACKOFF_SECONDS) * random.uniform(0.7, 1)
