"""The termination message's file, which holds the report, and which the script may write a message of its own to.

The kubelet reads the file's last 4 KiB. While the script may be writing, the report is kept there, padded to that
size and behind whatever the script wrote, so that neither overwrites the other.
"""

import os

from ..protocol.report import REPORT_BYTES

_GAP_BYTES = 4096  # before the report: room for a write of the script's that we have not seen yet
_LAST_PLACE = 1 << 20  # each `>>` moves the report on


class ReportFile:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT)
        self._place = _GAP_BYTES

    def write(self, report: str) -> None:
        old, size = self._place, os.fstat(self._file).st_size
        if size > old + REPORT_BYTES:
            self._place = min(size + _GAP_BYTES, _LAST_PLACE)
        os.pwrite(self._file, report.encode().ljust(REPORT_BYTES), self._place)
        if self._place == _LAST_PLACE:
            os.ftruncate(self._file, _LAST_PLACE + REPORT_BYTES)
        if self._place != old:
            os.pwrite(self._file, bytes(min(REPORT_BYTES, self._place - old)), old)

    def write_last(self, report: str) -> None:
        """Once nobody else can write: the report alone."""
        os.ftruncate(self._file, os.pwrite(self._file, report.encode(), 0))

    def others_text(self) -> bytes:
        before = os.pread(self._file, self._place, 0)
        after = os.pread(self._file, REPORT_BYTES, self._place + REPORT_BYTES)
        return (before + after).replace(b"\0", b"")[:REPORT_BYTES]
