"""The newest known version of each object in play, from the watches, from lists and from our own writes."""

from collections.abc import Callable, Iterable

from ..api import names
from ..api.base import Json
from ..kube.client import Client
from ..kube.resources import JOBS, PODS, SCHEDULES, ApiError, Resource

Name = tuple[str, str]


def name_of(body: Json) -> Name:
    return body["metadata"]["namespace"], body["metadata"]["name"]


def version_of(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])


async def confirm(client: Client, resource: Resource, body: Json) -> None:
    """Fails, as a write would, unless this is the stored version."""
    stored = await client.get(resource, *name_of(body))
    if not stored or version_of(stored) != version_of(body):
        raise ApiError(409, "Conflict", f"the {resource.kind} has changed")


class Store:
    def __init__(self, resource: Resource, selector: str | None, parent: Callable[[Json], str | None]) -> None:
        """`parent` names the object that holds this one with a finalizer, while it does."""
        self.resource = resource
        self.selector = selector
        self.parent = parent
        self.watched_version = 0
        self._objects: dict[Name, Json] = {}
        self._children: dict[Name, dict[str, Json]] = {}

    def get(self, namespace: str, name: str) -> Json | None:
        return self._objects.get((namespace, name))

    def all(self) -> Iterable[Json]:
        return self._objects.values()

    def held_by(self, namespace: str, parent: str) -> dict[str, Json]:
        return dict(self._children.get((namespace, parent), {}))

    def put(self, body: Json) -> bool:
        """Returns whether it was news. The echo of our own write is not."""
        old = self._objects.get(name_of(body))
        if old and version_of(old) >= version_of(body):
            return False
        self._set(body)
        return True

    def refresh(self, body: Json) -> Json:
        """For the answer to a write or a read, which must not bring back an object that the watch has seen go."""
        old = self._objects.get(name_of(body))
        if old and version_of(old) <= version_of(body):
            self._set(body)
        return body

    def drop(self, name: Name, up_to_version: int | None = None) -> Json | None:
        old = self._objects.get(name)
        if not old or (up_to_version is not None and version_of(old) > up_to_version):
            return None
        del self._objects[name]
        if parent := self.parent(old):
            siblings = self._children[name[0], parent]
            del siblings[name[1]]
            if not siblings:
                del self._children[name[0], parent]
        return old

    def _set(self, body: Json) -> None:
        namespace, name = name_of(body)
        self.drop((namespace, name))
        body["metadata"].pop("managedFields", None)
        body["metadata"].get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
        self._objects[namespace, name] = body
        if parent := self.parent(body):
            self._children.setdefault((namespace, parent), {})[name] = body


def _job_of(pod: Json) -> str | None:
    metadata = pod["metadata"]
    held = names.HELD_LABEL in metadata.get("labels", {})
    return _annotation(pod, names.JOB_ANNOTATION) if held else None


def _schedule_of(job: Json) -> str | None:
    held = names.SCHEDULE_FINALIZER in job["metadata"].get("finalizers", [])
    return _annotation(job, names.SCHEDULE_ANNOTATION) if held else None


def _annotation(body: Json, key: str) -> str:
    """The parent's name. If it has been spoilt, one that no object has, so that the child is let go."""
    name = body["metadata"].get("annotations", {}).get(key, "")
    return name if names.OBJECT_NAME.fullmatch(name) else "-"


class Cache:
    def __init__(self) -> None:
        self.pods = Store(PODS, names.HELD_LABEL, _job_of)
        self.jobs = Store(JOBS, f"!{names.SETTLED_LABEL}", _schedule_of)
        self.schedules = Store(SCHEDULES, None, lambda _: None)
        self.stores = (self.pods, self.jobs, self.schedules)
