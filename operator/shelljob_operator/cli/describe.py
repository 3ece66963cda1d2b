"""`shelljob describe`."""

from collections.abc import Awaitable, Iterator
from contextlib import suppress
from typing import TypeVar

import click

from shelljob_sidecar.protocol.report import printable, without_escapes

from ..api import names
from ..api.history import Line
from ..api.values import Json, time_of
from ..kube.resources import JOBS, PODS, SCHEDULES, TASKS, ApiError, Resource
from . import times
from .results import COLOURS, owner
from .session import Session, short_name
from .terminal import paint, show
from .timeline import timeline

_RECENT_RUNS = 10
_SHOWN_RUNS = 5
_LOG_LINES = 10
_Answer = TypeVar("_Answer")


async def describe(session: Session, name: str, output: str | None) -> None:
    resource = session.kind_of(name, JOBS, SCHEDULES, TASKS)
    bare = session.target(resource, name)["metadata"]["name"]
    body = await session.client.get(resource, session.namespace, bare)
    for other in (SCHEDULES, TASKS) if bare == name else ():
        if not body and (body := await _if_allowed(session.client.get(other, session.namespace, bare))):
            resource = other
    if not body and resource is JOBS and not output and await _describe_from_history(session, bare):
        return
    body = body or await session.get(resource, name)
    if output:
        show(body, output)
    elif resource is JOBS:
        click.echo("\n".join([*job_lines(body, await _places(session, body)), *await _log_so_far(session, body)]))
    else:
        _describe_parent(resource, body)


async def _if_allowed(request: Awaitable[_Answer]) -> _Answer | None:
    """For what only adds to a description, and so must not fail it."""
    with suppress(ApiError):
        return await request
    return None


async def _describe_from_history(session: Session, job: str) -> bool:
    """Shows what a schedule or task remembers of a job that has been deleted. Returns whether one does."""
    for resource in (SCHEDULES, TASKS):
        for parent in await _if_allowed(session.client.items(resource, session.namespace)) or ():
            lines = (Line.parse(text) for text in parent.get("status", {}).get("history", ()) if f" {job} " in text)
            if line := next((one for one in lines if one.job == job), None):
                facts = {
                    short_name(resource).title(): f"{parent['metadata']['name']} ({line.trigger})",
                    "Scheduled for": times.shown(line.scheduled_time, zone=True),
                    "Phase": f"{line.result} ({line.reason})",
                    "Message": line.message,
                    "Exit code": line.exit_code,
                    "Finished": times.shown(line.time, zone=True),
                    "Duration": line.duration,
                }
                click.echo("\n".join(_facts({"metadata": {"name": job, "namespace": session.namespace}}, facts)))
                click.echo("\nThe job and its log have been deleted. This is its line in the history.")
                return True
    return False


async def _log_so_far(session: Session, job: Json) -> list[str]:
    status = job.get("status", {})
    if status.get("phase") not in ("Running", "Stopping") or "pod" not in status:
        return []

    async def read() -> bytes:
        path, limits = (
            f"{PODS.path(session.namespace, status['pod'])}/log",
            {"tailLines": _LOG_LINES, "limitBytes": 65536},
        )
        return b"".join([chunk async for chunk in session.client.chunks(path, container=names.CONTAINER, **limits)])

    lines = without_escapes(await _if_allowed(read()) or b"").decode(errors="replace").splitlines()[-_LOG_LINES:]
    return ["\nLast lines so far:", *(f"  {printable(line.expandtabs())}" for line in lines)] if lines else []


async def _places(session: Session, job: Json) -> str | None:
    if "inLineSince" not in job.get("status", {}):
        return None
    from .locks import places_of

    return "; ".join(await places_of(session, job))


def _facts(body: Json, facts: Json) -> Iterator[str]:
    named = {"Name": body["metadata"]["name"], "Namespace": body["metadata"]["namespace"]}
    for title, value in (named | facts).items():
        if value not in (None, ""):
            colour = COLOURS.get(str(value).split()[0]) if title in ("Phase", "State", "Last run") else None
            yield f"{title + ':':<15}{paint(printable(str(value)), colour)}"


def _time(text: str | None) -> str | None:
    return text and times.shown(time_of(text), zone=True)


