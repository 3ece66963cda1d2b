"""The supervisor's work in a debug pod: it writes the script, runs nothing, and waits for a person's shell to end."""

import math
import os
import signal
import time
from contextlib import suppress

from ..launch.spawn import CannotStart
from ..launch.workspace import Workspace
from ..looking.durations import duration_text
from ..protocol import layout
from ..protocol.plan_and_control import DRAIN_SECONDS, KILL_SECONDS, Plan
from ..protocol.verdict import Reason
from ..stopping.interrupt_monitor import InterruptMonitor
from ..stopping.stop import Stop
from ..system.log import log
from . import shell_marks
from .shell_marks import ShellState

_POLL_SECONDS = 0.1  # a shell is no child of the supervisor, so no signal tells of its end


def run(monitor: InterruptMonitor, workspace: Workspace) -> tuple[Reason, str]:
    """Waits until the debugging is over, stops all that it has started, and returns the reason and the message."""
    state = workspace.folders.state
    try:
        workspace.scripts.prepare(layout.SCRIPT, workspace.plan.args)
    except CannotStart as error:  # this may be the very fault that the person has come to see
        log(f"cannot start: {error}")
    workspace.publish_context(layout.SCRIPT)
    message = _await_end(monitor, workspace.plan, state)
    reason = monitor.cause or Reason.COMPLETED
    # Each `shelljob shell` stops its own descendants.
    for pid in shell_marks.living_shells(state):
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)
    start = time.monotonic()
    while shell_marks.living_shells(state) and time.monotonic() < start + _longest_stop(monitor):
        monitor.step(time.monotonic() + _POLL_SECONDS)
    # What a killed shell or a plain `kubectl exec` has left behind has passed to the container's first process.
    monitor.notice_orphans()
    Stop(monitor, workspace, None, is_script=False).run_for_debug_pod()
    return reason, message


def _longest_stop(monitor: InterruptMonitor) -> float:
    return max(monitor.grace, DRAIN_SECONDS) + KILL_SECONDS


def _await_end(monitor: InterruptMonitor, plan: Plan, state: str) -> str:
    """Waits until the last shell has exited, the person has gone, the timeout runs out or an interrupt comes.

    Returns a message that says which. When its client dies, a `kubectl exec` may live on with an open terminal. So once
    there has been a heartbeat, only heartbeats show that the person is there. Until then, an open shell does.
    """
    last_seen = time.monotonic()
    deadline = last_seen + (plan.timeout or math.inf)
    heartbeat = None
    while not monitor.wait(lambda: monitor.cause, _POLL_SECONDS):
        now, shells = time.monotonic(), shell_marks.states(state)
        earlier_heartbeat, heartbeat = heartbeat, shell_marks.last_heartbeat(state)
        if heartbeat != earlier_heartbeat or (heartbeat is None and ShellState.OPEN in shells):
            last_seen = now
        if ShellState.EXITED in shells and ShellState.OPEN not in shells:
            return "the shell has exited"
        if now >= deadline:
            return f"its timeout of {duration_text(plan.timeout or 0)} ran out"
        if now >= last_seen + plan.terminal_timeout:
            return "the shell's terminal was lost" if shells else "no shell was opened"
    return "the debugging was stopped"
