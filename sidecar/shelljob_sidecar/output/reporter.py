"""Keeps the report up to date after each step and as output arrives, so that it is there however the pod ends."""

import _thread
import os
from collections.abc import Callable
from typing import Any

from ..protocol.report import Report, without_terminal_escapes
from ..system.log import log
from . import tail
from .masking import Masker
from .report_file import ReportFile
from .tail import Line, Source, Tail


class Reporter:
    """Holds the pod's report and log tail, writes them to the termination message, and masks text for them.

    The relay's threads call `add_output` and `save`, so one lock guards everything, the masking included.
    """

    def __init__(self, path: str, masker: Masker) -> None:
        self.report = Report()
        self._file = ReportFile(path)
        self._masker = masker
        self._tail: Tail | None = Tail(masker)  # None once the tail is final
        self._lines: list[Line] = []  # the tail as it is written to the report
        self._lock = _thread.allocate_lock()
        self._closed = False
        self._logged_write_error = False

    def add_output(self, source: Source, data: bytes) -> None:
        """Adds a chunk of output to the log tail, without writing the report."""
        with self._lock:
            if self._tail:
                self._tail.add_output(source, data)

    def save(self) -> None:
        """Writes the report with the latest log tail, unless the tail is final."""
        with self._lock:
            if self._tail:
                self._lines = self._tail.lines()
                self._write(self._file.write)

    def record(self, **fields: Any) -> None:
        """Sets the given fields and writes the report. Messages and `NAME=VALUE` outputs must be masked already."""
        with self._lock:
            self.report = self.report._replace(**fields)
            self._write(self._file.write)

    def end_tail(self, *, keep: bool) -> None:
        """Stops adding lines to the log tail, and empties it unless `keep` is set. The next `record` writes the change.

        Later lines, such as the end hook's, must not push out the script's last lines.
        """
        with self._lock:
            self._lines = self._tail.lines() if keep and self._tail else []
            self._tail = None

    def last_errors(self) -> list[str]:
        """Returns the log tail's masked lines from standard error, or the whole tail if none is from standard error.

        When the two streams share a pipe, every line counts as standard output.
        """
        with self._lock:
            lines = self._tail.lines() if self._tail else self._lines
        return [line.text for line in lines if line.is_error] or [line.text for line in lines]

    def mask(self, text: str) -> str:
        """Returns the text with the values of Secrets masked."""
        with self._lock:
            return self._masker.mask_text(text)

    def mask_outputs(self, outputs: dict[str, str]) -> dict[str, str]:
        """Returns the `NAME=VALUE` outputs with credentials masked, without any output whose name contains one."""
        with self._lock:
            if not outputs:
                return outputs
            mask = self._masker.mask_output
            # One search of all the text is enough for the usual case, in which nothing has to be masked.
            whole = "\n".join([*outputs, *outputs.values()])
            if mask(whole) == whole:
                return outputs
            return {name: mask(value) for name, value in outputs.items() if mask(name) == name}

    def holds_credential(self, text: str) -> bool:
        """Returns whether the text has a whole credential, which would be masked in a `NAME=VALUE` output."""
        with self._lock:
            return self._masker.mask_output(text) != text

    def as_message(self, written: bytes, *, unfinished: bool = True) -> str:
        """Returns a text that a script wrote, masked and on one line. If `unfinished`, the text may lack its end."""
        data = without_terminal_escapes(written)
        with self._lock:
            return " ".join(self._masker.mask_text(os.fsdecode(data), unfinished=unfinished).split()) if data else ""

    def script_message(self) -> str:
        """Returns what the script or a hook wrote to /dev/termination-log, masked and on one line."""
        with self._lock:
            written = self._file.read_script_message()
        return self.as_message(written)

    def close(self) -> None:
        """Writes the report for the last time, as the only content of the file."""
        with self._lock:
            self._write(self._file.write_final)
            self._closed = True

    def _write(self, write: Callable[[str], None]) -> None:
        """Passes the report's text, with as much of the log tail as fits, to `write`. The first failure is logged."""
        try:
            if not self._closed:
                log_tail = tail.fit(self._lines, self.report.room_for_tail()) if self._lines else ""
                write(self.report._replace(log_tail=log_tail).dumps())
        except OSError as error:
            if not self._logged_write_error:  # the log line is output too, and leads to another write
                self._logged_write_error = True
                log(f"cannot write the report: {error.strerror}")
