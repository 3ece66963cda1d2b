"""One pod's work, in order: the start hook, the script, the end hook, with the report rewritten after each step."""

import math
import os
import time
from typing import Any

from . import layout
from .contract import HookResult, Outcome
from .log import log
from .monitor import Monitor
from .report import HookRun, Report
from .spawn import CannotStart
from .stop import Stop
from .verdict import KILLED, Reason, job_exit_code, judge, result_of
from .workspace import Workspace

_SHELL_CODES = {126: " (a command could not be run)", 127: " (a command was not found)", 137: " (SIGKILL)"}


def _now() -> float:
    return round(time.time(), 3)


def _exited(code: int | None) -> str:
    return f"exited with code {code}{_SHELL_CODES.get(code or 0, '')}"


class Supervisor:
    def __init__(self, monitor: Monitor, workspace: Workspace, report_path: str) -> None:
        self._monitor = monitor
        self._workspace = workspace
        self._plan = workspace.plan
        self._report = Report()
        # Held open, so that the script can spoil the report only until the next step.
        self._report_file = os.open(report_path, os.O_WRONLY | os.O_CREAT)

    def run(self) -> int:
        """The container's exit code: 0 only if the script succeeded, or if this is a finishing pod."""
        if self._plan.outcome:
            self._run_end_hook(self._plan.outcome)
            return 0
        self._run_attempt()
        report = self._report
        assert report.reason
        outcome = Outcome(report.reason, job_exit_code(report.reason, report.own_code), report.script_code)
        owed = (report.started or self._plan.begun) and self._workspace.has(layout.END_HOOK)
        if report.final and owed and self._monitor.childless:  # after a survivor, a finishing pod runs it
            self._run_end_hook(outcome)
        return 0 if report.reason is Reason.COMPLETED else outcome.exit_code

    def _record(self, **facts: Any) -> None:
        self._report = self._report._replace(**facts)
        data = self._report.dumps().encode()
        try:
            os.pwrite(self._report_file, data, 0)
            os.ftruncate(self._report_file, len(data))
        except OSError as error:
            log(f"cannot write the report: {error.strerror}")

    def _outputs(self) -> dict[str, Any]:
        return dict(zip(("outputs", "outputs_lost"), self._workspace.read_outputs(), strict=True))

    def _conclude(self, reason: Reason, message: str, stop: Stop | None = None, **facts: Any) -> None:
        if reason not in (Reason.COMPLETED, Reason.SCRIPT_FAILED):
            log(f"the attempt is over ({reason}): {message}")
        final = judge(reason, facts.get("own_code"), self._plan.policy).ends_the_run
        if reason in (Reason.RECLAIMED, Reason.OPERATOR_LOST) and not self._report.started:
            final = False  # nothing was started, so the operator may make another pod whatever the policy
        if stop:
            message = "; ".join([message, *stop.notes])
            facts["interrupt"] = stop.interrupt
        if self._report.started:
            facts |= self._outputs()
        self._record(reason=reason, message=message, final=final, **facts)

    def _run_attempt(self) -> None:
        if not self._monitor.cause and self._workspace.has(layout.START_HOOK):
            self._run_start_hook()
        if self._report.reason:
            return
        if self._monitor.cause:
            self._conclude(self._monitor.cause, "stopped before the script started")
        else:
            self._run_script()

    def _run_script(self) -> None:
        monitor = self._monitor
        monitor.signal_from_tree = None
        self._workspace.take_done_mark()
        self._record(started=True, script_start=_now())
        try:
            shell = monitor.follow(self._workspace.start(layout.SCRIPT, self._plan.args))
        except CannotStart as error:
            self._conclude(Reason.START_FAILED, f"the script cannot start: {error}", script_start=None)
            return
        if not monitor.wait(
            lambda: monitor.exit_code(shell) is not None or monitor.cause or monitor.signal_from_tree,
            self._plan.timeout or math.inf,
        ):
            monitor.interrupt(Reason.TIMEOUT)
        own_signal = monitor.signal_from_tree
        stop = Stop(monitor, self._workspace, shell, is_script=True)
        if monitor.cause and monitor.exit_code(shell) is None:
            stop.for_interrupt()
        else:
            stop.unannounced()
        code = monitor.exit_code(shell)
        succeeded = code in self._plan.success_codes and not stop.output_cut and not stop.shell_killed
        own_code = None
        if stop.interrupt:
            finished = not stop.signalled or self._workspace.take_done_mark()
            if succeeded and finished and stop.interrupt.cause not in KILLED:
                reason, message, own_code = Reason.COMPLETED, "the script finished its work within the grace", code
            else:
                reason, message = stop.interrupt.cause, self._describe(stop)
        elif own_signal:
            reason, message = Reason.SCRIPT_FAILED, f"the script sent signal {own_signal} to its supervisor"
        else:
            reason, message = Reason.COMPLETED if succeeded else Reason.SCRIPT_FAILED, f"the script {_exited(code)}"
            own_code = None if stop.output_cut else code
        self._conclude(reason, message, stop, own_code=own_code, script_code=code, script_end=_now())

    def _describe(self, stop: Stop) -> str:
        assert stop.interrupt
        grace = f"{stop.interrupt.grace:g}s"
        what = f"SIG{self._plan.signal}" if stop.signalled else "the interrupt"
        if stop.killed:
            return (
                f"killed at the end of its grace of {grace} after {what}" if stop.interrupt.grace else "killed at once"
            )
        return f"ended {stop.interrupt.used:.1f}s after {what}, within its grace of {grace}"

    def _run_start_hook(self) -> None:
        self._record(started=True)
        message, stop = self._run_hook(layout.START_HOOK, "start_hook", 0, {})
        assert self._report.start_hook
        if self._report.start_hook.result is HookResult.SUCCEEDED and self._monitor.childless:
            return
        if stop and stop.interrupt:
            self._conclude(stop.interrupt.cause, f"the start hook {self._describe(stop)}", stop)
        else:
            self._conclude(Reason.START_HOOK_FAILED, f"the start hook {message}", stop)

    def _run_end_hook(self, outcome: Outcome) -> None:
        start_hook = self._report.start_hook
        variables = {
            "SHELLJOB_RESULT": result_of(outcome.reason),
            "SHELLJOB_REASON": outcome.reason,
            "SHELLJOB_SCRIPT_EXIT_CODE": "" if outcome.script_code is None else str(outcome.script_code),
            "SHELLJOB_START_HOOK": (start_hook and start_hook.result) or self._plan.start_hook_result,
            "SHELLJOB_FINISHING_POD": "true" if self._plan.outcome else "false",
        }
        message, stop = self._run_hook(layout.END_HOOK, "end_hook", outcome.exit_code, variables)
        assert self._report.end_hook
        notes = stop.notes if stop else []
        if self._report.end_hook.result is not HookResult.SUCCEEDED:
            log(f"the end hook {message}")
            notes = [message, *notes]
        self._record(end_hook_message="; ".join(notes), **self._outputs())

    def _run_hook(self, program: str, field: str, exit_code: int, variables: dict[str, str]) -> tuple[str, Stop | None]:
        """Records the hook's run in the report's `field`. Returns what became of it, in words, and its stop."""
        monitor, plan = self._monitor, self._plan
        interruptible = program == layout.START_HOOK
        run = HookRun(_now())
        self._record(**{field: run})
        token = self._workspace.issue_token()
        stop, code, result = None, None, HookResult.FAILED
        try:
            args = [plan.source, str(exit_code), str(plan.run_type), token]
            shell = monitor.follow(self._workspace.start(program, args, variables))
        except CannotStart as error:
            message = f"cannot start: {error}"
        else:
            in_time = monitor.wait(
                lambda: monitor.exit_code(shell) is not None or (interruptible and monitor.cause), plan.hook_timeout
            )
            stop = Stop(monitor, self._workspace, shell, is_script=False)
            if in_time and monitor.exit_code(shell) is None:
                stop.for_interrupt()
            else:
                stop.unannounced()
            code = monitor.exit_code(shell)
            message = _exited(code)
            if not in_time:
                result, message = HookResult.TIMED_OUT, f"did not end within {plan.hook_timeout:g}s"
            elif code == 0 and not (stop.signalled or stop.output_cut):
                result = HookResult.SUCCEEDED
        callbacks = self._report.callbacks + self._workspace.revoke_token(token)
        self._record(callbacks=callbacks, **{field: HookRun(run.start, _now(), result, code)})
        return message, stop
