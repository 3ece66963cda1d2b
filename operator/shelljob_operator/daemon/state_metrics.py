"""Computes the metrics that describe current state, from the cached objects at each scrape.

Unlike a counter in memory, such a metric exists from the creation of its object and survives a change of leader.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import Any, NamedTuple

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ..api import facts, names
from ..api.history import Line
from ..api.values import Json, time_of
from ..core.locks import Locks

_WAITING_PHASES = ("Pending", "Waiting")


class Series(NamedTuple):
    """A metric that each schedule, task or alert exports, with the function that reads its value from the status."""

    name: str  # without the prefix `shelljob_KIND_`
    help_text: str
    value: Callable[[Json], float]  # is given the parent's status


def _running_since(status: Json) -> float:
    """Returns the Unix time at which a schedule's or task's oldest active run started, or 0 if there is none."""
    return min((time_of(run["startTime"]) for run in status.get("active", []) if "startTime" in run), default=0)


def _last_missed(status: Json) -> float:
    """Returns the time at which a schedule last missed a run, in Unix seconds, or 0 if its status records none."""
    incidents = status.get("incidents", [])
    return max((time_of(incident["time"]) for incident in incidents if incident["event"] == "Missed"), default=0)


def _of_last_run(status: Json, figure: Callable[[Line], float | None]) -> float:
    """Returns a figure of the latest run in a schedule's history that did the schedule's work, or 0 if there is none.

    A run that never started, was skipped or was a side run would hide a trend, and so is passed over.
    """
    for line in map(Line.parse, reversed(status.get("history", []))):
        if line.duration and not (line.is_skipped or line.is_side_run):
            return figure(line) or 0
    return 0


def _condition_is(status: Json, condition_type: str, value: str) -> bool:
    """Returns whether the status has a condition of this type whose `status` is `value`."""
    conditions = status.get("conditions", [])
    return any(condition["type"] == condition_type and condition["status"] == value for condition in conditions)


_LAST_SUCCESS = Series(
    "last_success_timestamp_seconds",
    "When a run last succeeded; 0 if none has.",
    lambda status: time_of(status.get("lastSuccessTime", 0)),
)
_RUN_SERIES = (
    _LAST_SUCCESS,
    Series("failures_in_a_row", "Failed runs since the last success.", lambda status: status.get("failuresInARow", 0)),
    Series("running_since_timestamp_seconds", "When its oldest active run had its turn; else 0.", _running_since),
)
# The metrics of each kind of parent, by the label of that kind.
PARENT_SERIES = {
    names.SCHEDULE_LABEL: (
        *_RUN_SERIES,
        Series(
            "ready", "0 if stalled or disabled.", lambda status: not (status.get("stalled") or "disabled" in status)
        ),
        Series("last_missed_timestamp_seconds", "When it last missed a run; 0 if not lately.", _last_missed),
        Series(
            "success_overdue",
            "1 if no run has succeeded within its expectSuccessEvery.",
            lambda status: status.get("successOverdue", False),
        ),
        Series(
            "last_duration_seconds",
            "How long its last run took; 0 if none is on record.",
            lambda status: _of_last_run(status, lambda line: line.duration_seconds),
        ),
        Series(
            "last_peak_memory_bytes",
            "The peak memory of its last run; 0 if unknown.",
            lambda status: _of_last_run(status, lambda line: line.peak_memory_bytes),
        ),
        Series("dropped_ticks_total", "Ticks dropped.", lambda status: status.get("droppedTicks", 0)),
    ),
    names.TASK_LABEL: (
        *_RUN_SERIES,
        Series("ready", "1 if its revision has succeeded.", lambda status: _condition_is(status, "Ready", "True")),
        Series("stalled", "1 if it has failed or cannot run.", lambda status: _condition_is(status, "Stalled", "True")),
    ),
    names.ALERT_LABEL: (
        _LAST_SUCCESS,
        Series("delivered", "0 while deliveries fail.", lambda status: not _condition_is(status, "Delivered", "False")),
        Series("undelivered_events", "Events that are yet to arrive.", lambda status: status.get("undelivered", 0)),
    ),
}


def parent_metrics(parent_label: str, parents: Iterable[Json]) -> Iterator[Metric]:
    """Yields the metrics of all schedules, all tasks or all alerts. `parent_label` is the label of that kind."""
    kind = parent_label.rpartition("/")[2]
    labels = ("namespace", kind)
    by_name = {(parent["metadata"]["namespace"], parent["metadata"]["name"]): parent for parent in parents}
    created = {key: time_of(parent["metadata"]["creationTimestamp"]) for key, parent in by_name.items()}
    yield _metric_family(f"{kind}_created_timestamp_seconds", "When it was created.", labels, created)
    for series in PARENT_SERIES.get(parent_label, ()):
        values = {key: series.value(parent.get("status", {})) for key, parent in by_name.items()}
        yield _metric_family(f"{kind}_{series.name}", series.help_text, labels, values)


def job_metrics(jobs: Iterable[Json]) -> Iterator[Metric]:
    """Yields the gauges that count waiting jobs by their reason, and late jobs by their schedule or task."""
    waiting: Counter[tuple[str, ...]] = Counter()
    late: Counter[tuple[str, ...]] = Counter()
    for job in filterfalse(facts.is_debug, jobs):
        metadata, status = job["metadata"], job.get("status", {})
        if status.get("phase") in _WAITING_PHASES:
            waiting[metadata["namespace"], status.get("reason", "")] += 1
        if "lateTime" in status and not (facts.is_finished(job) or facts.item_reference(job)):  # a group counts once
            annotations = metadata.get("annotations", {})
            schedule, task = annotations.get(names.SCHEDULE_ANNOTATION, ""), annotations.get(names.TASK_ANNOTATION, "")
            late[metadata["namespace"], schedule, task] += 1
    yield _metric_family("jobs_waiting", "Jobs that are Pending or Waiting.", ("namespace", "reason"), waiting)
    yield _metric_family("jobs_late", "Unfinished jobs that are late.", ("namespace", "schedule", "task"), late)


def lock_metrics(by_namespace: Mapping[str, Locks]) -> Iterator[Metric]:
    """Yields the gauges that count the holders and the waiters of each lock."""
    by_name = {(namespace, name): locks for namespace, locks in by_namespace.items() for name in locks.names()}
    holders = {(namespace, name): len(locks.holders(name)) for (namespace, name), locks in by_name.items()}
    waiters = {(namespace, name): len(locks.waiters(name)) for (namespace, name), locks in by_name.items()}
    yield _metric_family("lock_holders", "Jobs that hold the lock.", ("namespace", "lock"), holders)
    yield _metric_family("lock_waiters", "Jobs in line for the lock.", ("namespace", "lock"), waiters)


def unserved_metric(unserved: Iterable[tuple[str, str]]) -> Metric:
    """Returns the gauge that is 1 for each pair of kind and namespace that the operator cannot list."""
    help_text = "1 for each kind that cannot be listed in a namespace, or in any, and so is not served."
    return _metric_family("unserved", help_text, ("kind", "namespace"), dict.fromkeys(unserved, 1))


def _metric_family(name: str, help_text: str, labels: tuple[str, ...], values: Mapping[Any, float]) -> Metric:
    """Returns a metric with a sample for each entry of `values`, whose keys are the values of the labels.

    The metric is a counter if its name ends in `_total`, and otherwise a gauge.
    """
    family_class = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = family_class(f"shelljob_{name}", help_text, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family
