"""The rules of `spec.after`: recording the results of what a job depends on, and judging them.

Which run of a schedule counts is worked out in `core.parents.awaited_runs`.

The general search for objects that wait for each other in a circle, `cycle_through`, is here too. The controllers use
it for jobs, tasks and schedules alike.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...api import facts
from ...api.gate_spec import Dependency
from ...api.inputs import HandedOn
from ...api.job import ShellJob
from ...api.job_status import DependencyStatus, JobStatus, Phase
from ...api.values import duration_text

_MOST_VISITED_NAMES = 500  # bounds the search for a circle, so that a chain of thousands costs each job little
_NOTHING_HANDED_ON = HandedOn()


class DependencyState(NamedTuple):
    """The present state of a job, task or schedule that a job depends on, as the controller has found it."""

    uid: str | None = None  # None if the job, task or schedule does not exist
    # None until the job has ended, the task's current revision has succeeded, or the schedule's run has a result that
    # the waiting job does not wait out.
    result: Phase | None = None
    handed_on: HandedOn = _NOTHING_HANDED_ON
    cycle: Sequence[str] = ()  # the jobs that wait for each other in a circle, if that has ended the dependency
    is_schedule: bool = False  # no job has that name, but a schedule does
    rerun: str | None = None  # the name of the job's latest rerun, whose result and outputs are given in its place
    is_skipped: bool = False  # the result is a success with nothing done
    run: str | None = None  # the name of the schedule's job that has the result
    why_waiting: str | None = None  # what has become of the schedule's run, while there is no result
    own_last_tick: float | None = None  # the latest tick of the waiting job's own schedule


NOT_FOUND = DependencyState()


def key_of(dependency: Dependency | DependencyStatus) -> str:
    """Returns `job/NAME`, `task/NAME` or `schedule/NAME` for an entry of `spec.after` or `status.after`."""
    return facts.dependency_key(dependency.job_name, dependency.task_name, dependency.cron_job_name)


def result_of(dependency: Dependency, status: JobStatus) -> Phase | None:
    """Returns a dependency's result from the waiting job's `status.after`, or None if none is recorded there."""
    key = key_of(dependency)
    return next((record.result for record in status.after or () if key_of(record) == key), None)


def pending(job: ShellJob, status: JobStatus) -> list[Dependency]:
    """Returns the entries of the job's `spec.after` whose state the controller must still look up.

    A task may get a new revision, so a task that has succeeded stays pending until the waiting job has a pod.
    """
    if status.outcome or not job.spec.after:
        return []
    has_started = status.begun or status.open_attempt is not None
    return [
        dependency
        for dependency in job.spec.after
        if facts.is_dependency_pending(key_of(dependency), result_of(dependency, status), job_has_started=has_started)
    ]


def record_states(job: ShellJob, status: JobStatus, states: Mapping[str, DependencyState]) -> None:
    """Copies each pending dependency's UID, result and outputs into `status.after`, and notes any circular wait.

    A dependency on a job is tied to that job's UID from when it is first seen. If that job is deleted or replaced
    before it has a result, it counts as cancelled.
    """
    records = {key_of(record): record for record in status.after or ()}
    for dependency in pending(job, status):
        key = key_of(dependency)
        state, record = states.get(key, NOT_FOUND), records.get(key)
        if dependency.task_name and state.uid and not state.result:
            records.pop(key, None)  # any recorded success was that of an earlier revision
        elif dependency.job_name and record and record.uid != state.uid:
            record.result = Phase.CANCELLED
        elif state.uid:
            records[key] = _record_of(dependency, state.uid, state)
        if job.metadata.name in state.cycle:
            status.cycle = list(state.cycle)
    keys_in_spec_order = dict.fromkeys(map(key_of, job.spec.after))
    status.after = [records[key] for key in keys_in_spec_order if key in records] or None


def _record_of(dependency: Dependency, uid: str, state: DependencyState) -> DependencyStatus:
    """Returns the entry of `status.after` for a dependency in this state."""
    handed_on = state.handed_on if state.result else _NOTHING_HANDED_ON
    return DependencyStatus(
        job_name=dependency.job_name,
        task_name=dependency.task_name,
        cron_job_name=dependency.cron_job_name,
        uid=uid,
        run=state.run,
        result=state.result,
        skipped=state.is_skipped or None,
        outputs=handed_on.values,
        lost_outputs=handed_on.lost,
        inherited=handed_on.inherited,
        rerun=state.rerun,
    )


def awaited_schedules(job: ShellJob, status: JobStatus) -> list[Dependency]:
    """Returns the entries of the job's `spec.after` that name a schedule and have no result yet."""
    return [dependency for dependency in pending(job, status) if dependency.cron_job_name]


