"""Runs a finished job again, as a new job."""

import json
from typing import TYPE_CHECKING, NamedTuple

from ..api import facts, names
from ..api.values import Json, time_of
from ..kube import job_builder
from ..kube.errors import ApiError
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS
from ..views.jobs import lineage, owner_name
from ..views.objects import read_object, short_name
from . import ActionError
from .copies import copy_of, mark_as_rerun
from .trigger import set_variables
from .writes import create_job, patch_object

if TYPE_CHECKING:
    from ..kube.client import Client


class Rerun(NamedTuple):
    """The result of running a job again."""

    job: Json  # the new job
    # Why the old job could not be annotated. The jobs that name it in `after` then do not see the rerun.
    link_error: ApiError | None


async def rerun_job(client: "Client", namespace: str, job: Json, *, dry_run: bool) -> Rerun:
    """Creates a new job that repeats a finished job, and names the new job in an annotation on the old job.

    A schedule's job is built anew from the schedule's present template, as a backfill (a run for a past time). A job
    of a task or of an alert is refused, and any other job is copied.
    """
    if not facts.is_finished(job):
        raise ActionError(f"{job['metadata']['name']} has not finished; wait for it or cancel it first")
    manifest = await _new_manifest(client, namespace, job)
    mark_as_rerun(manifest, job)
    created = await create_job(client, manifest, dry_run=dry_run)
    # The jobs that name the old job in `after` follow this annotation, and take the rerun's result in place of its own.
    link = {"uid": job["metadata"]["uid"], "annotations": {names.RERUN_AS_ANNOTATION: created["metadata"]["name"]}}
    try:
        await patch_object(client, namespace, JOBS, job["metadata"]["name"], {"metadata": link}, dry_run=dry_run)
    except ApiError as error:
        if error.status != 404:
            return Rerun(created, error)
    return Rerun(created, None)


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
