"""Lists the holders and the queue of each lock in a namespace, and finds a waiter's places in those queues."""

from typing import TYPE_CHECKING, NamedTuple

from ..api import names
from ..api.values import Json
from ..core.locks import Claimant, Locks
from ..kube.errors import ApiError
from ..kube.resources import JOBS, PODS

if TYPE_CHECKING:
    from ..kube.client import Client


class LockUser(NamedTuple):
    """A job that holds a lock or waits for it."""

    job: str  # the job's name, or `pod/NAME` for a pod that still holds the lock after its job has gone
    limit: int  # how many holders this job allows the lock to have
    reason: str  # the reason in the job's status
    waiting_since: float | None


class LockState(NamedTuple):
    """A lock with its holders and its queue of waiters."""

    name: str
    holders: list[LockUser]
    queue: list[LockUser]  # the next to get the lock comes first


class QueuePlace(NamedTuple):
    """A waiting job's place in the queue of one lock."""

    lock: str
    position: int  # from 1
    queue_length: int
    holders: list[str]


async def read_locks(client: "Client", namespace: str) -> list[LockState]:
    """Returns every lock in the namespace that has a holder or a waiter, sorted by name."""
    locks = Locks()
    reasons: dict[str, str] = {}  # by the job's name
    holder_uids: set[str] = set()
    async for page in client.pages(JOBS, namespace, labelSelector=f"!{names.SETTLED_LABEL}"):
        for job in page["items"]:
            metadata, status = job["metadata"], job.get("status", {})
            locks.update(metadata["uid"], Claimant.of(job))
            reasons[metadata["name"]] = status.get("reason", "")
            if status.get("locks"):
                holder_uids.add(metadata["uid"])
    # A queue at a lock that seems to have room suggests a holder that is no job. Only then are pods worth listing.
    if any(locks.waiters(name) and len(locks.holders(name)) < locks.limit(name) for name in locks.names()):
        for claimant in await _read_holding_pods_without_job(client, namespace, holder_uids):
            locks.update(claimant.job, claimant)
            reasons[claimant.job] = "its job has gone"

    def users(name: str, claimants: list[Claimant]) -> list[LockUser]:
        return [LockUser(user.job, user.limits[name], reasons[user.job], user.queue_place) for user in claimants]

    return [
        LockState(name, users(name, locks.holders(name)), users(name, locks.waiters(name))) for name in locks.names()
    ]


async def _read_holding_pods_without_job(client: "Client", namespace: str, holder_uids: set[str]) -> list[Claimant]:
    """Returns the pods that still hold locks, although their jobs are not among the holders.

    A user who may not list pods gets an empty list.
    """
    from ..kube import pod_status  # loads pydantic

    try:
        held_pods = await client.items(PODS, namespace, labelSelector=names.HELD_LABEL)
    except ApiError as error:
        if not error.is_access_denied:
            raise
        return []
    holder_labels = (names.JOB_UID_LABEL, names.GROUP_UID_LABEL)  # a group holds its locks for the pods of its items
    without_job = [
        pod for pod in held_pods if holder_uids.isdisjoint(map(pod["metadata"]["labels"].get, holder_labels))
    ]
    return list(filter(None, map(pod_status.as_lock_holder, without_job)))


async def read_queue_places(client: "Client", namespace: str, job: Json) -> list[QueuePlace]:
    """Returns the job's place in the queue of each lock that it waits for."""
    if "inLineSince" not in job.get("status", {}):
        return []
    locks = {lock.name: lock for lock in await read_locks(client, namespace)}
    job_name, places = job["metadata"]["name"], []
    for wanted in job["spec"].get("locks", ()):
        lock = locks.get(wanted["name"])
        if lock is None:
            continue
        waiters = [waiter.job for waiter in lock.queue]
        if job_name in waiters:
            holders = [holder.job for holder in lock.holders]
            places.append(QueuePlace(lock.name, waiters.index(job_name) + 1, len(waiters), holders))
    return places
