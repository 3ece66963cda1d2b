"""Passes the output of this process and its children on, byte for byte, and shows it to a listener on the way.

Each stream has a thread, which may block on a log that nobody reads while the supervisor goes on.
"""

import _thread
import fcntl
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from .tail import Source

_CHUNK_BYTES = 1 << 16
_LARGEST_PIPE_BYTES = 1 << 20
_LONGEST_LOOK_SECONDS = 0.25
_SAVE_SECONDS = 0.05  # between saves, under steady output
_BURST_SECONDS = 2  # a quiet spell saves up so many seconds' worth, so that a few lines are each saved at once
_SAVE_SHARE = 0.1  # of the time at most, however much there is to mask


class Listener(Protocol):
    def take(self, source: Source, data: bytes) -> None: ...

    def save(self) -> None: ...


class Stream:
    def __init__(self, descriptors: list[int], listener: Listener, output: "Stream | None") -> None:
        """The descriptors, which lead to one file, lead into a pipe from now on.

        For standard error, `output` is the stream of standard output.
        """
        self._output = output
        self._chunks = 0
        self.error: OSError | None = None
        self._descriptors = descriptors
        self._listener = listener
        self._busy = self._over = False
        self._target = os.dup(descriptors[0])
        self._source, entry = os.pipe()
        for descriptor in descriptors:
            os.dup2(entry, descriptor)
        os.close(entry)
        _thread.start_new_thread(self._run, ())

    def is_drained(self) -> bool:
        return self._over or not (_waiter(self._source, select.POLLIN)(0) or self._busy)

    def make_room(self) -> None:
        """What is still on its way then fits into a pipe, even if that is read only after we have gone."""
        with suppress(OSError):
            fcntl.fcntl(self._target, fcntl.F_SETPIPE_SZ, _LARGEST_PIPE_BYTES)

    def bypass(self) -> None:
        for descriptor in self._descriptors:
            os.dup2(self._target, descriptor)

    def _run(self) -> None:
        try:
            self._pump()
        except OSError as error:
            self.error = error
        finally:
            self._over = True
            os.close(self._source)  # writers get SIGPIPE, as they would have from the reader that has gone

    def _pump(self) -> None:
        await_input = _waiter(self._source, select.POLLIN)
        unsaved, save_time = False, 0.0
        while True:
            data = b""
            if await_input(1000 * max(0, save_time - time.monotonic()) if unsaved else None):
                self._busy = unsaved = True
                self._chunks += 1
                if not (data := os.read(self._source, _CHUNK_BYTES)):
                    return
                self._listener.take(Source(self._place(), self._descriptors == [2]), data)
            if (now := time.monotonic()) >= save_time:
                spent = time.thread_time()
                self._listener.save()
                pause = max(_SAVE_SECONDS, (time.thread_time() - spent) / _SAVE_SHARE)
                unsaved, save_time = False, max(save_time, now - _BURST_SECONDS) + pause
            self._pass_on(data)
            self._busy = False

    def _place(self) -> int:
        """An error comes after the output that is waiting to be read, whichever thread is the quicker."""
        if not (output := self._output):
            return self._chunks
        return bool(not output._over and _waiter(output._source, select.POLLIN)(0)) + output._chunks

    def _pass_on(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._target, data) :]
            except BlockingIOError:  # whoever gave us the file made it non-blocking
                _waiter(self._target, select.POLLOUT)(None)


class Relay:
    def __init__(self, listener: Listener | None) -> None:
        """A terminal is not relayed, so it stays one. Streams that share a file share a pipe, and stay in order."""
        groups = [[1, 2]] if os.path.sameopenfile(1, 2) else [[1], [2]]
        self._streams: list[Stream] = []
        for group in groups:
            if listener and not os.isatty(group[0]):
                self._streams.append(Stream(group, listener, output=self._streams[0] if self._streams else None))

    @property
    def loss(self) -> str | None:
        """Why output was lost, such as a full disk. A reader that has gone wanted no more."""
        errors = [stream.error for stream in self._streams if not isinstance(stream.error, BrokenPipeError)]
        return next((error.strerror for error in errors if error), None)

    def drain(self, wait: Callable[[float], object], give_up: Callable[[float], object]) -> None:
        """`wait` sleeps until a monotonic time at the latest. `give_up` is told the seconds spent so far."""
        began = time.monotonic()
        while behind := [stream for stream in self._streams if not stream.is_drained()]:
            if give_up(spent := time.monotonic() - began):
                return
            for stream in behind:
                stream.make_room()
            wait(time.monotonic() + min(spent, _LONGEST_LOOK_SECONDS))

    def bypass(self) -> None:
        for stream in self._streams:
            stream.bypass()


def _waiter(descriptor: int, event: int) -> Callable[[float | None], object]:
    """Waits for so many milliseconds, and returns whether the event came."""
    poll = select.poll()
    poll.register(descriptor, event)
    return poll.poll
