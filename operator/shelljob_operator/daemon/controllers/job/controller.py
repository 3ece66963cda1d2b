"""The controller of ShellJobs: which changes queue a reconcile of a job, and how the job and its pods are fetched."""

from functools import partial
from typing import ClassVar

from ....api import facts, names
from ....api.job import ShellJob
from ....api.kind import Kind
from ....api.values import Json
from ....kube import pod_status
from ....kube.resources import JOBS, PODS
from ...runtime.cache import NamespacedName, name_of, version_of
from ...runtime.queue import Key
from ..context import Context
from . import lock_takeover, settled
from .pods import job_uid
from .reconcile import JobReconcile
from .trackers import JobTrackers


class JobController:
    """The controller of ShellJobs, which puts a job on the work queue when it or its pod changes, and reconciles it."""

    kind: ClassVar[Kind] = ShellJob.kind

    def __init__(self, context: Context) -> None:
        self.context = context
        self.trackers = trackers = JobTrackers(context)
        self.pods, self.locks, self.quotas = trackers.pods, trackers.locks, trackers.quotas
        self.groups = trackers.groups
        context.jobs.listen(self._on_job, ignored_source=trackers)
        context.pods.listen(self._on_pod, ignored_source=self.pods)
        context.informer.watch_metadata(JOBS, names.SETTLED_LABEL, partial(settled.wake_when_due, context.queue))
        context.metrics.register_jobs(context.jobs.all)

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        """Queues a job that has changed, or that has left the cache and still has pods to clean up."""
        name = name_of(new or old or {})
        if not new:
            self.quotas.leave(name)
        if new or self.pods.by_job.has(*name):
            self._enqueue(name)

    def _on_pod(self, old: Json | None, new: Json | None) -> None:
        """Queues the job whose pod has changed."""
        for name in self.pods.by_job.keys_of(new or old):
            self._enqueue(name)

    def _enqueue(self, name: NamespacedName) -> None:
        job = self.context.jobs.get(*name)
        self.context.queue.add(Key(JOBS.kind, *name), urgent=job is not None and self._is_urgent(job))

    def _is_urgent(self, job: Json) -> bool:
        """Returns whether a job goes first in the work queue, as someone waits for it to stop or to be deleted."""
        spec, is_deleted = job.get("spec", {}), "deletionTimestamp" in job["metadata"]
        if facts.is_finished(job):
            return is_deleted
        has_work = self.pods.by_job.has(*name_of(job)) or self.groups.items.has(*name_of(job))
        return bool(is_deleted or spec.get("cancel") or spec.get("suspend")) and has_work

    async def reconcile(self, namespace: str, name: str, after_failure: bool) -> float | None:
        """Fetches the named job, cleans up the pods of any earlier job of that name, and reconciles the job.

        Returns the time of the job's next reconcile, or None. After a failure the job and its pods are read from the
        API server and not from the cache, as a write that got no answer may have been stored.
        """
        self.context.leading_since()  # the first call records the time
        if name == lock_takeover.WORK_QUEUE_NAME:
            return await self.locks.advance_takeover(namespace)
        body = self.context.jobs.get(namespace, name)
        pause_end = self.groups.pause_end((namespace, name))
        if body and self.context.clock() < pause_end and not (after_failure or self._is_urgent(body)):
            return pause_end
        is_new_item = self.groups.take_is_new_item((namespace, name), body)
        # Only a live read can show that the job has gone, or that a pod is not its own.
        must_read_live = after_failure or body is None or bool(self._stray_pods(namespace, name, body))
        if must_read_live:
            body = await self._read_live(namespace, name)
        if after_failure:
            await self.pods.read_live(namespace, name)
        if must_read_live:
            for pod in self._stray_pods(namespace, name, body):
                await self._remove_stray_pod(pod)
        refused = self.trackers.refused_pods.pop((namespace, name), None)
        if body is None:
            self.pods.forget((namespace, name))
            self.groups.forget((namespace, name))
            self.quotas.leave((namespace, name))
            return None
        if body["spec"].get("locks") and self.locks.takeovers.defer_if_new(body):
            return None
        reconcile = JobReconcile(self.context, self.trackers, body, is_live=must_read_live, pods_are_live=after_failure)
        reconcile.is_live |= is_new_item
        return await reconcile.run(refused.problem if refused and refused.job_version == version_of(body) else None)

    async def _remove_stray_pod(self, pod: Json) -> None:
        """Deletes a pod whose job has gone, and removes the pod's finalizer once the pod holds no locks.

        A pod that holds locks keeps the finalizer until it has ended, which queues its job's name again. A pod that
        has lost every sign of its job's UID is not deleted, and only loses the finalizer.
        """
        if job_uid(pod):
            await self.context.client.delete(PODS, *name_of(pod), uid=pod["metadata"]["uid"])
        if not (job_uid(pod) and pod_status.as_lock_holder(pod)):
            await self.pods.release(pod)

    def _stray_pods(self, namespace: str, name: str, body: Json | None) -> list[Json]:
        """Returns the cached pods that belong to an earlier job of this name, and not to the job in `body`."""
        uid = body["metadata"]["uid"] if body else ""
        return [pod for pod in self.pods.by_job.get(namespace, name).values() if job_uid(pod) != uid]

    async def _read_live(self, namespace: str, name: str) -> Json | None:
        """Returns the job from the API server, or None if it has gone, and updates the cache and the locks to match."""
        cached = self.context.jobs.get(namespace, name)
        body = await self.context.client.get(JOBS, namespace, name)
        self.locks.record_job((namespace, name), body)
        if body:
            return self.context.jobs.put_if_present(body, self.trackers)
        self.context.jobs.drop((namespace, name), version_of(cached) if cached else 0, self.trackers)
        return None
