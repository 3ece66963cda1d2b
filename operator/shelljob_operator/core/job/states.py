"""A job's states: how each is recognised, what is done in it, and where it leads.

Each state has a step function. The function returns the status to display if the job stays in that state, or None
if it has changed the status so that the job is in another state, whose function `decide` then calls.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from shelljob_sidecar.protocol.plan_and_control import HookResult
from shelljob_sidecar.protocol.verdict import JOB_ENDING_CAUSES, Reason

from ...api.job_status import GivenUp, InterruptStatus, Phase
from ...api.values import duration_text
from .. import blackouts
from . import attempt_records, deadlines, display, endings, finishing, gates, group, group_lists, plans, retries
from .attempt import Exit
from .context import JobContext
from .display import DisplayStatus


class State(Enum):
    """A state of the job's state machine. It is never stored: `state_of` works it out from the job and its pods."""

    RESTORED_COPY = auto()  # the job was restored from a backup, so it may have run already
    AT_GATE = auto()  # the job has no pod: it is before its first attempt, or between two
    STARTING = auto()  # the pod exists, and its supervisor has not been seen to start
    GIVEN_UP = auto()  # the pod is being deleted, as it cannot or may not start, or its supervisor is stuck
    RUNNING = auto()
    STOPPING = auto()  # the pod has been interrupted, or someone else is deleting it
    UNREACHABLE = auto()  # the pod's node does not answer
    LOST = auto()  # the pod has gone before its result was read
    EXITED = auto()  # the pod has ended, and the status does not yet say so
    RUNNING_ITEMS = auto()  # the job is a group that has its list and has passed its gates
    ORPHANED = auto()  # the job is being deleted without its pod
    FINISHING = auto()  # the result is set, but the end hook has yet to end or the locks to be released
    FINISHED = auto()


def state_of(context: JobContext) -> State:
    """Returns the state that the job is in, by its status and its pods."""
    status = context.status
    if status.finished:
        return State.FINISHED
    if status.orphaned:
        return State.ORPHANED
    if status.outcome:
        return State.FINISHING
    if _is_restored_copy(context):
        return State.RESTORED_COPY
    if context.has_begun_items:
        return State.RUNNING_ITEMS
    if not status.open_attempt:
        return State.AT_GATE
    if status.pod not in context.pods:
        return State.LOST
    if context.pod.exit:
        return State.EXITED
    if _may_leave_pod_behind(context):
        return State.ORPHANED
    return State.UNREACHABLE if context.is_node_silent(context.pod) else _state_of_living_pod(context)


def _is_restored_copy(context: JobContext) -> bool:
    """Returns whether the job is a restored copy that has never had a pod of its own.

    A pod or an item that is named for the job's own UID shows that the job is the original, whatever its
    annotations say. An item's job has no UID annotation until it has finished, so another job's pod in its status
    marks it as a copy too. Without a status, a copy finds that no group lists it.
    """
    job, status = context.job, context.status
    has_own_work = context.pods or context.facts.items.jobs
    is_marked = job.is_restored_copy or bool(job.item and status.pod)
    return is_marked and not has_own_work and status.pod != job.pod_name(status.attempt)


def _may_leave_pod_behind(context: JobContext) -> bool:
    """Returns whether a job that is deleted with `--cascade=orphan` may go away while its pod runs on.

    A job that holds locks may not: its locks would pass to a waiter while its script is still running. Nor may
    an item, whose group ends only after it.
    """
    return context.is_orphaning_pod and not context.is_awaited_to_its_end


def _state_of_living_pod(context: JobContext) -> State:
    """Returns the state of a job whose pod has not ended, leaving aside whether the pod's node answers."""
    if context.stop_cause:
        return State.STOPPING
    if context.is_given_up:
        return State.GIVEN_UP
    return State.RUNNING if context.pod.start_time else State.STARTING


def _step_restored_copy(context: JobContext) -> DisplayStatus | None:
    """Handles a job that was restored from a backup: frees its locks and starts no pod. Only a cancel ends it."""
    status = context.status
    status.lock_queue_place = None
    if status.locks and _may_release_locks(context):
        status.locks = None
    if context.wanted_interrupt is not Reason.CANCELLED:
        return display.RESTORED
    status.begun = False  # the copy must not run the end hook, which is the original's to run
    context.conclude(Reason.CANCELLED, "cancelled while it was held as a restored copy")
    return None


