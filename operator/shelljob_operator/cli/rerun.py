"""`shelljob rerun`."""

import json
from collections.abc import Sequence

from ..api import names
from ..api.values import Json, time_of
from ..kube import children
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS, ApiError
from .control import each
from .copies import as_rerun, copy_of, lineage
from .group import Group
from .results import finished, owner
from .session import Session, short_name
from .terminal import Failure, say
from .trigger import set_variables


async def rerun(session: Session, given: Sequence[str], selector: str | None, failed: bool, output: str | None) -> int:
    async def act(target: Json) -> tuple[Json, str]:
        job = await session.whole(target)
        name = job["metadata"]["name"]
        if not finished(job):
            raise Failure(f"{name} has not finished; wait for it or cancel it first")
        created = await session.client.create(
            JOBS, as_rerun(await _successor(session, job), job), **session.write_options
        )
        await _point_to(session, job, created)
        return created, f"created from {name}"

    if selector:
        group = Group(session, selector)
        await group.read()
        jobs = sorted(group.jobs(), key=_order)
    else:
        targets = [session.target(JOBS, name) for name in given]
        jobs = [await session.client.get(JOBS, session.namespace, one["metadata"]["name"]) or one for one in targets]
    jobs.sort(key=_after_what_it_waited_for)
    if failed:
        jobs = [job if selector else await session.whole(job) for job in jobs]
        jobs = [job for job in jobs if finished(job) and job["status"]["phase"] != "Succeeded"]
        if not jobs:
            say("none has failed")
    return await each(session, jobs, output, act, at_once=1)  # they take their turns in the order of their creation


async def _point_to(session: Session, job: Json, rerun: Json) -> None:
    """For `after`, a job's latest rerun stands for it."""
    marks = {"uid": job["metadata"]["uid"], "annotations": {names.RERUN_AS_ANNOTATION: rerun["metadata"]["name"]}}
    try:
        await session.patch(JOBS, job, {"metadata": marks})
    except ApiError as error:
        if error.status != 404:
            say(
                f"a job that waits for {job['metadata']['name']} will not see its rerun: {session.explain(error)}",
                "yellow",
            )


def _after_what_it_waited_for(job: Json) -> float:
    status = job.get("status", {})
    return time_of(status["finishTime"]) if finished(job) and status.get("reason") == "DependencyNotMet" else 0


def _order(job: Json) -> tuple[str, str]:
    return job["metadata"]["annotations"].get(names.SCHEDULED_TIME_ANNOTATION, ""), job["metadata"]["name"]


async def _successor(session: Session, job: Json) -> Json:
    metadata = job["metadata"]
    for resource in (TASKS, ALERTS):
        if name := owner(job, resource):
            parent = f"{short_name(resource)}/{name}"
            raise Failure(f"{metadata['name']} is a run of {parent}; use `shelljob trigger {parent}`")
    if name := owner(job, SCHEDULES):
        return _backfill(await session.get(SCHEDULES, name), job)
    copy = copy_of(job)
    if lineage(job).reruns and metadata.get("generateName"):  # or the name would grow with each rerun
        copy["metadata"]["generateName"] = metadata["generateName"]
    return copy


def _backfill(schedule: Json, job: Json) -> Json:
    metadata = job["metadata"]
    annotations = metadata.get("annotations", {})
    try:
        time = time_of(annotations.get(names.SCHEDULED_TIME_ANNOTATION, metadata["creationTimestamp"]))
        values = {name: str(value) for name, value in json.loads(annotations.get(names.ENV_ANNOTATION, "{}")).items()}
    except (ValueError, AttributeError) as error:
        raise Failure(f"{metadata['name']}: its annotations have been altered: {error}") from error
    backfill = children.requested(schedule, "Backfill", time, job["spec"].get("runType"))
    set_variables(backfill, values)
    return backfill
