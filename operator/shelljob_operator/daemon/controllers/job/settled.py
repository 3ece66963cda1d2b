"""The settled label, which the operator puts on a finished job to drop the job from its cache and so save memory.

The label's value holds all that the operator still needs to know, and only the metadata of such jobs is watched.
"""

import math

from ....api import names
from ....api.values import Json
from ....kube.resources import JOBS
from ...runtime.cache import name_of
from ...runtime.queue import Key, WorkQueue


def label_value(uid: str, generation: int, expiry_time: float | None = None) -> str:
    """Returns the value of the label that takes a finished job out of the cache: `UID.GENERATION[.EXPIRY]`."""
    return f"{uid[:8]}.{generation}" + ("" if expiry_time is None else f".{math.ceil(expiry_time)}")


def wake_when_due(queue: WorkQueue, job: Json) -> None:
    """Schedules the next reconcile of a finished job that has left the cache.

    That is at once if the job's spec has changed or the job is a restored copy, and otherwise when its TTL runs out.
    """
    metadata, key = job["metadata"], Key(JOBS.kind, *name_of(job))
    parts = metadata["labels"][names.SETTLED_LABEL].split(".")
    if ".".join(parts[:2]) != label_value(metadata["uid"], metadata["generation"]):
        queue.add(key)
    elif parts[2:] and parts[2].isdecimal():
        queue.wake_at(key, int(parts[2]))
