"""All that the controller knows beyond a job itself, gathered into the facts for its decision."""

from ....api import marks
from ....api.base import Json, time_of
from ....api.job import ShellJob
from ....core import sources
from ....core.job.attempt import Obstacle
from ....core.job.decision import Facts
from ....kube.resources import JOBS
from ...runtime.cache import EVERY, Name
from ...runtime.queue import Key
from ..context import Context
from .dependencies import JobDependencies
from .locks import JobLocks
from .pods import JobPods
from .quotas import JobQuotas


class Knowledge:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.pods = JobPods(context)
        self.locks = JobLocks(context, self.pods)
        self.quotas = JobQuotas(context)
        self.dependencies = JobDependencies(context)
        self.refusals: dict[Name, tuple[int, Obstacle]] = {}  # for the next turn, if the job is still that version
        self._deleted_namespaces: dict[str, float] = {}
        self._pods_by_namespace = context.pods.index(lambda _: [EVERY])
        context.informer.follow_namespaces(self._on_namespace, self._on_namespace_gone)

    def _on_namespace_gone(self, name: Name) -> None:
        self.locks.fences.forget(name[1])
        self.context.metrics.forget(name[1])
        self._deleted_namespaces.pop(name[1], None)

    def _on_namespace(self, namespace: Json) -> None:
        """Its pods are deleted a few seconds later, and no new ones can be made, so its jobs are cancelled in place."""
        name, deletion = namespace["metadata"]["name"], namespace["metadata"].get("deletionTimestamp")
        if not deletion or self._deleted_namespaces.get(name) == time_of(deletion):
            return
        self._deleted_namespaces[name] = time_of(deletion)
        for key in self.pods.by_job.keys_of(*self._pods_by_namespace.get(name, EVERY).values()):
            self.context.queue.add(Key(JOBS.kind, *key), urgent=True)

    async def facts(self, job: ShellJob, refusal: Obstacle | None) -> Facts:
        """Those that are not awaited come last, so that they still hold when the decision is made."""
        namespace, name = job.metadata.namespace, job.metadata.name
        config_maps = (
            await sources.read(job.spec, self.context.config_maps_in(namespace), hooks=True)
            if sources.must_be_read(job)
            else {}
        )
        sightings, run = await self.dependencies.sightings(job), self._run_of(job, "active")
        return Facts(
            config_maps=config_maps,
            refusal=refusal or (None if job.status.outcome else self.quotas.obstacle_for(job)),
            sightings=sightings,
            cycle=self.dependencies.cycle_of(job),
            has_turn=run is not None,
            is_queued=run is None and self._run_of(job, "waiting") is not None,
            inherited_place=marks.time((run or {}).get("inLineSince")),
            locks=self.locks.of(namespace),
            may_grant=self.locks.fences.is_done(namespace),
            late_pod_until=self.locks.late_pod_until((namespace, name)),
            namespace_deleted=job.metadata.creation_timestamp <= self._deleted_namespaces.get(namespace, 0),
        )

    def _run_of(self, job: ShellJob, runs: str) -> Json | None:
        """Returns its entry among its parent's active or waiting runs."""
        owner, stores = job.parent, self.context.cache.stores.values()
        store = next((one for one in stores if owner and one.resource.kind == owner.kind), None)
        parent = store.get(job.metadata.namespace, owner.name) if store and owner else None
        if not (parent and owner and parent["metadata"]["uid"] == owner.uid):
            return None
        return next(
            (run for run in parent.get("status", {}).get(runs, []) if run.get("name") == job.metadata.name), None
        )
