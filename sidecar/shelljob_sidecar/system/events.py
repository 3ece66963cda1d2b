"""The kernel's side of the event loop: signals and changes to a directory, read from descriptors."""

import ctypes
import os
import select
import signal
import sys
from collections.abc import Callable
from typing import NamedTuple

# Whatever an image may name as its STOPSIGNAL.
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
_SIGINFO_BYTES = 128
_UNWATCHED_POLL_SECONDS = 0.25
_LONGEST_SLEEP_SECONDS = 86400

libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def adopt_orphans() -> None:
    _checked(libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def signal_when_parent_dies(number: int) -> None:
    _checked(libc.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0))


def _is_changed_from_outside(directory: str) -> bool:
    """Then inotify works, but hears nothing."""
    facts = (ctypes.c_long * 32)()  # a `struct statfs`, which starts with the type
    return libc.statfs(os.fsencode(directory), facts) == 0 and facts[0] in _SHARED_FILE_SYSTEMS


class Signal(NamedTuple):
    number: int
    sender: int


class Events:
    """Signals are blocked and read, so no logic runs in a handler and each comes with its sender."""

    def __init__(self, signals: frozenset[int]) -> None:
        signals |= {signal.SIGCHLD}
        signal.pthread_sigmask(signal.SIG_BLOCK, signals)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it came ignored, exit codes would be thrown away
        mask = (ctypes.c_uint64 * 16)(sum(1 << (number - 1) for number in signals))
        self._signals = _checked(libc.signalfd(-1, mask, os.O_CLOEXEC))
        self._poll = select.poll()
        self._poll.register(self._signals, select.POLLIN)
        self._served: dict[int, Callable[[], object]] = {}
        self._changes: int | None = None
        self._after_change: Callable[[], object] = lambda: None
        self._longest_sleep: float = _LONGEST_SLEEP_SECONDS

    def serve(self, descriptor: int, when_ready: Callable[[], object]) -> None:
        """`wait` calls back whenever the descriptor can be read. At its end, that is always: then `forget` it."""
        self._served[descriptor] = when_ready
        self._poll.register(descriptor, select.POLLIN)

    def forget(self, descriptor: int) -> None:
        del self._served[descriptor]
        self._poll.unregister(descriptor)

    def watch(self, directory: str) -> None:
        """Also wake when a file is moved into the directory."""
        if not self._add_watch(directory, _IN_MOVED_TO) or _is_changed_from_outside(directory):
            self._longest_sleep = _UNWATCHED_POLL_SECONDS

    def after_writes(self, path: str, call: Callable[[], object]) -> None:
        """`wait` calls back, at the least, when another process has written the file and closed it."""
        self._add_watch(path, _IN_CLOSE_WRITE)
        self._after_change = call

    def _add_watch(self, path: str, events: int) -> bool:
        try:
            if self._changes is None:
                self._changes = _checked(libc.inotify_init1(os.O_CLOEXEC))
                self.serve(self._changes, self._take_changes)
            _checked(libc.inotify_add_watch(self._changes, os.fsencode(path), events))
        except OSError:  # a node allows each user 128 inotify instances by default, fewer than it may have pods
            return False
        return True

    def _take_changes(self) -> None:
        assert self._changes is not None
        os.read(self._changes, 4096)
        self._after_change()

    def wait(self, seconds: float) -> list[Signal]:
        """Sleep until anything happens, or for so long at most."""
        ready = dict(self._poll.poll(1000 * min(max(seconds, 0), self._longest_sleep)))
        for descriptor in ready:
            if when_ready := self._served.get(descriptor):
                when_ready()
        data = os.read(self._signals, 64 * _SIGINFO_BYTES) if self._signals in ready else b""
        return [
            Signal(*(int.from_bytes(data[at : at + 4], sys.byteorder) for at in (start, start + 12)))
            for start in range(0, len(data), _SIGINFO_BYTES)
        ]
