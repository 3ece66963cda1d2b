"""Turns events into the present state: which children have ended, and whether a stop has been asked for."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

from ..protocol import layout
from ..protocol.contract import Control, Plan
from ..protocol.verdict import Reason, replaces
from ..system.events import STOP_SIGNALS, Events
from ..system.reaper import Reaper

_SHORT_RUN_SECONDS = 0.1


class Monitor(Reaper):
    def __init__(self, events: Events, plan: Plan, inbox: str, state: str) -> None:
        super().__init__()
        self.cause: Reason | None = None
        self.grace = plan.grace
        self.signal_from_tree: int | None = None
        self.events = events
        self._control_path = f"{inbox}/{layout.CONTROL}"
        self._control = Control()
        self._patience = plan.operator_timeout or math.inf
        self._operator_deadline = time.monotonic() + self._patience
        self._warm_up = time.monotonic() + _SHORT_RUN_SECONDS
        events.watch(inbox)
        self.step(0)
        # The kernel drops a signal that reaches PID 1 before it is ready, so the pod's preStop hook leaves a mark.
        if os.path.exists(f"{state}/{layout.RECLAIMED}"):
            self.interrupt(Reason.RECLAIMED)

    def interrupt(self, cause: Reason) -> None:
        if replaces(cause, self.cause):
            self.cause = cause

    def step(self, deadline: float) -> None:
        """Sleep until something happens or the monotonic deadline, then take it in."""
        signals = self.events.wait(min(deadline, self._operator_deadline) - time.monotonic())
        self._read_control()  # first, as the operator's cause outranks the signal of its own pod deletion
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
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() >= deadline:
                return False
            if time.monotonic() >= self._warm_up:
                self._warm_up = math.inf
                from . import signalling  # noqa: F401 - now, so that a stop needs neither the time nor the memory
            self.step(min(deadline, self._warm_up))
        return True

    def _read_control(self) -> None:
        with suppress(OSError), open(self._control_path, encoding="utf-8", errors="replace") as file:
            control = Control.loads(file.read())
            if control == self._control:
                return
            self._control = control
            self._operator_deadline = time.monotonic() + self._patience
            if control.grace is not None:
                self.grace = min(self.grace, max(0, control.grace))
            if control.cause:
                self.interrupt(control.cause)


def _is_from_tree(sender: int) -> bool:
    """A subshell may have gone before we look. A container's runtime has no PID in it, so it is not taken for one."""
    from ..system import tree

    if any(process.pid == sender for process in tree.descendants()):
        return True
    return os.getppid() == 0 and not os.path.exists(f"/proc/{sender}")
