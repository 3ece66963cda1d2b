"""Follows a task that `shelljob run` has applied, until the task's current revision has a result.

A revision is a hash of the task's work. A revision that has already succeeded is not run again, and a revision that had
failed before this command is tried again.
"""

from ...actions.trigger import request_run
from ...api.values import Json
from ...kube.resources import TASKS
from ...views.jobs import exit_code
from ...views.watch import ObjectWatch
from ..output.terminal import CommandError, print_object, say
from ..session import Session, report_disconnect
from ..watching.tasks import TaskWithJob, await_current_job, await_requested_job, follow_task_job


async def run_applied_task(session: Session, task: Json, output_format: str | None, detach: bool) -> int:
    """Follows a task that has just been applied to the result of its current revision, and returns the exit code.

    A revision that has succeeded is not run again. A revision that had failed before this command is tried again.
    """
    earlier_job = task.get("status", {}).get("lastJob")  # the status is still that from before the apply
    async with session.watch(TASKS, task) as watch:
        task, job = await await_current_job(session, watch, earlier_job)
        status = task["status"]
        if job is None and status.get("result") == "Succeeded":
            say(f"revision {status['revision']} has succeeded already", "green")
            if status.get("message"):
                say(status["message"], "yellow")
            if output_format:
                print_object(task, output_format)
            return 0
        if job is None and "result" in status and status.get("lastJob") != earlier_job:  # its new job is gone already
            say(f"Failed: {status.get('message')}", "red")
            return 1
        if job is None:
            job = await _request_another_try(session, watch)
        if detach:
            print_object(job, output_format, "created")
            return 0
        while True:
            finished = await follow_task_job(session, job, output_format)
            code = exit_code(finished)
            if code == 0 or finished["status"].get("reason") == "Cancelled":
                return code
            # The failed job may have been made from the previous template, with less memory, say. The task then
            # tries again by itself.
            task, job = await _await_next_job(session, task["metadata"]["name"], finished["metadata"]["name"])
            if job is None:
                return 0 if task["status"].get("result") == "Succeeded" else code


async def _await_next_job(session: Session, task_name: str, failed_job: str) -> TaskWithJob:
    """Waits until a task has a job other than `failed_job`, or will make none. Returns the task, and any such job."""
    # The task is read afresh, because the caller's watch may not yet have reported the failed job at all.
    task = await session.read(TASKS, task_name)
    async with session.watch(TASKS, task) as watch:
        return await await_current_job(session, watch, failed_job)


async def _request_another_try(session: Session, watch: ObjectWatch) -> Json:
    """Asks the operator to run the watched task, whose current work has not succeeded, and returns the new job."""
    if watch.body["spec"].get("suspend"):
        raise CommandError("the task is suspended, and its revision has not succeeded; unset spec.suspend")
    say(f"revision {watch.status['revision']} has not succeeded ({watch.status['reason']}); running it")
    name = watch.body["metadata"]["name"]
    task, request_id = await request_run(
        session.client, session.namespace, TASKS, name, dry_run=session.dry_run, on_disconnect=report_disconnect
    )
    return await await_requested_job(session, task, request_id)
