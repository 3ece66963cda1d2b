"""Which processes carry the script's log, and so must outlive its clean-up.

A pipe is a log if it is a shell's standard error, or its standard output for good. Any other pipe may carry data,
and a reader that was spared would take the producer's death for the end of it.
"""

import os

import psutil

from ..system import procfs
from ..system.procfs import SAVED, Descriptor, Pipe
from .pipes import Plumbing


def log_readers(plumbing: Plumbing, script: int | None) -> set[psutil.Process]:
    """Returns them with all that they start and feed. `script` is the shell that we started, whatever it has become."""
    logs = {
        pipe
        for pipe, ends in plumbing.writing.items()
        if pipe and plumbing.readers(pipe) and not _is_captured(plumbing, pipe)
        if any(_logs_to(plumbing, writer, pipe, writer.pid == script) for writer in {end.process for end in ends})
    }
    readers = plumbing.with_followers(reader for pipe in logs for reader in plumbing.readers(pipe))
    return {reader for reader in readers if reader.pid != script}


def tees(plumbing: Plumbing) -> set[psutil.Process]:
    """A `tee` seals nothing, so it is spared whatever its pipe carries. What it feeds is not."""
    return {one for one in plumbing.processes if plumbing.piped_input(one) and procfs.name_of(one) == "tee"}


def is_saved(end: Descriptor) -> bool:
    """Whether a shell will make this its standard output or error again, when the present command is over."""
    return end.writes and end.number in SAVED and bool(end.flags & os.O_CLOEXEC)


def _is_captured(plumbing: Plumbing, pipe: Pipe) -> bool:
    """As in `text=$(work 2>&1)`: the reader is the caller, and no filter."""
    return plumbing.writers(pipe) <= plumbing.with_descendants(plumbing.readers(pipe))


def _logs_to(plumbing: Plumbing, writer: psutil.Process, pipe: Pipe, is_script: bool) -> bool:
    if not ((is_shell := procfs.is_shell(writer)) or is_script):
        return False
    ends = [end for end in plumbing.descriptors[writer] if end.pipe == pipe]
    standard = [end for end in ends if end.number in (1, 2) or (is_shell and is_saved(end))]
    others = [end for end in ends if end not in standard]
    # Two copies are `2>&1`, though one command may have sent its own errors elsewhere.
    if any(end.number == 2 for end in standard) or (len(standard) > 1 and not others):
        return True
    # A member of a pipeline was given its output. A shell that runs `exec > ...` has started the reader itself.
    if not standard or not (is_script or plumbing.readers(pipe) & plumbing.with_descendants([writer])):
        return False
    if any(end.number >= SAVED.stop for end in others) or procfs.is_subshell(writer):  # work > >(...), (work) > >(...)
        return False
    return not (is_shell and _output_will_go_back(plumbing, writer, pipe))  # { work; } > >(...), work >&3, work > fifo


def _output_will_go_back(plumbing: Plumbing, shell: psutil.Process, pipe: Pipe) -> bool:
    """Nothing says which descriptor a saved one was. So any counts, but for the job's own standard error."""
    errors = {procfs.file_at("/proc/self/fd/2")} - {procfs.file_at("/proc/self/fd/1")}
    return any(is_saved(end) and end.pipe != pipe and end.file not in errors for end in plumbing.descriptors[shell])
