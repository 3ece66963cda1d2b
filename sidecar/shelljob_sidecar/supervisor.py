"""One pod's work, in order: the start hook, the script, the end hook, with the report rewritten after each step."""

import math
import time
from typing import Any

from .launch.spawn import CannotStart
from .launch.workspace import Workspace
from .messages import Wording
from .output.evidence import Evidence
from .output.relay import Relay
from .protocol import layout, outputs
from .protocol.contract import HookResult, Outcome
from .protocol.report import NAMED_MASKED_OUTPUTS, HookRun, Report
from .protocol.verdict import KILLED, RECLAIMS, Reason, job_exit_code, judge, result_of
from .stopping.monitor import Monitor
from .stopping.stop import Stop
from .system.log import log

_LOG_PATIENCE_SECONDS = 0.5


def _now() -> float:
    return round(time.time(), 3)


class Supervisor:
    def __init__(self, monitor: Monitor, workspace: Workspace, evidence: Evidence, relay: Relay) -> None:
        self._monitor = monitor
        self._workspace = workspace
        self._plan = workspace.plan
        self._evidence = evidence
        self._record = evidence.record
        self._relay = relay
        self._wording = Wording(workspace, evidence)

    @property
    def _report(self) -> Report:
        return self._evidence.report

    def run(self) -> int:
        """The container's exit code: 0 only if the script succeeded, or if this is a finishing pod."""
        code = 0
        if self._plan.outcome:
            self._run_end_hook(self._plan.outcome)
        else:
            code = self._run_all()
        self._workspace.scripts.clear_away()
        self._evidence.close()
        # A slow reader gets every byte, unless that would hold up a stop.
        self._drain_log(self._plan.timeout or math.inf)
        return code

    def _run_all(self) -> int:
        self._run_attempt()
        report = self._report
        assert report.reason
        outcome = Outcome(report.reason, job_exit_code(report.reason, report.own_code), report.script_code)
        owed = (report.started or self._plan.begun) and self._workspace.has(layout.END_HOOK)
        if report.final and owed and self._monitor.childless:  # after a survivor, a finishing pod runs it
            self._run_end_hook(outcome)
        return 0 if report.reason is Reason.COMPLETED else outcome.exit_code

    def _drain_log(self, seconds: float) -> None:
        monitor = self._monitor
        self._relay.drain(
            monitor.step,
            lambda spent: spent > (_LOG_PATIENCE_SECONDS if monitor.cause or not monitor.childless else seconds),
        )

    def _outputs(self) -> dict[str, Any]:
        written, lost, lost_names = self._workspace.read_outputs()
        kept = self._evidence.masked_outputs(written)
        masked = [place for place, name in enumerate(kept) if kept[name] != written[name]]
        return {
            "outputs": kept,
            "outputs_lost": lost + len(written) - len(kept),
            "lost_outputs": outputs.few_names([*self._evidence.masked_outputs(dict.fromkeys(lost_names, ""))]),
            "masked_outputs": tuple(masked[:NAMED_MASKED_OUTPUTS]),
        }

    def _conclude(self, reason: Reason, message: str, stop: Stop | None = None, **facts: Any) -> None:
        self._evidence.end_tail(keep=reason is not Reason.COMPLETED)
        if reason is Reason.SCRIPT_FAILED and self._wording.failing_line:
            log(self._wording.failing_line)
        elif reason not in (Reason.COMPLETED, Reason.SCRIPT_FAILED):
            log(f"the attempt is over ({reason}): {message}")
        final = judge(reason, facts.get("own_code"), self._plan.policy).ends_the_run
        if reason in (*RECLAIMS, Reason.WITHDRAWN) and not self._report.started:
            final = False  # nothing was started, so the operator may make another pod whatever the policy
        if stop:
            message = "; ".join([message, *map(self._evidence.masked, stop.notes)])
            facts["interrupt"] = stop.interrupt
        if self._report.started:
            facts |= self._outputs()
        self._record(reason=reason, message=message, final=final, **facts)

    def _run_attempt(self) -> None:
        if not self._monitor.cause and self._workspace.is_too_late():
            self._conclude(Reason.WITHDRAWN, "its pod was not ready in time, and started nothing")
            return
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
            message = f"{self._wording.subject} {self._wording.cannot_start(error)}"
            self._conclude(Reason.START_FAILED, message, script_start=None)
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
        self._conclude_script(monitor.exit_code(shell), stop, own_signal)

    def _conclude_script(self, code: int | None, stop: Stop, own_signal: int | None) -> None:
        ended = _now()
        self._drain_log(_LOG_PATIENCE_SECONDS)
        cut = stop.output_cut or self._relay.loss is not None
        succeeded = code in self._plan.success_codes and not cut and not stop.shell_killed
        own_code = failed_line = None
        if stop.interrupt:
            finished = not stop.signalled or self._workspace.take_done_mark()
            if succeeded and finished and stop.interrupt.cause not in KILLED:
                reason, own_code = Reason.COMPLETED, code
                message = f"{self._wording.subject} finished its work within the grace"
            else:
                reason, message = stop.interrupt.cause, self._wording.stopped(stop)
        elif own_signal:
            reason, message = (
                Reason.SCRIPT_FAILED,
                f"{self._wording.subject} sent signal {own_signal} to its supervisor",
            )
        else:
            reason, own_code = Reason.COMPLETED if succeeded else Reason.SCRIPT_FAILED, None if cut else code
            message, failed_line = self._wording.script_ended(code, succeeded=succeeded)
        if said := self._evidence.script_message():
            message = f"{message}; {said}" if own_code is None else said
        if self._relay.loss:
            message += f"; its output could not be written: {self._relay.loss}"
        facts = {"own_code": own_code, "script_code": code, "script_end": ended, "failed_line": failed_line}
        self._conclude(reason, message, stop, **facts)

    def _run_start_hook(self) -> None:
        self._record(started=True)
        message, stop = self._run_hook(layout.START_HOOK, "start_hook", 0, {})
        assert self._report.start_hook
        if self._report.start_hook.result is HookResult.SUCCEEDED and self._monitor.childless:
            return
        self._drain_log(_LOG_PATIENCE_SECONDS)
        if stop and stop.interrupt:
            self._conclude(stop.interrupt.cause, self._wording.stopped(stop, "the start hook "), stop)
        else:
            parts = [f"the start hook {message}", self._evidence.script_message()]
            self._conclude(Reason.START_HOOK_FAILED, "; ".join(filter(None, parts)), stop)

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
        notes = [self._evidence.masked(note) for note in stop.notes] if stop else []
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
            message = self._wording.cannot_start(error)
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
            message = self._wording.hook_ended(program, code)
            if not in_time:
                result, message = HookResult.TIMED_OUT, f"did not end within {plan.hook_timeout:g}s, its hooks.timeout"
            elif code == 0 and not (stop.signalled or stop.output_cut):
                result = HookResult.SUCCEEDED
        callbacks = self._report.callbacks + self._workspace.revoke_token(token)
        self._record(callbacks=callbacks, **{field: HookRun(run.start, _now(), result, code)})
        return message, stop
