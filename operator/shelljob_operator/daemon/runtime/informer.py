"""kopf's watches feed the cache. A periodic list repairs whatever they miss."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, cast

import aiohttp
import kopf

from ...api.base import Json
from ...kube import pages
from ...kube.client import Client
from ...kube.resources import NAMESPACES, ApiError, Resource
from .cache import Cache, Name, Store, name_of, version_of
from .packing import pack

log = logging.getLogger(__name__)

_STUCK_LISTS = 3
_GAPS = (403, 404)
_GAP_RETRY_SECONDS = 5
_NAMESPACE_POLL_SECONDS = 2  # its pods are deleted 5 s after it is
_HEAD_START_SECONDS = 2  # for work that waits, as the API server takes long to look through many finished jobs
# As a version: from the API server's cache, which the watches come from too. etcd would decode every finished job.
_CACHED = "0"
_WATCH_SECONDS = 45  # a watch that has gone silent is replaced after this long


class _NoDiffs(kopf.DiffBaseStorage):
    """By default kopf copies each object to work out what has changed, which no handler of ours asks."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _packing_response(cache: Cache) -> type[aiohttp.ClientResponse]:
    """Has kopf's lists read as ours are, so that no page of large objects is in memory whole, and no object twice."""

    def shrink(body: Json) -> Json:
        identity = body["metadata"]["uid"], version_of(body)
        for store in cache.stores.values():
            if (cached := store.get(*name_of(body))) and (cached["metadata"]["uid"], version_of(cached)) == identity:
                return dict(cached)
        return pack(body)

    class Response(aiohttp.ClientResponse):
        async def json(self, **options: Any) -> Any:
            is_a_page = self.ok and "limit" in self.url.query
            return await (pages.read(self.content, shrink) if is_a_page else super().json(**options))

    return Response


