"""The newest known version of each object in play, from the watches, from lists and from our own writes."""

from collections.abc import Callable, Iterable

from ...api.base import Json
from ...kube.client import Client
from ...kube.resources import ApiError, Resource
from .packing import pack

EVERY = "*"  # the one key of an index that only sorts by namespace
Name = tuple[str, str]
Listener = Callable[[Json | None, Json | None], None]  # is given the object before and after a change


def name_of(body: Json) -> Name:
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]


def version_of(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])


async def confirm(client: Client, resource: Resource, body: Json) -> None:
    """Fails, as a write would, unless this is the stored version."""
    stored = await client.get(resource, *name_of(body))
    if not stored or version_of(stored) != version_of(body):
        raise ApiError(409, "Conflict", f"the {resource.kind} has changed")


class Index:
    """A store's objects by namespace and by keys of the caller's choice."""

    def __init__(self, keys_of: Callable[[Json], Iterable[str]]) -> None:
        self._keys_of = keys_of
        self._entries: dict[Name, dict[str, Json]] = {}

    def get(self, namespace: str, key: str) -> dict[str, Json]:
        return dict(self._entries.get((namespace, key), {}))

    def has(self, namespace: str, key: str) -> bool:
        return (namespace, key) in self._entries

    def keys_of(self, *bodies: Json | None) -> set[Name]:
        return {(body["metadata"]["namespace"], key) for body in bodies if body for key in self._keys_of(body)}

    def update(self, old: Json | None, new: Json | None) -> None:
        for key in self.keys_of(old):
            del self._entries[key][name_of(old or {})[1]]
            if not self._entries[key]:
                del self._entries[key]
        for key in self.keys_of(new):
            self._entries.setdefault(key, {})[name_of(new or {})[1]] = new or {}


class Store:
    def __init__(self, resource: Resource, selector: str | None) -> None:
        self.resource = resource
        self.selector = selector
        self.watched_version = 0
        self._objects: dict[Name, Json] = {}
        self._indexes: list[Index] = []
        self._listeners: list[tuple[Listener, object]] = []

    def index(self, keys_of: Callable[[Json], Iterable[str]]) -> Index:
        self._indexes.append(Index(keys_of))
        return self._indexes[-1]

    def listen(self, listener: Listener, unless_by: object = None) -> None:
        """A controller need not hear of what it has just written or read itself."""
        self._listeners.append((listener, unless_by))

    def get(self, namespace: str, name: str) -> Json | None:
        return self._objects.get((namespace, name))

    def all(self) -> Iterable[Json]:
        return self._objects.values()

    def put(self, body: Json, by: object = None) -> bool:
        """Returns whether it was news. The echo of our own write is not."""
        old = self._objects.get(name_of(body))
        if old and version_of(old) >= version_of(body):
            return False
        self._objects[name_of(body)] = pack(body)
        self._changed(old, body, by)
        return True

    def refresh(self, body: Json, by: object = None) -> Json:
        """For the answer to a write or a read, which must not bring back an object that the watch has seen go."""
        if name_of(body) in self._objects:
            self.put(body, by)
        return body

    def drop(self, name: Name, up_to_version: int, by: object = None) -> None:
        old = self._objects.get(name)
        if old and version_of(old) <= up_to_version:
            del self._objects[name]
            self._changed(old, None, by)

    def _changed(self, old: Json | None, new: Json | None, by: object) -> None:
        for index in self._indexes:
            index.update(old, new)
        for listener, unless_by in self._listeners:
            if by is None or by is not unless_by:
                listener(old, new)


class Cache:
    def __init__(self) -> None:
        self.stores: dict[Resource, Store] = {}

    def store(self, resource: Resource, selector: str | None = None) -> Store:
        """Asking for a kind is what makes the informer watch it. The first to ask chooses the selector."""
        return self.stores.setdefault(resource, Store(resource, selector))
