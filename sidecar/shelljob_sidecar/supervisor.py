"""Runs one pod's steps in order: the start hook, the script, the end hook. The report is rewritten after each step."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .launch.spawn import CannotStart
from .launch.workspace import Workspace
from .looking.lookout import Lookout
from .messages import EndMessages
from .output.relay import Relay
from .output.reporter import Reporter
from .protocol import layout, outputs
from .protocol.plan_and_control import DRAIN_SECONDS, HookResult, JobOutcome
from .protocol.report import NAMED_MASKED_OUTPUTS, HookRun, Report
from .protocol.verdict import (
    KILL_CAUSES,
    RECLAIM_CAUSES,
    SUCCESS_REASONS,
    Reason,
    final_phase_for,
    job_exit_code,
    verdict_for,
)
from .stopping.interrupt_monitor import InterruptMonitor
from .stopping.stop import Stop
from .system.log import log

if TYPE_CHECKING:
    from .output.listing import Listing

_SHORT_DRAIN_SECONDS = 0.5  # how long a slow reader of the log may delay a stop, or the result of a step


def _now() -> float:
    """Returns the Unix time, rounded to milliseconds to keep the report short."""
    return round(time.time(), 3)


class Supervisor:
    """Runs the hooks and the script of one pod, decides why the attempt ended, and records that in the report."""

    def __init__(
        self,
        monitor: InterruptMonitor,
        workspace: Workspace,
        reporter: Reporter,
        relay: Relay,
        listing: "Listing | None",
    ) -> None:
        """Takes the supervisor's parts. `listing` is set only if the script is a group's `itemsScript`."""
        self._monitor = monitor
        self._workspace = workspace
        self._plan = workspace.plan
        self._reporter = reporter
        self._record = reporter.record
        self._relay = relay
        self._listing = listing
        self._messages = EndMessages(workspace, reporter)
        self._lookout = Lookout(monitor, workspace, reporter, relay)

    @property
    def _report(self) -> Report:
        return self._reporter.report

    def run(self) -> int:
        """Does all of the pod's work, and returns the container's exit code.

        The code is 0 only if the script succeeded, or if this is a finishing pod (a pod that runs only the end hook).
        """
        code = 0
        if self._plan.debug:
            code = self._run_debug_pod()
        elif self._plan.outcome:
            self._run_end_hook(self._plan.outcome)
        else:
            code = self._run_attempt_and_end_hook()
        self._workspace.scripts.remove_local_copy()
        if self._report.started:
            self._lookout.usage.record()
        self._reporter.close()
        # A slow reader of the log gets every byte, unless waiting for it would delay a stop.
        self._drain_log(self._plan.timeout or math.inf)
        return code

    def _run_debug_pod(self) -> int:
        """Leaves the script to a person's shell, waits for that to end, and returns the container's exit code."""
        from .debugging import debug_pod  # an ordinary job never pays for this import

        self._record(started=True, script_start=_now())
        reason, message = debug_pod.run(self._monitor, self._workspace)
        code = 0 if reason is Reason.COMPLETED else None
        self._conclude(reason, message, own_code=code, script_end=_now())
        return job_exit_code(reason, code)

    def _run_attempt_and_end_hook(self) -> int:
        """Runs the attempt, then the end hook if no retry will follow, and returns the container's exit code."""
        self._run_attempt()
        report = self._report
        assert report.reason
        outcome = JobOutcome(report.reason, job_exit_code(report.reason, report.own_code), report.script_code)
        needs_end_hook = (report.started or self._plan.begun) and self._workspace.has_script(layout.END_HOOK)
        # If a process could not be killed, the end hook is left to a finishing pod.
        if report.final and needs_end_hook and self._monitor.is_childless:
            self._run_end_hook(outcome)
        return 0 if report.reason in SUCCESS_REASONS else outcome.exit_code

    def _drain_log(self, seconds: float) -> bool:
        """Waits up to `seconds` for the remaining output to reach the container's log, and returns whether it has."""
        return self._relay.drain(self._monitor.step, self._log_wait_limit(seconds))

    def _log_wait_limit(self, seconds: float) -> Callable[[float], bool]:
        """Returns a function that says, given the seconds spent, whether a wait of up to `seconds` for the log is over.

        The wait is short if there is an interrupt, or if a process is still alive and could write for ever.
        """
        monitor = self._monitor
        return lambda spent: spent > (_SHORT_DRAIN_SECONDS if monitor.cause or not monitor.is_childless else seconds)

    def _output_fields(self) -> dict[str, Any]:
        """Returns the report's fields for the `NAME=VALUE` outputs: their values, and which were dropped or masked."""
        written, lost, lost_names = self._workspace.read_outputs()
        kept = self._reporter.mask_outputs(written)
        masked_indexes = [index for index, name in enumerate(kept) if kept[name] != written[name]]
        return {
            "outputs": kept,
            "outputs_lost": lost + len(written) - len(kept),
            "lost_outputs": outputs.names_that_fit([*self._reporter.mask_outputs(dict.fromkeys(lost_names, ""))]),
            "masked_outputs": tuple(masked_indexes[:NAMED_MASKED_OUTPUTS]),
        }

    def _conclude(self, reason: Reason, message: str, stop: Stop | None = None, **fields: Any) -> None:
        """Logs how the attempt ended, and writes that to the report with the outputs and any further `fields`.

        The report also says whether the result is final, which means that the retry policy allows no further attempt.
        """
        self._reporter.end_tail(keep=reason not in SUCCESS_REASONS)
        if reason is Reason.SCRIPT_FAILED and self._messages.failing_line:
            log(self._messages.failing_line)
        elif reason not in (Reason.COMPLETED, Reason.SCRIPT_FAILED):
            log(f"the attempt is over ({reason}): {message}")
        final = verdict_for(reason, fields.get("own_code"), self._plan.policy).ends_the_job
        if reason in (*RECLAIM_CAUSES, Reason.WITHDRAWN) and not self._report.started:
            final = False  # nothing was started, so the operator may make another pod whatever the policy
        if stop:
            message = "; ".join([message, *map(self._reporter.mask, stop.notes)])
            fields["interrupt"] = stop.interrupt
        if self._report.started:
            fields |= self._output_fields()
            self._lookout.usage.record()
        self._record(reason=reason, message=message, final=final, **fields)

    def _run_attempt(self) -> None:
        """Runs the start hook and then the script, unless an interrupt or the deadline for starting comes first.

        On return, the report has the reason why the attempt ended.
        """
        if not self._monitor.cause and self._workspace.is_too_late():
            self._conclude(Reason.WITHDRAWN, "its pod was not ready in time, and started nothing")
            return
        if not self._monitor.cause and self._workspace.has_script(layout.START_HOOK):
            self._run_start_hook()
        if self._report.reason:
            return
        if self._monitor.cause:
            self._conclude(self._monitor.cause, "stopped before the script started")
        else:
            self._run_script()

    def _run_script(self) -> None:
        """Runs the script until it ends, is interrupted or times out, then stops the rest and records the result."""
        monitor, listing = self._monitor, self._listing
        monitor.signal_from_tree = None
        self._workspace.take_done_mark()  # a `shelljob done` of the start hook does not count for the script
        self._workspace.allow_skip()
        self._record(started=True, script_start=_now())
        try:
            shell = monitor.track(self._workspace.start(layout.SCRIPT, self._plan.args))
        except CannotStart as error:
            self._workspace.take_skip_mark()
            message = f"{self._messages.subject} {self._messages.cannot_start(error)}"
            self._conclude(Reason.START_FAILED, message, script_start=None)
            return
        if listing:
            # Only the script's processes now hold the pipe, so the list is whole when the pipe ends.
            self._relay.stdout.bypass()
        if not self._lookout.wait(
            shell,
            lambda: (
                monitor.exit_code(shell) is not None
                or monitor.cause
                or monitor.signal_from_tree
                or (listing and listing.overflow)
            ),
            self._plan.timeout or math.inf,
        ):
            monitor.interrupt(Reason.TIMEOUT)
        signal_from_script = monitor.signal_from_tree
        if listing and monitor.exit_code(shell) in self._plan.success_codes:
            self._await_end_of_list(listing)
        seen = self._lookout.look_before_stop(shell)
        stop = Stop(monitor, self._workspace, shell, is_script=True)
        if monitor.cause and monitor.exit_code(shell) is None:
            stop.run_for_interrupt()
        else:
            stop.run_without_interrupt()
        self._conclude_script(monitor.exit_code(shell), stop, signal_from_script, self._lookout.place(seen))

    def _await_end_of_list(self, listing: "Listing") -> None:
        """Gives the processes that an `itemsScript` has left behind the grace period to close its standard output.

        Stopping such a process may cut the list, so the listing fails if one is still there afterwards.
        """
        monitor = self._monitor
        monitor.wait(lambda: listing.has_ended or listing.overflow or monitor.cause, max(monitor.grace, DRAIN_SECONDS))
        listing.has_leftover_writer = self._relay.stdout.has_writers()

    def _send_list(self, listing: "Listing", stop: Stop) -> tuple[int, str]:
        """Writes the packed list at the end of the log, and returns its summary for the report.

        Raises ValueError, with a message for the status, if the list cannot be used or cannot be written.
        """
        if stop.interrupt:  # the stop may have ended a process that had more to print
            raise ValueError(self._messages.stopped(stop))
        seconds = self._plan.timeout or math.inf
        if self._drain_log(seconds):
            lines, summary = listing.pack()
            if self._relay.write_last(lines, self._monitor.step, self._log_wait_limit(seconds)):
                return summary
        raise ValueError("the list could not be written whole to the pod's log")

    def _conclude_script(self, code: int | None, stop: Stop, signal_from_script: int | None, place: str) -> None:
        """Works out why the attempt ended, and records that in the report.

        `stop` is how the script's processes were ended: for an interrupt, or only as leftovers. `signal_from_script` is
        a signal that the script sent to its supervisor. The report's `script_code` is always the exit code, while its
        `own_code` is set only if that code is the script's own result, which the retry policy may then go by. `place`
        says where the script was when the stop began.

        An interrupted script can succeed only after a suspension or a reclaim. It must exit with a success code, and
        must either have run `shelljob done` or not have been sent the stop signal.
        """
        end_time = _now()
        self._drain_log(_SHORT_DRAIN_SECONDS)
        lost_output = stop.output_cut or self._relay.write_error is not None
        succeeded = code in self._plan.success_codes and not lost_output and not stop.shell_killed
        own_code = failed_line = listed = None
        if stop.interrupt:
            finished_its_work = not stop.signalled or self._workspace.take_done_mark()
            if succeeded and finished_its_work and stop.interrupt.cause not in KILL_CAUSES:
                reason, own_code = Reason.COMPLETED, code
                message = f"{self._messages.subject} finished its work within the grace"
            else:
                reason, message = stop.interrupt.cause, self._messages.stopped(stop, place)
        elif signal_from_script:
            reason = Reason.SCRIPT_FAILED
            message = f"{self._messages.subject} sent signal {signal_from_script} to its supervisor"
        elif self._listing and self._listing.overflow:
            reason, message = Reason.LISTING_FAILED, self._listing.overflow
        else:
            reason = Reason.COMPLETED if succeeded else Reason.SCRIPT_FAILED
            own_code = None if lost_output else code
            message, failed_line = self._messages.script_ended(code, succeeded=succeeded)
        skip_mark = self._workspace.take_skip_mark()
        if reason is Reason.COMPLETED and skip_mark:
            reason, message = Reason.SKIPPED, self._messages.skipped(skip_mark)
        elif reason is Reason.COMPLETED and self._listing:
            try:
                listed = self._send_list(self._listing, stop)
            except ValueError as error:
                reason, message, own_code = self._monitor.cause or Reason.LISTING_FAILED, str(error), None
        if script_message := self._reporter.script_message():
            only_gives_code = own_code is not None and reason is not Reason.SKIPPED
            message = script_message if only_gives_code else f"{message}; {script_message}"
        if self._relay.write_error:
            message += f"; its output could not be written: {self._relay.write_error}"
        fields = {"own_code": own_code, "script_code": code, "script_end": end_time, "failed_line": failed_line}
        self._conclude(reason, message, stop, listed=listed, **fields)

    def _run_start_hook(self) -> None:
        """Runs the start hook, and ends the attempt if the hook fails, is stopped or leaves an unkillable process."""
        self._record(started=True)
        message, stop = self._run_hook(layout.START_HOOK, "start_hook", 0, {})
        assert self._report.start_hook
        if self._report.start_hook.result is HookResult.SUCCEEDED and self._monitor.is_childless:
            return
        self._drain_log(_SHORT_DRAIN_SECONDS)
        if stop and stop.interrupt:
            self._conclude(stop.interrupt.cause, message, stop)
        else:
            parts = [f"the start hook {message}", self._reporter.script_message()]
            self._conclude(Reason.START_HOOK_FAILED, "; ".join(filter(None, parts)), stop)

    def _run_end_hook(self, outcome: JobOutcome) -> None:
        """Runs the end hook with the job's outcome in its variables, and records its message and the outputs."""
        start_hook = self._report.start_hook
        # Without a result from this pod, the start hook's result is that from an earlier attempt.
        start_hook_result = start_hook.result if start_hook and start_hook.result else self._plan.start_hook_result
        variables = {
            "SHELLJOB_RESULT": final_phase_for(outcome.reason),
            "SHELLJOB_REASON": outcome.reason,
            "SHELLJOB_SCRIPT_EXIT_CODE": "" if outcome.script_code is None else str(outcome.script_code),
            "SHELLJOB_START_HOOK": start_hook_result,
            "SHELLJOB_FINISHING_POD": "true" if self._plan.outcome else "false",
        }
        message, stop = self._run_hook(layout.END_HOOK, "end_hook", outcome.exit_code, variables)
        assert self._report.end_hook
        notes = [self._reporter.mask(note) for note in stop.notes] if stop else []
        if self._report.end_hook.result is not HookResult.SUCCEEDED:
            log(f"the end hook {message}")
            notes = [message, *notes]
        self._record(end_hook_message="; ".join(notes), **self._output_fields())

    def _run_hook(
        self, script_name: str, field: str, exit_code: int, variables: dict[str, str]
    ) -> tuple[str, Stop | None]:
        """Runs a hook until it ends or times out, stops what is left, and records the run in the report's `field`.

        Returns a message on how the hook ended, and the record of stopping its processes, which is None if the hook
        could not start. An interrupt stops the start hook, but not the end hook.
        """
        monitor, plan = self._monitor, self._plan
        interruptible = script_name == layout.START_HOOK
        run = HookRun(_now())
        self._record(**{field: run})
        token = self._workspace.issue_token()
        stop, code, result = None, None, HookResult.FAILED
        try:
            args = [plan.source, str(exit_code), str(plan.run_type), token]
            shell = monitor.track(self._workspace.start(script_name, args, variables))
        except CannotStart as error:
            message = self._messages.cannot_start(error)
        else:
            in_time = self._lookout.wait(
                shell,
                lambda: monitor.exit_code(shell) is not None or (interruptible and monitor.cause),
                plan.hook_timeout,
            )
            seen = self._lookout.look_before_stop(shell)
            stop = Stop(monitor, self._workspace, shell, is_script=False)
            if in_time and monitor.exit_code(shell) is None:
                stop.run_for_interrupt()
            else:
                stop.run_without_interrupt()
            code = monitor.exit_code(shell)
            message = self._messages.hook_ended(script_name, code, stop, self._lookout.place(seen), in_time=in_time)
            if not in_time:
                result = HookResult.TIMED_OUT
            elif code == 0 and not (stop.signalled or stop.output_cut):
                result = HookResult.SUCCEEDED
        callbacks = self._report.callbacks + self._workspace.revoke_token(token)
        self._record(callbacks=callbacks, **{field: HookRun(run.start, _now(), result, code)})
        return message, stop
