"""A new leader's takeover of a namespace's locks, which must be done before the leader grants any of them.

The earlier leader may have sent a grant, which is a write to a job's status, that the API server has yet to store.
If the new leader granted the same lock to another job meanwhile, the lock would have two holders. So the takeover lists
the namespace's jobs and fences each job that may have been getting a grant: it writes the annotation
`shelljob.dev/fence`, which changes the job's resourceVersion, so that the late grant fails.

A takeover has a key of its own in the work queue, so that no job's reconcile waits for its requests, and it keeps its
progress from one reconcile of that key to the next.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from ....api import facts, names
from ....api.values import Json
from ....core.locks import Claimant, Locks
from ....kube.errors import ApiError
from ....kube.resources import JOBS
from ...runtime.cache import name_of
from ...runtime.queue import Key
from ..context import Context

WORK_QUEUE_NAME = "*"  # takes the place of a job's name in a takeover's key; no job can have this name
LATE_WRITE_SECONDS = 65  # no write is stored later than this after it was sent: the API server gives up after a minute
# Only a queue's first waiter gets a grant, but a few jobs may have inherited a place ahead of that waiter since.
_FENCED_WAITERS_PER_LOCK = 20
_RECONCILE_SECONDS = 10  # after so long a takeover gives its worker back, and goes on in a later reconcile


@dataclass
class _Progress:
    """The work that a new leader has left in one namespace before it may grant locks there."""

    jobs_to_fence: list[str] | None = None  # the next job is the last; None until the jobs have been listed
    deferred_jobs: dict[str, None] = field(default_factory=dict)  # the new jobs to reconcile at the end, in order


class LockTakeovers:
    """Keeps a newly elected operator from granting a lock that the previous leader may just have granted.

    A grant is a write to a job's status, and the previous leader's last writes may still be on their way. So before the
    new leader grants any lock in a namespace, it annotates each job that may be getting such a write, which makes that
    write fail. This step is called the namespace's takeover.
    """

    def __init__(self, context: Context, on_job: Callable[[Json], None]) -> None:
        """Starts with no namespace done. `on_job` is called for each job with locks that is listed or patched."""
        self._context = context
        self._on_job = on_job
        self._under_way: dict[str, _Progress] = {}  # by namespace
        self._done: set[str] = set()
        context.metrics.register_backlog(self._backlog)

    def is_done(self, namespace: str) -> bool:
        """Returns whether this leader may grant locks in the namespace, as no earlier leader's grant can arrive."""
        return namespace in self._done

    def has_listed(self, namespace: str) -> bool:
        """Returns whether this leader has listed the namespace's jobs, and so knows which of them hold locks."""
        return self.is_done(namespace) or self._under_way.get(namespace, _Progress()).jobs_to_fence is not None

    def forget(self, namespace: str) -> None:
        """Forgets that the takeover is done in a namespace that has been deleted."""
        self._done.discard(namespace)

    def defer_if_new(self, job: Json) -> bool:
        """Returns whether a job must wait until this leader has taken over the locks of the job's namespace.

        Starts that takeover if it has not started. A new job waits, unless it is being cancelled or deleted. Otherwise
        the takeover's write to the job could make the job's first status write fail, and a younger job would take its
        place in the lock's queue.
        """
        namespace, name = name_of(job)
        if self.is_done(namespace):
            return False
        if namespace not in self._under_way:
            self._under_way[namespace] = _Progress()
            self._context.queue.add(Key(JOBS.kind, namespace, WORK_QUEUE_NAME), urgent=True)
        is_ending = "deletionTimestamp" in job["metadata"] or job["spec"].get("cancel")
        is_new = job.get("status", {}).get("observedGeneration", -1) < 0
        if is_ending or not is_new:
            return False
        self._under_way[namespace].deferred_jobs[name] = None
        return True

    async def advance(self, namespace: str) -> bool:
        """Annotates the jobs that an earlier leader may be granting locks to, so that those writes fail.

        One call works for a limited time. Returns whether all such jobs in the namespace are done.
        """
        if not (progress := self._under_way.get(namespace)):
            return True
        clock, start_time = self._context.clock, self._context.clock()
        # By then every late grant has been stored or dropped, so a new list is enough, and no job needs fencing.
        are_late_writes_over = start_time >= self._context.leading_since() + LATE_WRITE_SECONDS
        if progress.jobs_to_fence is None or are_late_writes_over:
            listed = await self._list_jobs_to_fence(namespace)
            progress.jobs_to_fence = [] if are_late_writes_over else listed
        while progress.jobs_to_fence:
            if clock() >= start_time + _RECONCILE_SECONDS:
                return False
            await self._fence(namespace, progress.jobs_to_fence[-1])
            progress.jobs_to_fence.pop()
        del self._under_way[namespace]
        self._done.add(namespace)
        for job in progress.deferred_jobs:
            self._context.wake_job((namespace, job))
        return True

    async def _list_jobs_to_fence(self, namespace: str) -> list[str]:
        """Lists the namespace's jobs, and returns the names of any that may be getting a lock from an old leader.

        These are the first waiters in each lock's queue, and the jobs with locks that are not yet in a queue.
        """
        stored_locks, job_names = Locks(), set()
        async for page in self._context.client.pages(JOBS, namespace, labelSelector=self._context.jobs.selector):
            for job in page["items"]:
                if not job["spec"].get("locks"):
                    continue
                self._on_job(job)
                name, claimant = job["metadata"]["name"], Claimant.of(job)
                stored_locks.update(name, claimant)
                if not claimant and _may_be_getting_grant(job):
                    job_names.add(name)
        for lock in stored_locks.names():
            job_names |= {waiter.job for waiter in stored_locks.waiters(lock, _FENCED_WAITERS_PER_LOCK)}
        return sorted(job_names, reverse=True)

    async def _fence(self, namespace: str, name: str) -> None:
        """Annotates a job, which changes its resourceVersion, so that an earlier leader's late write to it fails."""
        target = {"metadata": {"namespace": namespace, "name": name}}
        patch = {"metadata": {"annotations": {names.FENCE_ANNOTATION: self._context.term}}}
        try:
            self._on_job(await self._context.client.patch(JOBS, target, patch))
        except ApiError as error:
            # Any other error means that the job has gone, or that a policy lets nobody write to it.
            if error.transient or error.is_access_denied:
                raise

    def _backlog(self) -> int:
        """Returns how many jobs the takeovers have yet to patch or are delaying, for the metric `queue_depth`."""
        return sum(
            len(progress.deferred_jobs.keys() | set(progress.jobs_to_fence or ()))
            for progress in self._under_way.values()
        )


def _may_be_getting_grant(job: Json) -> bool:
    """Returns whether an earlier leader may have sent a grant of locks to a job that is not in any lock's queue.

    A grant is written only on a version of the job that has the finalizer, and is neither suspended nor finished.
    """
    has_finalizer = names.JOB_FINALIZER in job["metadata"].get("finalizers", ())
    return has_finalizer and not (job["spec"].get("suspend") or facts.is_finished(job))
