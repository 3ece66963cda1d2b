"""Copies the output of the supervisor and its children to the container's log, and gives a copy to a listener.

The bytes are passed on unchanged. Each stream has a thread, which may block on a log that nobody reads while the
supervisor goes on.
"""

import _thread
import fcntl
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from ..system.log import as_log_line
from .tail import Source

_CHUNK_BYTES = 1 << 16  # the default capacity of a pipe
_LARGEST_PIPE_BYTES = 1 << 20  # the most that Linux allows an unprivileged process by default
_LONGEST_POLL_SECONDS = 0.25  # between checks of whether the output has drained
_SAVE_SECONDS = 0.05  # between saves of the report, under steady output
# After a quiet spell, this many seconds' worth of saves may come in a burst, so a few lines are each saved at once.
_BURST_SECONDS = 2
_SAVE_SHARE = 0.1  # the largest share of the time that saving may take, however much there is to mask


class Listener(Protocol):
    """The receiver of a copy of the relayed output. The relay's threads call its methods."""

    def add_output(self, source: Source, data: bytes) -> None:
        """Accepts a chunk of output. This is called for every chunk, so it must be quick."""

    def save(self) -> None:
        """Stores the output that has been added so far. The relay limits how often this is called."""


# Is given each chunk of standard output, and an empty one at its end. Returns whether the chunk is to be relayed.
Collector = Callable[[bytes], bool]


class Stream:
    """One relayed stream: a pipe in place of standard output or error, and a thread that copies it to the real file."""

    def __init__(
        self, descriptors: list[int], listener: Listener | None, stdout: "Stream | None", collect: Collector | None
    ) -> None:
        """Redirects the descriptors, which must share one file, into a new pipe, and starts the copying thread.

        If this stream is standard error, `stdout` is the other stream, among whose chunks this stream's are placed.
        """
        self._stdout = stdout
        self._chunk_count = 0  # how many chunks have been read
        self.last_output_time = 0.0  # monotonic
        self.error: OSError | None = None  # what ended the copying, if anything
        self._descriptors = descriptors
        self._listener = listener
        self._collect = collect
        self._is_copying = self._has_ended = False
        self._target = os.dup(descriptors[0])
        self._source, write_end = os.pipe()
        for descriptor in descriptors:
            os.dup2(write_end, descriptor)
        os.close(write_end)
        _thread.start_new_thread(self._run, ())

    def is_drained(self) -> bool:
        """Returns whether all output so far has been passed on, or the copying has ended."""
        # A poll with a timeout of 0 ms says, without waiting, whether the pipe has unread output.
        return self._has_ended or not (_poller(self._source, select.POLLIN)(0) or self._is_copying)

    def has_writers(self) -> bool:
        """Returns whether any process, this one included, can still write to the stream."""
        return not (self._has_ended or _poller(self._source, select.POLLHUP)(0))

    def enlarge_target(self) -> None:
        """Enlarges the pipe that the output is copied to, so that the rest fits even if it is read after our exit."""
        with suppress(OSError):
            fcntl.fcntl(self._target, fcntl.F_SETPIPE_SZ, _LARGEST_PIPE_BYTES)

    def bypass(self) -> None:
        """Points this process's descriptors back at the real file, so that its own writes skip the relay."""
        for descriptor in self._descriptors:
            os.dup2(self._target, descriptor)

    def _run(self) -> None:
        """Runs the thread: copies until the input ends or an error occurs, and keeps that error."""
        try:
            self._copy()
        except OSError as error:
            self.error = error
        finally:
            self._has_ended = True
            os.close(self._source)  # writers get SIGPIPE, as they would have from the reader that has gone

    def _copy(self) -> None:
        """Copies chunks from the pipe to the listener and the target, and has the listener save at a limited rate."""
        await_input = _poller(self._source, select.POLLIN)
        unsaved, save_time = False, 0.0
        while True:
            data = b""
            timeout_ms = 1000 * max(0, save_time - time.monotonic()) if unsaved else None
            if await_input(timeout_ms):
                self._is_copying = True
                self._chunk_count += 1
                self.last_output_time = time.monotonic()
                data = os.read(self._source, _CHUNK_BYTES)
                is_wanted = not self._collect or self._collect(data)
                if not data:
                    return
                if not is_wanted:
                    data = b""
                elif self._listener:
                    self._listener.add_output(Source(self._chunk_position(), self._descriptors == [2]), data)
                    unsaved = True
            now = time.monotonic()
            if self._listener and unsaved and now >= save_time:
                cpu_time_before = time.thread_time()
                self._listener.save()
                save_interval = max(_SAVE_SECONDS, (time.thread_time() - cpu_time_before) / _SAVE_SHARE)
                unsaved, save_time = False, max(save_time, now - _BURST_SECONDS) + save_interval
            _write_all(self._target, data)
            self._is_copying = False

    def _chunk_position(self) -> int:
        """Returns the position of the chunk just read among the chunks of both streams.

        A chunk of standard error is placed after any standard output that is waiting to be read, whichever thread is
        the quicker.
        """
        stdout = self._stdout
        if not stdout:
            return self._chunk_count
        # The poll has a timeout of 0 ms, so it does not wait.
        has_unread_chunk = bool(not stdout._has_ended and _poller(stdout._source, select.POLLIN)(0))
        return stdout._chunk_count + has_unread_chunk


