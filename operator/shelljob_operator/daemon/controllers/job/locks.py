"""Tracks the holders and waiters of every lock, counting the grants whose status writes may still be on their way.

A grant is a write to one job's status, and the resourceVersion guards only that job, while the grant depends on all
the other jobs. So a grant counts from the moment that it is decided until a later version of the job shows whether it
was stored. `lock_takeover` deals with the grants of an earlier leader.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from ....api import facts
from ....api.job import ShellJob
from ....api.job_status import JobStatus
from ....api.values import Json
from ....core.locks import Claimant, Locks
from ....kube import pod_status
from ...runtime.cache import NamespacedName, name_of, version_of
from ..context import Context
from .groups import groups_of
from .lock_takeover import LATE_WRITE_SECONDS, LockTakeovers
from .pods import JobPods, job_uid


@dataclass
class _JobClaims:
    """The locks that a job holds or waits for: as stored, and as in any status write that is not yet confirmed."""

    version: int = 0  # the job's newest known resourceVersion
    uid: str = ""
    stored: Claimant | None = None  # the claim in that version
    unconfirmed: Claimant | None = None  # a grant or a queue place that has been decided, and may or may not be stored
    write_version: float = 0  # the resourceVersion on which that claim is written; infinite until that is known

    def is_stored_holder(self) -> bool:
        return self.stored is not None and self.stored.holds

    def is_write_resolved(self) -> bool:
        """Returns whether it is known yet if the status write that changed the job's locks was stored.

        That is known once a newer version of the job has been seen. Reading the version that the write was based on
        shows nothing: a write that got no answer may be stored after the read, and the lock would then have been
        granted twice.
        """
        return self.version > self.write_version


class JobLocks:
    """Tracks the holders and waiters of all locks, and queues a reconcile of each job that may acquire its locks."""

    def __init__(self, context: Context, job_pods: JobPods) -> None:
        self._context = context
        self._pods_by_job = job_pods.by_job
        self._pods_by_group = context.pods.index(groups_of)
        self._locks: defaultdict[str, Locks] = defaultdict(Locks)  # by namespace
        self._claims: dict[NamespacedName, _JobClaims] = {}
        self._late_pod_until: dict[NamespacedName, float] = {}
        self.takeovers = LockTakeovers(context, self._on_job_in_takeover)
        context.jobs.listen(self._on_job)
        context.pods.listen(self._on_pod)
        context.metrics.register_locks(self._locks)

    def in_namespace(self, namespace: str) -> Locks:
        return self._locks.get(namespace) or Locks()

    def late_pod_until(self, name: NamespacedName) -> float:
        """Returns the time until which an unanswered request may still create a pod for the named lock holder.

        The time is infinite until a new leader has listed the namespace's jobs, as an earlier leader's requests are
        unknown.
        """
        namespace, _ = name
        return self._late_pod_until.get(name, 0) if self.takeovers.has_listed(namespace) else inf

    def expect_late_pod(self, name: NamespacedName, requested_by: float | None = None) -> None:
        """Notes that an unanswered request may still create a lock holder's pod.

        `requested_by` is the latest time at which that request can have been sent. The default is now.
        """
        now = self._context.clock()
        self._late_pod_until[name] = min(requested_by or now, now) + LATE_WRITE_SECONDS

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        """Updates the locks for a job that has changed in the cache, or has left it."""
        name = name_of(new or old or {})
        claims = self._claims.get(name)
        if new:
            self.record_job(name, new)
        elif claims and (claims.unconfirmed or claims.is_stored_holder()):
            # A label can take a job out of the watch, so only the live read in its reconcile may free its locks.
            self._context.wake_job(name)
        else:
            self.record_job(name, None)

    def record_job(self, name: NamespacedName, body: Json | None) -> None:
        """Updates the table of locks from a version of a job, or removes the job from the table if `body` is None.

        The controller calls this with every version that it reads or writes. An older version is ignored.
        """
        claims = self._claims.get(name, _JobClaims())
        if body is None:
            claims = _JobClaims()
        elif version_of(body) > claims.version:
            claims.version, claims.uid, claims.stored = version_of(body), body["metadata"]["uid"], Claimant.of(body)
        self._apply_claims(name, claims)
        for pod in (self._pods_by_job.get(*name) | self._pods_by_group.get(*name)).values():
            self._on_pod(None, pod)

    def _on_job_in_takeover(self, body: Json) -> None:
        """Updates the locks from a job that a new leader has read, and notes that a holder's pod may yet appear.

        A list may be older than the cache by the time that it is read, and must not bring back a waiter that has left.
        """
        name, jobs = name_of(body), self._context.jobs
        jobs.put_if_present(body)
        cached = jobs.get(*name)
        self.record_job(name, cached or body)
        if not cached and _must_check_that_it_exists(body):
            self._context.wake_job(name)
        if _may_have_pod_request_in_flight(body):
            attempt = ShellJob.load_outline(body).status.open_attempt
            # No request for the pod is sent after the pod has started.
            self.expect_late_pod(name, attempt.start_time if attempt else None)

    def _on_pod(self, old: Json | None, new: Json | None) -> None:
        """Counts a living pod as the holder of its job's locks if the job is not, as after a forced deletion."""
        namespace, name = name_of(new or old or {})
        claimant = pod_status.as_lock_holder(new) if new else None
        if new and claimant and self._is_job_of_pod_a_holder(new):
            claimant = None
        if claimant or namespace in self._locks:
            self._set_claimant(namespace, f"pod/{name}", claimant)

    def _is_job_of_pod_a_holder(self, pod: Json) -> bool:
        """Returns whether the pod's job holds its locks. For the pod of an item, that job is the group."""
        item = facts.item_reference(pod)
        index, uid = (self._pods_by_group, item.group_uid) if item else (self._pods_by_job, job_uid(pod))
        claims_of_job = filter(None, map(self._claims.get, index.keys_of(pod)))
        return any(claims.uid == uid and claims.is_stored_holder() for claims in claims_of_job)

    def begin_claim(self, job: ShellJob, status: JobStatus) -> None:
        """Counts the locks or the queue place in a job's new status as taken, before that status is written.

        Call this as soon as the status is decided, with no await in between, and then call `tie_claim_to_version`.
        """
        is_granted = status.locks and not job.status.locks
        joins_queues = status.lock_queue_place and not job.status.lock_queue_place
        if not (is_granted or joins_queues):
            return
        name = job.metadata.namespace, job.metadata.name
        claims = self._claims.get(name, _JobClaims())
        limits = {lock.name: lock.limit for lock in job.spec.locks}
        holds = bool(status.locks or (claims.unconfirmed and claims.unconfirmed.holds))
        # A waiter keeps its place until its grant is confirmed, so only a queue's first waiter is ever getting a grant.
        place = status.lock_queue_place or job.status.lock_queue_place
        claims.unconfirmed, claims.write_version = Claimant(job.metadata.name, limits, holds, place), inf
        self._apply_claims(name, claims)

    def tie_claim_to_version(self, name: NamespacedName, version: int) -> None:
        """Records the resourceVersion that the write of a job's new locks or queue place is based on."""
        if (claims := self._claims.get(name)) and claims.write_version == inf:
            claims.write_version = version
            self._apply_claims(name, claims)

    def _apply_claims(self, name: NamespacedName, claims: _JobClaims) -> None:
        """Updates the job's entry in the table of locks. An unconfirmed grant or place overrides the stored one."""
        if claims.is_write_resolved():
            claims.unconfirmed = None
        if claimant := claims.unconfirmed or claims.stored:
            self._claims[name] = claims
        else:
            self._late_pod_until.pop(name, None)
            if not self._claims.pop(name, None):
                return
        self._set_claimant(*name, claimant)

    def _set_claimant(self, namespace: str, key: str, claimant: Claimant | None) -> None:
        """Replaces or removes a job's or pod's entry in the table of locks, and queues the jobs that may now go on."""
        locks = self._locks[namespace]
        changed_locks = locks.update(key, claimant)
        self._wake_waiters(namespace, [job for job in locks.ready_waiters(changed_locks) if job != key])
        if not locks:
            del self._locks[namespace]

    def _wake_waiters(self, namespace: str, job_names: list[str]) -> None:
        """Queues a reconcile of these jobs, which may acquire their locks. A waiting job does not poll."""
        for job_name in job_names:
            self._context.wake_job((namespace, job_name))

    async def advance_takeover(self, namespace: str) -> float | None:
        """Continues a new leader's takeover of the namespace's locks, and returns the time to go on, or None if done.

        It also queues a reconcile of the holders and the first waiters, as none of them may acquire or release a lock
        before the takeover allows.
        """
        is_done = await self.takeovers.advance(namespace)
        locks = self.in_namespace(namespace)
        holders = [holder.job for name in locks.names() for holder in locks.holders(name)]
        holding_jobs = [holder for holder in holders if not holder.startswith("pod/")]
        for job_name in (*locks.ready_waiters(locks.names()), *holding_jobs):
            self._context.wake_job((namespace, job_name))
        return None if is_done else self._context.clock()


def _must_check_that_it_exists(job: Json) -> bool:
    """Returns whether a listed job that the cache lacks needs a reconcile, whose live read shows if the job has gone.

    A holder or waiter that has gone would keep its claim for ever. A new job has no claim, and is left to the watch:
    live reads are answered in any order, so a younger job could take its place in a lock's queue.
    """
    return Claimant.of(job) is not None


def _may_have_pod_request_in_flight(job: Json) -> bool:
    """Returns whether the job holds locks, so that an earlier leader's request to create its pod may yet succeed.

    That is so for every holder, even if it has a pod: a first request that got no answer can create the pod again
    after the pod of the second request has run and gone.
    """
    return "locks" in job.get("status", {})
