"""Reads the state of one process from /proc: its pipes, how it treats signals, and what it is doing.

A process can exit or be hidden at any moment. The questions here then return an empty or false answer, unless they say
otherwise.
"""

import ctypes
import os
import signal
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from .command_lines import names_a_shell
from .process_stats import read_stat

PROCESS_ERRORS = (psutil.Error, OSError)  # raised when a process has exited, or may not be inspected
# The numbers under which a shell saves a descriptor while it is redirected for one command. Bash opens a `>(...)` above
# this range.
SAVED_DESCRIPTORS = range(10, 32)

_PR_GET_DUMPABLE, _PR_SET_DUMPABLE = 3, 4

File = tuple[int, int]  # identifies a file by its device and inode
Pipe = File


class Descriptor(NamedTuple):
    """A file descriptor that a process has open, usually one end of a pipe."""

    process: psutil.Process
    number: int
    pipe: Pipe | None  # None if the file is no pipe, or is a pipe that was to be ignored
    flags: int  # as for open(2)
    file: File

    @property
    def path(self) -> str:
        return f"/proc/{self.process.pid}/fd/{self.number}"

    @property
    def writes(self) -> bool:
        """Returns whether the descriptor is open for writing."""
        return self.flags & os.O_ACCMODE != os.O_RDONLY

    def open(self, flags: int) -> int:
        """Opens the same pipe in this process, without blocking, and returns the new descriptor's number."""
        with as_owner_of(self.process):
            return os.open(self.path, flags | os.O_NONBLOCK)

    def is_open(self) -> bool:
        """Returns whether the process still has the same file open under this number."""
        with suppress(*PROCESS_ERRORS), as_owner_of(self.process):
            return file_at(self.path) == self.file
        return False

    def is_named_pipe(self) -> bool:
        """Returns whether the pipe has a path, as a pipe made by `mkfifo` does."""
        with suppress(*PROCESS_ERRORS), as_owner_of(self.process):
            return not os.readlink(self.path).startswith("pipe:")
        return False


def file_at(path: str) -> File:
    """Returns the device and inode of the file that the path leads to."""
    target = os.stat(path)
    return target.st_dev, target.st_ino


def descriptors(process: psutil.Process, ignored: frozenset[Pipe] = frozenset()) -> list[Descriptor]:
    """Returns the process's pipes, and its descriptors from 10 up, where a shell keeps streams that it has redirected.

    The pipes in `ignored` are treated as ordinary files.
    """
    found = []
    with suppress(*PROCESS_ERRORS), as_owner_of(process):
        for number in map(int, os.listdir(f"/proc/{process.pid}/fd")):
            with suppress(OSError):
                target = os.stat(f"/proc/{process.pid}/fd/{number}")
                file = target.st_dev, target.st_ino
                pipe = file if stat.S_ISFIFO(target.st_mode) and file not in ignored else None
                if pipe or number >= SAVED_DESCRIPTORS.start:
                    flags = int(_read_fields(f"/proc/{process.pid}/fdinfo/{number}")[b"flags"], 8)
                    found.append(Descriptor(process, number, pipe, flags, file))
    return found


@contextmanager
def as_owner_of(process: psutil.Process) -> Iterator[None]:
    """Switches to the user and group of the process for the block, if root cannot inspect the process otherwise.

    Without CAP_SYS_PTRACE, root sees another user's descriptors only while it has that user's ids.
    """
    if os.geteuid() != 0 or not _is_hidden(process):
        yield
        return
    libc, group = ctypes.CDLL(None), os.getegid()
    dumpable = libc.prctl(_PR_GET_DUMPABLE, 0, 0, 0, 0)
    try:
        os.setegid(process.gids().real)
        os.seteuid(process.uids().real)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        # A change of user clears the dumpable flag, and without it the script cannot write to /proc/1/fd/1.
        libc.prctl(_PR_SET_DUMPABLE, dumpable, 0, 0, 0)


def _is_hidden(process: psutil.Process) -> bool:
    """Returns whether the supervisor lacks the permission to follow the given process's links in /proc."""
    try:
        os.readlink(f"/proc/{process.pid}/cwd")
    except PermissionError:
        return True
    return False


def _read_fields(path: str) -> dict[bytes, bytes]:
    """Parses a /proc file of "name: value" lines."""
    with open(path, "rb") as file:
        return {name: value for name, _, value in (line.partition(b":") for line in file)}


