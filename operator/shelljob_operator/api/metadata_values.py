"""Parses the values of ShellJob's labels and annotations, whose keys are in `names`.

Anyone who may edit an object can write these values, so no function here raises an error for a malformed one.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple, get_args

from . import names
from .values import time_of

_LONGEST_VALUE = 200  # in characters; a request's value is copied into the status
_YEAR_2500 = 16_725_225_600  # in Unix seconds


class DisableWindow(NamedTuple):
    """The span of time for which a request disables a schedule, in Unix seconds."""

    start: float | None  # None: at once
    until: float | None  # None: until the schedule is enabled


class Continuation(NamedTuple):
    """The earlier group that a group is a rerun of. The rerun takes that group's list, and does not list again."""

    name: str
    uid: str
    runs_all: bool = False  # the items that succeeded in the earlier group run again too

    def text(self) -> str:
        """Returns the value of the continues annotation: `NAME,UID`, or `NAME,UID,all`."""
        return f"{self.name},{self.uid}{',all' if self.runs_all else ''}"


class ItemReference(NamedTuple):
    """The group and the index that an item's job, or a pod of that job, belongs to."""

    group: str
    group_uid: str
    position: int  # the item's index


def parse_time(text: str | None) -> float | None:
    """Returns RFC 3339 text as Unix seconds, or None if it is missing, malformed, or not between 1970 and 2500."""
    try:
        seconds = time_of(text) if text and len(text) < _LONGEST_VALUE else None
    except (ValueError, OverflowError):
        return None
    return seconds if seconds is not None and 0 < seconds < _YEAR_2500 else None


def request_value(annotations: Mapping[str, str], annotation: str) -> str | None:
    """Returns the value of a request annotation such as run-now, shortened to fit in a status, or None if it is unset.

    A long value becomes its hash followed by its last characters, because its end may hold options.
    """
    value = annotations.get(annotation)
    if value is None or len(value) <= _LONGEST_VALUE:
        return value
    return f"{names.digest(value)}...{value[-_LONGEST_VALUE // 2 :]}"


def parse_run_type(run_now: str) -> int | None:
    """Returns the number in a `runType=N` at the end of the run-now annotation's value, or None if there is none."""
    found = re.search(r"runType=([0-9]{1,6})$", run_now)
    return int(found[1]) if found else None


def parse_disable_window(disable: str) -> DisableWindow:
    """Returns the times in the options `from=TIME` and `until=TIME` of the disable annotation's value.

    A malformed time counts as not given, so a mistake disables the schedule for longer and never for less.
    """
    options = dict(part.partition("=")[::2] for part in disable.split(","))
    return DisableWindow(parse_time(options.get("from")), parse_time(options.get("until")))


def parse_trigger(labels: Mapping[str, str]) -> names.Trigger | None:
    """Returns what asked for a job, from its trigger label, or None if that label is missing or malformed."""
    return next((trigger for trigger in get_args(names.Trigger) if trigger == labels.get(names.TRIGGER_LABEL)), None)


def parse_continuation(annotations: Mapping[str, str]) -> Continuation | None:
    """Returns the earlier group in the continues annotation, or None. A malformed value names no existing group."""
    if (value := annotations.get(names.CONTINUES_ANNOTATION)) is None:
        return None
    name, uid, mode, *_ = [*value[: 2 * _LONGEST_VALUE].split(","), "", ""]
    return Continuation(name if names.OBJECT_NAME.fullmatch(name) else "-", uid, mode == "all")


def parse_item_reference(labels: Mapping[str, str], annotations: Mapping[str, str]) -> ItemReference | None:
    """Returns the group and the index of an item's job or pod, or None for any other job or pod."""
    index, group = labels.get(names.ITEM_INDEX_LABEL, ""), annotations.get(names.GROUP_ANNOTATION, "")
    if not (names.GROUP_UID_LABEL in labels and index.isdecimal() and names.OBJECT_NAME.fullmatch(group)):
        return None
    return ItemReference(group, labels[names.GROUP_UID_LABEL], int(index))
