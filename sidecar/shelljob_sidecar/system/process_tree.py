"""Lists, freezes and signals the descendants of this process.

Nothing here can reach any other process. Every child starts its own session, and a process group never spans sessions,
so the group of a descendant holds only descendants.
"""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

from .event_loop import libc
from .procfs import PROCESS_ERRORS, blocks, is_alive, is_busy, thread_states

_FREEZE_SECONDS = 1.0  # the longest wait for a freeze, as a process that we may not signal never stops
# The longest wait for a process in state D. A fork may wait there for a lock; a longer wait is for a disk.
_FORK_SECONDS = 0.1
_REST_SECONDS = 0.25  # the longest wait for a process to fall asleep, which a busy loop never does


def descendants(except_session: int | None = None) -> list[psutil.Process]:
    """Returns all descendants of this process, parents before their children, leaving out the session given."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(*PROCESS_ERRORS):
            if except_session is None or os.getsid(process.pid) != except_session:
                found.append(process)
    return found


def describe(processes: Iterable[psutil.Process]) -> str:
    """Returns the five commonest names of the living processes for a message, such as "sleep (2), gzip"."""
    names: Counter[str] = Counter()
    for process in processes:
        with suppress(*PROCESS_ERRORS):
            if process.status() != psutil.STATUS_ZOMBIE:
                names[process.name()] += 1
    listed = [name if count == 1 else f"{name} ({count})" for name, count in names.most_common(5)]
    return ", ".join([*listed, "others"] if len(names) > len(listed) else listed)


def signal_main_thread(process: psutil.Process, signal_number: int) -> None:
    """Sends the signal to the process's main thread if that thread can take it, and otherwise to the process.

    After a freeze, any thread may receive a signal that is sent to the process. But a Python program acts on the signal
    only if its main thread receives it.
    """
    # glibc has had tgkill since 2.30.
    can_target_thread = hasattr(libc, "tgkill") and not blocks(process, signal_number) and is_alive(process)
    if not can_target_thread or libc.tgkill(process.pid, process.pid, signal_number) != 0:
        process.send_signal(signal_number)


def thaw_alone(process: psutil.Process, until: Callable[[], bool]) -> None:
    """Resumes one process of a frozen tree, and waits a moment at most for `until` to become true."""
    deadline = time.monotonic() + _REST_SECONDS
    with suppress(*PROCESS_ERRORS):
        process.resume()
        while not until() and time.monotonic() < deadline:
            time.sleep(0.0005)


class FrozenTree:
    """The descendants of this process, stopped with SIGSTOP until `release` is called.

    While they are stopped, no new fork can escape a signal, and no process sees another die before it has its own
    signal.
    """

    def __init__(self, leader: int | None = None, except_session: int | None = None) -> None:
        """Sends SIGSTOP to every process group in the tree, and repeats until no new process turns up or time is up.

        `leader` is a child that has not been reaped. Its group is stopped first, which halts a fork bomb at once.
        """
        # The processes that were running just before the freeze, as `frozen_at_rest` sets them.
        self.were_busy: set[psutil.Process] = set()
        self._groups: dict[int, None] = {}  # the stopped process groups, as an ordered set
        if leader is not None:
            self._stop_group(leader)
        deadline = time.monotonic() + _FREEZE_SECONDS
        stopped: set[psutil.Process] = set()
        while True:
            self.processes = descendants(except_session)
            running = [process for process in self.processes if process not in stopped]
            for group, members in _by_group(running).items():
                self._stop_group(group)
                _await_stopped(members, deadline)
            stopped.update(running)
            if not running or time.monotonic() > deadline:
                return

    def _stop_group(self, group: int) -> None:
        self._groups[group] = None
        with suppress(OSError):
            os.killpg(group, signal.SIGSTOP)

    def release(self, signal_number: int = signal.SIGCONT) -> None:
        """Sends every stopped process group the signal: SIGCONT to resume the tree, or SIGKILL to end it.

        Children go first, because a shell with job control hangs up the jobs that it finds stopped.
        """
        for group in reversed(self._groups):
            with suppress(OSError):
                os.killpg(group, signal_number)


@contextmanager
def frozen_at_rest(
    must_rest: Callable[[psutil.Process], bool], leader: int | None, except_session: int | None
) -> Iterator[FrozenTree]:
    """Freezes the process tree for the block, at a moment when the processes that `must_rest` selects are asleep.

    If no such moment comes soon, the tree is frozen anyway. The wait matters for a shell that has a trap and is about
    to start a command. That shell would start the command despite the signal, and the command would get no signal.
    """
    deadline = time.monotonic() + _REST_SECONDS
    while True:
        before = descendants(except_session)
        busy = set(filter(is_busy, before))
        is_late = time.monotonic() >= deadline
        if is_late or not any(map(must_rest, busy)):
            frozen = FrozenTree(leader, except_session)
            if is_late or set(frozen.processes) == set(before):
                break
            frozen.release()
        time.sleep(0.002)
    frozen.were_busy = busy
    try:
        yield frozen
    finally:
        frozen.release()


def _by_group(processes: list[psutil.Process]) -> dict[int, list[psutil.Process]]:
    """Returns the processes by the id of their process group."""
    groups: dict[int, list[psutil.Process]] = {}
    for process in processes:
        with suppress(*PROCESS_ERRORS):
            groups.setdefault(os.getpgid(process.pid), []).append(process)
    return groups


def _await_stopped(processes: list[psutil.Process], deadline: float) -> None:
    """Waits until no thread of the processes is running any more, or until the monotonic deadline.

    A fork that was under way when SIGSTOP came still completes. Only a parent is notified of a stop, so this polls.
    """
    deadline_of_state = {b"R": deadline, b"D": min(deadline, time.monotonic() + _FORK_SECONDS)}
    for process in processes:
        while any(time.monotonic() < deadline_of_state.get(state, 0) for state in thread_states(process)):
            time.sleep(0.0005)
