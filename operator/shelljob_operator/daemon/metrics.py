"""Defines the operator's Prometheus registry, and the metrics that are counted as things happen.

`state_metrics` has the metrics that are read from the cache. No metric has a label whose values grow with the number
of jobs.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector

from ..api.job_status import JobStatus
from ..api.values import Json
from ..core.locks import Locks
from ..kube.errors import ApiError
from . import state_metrics

_DURATION_BUCKETS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400)
_SHARE_BUCKETS = (0.1, 0.25, 0.5, 0.75, 0.9, 1)


class Metrics:
    """The operator's Prometheus metrics.

    The `register_*` methods register sources of state, which are read at each scrape.
    """

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, help_text: str, *labels: str) -> Counter:
            return Counter(name, help_text, labels, "shelljob", registry=registry)

        def gauge(name: str, help_text: str, *labels: str) -> Gauge:
            return Gauge(name, help_text, labels, "shelljob", registry=registry)

        def histogram(name: str, help_text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, help_text, labels, "shelljob", registry=registry, buckets=buckets)

        self._runs = counter("runs_total", "Runs that have finished.", "namespace", "result", "reason")
        self._durations = histogram(
            "run_duration_seconds", "From a run's start to its end.", _DURATION_BUCKETS, "namespace"
        )
        self._grace_used = histogram(
            "grace_used_ratio", "The share of its grace that a stop took.", _SHARE_BUCKETS, "namespace"
        )
        self._kills = counter("forced_kills_total", "Stops that needed SIGKILL.", "namespace", "cause")
        self._hooks = counter("hooks_total", "Hook results of finished runs.", "namespace", "hook", "result")
        self._api_errors = counter("api_errors_total", "Failed API requests; code 0 got no answer.", "code")
        self._backlogs: list[Callable[[], int]] = []
        depth = gauge("queue_depth", "Objects that wait to be reconciled.")
        depth.set_function(lambda: sum(backlog() for backlog in self._backlogs))
        self.leader = gauge("leader", "1 on the replica that leads.")
        self._unserved: Callable[[], Iterable[tuple[str, str]]] = list
        self._jobs: Callable[[], Iterable[Json]] = list
        self._locks: Mapping[str, Locks] = {}
        self._parents: dict[str, Callable[[], Iterable[Json]]] = dict.fromkeys(state_metrics.PARENT_SERIES, list)
        registry.register(self)

    def count_api_error(self, error: ApiError) -> None:
        self._api_errors.labels(error.status).inc()

    def count_stop(self, namespace: str, old: JobStatus, new: JobStatus) -> None:
        """Counts the stop of an attempt, if a change to a job's status shows that one has ended."""
        attempt = new.attempts[-1] if new.attempts else None
        stop = attempt.interrupt if attempt and attempt not in old.attempts else None
        if stop and stop.grace_used_seconds is not None:
            share_used = stop.grace_used_seconds / stop.grace_seconds if stop.grace_seconds else 1
            self._grace_used.labels(namespace).observe(share_used)
            self._kills.labels(namespace, stop.cause).inc(bool(stop.killed))

    def count_run(self, namespace: str, old: JobStatus, new: JobStatus) -> None:
        """Counts a job's result, duration and hook results, if a change to its status shows that it has finished."""
        if new.finished and not old.finished:
            self._runs.labels(namespace, new.phase, new.reason).inc()
            if new.start_time and new.finish_time:
                self._durations.labels(namespace).observe(max(0, new.finish_time - new.start_time))
            for name, hook in (("start", new.hooks.start_of_run), ("end", new.hooks.end_of_run)):
                if hook:
                    self._hooks.labels(namespace, name, hook.result).inc()

    def forget_namespace(self, namespace: str) -> None:
        """Removes the counters and histograms of a namespace that has been deleted."""
        for metric in (self._runs, self._durations, self._grace_used, self._kills, self._hooks):
            metric.remove_by_labels({"namespace": namespace})

    def register_backlog(self, backlog: Callable[[], int]) -> None:
        """Registers a function that counts waiting work. The metric `queue_depth` is the sum of all such functions."""
        self._backlogs.append(backlog)

    def register_unserved(self, unserved: Callable[[], Iterable[tuple[str, str]]]) -> None:
        """Registers the function that lists each kind and namespace which the operator cannot list, for `unserved`."""
        self._unserved = unserved

    def register_jobs(self, jobs: Callable[[], Iterable[Json]]) -> None:
        """Registers the function that lists the cached jobs, for the gauges of waiting and late jobs."""
        self._jobs = jobs

    def register_locks(self, by_namespace: Mapping[str, Locks]) -> None:
        """Registers the live table of each namespace's locks, for the gauges of holders and waiters."""
        self._locks = by_namespace

    def register_parents(self, parent_label: str, parents: Callable[[], Iterable[Json]]) -> None:
        """Registers the function that lists the schedules, tasks or alerts, for the metrics about each of them.

        `parent_label` is the label of that kind of parent, such as `shelljob.dev/schedule`.
        """
        self._parents[parent_label] = parents

    def collect(self) -> Iterator[Metric]:
        """Yields the metrics that are computed from the registered sources. The registry calls this at each scrape."""
        yield state_metrics.unserved_metric(self._unserved())
        yield from state_metrics.job_metrics(self._jobs())
        yield from state_metrics.lock_metrics(self._locks)
        for parent_label, parents in self._parents.items():
            yield from state_metrics.parent_metrics(parent_label, parents())
