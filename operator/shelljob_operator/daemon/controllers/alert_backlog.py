"""Queues a reconcile of alerts that have new events, and keeps a finished job until the alerts have stored its events.

The listeners here only note what has changed. Work that grows with a namespace's alerts or jobs is done from the work
queue, so that a busy namespace does not delay the others.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from pydantic import ValidationError

from ...api.alert import ShellAlert
from ...api.values import Json
from ...core.alerts.events import EventFilter, JobEvent
from ...kube.resources import ALERTS
from ..runtime.cache import name_of
from ..runtime.queue import Key
from .alert_events import EventFinder, incidents_of, may_have_events
from .context import Context

ALL_ALERTS = "*"  # the name in the work queue's key for waking a namespace's alerts; no alert can have this name
_MATCHES_PER_RECONCILE = 20_000  # of a job against an alert, after which the other keys in the work queue get a chance


@dataclass
class _Subscription:
    """One alert's event filter, with the IDs of the events that this alert has already stored."""

    spec_version: tuple[str, int]  # the alert's UID and generation
    event_filter: EventFilter | None  # None for an alert that reports nothing
    seen: frozenset[str] = frozenset()  # the IDs of the stored events

    def needs(self, job_event: JobEvent) -> bool:
        """Returns whether the alert selects this event and has not stored the event yet."""
        if job_event.id in self.seen or not self.event_filter:
            return False
        return self.event_filter.matches(job_event.event, job_event.job_labels, job_event.parent_labels)


@dataclass
class _NamespaceBacklog:
    """One namespace's alerts, the changes that those alerts have yet to see, and the jobs that wait for them."""

    alerts: set[str] = field(default_factory=set)
    subscriptions: dict[str, _Subscription] = field(default_factory=dict)  # by the alert's name
    changed_alerts: set[str] = field(default_factory=set)  # the alerts whose subscriptions are out of date
    changed_jobs: dict[str, set[str]] = field(default_factory=dict)  # each job with the IDs of its earlier events
    has_new_incidents: bool = False
    # Each finished job that must stay in the cache, with the alerts that it waits for.
    waiting_jobs: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


