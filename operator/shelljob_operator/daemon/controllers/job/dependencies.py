"""Looks up the jobs, tasks and schedules in a job's `spec.after`, and queues the job when they change."""

from ....api import facts, inputs, names
from ....api.job import ShellJob
from ....api.job_status import Phase
from ....api.task import ShellTask
from ....api.values import Json
from ....core import revision
from ....core.job import dependencies
from ....core.job.dependencies import NOT_FOUND, DependencyState
from ....kube.resources import JOBS, SCHEDULES, TASKS
from ...runtime.cache import name_of
from ..context import Context
from .awaited_schedules import AwaitedSchedules, fields_that_wake_waiters

_LONGEST_RERUN_CHAIN = 20  # how many reruns of reruns are followed; each may cost a request


def _job_key(name: str) -> str:
    return facts.dependency_key(name, None)


def _job_name_in(key: str) -> str | None:
    """Returns the job's name in a dependency's key, or None if the key names a task or a schedule."""
    kind, _, name = key.partition("/")
    return name if kind == "job" else None


def _awaited_keys(job: Json) -> set[str]:
    """Returns the key of each job, rerun, task and schedule that this job is still waiting for.

    A wait for a schedule ends at the next tick of the job's own schedule, so that schedule is then among the keys.
    """
    status = job.get("status", {})
    if "outcome" in status or "after" not in job.get("spec", {}):
        return set()
    # A job that has a pod and has started nothing in it still watches its tasks, as that pod may never start.
    results, has_started = facts.dependency_results(job), bool(status.get("begun"))
    keys = map(facts.dependency_key_of, job["spec"]["after"])
    pending = {key for key in keys if facts.is_dependency_pending(key, results.get(key), job_has_started=has_started)}
    if any(key.startswith("schedule/") for key in pending):
        pending.add(facts.dependency_key(None, None, names.owner_name(job, names.SCHEDULE_ANNOTATION)))
    records = status.get("after", [])
    return pending | {_job_key(record["rerun"]) for record in records if "rerun" in record and "result" not in record}


def _uid_and_finished(job: Json | None) -> tuple[str, bool] | None:
    """Returns a job's UID and whether it has finished, the two things whose change matters to jobs that wait for it."""
    return (job["metadata"]["uid"], facts.is_finished(job)) if job else None


