"""Keeps the cache current: lists every kind, starts the watches, and lists again to repair what the watches miss."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from ...api.values import Json
from ...kube.client import Client
from ...kube.errors import ApiError
from ...kube.resources import NAMESPACES, Resource
from . import kopf_watches
from .cache import Cache, NamespacedName, Store, name_of, version_of

log = logging.getLogger(__name__)

_LISTS_UNTIL_STUCK = 3  # a single list may simply have been quicker than the watch
_UNSERVED_STATUSES = (403, 404)  # a list is forbidden, or its CRD is not installed
_UNSERVED_RETRY_SECONDS = 5
_NAMESPACE_POLL_SECONDS = 2  # a deleted namespace's pods are deleted 5 s later, and their jobs must be cancelled first
# Waiting reconciles get this head start, as the API server takes long to look through many finished jobs.
_HEAD_START_SECONDS = 2
# This resource version reads from the API server's cache, as the watches do. etcd would decode every finished job.
_FROM_SERVER_CACHE = "0"

# Lists and watches one namespace, or all if given None. It is called again whenever it returns or its request fails.
_Watch = Callable[[str | None], Awaitable[None]]


class Informer:
    """The part of the operator that fills the cache from lists and watches, and runs the watches on metadata alone."""

    def __init__(self, client: Client, cache: Cache, namespaces: Sequence[str]) -> None:
        self._client = client
        self._cache = cache
        self._namespaces = namespaces  # empty for all namespaces
        self._scopes: Sequence[str | None] = namespaces or (None,)  # what is listed: each namespace, or None for all
        # For each of the last lists that found a change before the watch did: the newest version that it found.
        self._missed_versions: dict[Store, list[int]] = {}
        self._has_new_crd = False
        self._metadata_watches: list[_Watch] = []
        self.unserved: dict[tuple[Store, str | None], int] = {}  # what cannot be listed, with the HTTP status

    def watch_metadata(
        self,
        resource: Resource,
        selector: str | None,
        on_seen: Callable[[Json], None],
        on_gone: Callable[[NamespacedName], None] | None = None,
    ) -> None:
        """Registers a watch on the metadata alone of a kind's objects, which are not worth keeping in the cache.

        `on_seen` gets each object that is listed or changes, and `on_gone` the name of each object that is deleted.
        The watch uses our own client, as kopf cannot watch metadata alone.
        """
        # The names are kept only for `on_gone`, which must also hear of a deletion between two watches.
        known_by_scope: dict[str | None, set[NamespacedName]] = {}

        async def list_and_watch(namespace: str | None) -> None:
            """Lists the objects' metadata, reports the objects that have disappeared, and watches until an error."""
            query: Json = {"metadata_only": True, "labelSelector": selector}
            await asyncio.sleep(_HEAD_START_SECONDS)
            known = known_by_scope.setdefault(namespace, set())
            unlisted = set(known)

            def report_seen(body: Json) -> None:
                if on_gone:
                    known.add(name_of(body))
                    unlisted.discard(name_of(body))
                on_seen(body)

            async for page in self._client.pages(resource, namespace, resourceVersion=_FROM_SERVER_CACHE, **query):
                version = page["metadata"]["resourceVersion"]
                for body in page.pop("items"):  # popped, or the last page's items would stay in memory during the watch
                    report_seen(body)
            while on_gone and unlisted:
                name = unlisted.pop()
                known.remove(name)
                on_gone(name)
            async for event_type, body in self._client.watch(resource, namespace, version, **query):
                if event_type != "DELETED":
                    report_seen(body)
                elif on_gone:
                    known.discard(name_of(body))
                    on_gone(name_of(body))

        self._metadata_watches.append(list_and_watch)

    def watch_namespaces(self, on_seen: Callable[[Json], None], on_gone: Callable[[NamespacedName], None]) -> None:
        """Registers callbacks for the Namespace objects that the operator serves, so that their deletion is noticed.

        An operator that serves named namespaces polls them and never calls `on_gone`, as a Role cannot allow a watch on
        its own namespace.
        """

        async def poll(namespace: str | None) -> None:
            if body := await self._client.get(NAMESPACES, None, namespace or ""):
                on_seen(body)
            await asyncio.sleep(_NAMESPACE_POLL_SECONDS)

        if self._namespaces:
            self._metadata_watches.append(poll)
        else:
            self.watch_metadata(NAMESPACES, None, on_seen, on_gone)

    async def list_all(self) -> None:
        """Lists every kind into the cache. A kind that is forbidden or has no CRD is recorded in `unserved`."""
        for store in self._cache.stores.values():
            newest = max([await self._list_with_retries(store, namespace) for namespace in self._scopes])
            if newest:
                self._missed_versions[store] = [*self._missed_versions.get(store, []), newest][-_LISTS_UNTIL_STUCK:]

    async def start(self, resync_seconds: float) -> list[asyncio.Task[Any]]:
        """Starts the watches and the periodic lists, and returns their tasks.

        If any of the tasks ends, the cache can go stale, and the operator must start again.
        """
        # A kind without a CRD is left out, or kopf would stop all its watches.
        stores = [store for store in self._cache.stores.values() if not self._lacks_crd(store)]
        kopf_tasks = await kopf_watches.start_watches(self._client, self._cache, stores, self._namespaces)
        watches = [self._keep_watching(watch, scope) for watch in self._metadata_watches for scope in self._scopes]
        return [*kopf_tasks, *map(asyncio.create_task, [self._resync_until_new_crd(resync_seconds), *watches])]

    def is_stuck(self) -> bool:
        """Returns whether a watch seems dead: several lists have found changes that the watch has still not reached."""
        return any(
            sum(version > store.watched_version for version in versions) >= _LISTS_UNTIL_STUCK
            for store, versions in self._missed_versions.items()
        )

    def unserved_kinds(self) -> list[tuple[str, str]]:
        """Returns each kind that cannot be listed, with the namespace in which it cannot, or "" for all namespaces."""
        return [(store.resource.kind, namespace or "") for store, namespace in self.unserved]

    def _lacks_crd(self, store: Store) -> bool:
        """Returns whether the API server answered the last list of the store's kind with a 404."""
        return any(other is store and status == 404 for (other, _), status in self.unserved.items())

    async def _keep_watching(self, watch: _Watch, namespace: str | None) -> None:
        """Runs a metadata watch for ever, and starts it again after a delay whenever a request fails."""
        while True:
            try:
                await watch(namespace)
            except ApiError as error:
                log.info("starting a watch again: %s", error.message)
                await asyncio.sleep(_UNSERVED_RETRY_SECONDS if error.status in _UNSERVED_STATUSES else 1)

    async def _resync_until_new_crd(self, resync_seconds: float) -> None:
        """Lists every kind again at intervals, and the unserved kinds more often, until a missing CRD appears.

        Returning makes the operator start again, as kopf looks for kinds only when it starts.
        """
        due = time.monotonic() + resync_seconds
        while not self._has_new_crd:
            longest_sleep = _UNSERVED_RETRY_SECONDS if self.unserved else resync_seconds
            await asyncio.sleep(min(due - time.monotonic(), longest_sleep))
            for store, namespace in list(self.unserved):
                await self._list_with_retries(store, namespace)
            if time.monotonic() >= due:
                await self.list_all()
                due = time.monotonic() + resync_seconds

    async def _list_with_retries(self, store: Store, namespace: str | None) -> int:
        """Lists a kind into its store, retrying after errors. Returns the newest version that the store lacked, or 0.

        A 403 or a 404 is not retried here, but recorded in `unserved`: a namespace or a CRD that has been deleted must
        not keep the rest from being served.
        """
        while True:
            try:
                newest = await self._list(store, namespace)
            except ApiError as error:
                if error.status not in _UNSERVED_STATUSES:
                    log.warning("cannot list: %s", error.message)
                    await asyncio.sleep(1)
                    continue
                if (store, namespace) not in self.unserved:
                    log.error("not serving %s in %s: %s", store.resource.plural, namespace or "any namespace", error)
                self.unserved[store, namespace] = error.status
                return 0
            self._has_new_crd |= self.unserved.pop((store, namespace), None) == 404
            return newest

    async def _list(self, store: Store, namespace: str | None) -> int:
        """Brings the store up to date from a list, and returns the newest version that the store lacked, or 0.

        A store that has objects is first compared with a list of metadata alone, as usually nothing has been missed.
        """
        query: Json = {"labelSelector": store.selector, "resourceVersion": _FROM_SERVER_CACHE}
        list_pages = partial(self._client.pages, store.resource, namespace, **query)
        cached_names = {name_of(body) for body in store.all() if namespace in (None, name_of(body)[0])}
        if cached_names:
            listed: dict[NamespacedName, int] = {}
            async for page in list_pages(metadata_only=True):
                list_version = version_of(page)
                listed |= {name_of(item): version_of(item) for item in page["items"]}
            for name in cached_names - listed.keys():
                store.drop(name, list_version)
            if all(_has_version(store, name, version) for name, version in listed.items()):
                return 0
        newest = 0
        async for page in list_pages():
            for body in page["items"]:
                if store.put(body):
                    newest = max(newest, version_of(body))
        return newest


def _has_version(store: Store, name: NamespacedName, version: int) -> bool:
    """Returns whether the store has the named object at this resource version or a newer one."""
    body = store.get(*name)
    return body is not None and version_of(body) >= version
