"""Does the work of `shelljob trigger`: starts a run of a schedule or task, or tests an alert, and shows the outcome."""

import click

from ...actions.trigger import request_run
from ...api.values import Json
from ...kube.resources import ALERTS, SCHEDULES, TASKS
from ...views.jobs import exit_code
from ...views.objects import resource_of
from ..output.terminal import CommandError, say
from ..session import Session, report_disconnect
from .trigger_schedule import RunOptions, trigger_schedule


async def trigger(session: Session, name: str, options: RunOptions, follow: bool, output_format: str | None) -> int:
    """Starts a run of the named schedule or task, or has the named alert send a test message. Returns the exit code."""
    resource = resource_of(name, SCHEDULES, TASKS, ALERTS)
    if resource is SCHEDULES:
        return await trigger_schedule(session, name, options, follow, output_format)
    if any(options) or options.run_type is not None:  # a run type of 0 counts as given
        raise click.UsageError(
            "-p, -e, --input, --run-type, --scheduled-time, --from, --to and --ignore-blackouts are for schedules"
        )
    parent, request_id = await request_run(
        session.client, session.namespace, resource, name, dry_run=session.dry_run, on_disconnect=report_disconnect
    )
    if session.dry_run:
        session.print_outcome(parent, output_format, "triggered")
        return 0
    if resource is ALERTS:
        return await _await_test_message(session, parent, request_id, output_format)
    return await _await_task_run(session, parent, request_id, follow, output_format)


async def _await_task_run(
    session: Session, task: Json, request_id: str, follow: bool, output_format: str | None
) -> int:
    """Waits for the job of a task's requested run, prints or follows that job, and returns the exit code.

    Without `follow` it does not wait for a run that is queued behind an active run.
    """
    from ..watching import tasks  # loads pydantic

    if not follow and any(run.get("request") == request_id for run in task["status"].get("waiting", ())):
        session.print_outcome(task, output_format, "triggered: the run starts when the active one has ended")
        return 0
    job = await tasks.await_requested_job(session, task, request_id)
    if follow:
        return exit_code(await tasks.follow_task_job(session, job, output_format))
    session.print_outcome(job, output_format, "created")
    return 0


async def _await_test_message(session: Session, alert: Json, request_id: str, output_format: str | None) -> int:
    """Waits until an alert has tried to send its test message, prints whether it arrived, and returns the exit code."""
    say("sending a test message")
    async with session.watch(ALERTS, alert) as watch:
        if not await watch.until(lambda: watch.status.get("test", {}).get("request") == request_id):
            raise CommandError("the alert was deleted before the test message had been tried")
    test = watch.status["test"]
    if test["delivered"]:
        session.print_outcome(watch.body, output_format, "delivered its test message")
        return 0
    say(f"the test message did not arrive: {test.get('message')}", "red")
    if output_format:
        session.print_outcome(watch.body, output_format, "")
    return 1
