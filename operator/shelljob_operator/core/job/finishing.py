"""Sets a job's final result, and has its end hook run in an extra pod if the last attempt's pod did not run it.

That extra pod is called a finishing pod.
"""

from collections.abc import Mapping
from typing import NamedTuple

from shelljob_sidecar.protocol.plan_and_control import HookResult
from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import Reason, job_exit_code

from ...api.job import ShellJob
from ...api.job_status import HookStatus, JobStatus
from . import deadlines, plans
from .attempt import Attempt, StartProblem, StartRequest
from .attempt_records import record_report

_MOST_FINISHING_PODS = 2  # a second pod outlasts one eviction, and a limit lets the job end
_OVERDUE_SECONDS = 30  # added to the longest that a finishing pod can run, for a kubelet that is slow to report


class EndHookStep(NamedTuple):
    """What the end hook needs next: a finishing pod to create, or times at which to check on it again."""

    start: StartRequest | None = None
    wake_times: tuple[float, ...] = ()


def set_result(job: ShellJob, status: JobStatus, reason: Reason, own_code: int | None) -> None:
    """Writes the job's outcome and exit code into the status, ends its waits, and marks the hooks that won't run."""
    status.outcome, status.exit_code = reason, job_exit_code(reason, own_code)
    status.next_attempt_time = status.blocked_since = status.lock_queue_place = None
    status.awaits_permission = status.paused_since = None
    if not status.hooks.start_of_run:
        result = plans.start_hook_result(job, status)
        is_skipped = result is HookResult.NOT_RUN and not status.begun
        status.hooks.start_of_run = HookStatus(result=HookResult.SKIPPED if is_skipped else result)
    if not status.hooks.end_of_run:
        status.hooks.end_of_run = HookStatus(result=_reason_not_to_run_end_hook(job, status))


def _reason_not_to_run_end_hook(job: ShellJob, status: JobStatus) -> HookResult | None:
    """Returns Absent if the job has no end hook, Skipped if the job started nothing, and None if the hook must run.

    A supervisor that is killed cannot run the end hook, so the hook is still due whenever anything may have started.
    """
    if not plans.runs_hooks(job) or (status.pinned and status.pinned.end_of_run is None):
        return HookResult.ABSENT
    return None if status.begun else HookResult.SKIPPED


def end_hook(status: JobStatus) -> HookStatus:
    """Returns the end hook's status, which exists from the moment that the job's result is set."""
    assert status.hooks.end_of_run
    return status.hooks.end_of_run


def give_up_end_hook(status: JobStatus, message: str) -> None:
    """Records the end hook as NotRun with this message, unless the hook has a result already."""
    hook = end_hook(status)
    if not hook.result:
        hook.result, hook.message, hook.waiting_since = HookResult.NOT_RUN, message, None


def advance_end_hook(
    job: ShellJob, status: JobStatus, pods: Mapping[str, Attempt], refusal: StartProblem | None, now: float
) -> EndHookStep:
    """Updates the end hook's status from its finishing pod, and returns the pod to create or the times to wait for.

    `refusal` is why the API server has just refused to create a finishing pod, if it has.
    """
    hook = end_hook(status)
    next_try = (hook.tries or 0) + 1
    next_pod = job.pod_name(status.attempt, next_try)
    if not hook.result and not hook.pod and next_pod in pods:
        hook.pod, hook.tries = next_pod, next_try
    if not hook.result and hook.pod:
        pod = pods.get(hook.pod)
        if pod and not pod.exit:
            return _watch_finishing_pod(job, status, pod, now)
        if not pod:
            hook.lost_time = hook.lost_time or now
            if dead_by := _lost_pod_may_run_until(job, status, hook.lost_time, now):
                return EndHookStep(wake_times=(dead_by,))
        _close_finishing_try(status, pod)
    if end_hook(status).result:  # not `hook`, which a report replaces
        return EndHookStep()
    return _request_finishing_pod(job, status, refusal, now)


def _lost_pod_may_run_until(job: ShellJob, status: JobStatus, lost_time: float, now: float) -> float | None:
    """Returns the time until which a vanished finishing pod's container may run, or None if that time has passed.

    A pod vanishes if someone strips its finalizer. Its container may outlive it by the termination grace period, and
    a second finishing pod would run the end hook beside it.
    """
    dead_by = lost_time + plans.longest_stop_of(job, status, job.spec.grace_timeout)
    return dead_by if now < dead_by else None


def _watch_finishing_pod(job: ShellJob, status: JobStatus, pod: Attempt, now: float) -> EndHookStep:
    """Returns the deadline for a living finishing pod to start or to end, and gives the end hook up once it passes."""
    if not pod.start_time:
        return _wait_for_start(job, status, pod.start_problem, now)
    end_hook(status).message = None
    deadline = pod.start_time + plans.longest_stop_of(job, status, pod.control.grace or 0) + _OVERDUE_SECONDS
    if now >= deadline:
        give_up_end_hook(status, "its finishing pod started and then gave no word")
    return EndHookStep(wake_times=(deadline,))


def _close_finishing_try(status: JobStatus, pod: Attempt | None) -> None:
    """Records the report of an end hook's pod that has ended or vanished, and gives the hook up after the last try."""
    hook = end_hook(status)
    exit = pod.exit if pod else None
    exit_message = exit.message if exit else ""
    hook.pod = hook.waiting_since = hook.lost_time = None
    hook.message = exit_message or "its finishing pod ended before the hook did"
    if pod and exit:
        record_report(status, Report.loads(exit.report) or Report(), pod.name)
    if not end_hook(status).result and (hook.tries or 0) >= _MOST_FINISHING_PODS:
        why = exit_message or "the last ended before the hook did"
        give_up_end_hook(status, f"{_MOST_FINISHING_PODS} finishing pods were tried: {why}")


def _request_finishing_pod(job: ShellJob, status: JobStatus, refusal: StartProblem | None, now: float) -> EndHookStep:
    """Returns a request for the next finishing pod, unless that pod was just refused or would be deleted at once."""
    hook = end_hook(status)
    if refusal:
        wake_times = _wait_for_start(job, status, refusal, now).wake_times
        return EndHookStep(wake_times=(*wake_times, deadlines.next_poll_time(hook.waiting_since or now, now)))
    if "foregroundDeletion" in job.metadata.finalizers:  # while the job has this finalizer, a new pod is deleted
        return EndHookStep()
    return EndHookStep(plans.finishing_pod(job, status, (hook.tries or 0) + 1))


def _wait_for_start(job: ShellJob, status: JobStatus, problem: StartProblem | None, now: float) -> EndHookStep:
    """Returns the deadline for a finishing pod to start, and gives the end hook up if waiting is hopeless.

    Unlike an attempt's wait, a wait for room on a node or in a quota counts too, as a job's deletion must end.
    """
    hook = end_hook(status)
    hook.message = str(problem) if problem else None
    hook.waiting_since = hook.waiting_since or now
    deadline = hook.waiting_since + job.spec.start_timeout
    if _is_wait_hopeless(problem, deadline, now):
        give_up_end_hook(status, str(problem or "its finishing pod did not start within startTimeout"))
    return EndHookStep(wake_times=(deadline,))


def _is_wait_hopeless(problem: StartProblem | None, deadline: float, now: float) -> bool:
    """Returns whether to stop waiting for a finishing pod: it is invalid, lacks an object, or is past the deadline.

    Every pod is pending for a while, so giving up for any lesser cause would lose end hooks that could have run.
    """
    return (problem is not None and (problem.is_object_missing or problem.is_invalid)) or now >= deadline
