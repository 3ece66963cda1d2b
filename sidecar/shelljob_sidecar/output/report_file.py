"""Writes the report to the termination message's file, without losing a message that the script writes there too.

The kubelet reads the file's last 4 KiB. While the script may be writing, the report is kept at the end of the file,
padded to that size and behind whatever the script wrote, so that neither overwrites the other.
"""

import os

from ..protocol.report import REPORT_BYTES

_GAP_BYTES = 4096  # left free before the report, for the script to write into from the file's start
_MAX_OFFSET = 1 << 20  # each `>>` of the script moves the report further back, but never past this offset


class ReportFile:
    """The termination message's file, which the supervisor's report shares with the script's own message."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT)
        self._offset = _GAP_BYTES

    def write(self, report: str) -> None:
        """Writes the report as the file's last 4 KiB.

        If the script has appended text, the report moves behind that text, and its old copy is zeroed.
        """
        old_offset, size = self._offset, os.fstat(self._file).st_size
        if size > old_offset + REPORT_BYTES:
            self._offset = min(size + _GAP_BYTES, _MAX_OFFSET)
        os.pwrite(self._file, report.encode().ljust(REPORT_BYTES), self._offset)
        if self._offset == _MAX_OFFSET:
            os.ftruncate(self._file, _MAX_OFFSET + REPORT_BYTES)
        if self._offset != old_offset:
            os.pwrite(self._file, bytes(min(REPORT_BYTES, self._offset - old_offset)), old_offset)

    def write_final(self, report: str) -> None:
        """Replaces the file's whole content with the report. Call this only when no script can write any more."""
        os.ftruncate(self._file, os.pwrite(self._file, report.encode(), 0))

    def read_script_message(self) -> bytes:
        """Returns what scripts have written to the file: the bytes before and after the report, without the padding."""
        before = os.pread(self._file, self._offset, 0)
        after = os.pread(self._file, REPORT_BYTES, self._offset + REPORT_BYTES)
        return (before + after).replace(b"\0", b"")[:REPORT_BYTES]
