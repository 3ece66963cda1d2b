"""Finds two kinds of process whose stop signal is delayed, because other processes need them to end cleanly.

These are helpers (programs marked `Last`, such as a tunnel) and the workers of process pools. The signal is also
delayed for the readers of the script's log, which `log_readers` finds.
"""

from contextlib import suppress

import psutil

from ..system import procfs
from ..system.procfs import PROCESS_ERRORS
from .pipe_graph import PipeGraph, Processes
from .program_signals import ProgramSignals


def helpers(graph: PipeGraph, programs: ProgramSignals, script: int | None) -> Processes:
    """Returns the processes that are signalled last, such as a tunnel that the clean-up needs, and their descendants.

    These are the programs that are marked `Last`. The script's own process is left out, and so is a marked process that
    reads the script's data through a pipe.
    """
    marked = [process for process in graph.processes if process.pid != script and programs.is_helper(process)]
    groups = (graph.with_descendants([process]) for process in marked)
    return {process for group in groups if not _reads_from_outside(graph, group) for process in group}


def pool_workers(graph: PipeGraph, programs: ProgramSignals) -> dict[psutil.Process, psutil.Process]:
    """Returns the workers of process pools whose signal must be delayed, each with its parent process.

    The parent handles the signal, and would wait for ever for a worker that the signal had killed. A child that merely
    runs its parent's executable is no such worker: it may be a script with further steps to take.
    """
    return {
        worker: parent
        for parent in graph.processes
        for worker in graph.children[parent]
        if _takes_tasks_from(graph, worker, parent) and not graph.children[worker]
        if not _reads_from_outside(graph, graph.with_descendants([parent])) and _runs_the_same_program(worker, parent)
        if procfs.catches(parent, programs.signal_for(parent)) and not procfs.is_shell(parent)
        if not procfs.may_outlive(worker, programs.signal_for(worker))
    }


def _takes_tasks_from(graph: PipeGraph, worker: psutil.Process, parent: psutil.Process) -> bool:
    """Returns whether the worker reads a pipe that looks like the work queue of its parent process.

    A pool keeps both ends of its queue, for the workers that it may yet start, and each worker only reads it.
    """
    read = {end.pipe for end in graph.descriptors[worker] if end.pipe and worker in graph.readers(end.pipe)}
    return any(
        parent in graph.writers(end.pipe) for end in graph.descriptors[parent] if end.pipe in read and not end.writes
    )


def _runs_the_same_program(process: psutil.Process, other: psutil.Process) -> bool:
    with suppress(*PROCESS_ERRORS), procfs.as_owner_of(process):
        return process.exe() == other.exe()
    return False


def _reads_from_outside(graph: PipeGraph, group: Processes) -> bool:
    """Returns whether any process of the group reads a pipe that only processes outside the group write.

    If such a reader were left running, it would take the writer's death for the end of the data.
    """
    inputs = (
        end for process in group for end in graph.descriptors.get(process, ()) if process in graph.readers(end.pipe)
    )
    return any(writers and not writers & group for writers in (graph.writers(end.pipe) for end in inputs))
