"""Reads the file of `run --each`, which has one item on each line."""

import re
from typing import BinaryIO

from ..output.terminal import CommandError
from .local_files import decode_text

_MOST_ITEMS = 10_000  # each item becomes a job, and all these jobs are stored at once
_FILE_BYTES = 8 << 20  # so that an endless input is not read into memory
_ITEM_BYTES = 16 << 10  # an item becomes one argument of a job


def read_items(file: BinaryIO) -> dict[int, str]:
    """Returns the items of a file by their line numbers, without blank lines and the blanks around each item."""
    data = file.read(_FILE_BYTES + 1)
    if len(data) > _FILE_BYTES:
        raise CommandError(f"--each: {file.name} is larger than {_FILE_BYTES} bytes")
    items = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", decode_text(file.name, data)), 1):
        # Files that were joined with `cat` have a byte-order mark on later lines too.
        if item := line.lstrip("\ufeff").strip():
            items[number] = item
            if len(item.encode()) > _ITEM_BYTES:
                raise CommandError(f"--each: {file.name}, line {number}: an item may have {_ITEM_BYTES} bytes")
            if len(items) > _MOST_ITEMS:
                raise CommandError(f"--each: {file.name} has more than {_MOST_ITEMS} items; split it")
    if not items:
        raise CommandError(f"--each: {file.name} has no items")
    return items
