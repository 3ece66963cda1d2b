"""Elects one leader among the operator's replicas, through a Kubernetes Lease.

Only this process's monotonic clock is used, so clocks may differ between nodes. kopf has no election by Lease, and
the `kubernetes` package's election can leave two leaders running after a request hangs.
"""

import asyncio
import logging
import time
from contextlib import suppress

from ...api.values import Json, time_text
from ...kube.client import Client
from ...kube.errors import ApiError
from ...kube.resources import LEASES

log = logging.getLogger(__name__)

DURATION_SECONDS = 15  # as for Kubernetes' own controllers
# The share of the duration in which the leader may write. The rest lets its writes land before another replica leads.
_WRITE_SHARE = 2 / 3
_RENEW_SHARE = 1 / 6  # the share of the duration between two renewals
_POLL_SECONDS = 0.5  # between two reads by a standby replica, and before a failed renewal is retried


class NotLeading(Exception):
    """The error that keeps a replica from writing to the API server when it does not hold the lease."""


class Lease:
    """This replica's part in the leader election: it acquires, renews and releases one Lease object."""

    def __init__(self, client: Client, namespace: str, name: str, identity: str, duration: int = DURATION_SECONDS):
        self._client = client
        self._identity = identity
        self._duration = duration
        self._body: Json = {"metadata": {"namespace": namespace, "name": name}, "spec": {}}
        self._leading_until = 0.0  # on the monotonic clock

    @property
    def is_leading(self) -> bool:
        """Returns whether this replica has renewed the lease recently enough that it may write."""
        return time.monotonic() < self._leading_until

    def raise_unless_leading(self) -> None:
        if not self.is_leading:
            raise NotLeading

    async def acquire(self) -> None:
        """Waits until the Lease is free, or has not been renewed for its whole duration, and then takes it."""
        version, unchanged_since = None, 0.0
        while True:
            try:
                await self._read()
                if (current := self._body["metadata"].get("resourceVersion")) != version:
                    version, unchanged_since = current, time.monotonic()
                spec = self._body["spec"]
                has_expired = time.monotonic() - unchanged_since > spec.get("leaseDurationSeconds", self._duration)
                if spec.get("holderIdentity") in (None, "", self._identity) or has_expired:
                    transitions = spec.get("leaseTransitions", -1) + 1
                    await self._write_as_holder(acquireTime=_now(), leaseTransitions=transitions)
                    if self.is_leading:
                        return
            except ApiError as error:
                if error.status != 409:
                    log.warning("cannot read or take the lease: %s", error.message)
            await asyncio.sleep(_POLL_SECONDS)

    async def renew_until_lost(self) -> None:
        """Renews the lease at intervals, until renewals have failed for too long or another replica holds the lease."""
        interval = self._duration * _RENEW_SHARE
        has_failed = False
        while True:
            delay = _POLL_SECONDS if has_failed else interval
            await asyncio.sleep(min(delay, self._leading_until - time.monotonic()))
            if not self.is_leading:
                return
            try:
                async with asyncio.timeout(min(interval * 2, self._leading_until - time.monotonic())):
                    if has_failed:  # the renewal that failed may have landed all the same
                        await self._read()
                    if self._body["spec"].get("holderIdentity") != self._identity:
                        self._leading_until = 0
                        return
                    await self._write_as_holder()
                has_failed = False
            except (ApiError, TimeoutError) as error:
                log.warning("cannot renew the lease: %s", str(error) or "no answer in time")
                has_failed = True

    async def release(self) -> None:
        """Stops leading, and tries for two seconds to free the Lease so that another replica can take over at once."""
        self._leading_until = 0
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(2):
                await self._read()
                if self._body["spec"].get("holderIdentity") == self._identity:
                    await self._write({"holderIdentity": None})

    async def _read(self) -> None:
        """Reads the Lease from the API server. A Lease that does not exist is kept as an empty one, to be created."""
        metadata = {key: self._body["metadata"][key] for key in ("namespace", "name")}
        self._body = await self._client.get(LEASES, **metadata) or {"metadata": metadata, "spec": {}}

    async def _write_as_holder(self, **extra_fields: object) -> None:
        """Writes this replica into the Lease as its holder, and extends the time for which this replica may write."""
        sent_at = time.monotonic()  # other replicas start counting the duration no earlier than this
        await self._write(
            {
                "holderIdentity": self._identity,
                "leaseDurationSeconds": self._duration,
                "renewTime": _now(),
                **extra_fields,
            }
        )
        self._leading_until = sent_at + self._duration * _WRITE_SHARE

    async def _write(self, changes: Json) -> None:
        """Updates or creates the Lease with these changes to its spec. Fails if another replica has written first."""
        body = {**self._body, "spec": self._body["spec"] | changes}
        if "resourceVersion" in body["metadata"]:
            self._body = await self._client.request("PUT", LEASES.path_of(body), body)
        else:
            self._body = await self._client.create(LEASES, body)


def _now() -> str:
    """Returns the current time in the format of a Lease's timestamps."""
    return time_text(time.time(), "microseconds")
