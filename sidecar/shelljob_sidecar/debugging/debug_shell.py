"""Runs a person's shell in a debug pod, and in the end stops all that the shell has started, as a script is stopped.

The supervisor cannot do that, as `kubectl exec` starts a process outside its tree. So `shelljob shell` stays as the
shell's parent, adopts its orphans, and uses the supervisor's own parts on them.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress

from ..launch.spawn import CannotStart
from ..launch.workspace import Workspace
from ..protocol.verdict import Reason
from ..stopping.interrupt_monitor import InterruptMonitor
from ..stopping.stop import Stop
from ..system.event_loop import EventLoop
from . import shell_marks
from .shell_marks import ShellState

_POLL_SECONDS = 0.25  # between checks of whether the terminal has hung up
# What a terminal sends. None of it may end or halt this process, whose end would hang up on the shell's commands.
_TERMINAL_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTOU)
_CANNOT_RUN = 126


def run(workspace: Workspace, script: str | None, become_shell: Callable[[], object], *, is_interactive: bool) -> int:
    """Runs `become_shell` in a child until that exits or the pod is to end, and returns the child's exit code.

    `script` is the file of the job's script, whose shell needs its own signals in a stop.
    """
    folders = workspace.folders
    signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINAL_SIGNALS)
    monitor = InterruptMonitor(EventLoop(frozenset({signal.SIGTERM})), workspace.plan, folders.inbox, folders.state)
    with suppress(CannotStart):
        workspace.scripts.prepare_again(script, workspace.plan.args)
    shell_marks.mark(folders.state, ShellState.OPEN)
    shell = monitor.track(_start_in_foreground(become_shell))
    while not (monitor.cause or monitor.exit_code(shell) is not None or _has_hung_up()):
        monitor.wait(lambda: monitor.cause or monitor.exit_code(shell) is not None, _POLL_SECONDS)
    if _has_hung_up():
        # What is running goes on until the supervisor ends the pod, so that the person can come back to it.
        shell_marks.mark(folders.state, ShellState.LOST)
        while not monitor.wait(lambda: monitor.cause or monitor.is_childless, _POLL_SECONDS):
            pass
    elif not monitor.cause:
        shell_marks.mark(folders.state, ShellState.EXITED)
    if is_interactive and monitor.exit_code(shell) is None:
        os.kill(shell, signal.SIGKILL)  # it ignores TERM, and on HUP it would pass that signal on to its commands
    monitor.interrupt(Reason.CANCELLED)
    Stop(monitor, workspace, None, is_script=False).run_for_debug_pod()
    return monitor.exit_code(shell) or 0


def _has_hung_up() -> bool:
    return signal.SIGHUP in signal.sigpending()


def _start_in_foreground(become_shell: Callable[[], object]) -> int:
    """Forks a child that has the terminal, if there is one, and returns its PID.

    The child gets a process group of its own, because a stop freezes whole groups.
    """
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)
        with suppress(OSError):
            os.tcsetpgrp(0, os.getpid())
        become_shell()
    except OSError as error:
        os.write(2, f"shelljob: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_RUN)
