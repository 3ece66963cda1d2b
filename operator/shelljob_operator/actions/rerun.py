"""Runs a finished job again, as a new job."""

import json
from typing import TYPE_CHECKING, NamedTuple

from ..api import facts, names
from ..api.values import Json, time_of
from ..kube import job_builder
from ..kube.errors import ApiError
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS
from ..views.groups import item_of
from ..views.jobs import lineage, owner_name
from ..views.objects import read_object, short_name
from . import ActionError
from .continuing import continuation_after, mark_as_continuing, read_reruns
from .copies import copy_of, mark_as_rerun
from .trigger import set_variables
from .writes import create_job, patch_object

if TYPE_CHECKING:
    from ..kube.client import Client


class Rerun(NamedTuple):
    """The result of running a job again."""

    job: Json  # the new job
    source: str  # the name of the job that it repeats, which for a group is the group's latest rerun
    # Why the old job could not be annotated. The jobs that name it in `after` then do not see the rerun.
    link_error: ApiError | None


async def rerun_job(client: "Client", namespace: str, job: Json, *, all_items: bool, dry_run: bool) -> Rerun:
    """Creates a new job that repeats a finished job, and names the new job in an annotation on the old job.

    A schedule's job is built anew from the schedule's present template, as a backfill (a run for a past time). A job
    of a task or of an alert is refused, as is an item of a group. Any other job is copied.

    A group goes on from its latest rerun, with the items that have not succeeded, or with `all_items` with every item.
    """
    name = job["metadata"]["name"]
    if item := item_of(job):
        raise ActionError(f"{name} is an item of the group {item.group}; use `shelljob rerun {item.group}`")
    series = await read_reruns(client, namespace, job) if facts.is_group(job) else [job]
    latest = series[-1]
    if not facts.is_finished(latest):
        subject = name if latest is job else f"{name} was rerun as {latest['metadata']['name']}, which"
        raise ActionError(f"{subject} has not finished; wait for it or cancel it first")
    manifest = await _new_manifest(client, namespace, latest)
    mark_as_rerun(manifest, latest)
    if facts.is_group(latest):
        mark_as_continuing(manifest, latest, await continuation_after(client, namespace, latest, runs_all=all_items))
    try:
        created = await create_job(client, manifest, dry_run=dry_run)
    except ApiError as error:
        if error.reason == "AlreadyExists" and (taken := manifest["metadata"].get("name")):
            raise ActionError(
                f"{name} was rerun as {taken}; to go on from there, use `shelljob rerun {taken}`"
            ) from error
        raise
    errors = [await _link(client, namespace, old, created, dry_run=dry_run) for old in series]
    return Rerun(created, latest["metadata"]["name"], next(filter(None, errors), None))


async def _link(client: "Client", namespace: str, old: Json, rerun: Json, *, dry_run: bool) -> ApiError | None:
    """Names a rerun in an annotation on the old job, unless that has been deleted. Returns the error if this fails.

    The jobs that name the old job in `after` follow this annotation, and take the rerun's result in place of its own.
    """
    link = {"uid": old["metadata"]["uid"], "annotations": {names.RERUN_AS_ANNOTATION: rerun["metadata"]["name"]}}
    try:
        await patch_object(client, namespace, JOBS, old["metadata"]["name"], {"metadata": link}, dry_run=dry_run)
    except ApiError as error:
        return None if error.status == 404 else error
    return None


async def _new_manifest(client: "Client", namespace: str, job: Json) -> Json:
    """Returns the manifest that repeats a job's work: a backfill for a schedule's job, and otherwise a copy.

    Raises ActionError for the job of a task or an alert.
    """
    metadata = job["metadata"]
    for resource in (TASKS, ALERTS):
        if name := owner_name(job, resource):
            parent = f"{short_name(resource)}/{name}"
            raise ActionError(f"{metadata['name']} is a run of {parent}; use `shelljob trigger {parent}`")
    if name := owner_name(job, SCHEDULES):
        return _backfill_for(await read_object(client, namespace, SCHEDULES, name), job)
    copy = copy_of(job)
    if lineage(job).rerun_number and metadata.get("generateName"):  # or the name would grow with each rerun
        copy["metadata"]["generateName"] = metadata["generateName"]
    return copy


def _backfill_for(schedule: Json, job: Json) -> Json:
    """Returns a job from the schedule's template, with the scheduled time, run type and `-e` values of `job`."""
    metadata = job["metadata"]
    annotations = metadata.get("annotations", {})
    try:
        scheduled_time = time_of(annotations.get(names.SCHEDULED_TIME_ANNOTATION, metadata["creationTimestamp"]))
        values = {name: str(value) for name, value in json.loads(annotations.get(names.ENV_ANNOTATION, "{}")).items()}
    except (ValueError, AttributeError) as error:
        raise ActionError(f"{metadata['name']}: its annotations have been altered: {error}") from error
    backfill = job_builder.build_requested_job(schedule, "Backfill", scheduled_time, job["spec"].get("runType"))
    set_variables(backfill, values)
    return backfill
