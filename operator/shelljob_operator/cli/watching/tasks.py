"""Waits for the job and the result of a task's current revision, and never accepts those of an earlier revision.

A revision is a hash of the task's work. The task's status is current once it reflects the spec and ConfigMaps as they
are stored now.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from ...actions.cancel import TASK_MAY_TRY_AGAIN
from ...api import facts, names
from ...api.values import Json
from ...core import revision
from ...kube.resources import CONFIG_MAPS, JOBS, TASKS
from ...views.parents import unfinished_runs
from ...views.watch import ObjectWatch
from ..output.terminal import CommandError, say
from ..session import Session
from .following import follow_job
from .interrupts import Interrupts

_POLL_SECONDS = 2  # between reads of a task's ConfigMaps, which are not watched
_UNREMARKABLE_REASONS = ("Running", "Succeeded", "Failed", "Settling", None)  # not printed while a task is waited for


class TaskWithJob(NamedTuple):
    """A task whose status reflects its latest spec, with the job that runs that spec's work, if there is one."""

    task: Json
    job: Json | None


async def await_task_result(session: Session, task: Json, deadline: float | None) -> Json:
    """Waits until the task's current revision has a result, and returns the task.

    Raises TimeoutError at `deadline`, which is a time on the event loop's clock.
    """

    async def has_result(status: Json) -> bool:
        return "result" in status

    if "result" in task.get("status", {}) and await _is_status_current(session, task):
        return task  # even if the deadline has passed already
    async with session.watch(TASKS, task) as watch, asyncio.timeout_at(deadline):
        return await _await_current_status(session, watch, has_result)


async def await_current_job(session: Session, watch: ObjectWatch, ignored_job: str | None = None) -> TaskWithJob:
    """Waits until the watched task has a job for its current revision, and returns the task and that job.

    The job named `ignored_job` does not count. The returned job is None if none will come: the task has its result
    already, is suspended, or was restored from a backup.
    """
    job: Json | None = None

    async def find_job(status: Json) -> bool:
        """Sets `job` to the job of the status's revision, if there is one, and returns whether the wait is over."""
        nonlocal job
        has_result = "result" in status
        candidates = [status.get("lastJob")] if has_result else [run["name"] for run in status.get("active", ())]
        for name in candidates:
            job = await session.client.get(JOBS, session.namespace, name) if name not in (None, ignored_job) else None
            if job and job["metadata"]["annotations"].get(names.REVISION_ANNOTATION) == status["revision"]:
                return True
        job = None
        return has_result or status.get("reason") in ("Restored", "Suspended")

    task = await _await_current_status(session, watch, find_job)
    return TaskWithJob(task, job)


async def await_requested_job(session: Session, task: Json, request_id: str) -> Json:
    """Waits until the operator has created the job for a run-now request to a task, and returns that job."""
    watch = session.watch(TASKS, task)

    def requested_run() -> Json | None:
        return next((run for run in unfinished_runs(watch.body) if run.get("request") == request_id), None)

    def is_created_or_refused() -> bool:
        run = requested_run()  # None once the run has finished
        return bool(run is None or run.get("created") or watch.status.get("refusal"))

    async with watch:
        await watch.until(is_created_or_refused)
        name = (requested_run() or {}).get("name") or watch.status.get("lastJob")
        job = await session.client.get(JOBS, session.namespace, name) if name else None
    if not job or job["metadata"]["annotations"].get(names.RUN_NOW_ANNOTATION) != request_id:
        raise CommandError(f"the run has no job: {watch.status.get('message')}")
    return job


async def follow_task_job(session: Session, job: Json, output_format: str | None) -> Json:
    """Follows a task's job to its end, cancels it on Ctrl-C, and returns the finished job."""
    with Interrupts(session) as interrupts:
        say(f"following shelljob/{job['metadata']['name']}")
        interrupts.cancel_on_interrupt(lambda: [job])
        finished = await follow_job(session, job, interrupts, output_format)
    if finished["status"].get("reason") == "Cancelled" and not finished["status"].get("begun"):
        say(TASK_MAY_TRY_AGAIN, "yellow")
    return finished


async def _await_current_status(
    session: Session, watch: ObjectWatch, condition: Callable[[Json], Awaitable[object]]
) -> Json:
    """Waits until the watched task's status reflects its latest spec and meets `condition`, and returns the task.

    Meanwhile this prints each new reason for which the task is held up.
    """
    reported_reason = None
    while True:
        task, status = watch.body, watch.status
        if await _is_status_current(session, task) and await condition(status):
            return task
        if status.get("reason") not in (reported_reason, *_UNREMARKABLE_REASONS):
            say(f"{status['reason']}: {status.get('message')}", "yellow")
        reported_reason = status.get("reason")
        await watch.until(lambda: watch.body is not task, _POLL_SECONDS)  # noqa: B023
        if watch.is_deleted:
            raise CommandError(f"task {task['metadata']['name']} was deleted before it had a result")


async def _is_status_current(session: Session, task: Json) -> bool:
    """Returns whether a task's status is about its spec and ConfigMaps as stored now. An invalid task is an error."""
    if facts.has_observed_spec(task) and task["status"].get("reason") == "Invalid":
        raise CommandError(f"task {task['metadata']['name']} is invalid: {task['status'].get('message')}")
    return await revision.is_current(task, partial(session.client.get, CONFIG_MAPS, session.namespace))
