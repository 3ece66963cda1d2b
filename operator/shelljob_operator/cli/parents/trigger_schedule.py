"""Does the work of `shelljob trigger` for a schedule: starts its manual run or its backfills, and shows the outcome."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import click

from ...actions import trigger
from ...actions.backfill_range import ticks_between
from ...actions.self_service import advice_on_runner_role, create_or_request
from ...api import facts
from ...api.run_limits import MOST_REQUESTED_RUNS
from ...api.values import Json
from ...kube.errors import ApiError
from ...kube.resources import SCHEDULES
from ...views.jobs import exit_code
from ..output.terminal import CommandError, local_time, say
from ..parsing.assignments import parse_inputs, parse_parameters, parse_variables
from ..parsing.times import parse_date_time, parse_day
from ..session import Session, report_disconnect
from ..watching.interrupts import Interrupts


class RunOptions(NamedTuple):
    """The options of `trigger` that make a schedule's run differ from its template, as they were typed."""

    env: tuple[str, ...]
    run_type: int | None
    scheduled_time: tuple[str, ...]
    ignore_blackouts: bool
    input: tuple[str, ...]
    parameter: tuple[str, ...]
    first_day: str | None
    last_day: str | None


async def trigger_schedule(
    session: Session, name: str, options: RunOptions, follow: bool, output_format: str | None
) -> int:
    """Starts a manual run or backfills of the named schedule, and returns the exit code."""
    if (options.first_day is None) != (options.last_day is None) or (options.first_day and options.scheduled_time):
        raise click.UsageError("give --from together with --to, and without --scheduled-time")
    try:
        schedule = await session.read(SCHEDULES, name)
    except ApiError as error:
        if error.status == 403 and error.is_access_denied:
            raise CommandError(f"{error.message}; {advice_on_runner_role(session.namespace)}") from error
        raise
    manifests = _build_jobs(await trigger.read_chain(session.client, schedule), options)
    start = partial(
        create_or_request,
        session.client,
        schedule=schedule,
        obstacle=_beyond_a_request(options, len(manifests)),
        dry_run=session.dry_run,
        on_disconnect=report_disconnect,
    )
    if follow and not session.dry_run:
        return await _start_and_follow(session, start, manifests, output_format)
    for manifest in manifests:
        session.print_outcome(await start(manifest), output_format, "created")
    return 0


def _build_jobs(chain: list[Json], options: RunOptions) -> list[Json]:
    """Returns the jobs for a schedule's manual run or backfills, and warns if `runAfter` has no inputs for a job."""
    runs = trigger.build_runs(
        chain,
        backfill_times=_backfill_times(chain, options),
        run_type=options.run_type,
        given_inputs=parse_inputs(options.input),
        given_parameters=parse_parameters(options.parameter),
        ignore_blackouts=options.ignore_blackouts,
    )
    if options.first_day:
        say(f"{len(runs)} {'tick' if len(runs) == 1 else 'ticks'} from {options.first_day} to {options.last_day}")
    for run in runs:
        upstream = run.upstream_without_outputs
        if upstream and not options.input:
            when = local_time(run.scheduled_time, with_zone=True)
            say(f"{upstream} has no outputs on record for {when}; give them with --input", "yellow")
        trigger.set_variables(run.job, parse_variables(options.env))
    return [run.job for run in runs]


def _backfill_times(chain: list[Json], options: RunOptions) -> list[float]:
    """Returns the ticks between --from and --to, or the distinct times given with --scheduled-time.

    Both are read in the zone that gives the schedule's runs their dates. Raises an error if a time is malformed or in
    the future, or if too many runs would wait.
    """
    dates_from = trigger.source_of_dates(chain)
    if options.first_day is not None and options.last_day is not None:
        first, last = parse_day("--from", options.first_day), parse_day("--to", options.last_day)
        return ticks_between(chain, dates_from, first, last)
    if not options.scheduled_time:
        return []
    zone = trigger.time_zone_of(dates_from)
    typed_times = {parse_date_time("--scheduled-time", text, zone): text for text in options.scheduled_time}
    trigger.check_backfill_times(chain[0], zone, typed_times)
    return list(typed_times)


def _beyond_a_request(options: RunOptions, run_count: int) -> str | None:
    """Returns the first thing on the command line that ShellRequests cannot ask for, or None."""
    is_given = {
        "-e": options.env,
        "--input": options.input,
        "--run-type": options.run_type is not None,
        "--ignore-blackouts": options.ignore_blackouts,
        f"more than {MOST_REQUESTED_RUNS} runs at a time": run_count > MOST_REQUESTED_RUNS,
    }
    return next((what for what, given in is_given.items() if given), None)


async def _start_and_follow(
    session: Session, start: Callable[[Json], Awaitable[Json]], manifests: list[Json], output_format: str | None
) -> int:
    """Starts a schedule's jobs, follows each to its end, and returns the exit code.

    The exit code is that of the first job that failed, or 1 if Ctrl-C kept a job from being created.
    """
    from ..watching.following import follow_job  # loads pydantic

    with Interrupts(session) as interrupts:
        jobs = []
        for manifest in manifests:
            if not interrupts.count:
                jobs.append(await start(manifest))
                say(f"created shelljob/{jobs[-1]['metadata']['name']}")
        if any(map(facts.request_name, jobs)):
            say("this is a requested run, which goes on even if you press Ctrl-C")
            interrupts.end_the_command_on_interrupt()
        else:
            interrupts.cancel_on_interrupt(lambda: jobs)
        codes = [exit_code(await follow_job(session, job, interrupts, output_format)) for job in jobs]
    if failures := [code for code in codes if code]:
        return failures[0]
    return 0 if len(jobs) == len(manifests) else 1
