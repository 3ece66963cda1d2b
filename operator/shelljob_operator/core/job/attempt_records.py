"""What an attempt leaves in the status: its record, its report, and its share of the retry policy."""

from shelljob_sidecar.protocol.contract import HookResult
from shelljob_sidecar.protocol.report import HookRun, Report, one_line
from shelljob_sidecar.protocol.verdict import ENDS_THE_RUN, Reason, Verdict, judge

from ...api.job import ShellJob
from ...api.job_spec import Retry
from ...api.job_status import AttemptStatus, Callback, HookStatus, InterruptStatus, JobStatus
from . import plans
from .attempt import Exit
from .observe import Ending

MASKED_OUTPUT = "a credential was masked in the output"
_KEPT_ATTEMPTS = 10
_KEPT_CALLBACKS = 10
_KEPT_TAILS = 3
_LEAST_UNCOUNTED_DELAY_SECONDS = 1  # nothing else bounds such retries
_MOST_DOUBLINGS = 64


def open_attempt(status: JobStatus, pod: str) -> None:
    status.attempt += 1
    status.pod, status.next_attempt_time = pod, None
    status.attempts = [*status.attempts, AttemptStatus(number=status.attempt, pod=pod)][-_KEPT_ATTEMPTS:]


def close_attempt(job: ShellJob, status: JobStatus, ending: Ending, exit: Exit, now: float) -> None:
    record, report = status.attempts[-1], ending.report
    record.reason, record.message, record.given_up = ending.reason, ending.message, None
    record.script_exit_code = report.script_code
    record.start_time = report.script_start or record.start_time
    record.finish_time = within_the_run(job, report.script_end or exit.time, now)
    if ending.reason is not Reason.COMPLETED:
        record.failed_line = report.failed_line
        record.log_tail = (report.log_tail or exit.log_tail or None) if job.spec.keep_log_tail else None
    for earlier in status.attempts[:-_KEPT_TAILS]:
        earlier.log_tail = None
    if stop := report.interrupt:
        record.interrupt = InterruptStatus(
            cause=stop.cause, time=stop.time, grace_seconds=stop.grace, grace_used_seconds=stop.used, killed=stop.killed
        )
    elif ending.own_code is not None:  # it ended before our interrupt could reach it
        record.interrupt = None
    if ending.started:
        status.begun, status.script_exit_code = True, report.script_code
        status.outputs = status.outputs_lost = status.lost_outputs = None
        first = report.start_hook.start if report.start_hook else record.start_time
        status.start_time = first if record.number == 1 else status.start_time or first
    if report.start_hook:
        status.hooks.start_of_run = _hook_status(report.start_hook, record.pod)
        status.hooks.start_of_run.result = report.start_hook.result or HookResult.FAILED
    # Pods that the platform keeps taking away before they start are unable to start, too.
    status.blocked_since = (status.blocked_since or now) if ending.turned_away else None
    take_in_report(status, report, record.pod)


def within_the_run(job: ShellJob, time: float | None, now: float) -> float:
    """A pod's word on when something ended, which may be long before the operator hears of it. Clocks differ."""
    return now if time is None else min(max(time, job.metadata.creation_timestamp), now)


def take_in_report(status: JobStatus, report: Report, pod: str) -> None:
    """The parts of a report that a finishing pod has too."""
    if report.outputs is not None:
        status.outputs = report.outputs or None
        status.outputs_lost = (status.outputs_lost or 0) + report.outputs_lost or None
        lost = [name for name in (*(status.lost_outputs or ()), *report.lost_outputs) if name not in report.outputs]
        status.lost_outputs = list(dict.fromkeys(lost)) or None
        if masked := [name for place, name in enumerate(report.outputs) if place in report.masked_outputs]:
            _warn(status, one_line(f"{MASKED_OUTPUT} {', '.join(masked)}; hand on the Secret's name instead"))
    for action in report.callbacks:
        earlier = status.callbacks or []
        callback = Callback.model_validate({"number": earlier[-1].number + 1 if earlier else 1, "action": action})
        status.callbacks = [*earlier, callback][-_KEPT_CALLBACKS:]
    if report.end_hook and report.end_hook.result:
        hook = _hook_status(report.end_hook, pod)
        hook.message = report.end_hook_message or None
        hook.tries = status.hooks.end_of_run.tries if status.hooks.end_of_run else None
        status.hooks.end_of_run = hook


def _warn(status: JobStatus, masked_outputs: str) -> None:
    """A warning about the hooks stays, and one about an earlier attempt's outputs makes way."""
    about_hooks = (status.warning or "").partition(MASKED_OUTPUT)[0].removesuffix("; ")
    status.warning = "; ".join(filter(None, (about_hooks, masked_outputs)))


def _hook_status(run: HookRun, pod: str) -> HookStatus:
    return HookStatus(result=run.result, exit_code=run.code, pod=pod, start_time=run.start, finish_time=run.end)


def apply_retry_policy(job: ShellJob, status: JobStatus, ending: Ending, now: float) -> Verdict:
    retry = job.spec.retry
    verdict, first_delay = judge(ending.reason, ending.own_code, plans.policy_left(job, status)), retry.delay
    if ending.turned_away or ending.reason is Reason.WITHDRAWN:  # another pod starts nothing twice
        verdict, first_delay = Verdict.TRANSIENT, 0
    if ending.report.final and not verdict.ends_the_run:  # the end hook may have run
        verdict = Verdict.FINAL
    in_a_row, status.transients = status.transients, 0
    match verdict:
        case Verdict.FINAL if ending.reason not in ENDS_THE_RUN:
            status.failures += 1
        case Verdict.RETRY:
            status.next_attempt_time = _after(now, retry, retry.delay, retry.factor, status.failures)
            status.failures += 1
        case Verdict.TRANSIENT:
            first_delay = max(first_delay, _LEAST_UNCOUNTED_DELAY_SECONDS)
            status.next_attempt_time = _after(now, retry, first_delay, 2, in_a_row)
            status.transients = in_a_row + 1
        case Verdict.REQUEUE:
            status.reclaims += 1
    return verdict


def _after(now: float, retry: Retry, first: float, factor: float, times: int) -> float:
    delay = first * factor ** min(times, _MOST_DOUBLINGS)
    return round(now + min(delay, max(retry.max_delay, first)), 3)
