"""Starts a run of a schedule or a task by hand, or has an alert send a test message.

For a schedule the caller builds the jobs with `build_runs` and creates them with `writes.create_job`. Only the
operator creates the jobs of a task or an alert, so for these `request_run` asks it to.
"""

import json
import time
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, NamedTuple

from ..api import inputs, names
from ..api.run_limits import MOST_WAITING_RUNS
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
    from zoneinfo import ZoneInfo

    name = time_zone_name(schedule)
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise ActionError(f"the schedule's timeZone {name!r} is unknown") from error


def check_backfill_times(schedule: Json, typed_times: Mapping[float, str]) -> None:
    """Raises ActionError if a backfill's time is in the future, or if too many of the schedule's runs would wait.

    `typed_times` maps each time to the text that the person wrote for it, which the message quotes.
    """
    latest = max(typed_times)
    if latest > time.time():
        raise ActionError(f"--scheduled-time: {typed_times[latest]} in {time_zone_name(schedule)} is still to come")
    if len(typed_times) + len(schedule.get("status", {}).get("waiting", ())) > MOST_WAITING_RUNS:
        raise ActionError(f"--scheduled-time: at most {MOST_WAITING_RUNS} runs may wait; give fewer at a time")


async def build_runs(
    client: "Client",
    namespace: str,
    schedule: Json,
    *,
    backfill_times: Sequence[float],
    run_type: int | None,
    given_inputs: inputs.Inputs,
    ignore_blackouts: bool,
) -> list[NewRun]:
    """Builds the jobs for a schedule's backfills, oldest first, or for one manual run if no past times are given.

    If the schedule has `runAfter`, each job gets the outputs of the followed schedule as its inputs. A manual run gets
    the latest outputs. A backfill gets only the outputs for its own time. `given_inputs` override those outputs.
    """
    is_backfill = bool(backfill_times)
    scheduled_times = sorted(backfill_times) or [time.time()]
    upstream_name = schedule["spec"].get("runAfter", {}).get("cronJobName")
    upstream = await client.get(SCHEDULES, namespace, upstream_name) if upstream_name else None
    upstream_has_successes = bool(upstream and upstream.get("status", {}).get("successes"))
    runs = []
    for scheduled_time in scheduled_times:
        job = job_builder.build_requested_job(
            schedule, "Backfill" if is_backfill else "Manual", scheduled_time, run_type
        )
        success = inputs.last_success(upstream, scheduled_time if is_backfill else None) if upstream else None
        handed_on = inputs.from_outputs(success.get("outputs"), success.get("lostOutputs")) if success else {}
        job["metadata"]["annotations"] |= inputs.to_annotation(inputs.override(handed_on, given_inputs))
        if success and "job" in success:
            job["metadata"]["annotations"][names.FOLLOWS_ANNOTATION] = success["job"]
        if ignore_blackouts:
            job["spec"].pop("blackouts", None)
        lacks_outputs = upstream_has_successes and not success
        runs.append(NewRun(job, scheduled_time, upstream_name if lacks_outputs else None))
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
