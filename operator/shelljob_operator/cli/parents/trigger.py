"""Does the work of `shelljob trigger`: starts a run of a schedule or task, or tests an alert, and shows the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import click

from ...actions.trigger import build_runs, check_backfill_times, request_run, set_variables, time_zone_of
from ...actions.writes import create_job
from ...api.values import Json
from ...kube.resources import ALERTS, SCHEDULES, TASKS
from ...views.jobs import exit_code
from ...views.objects import resource_of
from ..output.terminal import CommandError, local_time, say
from ..parsing.assignments import parse_inputs, parse_variables
from ..parsing.times import parse_date_time
from ..session import Session, report_disconnect
from ..watching.interrupts import Interrupts


class RunOptions(NamedTuple):
    """The options of `trigger` that make a schedule's run differ from its template, as they were typed."""

    env: tuple[str, ...]
    run_type: int | None
    scheduled_time: tuple[str, ...]
    ignore_blackouts: bool
    input: tuple[str, ...] = ()


async def trigger(session: Session, name: str, options: RunOptions, follow: bool, output_format: str | None) -> int:
    """Starts a run of the named schedule or task, or has the named alert send a test message. Returns the exit code."""
    resource = resource_of(name, SCHEDULES, TASKS, ALERTS)
    if resource is SCHEDULES:
        manifests = await _build_jobs(session, await session.read(SCHEDULES, name), options)
        return await _create_jobs(session, manifests, follow, output_format)
    if any(options) or options.run_type is not None:  # a run type of 0 counts as given
        raise click.UsageError("-e, --input, --run-type, --scheduled-time and --ignore-blackouts are for schedules")
    parent, request_id = await request_run(
        session.client, session.namespace, resource, name, dry_run=session.dry_run, on_disconnect=report_disconnect
    )
    if session.dry_run:
        session.print_outcome(parent, output_format, "triggered")
        return 0
    if resource is ALERTS:
        return await _await_test_message(session, parent, request_id, output_format)
    return await _await_task_run(session, parent, request_id, follow, output_format)


async def _build_jobs(session: Session, schedule: Json, options: RunOptions) -> list[Json]:
    """Returns the jobs for a schedule's manual run or backfills, and warns if `runAfter` has no inputs for a job."""
    runs = await build_runs(
        session.client,
        session.namespace,
        schedule,
        backfill_times=_parse_backfill_times(schedule, options.scheduled_time),
        run_type=options.run_type,
        given_inputs=parse_inputs(options.input),
        ignore_blackouts=options.ignore_blackouts,
    )
    for run in runs:
        upstream = run.upstream_without_outputs
        if upstream and not options.input:
            when = local_time(run.scheduled_time, with_zone=True)
            say(f"{upstream} has no outputs on record for {when}; give them with --input", "yellow")
        set_variables(run.job, parse_variables(options.env))
    return [run.job for run in runs]


def _parse_backfill_times(schedule: Json, texts: Sequence[str]) -> list[float]:
    """Returns the distinct times given with --scheduled-time, read in the schedule's time zone.

    Raises an error if a time is malformed or in the future, or if too many runs would wait.
    """
    if not texts:
        return []
    zone = time_zone_of(schedule)
    typed_times = {parse_date_time("--scheduled-time", text, zone): text for text in texts}
    check_backfill_times(schedule, typed_times)
    return list(typed_times)


async def _create_jobs(session: Session, manifests: list[Json], follow: bool, output_format: str | None) -> int:
    """Creates a schedule's jobs, and with `follow` follows each to its end. Returns the exit code.

    The exit code is that of the first followed job that failed, or 1 if Ctrl-C kept a job from being created.
    """
    if session.dry_run or not follow:
        for manifest in manifests:
            job = await create_job(session.client, manifest, dry_run=session.dry_run)
            session.print_outcome(job, output_format, "created")
        return 0
    from ..watching.following import follow_job  # loads pydantic

    with Interrupts(session) as interrupts:
        jobs = []
        for manifest in manifests:
            if not interrupts.count:
                jobs.append(await create_job(session.client, manifest, dry_run=False))
        for job in jobs:
            say(f"created shelljob/{job['metadata']['name']}")
        interrupts.cancel_on_interrupt(lambda: jobs)
        codes = [exit_code(await follow_job(session, job, interrupts, output_format)) for job in jobs]
    if failures := [code for code in codes if code]:
        return failures[0]
    return 0 if len(jobs) == len(manifests) else 1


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
