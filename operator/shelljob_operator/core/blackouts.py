"""Works out the times at which blackouts open and end. A blackout is a window in which no attempt may start.

A window includes the moment of its opening, but not that of its end.
"""

import heapq
from collections.abc import Sequence

from ..api.gate_spec import Blackout
from ..api.values import DAY
from .ticks import BadSchedule, CalendarTicks, calendar_of

_LONGEST_BLACKOUT_SECONDS = 366 * DAY  # windows that join up for longer than a year are taken never to end
_MOST_STEPS = 2000  # bounds the search; a blackout whose own windows join up takes about one step a day


def current_end(blackouts: Sequence[Blackout], now: float) -> float | None:
    """Returns the time at which the blackout that covers `now` ends, or None if `now` is in no blackout.

    Windows that touch or overlap count as a single blackout. Raises BadSchedule if the blackout never ends.
    """
    calendars = _calendars(blackouts)
    end = now
    # A heap with an entry for each blackout: the time from which its openings have yet to be examined, and its index.
    unexamined = sorted((now - blackout.duration, index) for index, blackout in enumerate(blackouts))
    for _ in range(_MOST_STEPS):
        if not unexamined or unexamined[0][0] > end:
            return end if end > now else None
        since, index = unexamined[0]
        calendar, duration = calendars[index], blackouts[index].duration
        examined_until = end
        opened = calendar.latest(since, end)
        if opened is not None and opened + duration > now:
            opened = calendar.last_tick_before_gap(opened, duration)
            examined_until, end = max(examined_until, opened), max(end, opened + duration)
        if end - now > _LONGEST_BLACKOUT_SECONDS:
            raise BadSchedule("spec.blackouts: never closes, as for a year each window reaches the next")
        heapq.heapreplace(unexamined, (calendar.after(examined_until), index))
    raise BadSchedule(f"spec.blackouts: never closes, as each of {_MOST_STEPS} windows reaches the next")


def next_opening(blackouts: Sequence[Blackout], now: float) -> float | None:
    """Returns the first time after `now` at which a blackout's window opens, or None if there are no blackouts."""
    return min((calendar.after(now) for calendar in _calendars(blackouts)), default=None)


def _calendars(blackouts: Sequence[Blackout]) -> list[CalendarTicks]:
    """Returns, for each blackout, the calendar of the times at which its window opens."""
    return [
        calendar_of(blackout.schedule, blackout.time_zone, f"spec.blackouts[{index}]")
        for index, blackout in enumerate(blackouts)
    ]
