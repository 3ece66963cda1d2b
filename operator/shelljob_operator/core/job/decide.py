"""The entry point of the job's state machine: `decide`, which does no I/O and is given the time.

`decide` works from the present state alone, so a repeated, missed or late event leads to the same result.
"""

from collections.abc import Sequence

from shelljob_sidecar.protocol.verdict import Reason

from ...api.job import ShellJob
from ...api.job_status import JobStatus
from . import deadlines, dependencies, display, group_lists, item, plans
from .attempt import Attempt
from .context import JobContext
from .decision import Decision, JobFacts
from .group_facts import ItemActions
from .states import STATES, State, state_of

KEPT_PODS = 3  # how many of a job's latest pods are kept for their logs
_NO_FACTS = JobFacts()


def decide(job: ShellJob, attempts: Sequence[Attempt], now: float, facts: JobFacts = _NO_FACTS) -> Decision:
    """Returns what to do next for a job: its new status, and which pods to create, stop, delete or release.

    `attempts` are the job's pods that still have the operator's finalizer, and to release a pod is to remove that
    finalizer. The caller may leave out the pod of an attempt that has not ended only if that pod is sure to be gone.
    """
    status = job.status.model_copy(deep=True)
    if facts.group:
        job = item.obeying(job, facts.group, has_pod=bool(attempts))
        item.pin_group_texts(job, status, facts.group)
    context = JobContext(job, status, {attempt.name: attempt for attempt in attempts}, facts, round(now, 3))
    if dependencies.pending(job, status):
        dependencies.record_states(job, status, facts.dependencies)

    state = state_of(context)
    # This comes before even a cancel, so that a rerun of this rerun finds what has been done.
    is_new_rerun = state is State.AT_GATE and not attempts and group_lists.needs_earlier_group(job, status)
    if is_new_rerun and (problem := group_lists.continue_earlier(job, status, facts.items.earlier_group)):
        context.conclude(Reason.INVALID, problem)
        state = state_of(context)
    while not (display_status := STATES[state].step(context)):
        former, state = state, state_of(context)
        assert state in STATES[former].leads_to, f"{former} does not lead to {state}"

    context.wake_at(deadlines.total_deadline(job))
    if state is State.ORPHANED:
        release = tuple(context.pods)
    else:
        _delete_unexpected_pods(context)
        release = _pods_to_release(context)
    if STATES[state].needs_finalizer:
        _record_lateness(context)
        _delete_old_pods(context)
    else:
        status.unreachable_since = None

    must_store_first = _must_store_before_start(job.status, status)  # before the display fields, which can wait
    display.write(status, display_status, job.metadata.generation, context.now)
    if context.start and facts.group:
        context.start = item.with_group_parts(context.start, job, facts.group)
    ttl = None if job.metadata.is_deleting else job.spec.ttl_after_finished
    return Decision(
        needs_finalizer=STATES[state].needs_finalizer,
        control_update=context.control_update,
        status=status,
        status_can_wait=context.start is not None and not must_store_first,
        items=ItemActions(context.items_to_create, _items_to_delete(context)),
        pods_to_delete=tuple(context.pods_to_delete),
        deletion_grace=context.deletion_grace or plans.longest_stop_of(job, status, job.spec.grace_timeout),
        pods_to_wind_down=tuple(
            pod.name for pod in context.pods.values() if pod.other_containers_run and pod.name not in release
        ),
        pods_to_release=release,
        start=context.start,
        waits_for_quota=context.waits_for_quota,
        expiry_time=None if ttl is None or status.finish_time is None else status.finish_time + ttl,
        wake=None if status.finished else min(context.wake_times, default=None),
    )


def _must_store_before_start(stored: JobStatus, decided: JobStatus) -> bool:
    """Returns whether the decided status differs from the stored one. Any change is written before a pod is created.

    Otherwise a crash between the two could lose the last attempt's result, so that the attempt runs again, or leave
    a pod running under a lock whose grant no other job can see.
    """
    return decided != stored


def _record_lateness(context: JobContext) -> None:
    """Records in the status since when the job's node has been silent, and the time at which the job became late."""
    status = context.status
    has_silent_item = any(state.is_node_silent for state in context.facts.items.jobs.values())
    is_node_silent = has_silent_item or any(map(context.is_node_silent, context.pods_that_may_run))
    status.unreachable_since = (status.unreachable_since or context.now) if is_node_silent else None
    due = None if status.late_time else deadlines.late_time(context.job, status)
    if context.has_passed(due):
        status.late_time = context.now
    context.wake_at(due)


def _items_to_delete(context: JobContext) -> tuple[int, ...]:
    """Returns the indexes of a group's ended items whose jobs are not kept. A deleted group takes them all with it."""
    group = context.status.group
    return tuple(group.surplus) if group and not context.job.metadata.is_deleting else ()


def _delete_old_pods(context: JobContext) -> None:
    """Marks the oldest kept pod for deletion when a new pod starts, and all ended pods if a full quota counts them."""
    job, status, refusal, start = context.job, context.status, context.facts.refusal, context.start
    if start:
        pod_count = start.number + start.finishing_try  # all attempts and finishing pods, with the new pod
        oldest = pod_count - KEPT_PODS
        if oldest > 0:
            context.pods_to_delete[job.pod_name(oldest)] = None
    if refusal and refusal.quota_counts_ended_pods and not status.pod_in_progress:
        last = status.attempt
        end_hook = status.hooks.end_of_run
        tries = (end_hook.tries or 0) if end_hook else 0
        attempt_pods = [job.pod_name(number) for number in range(max(1, last - KEPT_PODS + 1), last + 1)]
        finishing_pods = [job.pod_name(last, number) for number in range(1, tries + 1)]
        context.pods_to_delete |= dict.fromkeys([*attempt_pods, *finishing_pods])


def _delete_unexpected_pods(context: JobContext) -> None:
    """Marks for deletion each living pod that the job is not waiting for, such as a pod that was created late."""
    for pod in _pods_not_in_progress(context):
        if not pod.exit:
            context.delete_pod(pod)


def _pods_to_release(context: JobContext) -> tuple[str, ...]:
    """Returns the names of the pods whose finalizer can be removed: all except the pod that the job is waiting for.

    A job that holds locks also keeps each pod that may still run, as the locks are freed only when that pod has ended.
    """
    kept = context.pods_that_may_run if context.is_under_locks else []
    return tuple(pod.name for pod in _pods_not_in_progress(context) if pod not in kept)


def _pods_not_in_progress(context: JobContext) -> list[Attempt]:
    return [pod for pod in context.pods.values() if pod.name != context.status.pod_in_progress]
