"""Holds what the job controller remembers between reconciles, and gathers from it the inputs of a job's decision."""

from typing import Literal, NamedTuple

from ....api import metadata_values
from ....api.job import ShellJob
from ....api.values import Json, time_of
from ....core.job import config_map_texts
from ....core.job.attempt import StartProblem
from ....core.job.decision import JobFacts
from ....core.job.group_facts import ItemFacts
from ....kube.resources import JOBS
from ...runtime.cache import WHOLE_NAMESPACE, NamespacedName
from ...runtime.queue import Key
from ..context import Context
from .dependencies import JobDependencies
from .groups import JobGroups
from .locks import JobLocks
from .pods import JobPods
from .quotas import JobQuotas


class RefusedPod(NamedTuple):
    """The API server's refusal to create a job's pod, kept for the job's next reconcile."""

    job_version: int  # the job's resourceVersion; the refusal does not apply to any other
    problem: StartProblem


class JobTrackers:
    """The state that all job reconciles share: pods, locks, quotas, dependencies, groups and the like."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.pods = JobPods(context)
        self.locks = JobLocks(context, self.pods)
        self.quotas = JobQuotas(context)
        self.dependencies = JobDependencies(context)
        self.groups = JobGroups(context)
        self.refused_pods: dict[NamespacedName, RefusedPod] = {}  # by the job's name
        self._namespace_deletion_times: dict[str, float] = {}
        self._pods_by_namespace = context.pods.index(lambda _: [WHOLE_NAMESPACE])
        context.informer.watch_namespaces(self._on_namespace, self._on_namespace_gone)

    def _on_namespace_gone(self, name: NamespacedName) -> None:
        """Forgets the lock takeover, the metrics and the deletion time of a namespace that no longer exists."""
        _, namespace = name
        self.locks.takeovers.forget(namespace)
        self.context.metrics.forget_namespace(namespace)
        self._namespace_deletion_times.pop(namespace, None)

    def _on_namespace(self, namespace: Json) -> None:
        """Notes that a namespace is being deleted, and urgently queues its jobs that have pods, to cancel them.

        Kubernetes deletes the namespace's pods a few seconds later and allows no new ones, so each job must stop and
        run its end hook in the pod that it has.
        """
        name, deletion = namespace["metadata"]["name"], namespace["metadata"].get("deletionTimestamp")
        if not deletion or self._namespace_deletion_times.get(name) == time_of(deletion):
            return
        self._namespace_deletion_times[name] = time_of(deletion)
        for job in self.pods.by_job.keys_of(*self._pods_by_namespace.get(name, WHOLE_NAMESPACE).values()):
            self.context.queue.add(Key(JOBS.kind, *job), urgent=True)

    async def gather_facts(self, job: ShellJob, refusal: StartProblem | None, *, was_read_live: bool) -> JobFacts:
        """Returns the inputs of a job's decision: its ConfigMaps, dependencies, permission to start, locks and quota.

        The facts that need a request come first. The rest are read after the last await, so that no other reconcile
        can change them before the decision is made.
        """
        namespace, name = job.metadata.namespace, job.metadata.name
        config_maps: config_map_texts.ConfigMaps = {}
        if config_map_texts.must_be_read(job):
            config_maps = await config_map_texts.read(job.spec, self.context.config_maps_in(namespace), hooks=True)
        dependency_states = await self.dependencies.states_for(job)
        items = await self.groups.facts_for(job) if job.spec.for_each else ItemFacts()
        live_group = await self.groups.refresh_group_of(job, is_cache_in_doubt=was_read_live) if job.item else None
        active_run = self._run_in_parent(job, "active")
        return JobFacts(
            config_maps=config_maps,
            refusal=refusal or (None if job.status.outcome else self.quotas.refusal_for(job)),
            dependencies=dependency_states,
            cycle=self.dependencies.cycle_of(job),
            has_parent_permission=active_run is not None,
            is_queued_by_parent=active_run is None and self._run_in_parent(job, "waiting") is not None,
            inherited_place=metadata_values.parse_time((active_run or {}).get("inLineSince")),
            locks=self.locks.in_namespace(namespace),
            may_grant_locks=self.locks.takeovers.is_done(namespace),
            late_pod_until=0 if job.item else self.locks.late_pod_until((namespace, name)),  # an item's group waits
            # A job that is newer than the deletion is in a new namespace of the same name.
            namespace_deleted=job.metadata.creation_timestamp <= self._namespace_deletion_times.get(namespace, 0),
            items=items,
            group=self.groups.orders_for(job, live_group) if job.item else None,
        )

    def _run_in_parent(self, job: ShellJob, list_name: Literal["active", "waiting"]) -> Json | None:
        """Returns the job's entry in `status.active` or `status.waiting` of its schedule, task or alert, or None."""
        if not (owner := job.parent):
            return None
        store = next((store for store in self.context.cache.stores.values() if store.resource.kind == owner.kind), None)
        parent = store.get(job.metadata.namespace, owner.name) if store else None
        if not (parent and parent["metadata"]["uid"] == owner.uid):
            return None
        runs = parent.get("status", {}).get(list_name, [])
        return next((run for run in runs if run.get("name") == job.metadata.name), None)
