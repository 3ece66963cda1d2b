"""The gates: the checks that a job must pass before each attempt's pod is created.

A gate returns None to let the job pass, `Wait` to hold it back, or `End` to end it. `_GATES` gives their order.
"""

from collections.abc import Callable
from typing import NamedTuple

from shelljob_sidecar.protocol.verdict import Reason

from ...api.job import ShellJob
from ...api.job_status import HeldLock, JobStatus, Pinned, WaitReason
from ...api.validation.job_size import job_size_problem
from ...api.values import time_text
from .. import blackouts
from ..locks import Claimant
from ..ticks import BadSchedule
from . import config_map_texts, deadlines, dependencies, display, missing_inputs
from .attempt import StartProblem
from .decision import JobFacts
from .display import DisplayStatus


class Wait(NamedTuple):
    """A check's answer that the job must wait before it gets a pod."""

    display_status: DisplayStatus
    wake_times: tuple[float | None, ...] = ()  # the times at which to check again, if no change comes first
    # The wait is a suspension or a blackout. The user wants such a pause, so it does not make the job late.
    is_pause: bool = False
    queue_place: float | None = None  # the job's place in its locks' queues, if it is waiting for locks
    is_for_quota: bool = False
    frees_locks: bool = False  # if the job has started nothing, it frees its locks, as it does when suspended


class End(NamedTuple):
    """A check's answer that the job must end, with no further attempt."""

    reason: Reason
    message: str


Gate = Callable[[ShellJob, JobStatus, JobFacts, float], Wait | End | None]


