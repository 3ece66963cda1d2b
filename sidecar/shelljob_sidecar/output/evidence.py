"""The report, kept up to date with each step and each line of output, so that it is there however the pod ends."""

import _thread
import os
from collections.abc import Callable
from typing import Any

from ..protocol.report import Report, without_escapes
from ..system.log import log
from . import tail
from .masking import Secrets
from .report_file import ReportFile
from .tail import Line, Source, Tail


class Evidence:
    """The relay's threads call `take` and `save`."""

    def __init__(self, path: str, secrets: Secrets) -> None:
        self.report = Report()
        self._file = ReportFile(path)
        self._secrets = secrets
        self._tail: Tail | None = Tail(secrets)
        self._lines: list[Line] = []
        self._lock = _thread.allocate_lock()
        self._closed = False
        self._complained = False

    def take(self, source: Source, data: bytes) -> None:
        with self._lock:
            if self._tail:
                self._tail.take(source, data)

    def save(self) -> None:
        with self._lock:
            if self._tail:
                self._lines = self._tail.lines()
                self._write(self._file.write)

    def record(self, **facts: Any) -> None:
        """Any message or output among the facts must be masked already."""
        with self._lock:
            self.report = self.report._replace(**facts)
            self._write(self._file.write)

    def end_tail(self, *, keep: bool) -> None:
        """Later lines, such as the end hook's, must not push out the script's. It is saved by the next `record`."""
        with self._lock:
            self._lines = self._tail.lines() if keep and self._tail else []
            self._tail = None

    def last_errors(self) -> list[str]:
        """Returns the last lines of standard error, masked, or of both streams if they are one."""
        with self._lock:
            lines = self._tail.lines() if self._tail else self._lines
        return [line.text for line in lines if line.is_error] or [line.text for line in lines]

    def masked(self, text: str) -> str:
        with self._lock:
            return self._secrets.mask_text(text)

    def masked_outputs(self, outputs: dict[str, str]) -> dict[str, str]:
        """An output whose very name holds a credential is left out."""
        with self._lock:
            mask = self._secrets.mask_output
            if not outputs or mask(whole := "\n".join([*outputs, *outputs.values()])) == whole:
                return outputs
            return {name: mask(value) for name, value in outputs.items() if mask(name) == name}

    def script_message(self) -> str:
        """What the script wrote to /dev/termination-log, masked, on one line."""
        with self._lock:
            data = without_escapes(self._file.others_text())
            return " ".join(self._secrets.mask_text(os.fsdecode(data), unfinished=True).split()) if data else ""

    def close(self) -> None:
        with self._lock:
            self._write(self._file.write_last)
            self._closed = True

    def _write(self, write: Callable[[str], None]) -> None:
        try:
            if not self._closed:
                log_tail = tail.fit(self._lines, self.report.room_for_tail()) if self._lines else ""
                write(self.report._replace(log_tail=log_tail).dumps())
        except OSError as error:
            if not self._complained:  # the complaint is output too, and leads here again
                self._complained = True
                log(f"cannot write the report: {error.strerror}")
