"""Applies holidays to the ticks of a cron line: skips them, or moves them to another day. Start at `HolidayCalendar`.

A cron line has the same times on each day that it fires. So to move a day's ticks is to fire on another day, and two
ticks that meet there are one.
"""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import lru_cache

from ..api.holiday_spec import HolidayPolicy
from ..api.schedule import AppliedHolidays
from .ticks import calendar_of

_STEPS = {"Previous": timedelta(days=-1), "Next": timedelta(days=1)}
_SATURDAY = 5


class HolidayCalendar:
    """The ticks of a five-field cron line in a time zone, under a list of holidays and a policy."""

    def __init__(
        self, line: str, zone: str, holidays: frozenset[date], policy: HolidayPolicy, kept: Mapping[date, date]
    ) -> None:
        """Works out where each holiday's ticks go, or raises BadSchedule. The days in `kept` go where it says."""
        self.plain = plain = calendar_of(line, zone)
        self.last_holiday = max(holidays, default=None)
        moves = ({} if policy == "Skip" else _business_days(holidays, _STEPS[policy])) | dict(kept)
        # For each day whose ticks move, the day to which they go.
        self.moves = {day: target for day, target in moves.items() if day != target and plain.fires_on(day)}
        self._skipped = set(filter(plain.fires_on, holidays - kept.keys())) if policy == "Skip" else set()
        self._origins = {target: day for day, target in sorted(self.moves.items())}
        self.ticks = plain.on_days(self._has_ticks)  # with the skipped ticks, each of which gets a line in the history
        self.runs = plain.on_days(lambda day: self._has_ticks(day) and day not in self._skipped)

    def _has_own_ticks(self, day: date) -> bool:
        return day not in self.moves and self.plain.fires_on(day)

    def _has_ticks(self, day: date) -> bool:
        return day in self._origins or self._has_own_ticks(day)

    def is_skipped(self, tick: float) -> bool:
        """Returns whether the tick is on a holiday, and so gets no run."""
        return self.plain.local_date(tick) in self._skipped

    def original_date(self, day: date) -> date:
        """Returns the latest holiday whose ticks have moved to this day, or the day if it has ticks of its own."""
        return day if self._has_own_ticks(day) else self._origins.get(day, day)

    def excused_periods(self, since: float, until: float) -> Iterator[tuple[float, float]]:
        """Yields the periods, around the time from `since` to `until`, by which holidays put off a run.

        A skipped day puts it off until the line's next tick, which may be a week later. A move widens the gap on one
        side of the tick by as much as the tick has moved.
        """
        first, last = self.plain.local_date(since), self.plain.local_date(until)
        for day in (*self._skipped, *self.moves):
            earlier, later = sorted((day, self.moves.get(day, day)))
            start = self.plain.times_on(earlier) if earlier <= last and first <= later else None
            if start and day in self._skipped:
                yield start[0], self.plain.after(start[-1])
            elif start and (end := self.plain.times_on(later)):
                yield start[0], end[0]


def _business_days(holidays: frozenset[date], step: timedelta) -> dict[date, date]:
    """Returns, for each holiday, the nearest Monday to Friday that is no holiday, in the direction of `step`."""
    nearest: dict[date, date] = {}
    for holiday in sorted(holidays, reverse=step.days > 0):  # so that a holiday on the way has its answer already
        day = holiday + step
        while day.weekday() >= _SATURDAY and day not in holidays:
            day += step
        nearest[holiday] = nearest.get(day, day)
    return nearest


def calendar_with(line: str, zone: str, holidays: AppliedHolidays) -> HolidayCalendar:
    """Returns a cron line's ticks under the holidays in a schedule's status, from a cache, or raises BadSchedule."""
    return _cached_calendar(line, zone, holidays.dates, holidays.policy, tuple((holidays.kept or {}).items()))


@lru_cache(maxsize=256)
def _cached_calendar(
    line: str, zone: str, dates: str, policy: HolidayPolicy, kept: tuple[tuple[str, str], ...]
) -> HolidayCalendar:
    kept_days = {date.fromisoformat(day): date.fromisoformat(target) for day, target in kept}
    return HolidayCalendar(line, zone, frozenset(map(date.fromisoformat, dates.split())), policy, kept_days)