def _step_at_gate(context: JobContext) -> DisplayStatus | None:
    """Handles a job with no pod: requests the next attempt's pod if all checks pass, or delays or ends the job."""
    job, status = context.job, context.status
    # An attempt counts from the moment that its pod is seen, so a refusal or a crash before that spends no attempt.
    if (next_pod := job.pod_name(status.attempt + 1)) in context.pods:
        attempt_records.open_attempt(status, next_pod)
        return None
    if (interrupt := context.wanted_interrupt) in JOB_ENDING_CAUSES:
        timed_out = f"its {duration_text(job.spec.total_timeout) if job.spec.total_timeout else 'time'} ran out"
        when = f"after attempt {status.attempt}" if status.attempt else "before it started"
        context.conclude(interrupt, f"{'cancelled' if interrupt is Reason.CANCELLED else timed_out} {when}")
        return None
    answer = gates.check(job, status, context.facts, context.now)
    if isinstance(answer, gates.End):
        context.conclude(answer.reason, answer.message)
        return None
    _record_wait(context, answer)
    if answer:
        return answer.display_status
    if job.spec.for_each and (progress := status.group or group_lists.from_spec(job)):
        group.begin(context, progress)
        return None
    start = plans.next_attempt(job, status, context.now)
    start_by = blackouts.next_opening(job.spec.blackouts, context.now)
    context.start = replace(start, control=start.control._replace(start_by=start_by))
    return display.STARTING


def _record_wait(context: JobContext, wait: gates.Wait | None) -> None:
    """Updates the status when a job with no pod starts or stops waiting: suspended time, queue place and locks."""
    status, is_paused = context.status, wait is not None and wait.is_pause
    if status.paused_since and not is_paused:
        status.paused_seconds = round((status.paused_seconds or 0) + context.now - status.paused_since, 3)
    status.paused_since = (status.paused_since or context.now) if is_paused else None
    status.lock_queue_place = wait.queue_place if wait else None
    if wait:
        context.wake_at(*wait.wake_times)
        context.waits_for_quota = wait.is_for_quota
    if is_paused or context.waits_for_quota:
        status.blocked_since = None  # `startTimeout` does not count these waits
    frees_locks = wait is not None and (is_paused or wait.frees_locks)
    if frees_locks and status.locks and not status.begun and _may_release_locks(context):
        status.locks = None  # the job has run nothing under its locks, and might hold them for hours


def _may_release_locks(context: JobContext) -> bool:
    """Returns whether a job may free its locks, and asks for a reconcile at the times when the answer may change.

    The holder must have no pod that may run, not even a finishing pod on a silent node, or the next holder would run
    beside that pod.
    """
    context.wake_at(context.facts.late_pod_until, *map(deadlines.kubelet_deadline, context.pods_that_may_run))
    return not context.pods_that_may_run and not _may_get_late_pod(context)


def _may_get_late_pod(context: JobContext) -> bool:
    """Returns whether a create request that got no answer may still produce a pod for the job.

    If the job released its locks meanwhile, that pod would run without them.
    """
    return not context.has_passed(context.facts.late_pod_until)


def _step_starting(context: JobContext) -> DisplayStatus | None:
    """Handles a job whose pod has not started, and gives the pod up if it is too slow or may no longer start."""
    problem = context.pod.start_problem
    withdrawal_time = deadlines.withdrawal_time(context.pod, context.control.start_by)
    context.sync_with_pod()
    if problem and problem.needs_new_pod:
        return _give_up_pod(context, Reason.WITHDRAWN, str(problem))
    if context.has_passed(withdrawal_time):
        why = "it was superseded" if context.job.is_superseded else "a blackout opened"
        return _give_up_pod(context, Reason.WITHDRAWN, why)
    # While the pod shows no problem, the clock of `startTimeout` is not reset, as a problem may come and go.
    deadline = gates.update_start_deadline(context.job, context.status, problem, context.now) if problem else None
    if context.has_passed(deadline):
        return _give_up_pod(context, Reason.START_FAILED, str(problem))
    context.wake_at(withdrawal_time, deadline)
    return display.blocked(problem) if problem else display.starting(context.pod.running_init_container)


def _give_up_pod(context: JobContext, reason: Reason, message: str) -> DisplayStatus | None:
    """Records why the attempt's pod is to be deleted. Returns None, as the job thereby moves to the state GIVEN_UP."""
    context.record.given_up = GivenUp(reason=reason, message=message)
    return None


def _step_given_up(context: JobContext) -> DisplayStatus:
    """Marks the job's pod for deletion, after the operator has judged it to be stuck or unable to start."""
    given_up = context.record.given_up
    assert given_up
    context.sync_with_pod()
    context.delete_pod(context.pod)
    if context.pod.start_time:
        context.deletion_grace = 1  # a stuck supervisor has already had its timeout and its grace period
    return DisplayStatus(Phase.STOPPING, given_up.reason, given_up.message)


