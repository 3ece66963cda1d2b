"""A run's attempts, hooks and interrupts in the order of their times."""

from collections.abc import Iterator
from typing import NamedTuple

from shelljob_sidecar.protocol.report import printable

from ..api.values import Json, duration_text, time_of
from . import times
from .results import COLOURS
from .terminal import paint

_BAR = 20


class Moment(NamedTuple):
    time: str
    text: str
    colour: str | None = None


def timeline(job: Json) -> Iterator[str]:
    created = time_of(job["metadata"]["creationTimestamp"])
    day, _, zone = times.shown(created, zone=True).split(" ", 2)
    yield f"Timeline, from {day} {zone}:"
    for moment in sorted(_moments(job), key=lambda moment: time_of(moment.time)):
        time = time_of(moment.time)
        since = f"+{duration_text(max(0, time - created))}"
        yield f"  {times.shown(time).split()[1]} {since:>9}  {paint(printable(moment.text), moment.colour)}"


def _moments(job: Json) -> Iterator[Moment]:
    status, created = job.get("status", {}), job["metadata"]["creationTimestamp"]
    attempts, hooks = status.get("attempts", []), status.get("hooks", {})
    yield Moment(created, "created")
    if attempts and (earlier := attempts[0]["number"] - 1):
        yield Moment(created, f"({earlier} earlier attempts are no longer on record)")
    yield from _hook("start", hooks.get("startOfRun", {}))
    for record in attempts:
        yield from _attempt(record)
    yield from _hook("end", hooks.get("endOfRun", {}))
    if "nextAttemptTime" in status:
        yield Moment(status["nextAttemptTime"], f"attempt {status['attempt'] + 1} is due")
    if "finishTime" in status:
        yield Moment(status["finishTime"], status["phase"], COLOURS[status["phase"]])


def _hook(which: str, hook: Json) -> Iterator[Moment]:
    if start := hook.get("startTime"):
        took = f" after {duration_text(time_of(hook['finishTime']) - time_of(start))}" if "finishTime" in hook else ""
        where = f" in finishing pod {hook.get('pod')}" if hook.get("tries") else ""
        colour = None if hook.get("result") == "Succeeded" else "red"
        yield Moment(start, f"{which} hook{where}: {hook.get('result', 'running')}{took}", colour)


def _attempt(record: Json) -> Iterator[Moment]:
    title = f"attempt {record['number']}"
    if "startTime" in record:
        yield Moment(record["startTime"], f"{title} started in pod {record['pod']}")
    if stop := record.get("interrupt"):
        yield Moment(stop["time"], f"{title} interrupted: {_interrupt(stop)}", "yellow")
    if "finishTime" in record:
        yield Moment(record["finishTime"], f"{title} ended: {record.get('reason')}, {record.get('message')}")


def _interrupt(stop: Json) -> str:
    grace, used = stop.get("graceSeconds"), stop.get("graceUsedSeconds")
    if grace is None or used is None:
        return str(stop["cause"])
    filled = min(_BAR, round(_BAR * used / grace)) if grace else _BAR
    share = f"{duration_text(used)} of {duration_text(grace)} grace"
    return f"{stop['cause']} [{'#' * filled:.<{_BAR}}] {share}{', then SIGKILL' if stop.get('killed') else ''}"
