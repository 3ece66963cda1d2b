"""The event loop, which sleeps until a signal comes, a watched file changes, or a descriptor can be read.

Two prctl calls are here too: one adopts orphaned descendants, and the other asks for a signal when the parent dies.
"""

import ctypes
import os
import select
import signal
import sys
from collections.abc import Callable
from typing import NamedTuple

# The signals that ask the supervisor to stop: all that an image may name as its STOPSIGNAL.
STOP_SIGNALS = frozenset(
    {
        signal.SIGTERM,
        signal.SIGINT,
        signal.SIGQUIT,
        signal.SIGHUP,
        signal.SIGUSR1,
        signal.SIGUSR2,
        signal.SIGWINCH,
        signal.SIGPWR,
        signal.SIGRTMIN + 3,
    }
)
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_IN_MOVED_TO = 0x80  # the kubelet swaps a link in the directory, which a watch on the file would not survive
_IN_CLOSE_WRITE = 0x8
_SHARED_FILE_SYSTEMS = (0x01021997, 0x65735546)  # 9P and FUSE, as gVisor and virtual machines show the node's files
_SIGINFO_BYTES = 128  # the size of a `struct signalfd_siginfo`
_UNWATCHED_POLL_SECONDS = 0.25  # how often to wake when inotify cannot watch a directory
_LONGEST_SLEEP_SECONDS = 86400  # poll cannot take an infinite number of milliseconds

libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    """Returns the result of a libc call, or raises OSError if the call failed."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def adopt_orphans() -> None:
    """Makes this process a subreaper, so that a descendant whose parent dies becomes its child."""
    _checked(libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def signal_when_parent_dies(signal_number: int) -> None:
    """Asks the kernel to send this process the given signal when its parent dies."""
    _checked(libc.prctl(_PR_SET_PDEATHSIG, signal_number, 0, 0, 0))


def _is_shared_with_host(directory: str) -> bool:
    """Returns whether the directory is on a file system that a sandbox shares with its host.

    There inotify accepts a watch, but never reports the changes that the host makes.
    """
    statfs = (ctypes.c_long * 32)()  # a `struct statfs`, which starts with the type
    return libc.statfs(os.fsencode(directory), statfs) == 0 and statfs[0] in _SHARED_FILE_SYSTEMS


class Signal(NamedTuple):
    """A signal that this process has received, with the PID of its sender."""

    number: int
    sender: int  # 0 for the kernel, or for a process outside this PID namespace


class EventLoop:
    """An event loop for signals, file changes and readable descriptors.

    Signals are blocked and read from a signalfd, so no logic runs in a handler and each signal comes with its sender.
    """

    def __init__(self, signals: frozenset[int]) -> None:
        """Blocks the given signals and SIGCHLD, which from here on arrive only through `wait`."""
        signals |= {signal.SIGCHLD}
        signal.pthread_sigmask(signal.SIG_BLOCK, signals)
        # If SIGCHLD was inherited as ignored, the kernel would throw the children's exit codes away.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = (ctypes.c_uint64 * 16)(sum(1 << (number - 1) for number in signals))
        self._signalfd = _checked(libc.signalfd(-1, mask, os.O_CLOEXEC))
        self._poll = select.poll()
        self._poll.register(self._signalfd, select.POLLIN)
        self._readers: dict[int, Callable[[], object]] = {}
        self._inotify: int | None = None
        self._after_change: Callable[[], object] = lambda: None
        self._longest_sleep: float = _LONGEST_SLEEP_SECONDS

    def add_reader(self, descriptor: int, when_ready: Callable[[], object]) -> None:
        """Makes `wait` call `when_ready` whenever the descriptor can be read.

        A descriptor at the end of its file can always be read, so the callback must then remove it.
        """
        self._readers[descriptor] = when_ready
        self._poll.register(descriptor, select.POLLIN)

    def remove_reader(self, descriptor: int) -> None:
        """Stops watching a descriptor that was given to `add_reader`."""
        del self._readers[descriptor]
        self._poll.unregister(descriptor)

    def watch(self, directory: str) -> None:
        """Makes `wait` stop sleeping when a file is moved into the directory, or every 0.25 s without inotify."""
        if not self._add_watch(directory, _IN_MOVED_TO) or _is_shared_with_host(directory):
            self._longest_sleep = _UNWATCHED_POLL_SECONDS

    def call_after_write(self, path: str, callback: Callable[[], object]) -> None:
        """Makes `wait` run the callback when another process has written the file and closed it.

        The callback also runs for changes in a watched directory.
        """
        self._add_watch(path, _IN_CLOSE_WRITE)
        self._after_change = callback

    def _add_watch(self, path: str, events: int) -> bool:
        """Adds an inotify watch for the given events on a path, and returns whether that worked."""
        try:
            if self._inotify is None:
                self._inotify = _checked(libc.inotify_init1(os.O_CLOEXEC))
                self.add_reader(self._inotify, self._read_inotify)
            _checked(libc.inotify_add_watch(self._inotify, os.fsencode(path), events))
        except OSError:  # a node allows each user 128 inotify instances by default, fewer than it may have pods
            return False
        return True

    def _read_inotify(self) -> None:
        """Discards the pending inotify events, and runs the callback for changes."""
        assert self._inotify is not None
        os.read(self._inotify, 4096)
        self._after_change()

    def wait(self, seconds: float) -> list[Signal]:
        """Sleeps until an event comes or `seconds` have passed, runs the callbacks, and returns any signals."""
        ready = dict(self._poll.poll(1000 * min(max(seconds, 0), self._longest_sleep)))
        for descriptor in ready:
            if when_ready := self._readers.get(descriptor):
                when_ready()
        data = os.read(self._signalfd, 64 * _SIGINFO_BYTES) if self._signalfd in ready else b""
        # Each record has the signal's number at byte 0 and the sender's PID at byte 12.
        return [
            Signal(*(int.from_bytes(data[at : at + 4], sys.byteorder) for at in (start, start + 12)))
            for start in range(0, len(data), _SIGINFO_BYTES)
        ]
