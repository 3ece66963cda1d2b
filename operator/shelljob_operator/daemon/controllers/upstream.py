"""Looks up in the cache what a schedule takes from the schedules before it in a chain: their dates and holidays."""

from contextlib import suppress

from ...api import facts
from ...api.run_limits import LONGEST_CHAIN
from ...api.schedule import ShellCronJob
from ...api.values import Json
from ...core.holidays import HolidayCalendar
from ...core.parents import due_ticks
from ...core.ticks import BadSchedule
from ..runtime.cache import Store


def source_of_dates(schedules: Store, schedule: Json) -> Json:
    """Returns the schedule whose time zone and holidays give a schedule's runs their dates, which is mostly itself."""
    for _ in range(LONGEST_CHAIN):
        name = facts.takes_dates_from(schedule)
        if not (followed := schedules.get(schedule["metadata"]["namespace"], name) if name else None):
            break
        schedule = followed
    return schedule


def upstream_calendars(schedules: Store, schedule: Json) -> list[HolidayCalendar]:
    """Returns the holidays of each schedule that this schedule follows or waits for, directly or through others."""
    names, calendars = list(dict.fromkeys(facts.upstream_schedules(schedule))), []
    for name in names:  # the list grows as it is read
        if not (body := schedules.get(schedule["metadata"]["namespace"], name)):
            continue
        if len(names) < LONGEST_CHAIN:
            names += [further for further in facts.upstream_schedules(body) if further not in names]
        if "holidays" in body.get("status", {}) and (upstream := ShellCronJob.load(body)).spec:
            with suppress(BadSchedule):
                calendars.append(due_ticks.holiday_calendar(upstream.spec, upstream.status))
    return list(filter(None, calendars))
