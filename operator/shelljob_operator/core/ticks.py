"""Computes the ticks of a cron line in a time zone, also on the days when the clocks change. Start at `ticks_of`.

Times are Unix seconds, in which no hour repeats. The five fields of a line are parsed in `cron_lines`.
"""

import copy
import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Protocol, Self
from zoneinfo import ZoneInfo

from ..api.dates import zone_of
from ..api.validation.cron import (
    BAD_INTERVAL,
    EVERY,
    LONGEST_LINE,
    MACROS,
    NO_SUCH_DAY,
    NO_SUCH_ZONE,
    interval_of,
)
from ..api.values import DAY, YEAR
from .cron_lines import CronLine

# Between two ticks of any line: a fifth Monday in February, across a century year that is no leap year.
_LONGEST_GAP = 41 * YEAR
# `datetime` handles the years 1 to 9999, and a search from any time between these two stays within those years.
_EARLIEST_TIME = -1000 * YEAR
_LATEST_TIME = 7000 * YEAR
_ONE_DAY = timedelta(days=1)


class BadSchedule(Exception):
    """Raised for a cron line, time zone or time that gives no ticks. The message is meant for the user."""


class Ticks(Protocol):
    """The series of times at which a cron line fires."""

    def after(self, time: float) -> float:
        """Returns the first tick that is later than `time`."""

    def latest(self, first: float, last: float) -> float | None:
        """Returns the last tick from `first` to `last`, both included, or None if there is no such tick."""


def ticks_of(line: str, zone: str, anchor: float = 0) -> Ticks:
    """Returns the ticks of a cron line in a time zone, or raises BadSchedule.

    An `@every` line counts from `anchor`, as a CronJob counts from its creation. Other lines ignore `anchor`.
    """
    if not line.lstrip().startswith(EVERY.strip()):
        return calendar_of(line, zone)
    _load_zone(zone, "spec")
    if not (interval := interval_of(line)):
        raise BadSchedule(f"spec.schedule: {line!r:.200}: {BAD_INTERVAL}")
    return _IntervalTicks(math.floor(_checked_time(anchor)), interval)


