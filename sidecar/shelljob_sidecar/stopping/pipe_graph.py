"""Snapshots of the process tree: which process is whose child, and which processes are joined by pipes."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil

from ..system import procfs
from ..system.procfs import PROCESS_ERRORS, Descriptor, Pipe

Processes = set[psutil.Process]


class TreeSnapshot:
    """The living processes of a tree at one moment, with the children of each."""

    def __init__(self, processes: list[psutil.Process]) -> None:
        """Takes the processes, which must list parents before their children, and leaves out the dead."""
        self.processes: list[psutil.Process] = []
        self.children: dict[psutil.Process, list[psutil.Process]] = defaultdict(list)
        by_pid = {process.pid: process for process in processes}
        for process in processes:
            with suppress(*PROCESS_ERRORS), process.oneshot():
                # A process whose main thread has exited shows as a zombie, though its other threads run.
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    self.processes.append(process)
                    if parent := by_pid.get(process.ppid()):
                        self.children[parent].append(process)

    def with_descendants(self, processes: Iterable[psutil.Process]) -> set[psutil.Process]:
        """Returns the given processes together with all of their descendants."""
        found = set(processes)
        pending = list(found)
        while pending:
            children = [child for child in self.children[pending.pop()] if child not in found]
            found.update(children)
            pending += children
        return found

    def waiting_only_for(self, awaited: set[psutil.Process]) -> set[psutil.Process] | None:
        """Returns all processes that are not in `awaited`, or None if any of them does more than wait for `awaited`."""
        others = set(self.processes) - awaited
        for process in others:
            children = self.children[process]
            if not children or (awaited.intersection(children) and not procfs.waits_for_children(process)):
                return None
        return others


class PipeGraph(TreeSnapshot):
    """A snapshot of the process tree that also knows which processes read and write each pipe."""

    def __init__(self, processes: list[psutil.Process], outside: frozenset[Pipe]) -> None:
        """Reads the processes' descriptors, ignoring the `outside` pipes, such as the container's log."""
        super().__init__(processes)
        self.descriptors = {process: procfs.descriptors(process, ignored=outside) for process in self.processes}
        self.reading: dict[Pipe | None, list[Descriptor]] = defaultdict(list)
        self.writing: dict[Pipe | None, list[Descriptor]] = defaultdict(list)
        for ends in self.descriptors.values():
            written = {end.pipe for end in ends if end.writes}
            for end in ends:
                if end.pipe and end.writes:
                    self.writing[end.pipe].append(end)
                # A process that has both ends uses the pipe to wake itself or as a semaphore, and is no reader.
                elif end.pipe and end.pipe not in written:
                    self.reading[end.pipe].append(end)

    def readers(self, pipe: Pipe | None) -> set[psutil.Process]:
        return {end.process for end in self.reading.get(pipe, ())}

    def writers(self, pipe: Pipe | None) -> set[psutil.Process]:
        return {end.process for end in self.writing.get(pipe, ())}

    def piped_input(self, process: psutil.Process) -> Descriptor | None:
        """Returns the process's standard input if that is a pipe."""
        return next((end for end in self.descriptors[process] if end.number == 0 and not end.writes), None)

    def substitution_pipe(self, shell: psutil.Process) -> Descriptor | None:
        """Returns the descriptor from which a shell is reading the output of a `$(...)`, if there is one.

        The sign is a pipe on a low descriptor above 2 that still has a writer, and that only this shell reads.
        """
        return next(
            (
                end
                for end in self.descriptors[shell]
                if 2 < end.number < procfs.SAVED_DESCRIPTORS.stop and not end.flags & os.O_CLOEXEC
                if self.readers(end.pipe) == {shell} and self.writers(end.pipe)
            ),
            None,
        )

    def commands_of(self, parent: psutil.Process) -> list[psutil.Process]:
        """Returns the children that a process runs as commands, without the readers of that process's own output.

        Such a reader is a `>(...)` of the shell that exec'd the process.
        """
        outputs = {end.pipe for end in self.descriptors[parent] if end.number in (1, 2)}
        inputs = {child: self.piped_input(child) for child in self.children[parent]}
        return [child for child, end in inputs.items() if not (end and end.pipe in outputs)]

    def with_downstream(self, processes: Iterable[psutil.Process]) -> set[psutil.Process]:
        """Returns the given processes, their descendants, and all processes downstream of them.

        A process is downstream if it reads a pipe whose writers are all in the result. Its descendants count too.
        """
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
    """Returns the pipes that the supervisor itself has open, which are not the script's."""
    return frozenset(end.pipe for end in procfs.descriptors(psutil.Process()) if end.pipe)
