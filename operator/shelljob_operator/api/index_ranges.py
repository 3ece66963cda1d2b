"""Writes a set of a group's indexes as text such as `0-4,7`, as a Job does in `completedIndexes`, and reads it back."""

import re
from collections.abc import Iterable

from shelljob_sidecar.protocol.item_list import MOST_ITEMS


def to_text(indexes: Iterable[int]) -> str | None:
    """Returns the indexes as ranges in ascending order, or None if there are no indexes."""
    ranges: list[list[int]] = []
    for index in sorted(indexes):
        if ranges and ranges[-1][1] == index - 1:
            ranges[-1][1] = index
        else:
            ranges.append([index, index])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges) or None


def parse(text: str | None) -> set[int]:
    """Returns the indexes in a text that `to_text` has written."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text or "")
    return {index for first, last in ranges for index in range(int(first), min(int(last or first) + 1, MOST_ITEMS))}
