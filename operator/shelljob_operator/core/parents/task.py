"""The one decision function for tasks. It does no I/O and is given the time."""

from collections.abc import Sequence
from typing import NamedTuple

from shelljob_sidecar.protocol import outputs
from shelljob_sidecar.protocol.verdict import Reason

from ...api import names
from ...api.base import Json, condition
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.task import EarlierOutputs, LastRun, ShellTask, TaskReason, TaskStatus
from ...api.task_spec import TaskSpec
from .. import revision
from ..job.attempt import Obstacle
from .children import Children, Ended, Ledger, ParentDecision

Runs = Ledger[TaskStatus]
_KEPT_REVISIONS = 100
_KEPT_OUTPUTS = 20
_MOST_WAITING = 10
_UNREAD = "unread"  # a restored task's revision, until its ConfigMaps are restored too
_CAUSE_LENGTH = 600  # so that the advice after it is never cut
_NOT_RUN_AGAIN = (
    "this revision has succeeded before, so it was not run again, though another has run since. "
    "To run it on a rollback, set spec.runPolicy to OnEveryChange"
)
_STALLS = (TaskReason.FAILED, TaskReason.RESTORED, TaskReason.INVALID, TaskReason.JOB_REFUSED)


class Work(NamedTuple):
    revision: str
    shape: str


class Facts(NamedTuple):
    cycle: Sequence[str] = ()  # tasks that wait for each other, starting with this one
    missing: str | None = None  # a task that its template waits for, and that does not exist


_NO_FACTS = Facts()


def decide(
    task: ShellTask, children: Children, template: Json | Obstacle, now: float, facts: Facts = _NO_FACTS
) -> ParentDecision[TaskStatus]:
    """`template` has the texts of its ConfigMaps, as they were read just now."""
    ledger = Ledger(task, children, now)
    status, spec = ledger.status, task.spec
    for ended in ledger.take_out_ended():
        _count(ledger, ended, spec)
    if task.is_new and task.restored:
        status.restored = _UNREAD
    if (request := ledger.new_run_request()) is not None:
        ledger.queue(Run(trigger="Manual", scheduled_time=ledger.now, request=request), _MOST_WAITING)
    if spec and revision.names_config_maps(spec):
        ledger.wake_at(ledger.now + revision.POLL_SECONDS)
    if facts.cycle:
        names_in_cycle = ", ".join(facts.cycle)
        template = Obstacle(
            Reason.INVALID, f"spec.jobTemplate.spec.after: these tasks wait for each other: {names_in_cycle}"
        )
    if isinstance(template, Obstacle):
        status.revision = status.result = None
        _supersede(ledger, None)
        ledger.wake_at(None if template.invalid else ledger.now + revision.STILL_SECONDS)
        reason = TaskReason.INVALID if template.invalid else TaskReason.CONFIG_MAP_MISSING
        return _close(ledger, task, reason, template.message)
    assert spec
    work = Work(revision.of_template(template), revision.shape_of(template))
    _take_in_change(ledger, task, work)
    _supersede(ledger, work)
    reason, message = _advance(ledger, task, spec, work)
    if facts.missing and reason is TaskReason.RUNNING:
        reason, message = TaskReason.NOT_FOUND, facts.missing
        ledger.wake_at(ledger.now + revision.STILL_SECONDS)
    return _close(ledger, task, reason, message)


def _count(ledger: Runs, ended: Ended, spec: TaskSpec | None) -> None:
    status, run, job = ledger.status, ended.run, ended.job
    ledger.count(ended)
    # A run that was called off before it began leaves its revision owed, unless the next would end likewise.
    called_off = job and job.status.called_off and not (spec and spec.job_template.spec.cancel)
    if job and job.status.called_off and job.superseded:
        _ask_again(ledger, run)
    if called_off or not (run.revision and run.shape):
        return
    succeeded = job is not None and job.status.result is Phase.SUCCEEDED
    message = f"{run.name}: {ended.line.reason}: {ended.line.message}"
    status.last_run = LastRun(revision=run.revision, shape=run.shape, succeeded=succeeded, message=message)
    if job and succeeded:  # a later try that fails does not undo that
        others = [one for one in status.succeeded if one != run.revision]
        status.succeeded = [*others, run.revision][-_KEPT_REVISIONS:]
        _show_outputs_of(status, run.revision)
        status.outputs, status.lost_outputs = job.status.outputs, job.status.lost_outputs


def _show_outputs_of(status: TaskStatus, wanted: str) -> None:
    """Puts the outputs that are shown with the earlier ones, and brings out those of that revision."""
    if status.outputs_revision == wanted:
        return
    earlier = {one.revision: one for one in status.earlier_outputs or () if one.revision in status.succeeded}
    if (shown := status.outputs_revision) and (status.outputs or status.lost_outputs):
        earlier[shown] = EarlierOutputs(revision=shown, outputs=status.outputs, lost_outputs=status.lost_outputs)
    found = earlier.pop(wanted, EarlierOutputs(revision=wanted))
    status.outputs, status.lost_outputs, status.outputs_revision = found.outputs, found.lost_outputs, wanted
    for one in list(earlier.values())[:-_KEPT_OUTPUTS]:
        one.outputs, one.lost_outputs = None, [outputs.ANY_NAME]
    status.earlier_outputs = list(earlier.values()) or None


