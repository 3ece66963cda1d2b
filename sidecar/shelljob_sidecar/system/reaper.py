"""This process's children. Every orphan below it becomes one, so no child means no descendant."""

import os
import signal
import time

from ..protocol.contract import KILL_SECONDS
from .events import adopt_orphans

_KILL_ROUND_SECONDS = 0.25


class Reaper:
    def __init__(self) -> None:
        adopt_orphans()
        self.childless = True
        self._exit_codes: dict[int, int | None] = {}

    def follow(self, child: int) -> int:
        self._exit_codes[child] = None
        self.childless = False
        return child

    def exit_code(self, child: int) -> int | None:
        """As a shell gives it, 128+n for a signal. None while the child lives."""
        return self._exit_codes[child]

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if self._exit_codes.get(ended[0], 0) is None:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self._exit_codes[ended[0]] = code if code >= 0 else 128 - code
        except ChildProcessError:
            self.childless = True

    def kill_all(self) -> str:
        """SIGKILL until no descendant is left. Returns the names of those that outlast it."""
        deadline = time.monotonic() + KILL_SECONDS
        while not self.childless:
            from . import tree  # most runs never need psutil

            if time.monotonic() >= deadline:
                return tree.describe(tree.descendants()) or "a process"
            tree.Frozen().release(signal.SIGKILL)
            next_round = time.monotonic() + _KILL_ROUND_SECONDS
            while not self.childless and time.monotonic() < next_round:
                time.sleep(0.001)
                self.reap()
        return ""
