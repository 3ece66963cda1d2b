"""Finds the processes that an ended script has left running and that are still working on its output.

An example is the gzip of `exec > >(gzip > log.gz)`, which needs time to finish after the script has exited.
"""

import os
import select
from contextlib import suppress

import psutil

from ..system import procfs
from ..system.procfs import PROCESS_ERRORS, Descriptor
from .pipe_graph import PipeGraph


def working(graph: PipeGraph, *, closed_only: bool = False) -> set[psutil.Process]:
    """Returns the processes that an ended script has left behind and that still read its output through a pipe.

    Their children and the processes downstream of them are included. Daemons do not count, and nor does a `cmd &`
    unless it reads a named pipe. With `closed_only`, only pipes that have no writer left count.
    """
    return graph.with_downstream(
        end.process
        for end in _fed_by_script(graph, closed_only)
        if end.is_named_pipe() or not procfs.is_in_background(end.process)
    )


def maybe_working(graph: PipeGraph, busy: set[psutil.Process]) -> set[psutil.Process]:
    """Returns the processes left by an ended script that read one of its pipes and may still have data to work on.

    Such a process is in `busy` (it is computing or waiting for a disk), or its pipe has unread data or a writer. Its
    children and the processes downstream of it are included. Unlike `working`, this does not leave out background
    commands, because in a script that was itself started with `&`, a `>(...)` cannot be told from a `cmd &`.
    """
    return graph.with_downstream(
        end.process
        for end in _fed_by_script(graph, closed_only=False)
        if end.process in busy or _has_data(end) or graph.writers(end.pipe)
    )


def _fed_by_script(graph: PipeGraph, closed_only: bool) -> list[Descriptor]:
    """Returns the reading ends of the pipes from an ended script to the processes that it left behind.

    A pipe counts if each of its writers has either gone, or started after the reader and so only inherited the pipe,
    as after `exec > >(gzip)`. Daemons do not count, and nor does a reader that another leftover process started.
    """
    found: list[Descriptor] = []
    started_by_leftovers = {child for children in graph.children.values() for child in children}
    for pipe, ends in graph.reading.items():
        writers = graph.writers(pipe)
        if not (writers and closed_only):
            found += [
                end
                for end in ends
                if end.process not in started_by_leftovers and not _is_daemon(graph, end.process)
                if all(_start_order(end.process) < _start_order(writer) for writer in writers)
            ]
    return found


def _start_order(process: psutil.Process) -> tuple[float, int]:
    """Returns a key that sorts processes by when they started, earliest first."""
    with suppress(*PROCESS_ERRORS):
        return process.create_time(), process.pid
    return 0, 0


def _is_daemon(graph: PipeGraph, process: psutil.Process) -> bool:
    """Returns whether a process that the script has left behind seems to be a daemon.

    A daemon leads a session of its own, or its standard error is a pipe whose reader, its launcher, has exited.
    """
    with suppress(OSError):
        if os.getsid(process.pid) == process.pid:
            return True
    return any(end.number == 2 and not graph.readers(end.pipe) for end in graph.descriptors[process])


def _has_data(end: Descriptor) -> bool:
    """Returns whether the pipe holds unread data, without reading any."""
    with suppress(*PROCESS_ERRORS), open(end.open(os.O_RDONLY), "rb") as pipe:
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        return any(events & select.POLLIN for _, events in poll.poll(0))
    return False
