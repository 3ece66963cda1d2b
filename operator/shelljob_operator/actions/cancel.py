"""Cancels, suspends and resumes jobs."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from ..api import names
from ..api.values import Json
from ..kube.errors import ApiError
from ..kube.resources import JOBS, TASKS
from ..views.jobs import owner_name
from ..views.objects import job_with_spec, stub
from .writes import patch_object

if TYPE_CHECKING:
    from ..kube.client import Client

CONCURRENT_WRITES = 16  # how many objects are changed at a time
# The message for a person who has cancelled a task's job before that job started.
TASK_MAY_TRY_AGAIN = (
    "it had not begun, so its task will try again if the revision is still owed; set the task's spec.suspend to hold it"
)


class CancelledJob(NamedTuple):
    """The result of cancelling a job."""

    job: Json  # as stored after the write; a job that had already finished keeps its result
    task_may_try_again: bool  # the job is a task's and had not started, so the task may make another


async def cancel_job(client: "Client", namespace: str, name: str, *, force: bool, dry_run: bool) -> CancelledJob:
    """Asks the operator to stop a job for good. With `force` the script is killed without a grace period."""
    job = await _set_cancel(client, namespace, stub(namespace, JOBS, name), force=force, dry_run=dry_run)
    status = job.get("status", {})
    # `begun` is set once a hook or the script may have started.
    has_started = bool(status.get("begun") or status.get("startTime"))
    return CancelledJob(job, task_may_try_again=bool(owner_name(job, TASKS)) and not has_started)


async def cancel_jobs(client: "Client", namespace: str, jobs: list[Json], *, force: bool) -> None:
    """Cancels many jobs, skipping any that have been deleted, and then raises the first error, if there was one.

    The requests start in the order given, several at a time. That order is meant to cancel a job that waits for a lock
    before the jobs ahead of it have stopped and freed the lock.
    """
    remaining = iter(jobs)
    errors: list[ApiError] = []

    async def cancel_remaining() -> None:
        """Cancels one job after another from the shared iterator, until none is left or an error occurs."""
        for job in remaining:
            try:
                await _set_cancel(client, namespace, job, force=force, dry_run=False)
            except ApiError as error:
                if error.status != 404:
                    errors.append(error)
                    return

    await asyncio.gather(*(cancel_remaining() for _ in range(CONCURRENT_WRITES)))
    if errors:
        raise errors[0]


async def _set_cancel(client: "Client", namespace: str, job: Json, *, force: bool, dry_run: bool) -> Json:
    """Sets `spec.cancel` on a job, and with `force` a grace period of 0. Returns the job as stored.

    The earlier grace period is saved in an annotation, from which a rerun gets it back.
    """
    patch: Json = {"spec": {"cancel": True}}
    if force:
        patch["spec"]["graceTimeout"] = 0
        if grace := (await job_with_spec(client, namespace, job))["spec"].get("graceTimeout"):
            patch["metadata"] = {"annotations": {names.GRACE_ANNOTATION: str(grace)}}
    return await patch_object(client, namespace, JOBS, job["metadata"]["name"], patch, dry_run=dry_run)


async def set_suspended(client: "Client", namespace: str, name: str, suspended: bool, *, dry_run: bool) -> Json:
    """Suspends or resumes a job, and returns the job as stored."""
    return await patch_object(client, namespace, JOBS, name, {"spec": {"suspend": suspended}}, dry_run=dry_run)
