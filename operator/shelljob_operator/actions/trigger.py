"""Starts a run of a schedule or a task by hand, or has an alert send a test message.

For a schedule the caller builds the jobs with `build_runs` and starts them with `self_service.create_or_request`.
Only the operator creates the jobs of a task or an alert, so for these `request_run` asks it to.
"""

import json
import time
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, NamedTuple

from ..api import facts, inputs, names, parameters
from ..api.dates import zone_of
from ..api.run_limits import LONGEST_CHAIN, MOST_WAITING_RUNS
from ..api.values import Json
from ..kube import job_builder
from ..kube.resources import SCHEDULES, Resource
from ..views.parents import time_zone_name
from ..views.watch import OnDisconnect
from . import ActionError
from .requests import new_request_id, send_request
from .variables import env_with_values

if TYPE_CHECKING:
    from ..kube.client import Client


class NewRun(NamedTuple):
    """A manual run or a backfill of a schedule, which has been built but not yet created."""

    job: Json
    scheduled_time: float
    # The schedule in `runAfter`, if that schedule has successful runs on record but none for this run's time.
    upstream_without_outputs: str | None


class RequestedRun(NamedTuple):
    """A request for a task's run or an alert's test message, which the operator has seen."""

    parent: Json
    request_id: str  # the parent's status and the job's run-now annotation repeat this value


async def request_run(
    client: "Client", namespace: str, resource: Resource, name: str, *, dry_run: bool, on_disconnect: OnDisconnect
) -> RequestedRun:
    """Asks the operator to run a task or to test an alert, and waits until the operator has seen the request."""
    request_id = new_request_id()
    parent = await send_request(
        client,
        namespace,
        resource,
        name,
        names.RUN_NOW_ANNOTATION,
        request_id,
        dry_run=dry_run,
        on_disconnect=on_disconnect,
    )
    return RequestedRun(parent, request_id)


def time_zone_of(schedule: Json) -> tzinfo:
    """Returns the schedule's time zone, or raises ActionError if this machine does not know that zone."""
    name = time_zone_name(schedule)
    if not (zone := zone_of(name)):
        raise ActionError(f"the schedule's timeZone {name!r} is unknown")
    return zone


def check_backfill_times(schedule: Json, zone: tzinfo, typed_times: Mapping[float, str]) -> None:
    """Raises ActionError if a backfill's time is in the future, or if too many of the schedule's runs would wait.

    `typed_times` maps each time to the text that the person wrote for it, which the message quotes.
    """
    latest = max(typed_times)
    if latest > time.time():
        raise ActionError(f"--scheduled-time: {typed_times[latest]} in {zone} is still to come")
    if len(typed_times) + len(schedule.get("status", {}).get("waiting", ())) > MOST_WAITING_RUNS:
        raise ActionError(f"--scheduled-time: at most {MOST_WAITING_RUNS} runs may wait; give fewer at a time")


async def read_chain(client: "Client", schedule: Json) -> list[Json]:
    """Returns the schedule, followed by the one that it follows through `runAfter`, and so on as far as they exist."""
    chain = [schedule]
    while len(chain) < LONGEST_CHAIN and (name := next(iter(facts.followed_schedules(chain[-1])), None)):
        if not (followed := await client.get(SCHEDULES, schedule["metadata"]["namespace"], name)):
            break
        chain.append(followed)
    return chain


def source_of_dates(chain: Sequence[Json]) -> Json:
    """Returns the schedule whose time zone and holidays give the dates of the chain's first schedule."""
    return next((schedule for schedule in chain if not facts.takes_dates_from(schedule)), chain[-1])


def check_parameters(schedule: Json, given: Mapping[str, str]) -> None:
    """Raises ActionError if a parameter is unknown, has a bad value, or is required and not given."""
    try:
        parameters.check_values(schedule["spec"].get("parameters", ()), given)
    except ValueError as error:
        raise ActionError(str(error)) from error


def build_runs(
    chain: Sequence[Json],
    *,
    backfill_times: Sequence[float],
    run_type: int | None,
    given_inputs: inputs.Inputs,
    given_parameters: Mapping[str, str],
    ignore_blackouts: bool,
) -> list[NewRun]:
    """Builds the jobs for a schedule's backfills, oldest first, or for one manual run if no past times are given.

    `chain` comes from `read_chain`. A follower's jobs get the outputs of the followed schedule as their inputs: a
    manual run the latest, and a backfill only those for its own time. `given_inputs` override those outputs.
    """
    schedule, upstream = chain[0], chain[1] if len(chain) > 1 else None
    check_parameters(schedule, given_parameters)
    runs = []
    for scheduled_time in sorted(backfill_times) or [time.time()]:
        job = job_builder.build_requested_job(
            schedule,
            "Backfill" if backfill_times else "Manual",
            scheduled_time,
            run_type,
            parameters=given_parameters,
            dates_from=source_of_dates(chain),
        )
        has_outputs = job_builder.add_inputs(job, upstream, scheduled_time if backfill_times else None, given_inputs)
        if ignore_blackouts:
            job["spec"].pop("blackouts", None)
        lacking = upstream if upstream and upstream.get("status", {}).get("successes") and not has_outputs else None
        runs.append(NewRun(job, scheduled_time, lacking["metadata"]["name"] if lacking else None))
    return runs


def set_variables(job: Json, values: dict[str, str]) -> None:
    """Sets variables in the manifest of a schedule's job, and refuses any name that the template's `env` lacks.

    The values are also recorded in an annotation, from which a rerun gets them.
    """
    env = job["spec"].get("env", [])
    known = [entry["name"] for entry in env]
    if unknown := [name for name in values if name not in known]:
        raise ActionError(
            f"-e {unknown[0]}: the template's env has no such variable; it has {', '.join(known) or 'none'}"
        )
    if values:
        job["spec"]["env"] = env_with_values(env, values)
        job["metadata"]["annotations"][names.ENV_ANNOTATION] = json.dumps(values)
