"""kopf's watches feed the cache and the queue. A periodic list repairs whatever they miss."""

import asyncio
import itertools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, cast

import kopf

from ..api.base import Json
from ..kube.client import Client
from ..kube.resources import JOBS, SCHEDULES, ApiError
from .cache import Cache, Store, name_of, version_of
from .queue import Key, Queue

log = logging.getLogger(__name__)

_STUCK_LISTS = 3
_WATCH_SECONDS = 45  # a watch that has gone silent is replaced after this long


@dataclass
class Router:
    """Knows whom a change concerns."""

    cache: Cache
    queue: Queue

    def seen(self, store: Store, body: Json) -> bool:
        if not store.put(body):
            return False
        if store is self.cache.jobs:
            self.wake_job(body)
        elif store is self.cache.schedules:
            self.queue.add(Key(SCHEDULES.kind, *name_of(body)))
        self.wake_parent(store, body)
        return True

    def gone(self, store: Store, body: Json, version: int) -> None:
        if not (old := store.drop(name_of(body), version)):
            return
        self.wake_parent(store, old)
        if store is self.cache.schedules or (store is self.cache.jobs and self.cache.pods.held_by(*name_of(old))):
            self.queue.add(Key(store.resource.kind, *name_of(old)))

    def wake_job(self, job: Json) -> None:
        self.queue.add(Key(JOBS.kind, *name_of(job)), urgent=_is_urgent(job))

    def wake_parent(self, store: Store, body: Json) -> None:
        if not (parent := store.parent(body)):
            return
        namespace = body["metadata"]["namespace"]
        if store is self.cache.jobs:
            self.queue.add(Key(SCHEDULES.kind, namespace, parent))
        else:
            job = self.cache.jobs.get(namespace, parent)
            self.queue.add(Key(JOBS.kind, namespace, parent), urgent=bool(job and _is_urgent(job)))


def _is_urgent(job: Json) -> bool:
    """Someone is waiting for a script to stop, or for a finished job to go."""
    spec, status, deleting = job.get("spec", {}), job.get("status", {}), "deletionTimestamp" in job["metadata"]
    if status.get("phase") in ("Pending", "Running", "Stopping"):
        return bool(deleting or spec.get("cancel") or spec.get("suspend"))
    return deleting and "finishTime" in status


class _NoDiffs(kopf.DiffBaseStorage):
    """By default kopf copies each object to work out what has changed, which no handler of ours asks."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class Watches:
    def __init__(self, client: Client, router: Router, namespaces: Sequence[str]) -> None:
        self._client = client
        self._router = router
        self._namespaces = namespaces
        self._missed: dict[Store, list[int]] = {}  # for each list that had news, a version that the watch owes

    def is_stuck(self) -> bool:
        """Whether several lists have had news of which the watch has told nothing since."""
        owed = [sum(version > store.watched_version for version in missed) for store, missed in self._missed.items()]
        return max(owed, default=0) >= _STUCK_LISTS

    async def list_all(self) -> None:
        """Children first, so that none is seen without its parent. Returns only when it has succeeded."""
        while True:
            try:
                for store in self._router.cache.stores:
                    if news := max([await self._list(store, namespace) for namespace in self._namespaces or (None,)]):
                        self._missed[store] = [*self._missed.get(store, []), news][-_STUCK_LISTS:]
                return
            except ApiError as error:
                log.warning("cannot list: %s", error.message)
                await asyncio.sleep(1)

    async def repair_forever(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self.list_all()

    async def _list(self, store: Store, namespace: str | None) -> int:
        """Returns the newest version that was news, or 0."""
        listed, version = set(), 0
        async for page in self._client.pages(
            store.resource, namespace, metadata_only=True, labelSelector=store.selector
        ):
            version = version_of(page)
            listed |= {(name_of(item), version_of(item)) for item in page["items"]}
        known = {name_of(body): body for body in store.all() if namespace in (None, body["metadata"]["namespace"])}
        for name in known.keys() - {name for name, _ in listed}:
            self._router.gone(store, known[name], version)
        if any(name not in known or version_of(known[name]) < newest for name, newest in listed):
            pages = self._client.pages(store.resource, namespace, labelSelector=store.selector)
            news = [
                version_of(body) async for page in pages for body in page["items"] if self._router.seen(store, body)
            ]
            return max(news, default=0)
        return 0

    async def start(self) -> Collection[asyncio.Task[Any]]:
        """Returns kopf's tasks. If one of them ends, the watches are no longer whole."""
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
        for store in self._router.cache.stores:
            self._register(store, registry, settings)
        kopf.on.login(registry=registry)(self._log_in)
        return await kopf.spawn_tasks(
            registry=registry,
            settings=settings,
            standalone=True,
            identity=cast(Any, "shelljob"),  # kopf's own looks up a user name, and we may have none
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )

    def _register(self, store: Store, registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings) -> None:
        async def on_event(event: Any, **_: Any) -> None:
            body = event["object"]
            store.watched_version = max(store.watched_version, version_of(body))
            if event["type"] == "DELETED":
                self._router.gone(store, body, version_of(body))
            else:
                self._router.seen(store, body)

        group, _, version = store.resource.api_version.rpartition("/")
        kopf.on.event(group, version, store.resource.plural, id=store.resource.plural, registry=registry)(on_event)
        if store.selector:
            settings.watching.label_selectors[group, version, store.resource.plural] = store.selector

    async def _log_in(self, **_: Any) -> kopf.ConnectionInfo:
        """kopf asks again after a 401, and so picks up a rotated token."""
        configuration = self._client.configuration
        token = (await self._client.authorization() or "").partition(" ")[2]
        return kopf.ConnectionInfo(
            server=configuration.host,
            ca_path=configuration.ssl_ca_cert,
            insecure=not configuration.verify_ssl,
            certificate_path=configuration.cert_file,
            private_key_path=configuration.key_file,
            token=token.strip() or None,
        )
