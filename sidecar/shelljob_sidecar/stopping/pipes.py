"""Who is joined to whom, by birth and by pipes, at one moment."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil

from ..system import procfs
from ..system.procfs import GONE, Descriptor, Pipe


class Family:
    def __init__(self, processes: list[psutil.Process]) -> None:
        """Parents come before their children. The dead are left out."""
        self.processes: list[psutil.Process] = []
        self.children: dict[psutil.Process, list[psutil.Process]] = defaultdict(list)
        by_pid = {process.pid: process for process in processes}
        for process in processes:
            with suppress(*GONE), process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    self.processes.append(process)
                    if parent := by_pid.get(process.ppid()):
                        self.children[parent].append(process)

    def with_descendants(self, processes: Iterable[psutil.Process]) -> set[psutil.Process]:
        found = set(processes)
        pending = list(found)
        while pending:
            children = [child for child in self.children[pending.pop()] if child not in found]
            found.update(children)
            pending += children
        return found

    def waiting_only_for(self, awaited: set[psutil.Process]) -> set[psutil.Process] | None:
        """Returns all the other processes if they do nothing but wait for these, and otherwise None."""
        others = set(self.processes) - awaited
        for process in others:
            children = self.children[process]
            if not children or (awaited.intersection(children) and not procfs.waits_for_children(process)):
                return None
        return others


class Plumbing(Family):
    def __init__(self, processes: list[psutil.Process], outside: frozenset[Pipe]) -> None:
        """The `outside` pipes are the supervisor's own, such as the container's log, and are left out."""
        super().__init__(processes)
        self.descriptors = {process: procfs.descriptors(process, but=outside) for process in self.processes}
        self.reading: dict[Pipe | None, list[Descriptor]] = defaultdict(list)
        self.writing: dict[Pipe | None, list[Descriptor]] = defaultdict(list)
        for ends in self.descriptors.values():
            written = {end.pipe for end in ends if end.writes}
            for end in ends:
                if end.pipe and end.writes:
                    self.writing[end.pipe].append(end)
                elif end.pipe and end.pipe not in written:  # with both ends it is a wake-up or a semaphore
                    self.reading[end.pipe].append(end)

    def readers(self, pipe: Pipe | None) -> set[psutil.Process]:
        return {end.process for end in self.reading.get(pipe, ())}

    def writers(self, pipe: Pipe | None) -> set[psutil.Process]:
        return {end.process for end in self.writing.get(pipe, ())}

    def piped_input(self, process: psutil.Process) -> Descriptor | None:
        return next((end for end in self.descriptors[process] if end.number == 0 and not end.writes), None)

    def awaited_value(self, shell: psutil.Process) -> Descriptor | None:
        """Returns the pipe from which a shell reads a `$(...)`: one that it has made for itself and keeps to itself."""
        return next(
            (
                end
                for end in self.descriptors[shell]
                if 2 < end.number < procfs.SAVED.stop and not end.flags & os.O_CLOEXEC
                if self.readers(end.pipe) == {shell} and self.writers(end.pipe)
            ),
            None,
        )

    def commands_of(self, parent: psutil.Process) -> list[psutil.Process]:
        """Its children, but for the `>(...)` that it inherited from the shell that became it."""
        outputs = {end.pipe for end in self.descriptors[parent] if end.number in (1, 2)}
        inputs = {child: self.piped_input(child) for child in self.children[parent]}
        return [child for child, end in inputs.items() if not (end and end.pipe in outputs)]

    def with_followers(self, processes: Iterable[psutil.Process]) -> set[psutil.Process]:
        """These, what they have started, and the readers of any pipe that they alone write to, and so on."""
        found = self.with_descendants(processes)
        while fed := {
            reader
            for pipe, ends in self.writing.items()
            if all(end.process in found for end in ends)
            for reader in self.readers(pipe) - found
        }:
            found |= self.with_descendants(fed)
        return found


def own_pipes() -> frozenset[Pipe]:
    return frozenset(end.pipe for end in procfs.descriptors(psutil.Process()) if end.pipe)
