"""Parses time zones, dates and lists of holidays as people write them. Nothing here imports pydantic."""

import re
from datetime import date
from zoneinfo import ZoneInfo

DATE_PATTERN = r"^(19[7-9][0-9]|2[0-4][0-9]{2})-[0-9]{2}-[0-9]{2}$"  # the years in which a job's time may lie
MOST_HOLIDAYS = 1000  # a schedule keeps them in its status
_DAY_OR_MONTH_FIRST = re.compile(r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}")
_ANOTHER_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_FIRST_WORD = re.compile(r"""["']?([^\s,;:"']*)(.*)""")


def zone_of(name: str) -> ZoneInfo | None:
    """Returns the time zone with this IANA name, or None if there is none."""
    try:
        return ZoneInfo(name)
    except Exception:  # the name is tried as a path and as a module, each of which fails in ways of its own
        return None


def parse_date(text: str) -> date:
    """Returns the date that is written as YYYY-MM-DD. Raises ValueError, with the cause, for any other text."""
    if _DAY_OR_MONTH_FIRST.fullmatch(text):
        raise ValueError(f"{text!r} is ambiguous, as either the day or the month may come first; write YYYY-MM-DD")
    if not re.fullmatch(DATE_PATTERN, text):
        raise ValueError(f"{text!r:.40} is not a date from 1970 to 2499, written as YYYY-MM-DD")
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise ValueError(f"{text!r} is not a date: {error}") from error


def parse_date_list(text: str) -> list[date]:
    """Returns the distinct dates of a list in order. Raises ValueError, with the line's number, for a bad list.

    Each line has one date, which a name may follow. Blank lines and `#` comments are ignored.
    """
    dates = set()
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        content = line.partition("#")[0].strip()
        if not content.strip(",;"):  # a spreadsheet saves an empty row as its separators
            continue
        found = _FIRST_WORD.fullmatch(content)
        assert found
        try:
            dates.add(parse_date(found[1] or content))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
        if _ANOTHER_DATE.search(found[2]):  # taken for a name, the end of a range would be lost in silence
            raise ValueError(f"line {number} has a second date; write each date on a line of its own")
        if len(dates) > MOST_HOLIDAYS:
            raise ValueError(f"it has more than {MOST_HOLIDAYS} dates")
    return sorted(dates)
