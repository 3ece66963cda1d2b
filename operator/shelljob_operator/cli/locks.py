"""`shelljob locks` and `unlock`."""

import time
from collections.abc import Iterator

from ..api import names
from ..api.values import Json, duration_text
from ..core.locks import Claimant, Locks
from ..kube.resources import JOBS, PODS, ApiError
from .results import finished
from .session import Session
from .terminal import Failure, say, show_table

_SHOWN_WAITERS = 10
_OUT_OF_SIGHT = ("NodeUnreachable", "PodLost")


async def read_locks(session: Session) -> tuple[Locks, dict[str, str]]:
    """The namespace's locks, and how each job stands."""
    locks, states, holders = Locks(), {}, set[str]()
    async for page in session.client.pages(JOBS, session.namespace, labelSelector=f"!{names.SETTLED_LABEL}"):
        for job in page["items"]:
            locks.update(job["metadata"]["uid"], Claimant.of(job))
            states[job["metadata"]["name"]] = job.get("status", {}).get("reason", "")
            holders |= {job["metadata"]["uid"]} if job.get("status", {}).get("locks") else set()
    waits_for_nobody = any(locks.line(name) and len(locks.holders(name)) < locks.limit(name) for name in locks.names())
    for claimant in await _pods_without_a_job(session, holders) if waits_for_nobody else ():
        locks.update(claimant.job, claimant)
        states[claimant.job] = "its job has gone"
    return locks, states


async def _pods_without_a_job(session: Session, holders: set[str]) -> list[Claimant]:
    from ..kube import pods

    try:
        held = await session.client.items(PODS, session.namespace, labelSelector=names.HELD_LABEL)
    except ApiError as error:
        if not error.about_our_rights:
            raise
        return []
    strays = [pod for pod in held if pod["metadata"]["labels"].get(names.JOB_UID_LABEL) not in holders]
    return list(filter(None, map(pods.claimant, strays)))


async def print_locks(session: Session, only: str | None, output: str | None) -> None:
    locks, states = await read_locks(session)

    def rows(name: str) -> Iterator[Json]:
        line = locks.line(name)
        shown = line if only or output else line[:_SHOWN_WAITERS]
        for place, one in [*(("holder", one) for one in locks.holders(name)), *enumerate(shown, 1)]:
            waited = duration_text(max(0, time.time() - one.since)) if one.since else None
            yield {
                "lock": name,
                "place": place,
                "job": one.job,
                "limit": one.limits[name],
                "reason": states[one.job],
                "waited": waited,
            }
        if len(line) > len(shown):
            yield {"lock": name, "place": "...", "job": f"{len(line) - len(shown)} more; see `shelljob locks {name}`"}

    table = [row for name in sorted(locks.names()) if only in (None, name) for row in rows(name)]
    if not table and not output:
        say(f"nobody holds or awaits {only or 'a lock'} in namespace {session.namespace}")
    show_table(["lock", "place", "job", "limit", "reason", "waited"], table, output)


async def places_of(session: Session, job: Json) -> Iterator[str]:
    """Where a waiter stands in each of its lines."""
    locks, _ = await read_locks(session)

    def describe(name: str) -> Iterator[str]:
        line, holders = [one.job for one in locks.line(name)], [one.job for one in locks.holders(name)]
        if job["metadata"]["name"] in line:
            held = f"held by {', '.join(holders[:3])}{', ...' * (len(holders) > 3)}" if holders else "free"
            yield f"{line.index(job['metadata']['name']) + 1} of {len(line)} for {name} ({held})"

    return (text for lock in job["spec"].get("locks", ()) for text in describe(lock["name"]))


async def unlock(session: Session, name: str, output: str | None) -> None:
    job = await session.get(JOBS, name)
    name, uid, status = job["metadata"]["name"], job["metadata"]["uid"], job.get("status", {})
    if status.get("reason") not in _OUT_OF_SIGHT:
        if finished(job) or not status.get("locks"):
            raise Failure(f"{name} holds no lock; see `shelljob locks`")
        if pod := await _pod_in_sight(session, uid):
            raise Failure(f"{name} is running in pod {pod}, or about to; stop it with `shelljob cancel {name}`")
    patch = {"metadata": {"uid": uid, "annotations": {names.UNLOCK_ANNOTATION: uid}}, "spec": {"cancel": True}}
    session.show(await session.patch(JOBS, job, patch), output, "cancelled, on your word that it is dead")


async def _pod_in_sight(session: Session, uid: str) -> str | None:
    """Returns a pod of the job that has not ended and whose node answers. A kubelet is late to tell of a start."""
    from ..kube import attempts

    selector = f"{names.JOB_UID_LABEL}={uid},{names.HELD_LABEL}"
    for pod in map(attempts.read, await session.client.items(PODS, session.namespace, labelSelector=selector)):
        is_overdue = pod.removal_deadline is not None and time.time() > pod.removal_deadline
        if (not pod.exit or pod.others_run) and not (pod.unreachable or is_overdue):
            return pod.name
    return None
