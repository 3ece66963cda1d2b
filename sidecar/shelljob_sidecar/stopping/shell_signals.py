"""Chooses the signals for the script's own shell and its subshells, which have the traps of `launch/stop_traps`."""

import signal
from contextlib import suppress

import psutil

from ..launch.spawn import Launch
from ..launch.stop_traps import DEFERRED_SIGNAL, EARLY_SIGNAL, FATAL_SIGNAL, follows_early_signal
from ..system import procfs
from ..system.procfs import PROCESS_ERRORS
from .pipe_graph import PipeGraph


def signals_for(
    shell: psutil.Process, signal_number: int, launch: Launch, graph: PipeGraph, commands: list[psutil.Process]
) -> list[int]:
    """Returns the signals to send to a process, in order, so that it acts properly on the stop signal `signal_number`.

    Any process gets just `signal_number`, except a shell that runs the job's script with the supervisor's added traps.
    For that shell the choice depends on what it is waiting for. `commands` are the children that it may be waiting for.
    """
    traps = launch.traps
    if not (traps and _runs_script(shell, launch)):
        return [signal_number]
    if not procfs.catches(shell, DEFERRED_SIGNAL):  # the shell does not have the traps, as in most subshells
        # On HUP, bash's subshell for a `$(...)` hangs up its whole process group, which would end the EXIT trap.
        return [
            FATAL_SIGNAL
            if signal_number == signal.SIGHUP and traps.is_bash and procfs.is_subshell(shell)
            else signal_number
        ]
    if not traps.is_bash:
        return [EARLY_SIGNAL, signal_number] if follows_early_signal(signal_number) else [DEFERRED_SIGNAL]
    if not follows_early_signal(signal_number):
        # If the stop kills `oldest` in `rm -r "data/$(oldest)"`, a deferred trap would run only after `rm -r data/`.
        if graph.substitution_pipe(shell) and not traps.script_traps_signal:
            return [FATAL_SIGNAL, EARLY_SIGNAL]
        return [DEFERRED_SIGNAL]
    # The stop signal is sent twice. In `wait`, bash jumps out of the early signal's handler, which can lose the first
    # copy, and `wait` returns the status of the last signal. The first copy goes to the main thread and the second to
    # the process, so the kernel does not merge them.
    at_once = [signal_number, EARLY_SIGNAL, signal_number]
    if graph.substitution_pipe(shell):
        return at_once
    # The shell waits for no child, so it runs the deferred trap at once.
    if not (commands and procfs.blocks(shell, signal.SIGCHLD)):
        return [DEFERRED_SIGNAL]
    # The shell is in `wait`, where it also runs traps at once.
    if all(map(procfs.is_in_background, commands)):
        return at_once if traps.script_traps_signal else [DEFERRED_SIGNAL]
    return [DEFERRED_SIGNAL] if traps.waits_for_foreground and not procfs.is_subshell(shell) else at_once


def _runs_script(process: psutil.Process, launch: Launch) -> bool:
    """Returns whether the process is a shell that runs this script, and not a script that it has called or exec'd."""
    with suppress(*PROCESS_ERRORS):
        return procfs.is_shell(process) and launch.script in process.cmdline()
    return False
