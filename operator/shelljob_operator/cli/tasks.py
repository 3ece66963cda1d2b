"""Follows a ShellTask to the result of its current revision, never to that of an earlier one."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from ..api import names
from ..api.values import Json
from ..core import revision
from ..kube.resources import CONFIG_MAPS, JOBS, TASKS
from .asking import ask, nonce
from .control import TASK_TRIES_AGAIN, cancel_all
from .following import follow
from .interrupts import Interrupts
from .results import exit_code, runs_of
from .session import Session
from .terminal import Failure, say, show
from .tracker import Tracker

_LOOK_SECONDS = 2  # between reads of its ConfigMaps, which are not watched
_QUIET = ("Running", "Succeeded", "Failed", "Settling", None)


async def _is_current(session: Session, task: Json) -> bool:
    status = task.get("status", {})
    if status.get("observedGeneration") != task["metadata"]["generation"]:
        return False
    if status.get("reason") == "Invalid":
        raise Failure(f"task {task['metadata']['name']} is invalid: {status.get('message')}")
    texts = await revision.read_config_maps(task, partial(session.client.get, CONFIG_MAPS, session.namespace))
    return bool(revision.of(task, texts) == status.get("revision"))


async def _await_current(session: Session, tracker: Tracker, reached: Callable[[Json], Awaitable[object]]) -> Json:
    """The task, once its status speaks of what is stored now and `reached(status)` is true."""
    told = None
    while True:
        task, status = tracker.body, tracker.status
        if await _is_current(session, task) and await reached(status):
            return task
        if status.get("reason") not in (told, *_QUIET):
            say(f"{status['reason']}: {status.get('message')}", "yellow")
        told = status.get("reason")
        await tracker.until(lambda: tracker.body is not task, _LOOK_SECONDS)  # noqa: B023
        if tracker.gone:
            raise Failure(f"task {task['metadata']['name']} was deleted before it had a result")


async def await_result(session: Session, task: Json, deadline: float | None) -> Json:
    async def has_result(status: Json) -> bool:
        return "result" in status

    if "result" in task.get("status", {}) and await _is_current(session, task):
        return task  # even with no time to wait
    async with Tracker(session, TASKS, task) as tracker, asyncio.timeout_at(deadline):
        return await _await_current(session, tracker, has_result)


async def current_job(session: Session, tracker: Tracker, known: str | None = None) -> tuple[Json, Json | None]:
    """The task, and the run of its current revision. That is None only if it has a result, and no job but `known`."""
    job: Json | None = None

    async def found(status: Json) -> bool:
        nonlocal job
        wanted = [status.get("lastJob")] if "result" in status else [run["name"] for run in status.get("active", ())]
        for name in wanted:
            job = await session.client.get(JOBS, session.namespace, name) if name not in (None, known) else None
            if job and job["metadata"]["annotations"].get(names.REVISION_ANNOTATION) == status["revision"]:
                return True
        job = None
        return "result" in status or status.get("reason") in ("Restored", "Suspended")

    return await _await_current(session, tracker, found), job


async def requested_job(session: Session, tracker: Tracker, request: str) -> Json:
    def run() -> Json | None:
        return next((one for one in runs_of(tracker.body) if one.get("request") == request), None)

    await tracker.until(lambda: (run() or {"created": True}).get("created") or tracker.status.get("refusal"))
    name = (run() or {}).get("name") or tracker.status.get("lastJob")
    job = await session.client.get(JOBS, session.namespace, name) if name else None
    if not job or job["metadata"]["annotations"].get(names.RUN_NOW_ANNOTATION) != request:
        raise Failure(f"the run has no job: {tracker.status.get('message')}")
    return job


async def follow_job(session: Session, job: Json, output: str | None) -> Json:
    with Interrupts(session) as interrupts:
        say(f"following shelljob/{job['metadata']['name']}")
        interrupts.obey_with(lambda force: cancel_all(session, [job], force))
        ended = await follow(session, job, interrupts, output)
    if ended["status"].get("reason") == "Cancelled" and not ended["status"].get("begun"):
        say(TASK_TRIES_AGAIN, "yellow")
    return ended


async def run_task(session: Session, task: Json, output: str | None, detach: bool) -> int:
    """`task` has just been applied, so its status is still that from before."""
    earlier = task.get("status", {}).get("lastJob")
    async with Tracker(session, TASKS, task) as tracker:
        task, job = await current_job(session, tracker, earlier)
        status = task["status"]
        if job is None and status.get("result") == "Succeeded":
            say(f"revision {status['revision']} has succeeded already", "green")
            if status.get("message"):
                say(status["message"], "yellow")
            if output:
                show(task, output)
            return 0
        if job is None and "result" in status and status.get("lastJob") != earlier:  # its job is gone already
            say(f"Failed: {status.get('message')}", "red")
            return 1
        job = job or await _try_again(session, tracker)
        if detach:
            show(job, output, "created")
            return 0
        while True:
            ended = await follow_job(session, job, output)
            if not (code := exit_code(ended)) or ended["status"].get("reason") == "Cancelled":
                return code
            # That may have been a run of the template before this one, with less memory, say.
            task, job = await _after(session, tracker, ended["metadata"]["name"])
            if job is None:
                return 0 if task["status"].get("result") == "Succeeded" else code


async def _after(session: Session, tracker: Tracker, name: str) -> tuple[Json, Json | None]:
    # The task's watch may not yet have told of that job at all.
    task = await session.get(TASKS, tracker.body["metadata"]["name"])
    async with Tracker(session, TASKS, task) as fresh:
        return await current_job(session, fresh, name)


async def _try_again(session: Session, tracker: Tracker) -> Json:
    if tracker.body["spec"].get("suspend"):
        raise Failure("the task is suspended, and its revision has not succeeded; unset spec.suspend")
    say(f"revision {tracker.status['revision']} has not succeeded ({tracker.status['reason']}); running it")
    request = nonce()
    task = await ask(session, TASKS, tracker.body, names.RUN_NOW_ANNOTATION, request)
    async with Tracker(session, TASKS, task) as asked:
        return await requested_job(session, asked, request)
