"""Which alerts have yet to store which jobs' events. A finished job is held until none has.

A listener here only takes note. What grows with a namespace's alerts or jobs is done in turns of the queue.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from pydantic import ValidationError

from ...api.alert import ShellAlert
from ...api.base import Json
from ...core.alerts.events import Sighting, Wants
from ...kube.resources import ALERTS
from ..runtime.cache import name_of
from ..runtime.queue import Key
from .alert_news import News, incidents_of, may_show_events
from .context import Context

KEY_NAME = "*"  # the turn in which a namespace's alerts are woken for its news; no alert has this name
_MATCHES_IN_A_TURN = 20_000  # of a job against an alert


@dataclass
class _Reader:
    version: tuple[str, int]  # the alert's UID and generation
    wants: Wants | None
    seen: frozenset[str] = frozenset()

    def lacks(self, sighting: Sighting) -> bool:
        if sighting.id in self.seen or not self.wants:
            return False
        return self.wants.matches(sighting.event, sighting.labels, sighting.parent_labels)


@dataclass
class _Namespace:
    alerts: set[str] = field(default_factory=set)
    readers: dict[str, _Reader] = field(default_factory=dict)
    outdated: set[str] = field(default_factory=set)  # the alerts that have changed since they were read
    changed_jobs: dict[str, set[str]] = field(default_factory=dict)  # each with the events that it showed before
    has_new_incidents: bool = False
    held: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by job, whom it waits for


class AlertReaders:
    def __init__(self, context: Context, news: News) -> None:
        self._context = context
        self._news = news
        self._store = context.cache.store(ALERTS)
        self._namespaces: dict[str, _Namespace] = {}  # those that have an alert
        self._store.listen(self._on_alert)
        context.jobs.listen(self._on_job)
        for store in news.parents.values():
            store.listen(self._on_parent)
        context.readers.append(self._is_yet_to_be_stored)

    def _on_alert(self, old: Json | None, new: Json | None) -> None:
        namespace, name = name_of(new or old or {})
        known = self._namespaces.setdefault(namespace, _Namespace())
        known.outdated.add(name)
        (known.alerts.add if new else known.alerts.discard)(name)

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        namespace, name = name_of(new or old or {})
        shown_before = self._news.forget((namespace, name))
        if (known := self._namespaces.get(namespace)) and (shown_before or (new and may_show_events(new))):
            known.changed_jobs.setdefault(name, set()).update(shown_before)
            self._context.queue.add(Key(ALERTS.kind, namespace, KEY_NAME))

    def _on_parent(self, old: Json | None, new: Json | None) -> None:
        namespace = name_of(new or old or {})[0]
        if (known := self._namespaces.get(namespace)) and incidents_of(old) != incidents_of(new):
            known.has_new_incidents = True
            self._context.queue.add(Key(ALERTS.kind, namespace, KEY_NAME))

    def wake_alerts(self, namespace: str) -> bool:
        """Wakes those for which a change is news. Returns whether some changes are left for another turn."""
        if not (known := self._namespaces.get(namespace)):
            return False
        readers, sightings, gone = self._readers(namespace), list[Sighting](), set[str]()
        for job in list(islice(known.changed_jobs, 1 + _MATCHES_IN_A_TURN // (1 + len(readers)))):
            sightings += (shown := self._sightings(namespace, job))
            gone |= known.changed_jobs.pop(job) - {sighting.id for sighting in shown}
        wakes_all, known.has_new_incidents = known.has_new_incidents, False
        for name, reader in readers.items():
            if wakes_all or not gone.isdisjoint(reader.seen) or any(map(reader.lacks, sightings)):
                self._context.queue.add(Key(ALERTS.kind, namespace, name))
        return bool(known.changed_jobs)

    def let_jobs_go(self, namespace: str, alert: str) -> None:
        """For after an alert's turn: it has stored their events, or has gone, or no longer wants them."""
        if not (known := self._namespaces.get(namespace)):
            return
        reader = self._readers(namespace).get(alert)
        for job in [job for job, alerts in known.held.items() if alert in alerts]:
            if not (reader and any(map(reader.lacks, self._sightings(namespace, job)))):
                known.held[job].remove(alert)
            if not known.held[job]:
                del known.held[job]
                self._context.wake_if_finished((namespace, job))
        if not (known.alerts or known.held):
            del self._namespaces[namespace]

    def _is_yet_to_be_stored(self, job: Json) -> bool:
        namespace, name = name_of(job)
        if not (known := self._namespaces.get(namespace)):
            return False
        sightings = self._news.of_job(job)
        lacking = {alert for alert, reader in self._readers(namespace).items() if any(map(reader.lacks, sightings))}
        for alert in lacking:
            known.held[name].add(alert)
            self._context.queue.add(Key(ALERTS.kind, namespace, alert))
        return bool(lacking)

    def _sightings(self, namespace: str, name: str) -> list[Sighting]:
        return self._news.of_job(job) if (job := self._context.jobs.get(namespace, name)) else []

    def _readers(self, namespace: str) -> dict[str, _Reader]:
        known = self._namespaces[namespace]
        while known.outdated:
            name = known.outdated.pop()
            earlier = known.readers.pop(name, None)
            if body := self._store.get(namespace, name):
                known.readers[name] = _reader_of(body, earlier)
        return known.readers


def _reader_of(body: Json, earlier: _Reader | None) -> _Reader:
    """Its spec is parsed once for each generation. An alert that cannot be read holds no job up."""
    version, wants = (body["metadata"]["uid"], body["metadata"]["generation"]), None
    if earlier and earlier.version == version:
        wants = earlier.wants
    else:
        with suppress(ValidationError):
            wants = Wants.of(ShellAlert.load(body))
    return _Reader(version, wants, frozenset(body.get("status", {}).get("seen", ())))
