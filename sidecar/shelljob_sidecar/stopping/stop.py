"""Runs one stop of a script or hook: the stop signal for each process, the grace period, and then SIGKILL.

A stop for an interrupt, such as a cancel, first writes the interrupt file (`$SHELLJOB_INTERRUPT_FILE`), from which the
script can read why it is being stopped. Other stops, such as that of the processes that a script has left behind, write
no such file.
"""

import time

from ..launch.spawn import CannotStart
from ..launch.workspace import Workspace
from ..protocol import layout
from ..protocol.plan_and_control import DRAIN_SECONDS, KILL_SCRIPT_SECONDS
from ..protocol.report import InterruptRecord
from ..protocol.verdict import KILL_CAUSES, verdict_for
from ..system.log import log
from .interrupt_monitor import InterruptMonitor


class Stop:
    """Ends one script or hook and every process that it started. Afterwards, the attributes say how that went."""

    def __init__(self, monitor: InterruptMonitor, workspace: Workspace, shell: int | None, *, is_script: bool) -> None:
        """Starts the clock of the grace period. `shell` is the PID of the script or hook, which may have ended.

        `is_script` is false for a hook, whose stop runs neither the interrupt handler nor the kill script. In a debug
        pod there is no `shell`.
        """
        self.signalled = False  # whether the shell was sent the stop signal
        self.refused = False  # whether we lacked the permission to signal the shell
        self.killed = False  # whether the grace period ran out
        self.shell_killed = False  # whether the shell itself was still alive then
        self.output_cut = False  # whether a leftover was killed while it worked on the script's output
        self.interrupt: InterruptRecord | None = None  # set if the stop was for an interrupt
        self.notes: list[str] = []  # remarks for the status message
        self._monitor = monitor
        self._workspace = workspace
        self._plan = workspace.plan
        self._shell = shell
        self._is_script = is_script
        self._start_monotonic = time.monotonic()
        self._start_time = time.time()
        self._minimum_grace = 0
        self._interrupt_variables: dict[str, str] = {}  # the interrupt file's variables; empty if there is no interrupt
        self._handler: int | None = None  # the handler's PID
        self._tree_signalled = False

    def run_for_interrupt(self) -> None:
        """Stops the processes for an interrupt, such as a cancel, and records that in `interrupt`.

        Before any signal, this writes the file that tells the script why, and starts the job's interrupt handler.
        """
        self._write_interrupt_file()
        self._start_handler()
        self._run()
        assert self._monitor.cause
        grace = self._monitor.grace
        used = min(time.monotonic() - self._start_monotonic, grace)
        self.interrupt = InterruptRecord(
            self._monitor.cause, round(self._start_time, 3), grace, round(used, 3), self.killed
        )

    def run_without_interrupt(self) -> None:
        """Stops any processes that are still running, when the reason is not a request such as a cancel.

        This is needed in three cases: a script or hook has ended and left processes behind, a hook has timed out, or a
        script has signalled its supervisor. The file that tells a script why it is being stopped is not written, and
        the job's interrupt handler is not started.
        """
        if not self._monitor.is_childless:
            self._run()

    def run_for_debug_pod(self) -> None:
        """Stops whatever a person has started. None of it is a script's leftover, so all of it gets the signal."""
        self.signalled = True
        if self._monitor.cause:
            self._write_interrupt_file()
        self.run_without_interrupt()

    @property
    def _living_shell(self) -> int | None:
        """Returns the shell's PID, or None once it has ended."""
        return self._shell if self._shell and self._monitor.exit_code(self._shell) is None else None

    @property
    def _deadline(self) -> float:
        """Returns the monotonic time at which the grace period ends. The operator can bring that time forward."""
        return self._start_monotonic + max(self._monitor.grace, self._minimum_grace)

    def _run(self) -> None:
        """Signals each process at its time, waits until all have ended or the grace period is over; kills the rest."""
        # Imported late because psutil takes a third of the start-up time, and a short script never needs it.
        from .signalling import Signaller

        launch = self._workspace.scripts.launch_of(self._shell)
        self._signaller = Signaller(self._plan, launch, self._monitor.events, self._handler, self._note)
        while True:
            if self._interrupt_variables:
                self._write_interrupt_file()
            self._send_due_signals()
            if self._is_over():
                break
            if time.monotonic() >= self._deadline:
                self._handle_expired_grace()
                break
            self._monitor.step(min(self._deadline, self._signaller.tend(self._start_monotonic, self._deadline)))
        self._note_handler_failure()
        if survivors := self._monitor.kill_all():
            self._note(f"could not kill {survivors}")
        # Closed last, so that no reader of a pipe sees the end of its input before it is killed.
        self._signaller.close()

    def _note(self, text: str) -> None:
        """Logs a remark about the stop, and keeps it for the status message."""
        self.notes.append(text)
        log(text)

    def _write_interrupt_file(self) -> None:
        """Writes the file that tells the script why it is being stopped, unless the file is already up to date."""
        cause, grace = self._monitor.cause, self._monitor.grace
        assert cause
        variables = {
            "SHELLJOB_INTERRUPT": "Killed" if cause in KILL_CAUSES else "Suspended",
            "SHELLJOB_CAUSE": cause,
            "SHELLJOB_WILL_RETRY": "false" if verdict_for(cause, None, self._plan.policy).ends_the_job else "true",
            "SHELLJOB_GRACE_SECONDS": str(int(grace)),
            "SHELLJOB_DEADLINE": str(int(self._start_time + grace)),
        }
        if variables != self._interrupt_variables:
            self._interrupt_variables = variables
            self._workspace.write_interrupt_file(variables)

    def _start_script(self, script_name: str, args: list[str]) -> int | None:
        """Starts the interrupt handler or the kill script, and returns its PID.

        The result is None if the job has no such script, if that script cannot start, or if a hook is being stopped.
        """
        if not (self._is_script and self._workspace.has_script(script_name)):
            return None
        try:
            return self._monitor.track(self._workspace.start(script_name, args, self._interrupt_variables))
        except CannotStart as error:
            self._note(f"the {script_name.replace('-', ' ')} cannot start: {error}")
            return None

    def _start_handler(self) -> None:
        """Starts the interrupt handler, if the job has one and the grace period is not 0."""
        if self._monitor.grace > 0:
            self._handler = self._start_script(layout.HANDLER, [])

    def _note_handler_failure(self) -> None:
        """Notes for the status message if the interrupt handler has failed or is still running."""
        if self._handler and (code := self._monitor.exit_code(self._handler)) != 0:
            self._note(f"the handler exited with code {code}" if code else "the handler outlasted the grace")

    def _send_due_signals(self) -> None:
        """Sends the stop signal to the shell or the tree, if that is due and has not been done.

        While the shell lives, the signal goes to the whole tree or the shell alone, as `interrupt.target` says. When
        the shell has ended, the rest of the tree gets the signal, unless it already has.
        """
        signaller, shell = self._signaller, self._living_shell
        if shell is None and not self._tree_signalled and not self._monitor.is_childless:
            self._tree_signalled = True
            if self.signalled:
                signaller.signal_tree(None)
            else:
                self._signal_leftovers()
        elif (
            shell is not None and not self.signalled and self._monitor.grace > 0 and not self._may_finish_unsignalled()
        ):
            self.signalled, self._tree_signalled = True, self._plan.whole_tree
            if self._plan.whole_tree:
                signaller.signal_tree(shell)
            else:
                signaller.signal_shell(shell)
            self.refused = shell in signaller.refused

    def _may_finish_unsignalled(self) -> bool:
        """Returns whether the script gets no signal, because it is suspended or reclaimed under `finishOnSuspend`."""
        return (
            bool(self._interrupt_variables) and self._plan.finish_on_suspend and self._monitor.cause not in KILL_CAUSES
        )

    def _signal_leftovers(self) -> None:
        """Signals the processes that remain after a shell has ended without a signal."""
        self._signaller.signal_leftovers()
        # Without a minimum, a grace period of 0 would fail every script that logs through tee.
        if self._signaller.is_waiting_for_output and not self._interrupt_variables:
            self._minimum_grace = DRAIN_SECONDS

    def _is_over(self) -> bool:
        """Returns whether every process has ended, apart from any that the interrupt handler has left behind."""
        if self._monitor.is_childless:
            return True
        handler_ended = self._handler is not None and self._monitor.exit_code(self._handler) is not None
        return handler_ended and self._living_shell is None and not self._signaller.remaining_processes()

    def _handle_expired_grace(self) -> None:
        """Records that the grace period has run out, and runs the kill script.

        Neither happens if only the interrupt handler's processes are left.
        """
        if self._handler and not self._signaller.remaining_processes():
            return
        self.killed = True
        self.shell_killed = self._living_shell is not None
        if not self.signalled and not self.shell_killed and (names := self._signaller.names_still_working()):
            self.output_cut = True
            self._note(f"killed {names} before it had finished with the script's output")
        if kill_script := self._start_script(layout.KILL_SCRIPT, [str(self._living_shell or "")]):
            self._monitor.wait(lambda: self._monitor.exit_code(kill_script) is not None, KILL_SCRIPT_SECONDS)
            code = self._monitor.exit_code(kill_script)
            if code != 0:
                self._note(f"the kill script exited with code {code}" if code else "the kill script timed out")
