"""Which processes carry the script's output, and so must outlive it."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

from .tree import GONE

Pipe = tuple[int, int]


class Ends(NamedTuple):
    reads: set[Pipe]
    writes: set[Pipe]


def _ends(pid: int) -> Ends:
    """A pipe that a process holds both ends of is its own business (a wake-up, a semaphore), not an input."""
    reads: set[Pipe] = set()
    writes: set[Pipe] = set()
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                path = f"/proc/{pid}/fd/{descriptor}"
                if stat.S_ISFIFO((target := os.stat(path)).st_mode):
                    side = writes if os.lstat(path).st_mode & stat.S_IWUSR else reads
                    side.add((target.st_dev, target.st_ino))
    return Ends(reads - writes, writes)


class Plumbing:
    """The pipes among a set of processes, at one moment."""

    def __init__(self, processes: list[psutil.Process]) -> None:
        self._ends = {process: _ends(process.pid) for process in processes}
        self._readers: dict[Pipe, list[psutil.Process]] = {}
        self._writers: dict[Pipe, list[psutil.Process]] = {}
        for process, ends in self._ends.items():
            for pipe in ends.reads:
                self._readers.setdefault(pipe, []).append(process)
            for pipe in ends.writes:
                self._writers.setdefault(pipe, []).append(process)

    def fed_by(self, pipes: Iterable[Pipe]) -> set[psutil.Process]:
        found: set[psutil.Process] = set()
        pending = list(pipes)
        while pending:
            for reader in self._readers.get(pending.pop(), ()):
                if reader not in found:
                    found.add(reader)
                    pending += self._ends[reader].writes
        return found

    def draining(self) -> set[psutil.Process]:
        """Those that work through the rest of a pipe whose writers have all gone, and their children."""
        found = self.fed_by(pipe for pipe in self._readers if pipe not in self._writers)
        pids = {process.pid for process in found}
        for process in self._ends if found else ():
            with suppress(*GONE):
                if process.ppid() in pids:
                    found.add(process)
                    pids.add(process.pid)
        return found

    def fed_by_dead_shell(self) -> set[psutil.Process]:
        """Readers that are older than all their writers, who therefore inherited the pipe: `exec > >(gzip)`."""

        def age(process: psutil.Process) -> tuple[float, int]:
            return process.create_time(), process.pid

        with suppress(*GONE):
            return self.fed_by(
                pipe
                for pipe, writers in self._writers.items()
                if pipe in self._readers and min(map(age, self._readers[pipe])) < min(map(age, writers))
            )
        return set()


def sinks(shell: int | None, processes: list[psutil.Process]) -> set[psutil.Process]:
    """Any `tee`, and whatever reads, directly or through others, a pipe that the living shell writes to."""
    found = set()
    for process in processes:
        with suppress(*GONE):
            if process.name() == "tee":
                found.add(process)
    if shell is not None and (pipes := _ends(shell).writes - _ends(os.getpid()).writes):
        found |= Plumbing(processes).fed_by(pipes)
    return {process for process in found if process.pid != shell}
