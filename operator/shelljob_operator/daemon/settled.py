"""Finished jobs. They cost no memory: a label on each says all that is needed, and only their metadata is watched."""

import asyncio
import logging
import math

from ..api import names
from ..api.base import Json
from ..kube.client import Client
from ..kube.resources import JOBS, ApiError
from .cache import name_of
from .queue import Key, Queue

log = logging.getLogger(__name__)


def mark(uid: str, generation: int, expires: float | None = None) -> str:
    """Which object and which spec were settled, and when the job is to be deleted."""
    return f"{uid[:8]}.{generation}" + ("" if expires is None else f".{math.ceil(expires)}")


async def watch(client: Client, namespace: str | None, queue: Queue) -> None:
    """Wakes a settled job when its spec changes, when it turns out to be a copy, and when it expires."""
    while True:
        try:
            async for page in client.pages(JOBS, namespace, metadata_only=True, labelSelector=names.SETTLED_LABEL):
                version = page["metadata"]["resourceVersion"]
                for job in page["items"]:
                    _check(job, queue)
            changes = client.watch(JOBS, namespace, version, metadata_only=True, labelSelector=names.SETTLED_LABEL)
            async for kind, job in changes:
                if kind != "DELETED":
                    _check(job, queue)
        except ApiError as error:
            log.info("listing finished jobs again: %s", error.message)
            await asyncio.sleep(2)


def _check(job: Json, queue: Queue) -> None:
    metadata, key = job["metadata"], Key(JOBS.kind, *name_of(job))
    parts = metadata["labels"][names.SETTLED_LABEL].split(".")
    if ".".join(parts[:2]) != mark(metadata["uid"], metadata["generation"]):
        queue.add(key)
    elif parts[2:] and parts[2].isdecimal():
        queue.wake_at(key, int(parts[2]))
