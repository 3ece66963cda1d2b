"""Reads the `stat` files of a whole process tree in one pass, which is several times as quick as asking psutil.

Anyone may read these files, and any process can list the tree of another.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_READ_BYTES = 4096  # more than a `stat`, `status` or `smaps_rollup` file has


class ProcessStat(NamedTuple):
    """One process as its /proc/PID/stat shows it. Fields are converted when asked for, as most never are."""

    pid: int
    parent: int
    name: bytes  # chosen by the process, and cut to 15 bytes by the kernel
    fields: list[bytes]  # those after the name

    @property
    def state(self) -> bytes:
        """Returns the main thread's state as ps shows it, such as R (running) or D (uninterruptible)."""
        return self.fields[0]

    @property
    def thread_count(self) -> int:
        return int(self.fields[17])

    @property
    def has_ended(self) -> bool:
        """Returns whether the process is a zombie. One whose main thread alone has exited also has the state Z."""
        return self.state in (b"Z", b"X") and self.thread_count <= 1

    @property
    def is_fork(self) -> bool:
        """Returns whether the process still runs the program from which it was forked."""
        return bool(int(self.fields[6]) & _FORKED_WITHOUT_EXEC)

    @property
    def page_faults(self) -> int:
        return int(self.fields[7]) + int(self.fields[9])

    @property
    def resident_pages(self) -> int:
        return int(self.fields[21])

    @property
    def cpu_seconds(self) -> float:
        return (int(self.fields[11]) + int(self.fields[12])) / _TICKS_PER_SECOND

    @property
    def reaped_cpu_seconds(self) -> float:
        """Returns the CPU time of the descendants that have ended and been waited for."""
        return (int(self.fields[13]) + int(self.fields[14])) / _TICKS_PER_SECOND

    @property
    def start_tick(self) -> int:
        return int(self.fields[19])

    @property
    def age(self) -> float:
        return max(0.0, time.clock_gettime(time.CLOCK_BOOTTIME) - self.start_tick / _TICKS_PER_SECOND)

    def ignores(self, signal_number: int) -> bool:
        return bool(int(self.fields[30]) >> (signal_number - 1) & 1)


def read_file(path: str) -> bytes:
    """Returns the start of a file in /proc, or raises OSError. This takes half the time of `open`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, _READ_BYTES)
    finally:
        os.close(descriptor)


def read_sizes(path: str) -> dict[bytes, int]:
    """Returns the sizes in a /proc file with lines such as "VmHWM: 12 kB", in bytes by name. Raises OSError."""
    lines = (line.split() for line in read_file(path).splitlines() if line.endswith(b" kB"))
    return {words[0][:-1]: 1024 * int(words[1]) for words in lines if words[1].isdigit()}


def read_stat(pid: int) -> ProcessStat | None:
    """Returns the process or thread with this id, or None if it has gone."""
    with suppress(OSError, IndexError):
        head, _, rest = read_file(f"/proc/{pid}/stat").rpartition(b")")
        fields = rest.split(None, 31)
        return ProcessStat(pid, int(fields[1]), head.partition(b"(")[2], fields)
    return None


def read_tree(root: int) -> list[ProcessStat]:
    """Returns the process `root` and its descendants, each followed by its own. The list is empty if it has gone."""
    children: dict[int, list[ProcessStat]] = defaultdict(list)
    pending: list[ProcessStat] = []
    for name in os.listdir("/proc"):
        if name.isdigit() and (process := read_stat(int(name))):
            (pending if process.pid == root else children[process.parent]).append(process)
    tree = []
    while pending:
        tree.append(pending.pop())
        pending += reversed(children.pop(tree[-1].pid, []))
    return tree