class AlertBacklog:
    """Tracks the job events that each alert has not yet stored, and queues reconciles of those alerts and jobs."""

    def __init__(self, context: Context, event_finder: EventFinder) -> None:
        self._context = context
        self._events = event_finder
        self._store = context.cache.store(ALERTS)
        self._namespaces: dict[str, _NamespaceBacklog] = {}  # only the namespaces that have an alert
        self._store.listen(self._on_alert_change)
        context.jobs.listen(self._on_job_change)
        for store in event_finder.parent_stores.values():
            store.listen(self._on_parent_change)
        context.result_readers.append(self._is_needed_by_an_alert)

    def _on_alert_change(self, old: Json | None, new: Json | None) -> None:
        """Notes that an alert was created, changed or deleted, so that its event filter is rebuilt when next used."""
        namespace, name = name_of(new or old or {})
        backlog = self._namespaces.setdefault(namespace, _NamespaceBacklog())
        backlog.changed_alerts.add(name)
        if new:
            backlog.alerts.add(name)
        else:
            backlog.alerts.discard(name)

    def _on_job_change(self, old: Json | None, new: Json | None) -> None:
        """Notes a changed job that had or may have alert events, and queues a check of the namespace's alerts."""
        namespace, name = name_of(new or old or {})
        earlier_ids = self._events.forget_job((namespace, name))
        if (backlog := self._namespaces.get(namespace)) and (earlier_ids or (new and may_have_events(new))):
            backlog.changed_jobs.setdefault(name, set()).update(earlier_ids)
            self._context.queue.add(Key(ALERTS.kind, namespace, ALL_ALERTS))

    def _on_parent_change(self, old: Json | None, new: Json | None) -> None:
        """Notes a change to a schedule's or task's `status.incidents`, and queues a check of the namespace's alerts."""
        namespace = name_of(new or old or {})[0]
        if (backlog := self._namespaces.get(namespace)) and incidents_of(old) != incidents_of(new):
            backlog.has_new_incidents = True
            self._context.queue.add(Key(ALERTS.kind, namespace, ALL_ALERTS))

    def wake_affected_alerts(self, namespace: str) -> bool:
        """Queues a reconcile of each alert in the namespace that has a new event to store or an old event's ID to drop.

        One call looks at a limited number of changed jobs. Returns whether any are left for another call.
        """
        if not (backlog := self._namespaces.get(namespace)):
            return False
        subscriptions = self._subscriptions(namespace)
        current_events: list[JobEvent] = []
        vanished_ids: set[str] = set()
        batch_size = 1 + _MATCHES_PER_RECONCILE // (1 + len(subscriptions))
        for job_name in list(islice(backlog.changed_jobs, batch_size)):
            job_events = self._events_of(namespace, job_name)
            current_events += job_events
            vanished_ids |= backlog.changed_jobs.pop(job_name) - {job_event.id for job_event in job_events}
        wake_all, backlog.has_new_incidents = backlog.has_new_incidents, False
        for name, subscription in subscriptions.items():
            has_id_to_drop = not vanished_ids.isdisjoint(subscription.seen)
            if wake_all or has_id_to_drop or any(map(subscription.needs, current_events)):
                self._context.queue.add(Key(ALERTS.kind, namespace, name))
        return bool(backlog.changed_jobs)

    def wake_jobs_done_waiting(self, namespace: str, alert: str) -> None:
        """Queues a reconcile of the finished jobs that waited for `alert` and that no alert needs any more.

        That alert may have stored their events, may have been deleted, or may have stopped selecting them.
        """
        if not (backlog := self._namespaces.get(namespace)):
            return
        subscription = self._subscriptions(namespace).get(alert)
        for job_name in [job_name for job_name, alerts in backlog.waiting_jobs.items() if alert in alerts]:
            if not (subscription and any(map(subscription.needs, self._events_of(namespace, job_name)))):
                backlog.waiting_jobs[job_name].remove(alert)
            if not backlog.waiting_jobs[job_name]:
                del backlog.waiting_jobs[job_name]
                self._context.wake_if_finished((namespace, job_name))
        if not (backlog.alerts or backlog.waiting_jobs):
            del self._namespaces[namespace]

    def _is_needed_by_an_alert(self, job: Json) -> bool:
        """Returns whether any alert has yet to store an event of this finished job, and queues each such alert.

        The job keeps its finalizer until then. Otherwise a short TTL could delete a failed job before an alert saw it.
        """
        namespace, name = name_of(job)
        if not (backlog := self._namespaces.get(namespace)):
            return False
        job_events, subscriptions = self._events.of_job(job), self._subscriptions(namespace)
        alerts = {alert for alert, subscription in subscriptions.items() if any(map(subscription.needs, job_events))}
        for alert in alerts:
            backlog.waiting_jobs[name].add(alert)
            self._context.queue.add(Key(ALERTS.kind, namespace, alert))
        return bool(alerts)

    def _events_of(self, namespace: str, job_name: str) -> list[JobEvent]:
        """Returns the alert events of the cached job with this name, or none if that job has left the cache."""
        return self._events.of_job(job) if (job := self._context.jobs.get(namespace, job_name)) else []

    def _subscriptions(self, namespace: str) -> dict[str, _Subscription]:
        """Returns each alert's event filter and stored event IDs, after rebuilding those of any alert that changed."""
        backlog = self._namespaces[namespace]
        while backlog.changed_alerts:
            name = backlog.changed_alerts.pop()
            earlier = backlog.subscriptions.pop(name, None)
            if body := self._store.get(namespace, name):
                backlog.subscriptions[name] = _build_subscription(body, earlier)
        return backlog.subscriptions


def _build_subscription(alert: Json, earlier: _Subscription | None) -> _Subscription:
    """Returns an alert's event filter and stored event IDs. The `earlier` filter is reused if the spec is unchanged.

    An alert that cannot be parsed selects no events, so that no job waits for that alert.
    """
    spec_version, event_filter = (alert["metadata"]["uid"], alert["metadata"]["generation"]), None
    if earlier and earlier.spec_version == spec_version:
        event_filter = earlier.event_filter
    else:
        with suppress(ValidationError):
            event_filter = EventFilter.from_alert(ShellAlert.load(alert))
    return _Subscription(spec_version, event_filter, frozenset(alert.get("status", {}).get("seen", ())))
