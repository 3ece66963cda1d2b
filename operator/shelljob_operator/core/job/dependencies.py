"""The rules of `spec.after`: recording the results of the jobs and tasks that a job depends on, and judging them.

The general search for objects that wait for each other in a circle, `cycle_through`, is here too. The controllers use
it for jobs, tasks and schedules alike.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...api import facts
from ...api.gate_spec import Dependency
from ...api.job import ShellJob
from ...api.job_status import DependencyStatus, JobStatus, Phase

_MOST_VISITED_NAMES = (
    500  # bounds the search for a circle of waiting jobs, so that a chain of thousands costs each job little
)


class DependencyState(NamedTuple):
    """The present state of a job or task that another job depends on, as the controller has found it."""

    uid: str | None = None  # None if the job or task does not exist
    result: Phase | None = None  # None until the job has ended, or the task's current revision has succeeded
    outputs: dict[str, str] | None = None
    cycle: Sequence[str] = ()  # the jobs that wait for each other in a circle, if that has ended the dependency
    is_schedule: bool = False  # no job has that name, but a schedule does
    lost_outputs: list[str] | None = None
    rerun: str | None = None  # the name of the job's latest rerun, whose result and outputs are given in its place


NOT_FOUND = DependencyState()


def key_of(dependency: Dependency | DependencyStatus) -> str:
    """Returns `job/NAME` or `task/NAME` for an entry of `spec.after` or `status.after`."""
    return facts.dependency_key(dependency.job_name, dependency.task_name)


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
            records[key] = DependencyStatus(
                job_name=dependency.job_name,
                task_name=dependency.task_name,
                uid=state.uid,
                result=state.result,
                outputs=state.outputs if state.result else None,
                lost_outputs=state.lost_outputs if state.result else None,
                rerun=state.rerun,
            )
        if job.metadata.name in state.cycle:
            status.cycle = list(state.cycle)
    keys_in_spec_order = dict.fromkeys(map(key_of, job.spec.after))
    status.after = [records[key] for key in keys_in_spec_order if key in records] or None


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
    if state.rerun:
        return f"{state.rerun}, the rerun of {key}, has not ended"
    if state.uid:
        return f"{key} has not {'ended' if dependency.job_name else 'succeeded in its current revision'}"
    hint = "; that is a schedule's name, and a schedule follows another by spec.runAfter" if state.is_schedule else ""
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
