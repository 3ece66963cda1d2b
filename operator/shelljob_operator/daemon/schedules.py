"""The driver of the schedule decisions."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from shelljob_sidecar.report import one_line

from ..api import names
from ..api.base import Json
from ..api.job import ShellJob
from ..api.schedule import Run, ShellCronJob
from ..core.schedule import decide, surplus
from ..kube import scheduled_jobs
from ..kube.client import Client
from ..kube.resources import JOBS, SCHEDULES, ApiError
from .cache import Cache, confirm, name_of
from .metrics import Metrics
from .recorder import Recorder
from .watches import Router


@dataclass
class ScheduleDriver:
    client: Client
    cache: Cache
    router: Router
    recorder: Recorder
    metrics: Metrics
    term: str
    clock: Callable[[], float] = time.time

    async def reconcile(self, namespace: str, name: str, doubtful: bool) -> float | None:
        body = self.cache.schedules.get(namespace, name)
        held = self.cache.jobs.held_by(namespace, name)
        fresh = doubtful or body is None or not all(_owns(body, job) for job in held.values())
        if fresh and (body := await self.client.get(SCHEDULES, namespace, name)):
            self.cache.schedules.refresh(body)
        for job in held.values():
            if not (body and _owns(body, job)):
                await self._release(job)
        if body is None:
            self.metrics.forget_schedule(namespace, name)
            return None
        return await self._drive(body, {name: job for name, job in held.items() if _owns(body, job)}, fresh)

    async def _drive(self, body: Json, jobs: dict[str, Json], fresh: bool) -> float | None:
        namespace, name = name_of(body)
        schedule = ShellCronJob.load(body)
        # Only the API server can say that a job is absent.
        for run in schedule.status.active:
            if run.name and run.name not in jobs:
                job = await self.client.get(JOBS, namespace, run.name)
                if job and _owns(body, job):
                    jobs[run.name] = job
        refusal = None
        while True:
            loaded = {name: ShellJob.load(job) for name, job in jobs.items()}
            decision = decide(schedule, loaded, self.clock(), self.term, refusal)
            self.metrics.schedule_seen(namespace, name, decision.status)
            if decision.status != schedule.status:
                body = self.cache.schedules.refresh(
                    await self.client.put_status(SCHEDULES, body, decision.status.stored())
                )
                self.recorder.record(SCHEDULES, body, decision.notices)
                self.metrics.ticks_dropped(
                    namespace, name, decision.status.dropped_ticks - schedule.status.dropped_ticks
                )
                schedule, fresh = ShellCronJob.load(body), True
            elif not fresh and (decision.create or decision.cancel or decision.release):
                await confirm(self.client, SCHEDULES, body)
            for run in decision.create:
                refusal = refusal or await self._create(body, run, jobs)
            for job_name in decision.cancel:
                jobs[job_name] = await self._patch(jobs[job_name], {"spec": {"cancel": True}})
            if decision.prune:
                await self._prune(body, schedule)
            for job_name in decision.release:
                await self._release(jobs.pop(job_name))
            if not decision.create:
                return decision.wake

    async def _create(self, body: Json, run: Run, jobs: dict[str, Json]) -> str | None:
        """Returns the API server's refusal, if any."""
        try:
            job = await self.client.create(JOBS, scheduled_jobs.build(body, run))
        except ApiError as error:
            if error.passing or error.status == 401:
                raise
            return one_line(f"its job was refused: {error.message}")
        jobs[job["metadata"]["name"]] = job
        if self.cache.jobs.put(job):
            self.router.wake_job(job)
        return None

    async def _patch(self, job: Json, patch: Json) -> Json:
        job = self.cache.jobs.refresh(await self.client.patch(JOBS, job, patch))
        self.router.wake_job(job)
        return job

    async def _prune(self, body: Json, schedule: ShellCronJob) -> None:
        if schedule.spec:
            namespace, name = name_of(body)
            jobs = await self.client.items(
                JOBS, namespace, labelSelector=f"{names.SCHEDULE_LABEL}={names.label_value(name)}"
            )
            own = [
                ShellJob.load(job) for job in jobs if _owns(body, job) and "deletionTimestamp" not in job["metadata"]
            ]
            for job in surplus(schedule.spec, own):
                await self.client.delete(JOBS, namespace, job.metadata.name, uid=job.metadata.uid)

    async def _release(self, job: Json) -> None:
        finalizers = job["metadata"].get("finalizers", [])
        if names.SCHEDULE_FINALIZER in finalizers:
            rest = [name for name in finalizers if name != names.SCHEDULE_FINALIZER]
            await self._patch(
                job, {"metadata": {"resourceVersion": job["metadata"]["resourceVersion"], "finalizers": rest}}
            )


def _owns(schedule: Json, job: Json) -> bool:
    """A label can be copied onto any job, so only the owner reference counts."""
    return any(owner["uid"] == schedule["metadata"]["uid"] for owner in job["metadata"].get("ownerReferences", []))