def job_lines(job: Json, places: str | None = None) -> Iterator[str]:
    metadata, spec, status = job["metadata"], job["spec"], job.get("status", {})
    trigger, hooks = metadata.get("labels", {}).get(names.TRIGGER_LABEL), status.get("hooks", {})
    schedule, task = owner(job, SCHEDULES), owner(job, TASKS)
    late = [one for one in status.get("conditions", ()) if (one["type"], one["status"]) == ("Late", "True")]
    yield from _facts(
        job,
        {
            "Image": spec.get("image"),
            "Schedule": schedule and f"{schedule} ({trigger})",
            "Scheduled for": schedule and metadata.get("annotations", {}).get(names.SCHEDULED_TIME_ANNOTATION),
            "Task": task and f"{task} ({trigger})",
            "Phase": f"{status.get('phase', 'Pending')} ({status.get('reason', 'no operator has seen it')})",
            "Message": status.get("message"),
            "Warning": status.get("warning"),
            "Late": late[0].get("message", "yes") if late else None,
            "After": ", ".join(_dependency(one, status) for one in spec.get("after", ())),
            "Place in line": places,
            "Holds": ", ".join(lock["name"] for lock in status.get("locks", ())),
            "Exit code": status.get("exitCode"),
            "Attempts": _attempts(status),
            "Start hook": _hook_result(hooks.get("startOfRun")),
            "End hook": _hook_result(hooks.get("endOfRun")),
        },
    )
    if outputs := status.get("outputs"):
        yield "Outputs:"
        yield from (printable(f"  {name}={value}") for name, value in outputs.items())
    yield ""
    yield from timeline(job)
    for record in status.get("attempts", ()):
        if tail := record.get("logTail"):
            yield f"\nLast lines of attempt {record['number']}:"
            yield from (f"  {printable(line.expandtabs())}" for line in tail.splitlines())


def _attempts(status: Json) -> str:
    counted = {"counted as failed": status.get("failures"), "requeued uncounted": status.get("reclaims")}
    parts = ", ".join(f"{count} {how}" for how, count in counted.items() if count)
    return f"{status.get('attempt', 0)}{f' ({parts})' if parts else ''}"


def _dependency(dependency: Json, status: Json) -> str:
    field = "jobName" if "jobName" in dependency else "taskName"
    seen = [one.get("result") for one in status.get("after", ()) if one.get(field) == dependency[field]]
    return f"{field.removesuffix('Name')}/{dependency[field]} ({next(filter(None, seen), 'not over')})"


def _hook_result(hook: Json | None) -> str | None:
    if hook is None:
        return None
    return ": ".join(filter(None, [hook.get("result", "waiting"), hook.get("message")]))


def _runs(runs: list[Json]) -> str:
    shown = ", ".join(f"{run.get('name', 'a run')} ({run['trigger']})" for run in runs[:_SHOWN_RUNS])
    return shown + (f" and {len(runs) - _SHOWN_RUNS} more" if len(runs) > _SHOWN_RUNS else "")


def _describe_parent(resource: Resource, body: Json) -> None:
    from .history import COLUMNS, Filter, rows_of, show_rows

    spec, status = body["spec"], body.get("status", {})
    zone = f" ({spec.get('timeZone')})" if "schedule" in spec else ""
    facts = {
        "Schedule": status.get("timing") and status["timing"] + zone,
        "Policy": spec.get("concurrencyPolicy") or spec.get("runPolicy"),
        "Revision": status.get("revision"),
        "State": status.get("reason", "no operator has seen it"),
        "Message": status.get("message"),
        "Disabled": ", ".join(
            " ".join(f"{edge} {_time(at)}" for edge, at in one.items()) for one in status.get("pauses", ())
        ),
        "Next run": _time(status.get("nextRunTime")),
        "Active": _runs(status.get("active", [])),
        "Waiting": _runs(status.get("waiting", [])),
        "Last run": status.get("lastJob") and f"{status.get('lastResult')} ({status['lastJob']})",
        "Last success": _time(status.get("lastSuccessTime")),
    }
    click.echo("\n".join(_facts(body, facts)))
    if rows := list(rows_of(resource, body, Filter()))[-_RECENT_RUNS:]:
        click.echo()
        show_rows([column for column in COLUMNS if column != "name"], rows)