def _step_running(context: JobContext) -> DisplayStatus | None:
    """Handles a running job: sends heartbeats, and gives the pod up if its supervisor fails to enforce `timeout`."""
    context.sync_with_pod()
    # A pod that was given up as unable to start may have started after all. Its end must not be blamed on that problem.
    context.record.given_up = None
    deadline = deadlines.supervisor_deadline(context.job, context.status, context.pod)
    if context.has_passed(deadline) and not context.is_node_silent(context.pod):
        timeout = duration_text(context.job.spec.timeout or 0)
        message = f"its timeout of {timeout} ran out, and its supervisor did not end it"
        return _give_up_pod(context, Reason.TIMEOUT, message)
    context.wake_at(deadline)
    # An item stays to its end, and a status that shows Orphaned without locks would be read as that of a job that goes.
    if context.is_orphaning_pod and not context.job.item:
        return display.ORPHANED
    return display.LISTING if context.job.spec.for_each else display.RUNNING


def _step_stopping(context: JobContext) -> DisplayStatus:
    """Sends the pod a request to stop and records that request, and deletes the pod if it does not stop in time."""
    record, cause, grace = context.record, context.stop_cause, context.control.grace or 0
    assert cause
    context.sync_with_pod()
    since = record.interrupt.time if record.interrupt else context.now
    record.interrupt = InterruptStatus(cause=cause, time=since)
    deletion_time = deadlines.deletion_time(context.job, context.status, context.pod, cause, since, grace)
    if context.has_passed(deletion_time):
        context.delete_pod(context.pod)
    context.wake_at(deletion_time)
    return display.stopping(cause, grace, started=context.pod.start_time is not None)


def _step_unreachable(context: JobContext) -> DisplayStatus | None:
    """Handles a job whose node does not answer: the job waits, unless a person has deleted or unlocked it.

    The step of the pod's last known state still runs, so that the node finds any interrupt when it comes back.
    """
    if not (last_known := STATES[_state_of_living_pod(context)].step(context)):
        return None
    is_deleted = context.job.metadata.is_deleting and not context.is_orphaning_pod
    if is_deleted:
        context.delete_pod(context.pod)
    if not _may_abandon_silent_pod(context, is_deleted):
        return display.unreachable(last_known)
    record = context.record
    record.reason, record.message, record.finish_time = Reason.CANCELLED, display.NODE_SILENT_MESSAGE, context.now
    context.status.begun = True
    action = "unlocked" if context.job.is_unlocked else "deleted"
    context.conclude(Reason.CANCELLED, f"{action} while {display.NODE_SILENT_MESSAGE}")
    finishing.give_up_end_hook(context.status, display.NODE_SILENT_MESSAGE)
    return None


def _may_abandon_silent_pod(context: JobContext, is_deleted: bool) -> bool:
    """Returns whether the job may end although its pod, on a node that does not answer, may still be running.

    A deleted job may, once the kubelet is overdue. A holder may only after `shelljob unlock`, by which a person
    vouches that the pod is dead: without that, its waiters would either run beside the pod or wait for ever.
    """
    is_overdue = is_deleted and context.has_passed(deadlines.kubelet_deadline(context.pod))
    return (is_overdue and not context.is_under_locks) or context.job.is_unlocked


def _step_lost(context: JobContext) -> DisplayStatus | None:
    """Ends an attempt whose pod has vanished, with the reason Reclaimed, once its container cannot still be running.

    A pod vanishes if someone strips its finalizer. Its container may outlive it by the termination grace period.
    """
    job, record = context.job, context.record
    record.lost_time = record.lost_time or context.now
    dead_by = record.lost_time + plans.longest_stop_of(job, context.status, job.spec.grace_timeout)
    if not (context.has_passed(dead_by) or job.is_unlocked):
        context.wake_at(dead_by)
        return display.LOST
    sent_interrupt = record.interrupt.cause if record.interrupt else None
    _close_attempt(context, Exit(cause=Reason.RECLAIMED, message=display.POD_REMOVED_MESSAGE), sent_interrupt)
    return None


def _step_exited(context: JobContext) -> None:
    """Records how the job's pod has ended, and then either schedules a retry or sets the job's result."""
    pod = context.pod
    assert pod.exit
    context.record.start_time = context.record.start_time or pod.start_time
    _close_attempt(context, pod.exit, pod.control.cause)


