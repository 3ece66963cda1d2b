"""What there is to tell in each namespace, from the cache alone."""

from pydantic import ValidationError

from ...api import names
from ...api.alert import Event
from ...api.base import Json
from ...api.job import Owner, ShellJob
from ...core.alerts import events
from ...core.alerts.events import Labels, Sighting, Source
from ...kube.resources import SCHEDULES, TASKS
from ..runtime.cache import EVERY, Name, name_of, version_of
from .context import Context
from .schedule import followed_by

_MOST_FOLLOWERS = 10


def may_show_events(job: Json) -> list[str]:
    status, is_settled = job.get("status", {}), names.SETTLED_LABEL in job["metadata"].get("labels", {})
    return [EVERY] if ("finishTime" in status or "lateTime" in status) and not is_settled else []


def incidents_of(parent: Json | None) -> list[Json]:
    incidents: list[Json] = (parent or {}).get("status", {}).get("incidents", [])
    return incidents


class News:
    def __init__(self, context: Context) -> None:
        self.parents = {one.kind: context.cache.store(one) for one in (SCHEDULES, TASKS)}
        self._jobs = context.jobs.index(may_show_events)
        self._followers = self.parents[SCHEDULES.kind].index(followed_by)
        self._with_incidents = {
            kind: store.index(lambda parent: [EVERY] if incidents_of(parent) else [])
            for kind, store in self.parents.items()
        }
        # So that a turn costs little with thousands of jobs, each version of a job is read once.
        self._read: dict[Name, tuple[int, dict[str, Event], Owner | None]] = {}

    def of_jobs(self, namespace: str) -> list[Sighting]:
        return [sighting for job in self._jobs.get(namespace, EVERY).values() for sighting in self.of_job(job)]

    def of_job(self, job: Json) -> list[Sighting]:
        if not may_show_events(job):
            return []
        name = name_of(job)
        if name not in self._read or self._read[name][0] != version_of(job):
            self._read[name] = version_of(job), *_events_and_owner(job)
        _, found, owner = self._read[name]
        labels, parent_labels = job["metadata"].get("labels", {}), self._labels_of(name[0], owner)
        return [Sighting(id, event, labels, parent_labels) for id, event in found.items()]

    def forget(self, name: Name) -> set[str]:
        """For a job that has changed. Returns the ids of the events that it was last seen to show."""
        return set(self._read.pop(name)[1]) if name in self._read else set()

    def _labels_of(self, namespace: str, owner: Owner | None) -> Labels:
        parent = self.parents[owner.kind].get(namespace, owner.name) if owner and owner.kind in self.parents else None
        labels: Labels = parent["metadata"].get("labels", {}) if parent else {}
        return labels

    def followers_of(self, namespace: str, schedule: str) -> list[str]:
        """Returns the first few schedules that need a success of this one, and those that need any run of them."""
        direct = self._followers.get(namespace, schedule).items()
        found = sorted(
            name for name, one in direct if one["spec"]["runAfter"].get("result", "Succeeded") == "Succeeded"
        )
        for name in found:
            if len(found) >= _MOST_FOLLOWERS:
                break
            found += sorted(self._followers.get(namespace, name).keys() - {schedule, *found})
        return found[:_MOST_FOLLOWERS]

    def sources(self, namespace: str) -> list[Source]:
        return [
            _source(events.PARENT_KINDS[kind], parent)
            for kind, index in self._with_incidents.items()
            for parent in index.get(namespace, EVERY).values()
        ]


def _events_and_owner(body: Json) -> tuple[dict[str, Event], Owner | None]:
    try:
        job = ShellJob.load_outline(body)
    except ValidationError:  # its own controller complains of that
        return {}, None
    return events.of_job(job), job.parent


def _source(kind: str, parent: Json) -> Source:
    metadata, template = parent["metadata"], parent.get("spec", {}).get("jobTemplate", {})
    status, mark = parent["status"], {f"{names.GROUP}/{kind}": names.label_value(metadata["name"])}
    return Source(
        id=names.digest(metadata["uid"]),
        name=f"{kind}/{metadata['name']}",
        incidents=incidents_of(parent),
        labels=template.get("metadata", {}).get("labels", {}) | mark,
        parent_labels=metadata.get("labels", {}),
        is_troubled=bool(status.get("troubled")),
        uncounted=[run.get("name") for runs in ("active", "waiting") for run in status.get(runs, ())],
    )
