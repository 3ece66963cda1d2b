"""Collects the standard output of a group's `itemsScript`, and checks it as a list of items.

No message here quotes an item, as an item may be a secret.
"""

import os
from collections.abc import Callable, Iterator

from ..protocol import item_list
from ..protocol.item_list import ITEM_BYTES, LIST_BYTES, MOST_ITEMS, ListSummary
from ..system.event_loop import EventLoop

# These limits end output that never adds up to too many items, such as endless blank lines or one endless line.
_MOST_LINES = 5 * MOST_ITEMS
_OUTPUT_BYTES = 2 * LIST_BYTES
_BYTE_ORDER_MARK = "\ufeff"  # begins each file that some Windows programs write, so `cat` can put it on any line


class Listing:
    """The items that an `itemsScript` has printed. The relay's thread calls `collect`."""

    def __init__(self, events: EventLoop, holds_credential: Callable[[str], bool]) -> None:
        """Prepares to wake the event loop when `overflow` or `has_ended` is set."""
        self.overflow: str | None = None  # says which limit the output has passed; the script must then be stopped
        self.has_ended = False  # whether the output has been read to its end
        self.has_leftover_writer = False  # whether a process that could have printed more had to be stopped
        self._holds_credential = holds_credential
        self._items: list[str] = []
        self._open_line = bytearray()
        self._line_count = self._list_bytes = self._output_bytes = 0
        self._undecodable_line: int | None = None
        woken, self._wake = os.pipe()
        events.add_reader(woken, lambda: os.read(woken, 1))

    def collect(self, data: bytes) -> bool:
        """Adds a chunk of standard output, which is empty at the end, and returns whether it may go to the log.

        Once a limit is passed, all further output is dropped, so that it fills neither the memory nor the log.
        """
        if self.overflow:
            return False
        self._output_bytes += len(data)
        self._open_line += data
        if b"\n" in data:
            *lines, self._open_line = self._open_line.split(b"\n")
            for line in lines:
                self._add_line(line.removesuffix(b"\r"))
        elif not data and self._open_line:
            self._add_line(self._open_line)
        self.overflow = self._passed_limit()
        self.has_ended = not data
        if self.overflow or self.has_ended:
            os.write(self._wake, b"\0")
        return not self.overflow

    def pack(self) -> tuple[bytes, ListSummary]:
        """Returns the lines that carry the list in the pod's log, and the list's summary for the report.

        Raises ValueError, with a message for the status, if the list cannot be used.
        """
        if problem := self._problem():
            raise ValueError(problem)
        packed = item_list.pack(self._items)
        # The first line break ends any line that the script has left open, on either stream.
        return f"\n{item_list.as_log_lines(packed)}".encode(), ListSummary.of(packed)

    def _add_line(self, line: bytearray) -> None:
        """Counts a line, which comes without its line end, and keeps it as an item unless it is blank."""
        self._line_count += 1
        try:
            item = line.decode().lstrip(_BYTE_ORDER_MARK)
        except UnicodeDecodeError:
            self._undecodable_line = self._undecodable_line or self._line_count
            return
        if item.strip():
            self._items.append(item)
            self._list_bytes += len(item.encode())

    def _passed_limit(self) -> str | None:
        """Returns a message that says which limit the output so far has passed, or None."""
        if len(self._items) > MOST_ITEMS:
            return f"the list has more than {MOST_ITEMS} items, which is the limit"
        if self._list_bytes > LIST_BYTES:
            return f"the items come to more than {LIST_BYTES} bytes (512 KiB), which is the limit"
        if self._line_count > _MOST_LINES:
            return f"the list has more than {_MOST_LINES} lines, blank ones included, which is the limit"
        if self._output_bytes > _OUTPUT_BYTES:
            return f"the script printed more than {_OUTPUT_BYTES} bytes (1 MiB), which is the limit"
        return None

    def _problem(self) -> str | None:
        """Returns a message that says why the list cannot be used, or None if it can."""
        if self.overflow:
            return self.overflow
        if self.has_leftover_writer:
            return (
                "the list may be incomplete, as the script left a process running that had its standard output; "
                "wait for that process, or start it with >&2"
            )
        if not self.has_ended:
            return "the list could not be read to its end, as the pod's log took no more output"
        if self._undecodable_line:
            return f"line {self._undecodable_line} of the list is not UTF-8"
        if not self._items:
            return "the list is empty; if that is no error, run `shelljob skip` in the script"
        return item_list.size_problem(self._items) or self._credential_problem()

    def _credential_problem(self) -> str | None:
        """Returns a message that names the first item with a whole credential in it, or None if no item has one."""
        for batch in self._batches():
            if self._holds_credential("\n".join(self._items[index] for index in batch)):
                for index in batch:
                    if self._holds_credential(self._items[index]):
                        return (
                            f"item {index} holds a credential, and items are stored unmasked; "
                            "list the name of its Secret instead"
                        )
        return None

    def _batches(self) -> Iterator[range]:
        """Yields the indexes of the items, in runs of about the size of the largest item.

        A search for credentials takes a hundred times its text's size in memory, and one for each item would be slow.
        """
        start = size = 0
        for end, item in enumerate(self._items, 1):
            size += len(item)
            if size >= ITEM_BYTES or end == len(self._items):
                yield range(start, end)
                start, size = end, 0
