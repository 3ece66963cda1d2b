"""Validates the cron lines and time zones in a spec, and defines the macros such as `@daily`.

New cron syntax must be admitted here and parsed in `core.cron_lines`. `core.ticks` turns a parsed line into times.
"""

from typing import Annotated, NamedTuple

from pydantic import Field

from ..dates import zone_of
from ..values import YEAR, seconds_of
from .rules import Rule, cel_matches, exempting_stored, matches, must_match, must_not_match, only_if


class CronField(NamedTuple):
    """One of the five fields of a cron line, such as the minute, with the values that it accepts."""

    name: str
    low: int
    high: int
    size: int  # how many different values `*` matches; weekdays 0 and 7 are both Sunday
    names: tuple[str, ...] = ()  # the names of the values, starting with that of `low`
    extras: str = ""  # a regular expression for the items that a Kubernetes CronJob lacks, such as `L`

    def bad_value_message(self) -> str:
        """Returns the error message for a bad value in this field, which names the values that the field accepts."""
        names = f" or {self.names[0]}-{self.names[-1]}" if self.names else ""
        return f"bad {self.name}: it takes {self.low}-{self.high}{names}"


_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
FIELDS = MINUTE, HOUR, DAY, MONTH, WEEKDAY = (
    CronField("minute", 0, 59, 60),
    CronField("hour", 0, 23, 24),
    CronField("day of month", 1, 31, 31, extras="LW?"),
    CronField("month", 1, 12, 12, _MONTHS),
    CronField("day of week", 0, 7, 7, _WEEKDAYS, extras=f"(0*[0-7]|{'|'.join(_WEEKDAYS)})(L|#0*[1-5])"),
)
MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
EVERY = "@every "
LONGEST_LINE = 1000  # in characters

# The error messages.
NEEDS_FIVE_FIELDS = (
    "must have five fields (minute, hour, day of month, month, day of week) or be one of "
    f"{', '.join(MACROS)}; the zone goes in timeZone"
)
NO_SUCH_DAY = "never fires: there is no such day in that month"
BACKWARD_RANGE = "has a range that runs backwards: write 22-23,0-2 for 22-2, and SAT,SUN or 6-7 for SAT-SUN"
BAD_INTERVAL = "@every takes an interval from 1s to 87600h, in h, m, s and ms, such as `@every 1h30m`"
NO_SUCH_ZONE = "is not an IANA zone, such as Europe/Berlin"

# The regular expressions, in the syntax that Python and CEL share.
_SPACE = r"[\t\n\f\r ]"
_WORD = r"[-+\w*?,/#]+"
_FIVE_WORDS = f"^{_SPACE}*{_WORD}({_SPACE}+{_WORD}){{4}}{_SPACE}*$"
_LINE = f"{_FIVE_WORDS}|^{_SPACE}*({'|'.join(MACROS)}){_SPACE}*$"
_EVERY = f"^{_SPACE}*{EVERY.strip()}"
# A whole line that gives an interval, such as `@every 1h30m`.
_INTERVAL = rf"{_EVERY} (\d{{1,8}}(\.\d{{1,6}})?(ms|[smh])){{1,5}}{_SPACE}*$"
# The form of a time zone's name, such as `Europe/Berlin`.
_ZONE = r"^[A-Z][-+\w]*(/[A-Z][-+\w]*){0,2}$"


def interval_of(line: str) -> int | None:
    """Returns the interval of an `@every` line in whole seconds, or None if it is malformed or out of range."""
    if not matches(_INTERVAL, line):
        return None
    seconds = seconds_of(line.split()[1])
    return int(seconds) if 1 <= seconds <= 10 * YEAR else None


