"""The processes that a stop leaves running for a while, because the others need them to end well."""

from contextlib import suppress

import psutil

from ..system import procfs
from ..system.procfs import GONE
from .pipes import Plumbing
from .programs import Programs

Processes = set[psutil.Process]


def helpers(plumbing: Plumbing, programs: Programs, script: int | None) -> Processes:
    """Returns the programs that are marked `Last`, such as a clean-up's tunnel, and their children."""
    marked = [one for one in plumbing.processes if one.pid != script and programs.goes_last(one)]
    families = (plumbing.with_descendants([one]) for one in marked)
    return {one for family in families if not _is_fed(plumbing, family) for one in family}


def pool_workers(plumbing: Plumbing, programs: Programs) -> dict[psutil.Process, psutil.Process]:
    """Returns each pool's workers, with their parent. It handles the signal, and would wait for ever for a dead worker.

    A child that merely runs its parent's executable is no such worker: it may be a script with further steps to take.
    """
    return {
        worker: parent
        for parent in plumbing.processes
        for worker in plumbing.children[parent]
        if _takes_tasks_from(plumbing, worker, parent) and not plumbing.children[worker]
        if not _is_fed(plumbing, plumbing.with_descendants([parent])) and _runs_the_same_program(worker, parent)
        if procfs.catches(parent, programs.signal_for(parent)) and not procfs.is_shell(parent)
        if not procfs.may_outlive(worker, programs.signal_for(worker))
    }


def _takes_tasks_from(plumbing: Plumbing, worker: psutil.Process, parent: psutil.Process) -> bool:
    """A pool keeps both ends of its queue, for the workers that it may yet start, and each worker only reads it."""
    read = {end.pipe for end in plumbing.descriptors[worker] if end.pipe and worker in plumbing.readers(end.pipe)}
    return any(
        parent in plumbing.writers(end.pipe)
        for end in plumbing.descriptors[parent]
        if end.pipe in read and not end.writes
    )


def _runs_the_same_program(one: psutil.Process, other: psutil.Process) -> bool:
    with suppress(*GONE), procfs.as_owner_of(one):
        return one.exe() == other.exe()
    return False


def _is_fed(plumbing: Plumbing, family: Processes) -> bool:
    """Whether any of these has its input from the script, and so would take a producer's death for the end of it."""
    inputs = (end for one in family for end in plumbing.descriptors.get(one, ()) if one in plumbing.readers(end.pipe))
    return any(writers and not writers & family for writers in (plumbing.writers(end.pipe) for end in inputs))
