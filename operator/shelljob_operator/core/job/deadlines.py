"""What a job's pod is to be told, and how long each thing may take. Nothing here changes anything."""

from shelljob_sidecar.protocol.contract import Control
from shelljob_sidecar.protocol.verdict import Reason, replaces

from ...api.job import ShellJob
from ...api.job_status import JobStatus
from . import plans
from .attempt import Attempt

# A busy kubelet tells of a container's start seconds late. A pod that is removed after all loses its logs, hears of
# no lower grace, and may take the interrupt for a reclaim, which can fail a suspended job.
_START_PATIENCE_SECONDS = 10
_INIT_PATIENCE_SECONDS = 2
_LEAST_BEAT_SECONDS = 1
LONGEST_QUIET_WAIT_SECONDS = 3600
LONGEST_SILENCE_SECONDS = 300  # of a node, before its job is late
_DELIVERY_SECONDS = 15  # an interrupt can reach a container that has just started seconds late
_KUBELET_SECONDS = 20  # from the end of a pod's termination grace to the kubelet's word on it


def total_deadline(job: ShellJob) -> float | None:
    return job.metadata.creation_timestamp + job.spec.total_timeout if job.spec.total_timeout else None


def stop_cause(job: ShellJob, now: float) -> Reason | None:
    """The interrupt that the job's spec and the clock call for."""
    if job.metadata.deleting or job.spec.cancel or job.unlocked:
        return Reason.CANCELLED
    if (deadline := total_deadline(job)) and now >= deadline:
        return Reason.TOTAL_TIMEOUT
    return Reason.SUSPENDED if job.spec.suspend else None


def control_for(job: ShellJob, status: JobStatus, attempt: Attempt, wanted: Reason | None, now: float) -> Control:
    told, grace = attempt.control, job.spec.grace_timeout
    beat = next_heartbeat(job, attempt, told)
    called_off = job.superseded and not (status.begun or attempt.start_time)
    return told._replace(
        start_by=min(now, told.start_by or now) if called_off else told.start_by,
        cause=wanted if wanted and replaces(wanted, told.cause) else told.cause,
        grace=grace if told.grace is None else min(told.grace, grace),
        heartbeat=now if beat and now >= beat else told.heartbeat,
    )


def next_heartbeat(job: ShellJob, attempt: Attempt, control: Control) -> float | None:
    patience = job.spec.interrupt.operator_timeout
    if not patience or not attempt.placed or attempt.obstacle or control.cause:
        return None
    return (control.heartbeat or 0) + max(patience / 3, _LEAST_BEAT_SECONDS)


def removal_time(
    job: ShellJob, status: JobStatus, attempt: Attempt, cause: Reason, since: float, grace: float
) -> float:
    """When a pod that was told at `since` to stop, and has not, is deleted."""
    if attempt.start_time:
        return max(since, attempt.start_time) + plans.longest_stop_of(job, status, grace) + _DELIVERY_SECONDS
    if attempt.obstacle:  # a new one may be passing, or over already
        since = min(since, status.blocked_since or since)
    if not attempt.placed:
        return since
    if attempt.initializing and cause is not Reason.SUSPENDED:
        return since + _INIT_PATIENCE_SECONDS
    return since + _START_PATIENCE_SECONDS


def withdrawal_time(attempt: Attempt, start_by: float | None) -> float | None:
    """When a pod that may no longer start its script is deleted. If it does get so far, it ends by itself."""
    if start_by is None or attempt.initializing:
        return None
    return start_by if attempt.obstacle or not attempt.placed else start_by + _START_PATIENCE_SECONDS


def supervisor_deadline(job: ShellJob, status: JobStatus, attempt: Attempt) -> float | None:
    """When a supervisor that is not itself stopped or stuck has ended an attempt that met its `timeout`."""
    if not (job.spec.timeout and attempt.start_time):
        return None
    stop = plans.longest_stop_of(
        job, status, job.spec.grace_timeout if attempt.control.grace is None else attempt.control.grace
    )
    start_hook = job.spec.hooks.timeout + stop if status.pinned and status.pinned.start_of_run is not None else 0
    return attempt.start_time + start_hook + job.spec.timeout + stop + _DELIVERY_SECONDS


def late_time(job: ShellJob, status: JobStatus) -> float | None:
    created = job.metadata.creation_timestamp
    times = [created + job.spec.warn_after] if job.spec.warn_after else []
    if status.unreachable_since:
        times.append(status.unreachable_since + LONGEST_SILENCE_SECONDS)
    if not (job.spec.warn_after or status.begun or status.start_time or status.paused_since):
        times.append(created + (status.paused_seconds or 0) + LONGEST_QUIET_WAIT_SECONDS)
    return min(times, default=None)


def kubelet_deadline(attempt: Attempt) -> float | None:
    """When a kubelet that is alive has told of the end of a pod that is being removed."""
    return attempt.removal_deadline and attempt.removal_deadline + _KUBELET_SECONDS


def next_look(since: float, now: float) -> float:
    """For what no event announces. The longer it has lasted, the less often."""
    return now + min(max(1, (now - since) / 4), 15)