def _take_in_change(ledger: Runs, task: ShellTask, work: Work) -> None:
    status = ledger.status
    if status.restored == _UNREAD:
        status.restored = work.revision
        if task.metadata.annotations.get(names.SUCCEEDED_ANNOTATION) == work.revision:
            status.succeeded, status.restored = [work.revision], None
            status.last_run = LastRun(revision=work.revision, shape=work.shape, succeeded=True)
    if work.revision != status.revision or task.spec_changed:
        status.revision, status.change_time = work.revision, ledger.now


def _supersede(ledger: Runs, work: Work | None) -> None:
    """The job itself knows whether it has begun, and goes on if it has."""
    for run in list(ledger.status.active):
        if (run.revision, run.shape) == work:
            continue
        if run.created:
            ledger.supersede(run)
            continue
        ledger.forget(run)
        _ask_again(ledger, run)


def _ask_again(ledger: Runs, run: Run) -> None:
    """A run that was asked for is still owed, now of the new template."""
    if run.request is not None:
        again = Run(trigger=run.trigger, scheduled_time=run.scheduled_time, request=run.request)
        ledger.status.waiting.insert(0, again)


def _advance(ledger: Runs, task: ShellTask, spec: TaskSpec, work: Work) -> tuple[TaskReason, str]:
    status = ledger.status
    status.result = None
    if ledger.busy:
        return TaskReason.RUNNING, f"{ledger.busy} has not finished"
    still_time = (status.change_time or 0) + revision.STILL_SECONDS
    if revision.names_config_maps(spec) and ledger.now < still_time:
        ledger.wake_at(still_time)
        return TaskReason.SETTLING, f"it waits until its inputs have been still for {revision.STILL_SECONDS}s"
    if status.waiting:
        return _run(ledger, status.waiting.pop(0), work)
    last = status.last_run if status.last_run and status.last_run.revision == work.revision else None
    if last and not last.succeeded and last.shape == work.shape:
        status.result = Phase.FAILED
        advice = f"It is not tried again until its template changes, or `shelljob trigger task/{task.metadata.name}`"
        return TaskReason.FAILED, f"{(last.message or '')[:_CAUSE_LENGTH]}. {advice}"
    if last.succeeded if last else work.revision in status.succeeded and spec.run_policy == "OncePerRevision":
        status.result = Phase.SUCCEEDED
        _show_outputs_of(status, work.revision)
        return TaskReason.SUCCEEDED, "" if last else _NOT_RUN_AGAIN
    if status.restored == work.revision:
        advice = f"To run it: shelljob trigger task/{task.metadata.name}"
        return TaskReason.RESTORED, f"this is a copy of a task whose revision may have run already. {advice}"
    if spec.suspend:
        return TaskReason.SUSPENDED, "its revision does not run until spec.suspend is unset"
    return _run(ledger, Run(trigger="Change", scheduled_time=ledger.now), work)


def _run(ledger: Runs, run: Run, work: Work) -> tuple[TaskReason, str]:
    run.revision, run.shape = work
    ledger.status.restored = None
    ledger.give_turn(run)
    return TaskReason.RUNNING, f"{run.name} has not finished"


def _close(ledger: Runs, task: ShellTask, reason: TaskReason, message: str) -> ParentDecision[TaskStatus]:
    status = ledger.status
    if refusal := ledger.refusal():
        reason, message = TaskReason.JOB_REFUSED, refusal
    missing = message if reason in (TaskReason.CONFIG_MAP_MISSING, TaskReason.NOT_FOUND) else None
    is_overdue = ledger.has_waited_too_long(missing, task.spec.job_template.spec.start_timeout if task.spec else 0)
    ledger.note_stall(reason if is_overdue or reason in (TaskReason.INVALID, TaskReason.JOB_REFUSED) else None, message)
    status.reason, status.message = reason, message[:1000] or None
    ready, stalled = reason is TaskReason.SUCCEEDED, is_overdue or reason in _STALLS
    holding = {"Ready": ready, "Stalled": stalled, "Finished": ready or stalled, "Reconciling": not (ready or stalled)}
    status.conditions = [
        condition(status.conditions, ledger.now, kind, holds, reason, status.message) for kind, holds in holding.items()
    ]
    decision = ledger.close()
    decision.marks = {names.UID_ANNOTATION: task.metadata.uid}
    if status.result:
        decision.marks[names.SUCCEEDED_ANNOTATION] = status.revision if status.result is Phase.SUCCEEDED else None
    return decision
