"""Writes output from a thread, so that the command still handles Ctrl-C when nobody reads that output."""

import asyncio
import operator
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, Self

from . import terminal

_BLOCKED_SECONDS = 2  # a write that takes longer is taken to have no reader


class WriterThread:
    """A context manager with one thread that makes the command's writes, in the order in which they come.

    While it is open, `say` writes through this thread too, so that messages keep their places among the lines of a log.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._busy_since = float("inf")  # when the present write began; infinite between writes

    def __enter__(self) -> Self:
        terminal.MessageWriter.submit = self._submit
        return self

    def __exit__(self, *_: object) -> None:
        terminal.MessageWriter.submit = operator.call
        self._thread.shutdown()

    @property
    def is_blocked(self) -> bool:
        """Returns whether the present write has taken so long that its reader must have stopped reading."""
        return time.monotonic() - self._busy_since > _BLOCKED_SECONDS

    def _submit(self, write: Callable[[], None]) -> None:
        """Queues a write on the thread, and does not wait for it."""
        self._thread.submit(self._run_timed, write)

    def _run_timed(self, write: Callable[[], None]) -> None:
        """Makes a write, and notes its start time for `is_blocked`."""
        self._busy_since = time.monotonic()
        try:
            write()
        finally:
            self._busy_since = float("inf")

    async def write(self, stream: BinaryIO, data: bytes) -> None:
        """Writes and flushes the data, and waits until this write and all earlier writes are done."""

        def write() -> None:
            stream.write(data)
            stream.flush()

        await asyncio.wrap_future(self._thread.submit(self._run_timed, write))
