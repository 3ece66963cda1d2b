"""Collects the exit codes of this process's children, and kills all of its descendants at the end of a stop."""

import os
import signal
import time

from ..protocol.plan_and_control import KILL_SECONDS
from .event_loop import adopt_orphans

_KILL_ROUND_SECONDS = 0.25  # how long to wait for deaths before SIGKILL is sent again


class Reaper:
    """Reaps this process's children, and keeps the exit codes of the children that it tracks.

    The process becomes a subreaper, which adopts every orphan below it. So when it has no child, it has no descendant.
    """

    def __init__(self) -> None:
        adopt_orphans()
        self.is_childless = True
        self._exit_codes: dict[int, int | None] = {}

    def track(self, child: int) -> int:
        """Registers the PID of a new child so that its exit code is kept, and returns the PID."""
        self._exit_codes[child] = None
        self.is_childless = False
        return child

    def notice_orphans(self) -> None:
        """Finds out whether this process has adopted any child. That is otherwise known only after `track`."""
        self.is_childless = False
        self.reap()

    def exit_code(self, child: int) -> int | None:
        """Returns a tracked child's exit code, or None while it lives. Death by signal n is 128+n, as in a shell."""
        return self._exit_codes[child]

    def reap(self) -> None:
        """Collects every child that has ended, without blocking, and notes when no child is left."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:  # the remaining children are alive
                    return
                if pid in self._exit_codes and self._exit_codes[pid] is None:
                    code = os.waitstatus_to_exitcode(status)
                    self._exit_codes[pid] = code if code >= 0 else 128 - code
        except ChildProcessError:
            self.is_childless = True

    def kill_all(self) -> str:
        """Sends SIGKILL until no descendant is left or time is up. Returns the names of any survivors, or ""."""
        deadline = time.monotonic() + KILL_SECONDS
        while not self.is_childless:
            from . import process_tree  # imports psutil, which most jobs never need

            if time.monotonic() >= deadline:
                return process_tree.describe(process_tree.descendants()) or "a process"
            process_tree.FrozenTree().release(signal.SIGKILL)
            next_round = time.monotonic() + _KILL_ROUND_SECONDS
            while not self.is_childless and time.monotonic() < next_round:
                time.sleep(0.001)
                self.reap()
        return ""
