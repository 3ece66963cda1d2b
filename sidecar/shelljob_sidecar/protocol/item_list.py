"""The limits of a group's list of items, and the form in which a listed one travels through its pod's log.

A report has no room for a list. So the supervisor packs the list, prints it as the last lines of the log, and puts the
number of items and a hash into the report, by which the operator knows that it has read the list whole.
"""

import binascii
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

MOST_ITEMS = 10_000
LIST_BYTES = 512 * 1024  # for all items together
ITEM_BYTES = 16 * 1024  # an item becomes one argument of a program
LOG_PREFIX = "shelljob-items: "
_LOG_LINE_LENGTH = 8000  # container runtimes split a line of 8 KiB (CRI-O) or 16 KiB (containerd)
LOG_LINES = 200  # the end of the log that is read: 88 lines for the longest list, and the supervisor's last messages
_SEPARATOR = "\0"  # no argument can hold it


class ListSummary(NamedTuple):
    """The number of items in a list, and a hash of the packed list."""

    total: int
    digest: str

    @classmethod
    def of(cls, packed: str) -> Self:
        return cls(len(unpack(packed)), _digest(packed))


def size_problem(items: Sequence[str]) -> str | None:
    """Returns a message that says which limit a list of items exceeds, or None if it is within all of them."""
    if len(items) > MOST_ITEMS:
        return f"there are {len(items)} items; the limit is {MOST_ITEMS}"
    sizes = [len(item.encode(errors="replace")) for item in items]
    if sum(sizes) > LIST_BYTES:
        return f"the items come to {sum(sizes)} bytes; the limit is {LIST_BYTES} (512 KiB)"
    for index, item in enumerate(items):
        if sizes[index] > ITEM_BYTES:
            return f"item {index} has {sizes[index]} bytes; the limit is {ITEM_BYTES} (16 KiB)"
        if _SEPARATOR in item:
            return f"item {index} has a NUL character, which no argument can hold"
    return None


def pack(items: Sequence[str]) -> str:
    """Returns the items compressed and in base64, which JSON stores without escapes, whatever the items hold."""
    return binascii.b2a_base64(zlib.compress(_SEPARATOR.join(items).encode(errors="replace")), newline=False).decode()


def unpack(packed: str) -> list[str]:
    """Returns the items that `pack` was given. Raises ValueError for any other text, or a list past the limits."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(binascii.a2b_base64(packed), LIST_BYTES + MOST_ITEMS)
    except zlib.error as error:
        raise ValueError("the list is damaged") from error
    items = data.decode().split(_SEPARATOR)
    if problem := size_problem(items) if inflater.eof else "the list is cut, or too long":
        raise ValueError(problem)
    return items


def as_log_lines(packed: str) -> str:
    """Returns the lines that carry a packed list in a pod's log. They follow a line that only has the prefix."""
    pieces = [packed[start : start + _LOG_LINE_LENGTH] for start in range(0, len(packed), _LOG_LINE_LENGTH)]
    return "".join(f"{LOG_PREFIX}{piece}\n" for piece in ("", *pieces))


def from_log(log: str, summary: ListSummary) -> str | None:
    """Returns the last packed list in a pod's log, or None unless that is the whole list that `summary` describes."""
    lines = log.rpartition(f"{LOG_PREFIX}\n")[2].split("\n")
    packed = "".join(line.removeprefix(LOG_PREFIX) for line in lines if line.startswith(LOG_PREFIX))
    try:
        return packed if ListSummary.of(packed) == summary else None
    except ValueError:
        return None


def _digest(packed: str) -> str:
    """Returns a packed list's length and checksum, which guard against a cut log and not against forgery.

    hashlib would bring OpenSSL into the runtime of every pod.
    """
    return f"{len(packed)}-{zlib.crc32(packed.encode()):08x}"
