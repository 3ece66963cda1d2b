"""Emptying the process tree: one signal each, the grace for all, then SIGKILL."""

import time

from ..launch.spawn import CannotStart
from ..launch.workspace import Workspace
from ..protocol import layout
from ..protocol.contract import DRAIN_SECONDS, KILL_SCRIPT_SECONDS
from ..protocol.report import Interrupt
from ..protocol.verdict import KILLED, judge
from ..system.log import log
from .monitor import Monitor


class Stop:
    """One stop of one shell and all that it started. The attributes say afterwards how it went."""

    def __init__(self, monitor: Monitor, workspace: Workspace, shell: int, *, is_script: bool) -> None:
        self.signalled = False
        self.refused = False  # we had no right to signal the shell
        self.killed = False  # the grace ran out
        self.shell_killed = False
        self.output_cut = False  # something was killed while it worked on the output
        self.survivors = False
        self.interrupt: Interrupt | None = None
        self.notes: list[str] = []
        self._monitor = monitor
        self._workspace = workspace
        self._plan = workspace.plan
        self._shell = shell
        self._is_script = is_script
        self._began = time.monotonic()
        self._began_at = time.time()
        self._least_grace = 0
        self._announced: dict[str, str] = {}
        self._handler: int | None = None
        self._tree_signalled = False

    def for_interrupt(self) -> None:
        self._announce()
        self._start_handler()
        self._run()
        assert self._monitor.cause
        grace = self._monitor.grace
        used = min(time.monotonic() - self._began, grace)
        self.interrupt = Interrupt(self._monitor.cause, round(self._began_at, 3), grace, round(used, 3), self.killed)

    def unannounced(self) -> None:
        """For leftovers, a hook that has timed out, or a script that signalled its supervisor."""
        if not self._monitor.childless:
            self._run()

    @property
    def _living_shell(self) -> int | None:
        return self._shell if self._monitor.exit_code(self._shell) is None else None

    @property
    def _deadline(self) -> float:
        return self._began + max(self._monitor.grace, self._least_grace)

    def _run(self) -> None:
        from .signalling import Signalling  # psutil takes a third of the start-up, and a short script never needs it

        launch = self._workspace.scripts.launch_of(self._shell)
        self._signalling = Signalling(self._plan, launch, self._monitor.events, self._handler, self._note)
        while True:
            if self._announced:
                self._announce()
            self._signal_whoever_is_due()
            if self._is_over():
                break
            if time.monotonic() >= self._deadline:
                self._give_up()
                break
            self._monitor.step(min(self._deadline, self._signalling.tend(self._began, self._deadline)))
        self._report_handler()
        if survivors := self._monitor.kill_all():
            self.survivors = True
            self._note(f"could not kill {survivors}")
        self._signalling.close()  # only now, so that no consumer sees the end of its input before it is killed

    def _note(self, text: str) -> None:
        self.notes.append(text)
        log(text)

    def _announce(self) -> None:
        cause, grace = self._monitor.cause, self._monitor.grace
        assert cause
        variables = {
            "SHELLJOB_INTERRUPT": "Killed" if cause in KILLED else "Suspended",
            "SHELLJOB_CAUSE": cause,
            "SHELLJOB_WILL_RETRY": "false" if judge(cause, None, self._plan.policy).ends_the_run else "true",
            "SHELLJOB_GRACE_SECONDS": str(int(grace)),
            "SHELLJOB_DEADLINE": str(int(self._began_at + grace)),
        }
        if variables != self._announced:
            self._announced = variables
            self._workspace.announce(variables)

    def _start(self, program: str, args: list[str]) -> int | None:
        if not (self._is_script and self._workspace.has(program)):
            return None
        try:
            return self._monitor.follow(self._workspace.start(program, args, self._announced))
        except CannotStart as error:
            self._note(f"the {program.replace('-', ' ')} cannot start: {error}")
            return None

    def _start_handler(self) -> None:
        if self._monitor.grace > 0:
            self._handler = self._start(layout.HANDLER, [])

    def _report_handler(self) -> None:
        if self._handler and (code := self._monitor.exit_code(self._handler)) != 0:
            self._note(f"the handler exited with code {code}" if code else "the handler outlasted the grace")

    def _signal_whoever_is_due(self) -> None:
        signalling, shell = self._signalling, self._living_shell
        if shell is None and not self._tree_signalled and not self._monitor.childless:
            self._tree_signalled = True
            if self.signalled:
                signalling.to_tree(None)
            else:
                self._signal_leftovers()
        elif shell is not None and not self.signalled and self._monitor.grace > 0 and not self._may_finish():
            self.signalled, self._tree_signalled = True, self._plan.whole_tree
            (signalling.to_tree if self._plan.whole_tree else signalling.to_shell)(shell)
            self.refused = shell in signalling.refused

    def _may_finish(self) -> bool:
        return bool(self._announced) and self._plan.finish_on_suspend and self._monitor.cause not in KILLED

    def _signal_leftovers(self) -> None:
        self._signalling.to_leftovers()
        # Or a grace of 0 would fail every script that logs through tee.
        if self._signalling.spares_any and not self._announced:
            self._least_grace = DRAIN_SECONDS

    def _is_over(self) -> bool:
        if self._monitor.childless:
            return True
        handler_ended = self._handler is not None and self._monitor.exit_code(self._handler) is not None
        return handler_ended and self._living_shell is None and not self._signalling.left()

    def _give_up(self) -> None:
        if self._handler and not self._signalling.left():
            return
        self.killed = True
        self.shell_killed = self._living_shell is not None
        if not self.signalled and not self.shell_killed and (draining := self._signalling.still_working()):
            self.output_cut = True
            self._note(f"killed {draining} before it had finished with the script's output")
        if kill_script := self._start(layout.KILL_SCRIPT, [str(self._living_shell or "")]):
            self._monitor.wait(lambda: self._monitor.exit_code(kill_script) is not None, KILL_SCRIPT_SECONDS)
            if (code := self._monitor.exit_code(kill_script)) != 0:
                self._note(f"the kill script exited with code {code}" if code else "the kill script timed out")
