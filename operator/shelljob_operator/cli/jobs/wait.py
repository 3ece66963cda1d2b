"""Does the work of `shelljob wait`: waits for jobs, schedules and tasks, and prints their results."""

import asyncio
from collections.abc import Sequence

from ...api import facts
from ...api.values import Json, seconds_of
from ...kube.resources import JOBS, SCHEDULES, TASKS
from ...views.jobs import exit_code
from ...views.objects import resource_of, short_name
from ...views.parents import read_present_jobs
from ..output.terminal import CommandError, print_object, say
from ..session import Session
from ..watching.selected_jobs import DELETED, SelectedJobs

_TIMED_OUT = 124  # the exit code of timeout(1)
_EXPLAINED_REASONS = ("Skipped", "ItemsFailed", "ListingFailed")  # for these only the message says what happened


async def wait(
    session: Session, given: Sequence[str], selector: str | None, timeout: str | None, output_format: str | None
) -> int:
    """Waits until the named or selected objects have results, and prints those results.

    Returns the exit code of the first object that did not succeed, 124 if the timeout ran out, and otherwise 0.
    """
    try:
        seconds = None if timeout is None else seconds_of(timeout)
    except ValueError as error:
        raise CommandError(f"--timeout: {error}") from error
    results = _ResultCollector(session, seconds, output_format)
    try:
        if selector:
            await results.await_selected_jobs(selector)
        # All objects are read first, so that a typo shows at once, and no job expires while another is waited for.
        for body in [body for name in given for body in await _objects_to_await(session, name)]:
            await results.await_object(body)
    except TimeoutError:
        say(f"gave up after {timeout}: {results.awaited_name} has not finished", "red")
        return _TIMED_OUT
    return results.exit_code


async def _objects_to_await(session: Session, name: str) -> list[Json]:
    """Returns the objects to wait for under one name: a job, a task, or a schedule's unfinished jobs or last job.

    If the schedule's last job has been deleted, the schedule itself is returned, as it still has that job's result.
    """
    resource = resource_of(name, JOBS, SCHEDULES, TASKS)
    if resource is not SCHEDULES:
        return [await session.read(resource, name)]
    schedule, jobs = await read_present_jobs(session.client, session.namespace, SCHEDULES, name)
    if not jobs and "lastResult" not in schedule.get("status", {}):
        raise CommandError(f"{name} has not run yet; start a run with `shelljob trigger {name}`")
    return [{"kind": JOBS.kind} | job for job in jobs] if jobs else [schedule]


class _ResultCollector:
    """Waits for objects under one shared deadline, prints each result, and keeps the exit code of the first failure."""

    def __init__(self, session: Session, seconds: float | None, output_format: str | None) -> None:
        self.exit_code = 0
        self.awaited_name = ""  # for the message if the time runs out
        self._session = session
        self._deadline = None if seconds is None else asyncio.get_running_loop().time() + seconds
        self._output_format = output_format

    async def await_selected_jobs(self, selector: str) -> None:
        """Waits for all jobs that match a selector, and prints the results that there are, even after a timeout."""
        selected = SelectedJobs(self._session, selector, keep_whole=self._output_format in ("json", "yaml"))
        await selected.read()
        try:
            async with selected, asyncio.timeout_at(self._deadline):
                await selected.until(lambda: not selected.unfinished)
        finally:
            for original_uid, job in selected.latest.items():
                if original_uid in selected.unfinished:
                    if not self.awaited_name:
                        self.awaited_name = job["metadata"]["name"]
                else:
                    self._report_job(job)

    async def await_object(self, body: Json) -> None:
        """Waits for the result of a job or a task, and prints it. For a schedule it prints the last result at once."""
        self.awaited_name = body["metadata"]["name"]
        if body["kind"] == SCHEDULES.kind:
            self._report_parent(body, body["status"]["lastResult"])
        elif body["kind"] == TASKS.kind:
            from ..watching.tasks import await_task_result  # loads pydantic

            self.awaited_name = f"{short_name(TASKS)}/{self.awaited_name}"
            task = await await_task_result(self._session, body, self._deadline)
            self._report_parent(task, task["status"]["result"])
        else:
            async with self._session.watch(JOBS, body) as watch, asyncio.timeout_at(self._deadline):
                if not await watch.until(lambda: facts.is_finished(watch.body)):
                    raise CommandError(f"{self.awaited_name} was deleted before its result could be read")
            self._report_job(watch.body)

    def _report_job(self, job: Json) -> None:
        """Prints a job's result, and keeps its exit code if this is the first failure."""
        status = job["status"]
        if status["phase"] == DELETED:
            say(f"{job['metadata']['name']}: {status['message']}", "red")
            self._keep_first_failure(CommandError.exit_code)
        else:
            result = f"{status['phase']} ({status.get('reason')}), exit code {status.get('exitCode')}"
            if status.get("reason") in _EXPLAINED_REASONS and status.get("message"):
                result += f": {status['message']}"
            print_object(job, self._output_format, result)
            self._keep_first_failure(exit_code(job))

    def _report_parent(self, parent: Json, result: str) -> None:
        """Prints a schedule's or task's result, and keeps the exit code 1 if this is the first failure."""
        print_object(parent, self._output_format, ": ".join(filter(None, (result, parent["status"].get("message")))))
        self._keep_first_failure(0 if result == "Succeeded" else 1)

    def _keep_first_failure(self, code: int) -> None:
        """Makes `code` the command's exit code, unless an earlier object has already failed."""
        if not self.exit_code:
            self.exit_code = code