class Relay:
    """Passes all that this process and its children print on to the container's log, and gives a listener a copy."""

    def __init__(self, listener: Listener | None, collect_stdout: Collector | None = None) -> None:
        """Starts relaying, unless there is no listener.

        A terminal is not relayed, so that programs still see a terminal. If both streams go to one file, they share one
        pipe and so stay in order. With `collect_stdout`, standard output is always relayed, in a pipe of its own.
        """
        groups = [[1, 2]] if os.path.sameopenfile(1, 2) and not collect_stdout else [[1], [2]]
        self._log = os.dup(2)  # the container's own standard error
        self._unwritten_asides: list[object] = []
        self._streams: list[Stream] = []
        for group in groups:
            collect = collect_stdout if group == [1] else None
            if collect or (listener and not os.isatty(group[0])):
                self._streams.append(Stream(group, listener, self._streams[0] if self._streams else None, collect))
        self.sees_all_output = len(self._streams) == len(groups)

    @property
    def last_output_time(self) -> float:
        """Returns the monotonic time at which the latest output was read, or 0."""
        return max((stream.last_output_time for stream in self._streams), default=0)

    def log_aside(self, make_lines: Callable[[], list[str]]) -> None:
        """Writes "shelljob:" lines to the log that do not count as output, and so push nothing out of the log tail.

        A thread makes and writes the lines, so that neither masking nor a stalled log delays the caller.
        """

        def write() -> None:
            try:
                with suppress(OSError):
                    _write_all(self._log, b"".join(map(as_log_line, make_lines())))
            finally:
                self._unwritten_asides.remove(make_lines)

        self._unwritten_asides.append(make_lines)
        try:
            _thread.start_new_thread(write, ())
        except RuntimeError:  # the script has used up the pod's PIDs
            self._unwritten_asides.remove(make_lines)

    @property
    def stdout(self) -> Stream:
        """Returns the stream of standard output, which is certain to exist only if it is collected."""
        return self._streams[0]

    @property
    def write_error(self) -> str | None:
        """Returns the text of the error that kept output from reaching the log, such as a full disk, or None.

        A broken pipe does not count, as a reader that has gone wanted no more.
        """
        errors = [stream.error for stream in self._streams if not isinstance(stream.error, BrokenPipeError)]
        return next((error.strerror for error in errors if error), None)

    def drain(self, wait: Callable[[float], object], give_up: Callable[[float], object]) -> bool:
        """Waits until all output so far has been passed on or `give_up` returns true, and returns whether all has.

        `wait` must sleep until the given monotonic time at the latest. `give_up` is given the seconds spent so far.
        """
        began = time.monotonic()
        while (behind := [stream for stream in self._streams if not stream.is_drained()]) or self._unwritten_asides:
            spent = time.monotonic() - began
            if give_up(spent):
                return False
            for stream in behind:
                stream.enlarge_target()
            wait(time.monotonic() + min(spent, _LONGEST_POLL_SECONDS))
        return True

    def write_last(self, data: bytes, wait: Callable[[float], object], give_up: Callable[[float], object]) -> bool:
        """Writes the data to standard output, which must bypass the relay, and returns whether all of it was written.

        `wait` and `give_up` are as for `drain`.
        """
        began, rest = time.monotonic(), memoryview(data)
        await_room = _poller(1, select.POLLOUT)
        with suppress(OSError):
            while rest and not give_up(time.monotonic() - began):
                if await_room(1000 * _LONGEST_POLL_SECONDS):
                    # A pipe with room takes this much without blocking, so a stalled log cannot hold up a stop.
                    rest = rest[os.write(1, rest[: select.PIPE_BUF]) :]
                wait(0)
        return not rest

    def bypass(self) -> None:
        """Makes this process's own output go straight to the container's log again."""
        for stream in self._streams:
            stream.bypass()


def _write_all(target: int, data: bytes) -> None:
    """Writes all of the data to the target, and waits whenever the target is full."""
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:  # whoever gave us the file made it non-blocking
            _poller(target, select.POLLOUT)(None)  # waits, with no timeout, until the target has room


def _poller(descriptor: int, event: int) -> Callable[[float | None], object]:
    """Returns a function that polls the descriptor for the event.

    That function takes a timeout in milliseconds, or None for no timeout, and its result is true if the event came.
    """
    poll = select.poll()
    poll.register(descriptor, event)
    return poll.poll
