"""Looks at a script's processes before a stop, and when the script has long printed nothing, and logs what it sees."""

import math
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..launch.workspace import Workspace
from ..output.relay import Relay
from ..output.reporter import Reporter
from ..stopping.interrupt_monitor import SHORT_RUN_SECONDS, InterruptMonitor
from ..system.log import log
from .durations import duration_text
from .usage_meter import UsageMeter

if TYPE_CHECKING:
    from ..system.process_stats import ProcessStat
    from .snapshot import Snapshot

# A look delays a stop, so after the tree has been listed, only so many processes are inspected, and for only so long.
INSPECTED_PROCESSES = 30
INSPECTION_CPU_SECONDS = 0.02
_LONGEST_NAME_BYTES = 15  # the kernel cuts a process's name here


class Lookout:
    """Watches over the script or hook that is running, and says where it is."""

    def __init__(self, monitor: InterruptMonitor, workspace: Workspace, reporter: Reporter, relay: Relay) -> None:
        self.usage = UsageMeter(reporter)
        self._monitor = monitor
        self._workspace = workspace
        self._reporter = reporter
        self._relay = relay
        self._is_prepared = False

    def wait(self, shell: int, done: Callable[[], object], seconds: float) -> bool:
        """Waits as `InterruptMonitor.wait` does, and logs where the script or hook is whenever it has long been quiet.

        The first such line comes after the plan's `quiet_seconds` without output, and another at each doubling.
        """
        start = time.monotonic()
        deadline = start + seconds
        if self._monitor.wait(done, min(seconds, SHORT_RUN_SECONDS)):
            return True
        self._prepare()
        # Output that is not relayed cannot be seen, and nor can its absence.
        first_spell = self._workspace.plan.quiet_seconds if self._relay.sees_all_output else math.inf
        quiet_since, spell = start, first_spell
        while not self._monitor.wait(done, min(deadline, quiet_since + spell) - time.monotonic()):
            if time.monotonic() >= deadline:
                return False
            if self._relay.last_output_time > quiet_since:
                quiet_since, spell = self._relay.last_output_time, first_spell
            else:
                self._log_quiet_spell(shell, spell)
                spell *= 2
        return True

    def look_before_stop(self, shell: int) -> "Snapshot | None":
        """Returns a snapshot of the processes, and logs their tree. The result is None if the shell has ended."""
        snapshot = self._look(shell) if self._monitor.exit_code(shell) is None else None
        if snapshot:
            from . import wording

            self._relay.log_aside(
                lambda: [f"stopping {self.place(snapshot)}", *wording.table(snapshot, self._name, self._reporter.mask)]
            )
        return snapshot

    def place(self, snapshot: "Snapshot | None") -> str:
        """Returns the masked phrase that says where the script was, or nothing if there is no snapshot."""
        if not snapshot:
            return ""
        from . import wording

        return wording.place(snapshot, self._name, self._reporter.mask)

    def _prepare(self) -> None:
        """Starts sampling the usage, and loads what a look needs, for which a stop may have no time or memory."""
        if not self._is_prepared:
            self._is_prepared = True
            from . import tree_usage, wording  # noqa: F401

            # The first masking reads the Secrets' files. That must not fall into a moment in which a look or a stop has
            # taken another user's ids.
            self._reporter.mask("")
            self.usage.start_sampling()

    def _log_quiet_spell(self, shell: int, seconds: float) -> None:
        if snapshot := self._look(shell):
            self._relay.log_aside(lambda: [f"no output for {duration_text(seconds)}, {self.place(snapshot)}"])

    def _look(self, shell: int) -> "Snapshot | None":
        """Returns a snapshot of the processes, or None if there are none or the look fails."""
        try:
            self._prepare()
            from .snapshot import take

            script = self._workspace.scripts.launch_of(shell).script
            snapshot = take(os.getpid(), script, limit=INSPECTED_PROCESSES, cpu_seconds=INSPECTION_CPU_SECONDS)
        except Exception as error:  # whatever a sandbox's /proc holds, and however short memory is, the stop goes on
            log(f"cannot look at the processes: {type(error).__name__}")
            return None
        return snapshot if snapshot.processes else None

    def _name(self, process: "ProcessStat") -> str:
        """Returns a process's masked name. A name that the kernel has cut may end in the start of a secret."""
        return self._reporter.as_message(process.name, unfinished=len(process.name) >= _LONGEST_NAME_BYTES)
