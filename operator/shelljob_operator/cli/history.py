"""`shelljob history`: what has run, and what should have."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from ..api import names
from ..api.history import Line
from ..api.values import Json, time_of, time_text
from ..kube.resources import JOBS, SCHEDULES, TASKS, Resource
from . import times
from .results import finished
from .session import Session, short_name
from .terminal import Failure, say, show_table

COLUMNS = ["time", "name", "result", "reason", "job", "trigger", "duration", "exitCode", "message"]
_WITHOUT_PARENT = f"!{names.SCHEDULE_LABEL},!{names.TASK_LABEL},!{names.ALERT_LABEL}"
_ACTIVE = "Active"


class Filter(NamedTuple):
    failed: bool = False
    since: float = 0

    def passes(self, line: Line) -> bool:
        if line.result == _ACTIVE:
            return not self.failed
        return line.time >= self.since and not (self.failed and line.result == "Succeeded")


async def history(
    session: Session, name: str | None, everywhere: bool, failed: bool, since: str | None, output: str | None
) -> None:
    wanted = Filter(failed, 0 if since is None else times.relative_to(time.time(), "--since", since, -1))
    if name:
        resource, body = await _named(session, name)
        rows = list(rows_of(resource, body, wanted))
    else:
        rows, namespace = [], None if everywhere else session.namespace
        for resource, selector in ((SCHEDULES, None), (TASKS, None), (JOBS, _WITHOUT_PARENT)):
            async for page in session.client.pages(resource, namespace, labelSelector=selector):
                rows += [row for body in page["items"] for row in rows_of(resource, body, wanted)]
    if not rows and not output:
        say(
            f"nothing {'has failed' if failed else 'is on record'}{f' since {times.shown(wanted.since)}' * bool(since)}"
        )
    show_rows(["namespace"] * everywhere + COLUMNS, rows, output)


def show_rows(columns: list[str], rows: list[Json], output: str | None = None) -> None:
    """TIME is when a run ended, so one that is active has none, and comes last."""
    rows.sort(key=lambda row: (row["result"] == _ACTIVE, row["time"]))
    for row in rows:
        if output:
            row |= {key: time_text(row[key], "seconds") for key in ("time", "scheduledTime")}
        else:
            row["time"] = times.shown(row["time"])
        if row["result"] == _ACTIVE:
            row["time"] = None
    show_table(columns, rows, output)


async def _named(session: Session, name: str) -> tuple[Resource, Json]:
    """A bare name is a schedule's, or else a task's."""
    if "/" in name:
        resource = session.kind_of(name, SCHEDULES, TASKS)
        return resource, await session.get(resource, name)
    for resource in (SCHEDULES, TASKS):
        if body := await session.client.get(
            resource, session.namespace, session.target(resource, name)["metadata"]["name"]
        ):
            return resource, body
    raise Failure(f"there is no schedule or task {name} in namespace {session.namespace}; for a job, use `describe`")


def rows_of(resource: Resource, body: Json, wanted: Filter) -> Iterator[Json]:
    namespace, name = body["metadata"]["namespace"], f"{short_name(resource)}/{body['metadata']['name']}"
    for line in filter(wanted.passes, [_line_of(body)] if resource is JOBS else _lines_of(body, wanted.since)):
        yield {
            "namespace": namespace,
            "time": line.time,
            "name": name,
            "result": line.result,
            "reason": line.reason,
            "job": line.job,
            "trigger": line.trigger,
            "scheduledTime": line.scheduled_time,
            "duration": line.duration,
            "exitCode": line.exit_code,
            "message": line.message,
        }


def _lines_of(parent: Json, since: float) -> Iterator[Line]:
    status = parent.get("status", {})
    earliest = time_text(since, "seconds")  # a line starts with its time, so the older ones need no parsing
    yield from (Line.parse(text) for text in status.get("history", ()) if text >= earliest)
    for run in status.get("active", ()):
        due = time_of(run["scheduledTime"])
        yield Line(due, _ACTIVE, "", run.get("name"), run["trigger"], due)


def _line_of(job: Json) -> Line:
    status, created = job.get("status", {}), time_of(job["metadata"]["creationTimestamp"])
    return Line(
        time=time_of(status["finishTime"]) if finished(job) else created,
        result=status["phase"] if finished(job) else _ACTIVE,
        reason=status.get("reason", ""),
        job=job["metadata"]["name"],
        trigger="Direct",
        scheduled_time=created,
        duration=status.get("duration"),
        exit_code=status.get("exitCode"),
        message=status.get("message", ""),
    )