def wait_deadline(job: ShellJob, dependency: Dependency) -> float:
    """Returns the time at which the job has waited for a schedule's run for as long as `within` says.

    The wait counts from the job's creation, as a backfill's scheduled time may be long past.
    """
    assert dependency.within
    return job.metadata.creation_timestamp + dependency.within


def gives_way_to_tick(job: ShellJob, status: JobStatus, last_tick: float | None) -> bool:
    """Returns whether the job is to end because it still waits for a schedule, and its own schedule has ticked again.

    `last_tick` is the latest tick of the job's own schedule. That schedule asks this too, and lets the tick wait.
    """
    has_ticked = (last_tick or 0) > max(job.scheduled_time or 0, job.metadata.creation_timestamp)
    return has_ticked and bool(awaited_schedules(job, status))


def describe_expired(job: ShellJob, status: JobStatus, states: Mapping[str, DependencyState], now: float) -> str | None:
    """Returns a message about the first schedule for whose run the job may not wait any longer, if any."""
    for dependency in awaited_schedules(job, status):
        state = states.get(key_of(dependency), NOT_FOUND)
        if now >= wait_deadline(job, dependency):
            return f"it has waited {duration_text(dependency.within or 0)}, and {describe_wait(dependency, state)}"
        if gives_way_to_tick(job, status, state.own_last_tick):
            return f"its own next tick has come, and {describe_wait(dependency, state)}"
    return None


def describe_skipped(job: ShellJob, status: JobStatus) -> str | None:
    """Returns a message about the first dependency that was skipped and whose success the job needs, if any."""
    skipped = {key_of(record) for record in status.after or () if record.skipped}
    needed = (key_of(dependency) for dependency in job.spec.after if dependency.result == "Succeeded")
    return next((f"{key} was skipped" for key in needed if key in skipped), None)


def describe_unmet(job: ShellJob, status: JobStatus) -> str | None:
    """Returns a message about the first dependency that has ended with another result than the job asks for, if any."""
    for dependency in job.spec.after:
        result = result_of(dependency, status)
        if result and not facts.is_dependency_met(dependency.result, result):
            return f"{key_of(dependency)} had to end as {dependency.result}, and has ended as {result}"
    return None


def describe_wait(dependency: Dependency, state: DependencyState) -> str:
    """Returns the message that says why a job is still waiting for this dependency."""
    key = key_of(dependency)
    if state.why_waiting:
        return f"{key} {state.why_waiting}"
    if state.rerun:
        return f"{state.rerun}, the rerun of {key}, has not ended"
    if state.uid:
        return f"{key} has not {'ended' if dependency.job_name else 'succeeded in its current revision'}"
    hint = "; that is a schedule's name, which goes in cronJobName" if state.is_schedule else ""
    return f"{key} does not exist yet{hint}"


def cycle_through(start: str, waits_for: Callable[[str], Sequence[str]]) -> list[str]:
    """Returns the names of objects that wait for each other in a circle through `start`, or an empty list.

    `waits_for` gives the names that an object waits for directly.
    """
    paths = [[start]]
    visited: set[str] = set()
    while paths and len(visited) < _MOST_VISITED_NAMES:
        path = paths.pop()
        for name in waits_for(path[-1]):
            if name == start:
                return path
            if name not in visited:
                visited.add(name)
                paths.append([*path, name])
    return []
