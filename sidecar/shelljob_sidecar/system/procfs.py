"""What /proc tells of a process, beyond what psutil asks it. A process that has gone, or is hidden, tells nothing."""

import ctypes
import os
import signal
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from ..launch.spawn import names_a_shell

GONE = (psutil.Error, OSError)
SAVED = range(10, 32)  # where a shell keeps what it has redirected for one command; `>(...)` is opened above

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC
_PR_GET_DUMPABLE, _PR_SET_DUMPABLE = 3, 4

File = tuple[int, int]  # its device and inode
Pipe = File


class Descriptor(NamedTuple):
    process: psutil.Process
    number: int
    pipe: Pipe | None
    flags: int
    file: File

    @property
    def path(self) -> str:
        return f"/proc/{self.process.pid}/fd/{self.number}"

    @property
    def writes(self) -> bool:
        return self.flags & os.O_ACCMODE != os.O_RDONLY

    def open(self, flags: int) -> int:
        """Our own end of the same pipe."""
        with as_owner_of(self.process):
            return os.open(self.path, flags | os.O_NONBLOCK)

    def is_open(self) -> bool:
        with suppress(*GONE), as_owner_of(self.process):
            return file_at(self.path) == self.file
        return False

    def is_named_pipe(self) -> bool:
        with suppress(*GONE), as_owner_of(self.process):
            return not os.readlink(self.path).startswith("pipe:")
        return False


def file_at(path: str) -> File:
    target = os.stat(path)
    return target.st_dev, target.st_ino


def descriptors(process: psutil.Process, but: frozenset[Pipe] = frozenset()) -> list[Descriptor]:
    """Those that are pipes, and those from 10 up, where a shell saves what it redirects. `but` counts as no pipe."""
    found = []
    with suppress(*GONE), as_owner_of(process):
        for number in map(int, os.listdir(f"/proc/{process.pid}/fd")):
            with suppress(OSError):
                target = os.stat(f"/proc/{process.pid}/fd/{number}")
                file = target.st_dev, target.st_ino
                pipe = file if stat.S_ISFIFO(target.st_mode) and file not in but else None
                if pipe or number >= SAVED.start:
                    flags = int(_fields(f"/proc/{process.pid}/fdinfo/{number}")[b"flags"], 8)
                    found.append(Descriptor(process, number, pipe, flags, file))
    return found


@contextmanager
def as_owner_of(process: psutil.Process) -> Iterator[None]:
    """Without CAP_SYS_PTRACE, root sees another user's descriptors only while it has that user's ids."""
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
        libc.prctl(_PR_SET_DUMPABLE, dumpable, 0, 0, 0)  # or the script could no longer write to /proc/1/fd/1


def _is_hidden(process: psutil.Process) -> bool:
    try:
        os.readlink(f"/proc/{process.pid}/cwd")
    except PermissionError:
        return True
    return False


def _fields(path: str) -> dict[bytes, bytes]:
    with open(path, "rb") as file:
        return {name: value for name, _, value in (line.partition(b":") for line in file)}


def _has_signal(process: psutil.Process, number: int, *masks: bytes, if_untold: bool = False) -> bool:
    with suppress(OSError, KeyError):  # a sandbox's /proc may have no masks
        fields = _fields(f"/proc/{process.pid}/status")
        return any(int(fields[mask], 16) >> (number - 1) & 1 for mask in masks)
    return if_untold


def catches(process: psutil.Process, number: int) -> bool:
    return _has_signal(process, number, b"SigCgt")


def ignores(process: psutil.Process, number: int) -> bool:
    return _has_signal(process, number, b"SigIgn")


def blocks(process: psutil.Process, number: int) -> bool:
    """Whether its main thread does."""
    return _has_signal(process, number, b"SigBlk", if_untold=True)


def is_pending(process: psutil.Process, number: int) -> bool:
    return _has_signal(process, number, b"SigPnd", b"ShdPnd")


def may_outlive(process: psutil.Process, number: int) -> bool:
    """Whether it has a say in its own end. One that blocks the signal may be waiting for it."""
    return _has_signal(process, number, b"SigCgt", b"SigIgn", b"SigBlk", if_untold=True)


def name_of(process: psutil.Process) -> str:
    with suppress(*GONE):
        return process.name()
    return ""


def is_shell(process: psutil.Process) -> bool:
    """By its command line, since a shell that runs a called script has that script's name."""
    with suppress(*GONE):
        return names_a_shell(process.cmdline())
    return False


def is_subshell(shell: psutil.Process) -> bool:
    with suppress(OSError):
        return bool(int(_stat(f"/proc/{shell.pid}")[6]) & _FORKED_WITHOUT_EXEC)
    return False


def thread_states(process: psutil.Process) -> set[bytes]:
    """The letters that ps shows, such as R for running and D for a sleep that no signal ends."""
    states = set()
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{process.pid}/task"):
            with suppress(OSError):
                states.add(_stat(f"/proc/{process.pid}/task/{thread}")[0])
    return states


def _stat(directory: str) -> list[bytes]:
    """The fields after the name, which may hold anything."""
    with open(f"{directory}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def is_in_background(process: psutil.Process) -> bool:
    """A shell starts `cmd &` with INT and QUIT ignored. A program may take INT back, and bash ignores QUIT anyway."""
    return ignores(process, signal.SIGQUIT) and (ignores(process, signal.SIGINT) or not is_shell(process))


def is_alive(process: psutil.Process) -> bool:
    with suppress(*GONE):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wake_ups(process: psutil.Process) -> int:
    with suppress(*GONE, NotImplementedError):  # a sandbox's /proc may not count them
        return sum(process.num_ctx_switches())
    return 0


def is_busy(process: psutil.Process) -> bool:
    with suppress(*GONE):
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return False


def waits_for_children(process: psutil.Process) -> bool:
    """Where the kernel does not say what a process sleeps in, a sleeping shell is taken to wait."""
    place = "0"
    with suppress(OSError), open(f"/proc/{process.pid}/wchan", encoding="utf-8") as file:
        place = file.read()
    if place == "0":
        return is_shell(process) and not is_busy(process)
    return place.startswith("do_wait") or "sigsuspend" in place
