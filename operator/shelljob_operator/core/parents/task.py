"""Decides what a task (a ShellTask) does next: whether its current revision needs a run. Start at `decide`."""

from collections.abc import Sequence
from typing import NamedTuple

from shelljob_sidecar.protocol import outputs
from shelljob_sidecar.protocol.verdict import Reason

from ...api import inputs, names
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.metadata_values import Continuation
from ...api.parent import Run
from ...api.task import EarlierOutputs, LastRun, ShellTask, TaskReason, TaskStatus
from ...api.task_spec import TaskSpec
from ...api.values import Json
from .. import revision
from ..job.attempt import StartProblem
from .conditions import ConditionRules, ParentState, write_state
from .decision import ObservedJobs, ParentDecision
from .run_tracker import EndedRun, RunTracker

TaskTracker = RunTracker[TaskStatus]
# These three keep the status small.
_KEPT_REVISIONS = 100
_KEPT_OUTPUTS = 20
_MOST_WAITING = 10
_UNKNOWN_REVISION = "unread"  # in `status.restored`, until the task's ConfigMaps have been restored too
_CAUSE_LENGTH = 600  # of a failure's cause in the status message, so that the advice after the cause is never cut
_NOT_RUN_AGAIN = (
    "this revision has succeeded before, so it was not run again, though another has run since. "
    "To run it on a rollback, set spec.runPolicy to OnEveryChange"
)
_CONDITIONS = ConditionRules(
    ("Ready", "Stalled", "Finished", "Reconciling"), TaskReason.INVALID, TaskReason.JOB_REFUSED
)


class TemplateHashes(NamedTuple):
    """The two hashes of a task's job template: the revision, which covers its work, and a hash of its whole spec."""

    revision: str
    spec_hash: str


class TaskFacts(NamedTuple):
    """The problems that the controller has found with what a task's template waits for."""

    cycle: Sequence[str] = ()  # tasks that wait for each other in a circle, starting with this task
    missing: str | None = None  # a message about a job, task or schedule in `after` that does not exist


_NO_FACTS = TaskFacts()


def decide(
    task: ShellTask, jobs: ObservedJobs, template: Json | StartProblem, now: float, facts: TaskFacts = _NO_FACTS
) -> ParentDecision[TaskStatus]:
    """Returns a task's new status, the job to create or mark as out of date, and the time at which to decide again.

    `template` is the job template with the current texts of its ConfigMaps, or the reason why it cannot be built.
    """
    tracker = RunTracker(task, jobs, now)
    status, spec = tracker.status, task.spec
    for ended in tracker.pop_ended_runs():
        _count_ended_run(tracker, ended, spec)
    if task.is_newly_restored:
        status.restored = _UNKNOWN_REVISION
    if (request := tracker.take_run_request()) is not None:
        tracker.enqueue(Run(trigger="Manual", scheduled_time=tracker.now, request=request), _MOST_WAITING)
    if _must_poll_config_maps(spec):
        tracker.wake_at(tracker.now + revision.CONFIG_MAP_POLL_SECONDS)
    if facts.cycle:
        names_in_cycle = ", ".join(facts.cycle)
        template = StartProblem(
            Reason.INVALID, f"spec.jobTemplate.spec.after: these tasks wait for each other: {names_in_cycle}"
        )
    if isinstance(template, StartProblem):
        return _decide_without_template(tracker, task, template)
    assert spec
    current = TemplateHashes(revision.of_template(template), revision.spec_hash_of(template))
    _record_current_revision(tracker, task, current)
    _supersede_outdated_runs(tracker, current)
    state = _run_if_needed(tracker, task, spec, current)
    if facts.missing and state.reason is TaskReason.RUNNING:
        state = _wait_for_missing_object(tracker, spec, TaskReason.NOT_FOUND, facts.missing)
    return _finish(tracker, task, state)


def _must_poll_config_maps(spec: TaskSpec | None) -> bool:
    """Returns whether the task must be reconciled at intervals, to read its ConfigMaps again.

    The operator does not watch ConfigMaps, so without polling the revision that an edit makes would never run.
    """
    return spec is not None and revision.uses_config_maps(spec)


def _decide_without_template(
    tracker: TaskTracker, task: ShellTask, problem: StartProblem
) -> ParentDecision[TaskStatus]:
    """Returns the decision for a task that has no revision, because it is invalid or a ConfigMap is missing."""
    tracker.status.revision = tracker.status.result = None
    _supersede_outdated_runs(tracker, None)
    if problem.is_invalid:
        return _finish(tracker, task, ParentState(TaskReason.INVALID), spec_error=problem.message)
    assert task.spec
    state = _wait_for_missing_object(tracker, task.spec, TaskReason.CONFIG_MAP_MISSING, problem.message)
    return _finish(tracker, task, state)


