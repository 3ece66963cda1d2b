"""The controller of ShellJobs: what it watches, and how it comes by the job that a round is about."""

from functools import partial
from typing import ClassVar

from ....api import names
from ....api.base import Json
from ....api.job import ShellJob
from ....api.kind import Kind
from ....kube import pods
from ....kube.resources import JOBS, PODS
from ...runtime.cache import Name, name_of, version_of
from ...runtime.queue import Key
from ..context import Context
from . import lock_takeover, settled
from .trackers import Knowledge
from .pods import job_uid
from .reconcile import Round


class JobController:
    kind: ClassVar[Kind] = ShellJob.kind

    def __init__(self, context: Context) -> None:
        self.context = context
        self.known = known = Knowledge(context)
        self.pods, self.locks, self.quotas = known.pods, known.locks, known.quotas
        context.jobs.listen(self._on_job, unless_by=known)
        context.pods.listen(self._on_pod, unless_by=self.pods)
        context.informer.follow_metadata(JOBS, names.SETTLED_LABEL, partial(settled.check, context.queue))
        context.metrics.show_jobs(context.jobs.all)

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        name = name_of(new or old or {})
        if not new:
            self.quotas.leave(name)
        if new or self.pods.by_job.has(*name):
            self._wake(name)

    def _on_pod(self, old: Json | None, new: Json | None) -> None:
        for name in self.pods.by_job.keys_of(new or old):
            self._wake(name)

    def _wake(self, name: Name) -> None:
        job = self.context.jobs.get(*name)
        self.context.queue.add(Key(JOBS.kind, *name), urgent=job is not None and self._is_urgent(job))

    def _is_urgent(self, job: Json) -> bool:
        """Someone is waiting for a script to stop, or for a finished job to go."""
        spec, deleting = job.get("spec", {}), "deletionTimestamp" in job["metadata"]
        if "finishTime" in job.get("status", {}):
            return deleting
        return bool(deleting or spec.get("cancel") or spec.get("suspend")) and self.pods.by_job.has(*name_of(job))

    async def reconcile(self, namespace: str, name: str, doubtful: bool) -> float | None:
        self.context.leading_since()
        if name == lock_takeover.KEY_NAME:
            return await self.locks.put_up_fence(namespace)
        body = self.context.jobs.get(namespace, name)
        live = doubtful or body is None or bool(self._strays(namespace, name, body))
        if live:
            body = await self._read(namespace, name)
        if doubtful:
            await self.pods.read_live(namespace, name)
        for pod in self._strays(namespace, name, body) if live else ():
            await self._remove_stray(pod)
        refused_version, refusal = self.known.refusals.pop((namespace, name), (0, None))
        if body is None:
            self.pods.forget((namespace, name))
            self.quotas.leave((namespace, name))
            return None
        if body["spec"].get("locks") and self.locks.fences.puts_off(body):
            return None
        round = Round(self.context, self.known, body, fresh=live, pods_are_live=doubtful)
        return await round.run(refusal if refused_version == version_of(body) else None)

    async def _remove_stray(self, pod: Json) -> None:
        """One that holds locks is kept until it has ended, which its next event tells."""
        if job_uid(pod):
            await self.context.client.delete(PODS, *name_of(pod), uid=pod["metadata"]["uid"])
        if not (job_uid(pod) and pods.claimant(pod)):
            await self.pods.release(pod)

    def _strays(self, namespace: str, name: str, body: Json | None) -> list[Json]:
        """The pods of an earlier job of that name."""
        uid = body["metadata"]["uid"] if body else ""
        return [pod for pod in self.pods.by_job.get(namespace, name).values() if job_uid(pod) != uid]

    async def _read(self, namespace: str, name: str) -> Json | None:
        cached = self.context.jobs.get(namespace, name)
        body = await self.context.client.get(JOBS, namespace, name)
        self.locks.saw((namespace, name), body)
        if body:
            return self.context.jobs.refresh(body, self.known)
        self.context.jobs.drop((namespace, name), version_of(cached) if cached else 0, self.known)
        return None
