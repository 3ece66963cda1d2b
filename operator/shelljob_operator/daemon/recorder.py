"""Logs what happens to jobs, schedules, tasks and alerts, and posts it as Kubernetes Events."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from ..api.values import Json, time_text
from ..core.notices import Notice
from ..kube.client import Client
from ..kube.errors import ApiError
from ..kube.resources import EVENTS, Resource, object_reference
from .runtime.lease import NotLeading

log = logging.getLogger(__name__)

_LONGEST_BACKLOG = 5000  # further Events are dropped, which bounds the memory in a burst
_LONGEST_DELAY_SECONDS = 30  # how long an Event gives way to waiting reconciles


class Recorder:
    """A background poster of Kubernetes Events. Posting is best effort, and never delays or fails a reconcile."""

    def __init__(
        self, client: Client, is_work_waiting: Callable[[], bool], longest_delay: float = _LONGEST_DELAY_SECONDS
    ) -> None:
        self._client = client
        self._is_work_waiting = is_work_waiting
        self._longest_delay = longest_delay
        # Each Event is queued with the monotonic time after which it stops giving way to reconciles.
        self._backlog: asyncio.Queue[tuple[float, Json]] = asyncio.Queue(_LONGEST_BACKLOG)

    def record(self, resource: Resource, body: Json, notices: list[Notice]) -> None:
        """Logs each message about the object `body`, and queues an Event for it. A full backlog drops the Event."""
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        for notice in notices:
            context = {"kind": resource.kind, "namespace": namespace, "object": name, "reason": notice.reason}
            # A message can quote a refused field's value, so it goes into the Event and not into the log.
            log.log(logging.WARNING if notice.warning else logging.INFO, notice.reason, extra=context)
            now = time_text(time.time(), "seconds")
            event = {
                "metadata": {"namespace": namespace, "name": f"{name[:200].rstrip('.-')}.{time.time_ns():x}"},
                "involvedObject": {**object_reference(resource, body), "namespace": namespace},
                "type": "Warning" if notice.warning else "Normal",
                "reason": notice.reason,
                "message": notice.message[:1000],
                "source": {"component": "shelljob"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            with suppress(asyncio.QueueFull):
                self._backlog.put_nowait((time.monotonic() + self._longest_delay, event))

    async def post_forever(self) -> None:
        """Posts the queued Events in order, without retries, and delays each while reconciles are waiting."""
        while True:
            deadline, event = await self._backlog.get()
            while self._is_work_waiting() and time.monotonic() < deadline:  # reconciles need the API server more
                await asyncio.sleep(0.1)
            try:
                with suppress(NotLeading):
                    await self._client.create(EVENTS, event)
            except ApiError as error:
                if error.status == 404:
                    self._drop_events_of(event["metadata"]["namespace"])

    def _drop_events_of(self, namespace: str) -> None:
        """Drops the queued Events of a namespace that has been deleted.

        The API server takes 50 ms to say that a namespace is gone, which would hold up the Events of other
        namespaces.
        """
        for _ in range(self._backlog.qsize()):
            deadline, event = self._backlog.get_nowait()
            if event["metadata"]["namespace"] != namespace:
                self._backlog.put_nowait((deadline, event))