@dataclass(frozen=True)
class _IntervalTicks:
    """The ticks of an `@every` line: one every `seconds`, counted from the time `anchor`, which is no tick itself."""

    anchor: int
    seconds: int

    def after(self, time: float) -> float:
        return self._last_until(max(_checked_time(time), self.anchor)) + self.seconds

    def latest(self, first: float, last: float) -> float | None:
        tick = self._last_until(_checked_time(last))
        return tick if tick >= first and tick > self.anchor else None

    def _last_until(self, time: float) -> float:
        """Returns the latest time, up to `time`, that is a whole number of intervals from the anchor."""
        return float(self.anchor + (time - self.anchor) // self.seconds * self.seconds)


class _DayTicks(NamedTuple):
    """The ticks of one calendar day, as a sorted list of minutes since the time `start`."""

    start: float
    minutes: Sequence[int]

    def count_until(self, time: float) -> int:
        """Returns how many of the day's ticks are at or before `time`."""
        return bisect_right(self.minutes, (time - self.start) // 60)

    def tick(self, index: int) -> float:
        """Returns the time of the day's tick with this index."""
        return self.start + 60 * self.minutes[index]


class CalendarTicks:
    """The ticks of a five-field cron line, or of a macro such as `@daily`, in one time zone.

    A search goes day by day, so it costs the same whether the line fires once a day or each minute.
    """

    def __init__(self, line: str, zone: str, field: str) -> None:
        """Parses the line and the zone, or raises BadSchedule. `field` is their path in the manifest, for messages."""
        self._zone = _load_zone(zone, field)
        self._error_prefix = f"{field}.schedule: {line!r:.200}"
        if len(line) > LONGEST_LINE:
            raise BadSchedule(f"{self._error_prefix}: is longer than {LONGEST_LINE} characters")
        try:
            self._line = CronLine(MACROS.get(line.strip(), line))
        except ValueError as error:
            raise BadSchedule(f"{self._error_prefix}: {error}") from error
        self.fires_on: Callable[[date], bool] = self._line.fires_on
        gaps = (later - earlier for earlier, later in pairwise(self._line.minutes_of_day))
        self._widest_gap = 60 * max(gaps, default=0)  # in seconds, between two ticks of one ordinary day
        self.after(0)  # raises for a line that never fires

    def after(self, time: float) -> float:
        for day in self._firing_days(_checked_time(time) - DAY, time + _LONGEST_GAP):
            if (passed := day.count_until(time)) < len(day.minutes):
                return day.tick(passed)
        raise BadSchedule(f"{self._error_prefix}: {NO_SUCH_DAY}, or no such time in that zone")

    def latest(self, first: float, last: float) -> float | None:
        if not first <= _checked_time(last):
            return None
        for day in self._firing_days(last, max(first, last - _LONGEST_GAP) - DAY):
            if passed := day.count_until(last):
                tick = day.tick(passed - 1)
                return tick if tick >= first else None
        return None

    def on_days(self, fires_on: Callable[[date], bool]) -> Self:
        """Returns the ticks at this line's times of day, on the days that the function accepts and on no others."""
        other = copy.copy(self)
        other.fires_on = fires_on
        return other

    def times_on(self, day: date) -> list[float]:
        """Returns the times that the line's ticks have on a date, or would have if the line fired on that date."""
        ticks = self._ticks_on(day)
        return list(map(ticks.tick, range(len(ticks.minutes))))

    def last_tick_before_gap(self, tick: float, gap: float) -> float:
        """Returns the last tick of the series that starts at `tick` and has no gap of more than `gap` seconds.

        The search stops at the end of that tick's day. Blackouts use this to skip over windows that touch each other.
        """
        if not self.fires_on(self.local_date(tick)):
            return tick
        day = self._ticks_on(self.local_date(tick))
        minutes, index = day.minutes, day.count_until(tick) - 1
        if index < 0 or day.tick(index) != tick:
            return tick
        if minutes is self._line.minutes_of_day and self._widest_gap <= gap:
            return day.tick(-1)
        while index + 1 < len(minutes) and 60 * (minutes[index + 1] - minutes[index]) <= gap:
            index += 1
        return day.tick(index)

    def _firing_days(self, start: float, end: float) -> Iterator[_DayTicks]:
        """Yields the ticks of each day on which the line fires, from `start` to `end`, forwards or backwards."""
        first, last = self.local_date(start).toordinal(), self.local_date(end).toordinal()
        step = 1 if first <= last else -1
        return map(self._ticks_on, filter(self.fires_on, map(date.fromordinal, range(first, last + step, step))))

    def local_date(self, time: float) -> date:
        """Returns the date that this time has in the cron line's time zone."""
        return datetime.fromtimestamp(time, self._zone).date()

    def _ticks_on(self, day: date) -> _DayTicks:
        """Returns the cron line's times of day on one date."""
        midnight = datetime(day.year, day.month, day.day, tzinfo=self._zone)
        if midnight.utcoffset() == (midnight + _ONE_DAY).replace(fold=1).utcoffset():
            return _DayTicks(midnight.timestamp(), self._line.minutes_of_day)
        return _ticks_on_clock_change(self._line, day, self._zone)


@lru_cache(maxsize=4096)
def calendar_of(line: str, zone: str, field: str = "spec") -> CalendarTicks:
    """Returns the ticks of a five-field cron line or macro in a time zone, from a cache, or raises BadSchedule."""
    return CalendarTicks(line, zone, field)


@lru_cache(maxsize=1024)
def _ticks_on_clock_change(line: CronLine, day: date, zone: ZoneInfo) -> _DayTicks:
    """Returns a cron line's ticks on a day when the clocks change, as for daylight saving time.

    A fixed time such as 02:30 fires once: when it first comes, or when the clock jumps over it. Other lines fire
    whenever the clock shows a matching time: twice in a repeated hour, and never in a skipped hour.
    """
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
    ticks = set()
    for minute in line.minutes_of_day:
        wall_time = midnight + timedelta(minutes=minute)
        before = wall_time.timestamp()  # by the UTC offset before the change
        after = wall_time.replace(fold=1).timestamp()  # by the UTC offset after the change
        if before <= after:  # the clock shows this time once or twice, and does not skip it
            ticks |= {before} if line.has_fixed_times else {before, after}
        elif line.has_fixed_times:
            ticks.add(_clock_change_between(int(after), int(before), zone))
    start = midnight.timestamp() - DAY
    return _DayTicks(start, array("H", sorted(int(tick - start) // 60 for tick in ticks)))


def _clock_change_between(first: int, last: int, zone: ZoneInfo) -> float:
    """Returns the time between `first` and `last` at which the zone's UTC offset changes, to the minute."""
    offset = datetime.fromtimestamp(last, zone).utcoffset()
    times = range(first, last + 1, 60)
    return times[bisect_left(times, True, key=lambda time: datetime.fromtimestamp(time, zone).utcoffset() == offset)]


def _load_zone(name: str, field: str) -> ZoneInfo:
    """Returns the IANA time zone with this name, or raises BadSchedule."""
    if not (zone := zone_of(name)):
        raise BadSchedule(f"{field}.timeZone: {name!r:.80} {NO_SUCH_ZONE}")
    return zone


def _checked_time(time: float) -> float:
    """Returns the time unchanged, or raises BadSchedule if it is too far away to compute dates for."""
    if not _EARLIEST_TIME < time < _LATEST_TIME:
        raise BadSchedule(f"the time {time} is outside the calendar")
    return time