def _wait_for_missing_object(tracker: TaskTracker, spec: TaskSpec, reason: TaskReason, message: str) -> ParentState:
    """Asks to look again soon for a missing ConfigMap or dependency, and returns the state to show meanwhile."""
    tracker.wake_at(tracker.now + revision.DEBOUNCE_SECONDS)
    return ParentState(reason, message, missing_timeout=spec.job_template.spec.start_timeout)


def _count_ended_run(tracker: TaskTracker, ended: EndedRun, spec: TaskSpec | None) -> None:
    """Counts an ended run and, unless it was cancelled before it started, records its revision, result and outputs."""
    status, run, job = tracker.status, ended.run, ended.job
    tracker.count_result(ended)
    if job and job.status.was_cancelled_before_start and job.is_superseded:
        _requeue_if_requested(tracker, run)
    if _leaves_revision_untried(job, spec) or not (run.revision and run.spec_hash):
        return
    succeeded = job is not None and job.status.result is Phase.SUCCEEDED
    message = f"{run.name}: {ended.line.reason}: {ended.line.message}"
    status.last_run = LastRun(revision=run.revision, spec_hash=run.spec_hash, succeeded=succeeded, message=message)
    if job and job.status.group and not succeeded:
        status.last_run.group = Continuation(job.metadata.name, job.metadata.uid).text()
    if job and succeeded:
        _remember_success(status, run.revision)
        _switch_outputs_to(status, run.revision)
        status.outputs, status.lost_outputs = job.status.outputs, job.status.lost_outputs
        status.inputs, status.lost_inputs = inputs.to_outputs(job.handed_on.part(inherited=True))


def _leaves_revision_untried(job: ShellJob | None, spec: TaskSpec | None) -> bool:
    """Returns whether a job was cancelled or superseded before it started, so that its revision still needs a run.

    A change to the template may be rolled back just after it has ended the waiting job, and the revision must not then
    count as failed. The exception is a template that sets `cancel` itself, as every further job would end the same way.
    """
    is_template_cancelled = spec is not None and spec.job_template.spec.cancel
    return job is not None and job.status.was_cancelled_before_start and not is_template_cancelled


def _remember_success(status: TaskStatus, succeeded_revision: str) -> None:
    """Adds a revision to `status.succeeded`, so that a rollback to that revision need not run it again.

    A later run of the revision that fails does not remove it.
    """
    others = [earlier for earlier in status.succeeded if earlier != succeeded_revision]
    status.succeeded = [*others, succeeded_revision][-_KEPT_REVISIONS:]


def _switch_outputs_to(status: TaskStatus, new_revision: str) -> None:
    """Makes `status.outputs` show the outputs of another revision, and moves the present ones to `earlierOutputs`."""
    if status.outputs_revision == new_revision:
        return
    earlier = {entry.revision: entry for entry in status.earlier_outputs or () if entry.revision in status.succeeded}
    if (shown := status.outputs_revision) and any(
        (status.outputs, status.lost_outputs, status.inputs, status.lost_inputs)
    ):
        earlier[shown] = EarlierOutputs(revision=shown, outputs=status.outputs, lost_outputs=status.lost_outputs)
        earlier[shown].inputs, earlier[shown].lost_inputs = status.inputs, status.lost_inputs
    found = earlier.pop(new_revision, EarlierOutputs(revision=new_revision))
    status.outputs, status.lost_outputs, status.outputs_revision = found.outputs, found.lost_outputs, new_revision
    status.inputs, status.lost_inputs = found.inputs, found.lost_inputs
    for entry in list(earlier.values())[:-_KEPT_OUTPUTS]:
        entry.outputs, entry.lost_outputs = None, [outputs.ANY_NAME]
        entry.inputs = entry.lost_inputs = None
    status.earlier_outputs = list(earlier.values()) or None


def _record_current_revision(tracker: TaskTracker, task: ShellTask, current: TemplateHashes) -> None:
    """Stores the task's current revision, and the time of any change to the revision or the spec.

    A restored copy learns from an annotation whether its original had succeeded with this revision.
    """
    status = tracker.status
    if status.restored == _UNKNOWN_REVISION:
        status.restored = current.revision
        if task.metadata.annotations.get(names.SUCCEEDED_ANNOTATION) == current.revision:
            status.succeeded, status.restored = [current.revision], None
            status.last_run = LastRun(revision=current.revision, spec_hash=current.spec_hash, succeeded=True)
    if current.revision != status.revision or task.spec_changed:
        status.revision, status.change_time = current.revision, tracker.now


