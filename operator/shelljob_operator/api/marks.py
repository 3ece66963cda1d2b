"""The values of our labels and annotations. Anyone who may edit an object can write them, so all are read here."""

import re
from collections.abc import Mapping
from typing import NamedTuple, get_args

from . import names
from .values import time_of

_LONGEST_REQUEST = 200
_YEAR_2500 = 16_725_225_600


class Window(NamedTuple):
    start: float | None
    until: float | None


def time(text: str | None) -> float | None:
    try:
        seconds = time_of(text) if text and len(text) < _LONGEST_REQUEST else None
    except (ValueError, OverflowError):
        return None
    return seconds if seconds is not None and 0 < seconds < _YEAR_2500 else None


def request(annotations: Mapping[str, str], annotation: str) -> str | None:
    """A long value is cut in the middle, as its end may hold options."""
    value = annotations.get(annotation)
    if value is None or len(value) <= _LONGEST_REQUEST:
        return value
    return f"{names.digest(value)}...{value[-_LONGEST_REQUEST // 2 :]}"


def run_type(run_now: str) -> int | None:
    found = re.search(r"runType=([0-9]{1,6})$", run_now)
    return int(found[1]) if found else None


def window(disable: str) -> Window:
    """A bound that cannot be read is no bound, so a mistake disables for longer and never for less."""
    options = dict(part.partition("=")[::2] for part in disable.split(","))
    return Window(time(options.get("from")), time(options.get("until")))


def trigger(labels: Mapping[str, str]) -> names.Trigger | None:
    return next((one for one in get_args(names.Trigger) if one == labels.get(names.TRIGGER_LABEL)), None)
