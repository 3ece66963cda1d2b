"""Finds the jobs and tasks that a job waits for, and wakes it when they change."""

from ....api.base import Json
from ....api.job import ShellJob
from ....api.job_status import Phase
from ....api.task import ShellTask
from ....core import revision
from ....core.job import dependencies
from ....core.job.dependencies import Sighting
from ....kube.resources import JOBS, SCHEDULES, TASKS
from ...runtime.cache import name_of
from ..context import Context

_MOST_RERUNS = 20  # each of the one before


def _keys(entries: list[Json]) -> set[str]:
    return {f"job/{one['jobName']}" if "jobName" in one else f"task/{one.get('taskName')}" for one in entries}


def _awaited_by(job: Json) -> set[str]:
    status = job.get("status", {})
    if "outcome" in status or "after" not in job.get("spec", {}):
        return set()
    records = status.get("after", [])
    over = [one for one in records if "result" in one and ("jobName" in one or status.get("begun"))]
    reruns = {f"job/{one['rerun']}" for one in records if "rerun" in one and "result" not in one}
    return (_keys(job["spec"]["after"]) - _keys(over)) | reruns


def _progress_of(job: Json | None) -> tuple[str, bool] | None:
    return (job["metadata"]["uid"], "finishTime" in job.get("status", {})) if job else None


class JobDependencies:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiters = context.jobs.index(_awaited_by)
        self._tasks = context.cache.store(TASKS)
        self._schedules = context.cache.store(SCHEDULES)
        context.jobs.listen(self._on_job)
        self._tasks.listen(lambda old, new: self._wake_waiters("task", new or old or {}))
        context.readers.append(self._is_awaited)

    def _is_awaited(self, job: Json) -> bool:
        return self._waiters.has(job["metadata"]["namespace"], f"job/{job['metadata']['name']}")

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        if _progress_of(old) != _progress_of(new):
            self._wake_waiters("job", new or old or {})
        for namespace, key in self._waiters.keys_of(old) - self._waiters.keys_of(new):
            if key.startswith("job/") and not self._waiters.has(namespace, key):
                self._context.wake_if_finished((namespace, key.removeprefix("job/")))

    def _wake_waiters(self, kind: str, body: Json) -> None:
        namespace, name = name_of(body)
        for waiter in self._waiters.get(namespace, f"{kind}/{name}"):
            self._context.wake_job((namespace, waiter))

    async def sightings(self, job: ShellJob) -> dict[str, Sighting]:
        return {
            dependencies.key_of(one): await (
                self._job(job.metadata.namespace, one.job_name)
                if one.job_name
                else self._task(job, one.task_name or "")
            )
            for one in dependencies.pending(job, job.status)
        }

    def next_look(self, job: ShellJob) -> float | None:
        """No event tells that a task's ConfigMap has changed back, or that the job is old enough to trust the task."""
        pending = dependencies.pending(job, job.status)
        if not any(one.task_name and not dependencies.result_of(one, job.status) for one in pending):
            return None
        now, old_enough = self._context.clock(), job.metadata.creation_timestamp + revision.STILL_SECONDS
        return old_enough if now < old_enough else now + revision.POLL_SECONDS

    def cycle_of(self, job: ShellJob) -> list[str]:
        namespace = job.metadata.namespace

        def waits_for(name: str) -> list[str]:
            body = self._context.jobs.get(namespace, name)
            return sorted(key[4:] for key in (_awaited_by(body) if body else ()) if key.startswith("job/"))

        is_awaited = job.spec.after and self._waiters.has(namespace, f"job/{job.metadata.name}")
        return dependencies.cycle_through(job.metadata.name, waits_for) if is_awaited else []

    async def _job(self, namespace: str, name: str) -> Sighting:
        if not (named := await self._find(namespace, name)):
            return Sighting(is_schedule=self._schedules.get(namespace, name) is not None)
        latest = named
        for _ in range(_MOST_RERUNS):
            if not (rerun := latest.rerun_as and await self._find(namespace, latest.rerun_as)):
                break
            latest = rerun
        status, rerun_name = latest.status, None if latest is named else latest.metadata.name
        seen = Sighting(named.metadata.uid, status.result, status.outputs, status.cycle or ())
        return seen._replace(lost_outputs=status.lost_outputs, rerun=rerun_name)

    async def _find(self, namespace: str, name: str) -> ShellJob | None:
        """The cache may not yet know that a finished job has been rerun, and a failure would end the waiter."""
        body = self._context.jobs.get(namespace, name)
        if not body or body.get("status", {}).get("phase") in (Phase.FAILED, Phase.CANCELLED):
            body = await self._context.client.get(JOBS, namespace, name)
        return ShellJob.load_outline(body) if body else None

    async def _task(self, job: ShellJob, name: str) -> Sighting:
        namespace = job.metadata.namespace
        if not (body := self._tasks.get(namespace, name)):
            return Sighting()
        waiting = Sighting(body["metadata"]["uid"])
        # One commit's objects arrive one by one, so the task's new revision may be on its way.
        too_young = self._context.clock() < job.metadata.creation_timestamp + revision.STILL_SECONDS
        if too_young or body.get("status", {}).get("result") != Phase.SUCCEEDED:
            return waiting
        if not (body := await self._context.client.get(TASKS, namespace, name)):
            return Sighting()
        task = ShellTask.load(body)
        current = revision.of(body, await revision.read_config_maps(body, self._context.config_maps_in(namespace)))
        if task.spec_changed or current != task.status.revision or task.status.result is not Phase.SUCCEEDED:
            return waiting
        if task.status.outputs_revision != task.status.revision:
            return Sighting(task.metadata.uid, Phase.SUCCEEDED)
        return Sighting(task.metadata.uid, Phase.SUCCEEDED, task.status.outputs, lost_outputs=task.status.lost_outputs)