class Informer:
    def __init__(self, client: Client, cache: Cache, namespaces: Sequence[str]) -> None:
        self._client = client
        self._cache = cache
        self._namespaces = namespaces
        self._missed: dict[Store, list[int]] = {}  # for each list that had news, a version that the watch owes
        self._needs_new_watches = False
        self._own_watches: list[Callable[[str | None], Awaitable[None]]] = []
        self.gaps: dict[tuple[Store, str | None], int] = {}  # what cannot be listed, with the HTTP status

    def follow_metadata(
        self,
        resource: Resource,
        selector: str | None,
        on_seen: Callable[[Json], None],
        on_gone: Callable[[Name], None] | None = None,
    ) -> None:
        """Watches the metadata alone, which kopf cannot, of objects that are not worth keeping."""
        seen_in: dict[str | None, set[Name]] = {}  # only for `on_gone`, which a deletion between two watches owes too

        async def follow(namespace: str | None) -> None:
            query: Json = {"metadata_only": True, "labelSelector": selector}
            await asyncio.sleep(_HEAD_START_SECONDS)
            seen = seen_in.setdefault(namespace, set())
            unlisted = set(seen)

            def show(body: Json) -> None:
                if on_gone:
                    seen.add(name_of(body))
                    unlisted.discard(name_of(body))
                on_seen(body)

            async for page in self._client.pages(resource, namespace, resourceVersion=_CACHED, **query):
                version = page["metadata"]["resourceVersion"]
                for body in page.pop("items"):  # or they would live on beside the watch
                    show(body)
            while on_gone and unlisted:
                seen.remove(name := unlisted.pop())
                on_gone(name)
            async for kind, body in self._client.watch(resource, namespace, version, **query):
                if kind != "DELETED":
                    show(body)
                elif on_gone:
                    seen.discard(name_of(body))
                    on_gone(name_of(body))

        self._own_watches.append(follow)

    def follow_namespaces(self, on_seen: Callable[[Json], None], on_gone: Callable[[Name], None]) -> None:
        async def poll(namespace: str | None) -> None:
            """A Role can allow no watch on its own namespace."""
            if body := await self._client.get(NAMESPACES, None, namespace or ""):
                on_seen(body)
            await asyncio.sleep(_NAMESPACE_POLL_SECONDS)

        if self._namespaces:
            self._own_watches.append(poll)
        else:
            self.follow_metadata(NAMESPACES, None, on_seen, on_gone)

    async def _keep_watching(self, follow: Callable[[str | None], Awaitable[None]], namespace: str | None) -> None:
        while True:
            try:
                await follow(namespace)
            except ApiError as error:
                log.info("starting a watch again: %s", error.message)
                await asyncio.sleep(_GAP_RETRY_SECONDS if error.status in _GAPS else 1)

    def is_stuck(self) -> bool:
        """Whether several lists have had news of which the watch has told nothing since."""
        owed = [sum(version > store.watched_version for version in missed) for store, missed in self._missed.items()]
        return max(owed, default=0) >= _STUCK_LISTS

    async def list_all(self) -> None:
        """Returns only when all is listed but the gaps."""
        for store in self._cache.stores.values():
            if news := max([await self._list_or_gap(store, namespace) for namespace in self._namespaces or (None,)]):
                self._missed[store] = [*self._missed.get(store, []), news][-_STUCK_LISTS:]

    async def _list_or_gap(self, store: Store, namespace: str | None) -> int:
        """A namespace or a CRD that has been deleted must not keep the rest from being served."""
        while True:
            try:
                news = await self._list(store, namespace)
            except ApiError as error:
                if error.status not in _GAPS:
                    log.warning("cannot list: %s", error.message)
                    await asyncio.sleep(1)
                    continue
                if (store, namespace) not in self.gaps:
                    log.error("not serving %s in %s: %s", store.resource.plural, namespace or "any namespace", error)
                self.gaps[store, namespace] = error.status
                return 0
            self._needs_new_watches |= self.gaps.pop((store, namespace), None) == 404
            return news

    async def _repair(self, seconds: float) -> None:
        """Returns when a CRD has appeared, as kopf looks for kinds only as it starts."""
        due = time.monotonic() + seconds
        while not self._needs_new_watches:
            await asyncio.sleep(min(due - time.monotonic(), _GAP_RETRY_SECONDS if self.gaps else seconds))
            for gap in list(self.gaps):
                await self._list_or_gap(*gap)
            if time.monotonic() >= due:
                await self.list_all()
                due = time.monotonic() + seconds

    async def _list(self, store: Store, namespace: str | None) -> int:
        """Returns the newest version that was news, or 0."""
        list_pages = partial(
            self._client.pages, store.resource, namespace, labelSelector=store.selector, resourceVersion=_CACHED
        )
        known = {name_of(body) for body in store.all() if namespace in (None, name_of(body)[0])}
        if known:  # usually nothing was missed, and the metadata shows that
            listed: dict[Name, int] = {}
            async for page in list_pages(metadata_only=True):
                version = version_of(page)
                listed |= {name_of(item): version_of(item) for item in page["items"]}
            for name in known - listed.keys():
                store.drop(name, version)
            if all((body := store.get(*name)) and version_of(body) >= newest for name, newest in listed.items()):
                return 0
        return max(
            [version_of(body) async for page in list_pages() for body in page["items"] if store.put(body)], default=0
        )

    async def start(self, resync_seconds: float) -> list[asyncio.Task[Any]]:
        """Returns its tasks. If one of them ends, the watches are no longer whole."""
        registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
        settings.scanning.disabled = True
        settings.posting.enabled = False
        settings.watching.chunk_size = 500
        settings.watching.reconnect_backoff = 0.5
        settings.watching.server_timeout = _WATCH_SECONDS
        settings.watching.client_timeout = _WATCH_SECONDS + 5
        settings.networking.request_timeout = 30
        settings.networking.connect_timeout = 5
        settings.networking.error_backoffs = itertools.repeat(1)  # by default kopf gives up within a minute
        settings.queueing.idle_timeout = 1
        settings.persistence.diffbase_storage = _NoDiffs()
        for store in self._cache.stores.values():
            if not self._has_no_crd(store):  # kopf would stop every watch over it
                self._register(store, registry, settings)
        kopf.on.login(registry=registry)(self._log_in)
        tasks = await kopf.spawn_tasks(
            registry=registry,
            settings=settings,
            standalone=True,
            identity=cast(Any, "shelljob"),  # kopf's own looks up a user name, and we may have none
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )
        own = [
            self._keep_watching(one, namespace)
            for one in self._own_watches
            for namespace in self._namespaces or (None,)
        ]
        return [*tasks, *map(asyncio.create_task, [self._repair(resync_seconds), *own])]

    def _has_no_crd(self, store: Store) -> bool:
        return any(gap is store and status == 404 for (gap, _), status in self.gaps.items())

    def _register(self, store: Store, registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings) -> None:
        async def on_event(event: Any, **_: Any) -> None:
            body = pack(event["object"])  # kopf holds on to it, news or not
            store.watched_version = max(store.watched_version, version_of(body))
            if event["type"] == "DELETED":
                store.drop(name_of(body), version_of(body))
            else:
                store.put(body)

        group, _, version = store.resource.api_version.rpartition("/")
        kopf.on.event(group, version, store.resource.plural, id=store.resource.plural, registry=registry)(on_event)
        if store.selector:
            settings.watching.label_selectors[group, version, store.resource.plural] = store.selector

    async def _log_in(self, **_: Any) -> kopf.AiohttpSession:
        """kopf asks again after a 401, and so picks up a rotated token."""
        info = kopf.ConnectionInfo(**await self._client.connection_info())
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=info.as_ssl_context()),
            headers=info.as_http_headers(),
            proxy=info.proxy_url,
            response_class=_packing_response(self._cache),
        )
        return kopf.AiohttpSession(server=info.server, aiohttp_session=session)
