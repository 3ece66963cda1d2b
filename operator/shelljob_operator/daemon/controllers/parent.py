"""What the controllers of all kinds that make jobs share: they apply a ledger's decisions."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from ...api import inputs, names
from ...api.base import Json
from ...api.job import ShellJob
from ...api.kind import Kind
from ...api.parent import Parent, Run
from ...core.parents.children import Children, ParentDecision, surplus
from ...kube import children, refusals
from ...kube.resources import JOBS, ApiError
from ..runtime.cache import Name, confirm, name_of
from ..runtime.queue import Key
from .context import Context

Model = TypeVar("Model", bound=Parent[Any, Any])
_REFUSAL_RETRY_SECONDS = 5
_QUOTA_SECONDS = 2  # for a quota to learn of a deletion


class Decided(NamedTuple):
    decision: ParentDecision[Any]
    source: Json  # the parent, with the template that its jobs are to be made from


def _jobs_among(runs: str, parent: Json | None) -> set[str]:
    return {run["name"] for run in (parent or {}).get("status", {}).get(runs, []) if "name" in run}


def _what_a_parent_heeds(job: Json | None) -> object:
    if not job:
        return None
    metadata, status = job["metadata"], job.get("status", {})
    marks = [metadata.get(part) for part in ("uid", "deletionTimestamp", "finalizers", "ownerReferences")]
    return marks, status.get("finishTime"), status.get("callbacks")


class ParentController(ABC, Generic[Model]):
    kind: ClassVar[Kind]
    model: type[Model]
    takes_room_from_others: ClassVar[bool] = False  # under a full quota, once it has no finished job of its own

    def __init__(self, context: Context) -> None:
        self.context = context
        self.client = context.client
        self.resource = self.kind.resource
        self.store = context.cache.store(self.resource)
        self._held = context.jobs.index(self._holder_of)
        self._unfinished = context.jobs.index(self._unfinished_run_of)
        self._refusals: dict[Name, str] = {}  # for the next turn
        self.store.listen(lambda old, new: self.wake(name_of(new or old or {})), unless_by=self)
        self.store.listen(self._wake_jobs_whose_turn_it_is)
        context.jobs.listen(self._on_job)
        context.readers.append(lambda job: bool(self._holder_of(job)))
        context.metrics.show_parents(self.model.mark, self.store.all)

    @abstractmethod
    async def decide(self, parent: Model, body: Json, jobs: Children) -> Decided:
        """Gathers the kind's own facts, and asks the core."""

    @abstractmethod
    def history_limits(self, parent: Model) -> tuple[int, int] | None:
        """How many succeeded and how many other jobs to keep."""

    def job_for(self, source: Json, run: Run) -> Json:
        job = children.build(self.resource, self.model.mark, source, run.trigger, run.scheduled_time)
        marks = {
            names.RUN_NOW_ANNOTATION: run.request,
            names.REVISION_ANNOTATION: run.revision,
            **inputs.annotation(inputs.of(run.inputs, run.lost_inputs)),
        }
        job["metadata"]["name"] = run.name
        job["metadata"]["annotations"] |= {name: value for name, value in marks.items() if value is not None}
        if run.run_type is not None:
            job["spec"]["runType"] = run.run_type
        return job

    def wake(self, name: Name) -> None:
        self.context.queue.add(Key(self.resource.kind, *name))

    def _holder_of(self, job: Json) -> list[str]:
        mark = self.model.mark
        return [names.parent_name(job, mark)] if mark in job["metadata"].get("finalizers", []) else []

    def _unfinished_run_of(self, job: Json) -> list[str]:
        """By name, so that a parent which is made anew counts the runs of the old one. A restored copy is no run."""
        metadata, annotations = job["metadata"], job["metadata"].get("annotations", {})
        is_run = self.model.mark in annotations and names.TRIGGER_LABEL in metadata.get("labels", {})
        is_copy = annotations.get(names.UID_ANNOTATION, metadata.get("uid")) != metadata.get("uid")
        counts = is_run and not is_copy and "finishTime" not in job.get("status", {})
        return [names.parent_name(job, self.model.mark)] if counts else []

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        held = self._held.keys_of(new or old) if _what_a_parent_heeds(old) != _what_a_parent_heeds(new) else set()
        for name in held | (self._unfinished.keys_of(old) - self._unfinished.keys_of(new)):
            self.wake(name)

    def _wake_jobs_whose_turn_it_is(self, old: Json | None, new: Json | None) -> None:
        """Also those that have to wait for it, so that they say so."""
        for job in (one for runs in ("active", "waiting") for one in _jobs_among(runs, new) - _jobs_among(runs, old)):
            if self.context.jobs.get(*(name := (name_of(new or {})[0], job))):
                self.context.wake_job(name)

    async def reconcile(self, namespace: str, name: str, doubtful: bool) -> float | None:
        body, held = self.store.get(namespace, name), self._held.get(namespace, name)
        refusal = self._refusals.pop((namespace, name), None)
        fresh = doubtful or body is None or not all(_owns(body, job) for job in held.values())
        if fresh and (body := await self.client.get(self.resource, namespace, name)):
            self.store.refresh(body, self)
        for job in held.values():
            if not (body and _owns(body, job)):
                await self._release(job)
        if body is None:
            return None
        return await self._drive(body, {name: job for name, job in held.items() if _owns(body, job)}, fresh, refusal)

    async def _drive(self, body: Json, jobs: dict[str, Json], fresh: bool, refusal: str | None) -> float | None:
        parent = self.model.load(body)
        await self._add_the_unseen(parent, body, jobs)
        unfinished = self._unfinished.get(*name_of(body))
        jobs = {name: job for name, job in unfinished.items() if _owns(body, job)} | jobs
        others = {name: job for name, job in unfinished.items() if name not in jobs}
        decision, source = await self.decide(parent, body, Children(_loaded(jobs), _loaded(others), refusal))
        body = await self._store(parent, body, decision, fresh)
        await self._act(parent, body, decision, jobs | others)
        if refusal and decision.create:
            return min(self.context.clock() + _REFUSAL_RETRY_SECONDS, decision.wake or float("inf"))
        for run in decision.create:
            try:
                self.context.jobs.put(await self.client.create(JOBS, self.job_for(source, run)))
            except ApiError as error:
                if refusals.is_for_too_many_jobs(error) and await self._make_room(body):
                    return min(self.context.clock() + _QUOTA_SECONDS, decision.wake or float("inf"))
                self._refusals[name_of(body)] = await self._refusal(error, source, run)
                return self.context.clock()
        return decision.wake

    async def _add_the_unseen(self, parent: Model, body: Json, jobs: dict[str, Json]) -> None:
        """Only the API server can say that a job is absent."""
        for run in (*parent.status.active, *parent.status.waiting):
            if run.name and run.name not in jobs:
                job = await self.client.get(JOBS, parent.metadata.namespace, run.name)
                if job and _owns(body, job):
                    jobs[run.name] = job

    async def _store(self, parent: Model, body: Json, decision: ParentDecision[Any], fresh: bool) -> Json:
        if decision.status != parent.status:
            body = self.store.refresh(await self.client.put_status(self.resource, body, decision.status.stored()), self)
            self.context.recorder.record(self.resource, body, decision.notices)
        elif not fresh and (decision.create or decision.cancel or decision.supersede or decision.release):
            await confirm(self.client, self.resource, body)
        if any(parent.metadata.annotations.get(name) != value for name, value in decision.marks.items()):
            patch = {"resourceVersion": body["metadata"]["resourceVersion"], "annotations": decision.marks}
            body = self.store.refresh(await self.client.patch(self.resource, body, {"metadata": patch}), self)
        return body

    async def _act(self, parent: Model, body: Json, decision: ParentDecision[Any], jobs: dict[str, Json]) -> None:
        for name in decision.cancel:
            jobs[name] = await self._patch(jobs[name], {}, spec={"cancel": True})
        for name in decision.supersede:
            jobs[name] = await self._patch(jobs[name], {"annotations": {names.SUPERSEDED_ANNOTATION: "true"}})
        for name in decision.release:
            await self._release(jobs[name])
        if decision.prune:
            await self._prune(parent, body)

    async def _refusal(self, error: ApiError, source: Json, run: Run) -> str:
        """Returns the API server's refusal of a job in words, or raises the error if it is none."""
        obstacle = refusals.of(error)
        if not obstacle or (error.reason == "AlreadyExists" and await self._is_ours(source, run)):
            raise error  # an earlier try may have landed late
        return f"its job was refused: {obstacle.message}"

    async def _make_room(self, parent: Json) -> bool:
        """Deletes the oldest finished run, whose line stays in its parent's history. Returns whether there was one."""
        selector = f"{names.SETTLED_LABEL},{names.TRIGGER_LABEL}"
        found = await self.client.items(JOBS, name_of(parent)[0], metadata_only=True, labelSelector=selector)
        runs = [
            job for job in found if job["metadata"].get("ownerReferences") and not job["metadata"].get("finalizers")
        ]
        candidates = [job for job in runs if _owns(parent, job)] or (runs if self.takes_room_from_others else [])
        if oldest := min(candidates, key=lambda job: job["metadata"]["creationTimestamp"], default=None):
            await self.client.delete(JOBS, *name_of(oldest), uid=oldest["metadata"]["uid"])
        return oldest is not None

    async def _is_ours(self, parent: Json, run: Run) -> bool:
        job = await self.client.get(JOBS, parent["metadata"]["namespace"], run.name or "")
        return job is None or _owns(parent, job)

    async def _patch(self, job: Json, metadata: Json, **rest: Json) -> Json:
        patch = {"metadata": {"resourceVersion": job["metadata"]["resourceVersion"], **metadata}, **rest}
        return self.context.jobs.refresh(await self.client.patch(JOBS, job, patch))

    async def _prune(self, parent: Model, body: Json) -> None:
        if not (limits := self.history_limits(parent)):
            return
        namespace, name = name_of(body)
        found = await self.client.items(JOBS, namespace, labelSelector=f"{self.model.mark}={names.label_value(name)}")
        own = [
            ShellJob.load_outline(job)
            for job in found
            if _owns(body, job) and "deletionTimestamp" not in job["metadata"]
        ]
        for job in surplus(own, *limits):
            await self.client.delete(JOBS, namespace, job.metadata.name, uid=job.metadata.uid)

    async def _release(self, job: Json) -> None:
        if self._holder_of(job):
            await self._patch(
                job, {"finalizers": [one for one in job["metadata"]["finalizers"] if one != self.model.mark]}
            )


def _loaded(jobs: dict[str, Json]) -> dict[str, ShellJob]:
    return {name: ShellJob.load_outline(job) for name, job in jobs.items()}


def _owns(parent: Json, job: Json) -> bool:
    """A label can be copied onto any job, so only the owner reference counts."""
    return any(owner["uid"] == parent["metadata"]["uid"] for owner in job["metadata"].get("ownerReferences", []))
