"""A run's result, and the end hook that is still owed."""

from collections.abc import Mapping
from typing import NamedTuple

from shelljob_sidecar.protocol.contract import HookResult
from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import Reason, job_exit_code

from ...api.job import ShellJob
from ...api.job_status import HookStatus, JobStatus
from . import deadlines, plans
from .attempt import Attempt, Obstacle, Start
from .attempt_records import take_in_report

_TRIES = 2
_OVERDUE_SECONDS = 30


class Pursuit(NamedTuple):
    start: Start | None = None
    until: tuple[float, ...] = ()


def fix_result(job: ShellJob, status: JobStatus, reason: Reason, own_code: int | None) -> None:
    status.outcome, status.exit_code = reason, job_exit_code(reason, own_code)
    status.next_attempt_time = status.blocked_since = status.in_line_since = None
    status.awaits_turn = status.paused_since = None
    if not status.hooks.start_of_run:
        result = plans.start_hook_result(job, status)
        skipped = result is HookResult.NOT_RUN and not status.begun
        status.hooks.start_of_run = HookStatus(result=HookResult.SKIPPED if skipped else result)
    if not status.hooks.end_of_run:
        absent = not job.spec.hooks.config_map or (status.pinned and status.pinned.end_of_run is None)
        owed = None if status.begun else HookResult.SKIPPED
        status.hooks.end_of_run = HookStatus(result=HookResult.ABSENT if absent else owed)


def end_hook(status: JobStatus) -> HookStatus:
    assert status.hooks.end_of_run  # from the moment at which the result is fixed
    return status.hooks.end_of_run


def give_up(status: JobStatus, why: str) -> None:
    hook = end_hook(status)
    if not hook.result:
        hook.result, hook.message, hook.waiting_since = HookResult.NOT_RUN, why, None


def pursue(
    job: ShellJob, status: JobStatus, pods: Mapping[str, Attempt], refusal: Obstacle | None, now: float
) -> Pursuit:
    """Brings the end hook as near to a result as can be just now."""
    hook = end_hook(status)
    next_try = (hook.tries or 0) + 1
    if not hook.result and not hook.pod and (name := job.pod_name(status.attempt, next_try)) in pods:
        hook.pod, hook.tries = name, next_try
    if not hook.result and hook.pod:
        pod = pods.get(hook.pod)
        if pod and not pod.exit:
            return _follow(job, status, pod, now)
        if not pod:  # its finalizer was stripped, and its container may outlive it by the termination grace
            hook.lost_time = hook.lost_time or now
            surely_dead = hook.lost_time + plans.longest_stop_of(job, status, job.spec.grace_timeout)
            if now < surely_dead:
                return Pursuit(until=(surely_dead,))
        _close_try(status, pod)
    if end_hook(status).result:
        return Pursuit()
    return _try_again(job, status, refusal, now)


def _follow(job: ShellJob, status: JobStatus, pod: Attempt, now: float) -> Pursuit:
    if not pod.start_time:
        return _wait(job, status, pod.obstacle, now)
    end_hook(status).message = None
    overdue = pod.start_time + plans.longest_stop_of(job, status, pod.control.grace or 0) + _OVERDUE_SECONDS
    if now >= overdue:
        give_up(status, "its finishing pod started and then gave no word")
    return Pursuit(until=(overdue,))


def _close_try(status: JobStatus, pod: Attempt | None) -> None:
    hook, exit = end_hook(status), pod and pod.exit
    hook.pod = hook.waiting_since = hook.lost_time = None
    hook.message = (exit and exit.message) or "its finishing pod ended before the hook did"
    if pod and exit:
        take_in_report(status, Report.loads(exit.report) or Report(), pod.name)
    if not end_hook(status).result and (hook.tries or 0) >= _TRIES:
        why = (exit and exit.message) or "the last ended before the hook did"
        give_up(status, f"{_TRIES} finishing pods were tried: {why}")


def _try_again(job: ShellJob, status: JobStatus, refusal: Obstacle | None, now: float) -> Pursuit:
    hook = end_hook(status)
    if refusal:
        deadline = _wait(job, status, refusal, now).until
        return Pursuit(until=(*deadline, deadlines.next_look(hook.waiting_since or now, now)))
    if "foregroundDeletion" in job.metadata.finalizers:  # until that goes, a new pod is deleted at once
        return Pursuit()
    return Pursuit(plans.finishing_try(job, status, (hook.tries or 0) + 1))


def _wait(job: ShellJob, status: JobStatus, obstacle: Obstacle | None, now: float) -> Pursuit:
    """Here all waiting counts, for room too: a delete must end."""
    hook = end_hook(status)
    hook.message = str(obstacle) if obstacle else None
    hook.waiting_since = hook.waiting_since or now
    deadline = hook.waiting_since + job.spec.start_timeout
    hopeless = obstacle and (obstacle.missing or obstacle.invalid)
    if hopeless or now >= deadline:
        give_up(status, str(obstacle or "its finishing pod did not start within startTimeout"))
    return Pursuit(until=(deadline,))
