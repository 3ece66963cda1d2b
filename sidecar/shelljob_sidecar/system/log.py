"""Writes the supervisor's own lines to the container's log. The module stands apart because every layer uses it."""

import os
import select
from contextlib import suppress

from ..protocol.report import as_one_line

_WRITE_TIMEOUT_SECONDS = 0.1  # a reader that has stalled must not stall a stop


def log(message: str) -> None:
    """Writes the message to standard error as one "shelljob:" line, or drops it if the log is blocked or closed."""
    with suppress(OSError):
        if select.select([], [2], [], _WRITE_TIMEOUT_SECONDS)[1]:
            os.write(2, as_log_line(message))


def as_log_line(message: str) -> bytes:
    """Returns the message as one printable "shelljob:" line."""
    return f"shelljob: {as_one_line(message)}\n".encode()
