"""The supervisor's few lines in the container's log."""

import os
import select
from contextlib import suppress

from ..protocol.report import one_line

_PATIENCE_SECONDS = 0.1  # a reader that has stalled must not stall a stop


def log(message: str) -> None:
    with suppress(OSError):
        if select.select([], [2], [], _PATIENCE_SECONDS)[1]:
            os.write(2, f"shelljob: {one_line(message)}\n".encode())
