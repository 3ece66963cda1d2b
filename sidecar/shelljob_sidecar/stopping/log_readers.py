"""Finds the processes that pass the script's log on, and so must keep running while the script cleans up.

A pipe counts as a log if it is a shell's standard error, or if a shell has redirected its own standard output to it, as
in `exec > >(ts)`. Any other pipe may carry data, as in `pg_dump | gzip`. If that reader were left running, it would
take the writer's death for the end of the data.
"""

import os

import psutil

from ..system import procfs
from ..system.procfs import SAVED_DESCRIPTORS, Descriptor, Pipe
from .pipe_graph import PipeGraph


def log_readers(graph: PipeGraph, script: int | None) -> set[psutil.Process]:
    """Returns the processes that filter the script's log, with their children and all processes downstream of them.

    `script` is the PID of the shell that the supervisor started, even if it has since exec'd another program.
    """
    logs = {
        pipe
        for pipe, ends in graph.writing.items()
        if pipe and graph.readers(pipe) and not _is_captured(graph, pipe)
        if any(_logs_to(graph, writer, pipe, writer.pid == script) for writer in {end.process for end in ends})
    }
    readers = graph.with_downstream(reader for pipe in logs for reader in graph.readers(pipe))
    return {reader for reader in readers if reader.pid != script}


def tees(graph: PipeGraph) -> set[psutil.Process]:
    """Returns the `tee` processes that read from a pipe.

    A `tee` never makes partial data look complete, so its signal is delayed whatever the pipe carries. That does not
    extend to the processes that it feeds.
    """
    return {process for process in graph.processes if graph.piped_input(process) and procfs.name_of(process) == "tee"}


def is_saved(end: Descriptor) -> bool:
    """Returns whether the descriptor is the copy of a stream that a shell keeps while it redirects one command."""
    return end.writes and end.number in SAVED_DESCRIPTORS and bool(end.flags & os.O_CLOEXEC)


def _is_captured(graph: PipeGraph, pipe: Pipe) -> bool:
    """Returns whether the pipe's writers all descend from its readers, as in `text=$(work 2>&1)`.

    The reader is then a caller that collects a value, and not a filter of the log.
    """
    return graph.writers(pipe) <= graph.with_descendants(graph.readers(pipe))


def _logs_to(graph: PipeGraph, writer: psutil.Process, pipe: Pipe, is_script: bool) -> bool:
    """Returns whether the writer is a shell, or the script itself, that uses the pipe for its log."""
    is_shell = procfs.is_shell(writer)
    if not (is_shell or is_script):
        return False
    ends = [end for end in graph.descriptors[writer] if end.pipe == pipe]
    standard = [end for end in ends if end.number in (1, 2) or (is_shell and is_saved(end))]
    others = [end for end in ends if end not in standard]
    # Two standard descriptors on one pipe mean `2>&1`, even if the present command sends its own errors elsewhere.
    if any(end.number == 2 for end in standard) or (len(standard) > 1 and not others):
        return True
    # A shell that ran `exec > >(...)` started the reader itself. A member of a pipeline did not, and writes data.
    if not standard or not (is_script or graph.readers(pipe) & graph.with_descendants([writer])):
        return False
    # The output of one command is data, as in `work > >(...)` and `(work) > >(...)`.
    has_process_substitution = any(end.number >= SAVED_DESCRIPTORS.stop for end in others)
    if has_process_substitution or procfs.is_subshell(writer):
        return False
    # The same goes for `{ work; } > >(...)`, `work >&3` and `work > fifo`.
    return not (is_shell and _is_redirected_temporarily(graph, writer, pipe))


def _is_redirected_temporarily(graph: PipeGraph, shell: psutil.Process, pipe: Pipe) -> bool:
    """Returns whether the shell seems to have redirected its output to the pipe for the present command only.

    The sign is a saved descriptor of another file. /proc does not say which descriptor was saved, so any counts, except
    the job's own standard error.
    """
    errors = {procfs.file_at("/proc/self/fd/2")} - {procfs.file_at("/proc/self/fd/1")}
    return any(is_saved(end) and end.pipe != pipe and end.file not in errors for end in graph.descriptors[shell])
