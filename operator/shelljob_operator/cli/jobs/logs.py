"""Does the work of `shelljob logs`: finds the job that is meant, and prints its log."""

import sys

from ...api import facts
from ...api.job import ShellJob
from ...api.values import Json
from ...kube.resources import JOBS, SCHEDULES, TASKS
from ...views.objects import resource_of
from ...views.parents import read_present_jobs
from ..output.terminal import CommandError, say
from ..session import Session
from ..watching.group_log import GroupLog
from ..watching.job_log import print_job_log


async def print_logs(session: Session, name: str, follow: bool, attempt: int | None, item: str | None) -> None:
    """Prints the log of a job, or of a schedule's or task's current job, or only that of one attempt or one item."""
    job = await _find_job(session, name, follow)
    if facts.is_group(job):
        log = GroupLog(session, job, _write_to_stdout, follow=follow, attempt=attempt, only_item=item)
        pod_count = await log.print()
    elif item is not None:
        raise CommandError(f"--item: {job['metadata']['name']} has no forEach, and so no items")
    else:
        pod_count = await print_job_log(session, job, _write_to_stdout, follow=follow, attempt=attempt)
    if not pod_count:
        latest = await session.client.get(JOBS, session.namespace, job["metadata"]["name"]) if follow else None
        status = ShellJob.load(latest or job).status
        why = f"attempt {attempt} is not on record" if attempt else "nothing has started"
        raise CommandError(f"no log: {why}; the job is {status.phase} ({status.message or status.reason})")


async def _find_job(session: Session, name: str, follow: bool) -> Json:
    """Returns the named job, or for `schedule/NAME` and `task/NAME` the job whose log is to be printed.

    For a schedule or task, the choice is the newest unfinished job that has started, or else the oldest unfinished job,
    or else the last job. With `follow` and a task, this waits for the job of the task's current revision.
    """
    resource = resource_of(name, JOBS, SCHEDULES, TASKS)
    if resource is JOBS:
        return await session.read(JOBS, name)
    parent, jobs = await read_present_jobs(session.client, session.namespace, resource, name)
    if resource is TASKS and follow:
        from ..watching.tasks import await_current_job

        async with session.watch(TASKS, parent) as watch:
            current = await await_current_job(session, watch)
        jobs = [current.job] if current.job else []
    if not jobs:
        raise CommandError(f"no job of {name} is kept; see `shelljob history {name}`")
    chosen = next((job for job in reversed(jobs) if {"startTime", "group"} & set(job.get("status", ()))), jobs[0])
    say(f"the log of shelljob/{chosen['metadata']['name']}")
    return chosen


async def _write_to_stdout(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
