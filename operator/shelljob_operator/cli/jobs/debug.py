"""Does the work of `shelljob debug`: creates a debug job, waits for its pod, opens a shell, and sees the job off."""

import signal
from collections.abc import Sequence

import click

from ...actions.cancel import cancel_jobs
from ...actions.debug import build_for_job, build_for_schedule, create_debug_job
from ...actions.pod_exec import check_can_exec
from ...api import facts
from ...api.values import Json
from ...kube.resources import JOBS, SCHEDULES
from ...views.groups import progress_of
from ...views.objects import none_on_api_error, resource_of
from ...views.running_pod import running_pod
from ...views.watch import ObjectWatch
from ..output.terminal import CommandError, say
from ..parsing.assignments import parse_inputs, parse_parameters
from ..session import Session
from .shell import EndSignals, Signalled, run_shell

_QUIET_SECONDS = 5  # after so long a person wonders why nothing is printed
_END_SECONDS = 10  # how long the command waits for the job to end with its shell
_COULD_NOT_RUN = (126, 127)  # the pod may have seen no shell, and would wait a minute for one


async def debug(
    session: Session,
    name: str,
    command: Sequence[str],
    parameters: Sequence[str],
    inputs: Sequence[str],
    ignore_blackouts: bool,
) -> int:
    """Opens a shell, or runs a command, in a debug job for the named job or schedule, and returns its exit code."""
    client, namespace, given_inputs = session.client, session.namespace, parse_inputs(inputs)
    manifest = await _build_manifest(session, name, parameters)
    await check_can_exec(client, namespace)
    with EndSignals() as signals:
        job = await create_debug_job(client, manifest, given_inputs, ignore_blackouts=ignore_blackouts, dry_run=False)
        say(f"created shelljob/{job['metadata']['name']} in namespace {namespace}")
        has_started, must_cancel = False, True
        try:
            async with session.watch(JOBS, job) as watch:
                await signals.interrupting(_await_pod(watch))
                has_started = True
                code = await signals.interrupting(run_shell(session, watch.body, command))
                must_cancel = code in _COULD_NOT_RUN
                if not must_cancel:
                    await signals.interrupting(_report_end(watch))
                return code
        except Signalled as signalled:
            # A person who has lost the terminal has a minute to come back with `shelljob exec`.
            must_cancel = not (has_started and signalled.number == signal.SIGHUP)
            return signalled.exit_code
        finally:
            if must_cancel:
                await cancel_jobs(client, namespace, [job], force=False)
                say(f"cancelled {job['metadata']['name']}, which is deleted once it has stopped")


async def _build_manifest(session: Session, name: str, parameters: Sequence[str]) -> Json:
    """Returns the manifest of the debug job, and warns if it stands for a group, and so has no item.

    A name without a kind is tried as a job, and then as a schedule.
    """
    client, namespace = session.client, session.namespace
    resource = resource_of(name, JOBS, SCHEDULES)
    if "/" not in name and not await client.get(JOBS, namespace, name):
        schedule = await none_on_api_error(client.get(SCHEDULES, namespace, name))
        resource = SCHEDULES if schedule else JOBS
    source = await session.read(resource, name)
    if parameters and resource is JOBS:
        raise click.UsageError("-p is for a schedule; a job keeps the parameters that it had")
    is_group = facts.is_group(source if resource is JOBS else source["spec"].get("jobTemplate", {}))
    if is_group:
        progress = progress_of(source)
        example = f", such as {progress.first_failure_job}" if progress and progress.first_failure_job else ""
        say(f"{name} has forEach, and this shell has no item; to have one, name an item's job{example}", "yellow")
    if resource is JOBS:
        return await build_for_job(client, source)
    return await build_for_schedule(client, source, parse_parameters(parameters))


async def _await_pod(watch: ObjectWatch) -> None:
    """Waits until the job's pod runs, and says what holds it up. Raises CommandError if the job ends first."""
    said = None

    def has_news() -> bool:
        return bool(running_pod(watch.body) or facts.is_finished(watch.body) or _obstacle(watch.status) != said)

    is_slow = False
    while not running_pod(watch.body):
        if facts.is_finished(watch.body) or watch.is_deleted:
            raise CommandError(f"the debug job has ended before a shell could be opened: {_ending(watch.status)}")
        if (obstacle := _obstacle(watch.status)) and obstacle != said:
            say(f"{obstacle} (Ctrl-C gives up)", "yellow")
        said = obstacle
        if not await watch.until(has_news, _QUIET_SECONDS) and not (said or is_slow or watch.is_deleted):
            is_slow = True
            say("waiting for its pod to start" if watch.status else "no operator has taken the job up yet")


def _obstacle(status: Json) -> str | None:
    """Returns what keeps a job from starting, such as a lock or an image that cannot be pulled, or None."""
    is_held_up = status.get("message") and status.get("reason") != "Starting"
    return f"{status['reason']}: {status['message']}" if is_held_up else None


def _ending(status: Json) -> str:
    return str(status.get("message") or status["reason"]) if "finishTime" in status else "it was deleted"


async def _report_end(watch: ObjectWatch) -> None:
    """Waits a little for the job to end with its shell, and says whether it has."""
    name = watch.body["metadata"]["name"]
    if await watch.until(lambda: facts.is_finished(watch.body), _END_SECONDS) or watch.is_deleted:
        say(f"{name} has ended: {_ending(watch.status)}")
    else:
        say(
            f"{name} is still stopping, or has another shell; it ends by itself once no terminal has been there for "
            f"a minute. `shelljob exec {name}` goes back in, and `shelljob cancel {name}` ends it",
            "yellow",
        )