def _has_signal(process: psutil.Process, signal_number: int, *masks: bytes, default: bool = False) -> bool:
    """Returns whether the signal is in any of the named masks of /proc/PID/status, or `default` if unreadable."""
    with suppress(OSError, KeyError):  # a sandbox's /proc may have no masks
        fields = _read_fields(f"/proc/{process.pid}/status")
        return any(int(fields[mask], 16) >> (signal_number - 1) & 1 for mask in masks)
    return default


def catches(process: psutil.Process, signal_number: int) -> bool:
    """Returns whether the process has a handler for the signal."""
    return _has_signal(process, signal_number, b"SigCgt")


def ignores(process: psutil.Process, signal_number: int) -> bool:
    """Returns whether the process ignores the signal."""
    return _has_signal(process, signal_number, b"SigIgn")


def blocks(process: psutil.Process, signal_number: int) -> bool:
    """Returns whether the process's main thread blocks the signal. If /proc does not say, the answer is True."""
    return _has_signal(process, signal_number, b"SigBlk", default=True)


def is_pending(process: psutil.Process, signal_number: int) -> bool:
    """Returns whether the signal has been sent to the process and is yet to be delivered."""
    return _has_signal(process, signal_number, b"SigPnd", b"ShdPnd")


def may_outlive(process: psutil.Process, signal_number: int) -> bool:
    """Returns whether the process may survive the signal, because it catches, ignores or blocks it.

    A process that blocks the signal may be waiting for it. If /proc does not say, the answer is True.
    """
    return _has_signal(process, signal_number, b"SigCgt", b"SigIgn", b"SigBlk", default=True)


def name_of(process: psutil.Process) -> str:
    with suppress(*PROCESS_ERRORS):
        return process.name()
    return ""


def is_shell(process: psutil.Process) -> bool:
    """Returns whether the process is a shell.

    The command line decides, since a shell that runs a script by its `#!` line has the script's name as its own.
    """
    with suppress(*PROCESS_ERRORS):
        return names_a_shell(process.cmdline())
    return False


def is_subshell(shell: psutil.Process) -> bool:
    """Returns whether the shell was forked from another shell without an exec, as for `(...)` or `$(...)`."""
    process = read_stat(shell.pid)
    return process is not None and process.is_fork


def thread_states(process: psutil.Process) -> set[bytes]:
    """Returns the states of the process's threads as ps shows them, such as R (running) and D (uninterruptible)."""
    states = set()
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{process.pid}/task"):
            with suppress(OSError):
                states.add(_read_stat(f"/proc/{process.pid}/task/{thread}")[0])
    return states


def _read_stat(directory: str) -> list[bytes]:
    """Returns the fields of a /proc directory's `stat` file that follow the name, which may itself contain spaces."""
    with open(f"{directory}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def is_in_background(process: psutil.Process) -> bool:
    """Returns whether the process seems to have been started with `&`.

    A shell starts `cmd &` with INT and QUIT ignored. A program may restore INT, so QUIT is enough. But bash always
    ignores QUIT, so a shell must ignore both.
    """
    return ignores(process, signal.SIGQUIT) and (ignores(process, signal.SIGINT) or not is_shell(process))


def is_alive(process: psutil.Process) -> bool:
    """Returns whether the process exists and is no zombie."""
    with suppress(*PROCESS_ERRORS):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def context_switches(process: psutil.Process) -> int:
    """Returns the process's count of context switches, which stays the same while it sleeps, or 0 if unknown."""
    with suppress(*PROCESS_ERRORS, NotImplementedError):  # a sandbox's /proc may not count them
        return sum(process.num_ctx_switches())
    return 0


def is_busy(process: psutil.Process) -> bool:
    """Returns whether the process is running or is waiting for a disk."""
    with suppress(*PROCESS_ERRORS):
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return False


def waits_for_children(process: psutil.Process) -> bool:
    """Returns whether the process is asleep in a wait for a child.

    Where the kernel does not say which function a process sleeps in, any sleeping shell is taken to be waiting.
    """
    kernel_function = "0"  # what wchan holds if the process is running, or if the kernel hides the function's name
    with suppress(OSError), open(f"/proc/{process.pid}/wchan", encoding="utf-8") as file:
        kernel_function = file.read()
    if kernel_function == "0":
        return is_shell(process) and not is_busy(process)
    return kernel_function.startswith("do_wait") or "sigsuspend" in kernel_function
