"""Works out the dates that a schedule's job is for: `SHELLJOB_SCHEDULED_DATE` and `SHELLJOB_ORIGINAL_DATE`.

`shelljob trigger` must start quickly, so pydantic is imported only for a schedule whose holidays move ticks.
"""

from contextlib import suppress
from datetime import date, datetime

from ..api import names
from ..api.dates import zone_of
from ..api.values import Json


def to_annotations(schedule: Json, scheduled_time: float) -> dict[str, str]:
    """Returns the annotations that give a job its dates, by this schedule's time zone and holidays.

    A zone that is unknown here gives none. The schedule is then invalid, and a manual run gets the date in UTC.
    """
    if not (zone := zone_of(schedule["spec"].get("timeZone", "UTC"))):
        return {}
    day = datetime.fromtimestamp(scheduled_time, zone).date()
    return {names.SCHEDULED_DATE_ANNOTATION: str(day), names.ORIGINAL_DATE_ANNOTATION: str(_original(schedule, day))}


def _original(schedule: Json, day: date) -> date:
    """Returns the holiday whose ticks the schedule has moved to this day, or else the day itself."""
    spec, holidays = schedule["spec"], schedule.get("status", {}).get("holidays")
    if holidays and spec.get("schedule") and (holidays["policy"] != "Skip" or "kept" in holidays):
        from ..api.schedule import AppliedHolidays
        from .holidays import calendar_with
        from .ticks import BadSchedule

        with suppress(BadSchedule):
            applied = AppliedHolidays.model_validate(holidays)
            return calendar_with(spec["schedule"], spec.get("timeZone", "UTC"), applied).original_date(day)
    return day
