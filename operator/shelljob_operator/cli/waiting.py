"""`shelljob wait`."""

import asyncio
from collections.abc import Sequence

from ..api.values import Json, seconds_of
from ..kube.resources import JOBS, SCHEDULES, TASKS
from .group import DELETED, Group
from .parents import present_runs
from .results import exit_code, finished
from .session import Session, short_name
from .terminal import Failure, say, show
from .tracker import Tracker

_TIMED_OUT = 124  # as timeout(1)


async def wait(
    session: Session, given: Sequence[str], selector: str | None, timeout: str | None, output: str | None
) -> int:
    try:
        seconds = None if timeout is None else seconds_of(timeout)
    except ValueError as error:
        raise Failure(f"--timeout: {error}") from error
    waiter = _Waiter(session, seconds, output)
    try:
        if selector:
            await waiter.for_group(selector)
        # All are read first, so that a typo shows at once, and no job expires while another is waited for.
        for body in [body for name in given for body in await _stood_for(session, name)]:
            await waiter.for_one(body)
    except TimeoutError:
        say(f"gave up after {timeout}: {waiter.awaited} has not finished", "red")
        return _TIMED_OUT
    return waiter.code


async def _stood_for(session: Session, name: str) -> list[Json]:
    resource = session.kind_of(name, JOBS, SCHEDULES, TASKS)
    if resource is not SCHEDULES:
        return [await session.get(resource, name)]
    schedule, jobs = await present_runs(session, SCHEDULES, name)
    if not jobs and "lastResult" not in schedule.get("status", {}):
        raise Failure(f"{name} has not run yet; start a run with `shelljob trigger {name}`")
    return [{"kind": JOBS.kind} | job for job in jobs] or [schedule]


class _Waiter:
    def __init__(self, session: Session, seconds: float | None, output: str | None) -> None:
        self.code = 0
        self.awaited = ""
        self._session = session
        self._deadline = None if seconds is None else asyncio.get_running_loop().time() + seconds
        self._output = output

    async def for_group(self, selector: str) -> None:
        group = Group(self._session, selector, whole=self._output in ("json", "yaml"))
        await group.read()
        try:
            async with group, asyncio.timeout_at(self._deadline):
                await group.until(lambda: not group.unfinished)
        finally:
            for key, job in group.latest.items():
                if key in group.unfinished:
                    self.awaited = self.awaited or job["metadata"]["name"]
                else:
                    self._report_job(job)

    async def for_one(self, body: Json) -> None:
        self.awaited = body["metadata"]["name"]
        if body["kind"] == SCHEDULES.kind:  # whose last job is no longer kept
            self._report_parent(body, body["status"]["lastResult"])
        elif body["kind"] == TASKS.kind:
            from .tasks import await_result

            self.awaited = f"{short_name(TASKS)}/{self.awaited}"
            task = await await_result(self._session, body, self._deadline)
            self._report_parent(task, task["status"]["result"])
        else:
            async with Tracker(self._session, JOBS, body) as tracker, asyncio.timeout_at(self._deadline):
                if not await tracker.until(lambda: finished(tracker.body)):
                    raise Failure(f"{self.awaited} was deleted before its result could be read")
            self._report_job(tracker.body)

    def _report_job(self, job: Json) -> None:
        status = job["status"]
        if status["phase"] == DELETED:
            say(f"{job['metadata']['name']}: {status['message']}", "red")
            self.code = self.code or Failure.exit_code
        else:
            show(job, self._output, f"{status['phase']} ({status.get('reason')}), exit code {status.get('exitCode')}")
            self.code = self.code or exit_code(job)

    def _report_parent(self, parent: Json, result: str) -> None:
        show(parent, self._output, ": ".join(filter(None, (result, parent["status"].get("message")))))
        self.code = self.code or int(result != "Succeeded")
