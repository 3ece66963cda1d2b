"""Prometheus metrics. No label grows with the number of jobs."""

from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..api.job_status import JobStatus
from ..api.schedule import ScheduleReason, ScheduleStatus
from ..kube.resources import ApiError

_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 1)
_SCHEDULE = ("namespace", "schedule")
_HEALTHY = (ScheduleReason.SCHEDULED, ScheduleReason.RUNNING, ScheduleReason.SUSPENDED)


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
        self._dropped = counter("schedule_dropped_ticks_total", "Ticks dropped as blocked or late.", *_SCHEDULE)
        self._success = gauge("schedule_last_success_timestamp_seconds", "When a run last succeeded.", *_SCHEDULE)
        self._ready = gauge("schedule_ready", "0 if the schedule is stalled or disabled.", *_SCHEDULE)
        self._api_errors = counter("api_errors_total", "Failed API requests; code 0 got no answer.", "code")
        self.queue_depth = gauge("queue_depth", "Objects that wait to be reconciled.")
        self.leader = gauge("leader", "1 on the replica that leads.")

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

    def schedule_seen(self, namespace: str, name: str, status: ScheduleStatus) -> None:
        self._ready.labels(namespace, name).set(status.reason in _HEALTHY)
        if status.last_success_time:
            self._success.labels(namespace, name).set(status.last_success_time)

    def ticks_dropped(self, namespace: str, name: str, count: int) -> None:
        self._dropped.labels(namespace, name).inc(count)

    def forget_schedule(self, namespace: str, name: str) -> None:
        for metric in (self._dropped, self._success, self._ready):
            with suppress(KeyError):
                metric.remove(namespace, name)
