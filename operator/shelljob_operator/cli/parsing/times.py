"""Parses the dates, times of day and durations that people type in options."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo

from ...api.dates import parse_date
from ...api.values import seconds_of
from ..output.terminal import CommandError

_EXAMPLES = "such as 2027-03-01, '2027-03-01 22:00' or 2027-03-01T22:00+01:00"


def parse_day(option: str, text: str) -> date:
    """Returns a date that is written as YYYY-MM-DD. `option` is named in the error message."""
    try:
        return parse_date(text.strip())
    except ValueError as error:
        raise CommandError(f"{option}: {error}") from error


def parse_date_time(option: str, text: str, zone: tzinfo | None = None) -> float:
    """Returns an ISO date, with or without a time, in Unix seconds. `option` is named in the error message.

    A time without an offset is taken to be in `zone`, or else in this machine's zone.
    """
    try:
        time = datetime.fromisoformat(text.strip())
        return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC).timestamp()
    except (ValueError, OverflowError) as error:
        raise CommandError(f"{option}: {text!r} is not a time {_EXAMPLES}") from error


def parse_relative_time(start: float, option: str, text: str, direction: int = 1) -> float:
    """Returns the Unix time meant by a date, a time of day or a duration. `option` is named in the error message.

    A time of day is the next such time after `start`, and a duration is added to `start`. With a `direction` of -1
    both are counted backwards.
    """
    if clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text.strip()):
        local_start = datetime.fromtimestamp(start, UTC).astimezone().replace(tzinfo=None)
        time = local_start.replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
        # That time on the day of `start` will do if it lies on the wanted side of `start`: after it when counting
        # forwards, and not after it when counting backwards. Otherwise the next or the previous day is meant.
        is_on_same_day = (time > local_start) == (direction > 0)
        return (time if is_on_same_day else time + timedelta(days=direction)).timestamp()
    with suppress(CommandError):
        return parse_date_time(option, text)
    try:
        return start + direction * seconds_of(text)
    except ValueError as error:
        raise CommandError(
            f"{option}: {text!r} is no duration such as 12h, and no time {_EXAMPLES} or 22:00"
        ) from error
