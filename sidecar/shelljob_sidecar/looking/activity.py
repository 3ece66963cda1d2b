"""Tells what one process is doing, from its state, the kernel function that it sleeps in, and its sockets."""

import os
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

import psutil

from ..system.process_stats import ProcessStat, read_file, read_stat
from ..system.procfs import PROCESS_ERRORS, as_owner_of
from .connections import Connections, sockets_of

_INSPECTED_THREADS = 16  # keeps a look quick


class Doing(Enum):
    """The things that a process may be doing, with those first that best explain why a job is taking its time."""

    COMPUTING = "computing"
    CONNECTION = "waiting on"
    FILE_LOCK = "waiting for a file lock"
    DISK = "waiting for a disk"
    SOCKET = "waiting on a socket"
    STOPPED = "stopped by a signal"
    NAMED_PIPE = "waiting to open a named pipe"
    SLEEPING = "sleeping"
    WRITING_PIPE = "waiting to write to a pipe"
    READING_PIPE = "waiting to read from a pipe"
    CHILD = "waiting for a child"


# A part of the name of each kernel function whose purpose is plain. The whole names differ between kernels.
_DOING_BY_FUNCTION = {
    b"nanosleep": Doing.SLEEPING,
    b"do_wait": Doing.CHILD,
    b"pipe_read": Doing.READING_PIPE,
    b"pipe_write": Doing.WRITING_PIPE,
    b"wait_for_partner": Doing.NAMED_PIPE,
    b"fifo_open": Doing.NAMED_PIPE,
    b"lock_inode_wait": Doing.FILE_LOCK,
    b"setlk": Doing.FILE_LOCK,
    b"flock": Doing.FILE_LOCK,
    b"unix_stream": Doing.SOCKET,
}


class Activity(NamedTuple):
    """What a process is doing, and for a wait on a connection, the addresses that it is connected to."""

    doing: Doing
    peers: tuple[str, ...] = ()

    @property
    def waits_for_another_process(self) -> bool:
        """Returns whether the cause of the wait is to be found in some other process of the job."""
        return self.doing in (Doing.WRITING_PIPE, Doing.READING_PIPE, Doing.CHILD)


def activity_of(process: ProcessStat, connections: Connections, *, has_children: bool) -> Activity:
    """Returns what the process is doing. One that may not be inspected is sleeping, or waiting for its children."""
    states = _thread_states(process)
    if b"R" in states:
        return Activity(Doing.COMPUTING)
    if b"D" in states:
        return Activity(Doing.DISK)
    if process.state in (b"T", b"t"):
        return Activity(Doing.STOPPED)
    sockets = []
    with suppress(*PROCESS_ERRORS), as_owner_of(psutil.Process(process.pid)):
        function = _kernel_function(process.pid)
        if doing := next((doing for part, doing in _DOING_BY_FUNCTION.items() if part in function), None):
            return Activity(doing)
        sockets = sockets_of(process.pid, connections.deadline)
    # What remains is mostly a poll, of which /proc does not say what it watches.
    if peers := connections.peers_of(sockets):
        return Activity(Doing.CONNECTION, tuple(peers))
    if has_children:
        return Activity(Doing.CHILD)
    # Many programs keep a pair of sockets only to wake themselves.
    return Activity(Doing.SOCKET if len(sockets) % 2 else Doing.SLEEPING)


def _kernel_function(pid: int) -> bytes:
    """Returns the name of the function in which a process sleeps, or nothing if the kernel does not say."""
    with suppress(OSError):
        return read_file(f"/proc/{pid}/wchan")
    return b""


def _thread_states(process: ProcessStat) -> set[bytes]:
    """Returns the states of the process's main thread and its newest others, which tend to be the workers."""
    states = {process.state}
    if process.thread_count > 1:
        with suppress(OSError):
            threads = map(read_stat, map(int, os.listdir(f"/proc/{process.pid}/task")[-_INSPECTED_THREADS:]))
            states.update(thread.state for thread in threads if thread)
    return states
