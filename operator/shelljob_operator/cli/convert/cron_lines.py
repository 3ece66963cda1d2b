"""Converts a CronJob's cron line and time zone into the form that a ShellCronJob accepts."""

import re

from ...api.validation.cron import NO_SUCH_DAY
from ...core.ticks import BadSchedule, ticks_of
from .conversion import Conversion
from .originals import CronJobSpec

# A cron line that starts with its time zone, such as `CRON_TZ=Europe/Berlin 0 2 * * *`.
_ZONE_IN_LINE = re.compile(r"\s*(?:CRON_)?TZ=(\S+)\s+(.*)", re.DOTALL)
# An item of a cron field that has a step, such as `*/15` or `0-30/5`.
_STEPPED = re.compile(r"(\*|\?|\w+)(?:-\w+)?/([0-9]{1,9})")
# A line that runs in every hour or at an interval, such as `15 * * * *`. A zone can at most shift its minute.
_SAME_IN_EVERY_ZONE = re.compile(r"\s*(\S+(\s+[*?](/1)?){4}|@hourly|@every .*)\s*")
# The values of each field of a cron line: minute, hour, day of the month, month, and day of the week.
_FIELD_VALUES = (range(60), range(24), range(1, 32), range(1, 13), range(7))


def convert_line_and_zone(given: CronJobSpec, conversion: Conversion) -> tuple[str | None, str | None]:
    """Returns the cron line and the time zone for the ShellCronJob that replaces a CronJob.

    The line is None if the CronJob's line is invalid, or names a date that never comes, such as 30 February.
    """
    line, zone = given.schedule, given.time_zone
    if match := _ZONE_IN_LINE.fullmatch(line):
        zone, line = match.groups()
    if not zone and not _SAME_IN_EVERY_ZONE.fullmatch(line):
        conversion.note("it has no timeZone, so it runs by UTC; set one if your control plane's clock has another")
    fields = line.split()
    has_five_fields = len(fields) == len(_FIELD_VALUES)  # unlike a line such as @daily
    if has_five_fields and (normalised := list(map(_normalised_field, fields, _FIELD_VALUES))) != fields:
        conversion.note(f"the schedule {line!r} is now written as it was read: {' '.join(normalised)!r}")
        line = " ".join(normalised)
    try:
        ticks_of(line, zone or "UTC")
    except BadSchedule as error:
        if NO_SUCH_DAY not in str(error):
            conversion.refuse(str(error))
            return None, None
        conversion.note(f"{line!r} never comes, so `schedule` is left out: it runs only by `shelljob trigger`")
        return None, zone
    return line, zone


def _normalised_field(field: str, values: range) -> str:
    """Returns a field of a cron line without stray commas, and without a step like `*/90` that exceeds its range.

    A CronJob overlooks these, but a ShellCronJob takes them for typos.
    """
    items = []
    for item in filter(None, field.split(",")):
        if (match := _STEPPED.fullmatch(item)) and int(match[2]) > len(values):
            item = str(values.start) if match[1] in "*?" else match[1]
        items.append(item)
    return ",".join(items)
