"""`spec.after`: copying what became of the jobs and tasks that a job waits for, and judging it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...api.gate_spec import Dependency
from ...api.job import ShellJob
from ...api.job_status import DependencyStatus, JobStatus, Phase

_LONGEST_WALK = 500  # so that a chain of thousands costs each job little


class Sighting(NamedTuple):
    """A job or task as the driver found it. One that does not exist has no `uid`."""

    uid: str | None = None
    result: Phase | None = None
    outputs: dict[str, str] | None = None
    cycle: Sequence[str] = ()  # the one that it was refused for
    is_schedule: bool = False  # there is a schedule of that name
    lost_outputs: list[str] | None = None
    rerun: str | None = None  # the job's latest, whose result and outputs these are


def key_of(dependency: Dependency | DependencyStatus) -> str:
    return f"job/{dependency.job_name}" if dependency.job_name else f"task/{dependency.task_name}"


def result_of(dependency: Dependency, status: JobStatus) -> Phase | None:
    return next((record.result for record in status.after or () if key_of(record) == key_of(dependency)), None)


def pending(job: ShellJob, status: JobStatus) -> list[Dependency]:
    """Returns those that must be looked at. A task may get a new revision, so it is one until the job has a pod."""
    if status.outcome or not job.spec.after:
        return []
    is_committed = status.begun or status.open_attempt
    return [one for one in job.spec.after if not result_of(one, status) or (one.task_name and not is_committed)]


def take_in(job: ShellJob, status: JobStatus, sightings: Mapping[str, Sighting]) -> None:
    """A job is known by its UID from when it is first seen. If it goes with no result, it counts as cancelled."""
    records = {key_of(record): record for record in status.after or ()}
    for dependency in pending(job, status):
        key, seen = key_of(dependency), sightings.get(key_of(dependency), Sighting())
        known = records.get(key)
        if dependency.task_name and seen.uid and not seen.result:
            records.pop(key, None)
        elif dependency.job_name and known and known.uid != seen.uid:
            known.result = Phase.CANCELLED
        elif seen.uid:
            records[key] = DependencyStatus(
                job_name=dependency.job_name,
                task_name=dependency.task_name,
                uid=seen.uid,
                result=seen.result,
                outputs=seen.outputs if seen.result else None,
                lost_outputs=seen.lost_outputs if seen.result else None,
                rerun=seen.rerun,
            )
        if job.metadata.name in seen.cycle:
            status.cycle = list(seen.cycle)
    status.after = [records[key] for key in dict.fromkeys(map(key_of, job.spec.after)) if key in records] or None


def unmet(job: ShellJob, status: JobStatus) -> str | None:
    for dependency in job.spec.after:
        result = result_of(dependency, status)
        if result and dependency.result not in ("Any", result):
            return f"{key_of(dependency)} had to end as {dependency.result}, and has ended as {result}"
    return None


def awaited(dependency: Dependency, seen: Sighting) -> str:
    key = key_of(dependency)
    if seen.rerun:
        return f"{seen.rerun}, the rerun of {key}, has not ended"
    if seen.uid:
        return f"{key} has not {'ended' if dependency.job_name else 'succeeded in its current revision'}"
    hint = "; that is a schedule's name, and a schedule follows another by spec.runAfter" if seen.is_schedule else ""
    return f"{key} does not exist yet{hint}"


def cycle_through(start: str, waits_for: Callable[[str], Sequence[str]]) -> list[str]:
    """The names along a path that leads from `start` back to it, or none."""
    paths = [[start]]
    reached: set[str] = set()
    while paths and len(reached) < _LONGEST_WALK:
        path = paths.pop()
        for name in waits_for(path[-1]):
            if name == start:
                return path
            if name not in reached:
                reached.add(name)
                paths.append([*path, name])
    return []
