"""Writes an attempt into the job's status: its entry in `status.attempts`, its outputs, and its hooks' results."""

from shelljob_sidecar.protocol.plan_and_control import HookResult
from shelljob_sidecar.protocol.report import HookRun, Report, as_one_line
from shelljob_sidecar.protocol.verdict import SUCCESS_REASONS

from ...api.job import ShellJob
from ...api.job_status import AttemptStatus, Callback, HookStatus, InterruptStatus, JobStatus, JobUsage
from .attempt import Exit
from .endings import Ending

MASKED_OUTPUT_WARNING = "a credential was masked in the output"
# How many of the latest the status keeps, so that a job which retries for days stays small.
_KEPT_ATTEMPTS = 10
_KEPT_CALLBACKS = 10
_KEPT_LOG_TAILS = 3


def open_attempt(status: JobStatus, pod: str) -> None:
    """Adds the next attempt, which runs in this pod, to the status."""
    status.attempt += 1
    status.pod, status.next_attempt_time = pod, None
    status.attempts = [*status.attempts, AttemptStatus(number=status.attempt, pod=pod)][-_KEPT_ATTEMPTS:]


def close_attempt(job: ShellJob, status: JobStatus, ending: Ending, exit: Exit, now: float) -> None:
    """Records how the latest attempt ended, with its log tail, outputs and hooks, and whether anything started."""
    record, report = status.attempts[-1], ending.report
    record.reason, record.message, record.given_up = ending.reason, ending.message, None
    record.script_exit_code = report.script_code
    record.start_time = report.script_start or record.start_time
    record.finish_time = clamp_to_job_lifetime(job, report.script_end or exit.time, now)
    if ending.reason not in SUCCESS_REASONS:
        record.failed_line = report.failed_line
        record.log_tail = (report.log_tail or exit.log_tail or None) if job.spec.keep_log_tail else None
    if report.usage:
        record.cpu_seconds, record.peak_memory_bytes = report.usage
        add_usage(status, *report.usage)
    for earlier in status.attempts[:-_KEPT_LOG_TAILS]:
        earlier.log_tail = None
    if stop := report.interrupt:
        record.interrupt = InterruptStatus(
            cause=stop.cause, time=stop.time, grace_seconds=stop.grace, grace_used_seconds=stop.used, killed=stop.killed
        )
    elif ending.own_code is not None:  # the script ended by itself before any interrupt could reach it
        record.interrupt = None
    if ending.started:
        status.begun, status.script_exit_code = True, report.script_code
        status.outputs = status.outputs_lost = status.lost_outputs = None
        work_start = report.start_hook.start if report.start_hook else record.start_time
        if record.number == 1 or not status.start_time:
            status.start_time = work_start
    if report.start_hook:
        status.hooks.start_of_run = _hook_status(report.start_hook, record.pod)
        status.hooks.start_of_run.result = report.start_hook.result or HookResult.FAILED
    # If Kubernetes keeps taking the pods away before they start, that time counts toward `startTimeout`.
    status.blocked_since = (status.blocked_since or now) if ending.was_reclaimed_before_start else None
    record_report(status, report, record.pod)


def add_usage(status: JobStatus, cpu_seconds: float, peak_memory_bytes: int | None) -> None:
    """Counts an attempt or an item into `status.usage`, which outlasts the few attempts that the status keeps."""
    earlier = status.usage or JobUsage(cpu_seconds=0)
    status.usage = JobUsage(
        cpu_seconds=round(earlier.cpu_seconds + cpu_seconds, 3),
        peak_memory_bytes=max(earlier.peak_memory_bytes or 0, peak_memory_bytes or 0) or None,
    )


def clamp_to_job_lifetime(job: ShellJob, time: float | None, now: float) -> float:
    """Returns a time that a pod reported, kept between the job's creation and `now`, or `now` for None.

    The pod's time is preferred, as the operator may hear of an ending much later, but the node's clock may be wrong.
    """
    return now if time is None else min(max(time, job.metadata.creation_timestamp), now)


def record_report(status: JobStatus, report: Report, pod: str) -> None:
    """Copies a report's outputs, callbacks and end hook result into the job's status."""
    if report.outputs is not None:
        status.outputs = report.outputs or None
        lost_count = (status.outputs_lost or 0) + report.outputs_lost
        status.outputs_lost = lost_count or None
        lost = [name for name in (*(status.lost_outputs or ()), *report.lost_outputs) if name not in report.outputs]
        status.lost_outputs = list(dict.fromkeys(lost)) or None
        if masked := [name for index, name in enumerate(report.outputs) if index in report.masked_outputs]:
            _warn_of_masked_outputs(status, masked)
    for action in report.callbacks:
        add_callback(status, action)
    if report.end_hook and report.end_hook.result:
        hook = _hook_status(report.end_hook, pod)
        hook.message = report.end_hook_message or None
        hook.tries = status.hooks.end_of_run.tries if status.hooks.end_of_run else None
        status.hooks.end_of_run = hook


def add_callback(status: JobStatus, action: str) -> None:
    """Appends a hook's request to trigger, disable or enable the job's schedule to `status.callbacks`."""
    earlier = status.callbacks or []
    callback = Callback.model_validate({"number": earlier[-1].number + 1 if earlier else 1, "action": action})
    status.callbacks = [*earlier, callback][-_KEPT_CALLBACKS:]


def _warn_of_masked_outputs(status: JobStatus, output_names: list[str]) -> None:
    """Says in `status.warning` that a credential was masked in these outputs.

    A warning about the hooks is kept, and a warning about an earlier attempt's outputs is replaced.
    """
    about_hooks = (status.warning or "").partition(MASKED_OUTPUT_WARNING)[0].removesuffix("; ")
    about_outputs = as_one_line(f"{MASKED_OUTPUT_WARNING} {', '.join(output_names)}; hand on the Secret's name instead")
    status.warning = "; ".join(filter(None, (about_hooks, about_outputs)))


def _hook_status(run: HookRun, pod: str) -> HookStatus:
    return HookStatus(result=run.result, exit_code=run.code, pod=pod, start_time=run.start, finish_time=run.end)
