"""Chooses the signals for the script's own shell and its subshells, which have the traps of `stop_traps`."""

import signal
from contextlib import suppress

import psutil

from ..launch.spawn import Launch
from ..launch.stop_traps import FATAL, FIRST, LATER, comes_after_first
from ..system import procfs
from ..system.procfs import GONE
from .pipes import Plumbing


def signals_for(
    shell: psutil.Process, number: int, launch: Launch, plumbing: Plumbing, commands: list[psutil.Process]
) -> list[int]:
    """Returns the signals that stand for `number`, in order. `commands` are the children that it may be waiting for."""
    traps = launch.traps
    if not (traps and _runs(shell, launch)):
        return [number]
    if not procfs.catches(shell, LATER):
        # On HUP a `$(...)` of bash hangs up its whole process group, and so would end the script's EXIT trap.
        return [FATAL if number == signal.SIGHUP and traps.is_bash and procfs.is_subshell(shell) else number]
    if not traps.is_bash:
        return [FIRST, number] if comes_after_first(number) else [LATER]
    if not comes_after_first(number):
        return [FATAL, FIRST] if plumbing.awaited_value(shell) and not traps.names_the_signal else [LATER]
    # The first goes to the thread, so the two of a kind do not merge. In `wait` bash jumps out of FIRST's handler,
    # which can lose it the first, and `wait` returns the status of the last.
    at_once = [number, FIRST, number]
    if plumbing.awaited_value(shell):
        return at_once
    if not (commands and procfs.blocks(shell, signal.SIGCHLD)):  # it waits for no child, so its traps run at once
        return [LATER]
    if all(map(procfs.is_in_background, commands)):  # it is in `wait`, where they do too
        return at_once if traps.names_the_signal else [LATER]
    return [LATER] if traps.waits and not procfs.is_subshell(shell) else at_once


def _runs(process: psutil.Process, launch: Launch) -> bool:
    """Whether it is a shell that runs this script, and no other that the script has called or become."""
    with suppress(*GONE):
        return procfs.is_shell(process) and launch.script in process.cmdline()
    return False
