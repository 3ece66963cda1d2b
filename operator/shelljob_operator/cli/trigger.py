"""`shelljob trigger`."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

import click

from shelljob_sidecar.protocol import outputs

from ..api import inputs, names
from ..api.values import Json
from ..kube import children
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS
from . import times
from .asking import ask, nonce
from .control import cancel_all
from .interrupts import Interrupts
from .results import exit_code
from .session import Session
from .terminal import Failure, say
from .tracker import Tracker
from .variables import laid_over, values_of

_MOST_BACKFILLS = 500  # as many runs as may wait


class Changes(NamedTuple):
    """What may set a schedule's run apart from its template."""

    env: tuple[str, ...]
    run_type: int | None
    scheduled_time: tuple[str, ...]
    ignore_blackouts: bool
    input: tuple[str, ...] = ()


async def trigger(session: Session, name: str, changes: Changes, follow: bool, output: str | None) -> int:
    resource = session.kind_of(name, SCHEDULES, TASKS, ALERTS)
    if resource is SCHEDULES:
        return await _run_schedule(
            session, await _jobs_for(session, await session.get(SCHEDULES, name), changes), follow, output
        )
    if any(changes) or changes.run_type is not None:
        raise click.UsageError("-e, --input, --run-type, --scheduled-time and --ignore-blackouts are for schedules")
    request = nonce()
    body = await ask(session, resource, session.target(resource, name), names.RUN_NOW_ANNOTATION, request)
    if session.dry_run:
        session.show(body, output, "triggered")
        return 0
    if resource is ALERTS:
        return await _await_test_message(session, body, request, output)
    return await _await_tasks_run(session, body, request, follow, output)


def set_variables(job: Json, values: dict[str, str]) -> None:
    env = job["spec"].get("env", [])
    known = [entry["name"] for entry in env]
    if unknown := [name for name in values if name not in known]:
        raise Failure(f"-e {unknown[0]}: the template's env has no such variable; it has {', '.join(known) or 'none'}")
    if values:
        job["spec"]["env"] = laid_over(env, values)
        job["metadata"]["annotations"][names.ENV_ANNOTATION] = json.dumps(values)


async def _jobs_for(session: Session, schedule: Json, changes: Changes) -> list[Json]:
    ticks = _ticks(schedule, changes.scheduled_time) if changes.scheduled_time else [time.time()]
    trigger = "Backfill" if changes.scheduled_time else "Manual"
    jobs = [children.requested(schedule, trigger, tick, changes.run_type) for tick in ticks]
    other, given = schedule["spec"].get("runAfter", {}).get("cronJobName"), _given_inputs(changes.input)
    upstream = await session.client.get(SCHEDULES, session.namespace, other) if other else None
    for job, tick in zip(jobs, ticks, strict=True):
        handed_on = _handed_on(upstream, tick if changes.scheduled_time else None, warn=not given) if upstream else {}
        job["metadata"]["annotations"] |= inputs.annotation(handed_on | given)
        set_variables(job, values_of(changes.env))
        if changes.ignore_blackouts:
            job["spec"].pop("blackouts", None)
    return jobs


def _given_inputs(texts: Sequence[str]) -> inputs.Inputs:
    given: inputs.Inputs = {}
    for name, equals, value in (text.partition("=") for text in texts):
        if not (equals and outputs.is_name(name)):
            raise Failure(f"--input {name}: write NAME=VALUE, with letters, digits, '_', '-' and '.' in the name")
        given[name] = value
    if sum(len(text.encode(errors="replace")) for text in texts) > outputs.LIMIT_BYTES:
        raise Failure(f"--input: like outputs, all together may take {outputs.LIMIT_BYTES} bytes")
    return given


def _handed_on(upstream: Json, tick: float | None, *, warn: bool) -> inputs.Inputs:
    """A backfill gets the outputs of its own time and never another's. A manual run gets the latest."""
    if success := inputs.last_success(upstream, tick):
        return inputs.of(success.get("outputs"), success.get("lostOutputs"))
    if warn and tick and upstream.get("status", {}).get("successes"):
        when = times.shown(tick, zone=True)
        say(f"{upstream['metadata']['name']} has no outputs on record for {when}; give them with --input", "yellow")
    return {}


def _ticks(schedule: Json, texts: Sequence[str]) -> list[float]:
    from zoneinfo import ZoneInfo

    name = schedule["spec"].get("timeZone", "UTC")
    try:
        zone = ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise Failure(f"the schedule's timeZone {name!r} is unknown") from error
    ticks = {times.date_and_time("--scheduled-time", text, zone): text for text in texts}
    if max(ticks) > time.time():
        raise Failure(f"--scheduled-time: {ticks[max(ticks)]} in {name} is still to come")
    if len(ticks) + len(schedule.get("status", {}).get("waiting", ())) > _MOST_BACKFILLS:
        raise Failure(f"--scheduled-time: at most {_MOST_BACKFILLS} runs may wait; give fewer at a time")
    return sorted(ticks)


async def _run_schedule(session: Session, wanted: list[Json], follow: bool, output: str | None) -> int:
    if session.dry_run or not follow:
        for job in wanted:
            session.show(await session.client.create(JOBS, job, **session.write_options), output, "created")
        return 0
    from . import following

    with Interrupts(session) as interrupts:
        jobs = [
            await session.client.create(JOBS, job, **session.write_options) for job in wanted if not interrupts.count
        ]
        for job in jobs:
            say(f"created shelljob/{job['metadata']['name']}")
        interrupts.obey_with(lambda force: cancel_all(session, jobs, force))
        codes = [exit_code(await following.follow(session, job, interrupts, output)) for job in jobs]
    return next(filter(None, codes), int(len(jobs) < len(wanted)))


async def _await_tasks_run(session: Session, task: Json, request: str, follow: bool, output: str | None) -> int:
    from . import tasks

    if not follow and any(run.get("request") == request for run in task["status"].get("waiting", ())):
        session.show(task, output, "triggered: the run starts when the active one has ended")
        return 0
    async with Tracker(session, TASKS, task) as tracker:
        job = await tasks.requested_job(session, tracker, request)
    if follow:
        return exit_code(await tasks.follow_job(session, job, output))
    session.show(job, output, "created")
    return 0


async def _await_test_message(session: Session, alert: Json, request: str, output: str | None) -> int:
    say("sending a test message")
    async with Tracker(session, ALERTS, alert) as tracker:
        if not await tracker.until(lambda: tracker.status.get("test", {}).get("request") == request):
            raise Failure("the alert was deleted before the test message had been tried")
    test = tracker.status["test"]
    if test["delivered"]:
        session.show(tracker.body, output, "delivered its test message")
        return 0
    say(f"the test message did not arrive: {test.get('message')}", "red")
    if output:
        session.show(tracker.body, output, "")
    return 1
