"""Runs a finished job again, as a new job."""

import json
from typing import TYPE_CHECKING, NamedTuple

from ..api import facts, names, parameters
from ..api.values import Json, time_of
from ..kube import job_builder
from ..kube.errors import ApiError
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS
from ..views.groups import item_of
from ..views.jobs import lineage, owner_name
from ..views.objects import read_object, short_name
from ..views.watch import OnDisconnect
from . import ActionError
from .continuing import continuation_after, mark_as_continuing, read_reruns
from .copies import copy_of, mark_as_rerun
from .self_service import create_or_request
from .trigger import check_parameters, read_chain, set_variables, source_of_dates
from .writes import create_job, patch_object

if TYPE_CHECKING:
    from ..kube.client import Client


class Rerun(NamedTuple):
    """The result of running a job again."""

    job: Json  # the new job
    source: str  # the name of the job that it repeats, which for a group is the group's latest rerun
    # Why the old job could not be annotated. The jobs that name it in `after` then do not see the rerun.
    link_error: ApiError | None


async def rerun_job(
    client: "Client", namespace: str, job: Json, *, all_items: bool, dry_run: bool, on_disconnect: OnDisconnect
) -> Rerun:
    """Creates a new job that repeats a finished job, and names the new job in an annotation on the old job.

    A schedule's job is built anew from the schedule's present template, as a backfill (a run for a past time). A job
    of a task or of an alert is refused, as is an item of a group. Any other job is copied.

    A group goes on from its latest rerun, with the items that have not succeeded, or with `all_items` with every item.
    A person who may not create a schedule's job files a ShellRequest for its time and parameters.
    """
    name = job["metadata"]["name"]
    if item := item_of(job):
        raise ActionError(f"{name} is an item of the group {item.group}; use `shelljob rerun {item.group}`")
    if facts.is_debug(job):
        raise ActionError(f"{name} is a debug job; use `shelljob debug` to open another")
    series = await read_reruns(client, namespace, job) if facts.is_group(job) else [job]
    latest = series[-1]
    if not facts.is_finished(latest):
        subject = name if latest is job else f"{name} was rerun as {latest['metadata']['name']}, which"
        raise ActionError(f"{subject} has not finished; wait for it or cancel it first")
    schedule_name = owner_name(latest, SCHEDULES)
    schedule = await read_object(client, namespace, SCHEDULES, schedule_name) if schedule_name else None
    manifest = _backfill_for(await read_chain(client, schedule), latest) if schedule else _copy_for(latest)
    mark_as_rerun(manifest, latest)
    if facts.is_group(latest):
        mark_as_continuing(manifest, latest, await continuation_after(client, namespace, latest, runs_all=all_items))
    try:
        if schedule:
            obstacle = _beyond_a_request(manifest, schedule, all_items=all_items)
            created = await create_or_request(
                client, manifest, schedule, obstacle=obstacle, dry_run=dry_run, on_disconnect=on_disconnect
            )
        else:
            created = await create_job(client, manifest, dry_run=dry_run)
    except ApiError as error:
        if error.reason == "AlreadyExists" and (taken := manifest["metadata"].get("name")):
            raise ActionError(
                f"{name} was rerun as {taken}; to go on from there, use `shelljob rerun {taken}`"
            ) from error
        raise
    was_requested = names.RERUN_OF_ANNOTATION not in created["metadata"].get("annotations", {})
    errors = [await _link(client, namespace, old, created, dry_run=dry_run) for old in series if not was_requested]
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


def _beyond_a_request(manifest: Json, schedule: Json, *, all_items: bool) -> str | None:
    """Returns the part of a rerun that a ShellRequest cannot ask for, or None if a request would do the same."""
    if names.ENV_ANNOTATION in manifest["metadata"]["annotations"]:
        return "the -e values of that run"
    if manifest["spec"].get("runType") != schedule["spec"]["jobTemplate"]["spec"].get("runType"):
        return "the run type of that run"
    return "some of a group's items (--all asks for every item)" if facts.is_group(manifest) and not all_items else None


def _copy_for(job: Json) -> Json:
    """Returns a copy of a job that has no schedule. Raises ActionError for the job of a task or an alert."""
    metadata = job["metadata"]
    for resource in (TASKS, ALERTS):
        if name := owner_name(job, resource):
            parent = f"{short_name(resource)}/{name}"
            raise ActionError(f"{metadata['name']} is a run of {parent}; use `shelljob trigger {parent}`")
    copy = copy_of(job)
    if lineage(job).rerun_number and metadata.get("generateName"):  # or the name would grow with each rerun
        copy["metadata"]["generateName"] = metadata["generateName"]
    return copy


def _backfill_for(chain: list[Json], job: Json) -> Json:
    """Returns a job from its schedule's template, with the time, run type, parameters and `-e` values of `job`."""
    schedule, metadata = chain[0], job["metadata"]
    annotations = metadata.get("annotations", {})
    try:
        scheduled_time = time_of(annotations.get(names.SCHEDULED_TIME_ANNOTATION, metadata["creationTimestamp"]))
        values = {name: str(value) for name, value in json.loads(annotations.get(names.ENV_ANNOTATION, "{}")).items()}
    except (ValueError, AttributeError) as error:
        raise ActionError(f"{metadata['name']}: its annotations have been altered: {error}") from error
    given, run_type = parameters.changed_values(annotations), job["spec"].get("runType")
    check_parameters(schedule, given)  # the schedule may have changed since
    backfill = job_builder.build_requested_job(
        schedule, "Backfill", scheduled_time, run_type, parameters=given, dates_from=source_of_dates(chain)
    )
    set_variables(backfill, values)
    return backfill
