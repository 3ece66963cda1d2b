"""Numbers that others can write: each reader returns one in its range, or raises ValueError."""

from typing import Any

_YEAR_2500 = 16_725_225_600


def count(value: Any, most: int = 1 << 30) -> int:
    if type(value) is not int or not 0 <= value <= most:
        raise ValueError("not a count")
    return value


def seconds(value: Any) -> float:
    """A duration or a Unix time."""
    if type(value) not in (int, float) or not 0 <= value < _YEAR_2500:
        raise ValueError("not a number of seconds")
    return float(value)
