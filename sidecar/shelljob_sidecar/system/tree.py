"""The processes below this one. Nothing here can reach any other.

Every child starts its own session, and a process group never spans sessions,
so the group of a descendant holds descendants alone.
"""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

from .events import libc
from .procfs import GONE, blocks, is_alive, is_busy, thread_states

_FREEZE_SECONDS = 1.0  # a process that is out of our reach never stops
_FORK_SECONDS = 0.1  # a fork may wait for a lock in state D; what waits there longer waits for a disk
_REST_SECONDS = 0.25  # a loop may never come to rest


def descendants(except_session: int | None = None) -> list[psutil.Process]:
    """Parents come before their children."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(*GONE):
            if except_session is None or os.getsid(process.pid) != except_session:
                found.append(process)
    return found


def describe(processes: Iterable[psutil.Process]) -> str:
    names: Counter[str] = Counter()
    for process in processes:
        with suppress(*GONE):
            if process.status() != psutil.STATUS_ZOMBIE:
                names[process.name()] += 1
    listed = [name if count == 1 else f"{name} ({count})" for name, count in names.most_common(5)]
    return ", ".join([*listed, "others"] if len(names) > len(listed) else listed)


def signal_main_thread(process: psutil.Process, number: int) -> None:
    """After a thaw any thread may take a process's signal, but Python acts on it only if that is the main one."""
    can_hear = hasattr(libc, "tgkill") and not blocks(process, number) and is_alive(process)  # glibc 2.30
    if not can_hear or libc.tgkill(process.pid, process.pid, number) != 0:
        process.send_signal(number)


def thaw_alone(process: psutil.Process, until: Callable[[], bool]) -> None:
    """Lets one process of a frozen tree go on, and gives it a moment to get so far."""
    deadline = time.monotonic() + _REST_SECONDS
    with suppress(*GONE):
        process.resume()
        while not until() and time.monotonic() < deadline:
            time.sleep(0.0005)


class Frozen:
    """Holds the tree still, so that no fork slips through and none sees another die before its own turn."""

    def __init__(self, leader: int | None = None, except_session: int | None = None) -> None:
        """`leader` is a child that has not been reaped. Stopping its group first quiets a fork bomb at once."""
        self.were_busy: set[psutil.Process] = set()
        self._groups: dict[int, None] = {}
        if leader is not None:
            self._stop(leader)
        deadline = time.monotonic() + _FREEZE_SECONDS
        still: set[psutil.Process] = set()
        while True:
            self.processes = descendants(except_session)
            moving = [process for process in self.processes if process not in still]
            for group, members in _by_group(moving).items():
                self._stop(group)
                _await_stopped(members, deadline)
            still.update(moving)
            if not moving or time.monotonic() > deadline:
                return

    def _stop(self, group: int) -> None:
        self._groups[group] = None
        with suppress(OSError):
            os.killpg(group, signal.SIGSTOP)

    def release(self, number: int = signal.SIGCONT) -> None:
        """Children first: a shell with job control hangs up the jobs that it finds stopped."""
        for group in reversed(self._groups):
            with suppress(OSError):
                os.killpg(group, number)


@contextmanager
def frozen_at_rest(
    must_rest: Callable[[psutil.Process], bool], leader: int | None, except_session: int | None
) -> Iterator[Frozen]:
    """Freezes the tree at a moment when these are asleep, if one comes soon.

    A shell that has a trap and is just starting a command starts it all the same, and that command gets no signal.
    """
    deadline = time.monotonic() + _REST_SECONDS
    while True:
        before = descendants(except_session)
        busy = set(filter(is_busy, before))
        is_late = time.monotonic() >= deadline
        if is_late or not any(map(must_rest, busy)):
            frozen = Frozen(leader, except_session)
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
    groups: dict[int, list[psutil.Process]] = {}
    for process in processes:
        with suppress(*GONE):
            groups.setdefault(os.getpgid(process.pid), []).append(process)
    return groups


def _await_stopped(processes: list[psutil.Process], deadline: float) -> None:
    """A fork that was under way when SIGSTOP came still completes. Only a parent is told of a stop, so look."""
    deadline_of_state = {b"R": deadline, b"D": min(deadline, time.monotonic() + _FORK_SECONDS)}
    for process in processes:
        while any(time.monotonic() < deadline_of_state.get(state, 0) for state in thread_states(process)):
            time.sleep(0.0005)
