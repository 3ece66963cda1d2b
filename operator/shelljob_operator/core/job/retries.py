"""Applies `spec.retry` to an attempt that has ended: whether another follows, after what delay, and the counts."""

from shelljob_sidecar.protocol.verdict import JOB_ENDING_CAUSES, Reason, RetryBudget, Verdict, verdict_for

from ...api.job import ShellJob
from ...api.job_spec import Retry
from ...api.job_status import JobStatus
from .endings import Ending

_LEAST_UNCOUNTED_DELAY_SECONDS = 1  # no limit bounds uncounted retries, so they must not spin
_UNCOUNTED_DELAY_FACTOR = 2
_LARGEST_EXPONENT = 64  # keeps the growing delay from overflowing a float


def remaining_policy(job: ShellJob, status: JobStatus) -> RetryBudget:
    """Returns the job's retry policy, less the failures and reclaims that its attempts have used up."""
    retry = job.spec.retry
    return RetryBudget(
        retry.limit - status.failures,
        retry.reclaims - status.reclaims,
        retry.transient_exit_codes,
        retry.fatal_exit_codes,
    )


def apply_policy(job: ShellJob, status: JobStatus, ending: Ending, now: float) -> Verdict:
    """Returns what follows an attempt's ending, and updates the status's retry counters and next attempt time."""
    retry = job.spec.retry
    verdict, first_delay = verdict_for(ending.reason, ending.own_code, remaining_policy(job, status)), retry.delay
    if ending.was_reclaimed_before_start or ending.reason is Reason.WITHDRAWN:
        verdict, first_delay = Verdict.TRANSIENT, 0  # nothing ran, so a new pod repeats nothing and is not counted
    if ending.report.final and not verdict.ends_the_job:
        verdict = Verdict.FINAL  # the supervisor took this attempt for the last, so the end hook may have run
    transients_in_a_row, status.transients = status.transients, 0
    match verdict:
        case Verdict.FINAL if ending.reason not in JOB_ENDING_CAUSES:
            status.failures += 1
        case Verdict.RETRY:
            status.next_attempt_time = _retry_time(now, retry, retry.delay, retry.factor, status.failures)
            status.failures += 1
        case Verdict.TRANSIENT:
            first_delay = max(first_delay, _LEAST_UNCOUNTED_DELAY_SECONDS)
            status.next_attempt_time = _retry_time(
                now, retry, first_delay, _UNCOUNTED_DELAY_FACTOR, transients_in_a_row
            )
            status.transients = transients_in_a_row + 1
        case Verdict.REQUEUE:
            status.reclaims += 1
    return verdict


def _retry_time(now: float, retry: Retry, first_delay: float, factor: float, earlier_retries: int) -> float:
    """Returns the time of the next attempt. The delay grows by `factor` with each retry, up to `maxDelay`."""
    delay = first_delay * factor ** min(earlier_retries, _LARGEST_EXPONENT)
    return round(now + min(delay, max(retry.max_delay, first_delay)), 3)
