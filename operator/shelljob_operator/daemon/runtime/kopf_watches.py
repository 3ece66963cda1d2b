"""Runs kopf's watches, and feeds their events into the cache.

This is the operator's only use of kopf. kopf writes nothing to the cluster and calls no reconcile.
"""

import asyncio
import itertools
from collections.abc import Collection, Sequence
from typing import Any, cast

import aiohttp
import kopf

from ...api.values import Json
from ...kube import list_pages
from ...kube.client import Client
from .cache import Cache, Store, name_of, version_of
from .packing import pack

_WATCH_SECONDS = 45  # a watch that has gone silent is replaced after this long


async def start_watches(
    client: Client, cache: Cache, stores: Sequence[Store], namespaces: Sequence[str]
) -> Collection[asyncio.Task[Any]]:
    """Starts a kopf watch for each of the stores, and returns kopf's tasks. No `namespaces` means all namespaces."""
    registry, settings = kopf.OperatorRegistry(), _settings()
    for store in stores:
        _register_handler(store, registry, settings)

    async def log_in(**_: Any) -> kopf.AiohttpSession:
        return await _open_session(client, cache)

    kopf.on.login(registry=registry)(log_in)
    return await kopf.spawn_tasks(
        registry=registry,
        settings=settings,
        standalone=True,
        identity=cast(Any, "shelljob"),  # kopf's default looks up a user name, and this process may have none
        clusterwide=not namespaces,
        namespaces=namespaces,
    )


def _settings() -> kopf.OperatorSettings:
    """Returns settings under which kopf only watches, posts no Events, and retries a failed request for ever."""
    settings = kopf.OperatorSettings()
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
    settings.persistence.diffbase_storage = _NoDiffStorage()
    return settings


class _NoDiffStorage(kopf.DiffBaseStorage):
    """A storage for kopf's diffs that stores nothing.

    By default kopf copies each object to work out what has changed, and no handler of ours asks for that.
    """

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _register_handler(store: Store, registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings) -> None:
    """Has kopf watch the store's kind, with the store's label selector, and apply each watch event to the store."""

    async def on_event(event: Any, **_: Any) -> None:
        apply_event(store, event["type"], event["object"])

    group, _, version = store.resource.api_version.rpartition("/")
    kopf.on.event(group, version, store.resource.plural, id=store.resource.plural, registry=registry)(on_event)
    if store.selector:
        settings.watching.label_selectors[group, version, store.resource.plural] = store.selector


def apply_event(store: Store, event_type: str | None, body: Json) -> None:
    """Puts a watch event's object into the store, or drops the object from the store if it was deleted.

    The store packs a body that it keeps. Any other body is packed here, because kopf holds on to it for a while.
    """
    store.watched_version = max(store.watched_version, version_of(body))
    if event_type == "DELETED":
        pack(body)
        store.drop(name_of(body), version_of(body))
    elif not store.put(body):
        pack(body)


async def _open_session(client: Client, cache: Cache) -> kopf.AiohttpSession:
    """Returns an HTTP session for kopf with the client's server, proxy and fresh credentials.

    kopf asks for a new session after a 401, and so picks up a rotated token.
    """
    info = kopf.ConnectionInfo(**await client.connection_info())
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=info.as_ssl_context()),
        headers=info.as_http_headers(),
        proxy=info.proxy_url,
        response_class=_packing_response_class(cache),
    )
    return kopf.AiohttpSession(server=info.server, aiohttp_session=session)


def _packing_response_class(cache: Cache) -> type[aiohttp.ClientResponse]:
    """Returns an aiohttp response class that makes kopf parse a list an item at a time, as our own client does.

    So no page of large objects is in memory whole, and no object that the cache already has is in memory twice.
    """

    def cached_or_packed(body: Json) -> Json:
        """Returns a shallow copy of the cached object if the cache has this very version, or else the packed body."""
        identity = body["metadata"]["uid"], version_of(body)
        for store in cache.stores.values():
            if (cached := store.get(*name_of(body))) and (cached["metadata"]["uid"], version_of(cached)) == identity:
                return dict(cached)
        return pack(body)

    class Response(aiohttp.ClientResponse):
        """An HTTP response whose `json` method packs the items of a list as it parses them."""

        async def json(self, **options: Any) -> Any:
            is_list_page = self.ok and "limit" in self.url.query
            return await (
                list_pages.read_page(self.content, cached_or_packed) if is_list_page else super().json(**options)
            )

    return Response
