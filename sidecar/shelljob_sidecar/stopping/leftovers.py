"""Which of the processes that a script has left behind are still working on its output."""

import os
import select
from contextlib import suppress

import psutil

from ..system import procfs
from ..system.procfs import GONE, Descriptor
from .pipes import Plumbing


def working(plumbing: Plumbing, *, closed_only: bool = False) -> set[psutil.Process]:
    """Those that the script fed through a pipe, with all that they start and feed. No daemon or `cmd &` is one."""
    return plumbing.with_followers(
        end.process
        for end in _fed_by_script(plumbing, closed_only)
        if end.is_named_pipe() or not procfs.is_in_background(end.process)
    )


def maybe_working(plumbing: Plumbing, busy: set[psutil.Process]) -> set[psutil.Process]:
    """The `>(...)` of a script that was itself run with `&` looks like a `cmd &`, but for having work in hand."""
    return plumbing.with_followers(
        end.process
        for end in _fed_by_script(plumbing, closed_only=False)
        if end.process in busy or _has_data(end) or plumbing.writers(end.pipe)
    )


def _fed_by_script(plumbing: Plumbing, closed_only: bool) -> list[Descriptor]:
    """A pipe's writers have all gone, or are younger than its reader and so only inherited it: `exec > >(gzip)`."""
    found: list[Descriptor] = []
    started_by_leftovers = {child for children in plumbing.children.values() for child in children}
    for pipe, ends in plumbing.reading.items():
        writers = plumbing.writers(pipe)
        if not (writers and closed_only):
            found += [
                end
                for end in ends
                if end.process not in started_by_leftovers and not _is_daemon(plumbing, end.process)
                if all(_age(end.process) < _age(writer) for writer in writers)
            ]
    return found


def _age(process: psutil.Process) -> tuple[float, int]:
    with suppress(*GONE):
        return process.create_time(), process.pid
    return 0, 0


def _is_daemon(plumbing: Plumbing, process: psutil.Process) -> bool:
    """It has made a session of its own, or the launcher that listened to its errors has gone."""
    with suppress(OSError):
        if os.getsid(process.pid) == process.pid:
            return True
    return any(end.number == 2 and not plumbing.readers(end.pipe) for end in plumbing.descriptors[process])


def _has_data(end: Descriptor) -> bool:
    with suppress(*GONE), open(end.open(os.O_RDONLY), "rb") as pipe:
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        return any(events & select.POLLIN for _, events in poll.poll(0))
    return False
