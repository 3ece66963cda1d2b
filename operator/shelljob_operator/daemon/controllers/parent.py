"""The base of the controllers for parents (schedules, tasks and alerts): finds their jobs, and applies decisions.

Start at `ParentController.reconcile`. The decisions themselves are made in `core.parents`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from ...api import inputs, names
from ...api.facts import dependency_results, is_finished, is_restored_copy
from ...api.job import ShellJob
from ...api.kind import Kind
from ...api.parent import Parent, Run
from ...api.values import Json
from ...core.parents.decision import ObservedJobs, ParentDecision
from ...core.parents.history_limits import HistoryLimits, jobs_to_prune
from ...kube import creation_errors, job_builder
from ...kube.errors import ApiError
from ...kube.resources import JOBS
from ..runtime.cache import NamespacedName, confirm_unchanged, name_of
from ..runtime.queue import Key
from .context import Context

ParentModel = TypeVar("ParentModel", bound=Parent[Any, Any])
_REFUSAL_RETRY_SECONDS = 5  # no watch says when the API server would accept a job that it has refused
_QUOTA_SECONDS = 2  # for a ResourceQuota to learn that a job was deleted


class DecisionWithTemplate(NamedTuple):
    """The decision for a schedule, task or alert, together with the object from which its new jobs are built.

    New jobs take their owner from the metadata of `template_body`, and their spec from its `spec.jobTemplate`. A
    schedule passes its stored JSON. A task or an alert passes a copy whose spec holds only a template built for this
    decision: with the texts of the task's ConfigMaps, or with the events to deliver. Never write that copy back.
    """

    decision: ParentDecision[Any]
    template_body: Json


class ParentController(ABC, Generic[ParentModel]):
    """Reconciles schedules, tasks or alerts: stores their status, and creates, cancels and deletes their jobs.

    A subclass gathers what its own kind's decision needs, in `decide`.
    """

    kind: ClassVar[Kind]
    model: type[ParentModel]
    # Whether a parent with no finished job of its own may delete another parent's, to make room under a full quota.
    may_delete_jobs_of_others: ClassVar[bool] = False

    def __init__(self, context: Context) -> None:
        self.context = context
        self.client = context.client
        self.resource = self.kind.resource
        self.store = context.cache.store(self.resource)
        self._jobs_with_finalizer = context.jobs.index(self._parent_with_finalizer_on)
        self._unfinished_jobs = context.jobs.index(self._parent_of_unfinished_job)
        # Why the API server refused a parent's job, kept for the parent's next reconcile.
        self._refusals: dict[NamespacedName, str] = {}
        self.store.listen(lambda old, new: self.wake(name_of(new or old or {})), ignored_source=self)
        self.store.listen(self._wake_newly_listed_jobs)
        context.jobs.listen(self._on_job_change)
        context.result_readers.append(lambda job: bool(self._parent_with_finalizer_on(job)))
        context.metrics.register_parents(self.model.job_label, self.store.all)

    @abstractmethod
    async def decide(self, parent: ParentModel, body: Json, jobs: ObservedJobs) -> DecisionWithTemplate:
        """Gathers what this kind's decision needs, and returns that decision with the template for any new jobs."""

    @abstractmethod
    def history_limits(self, parent: ParentModel) -> HistoryLimits | None:
        """Returns how many of the parent's finished jobs to keep, or None to delete none of them."""

    def wake(self, name: NamespacedName) -> None:
        """Adds the parent with this namespace and name to the work queue."""
        self.context.queue.add(Key(self.resource.kind, *name))

    # Indexes and listeners

    def _parent_with_finalizer_on(self, job: Json) -> list[str]:
        """Returns the name of the schedule, task or alert that has a finalizer on this job, as a list of index keys."""
        label = self.model.job_label
        return [names.owner_name(job, label)] if label in job["metadata"].get("finalizers", []) else []

    def _parent_of_unfinished_job(self, job: Json) -> list[str]:
        """Returns the name of the schedule, task or alert that made an unfinished job, as a list of index keys.

        The key is a name and not a UID, so that a recreated parent finds the jobs of the deleted parent. A restored
        copy of a job is not a run.
        """
        metadata, annotations = job["metadata"], job["metadata"].get("annotations", {})
        is_run = self.model.job_label in annotations and names.TRIGGER_LABEL in metadata.get("labels", {})
        if not is_run or is_restored_copy(metadata.get("uid"), annotations) or is_finished(job):
            return []
        return [names.owner_name(job, self.model.job_label)]

    def _on_job_change(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of a job's schedule, task or alert if the job has changed in a way that matters to it."""
        has_changed = _fields_that_wake_the_parent(old) != _fields_that_wake_the_parent(new)
        of_changed_job = self._jobs_with_finalizer.keys_of(new or old) if has_changed else set()
        of_ended_job = self._unfinished_jobs.keys_of(old) - self._unfinished_jobs.keys_of(new)
        for name in of_changed_job | of_ended_job:
            self.wake(name)

    def _wake_newly_listed_jobs(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of each job that is new in `status.active`, and so may start, or in `status.waiting`."""
        for run_list in ("active", "waiting"):
            for job_name in _job_names_in(new, run_list) - _job_names_in(old, run_list):
                namespace = name_of(new or {})[0]
                if self.context.jobs.get(namespace, job_name):
                    self.context.wake_job((namespace, job_name))

    # The reconcile

    async def reconcile(self, namespace: str, name: str, after_failure: bool) -> float | None:
        """Brings one schedule, task or alert and its jobs up to date, and returns its next reconcile time or None.

        A job loses the parent's finalizer if the parent has gone or does not own the job. Only a live read of the
        parent can show that.
        """
        body, jobs = self.store.get(namespace, name), self._jobs_with_finalizer.get(namespace, name)
        refusal = self._refusals.pop((namespace, name), None)
        read_live = after_failure or body is None or not all(_owns(body, job) for job in jobs.values())
        if read_live:
            body = await self.client.get(self.resource, namespace, name)
            if body:
                self.store.put_if_present(body, self)
        for job in jobs.values():
            if not (body and _owns(body, job)):
                await self._remove_finalizer(job)
        if body is None:
            return None
        own_jobs = {job_name: job for job_name, job in jobs.items() if _owns(body, job)}
        return await self._decide_and_apply(body, own_jobs, refusal, was_read_live=read_live)

    async def _decide_and_apply(
        self, body: Json, own_jobs: dict[str, Json], refusal: str | None, *, was_read_live: bool
    ) -> float | None:
        """Gets the decision for a schedule, task or alert, carries it out, and returns the next reconcile time."""
        parent = self.model.load(body)
        await self._fetch_uncached_jobs(parent, body, own_jobs)
        unfinished = self._unfinished_jobs.get(*name_of(body))
        own_jobs = {name: job for name, job in unfinished.items() if _owns(body, job)} | own_jobs
        earlier_jobs = {name: job for name, job in unfinished.items() if name not in own_jobs}
        observed = ObservedJobs(_load_outlines(own_jobs), _load_outlines(earlier_jobs), refusal)
        decision, template_body = await self.decide(parent, body, observed)
        body = await self._write_parent(parent, body, decision, was_read_live=was_read_live)
        await self._update_jobs(parent, body, decision, own_jobs | earlier_jobs)
        if refusal and decision.create:
            return self._retry_time(decision, _REFUSAL_RETRY_SECONDS)
        return await self._create_jobs(body, template_body, decision)

    async def _fetch_uncached_jobs(self, parent: ParentModel, body: Json, jobs: dict[str, Json]) -> None:
        """Adds to `jobs` each job that the parent's status lists and the cache lacks, by asking the API server.

        The cache may lag, so only the API server can say that a job is absent.
        """
        for run in (*parent.status.active, *parent.status.waiting):
            if run.name and run.name not in jobs:
                job = await self.client.get(JOBS, parent.metadata.namespace, run.name)
                if job and _owns(body, job):
                    jobs[run.name] = job

    async def _write_parent(
        self, parent: ParentModel, body: Json, decision: ParentDecision[Any], *, was_read_live: bool
    ) -> Json:
        """Writes the parent's status and annotations where they have changed, and returns the parent's new body.

        No job may be changed because of a stale parent. A status write fails on a stale parent, and without such a
        write a live read makes the same check.
        """
        changes_jobs = decision.create or decision.cancel or decision.supersede or decision.remove_finalizer
        if decision.status != parent.status:
            body = self.store.put_if_present(
                await self.client.put_status(self.resource, body, decision.status.to_json()), self
            )
            self.context.recorder.record(self.resource, body, decision.notices)
        elif changes_jobs and not was_read_live:
            await confirm_unchanged(self.client, self.resource, body)
        if any(parent.metadata.annotations.get(name) != value for name, value in decision.annotations.items()):
            patch = {"resourceVersion": body["metadata"]["resourceVersion"], "annotations": decision.annotations}
            body = self.store.put_if_present(await self.client.patch(self.resource, body, {"metadata": patch}), self)
        return body

    def _retry_time(self, decision: ParentDecision[Any], delay: float) -> float:
        """Returns the time `delay` seconds from now, or the decision's own next reconcile time if that is earlier."""
        return min(self.context.clock() + delay, decision.wake or float("inf"))

    # Existing jobs

    async def _update_jobs(
        self, parent: ParentModel, body: Json, decision: ParentDecision[Any], jobs: dict[str, Json]
    ) -> None:
        """Cancels jobs, marks them as out of date, removes finalizers and deletes old jobs, as the decision says."""
        for name in decision.cancel:
            jobs[name] = await self._patch_job(jobs[name], {}, spec={"cancel": True})
        for name in decision.supersede:
            jobs[name] = await self._patch_job(jobs[name], {"annotations": {names.SUPERSEDED_ANNOTATION: "true"}})
        for name in decision.remove_finalizer:
            await self._remove_finalizer(jobs[name])
        if decision.prune:
            await self._prune_finished_jobs(parent, body)

    async def _patch_job(self, job: Json, metadata: Json, **other_parts: Json) -> Json:
        """Patches a job and returns its new body. The patch fails if the job has changed since it was read."""
        patch = {"metadata": {"resourceVersion": job["metadata"]["resourceVersion"], **metadata}, **other_parts}
        return self.context.jobs.put_if_present(await self.client.patch(JOBS, job, patch))

    async def _remove_finalizer(self, job: Json) -> None:
        """Removes the parent's finalizer from a job, if the job has that finalizer."""
        if self._parent_with_finalizer_on(job):
            others = [finalizer for finalizer in job["metadata"]["finalizers"] if finalizer != self.model.job_label]
            await self._patch_job(job, {"finalizers": others})

    async def _prune_finished_jobs(self, parent: ParentModel, body: Json) -> None:
        """Lists the parent's jobs from the API server, and deletes the finished jobs beyond the history limits."""
        if not (limits := self.history_limits(parent)):
            return
        namespace, name = name_of(body)
        selector = f"{self.model.job_label}={names.label_value(name)},!{names.GROUP_LABEL}"
        own_jobs = [
            ShellJob.load_outline(job)
            for job in await self.client.items(JOBS, namespace, labelSelector=selector)
            if _owns(body, job) and "deletionTimestamp" not in job["metadata"]
        ]
        for job in jobs_to_prune(own_jobs, limits):
            await self.client.delete(JOBS, namespace, job.metadata.name, uid=job.metadata.uid)

    # New jobs

    async def _create_jobs(self, body: Json, template_body: Json, decision: ParentDecision[Any]) -> float | None:
        """Creates the jobs of the decision's new runs, and returns the time of the parent's next reconcile.

        After a refusal the parent is reconciled at once, so that its status shows the refusal.
        """
        for run in decision.create:
            try:
                self.context.jobs.put(await self.client.create(JOBS, self._build_job(template_body, run)))
            except ApiError as error:
                if creation_errors.is_job_quota_error(error) and await self._delete_oldest_finished_job(body):
                    return self._retry_time(decision, _QUOTA_SECONDS)
                self._refusals[name_of(body)] = await self._refusal_message(error, template_body, run)
                return self.context.clock()
        return decision.wake

    def _build_job(self, template_body: Json, run: Run) -> Json:
        """Returns the body of a run's job: the parent's job template, with the run's name, inputs and annotations."""
        job = job_builder.build_job(self.resource, self.model.job_label, template_body, run.trigger, run.scheduled_time)
        annotations = {
            names.RUN_NOW_ANNOTATION: run.request,
            names.FOLLOWS_ANNOTATION: run.follows,
            names.REVISION_ANNOTATION: run.revision,
            names.CONTINUES_ANNOTATION: run.continues,
            **inputs.to_annotation(inputs.from_outputs(run.inputs, run.lost_inputs)),
        }
        job["metadata"]["name"] = run.name
        job["metadata"]["annotations"] |= {name: value for name, value in annotations.items() if value is not None}
        if run.run_type is not None:
            job["spec"]["runType"] = run.run_type
        return job

    async def _refusal_message(self, error: ApiError, parent: Json, run: Run) -> str:
        """Returns a status message for the API server's refusal to create a job. Raises any other error again.

        "AlreadyExists" is no refusal if the job is the parent's own, as an earlier request may have landed late.
        """
        problem = creation_errors.classify(error)
        if not problem or (error.reason == "AlreadyExists" and not await self._is_name_taken(parent, run)):
            raise error
        return f"its job was refused: {problem.message}"

    async def _is_name_taken(self, parent: Json, run: Run) -> bool:
        """Returns whether a job that this parent does not own has the name that the run's job needs."""
        job = await self.client.get(JOBS, parent["metadata"]["namespace"], run.name or "")
        return job is not None and not _owns(parent, job)

    async def _delete_oldest_finished_job(self, parent: Json) -> bool:
        """Deletes the parent's oldest finished job to make room under a quota, and returns whether there was one.

        The job's line stays in the history. Some kinds may fall back on a job of another parent.
        """
        selector = f"{names.SETTLED_LABEL},{names.TRIGGER_LABEL}"
        settled = await self.client.items(JOBS, name_of(parent)[0], metadata_only=True, labelSelector=selector)
        deletable = [
            job for job in settled if job["metadata"].get("ownerReferences") and not job["metadata"].get("finalizers")
        ]
        own_jobs = [job for job in deletable if _owns(parent, job)]
        candidates = own_jobs or (deletable if self.may_delete_jobs_of_others else [])
        if oldest := min(candidates, key=lambda job: job["metadata"]["creationTimestamp"], default=None):
            await self.client.delete(JOBS, *name_of(oldest), uid=oldest["metadata"]["uid"])
        return oldest is not None


def _job_names_in(parent: Json | None, run_list: str) -> set[str]:
    """Returns the names of the jobs in a parent's `status.active` or `status.waiting`."""
    return {run["name"] for run in (parent or {}).get("status", {}).get(run_list, []) if "name" in run}


def _fields_that_wake_the_parent(job: Json | None) -> object:
    """Returns the parts of a job whose change calls for a reconcile of its schedule, task or alert."""
    if not job:
        return None
    metadata = [job["metadata"].get(name) for name in ("uid", "deletionTimestamp", "finalizers", "ownerReferences")]
    return metadata, is_finished(job), job.get("status", {}).get("callbacks"), dependency_results(job)


def _load_outlines(jobs: dict[str, Json]) -> dict[str, ShellJob]:
    """Parses the bodies of jobs into models, without the scripts and pod settings that a parent does not need."""
    return {name: ShellJob.load_outline(job) for name, job in jobs.items()}


def _owns(parent: Json, job: Json) -> bool:
    """Returns whether the job has an owner reference to this parent. A label would not do, as anyone can copy it."""
    return any(owner["uid"] == parent["metadata"]["uid"] for owner in job["metadata"].get("ownerReferences", []))
