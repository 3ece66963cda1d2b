"""Keeps the newest known version of each watched object in memory, from watches, lists and our own writes."""

from collections.abc import Callable, Iterable

from ...api.values import Json
from ...kube.client import Client
from ...kube.errors import ApiError
from ...kube.resources import Resource
from .packing import pack

WHOLE_NAMESPACE = "*"  # the only key of an index that groups objects by namespace alone
NamespacedName = tuple[str, str]  # a namespace, and a name or an index key in it
Listener = Callable[[Json | None, Json | None], None]  # gets an object before and after a change; None if absent


def name_of(body: Json) -> NamespacedName:
    """Returns an object's namespace and name. The namespace is empty for a cluster-scoped object."""
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]


def version_of(body: Json) -> int:
    """Returns the `resourceVersion` of an object or a list as a number, which is larger for a newer version."""
    return int(body["metadata"]["resourceVersion"])


async def confirm_unchanged(client: Client, resource: Resource, body: Json) -> None:
    """Reads the object afresh, and raises a 409 `ApiError`, as a write would, unless `body` is the stored version."""
    stored = await client.get(resource, *name_of(body))
    if not stored or version_of(stored) != version_of(body):
        raise ApiError(409, "Conflict", f"the {resource.kind} has changed")


class Index:
    """A lookup table of a store's objects, by namespace and by the keys that a function gives each object."""

    def __init__(self, keys_of: Callable[[Json], Iterable[str]]) -> None:
        self._keys_of = keys_of
        self._entries: dict[NamespacedName, dict[str, Json]] = {}  # by namespace and key: the objects, by their names

    def get(self, namespace: str, key: str) -> dict[str, Json]:
        """Returns the namespace's objects that have this key, by their names, in a dict that the caller may change."""
        return dict(self._entries.get((namespace, key), {}))

    def has(self, namespace: str, key: str) -> bool:
        """Returns whether any object in the namespace has this key."""
        return (namespace, key) in self._entries

    def keys_of(self, *bodies: Json | None) -> set[NamespacedName]:
        """Returns the pairs of namespace and key under which these objects are, or would be, indexed."""
        return {(body["metadata"]["namespace"], key) for body in bodies if body for key in self._keys_of(body)}

    def update(self, old: Json | None, new: Json | None) -> None:
        """Replaces the entries of an object's old version with those of its new version. Either may be None."""
        for key in self.keys_of(old):
            del self._entries[key][name_of(old or {})[1]]
            if not self._entries[key]:
                del self._entries[key]
        for key in self.keys_of(new):
            self._entries.setdefault(key, {})[name_of(new or {})[1]] = new or {}


class Store:
    """The cached objects of one kind, with the indexes over them and the listeners to their changes.

    A method that changes the store takes an optional `source`, which identifies the caller (see `listen`).
    """

    def __init__(self, resource: Resource, selector: str | None) -> None:
        self.resource = resource
        self.selector = selector  # the label selector of the lists and watches
        self.watched_version = 0  # the newest resource version that the watch has delivered
        self._objects: dict[NamespacedName, Json] = {}
        self._indexes: list[Index] = []
        self._listeners: list[tuple[Listener, object]] = []

    def index(self, keys_of: Callable[[Json], Iterable[str]]) -> Index:
        """Adds and returns an index by the keys that `keys_of` gives. Call this only while the store is empty."""
        self._indexes.append(Index(keys_of))
        return self._indexes[-1]

    def listen(self, listener: Listener, ignored_source: object = None) -> None:
        """Registers a function that is called with the old and the new version of each object that changes.

        The listener is not called for a change whose `source` is `ignored_source`, so no reconcile is caused
        by what a controller has just written or read itself. A version is None if the object is new or has gone.
        """
        self._listeners.append((listener, ignored_source))

    def get(self, namespace: str, name: str) -> Json | None:
        return self._objects.get((namespace, name))

    def all(self) -> Iterable[Json]:
        return self._objects.values()

    def put(self, body: Json, source: object = None) -> bool:
        """Shrinks and stores the object if it is newer than the cached version, and returns whether it was stored.

        Our own write is stored from its response, so its watch event is not newer and reaches no listener.
        """
        old = self._objects.get(name_of(body))
        if old and version_of(old) >= version_of(body):
            return False
        self._objects[name_of(body)] = pack(body)
        self._announce_change(old, body, source)
        return True

    def put_if_present(self, body: Json, source: object = None) -> Json:
        """Stores an object that a write or a read has returned, but only if the store still has it. Returns `body`.

        A late response must not bring back an object whose deletion the watch has already delivered.
        """
        if name_of(body) in self._objects:
            self.put(body, source)
        return body

    def drop(self, name: NamespacedName, up_to_version: int, source: object = None) -> None:
        """Removes the named object from the store, unless the cached version is newer than `up_to_version`."""
        old = self._objects.get(name)
        if old and version_of(old) <= up_to_version:
            del self._objects[name]
            self._announce_change(old, None, source)

    def _announce_change(self, old: Json | None, new: Json | None, source: object) -> None:
        """Updates the indexes for an object that has changed, and then calls the listeners."""
        for index in self._indexes:
            index.update(old, new)
        for listener, ignored_source in self._listeners:
            if source is None or source is not ignored_source:
                listener(old, new)


class Cache:
    """The operator's stores of cached objects, one for each kind."""

    def __init__(self) -> None:
        self.stores: dict[Resource, Store] = {}

    def store(self, resource: Resource, selector: str | None = None) -> Store:
        """Returns the store for a kind, and creates it if this is the first call for that kind.

        The informer watches exactly the kinds that have a store. The first caller chooses the label selector.
        """
        return self.stores.setdefault(resource, Store(resource, selector))