def _supersede_outdated_runs(tracker: TaskTracker, current: TemplateHashes | None) -> None:
    """Marks the job of each active run that has an older template as out of date, and drops such a run with no job.

    Only the job itself knows for sure whether it has started, and it goes on if it has.
    """
    for run in list(tracker.status.active):
        if (run.revision, run.spec_hash) == current:
            continue
        if run.created:
            tracker.supersede(run)
        else:
            tracker.discard(run)
            _requeue_if_requested(tracker, run)


def _requeue_if_requested(tracker: TaskTracker, run: Run) -> None:
    """Puts an outdated manual run back at the front of the waiting runs, so that it runs with the new template."""
    if run.request is not None:
        again = Run(trigger=run.trigger, scheduled_time=run.scheduled_time, request=run.request)
        tracker.status.waiting.insert(0, again)


def _run_if_needed(tracker: TaskTracker, task: ShellTask, spec: TaskSpec, current: TemplateHashes) -> ParentState:
    """Starts a run if one was requested or the current revision needs one, and returns the state that the task shows.

    Also sets `status.result`, if the current revision has a result and no run is active or due.
    """
    status = tracker.status
    status.result = None
    if tracker.blocking_job:
        return ParentState(TaskReason.RUNNING, f"{tracker.blocking_job} has not finished")
    debounce_end = (status.change_time or 0) + revision.DEBOUNCE_SECONDS
    if revision.uses_config_maps(spec) and tracker.now < debounce_end:
        tracker.wake_at(debounce_end)
        message = f"it waits until its inputs have been still for {revision.DEBOUNCE_SECONDS}s"
        return ParentState(TaskReason.SETTLING, message)
    if status.waiting:
        return _start_run(tracker, status.waiting.pop(0), current)
    last_run = status.last_run if status.last_run and status.last_run.revision == current.revision else None
    if last_run and _has_failed_with_spec(last_run, current.spec_hash):
        status.result = Phase.FAILED
        cause = (last_run.message or "")[:_CAUSE_LENGTH]
        advice = f"It is not tried again until its template changes, or `shelljob trigger task/{task.metadata.name}`"
        return ParentState(TaskReason.FAILED, f"{cause}. {advice}", needs_person=True)
    earlier_success_counts = current.revision in status.succeeded and spec.run_policy == "OncePerRevision"
    has_succeeded = last_run.succeeded if last_run else earlier_success_counts
    if has_succeeded:
        status.result = Phase.SUCCEEDED
        _switch_outputs_to(status, current.revision)
        return ParentState(TaskReason.SUCCEEDED, "" if last_run else _NOT_RUN_AGAIN, is_ready=True)
    if status.restored == current.revision:
        advice = f"To run it: shelljob trigger task/{task.metadata.name}"
        message = f"this is a copy of a task whose revision may have run already. {advice}"
        return ParentState(TaskReason.RESTORED, message, needs_person=True)
    if spec.suspend:
        return ParentState(TaskReason.SUSPENDED, "its revision does not run until spec.suspend is unset")
    return _start_run(tracker, Run(trigger="Change", scheduled_time=tracker.now), current)


def _has_failed_with_spec(last_run: LastRun, spec_hash: str) -> bool:
    """Returns whether the task's last run failed with this very job spec.

    Such a revision is not run again until a person asks, or else every reconcile would start another failing job.
    """
    return not last_run.succeeded and last_run.spec_hash == spec_hash


def _start_run(tracker: TaskTracker, run: Run, current: TemplateHashes) -> ParentState:
    """Activates a run with the task's current template, and returns the Running state."""
    run.revision, run.spec_hash = current
    if (last_run := tracker.status.last_run) and last_run.revision == current.revision:
        run.continues = last_run.group
    tracker.status.restored = None
    tracker.activate(run)
    return ParentState(TaskReason.RUNNING, f"{run.name} has not finished")


def _finish(
    tracker: TaskTracker, task: ShellTask, state: ParentState, spec_error: str | None = None
) -> ParentDecision[TaskStatus]:
    """Writes the task's conditions and returns the decision, with the annotations that a restored copy would read."""
    status = tracker.status
    if refusal := tracker.update_refusal():
        state = state._replace(missing_timeout=None)  # the wait for a missing task counts only while it is shown
    write_state(tracker, _CONDITIONS, state, spec_error=spec_error, refusal=refusal)
    decision = tracker.finish()
    decision.annotations = {names.UID_ANNOTATION: task.metadata.uid}
    if status.result:
        has_succeeded = status.result is Phase.SUCCEEDED
        decision.annotations[names.SUCCEEDED_ANNOTATION] = status.revision if has_succeeded else None
    return decision