def _number_pattern(low: int, high: int) -> str:
    """Returns a regular expression for the whole numbers from `low` to `high`, which must be below 100."""
    decades = (
        f"{tens or ''}[{max(low - 10 * tens, 0)}-{min(high - 10 * tens, 9)}]"
        for tens in range(low // 10, high // 10 + 1)
    )
    return f"0*({'|'.join(decades)})"


def _field_rule(position: int, field: CronField) -> Rule:
    """Returns a validation rule that refuses a bad value or step in one of a cron line's five fields."""
    value = f"({'|'.join([_number_pattern(field.low, field.high), *field.names])})"
    plain = f"([*?]|{value}(-{value})?)(/{_number_pattern(1, field.size)})?"
    item = f"({plain}|{field.extras})" if field.extras else plain
    message = f"{field.bad_value_message()}, with steps from 1 to {field.size} and no empty item in a list"
    if field in (MINUTE, HOUR):
        message += f"; for a longer interval write `@every {'90m' if field is MINUTE else '36h'}`"
    return only_if(_FIVE_WORDS, must_match(rf"(?i)^\s*(\S+\s+){{{position}}}{item}(,{item})*(\s|$)", message))


def _backward_range_pattern() -> str:
    """Returns a regular expression that finds a range in a cron line that runs backwards, such as 22-2 or SAT-SUN.

    It spells out every such range, because CEL's cost budget allows no loop over the parts of a text.
    """
    ranges = [rf"{tens}\d-{_number_pattern(0, 10 * tens - 1)}" for tens in range(1, 6)]
    ranges += [f"{start}-{_number_pattern(start - start % 10, start - 1)}" for start in range(60) if start % 10]
    for field in (MONTH, WEEKDAY):
        for index, name in enumerate(field.names):
            value = field.low + index
            if value > field.low:
                ranges.append(f"{name}-({'|'.join(field.names[:index])}|{_number_pattern(field.low, value - 1)})")
            if value < field.high:
                ranges.append(f"{_number_pattern(value + 1, field.high)}-{name}")
    return rf"(?i)\b0*({'|'.join(ranges)})\b"


def _days_in_months_pattern(days: str, months: str) -> str:
    """Returns a regular expression for a cron line that fires only on these days of these months, on any weekday.

    `days` and `months` are regular expressions. It serves to refuse dates that never come, such as 30 February.
    """
    return rf"(?i)^\s*\S+\s+\S+\s+{days}([-,]{days})*\s+{months}(,{months})*\s+[*?]\s*$"


_FIELD_RULES = (
    *(_field_rule(position, field) for position, field in enumerate(FIELDS)),
    must_not_match(_backward_range_pattern(), BACKWARD_RANGE),
    must_not_match(_days_in_months_pattern("3[01]", "(0?2|FEB)"), NO_SUCH_DAY),
    must_not_match(_days_in_months_pattern("31", "(0?[2469]|11|FEB|APR|JUN|SEP|NOV)"), NO_SUCH_DAY),
)
_CEL_INTERVAL = f"duration(self.trim().substring({len(EVERY)}))"
_INTERVAL_RULE = Rule(
    BAD_INTERVAL,
    f"{cel_matches(_INTERVAL)} && {_CEL_INTERVAL} >= duration('1s') && {_CEL_INTERVAL} <= duration('{10 * YEAR}s')",
    interval_of,
)
_ZONE_RULE = Rule(
    NO_SUCH_ZONE,
    # getHours fails on a zone that the API server does not know.
    f"{cel_matches(_ZONE)} && self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
    lambda name: matches(_ZONE, name) and zone_of(name),
)

# The field types. A blackout takes no `@every`, and lies in a list, where no rule can exempt a stored value.
ScheduleLine = Annotated[
    str,
    Field(max_length=LONGEST_LINE),
    *exempting_stored(
        must_match(f"{_LINE}|{_EVERY}", NEEDS_FIVE_FIELDS), only_if(_EVERY, _INTERVAL_RULE), *_FIELD_RULES
    ),
]
ScheduleZone = Annotated[str, Field(max_length=64), *exempting_stored(_ZONE_RULE)]
BlackoutLine = Annotated[str, Field(max_length=200), must_match(_LINE, NEEDS_FIVE_FIELDS), *_FIELD_RULES]
BlackoutZone = Annotated[str, Field(max_length=64), _ZONE_RULE]