def check(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | End | None:
    """Runs the checks that come before a new pod, and returns the first `Wait` or `End`, or None if all of them pass.

    The checks also write to `status`, such as the texts that they have read from ConfigMaps and a grant of locks.
    """
    for gate in _GATES:
        if answer := gate(job, status, facts, now):
            return answer
    return None


def update_start_deadline(job: ShellJob, status: JobStatus, problem: StartProblem, now: float) -> float | None:
    """Returns the time at which the job's `startTimeout` runs out, and sets `status.blockedSince` if it is unset.

    A job has one such clock, which runs on when one problem follows another. A wait for room on a node or in a quota
    does not count: `blockedSince` is then cleared, and None is returned.
    """
    if problem.awaits_capacity:
        status.blocked_since = None
        return None
    if not status.blocked_since:
        status.blocked_since = now
    return status.blocked_since + job.spec.start_timeout


def _check_spec(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | End | None:
    """Ends an invalid job, or an unstarted job whose task has changed, and holds back a job with unknown fields."""
    if job.spec_error:
        return End(Reason.INVALID, job.spec_error)
    if not status.attempt and (size_problem := job_size_problem(job.spec)):
        return End(Reason.INVALID, size_problem)
    if job.is_superseded and not status.begun:
        return End(Reason.SUPERSEDED, "its task's template changed before it had begun")
    if job.unknown_fields_error:
        return Wait(display.waiting(status, WaitReason.UNKNOWN_FIELD, job.unknown_fields_error))
    return None


def _check_can_ever_start(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> End | None:
    """Ends a job that would wait for ever: its `after` is circular or cannot be met, or its owner has gone."""
    if cycle := status.cycle or list(facts.cycle):
        status.cycle = cycle
        return End(Reason.INVALID, f"spec.after: these jobs wait for each other: {', '.join(cycle)}")
    if message := dependencies.describe_unmet(job, status):
        return End(Reason.DEPENDENCY_NOT_MET, message)
    if message := dependencies.describe_expired(job, status, facts.dependencies, now):
        return End(Reason.DEPENDENCY_NOT_MET, message)
    is_new_manual_run = job.is_made_by_a_person and status.observed_generation < 0 and not status.attempt
    needs_parent_permission = status.awaits_permission or is_new_manual_run
    if needs_parent_permission and not job.parent:
        return End(Reason.CANCELLED, "its parent was deleted before it had its turn")
    return None


def _check_suspension(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | None:
    """Holds the job back while `spec.suspend` is set."""
    return Wait(display.SUSPENDED, is_pause=True) if job.spec.suspend else None


def _check_retry_delay(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | None:
    """Holds the job back until the delay before its next attempt has passed."""
    due = status.next_attempt_time
    return Wait(display.awaiting_retry(status, due), (due,)) if due and now < due else None


def _pin_config_maps(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | End | None:
    """Copies the texts of the job's ConfigMaps into its status, or holds back or ends the job if they are unusable."""
    if status.pinned or not config_map_texts.names_for_job(job):
        return None
    pinned = config_map_texts.pin(job, facts.config_maps)
    if not isinstance(pinned, Pinned):
        return _wait_or_fail(job, status, pinned, now)
    status.pinned, status.blocked_since = pinned, None
    status.warning = config_map_texts.warn_of_misspelt_hook(job, facts.config_maps)
    return None


def _check_dependencies(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | None:
    """Holds the job back until each job, task and schedule in `spec.after` has a result."""
    give_up_times = tuple(dependencies.wait_deadline(job, one) for one in dependencies.awaited_schedules(job, status))
    for dependency in dependencies.pending(job, status):
        if not dependencies.result_of(dependency, status):
            state = facts.dependencies.get(dependencies.key_of(dependency), dependencies.NOT_FOUND)
            message = dependencies.describe_wait(dependency, state)
            # A holder gets here if a task that it depends on has a new revision, whose job may need the same locks.
            return Wait(display.waiting(status, WaitReason.WAITING_FOR_JOB, message), give_up_times, frees_locks=True)
    return None


def _check_skipped_dependencies(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> End | None:
    """Ends a job as skipped if it needs the success of a run that was skipped.

    This comes after every dependency has its result, because a failed dependency outranks a skipped one.
    """
    message = dependencies.describe_skipped(job, status)
    return End(Reason.SKIPPED, message) if message else None


def _check_inputs(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> End | None:
    """Ends a job that lacks an input which it requires, or whose script uses an input that was lost.

    A debug job passes, as that may be the very fault that a person has come to see.
    """
    message = None if job.is_debug else missing_inputs.describe(job, status)
    return End(Reason.INPUT_MISSING, message) if message else None


def _check_blackouts(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | End | None:
    """Holds the job back until the present blackout ends, and ends a job whose blackouts leave no gap."""
    try:
        blackout_end = blackouts.current_end(job.spec.blackouts, now)
    except BadSchedule as error:
        return End(Reason.INVALID, str(error))
    if blackout_end is None:
        return None
    message = f"no attempt starts until {time_text(blackout_end, 'seconds')}"
    return Wait(display.waiting(status, WaitReason.BLACKOUT, message), (blackout_end,), is_pause=True)


def _check_parent_permission(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | None:
    """Holds back a job's first attempt until its schedule, task or alert lists the job as an active run.

    That list enforces the parent's concurrency policy, even on a job that a person creates while another is running.
    """
    parent = job.parent
    if not parent or facts.has_parent_permission or status.attempt:
        status.awaits_permission = None
        return None
    status.awaits_permission = True
    message = f"it waits its turn among the runs of {parent.name}"
    queued = display.waiting(status, WaitReason.WAITING_FOR_JOB, message)
    return Wait(queued if facts.is_queued_by_parent else display.STARTING, (_next_blackout(job, now),))


def _acquire_locks(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | None:
    """Grants the job all of its locks if each has room for it, and otherwise keeps the job in the locks' queues."""
    if status.locks or not job.spec.locks:
        return None
    limits = {lock.name: lock.limit for lock in job.spec.locks}
    # A job that has been suspended or in a blackout goes to the back of the queues, whatever place it inherited.
    has_been_paused = status.paused_since or status.paused_seconds is not None
    inherited_place = None if has_been_paused else facts.inherited_place
    place = status.lock_queue_place or inherited_place or facts.locks.place_at_the_back(limits, now)
    if facts.may_grant_locks and facts.locks.may_acquire(Claimant(job.metadata.name, limits, False, place)):
        status.locks = [HeldLock(name=name, limit=limit) for name, limit in limits.items()]
        return None
    message = f"it waits for {', '.join(limits)}; see `shelljob locks`"
    display_status = display.waiting(status, WaitReason.WAITING_FOR_LOCK, message)
    return Wait(display_status, (_next_blackout(job, now),), queue_place=place)


def _check_admission(job: ShellJob, status: JobStatus, facts: JobFacts, now: float) -> Wait | End | None:
    """Holds back or ends a job whose pod the API server refuses, for a full quota or by an admission policy."""
    if facts.refusal and facts.refusal.awaits_capacity:
        return Wait(display.blocked(facts.refusal), (_next_blackout(job, now),), is_for_quota=True)
    return _wait_or_fail(job, status, facts.refusal, now) if facts.refusal else None


def _wait_or_fail(job: ShellJob, status: JobStatus, problem: StartProblem, now: float) -> Wait | End:
    """Holds the job back while a problem lasts, or ends the job if it is invalid or `startTimeout` has run out."""
    if problem.is_invalid:
        return End(Reason.INVALID, problem.message)
    deadline = update_start_deadline(job, status, problem, now)
    if deadline and now >= deadline:
        return End(Reason.START_FAILED, str(problem))
    return Wait(display.blocked(problem), (deadline, deadlines.next_poll_time(job.metadata.creation_timestamp, now)))


def _next_blackout(job: ShellJob, now: float) -> float | None:
    """Returns the time at which the job's next blackout opens, when a waiting job must be checked again."""
    return blackouts.next_opening(job.spec.blackouts, now)


_GATES: tuple[Gate, ...] = (
    _check_spec,
    _check_can_ever_start,
    _check_suspension,
    _check_retry_delay,
    _pin_config_maps,
    _check_dependencies,
    _check_skipped_dependencies,
    _check_inputs,
    _check_blackouts,
    _check_parent_permission,
    _acquire_locks,
    _check_admission,
)
