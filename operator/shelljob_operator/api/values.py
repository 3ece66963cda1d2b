"""Converts durations and times between text and seconds, and names the type of plain JSON.

Commands such as `shelljob cancel` use these functions and must start quickly, so nothing here imports pydantic.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import durationpy

Json = dict[str, Any]

# The pattern is kept short because its length counts against CEL's cost budget, once for each duration field.
_AMOUNT = r"\d{1,8}(\.\d+)?"
# A duration: a bare number of seconds, or numbers with units, such as `1h30m`.
DURATION_PATTERN = rf"^({_AMOUNT}|({_AMOUNT}(ms|[smhd]))+)$"
DURATION_HINT = "such as 90s, 1h30m, 500ms or 7d, or a whole number of seconds"
LONGEST_DURATION_TEXT = 80  # in characters
DAY = 86400
YEAR = 365 * DAY


def seconds_of(value: Any) -> float:
    """Returns the seconds in a duration such as "1h30m" or 90, up to 100 years. Raises ValueError for anything else."""
    text = str(value) if type(value) in (int, str) else ""
    if len(text) > LONGEST_DURATION_TEXT or not re.fullmatch(DURATION_PATTERN, text, re.ASCII):
        raise ValueError(f"{value!r:.80} is not a duration {DURATION_HINT}")
    return min(100 * YEAR, durationpy.from_str(text).total_seconds() if text[-1].isalpha() else float(text))


def with_bounded_graces(spec: Json) -> Json:
    """Returns a copy of a job's spec in which `graceTimeout` and `hooks.timeout` are cut down to 365d if longer.

    A stored job template may be older than that limit, but the API server enforces it on each new job.
    """

    def bounded(fields: Json, name: str) -> Json:
        return fields | {name: "365d"} if seconds_of(fields.get(name, 0)) > YEAR else dict(fields)

    hooks = {"hooks": bounded(spec["hooks"], "timeout")} if "hooks" in spec else {}
    return bounded(spec, "graceTimeout") | hooks


def duration_text(seconds: float) -> str:
    """Returns a duration as people read it, such as "2.5s" or "1h30m". From a minute up it has only whole seconds."""
    return f"{round(seconds, 1):g}s" if seconds < 60 else str(durationpy.to_str(timedelta(seconds=round(seconds))))


def time_text(seconds: float, timespec: str = "milliseconds") -> str:
    """Returns a Unix time as RFC 3339 text in UTC. `timespec` is the precision, as in `datetime.isoformat`."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def time_of(value: Any) -> float:
    """Returns a time in Unix seconds, rounded to the millisecond, from RFC 3339 text or from a number."""
    return round(datetime.fromisoformat(value).timestamp() if isinstance(value, str) else float(value), 3)


def escape_dollars(text: str) -> str:
    """Returns the text with each `$` doubled, so that the kubelet passes it to a container unchanged.

    The kubelet would expand `$(NAME)` and `$$`, which is not meant in a value from a command line or in an item.
    """
    return text.replace("$", "$$")