def _close_attempt(context: JobContext, exit: Exit, sent_interrupt: Reason | None) -> None:
    """Records how the attempt ended, and either schedules a retry or sets the job's final result."""
    job, status, now = context.job, context.status, context.now
    ending = endings.ending_of(context.record, exit, sent_interrupt, context.wanted_interrupt)
    start_deadline = (status.blocked_since or now) + job.spec.start_timeout
    if ending.was_reclaimed_before_start and context.has_passed(start_deadline):
        ending = replace(ending, reason=Reason.START_FAILED)
    if job.spec.for_each:
        ending, status.group = group_lists.from_listing(ending, exit)
    attempt_records.close_attempt(job, status, ending, exit, now)
    if not status.group and retries.apply_policy(job, status, ending, now).ends_the_job:
        context.conclude(ending.reason, ending.message, ending.own_code)
        context.result_time = context.record.finish_time


def _step_orphaned(context: JobContext) -> DisplayStatus:
    """Records that the job was deleted without its pod, and so will get no result."""
    context.status.orphaned = True
    return display.ORPHANED


def _step_finishing(context: JobContext) -> DisplayStatus | None:
    """Handles a job that has its result: gets the end hook run, then frees the locks and marks the job as finished."""
    job, status = context.job, context.status
    if context.has_begun_items and (waiting_for_items := group.wind_down(context)):
        return waiting_for_items
    if _is_declared_dead(context) and not context.pods_that_may_run and not _has_finishing_pod_ended(context):
        finishing.give_up_end_hook(status, "the job was unlocked, so it gets no further pod")
    next_step = finishing.advance_end_hook(job, status, context.pods, context.facts.refusal, context.now)
    hook = finishing.end_hook(status)
    if hook.result and (not context.is_under_locks or _may_release_locks(context)):
        end_time = hook.finish_time
        if not end_time and hook.result is not HookResult.NOT_RUN:
            end_time = context.result_time
        status.finish_time = attempt_records.clamp_to_job_lifetime(job, end_time, context.now)
        status.pinned = status.locks = None
        return None
    context.start = next_step.start
    context.wake_at(*next_step.wake_times)
    return display.result(status, context.result_message)


def _is_declared_dead(context: JobContext) -> bool:
    """Returns whether the job was unlocked. An unlocked group's item still gets its end hook if its node answers."""
    is_healthy_item = context.job.item and not any(map(context.is_node_silent, context.pods.values()))
    return context.job.is_unlocked and not is_healthy_item


def _has_finishing_pod_ended(context: JobContext) -> bool:
    """Returns whether the job has a finishing pod that has ended, and whose report has yet to be read."""
    pod = context.pods.get(context.status.pod_in_progress or "")
    return pod is not None and pod.exit is not None


def _step_finished(context: JobContext) -> DisplayStatus:
    """Returns the display status of a finished job, whose result must never change again."""
    return display.result(context.status, context.result_message)


class StateRules(NamedTuple):
    """One state's row in the state machine: its step function, its next states, and whether it needs the finalizer."""

    step: Callable[[JobContext], DisplayStatus | None]
    # The states to which `step` may move the job. A pod or a user can move it to others, as `state_of` finds.
    leads_to: tuple[State, ...] = ()
    needs_finalizer: bool = True


_WITH_A_POD = (State.STARTING, State.RUNNING, State.STOPPING, State.UNREACHABLE, State.EXITED, State.ORPHANED)
STATES = {
    State.RESTORED_COPY: StateRules(_step_restored_copy, (State.FINISHING,), needs_finalizer=False),
    State.AT_GATE: StateRules(_step_at_gate, (*_WITH_A_POD, State.RUNNING_ITEMS, State.FINISHING)),
    State.STARTING: StateRules(_step_starting, (State.GIVEN_UP,)),
    State.GIVEN_UP: StateRules(_step_given_up),
    State.RUNNING: StateRules(_step_running, (State.GIVEN_UP,)),
    State.STOPPING: StateRules(_step_stopping),
    State.UNREACHABLE: StateRules(_step_unreachable, (State.UNREACHABLE, State.FINISHING)),
    State.LOST: StateRules(_step_lost, (State.AT_GATE, State.FINISHING)),
    State.EXITED: StateRules(_step_exited, (State.AT_GATE, State.FINISHING)),
    State.RUNNING_ITEMS: StateRules(group.step, (State.FINISHING,)),
    State.ORPHANED: StateRules(_step_orphaned, needs_finalizer=False),
    State.FINISHING: StateRules(_step_finishing, (State.FINISHED,)),
    State.FINISHED: StateRules(_step_finished, needs_finalizer=False),
}
