"""Watches for requests to stop a script: an instruction from the operator, or a signal to the supervisor.

If the job sets `interrupt.operatorTimeout`, going that long without the operator's heartbeat counts as a request too.
"""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

from ..protocol import layout
from ..protocol.plan_and_control import Control, Plan
from ..protocol.verdict import Reason, overrides_interrupt
from ..system.event_loop import STOP_SIGNALS, EventLoop
from ..system.reaper import Reaper

SHORT_RUN_SECONDS = 0.1  # a script that ends sooner never pays for importing psutil


class InterruptMonitor(Reaper):
    """Runs the event loop, and keeps track of whether the pod is interrupted and which children have ended."""

    def __init__(self, events: EventLoop, plan: Plan, inbox: str, state: str) -> None:
        super().__init__()
        self.cause: Reason | None = None  # the interrupt, once there is one
        self.grace = plan.grace  # the grace period, which a control can lower
        self.signal_from_tree: int | None = None  # a stop signal that the script itself has sent us
        self.events = events
        self._control_path = f"{inbox}/{layout.CONTROL}"
        self._control = Control()
        self._operator_timeout = plan.operator_timeout or math.inf
        self._operator_deadline = time.monotonic() + self._operator_timeout
        self._preload_time = time.monotonic() + SHORT_RUN_SECONDS
        events.watch(inbox)
        self.step(0)
        # The kernel drops a signal that reaches PID 1 before it is ready, so the pod's preStop hook leaves a mark.
        if os.path.exists(f"{state}/{layout.RECLAIMED}"):
            self.interrupt(Reason.RECLAIMED)

    def interrupt(self, cause: Reason) -> None:
        """Records an interrupt, unless an earlier interrupt takes precedence."""
        if overrides_interrupt(cause, self.cause):
            self.cause = cause

    def step(self, deadline: float) -> None:
        """Sleeps until an event or the monotonic deadline, then records any interrupt and reaps the ended children.

        An interrupt can come from the operator's control file, from a stop signal, or from a heartbeat that is overdue.
        """
        signals = self.events.wait(min(deadline, self._operator_deadline) - time.monotonic())
        # The control comes first: when the operator deletes the pod, its cause outranks the signal that follows.
        self._read_control()
        for number, sender in signals:
            if number in STOP_SIGNALS and sender and _is_from_tree(sender):
                self.signal_from_tree = number
            elif number in STOP_SIGNALS:
                self.interrupt(Reason.RECLAIMED)
        if time.monotonic() >= self._operator_deadline:
            self._operator_deadline = math.inf
            self.interrupt(Reason.OPERATOR_LOST)
        self.reap()

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Handles events until `done` returns true or `seconds` have passed, and returns whether `done` came first."""
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() >= deadline:
                return False
            if time.monotonic() >= self._preload_time:
                self._preload_time = math.inf
                # Imported ahead of a stop, which may have neither the time nor the memory for it.
                from . import signalling  # noqa: F401
            self.step(min(deadline, self._preload_time))
        return True

    def _read_control(self) -> None:
        """Reads the operator's instructions, and applies their grace period and interrupt.

        Any change in the instructions counts as a heartbeat.
        """
        with suppress(OSError), open(self._control_path, encoding="utf-8", errors="replace") as file:
            control = Control.loads(file.read())
            if control == self._control:
                return
            self._control = control
            self._operator_deadline = time.monotonic() + self._operator_timeout
            if control.grace is not None:
                self.grace = min(self.grace, max(0, control.grace))
            if control.cause:
                self.interrupt(control.cause)


def _is_from_tree(sender: int) -> bool:
    """Returns whether the PID that sent a signal is, or was, one of the supervisor's descendants.

    A subshell may have exited before this check, so in a container a sender that is gone counts as a descendant. The
    container runtime has no PID in the container, so it is never taken for a descendant.
    """
    from ..system import process_tree

    if any(process.pid == sender for process in process_tree.descendants()):
        return True
    return os.getppid() == 0 and not os.path.exists(f"/proc/{sender}")