class JobDependencies:
    """Tracks what each job waits for in `spec.after`, and looks up the state of those dependencies."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._dependents = context.jobs.index(_awaited_keys)  # the waiting jobs, by the key of what they wait for
        self._tasks = context.cache.store(TASKS)
        self._schedules = context.cache.store(SCHEDULES)
        self._awaited_schedules = AwaitedSchedules(context)
        context.jobs.listen(self._on_job)
        self._schedules.listen(self._on_schedule)
        self._tasks.listen(self._on_task)
        context.result_readers.append(self._is_awaited)

    def _is_awaited(self, job: Json) -> bool:
        """Returns whether another job has yet to copy this job's result.

        Until then the job must not expire, or the waiting job would find it gone and count it as cancelled.
        """
        namespace, name = name_of(job)
        return not facts.is_debug(job) and self._dependents.has(namespace, _job_key(name))

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of the jobs that wait for a changed job, and of finished jobs that nothing awaits now."""
        if _uid_and_finished(old) != _uid_and_finished(new):
            namespace, name = name_of(new or old or {})
            self._wake_dependents(namespace, _job_key(name))
        for namespace, key in self._dependents.keys_of(old) - self._dependents.keys_of(new):
            if (job_name := _job_name_in(key)) and not self._dependents.has(namespace, key):
                self._context.wake_if_finished((namespace, job_name))

    def _on_task(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of the jobs that wait for a task that has changed."""
        namespace, name = name_of(new or old or {})
        self._wake_dependents(namespace, facts.dependency_key(None, name))

    def _on_schedule(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of the jobs that wait for a schedule whose spec or runs have changed."""
        namespace, name = name_of(new or old or {})
        key = facts.dependency_key(None, None, name)
        if self._dependents.has(namespace, key) and fields_that_wake_waiters(old) != fields_that_wake_waiters(new):
            self._wake_dependents(namespace, key)

    def _wake_dependents(self, namespace: str, key: str) -> None:
        for job_name in self._dependents.get(namespace, key):
            self._context.wake_job((namespace, job_name))

    async def states_for(self, job: ShellJob) -> dict[str, DependencyState]:
        """Returns the present state of each of the job's pending dependencies, by its key."""
        states = {}
        for dependency in dependencies.pending(job, job.status):
            if dependency.job_name:
                state = await self._state_of_job(job.metadata.namespace, dependency.job_name)
            elif dependency.cron_job_name:
                state = await self._awaited_schedules.state_of(job, dependency)
            else:
                state = await self._state_of_task(job, dependency.task_name or "")
            states[dependencies.key_of(dependency)] = state
        return states

    def next_poll_time(self, job: ShellJob) -> float | None:
        """Returns the time of the next look at the tasks that the job waits for, or None if it waits for no task.

        Polling is needed because no watch event comes when a task's ConfigMap changes back, or when a new job has
        waited long enough to rely on the task's success.
        """
        tasks = [dependency for dependency in dependencies.pending(job, job.status) if dependency.task_name]
        if all(dependencies.result_of(task, job.status) for task in tasks):
            return None
        now, trust_time = self._context.clock(), _time_to_trust_tasks(job)
        return trust_time if now < trust_time else now + revision.CONFIG_MAP_POLL_SECONDS

    def cycle_of(self, job: ShellJob) -> list[str]:
        """Returns the names of the jobs that wait for each other in a circle through this job, or an empty list."""
        namespace = job.metadata.namespace

        def waits_for(name: str) -> list[str]:
            body = self._context.jobs.get(namespace, name)
            return sorted(filter(None, map(_job_name_in, _awaited_keys(body)))) if body else []

        may_be_in_cycle = job.spec.after and self._dependents.has(namespace, _job_key(job.metadata.name))
        return dependencies.cycle_through(job.metadata.name, waits_for) if may_be_in_cycle else []

    async def _state_of_job(self, namespace: str, name: str) -> DependencyState:
        """Returns the named job's UID, result and outputs, for a job that waits for it.

        If the named job has been rerun, the result and the outputs are those of its latest rerun.
        """
        if not (original := await self._load_job(namespace, name)):
            return DependencyState(is_schedule=self._schedules.get(namespace, name) is not None)
        latest = original
        for _ in range(_LONGEST_RERUN_CHAIN):
            rerun = await self._load_job(namespace, latest.rerun_as) if latest.rerun_as else None
            if not rerun:
                break
            latest = rerun
        return DependencyState(
            uid=original.metadata.uid,
            result=latest.status.result,
            handed_on=latest.handed_on,
            cycle=latest.status.cycle or (),
            is_skipped=latest.status.was_skipped,
            rerun=None if latest is original else latest.metadata.name,
        )

    async def _load_job(self, namespace: str, name: str) -> ShellJob | None:
        """Returns the named job from the cache, or from the API server if it is not cached or has ended badly.

        The cache may not yet show that a failed job has been rerun, and the failure would end the job that waits.
        A debug job counts as absent, as its success says nothing about its script.
        """
        body = self._context.jobs.get(namespace, name)
        if not body or body.get("status", {}).get("phase") in (Phase.FAILED, Phase.CANCELLED):
            body = await self._context.client.get(JOBS, namespace, name)
        return ShellJob.load_outline(body) if body and not facts.is_debug(body) else None

    async def _state_of_task(self, job: ShellJob, name: str) -> DependencyState:
        """Returns the named task's UID, result and outputs, for a `job` that waits for that task.

        The task counts as succeeded only if live reads of it and of its ConfigMaps show that the success is that of
        its current revision.
        """
        namespace = job.metadata.namespace
        if not (cached := self._tasks.get(namespace, name)):
            return NOT_FOUND
        not_succeeded = DependencyState(cached["metadata"]["uid"])
        is_too_early = self._context.clock() < _time_to_trust_tasks(job)
        if is_too_early or cached.get("status", {}).get("result") != Phase.SUCCEEDED:
            return not_succeeded
        if not (body := await self._context.client.get(TASKS, namespace, name)):
            return NOT_FOUND
        task = ShellTask.load(body)
        is_current = await revision.is_current(body, self._context.config_maps_in(namespace))
        if not is_current or task.status.result is not Phase.SUCCEEDED:
            return not_succeeded
        succeeded = DependencyState(task.metadata.uid, Phase.SUCCEEDED)
        if task.status.outputs_revision != task.status.revision:
            return succeeded
        own_inputs = inputs.from_outputs(task.status.inputs, task.status.lost_inputs)
        own_outputs = inputs.from_outputs(task.status.outputs, task.status.lost_outputs)
        return succeeded._replace(handed_on=inputs.hand_on(own_inputs, own_outputs))


def _time_to_trust_tasks(job: ShellJob) -> float:
    """Returns the time from which a new job may rely on the success of a task that it depends on.

    The objects of one commit are applied one by one, so the task's new revision may arrive just after the job.
    """
    return job.metadata.creation_timestamp + revision.DEBOUNCE_SECONDS
