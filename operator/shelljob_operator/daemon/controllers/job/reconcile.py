"""One decision about one job, and its writes."""

import math

from ....api import names
from ....api.base import Json
from ....api.job import ShellJob
from ....core.job.attempt import Obstacle, Start
from ....core.job.decision import Decision
from ....core.job.machine import decide
from ....core.notices import notices
from ....kube import pods, refusals
from ....kube.resources import JOBS, PODS, ApiError
from ...runtime.cache import confirm, name_of, version_of
from ..context import Context
from . import settled
from .trackers import Knowledge

_NEW_POD_SECONDS = 1


class Round:
    def __init__(self, context: Context, known: Knowledge, body: Json, *, fresh: bool, pods_are_live: bool) -> None:
        self.known = known
        self.context = context
        self.client = context.client
        self.body = body
        self.job = ShellJob.load(body)
        self.fresh = fresh  # `body` was the stored version at some moment of this round
        self.pods_are_live = pods_are_live
        self.key = self.namespace, self.name = name_of(body)

    async def run(self, refusal: Obstacle | None) -> float | None:
        job_pods, clock, had_result = self.known.pods, self.context.clock, self.job.status.finished
        held = await job_pods.of(self.job)
        seen = [await job_pods.as_attempt(pod) for pod in held.values()]
        facts = await self.known.facts(self.job, refusal)
        decision = decide(self.job, seen, clock(), facts)
        await self._store(decision, held)
        quota_time = self.known.quotas.wait(self.job) if decision.waits_for_room else None
        if not (decision.waits_for_room or decision.start):
            self.known.quotas.leave(self.key)
        if decision.status.finished and not (had_result or decision.remove or self.job.metadata.deleting):
            return clock()  # tidying up goes to the back of the queue: others still await their results
        await self._act(decision, held)
        if decision.start:
            return await self._start(decision.start)
        if decision.expires is not None and decision.expires <= clock():
            if self._has_readers():
                return None
            version = self.body["metadata"]["resourceVersion"]
            await self.client.delete(JOBS, self.namespace, self.name, resourceVersion=version)
            return None
        looks = [quota_time, self.known.dependencies.next_look(self.job), *map(job_pods.next_look, held.values())]
        return min(filter(None, (decision.wake, decision.expires, *looks)), default=None)

    async def _store(self, decision: Decision, held: dict[str, Json]) -> None:
        self.known.locks.intend(self.job, decision.status)
        try:
            await self._prepare(decision, held)
        finally:
            self.known.locks.wrote_on(self.key, version_of(self.body))
        if decision.status != self.job.status and not decision.status_can_wait:
            old = self.job.status
            self._stored(await self.client.put_status(JOBS, self.body, decision.status.stored()))
            self.context.recorder.record(JOBS, self.body, notices(old, decision.status))
            self.context.metrics.job_changed(self.namespace, old, decision.status)

    async def _prepare(self, decision: Decision, held: dict[str, Json]) -> None:
        if decision.hold:
            await self._set_metadata(decision)
        if decision.tell:
            pod = held[decision.tell.name]
            told = await self.client.patch(PODS, pod, pods.tell(pod, decision.tell.control))
            held[decision.tell.name] = self.context.pods.refresh(told, self.known.pods)

    async def _act(self, decision: Decision, held: dict[str, Json]) -> None:
        # A result never changes, so no cache that holds one is too stale to act on.
        if (decision.remove or decision.release or decision.start) and not self.job.status.finished:
            await self._confirm()
        for name in decision.remove:
            # Only as it was seen: it may have started, or ended, since.
            unchanged = {"resourceVersion": held[name]["metadata"]["resourceVersion"]} if name in held else {}
            grace = math.ceil(decision.removal_seconds)
            await self.client.delete(PODS, self.namespace, name, grace=grace, **unchanged)
        for name in decision.wind_down:
            await self.known.pods.wind_down(held[name])
        for name in decision.release:
            await self.known.pods.release(held[name])
        if not decision.hold:
            await self._set_metadata(decision)

    async def _confirm(self) -> None:
        """A stale cache never creates, removes or releases a pod."""
        if not self.fresh:
            await confirm(self.client, JOBS, self.body)
            self.fresh = True

    def _has_readers(self) -> bool:
        """The last of them to take in the result brings us back."""
        return any(needs(self.body) for needs in self.context.readers)

    async def _set_metadata(self, decision: Decision) -> None:
        metadata = self.job.metadata
        if decision.status.finished and self._has_readers():
            return
        has_finalizer = names.JOB_FINALIZER in metadata.finalizers
        wants_finalizer = decision.hold and (has_finalizer or not metadata.deleting)
        patch: Json = {}
        if wants_finalizer != has_finalizer:
            others = [name for name in metadata.finalizers if name != names.JOB_FINALIZER]
            patch["finalizers"] = [*others, names.JOB_FINALIZER] if wants_finalizer else others
        stamped = metadata.annotations.get(names.UID_ANNOTATION) == metadata.uid
        if not stamped and (decision.hold or decision.status.finished):
            patch["annotations"] = {names.UID_ANNOTATION: metadata.uid}
        mark = settled.mark(metadata.uid, metadata.generation, decision.expires) if decision.status.finished else None
        if metadata.labels.get(names.SETTLED_LABEL) != mark:
            patch["labels"] = {names.SETTLED_LABEL: mark}
        if patch:
            patch["resourceVersion"] = self.body["metadata"]["resourceVersion"]
            self._stored(await self.client.patch(JOBS, self.body, {"metadata": patch}))

    def _stored(self, body: Json) -> None:
        self.known.locks.saw(self.key, body)
        self.body, self.job, self.fresh = self.context.jobs.refresh(body, self.known), ShellJob.load(body), True

    async def _start(self, start: Start) -> float:
        known = self.known
        try:
            await known.pods.create(self.job, start)
        except BaseException as error:
            obstacle = refusals.of_pod(error) if isinstance(error, ApiError) else None
            if not obstacle and self.job.status.locks:
                known.locks.expect_late_pod(self.key)
            # After AlreadyExists the next round reads the pod live, and adopts it if it is ours.
            if not obstacle or (getattr(error, "reason", "") == "AlreadyExists" and not self.pods_are_live):
                raise
            if obstacle.needs_room and not start.finishing_try:
                known.quotas.refused(self.job, obstacle)
            known.refusals[self.key] = version_of(self.body), obstacle
            return self.context.clock()
        known.quotas.leave(self.key)
        # The pod's next event brings us back. Under load it has more to tell by then, which saves a write.
        return self.context.clock() + _NEW_POD_SECONDS
