"""Stops and resumes jobs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from ..api import names
from ..api.values import Json
from ..kube.resources import JOBS, TASKS, ApiError
from .results import finished, owner
from .session import Session
from .terminal import Failure

TASK_TRIES_AGAIN = (
    "it had not begun, so its task will try again if the revision is still owed; set the task's spec.suspend to hold it"
)
_AT_ONCE = 16


async def each(
    session: Session,
    objects: list[Json],
    output: str | None,
    act: Callable[[Json], Awaitable[tuple[Json, str]]],
    at_once: int = _AT_ONCE,
) -> int:
    """One object's failure does not keep the others from being acted on."""
    places = asyncio.Semaphore(at_once)

    async def one(body: Json) -> tuple[Json, str] | Failure:
        async with places:
            try:
                return await act(body)
            except ApiError as error:
                return Failure(session.explain(error))
            except Failure as failure:
                return failure

    code, tasks = 0, [asyncio.create_task(one(body)) for body in objects]
    tasks.reverse()
    while tasks:  # each is let go once it has been shown
        if isinstance(result := await tasks.pop(), Failure):
            result.show()
            code = result.exit_code
        else:
            session.show(result[0], output, result[1])
    return code


def _unless_finished(job: Json, done: str) -> tuple[Json, str]:
    return job, f"had already finished: {job['status']['phase']}" if finished(job) else done


async def cancel_one(session: Session, job: Json, *, force: bool) -> Json:
    patch: Json = {"spec": {"cancel": True}}
    if force:
        patch["spec"]["graceTimeout"] = 0
        if grace := (await session.whole(job))["spec"].get("graceTimeout"):
            patch["metadata"] = {"annotations": {names.GRACE_ANNOTATION: str(grace)}}
    return await session.patch(JOBS, job, patch)


async def cancel_all(session: Session, jobs: list[Json], force: bool) -> None:
    """In order, so that each waiter is cancelled before those ahead of it have made way."""
    left = iter(jobs)
    errors: list[ApiError] = []

    async def work() -> None:
        for job in left:
            try:
                await cancel_one(session, job, force=force)
            except ApiError as error:
                if error.status != 404:
                    errors.append(error)
                    return

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    if errors:
        raise errors[0]


async def cancel(session: Session, given: Sequence[str], selector: str | None, output: str | None, force: bool) -> int:
    async def act(job: Json) -> tuple[Json, str]:
        job = await cancel_one(session, job, force=force)
        has_begun = job.get("status", {}).get("begun") or job.get("status", {}).get("startTime")
        return _unless_finished(
            job, f"cancelled; {TASK_TRIES_AGAIN}" if owner(job, TASKS) and not has_begun else "cancelled"
        )

    return await each(session, await session.unfinished_jobs(given, selector), output, act)


async def set_suspend(
    session: Session, given: Sequence[str], selector: str | None, output: str | None, on: bool
) -> int:
    async def act(job: Json) -> tuple[Json, str]:
        return _unless_finished(
            await session.patch(JOBS, job, {"spec": {"suspend": on}}), "suspended" if on else "resumed"
        )

    return await each(session, await session.unfinished_jobs(given, selector), output, act)
