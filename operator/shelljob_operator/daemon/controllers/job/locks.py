"""Who holds and awaits each lock, as far as a write may yet make it so.

A resourceVersion guards one job only, and a grant depends on all the others. So a grant counts from the moment that it
is decided until a later version of that job shows what became of it, and a new leader first puts up a `fence`.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from ....api.base import Json
from ....api.job import ShellJob
from ....api.job_status import JobStatus
from ....core.locks import Claimant, Locks
from ....kube import pods
from ...runtime.cache import Name, name_of, version_of
from ..context import Context
from .lock_takeover import LATE_WRITE_SECONDS, Fences
from .pods import JobPods, job_uid


@dataclass
class _Entry:
    version: int = 0
    uid: str = ""
    stored: Claimant | None = None
    intended: Claimant | None = None
    intended_on: float = 0  # the version that the write of `intended` depends on


class JobLocks:
    def __init__(self, context: Context, job_pods: JobPods) -> None:
        self._context = context
        self._pods_by_job = job_pods.by_job
        self._locks: defaultdict[str, Locks] = defaultdict(Locks)
        self._entries: dict[Name, _Entry] = {}
        self._late_pod_until: dict[Name, float] = {}
        self.fences = Fences(context, self._saw_in_fence)
        context.jobs.listen(self._on_job)
        context.pods.listen(self._on_pod)
        context.metrics.show_locks(self._locks)

    def of(self, namespace: str) -> Locks:
        return self._locks.get(namespace) or Locks()

    def late_pod_until(self, name: Name) -> float:
        return self._late_pod_until.get(name, 0) if self.fences.has_listed(name[0]) else inf

    def expect_late_pod(self, name: Name, asked_by: float | None = None) -> None:
        now = self._context.clock()
        self._late_pod_until[name] = min(asked_by or now, now) + LATE_WRITE_SECONDS

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        name = name_of(new or old or {})
        entry = self._entries.get(name)
        if new:
            self.saw(name, new)
        elif entry and (entry.intended or (entry.stored and entry.stored.holds)):
            self._context.wake_job(name)  # a label can take a job from the watch, so only a live read frees its locks
        else:
            self.saw(name, None)

    def saw(self, name: Name, body: Json | None) -> None:
        """For each version of a job that is read or written, and for its absence."""
        entry = self._entries.get(name, _Entry())
        if body is None:
            entry = _Entry()
        elif version_of(body) > entry.version:
            entry.version, entry.uid, entry.stored = version_of(body), body["metadata"]["uid"], Claimant.of(body)
        self._update(name, entry)
        for pod in self._pods_by_job.get(*name).values():
            self._on_pod(None, pod)

    def _saw_in_fence(self, body: Json) -> None:
        """A list is older than the watch by the time that it is read, and must bring no waiter back."""
        name, jobs = name_of(body), self._context.jobs
        jobs.refresh(body)
        self.saw(name, (newest := jobs.get(*name)) or body)
        if not newest:
            self._context.wake_job(name)  # it may have gone since, which a live read shows
        if "locks" in body.get("status", {}):  # no pod is asked for once the last has been seen to start
            attempt = ShellJob.load_outline(body).status.open_attempt
            self.expect_late_pod(name, attempt.start_time if attempt else None)

    def _on_pod(self, old: Json | None, new: Json | None) -> None:
        """A pod that may run holds its job's locks itself if the job does not, as when someone has removed the job."""
        namespace, name = name_of(new or old or {})
        claimant = pods.claimant(new) if new else None
        if new and claimant:
            entries = filter(None, map(self._entries.get, self._pods_by_job.keys_of(new)))
            if any(one.uid == job_uid(new) and one.stored and one.stored.holds for one in entries):
                claimant = None
        if claimant or namespace in self._locks:
            self._claim(namespace, f"pod/{name}", claimant)

    def intend(self, job: ShellJob, status: JobStatus) -> None:
        """To be called as soon as a status is decided, and followed by `wrote_on`."""
        if (status.locks and not job.status.locks) or (status.in_line_since and not job.status.in_line_since):
            name, limits = (job.metadata.namespace, job.metadata.name), {one.name: one.limit for one in job.spec.locks}
            entry = self._entries.get(name, _Entry())
            holds = bool(status.locks or (entry.intended and entry.intended.holds))
            # A waiter keeps its place until its grant shows, so only the first in line is ever being granted to.
            entry.intended = Claimant(name[1], limits, holds, status.in_line_since or job.status.in_line_since)
            entry.intended_on = inf
            self._update(name, entry)

    def wrote_on(self, name: Name, version: int) -> None:
        """Any write of the intended status was made on that version, and can land on no other."""
        if (entry := self._entries.get(name)) and entry.intended_on == inf:
            entry.intended_on = version
            self._update(name, entry)

    def _update(self, name: Name, entry: _Entry) -> None:
        if entry.version > entry.intended_on:
            entry.intended = None
        if not (claimant := entry.intended or entry.stored):
            self._late_pod_until.pop(name, None)
            if not self._entries.pop(name, None):
                return
        else:
            self._entries[name] = entry
        self._claim(*name, claimant)

    def _claim(self, namespace: str, key: str, claimant: Claimant | None) -> None:
        locks = self._locks[namespace]
        for job in locks.due(locks.update(key, claimant)):
            if job != key:
                self._context.wake_job((namespace, job))
        if not locks:
            del self._locks[namespace]

    async def put_up_fence(self, namespace: str) -> float | None:
        """Takes one turn at it. Returns when to take the next, if one is needed."""
        is_done, locks = await self.fences.advance(namespace), self.of(namespace)
        holders = [one.job for name in locks.names() for one in locks.holders(name) if "/" not in one.job]
        for job in (*locks.due(locks.names()), *holders):
            self._context.wake_job((namespace, job))
        return None if is_done else self._context.clock()
