"""Prometheus metrics: the registry, and what is counted as it happens. No label grows with the number of jobs."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector

from ..api.base import Json
from ..api.job_status import JobStatus
from ..core.locks import Locks
from ..kube.resources import ApiError
from . import state_metrics

_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 1)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "shelljob", registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, "shelljob", registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, "shelljob", registry=registry, buckets=buckets)

        self._runs = counter("runs_total", "Runs that have finished.", "namespace", "result", "reason")
        self._durations = histogram("run_duration_seconds", "From a run's start to its end.", _SECONDS, "namespace")
        self._grace = histogram("grace_used_ratio", "The share of its grace that a stop took.", _SHARES, "namespace")
        self._kills = counter("forced_kills_total", "Stops that needed SIGKILL.", "namespace", "cause")
        self._hooks = counter("hooks_total", "Hook results of finished runs.", "namespace", "hook", "result")
        self._api_errors = counter("api_errors_total", "Failed API requests; code 0 got no answer.", "code")
        self._backlogs: list[Callable[[], int]] = []
        depth = gauge("queue_depth", "Objects that wait to be reconciled.")
        depth.set_function(lambda: sum(backlog() for backlog in self._backlogs))
        self.leader = gauge("leader", "1 on the replica that leads.")
        self._gaps: Callable[[], Iterable[tuple[str, str]]] = list
        self._jobs: Callable[[], Iterable[Json]] = list
        self._locks: Mapping[str, Locks] = {}
        self._parents: dict[str, Callable[[], Iterable[Json]]] = dict.fromkeys(state_metrics.OF_PARENTS, list)
        registry.register(self)

    def api_error(self, error: ApiError) -> None:
        self._api_errors.labels(error.status).inc()

    def job_changed(self, namespace: str, old: JobStatus, new: JobStatus) -> None:
        last = new.attempts[-1] if new.attempts else None
        if last and last not in old.attempts and (stop := last.interrupt) and stop.grace_used_seconds is not None:
            self._grace.labels(namespace).observe(
                stop.grace_used_seconds / stop.grace_seconds if stop.grace_seconds else 1
            )
            self._kills.labels(namespace, stop.cause).inc(bool(stop.killed))
        if new.finished and not old.finished:
            self._runs.labels(namespace, new.phase, new.reason).inc()
            if new.start_time and new.finish_time:
                self._durations.labels(namespace).observe(max(0, new.finish_time - new.start_time))
            for name, hook in (("start", new.hooks.start_of_run), ("end", new.hooks.end_of_run)):
                if hook:
                    self._hooks.labels(namespace, name, hook.result).inc()

    def forget(self, namespace: str) -> None:
        for metric in (self._runs, self._durations, self._grace, self._kills, self._hooks):
            metric.remove_by_labels({"namespace": namespace})

    def show_backlog(self, backlog: Callable[[], int]) -> None:
        self._backlogs.append(backlog)

    def show_gaps(self, gaps: Callable[[], Iterable[tuple[str, str]]]) -> None:
        self._gaps = gaps

    def show_jobs(self, jobs: Callable[[], Iterable[Json]]) -> None:
        self._jobs = jobs

    def show_locks(self, by_namespace: Mapping[str, Locks]) -> None:
        self._locks = by_namespace

    def show_parents(self, mark: str, parents: Callable[[], Iterable[Json]]) -> None:
        self._parents[mark] = parents

    def collect(self) -> Iterator[Metric]:
        yield state_metrics.of_gaps(self._gaps())
        yield from state_metrics.of_jobs(self._jobs())
        yield from state_metrics.of_locks(self._locks)
        for mark, parents in self._parents.items():
            yield from state_metrics.of_parents(mark, parents())
