"""Looks up the schedules that a job names in `spec.after`. `core.parents.awaited_runs` judges their runs."""

from ....api import facts, names
from ....api.gate_spec import Dependency
from ....api.job import ShellJob
from ....api.run_limits import LONGEST_CHAIN
from ....api.schedule import ShellCronJob
from ....api.values import Json
from ....core.job import dependencies
from ....core.job.dependencies import NOT_FOUND, DependencyState
from ....core.parents import awaited_runs
from ....kube.resources import SCHEDULES
from ..context import Context


def fields_that_wake_waiters(schedule: Json | None) -> object:
    """Returns the parts of a schedule whose change matters to the jobs that wait for it, and to its own that wait."""
    if not schedule:
        return None
    metadata, status = schedule["metadata"], schedule.get("status", {})
    runs = [run["scheduledTime"] for run_list in ("active", "waiting") for run in status.get(run_list, ())]
    fields = [status.get(name) for name in ("lastScheduleTime", "history", "holidays")]
    return metadata["uid"], metadata["generation"], fields, runs


def _schedule_of_uncounted_job(job: Json) -> list[str]:
    """Returns the name of the schedule that has yet to count this job, as a list of index keys."""
    has_finalizer = names.SCHEDULE_LABEL in job["metadata"].get("finalizers", ())
    is_requested = has_finalizer and names.REQUESTED_ANNOTATION in job["metadata"].get("annotations", {})
    return [names.owner_name(job, names.SCHEDULE_ANNOTATION)] if is_requested else []


def _must_read_live(job: ShellJob, dependency: Dependency, cached: DependencyState, now: float) -> bool:
    """Returns whether the cached state of a schedule would end the job's wait, and so must be confirmed.

    The cache may show neither the schedule's latest run, nor the rerun that has mended a failure just in time.
    """
    is_expired = dependencies.describe_expired(job, job.status, {dependencies.key_of(dependency): cached}, now)
    return bool(cached.result or is_expired)


class AwaitedSchedules:
    """Finds the state of a schedule's run for a job that waits for it. A job that goes on waiting costs no request."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._schedules = context.cache.store(SCHEDULES)
        self._requested_jobs = context.jobs.index(_schedule_of_uncounted_job)

    async def state_of(self, job: ShellJob, dependency: Dependency) -> DependencyState:
        """Returns the result of the run that this entry of the job's `after` needs, or why there is none yet."""
        namespace, name = job.metadata.namespace, dependency.cron_job_name or ""
        # Taken before the live read, so that a job which is counted in between is in one of the two.
        requested = list(map(ShellJob.load_outline, self._requested_jobs.get(namespace, name).values()))
        state = self._judge(job, dependency, self._schedules.get(namespace, name), requested)
        if _must_read_live(job, dependency, state, self._context.clock()):
            state = self._judge(job, dependency, await self._context.client.get(SCHEDULES, namespace, name), requested)
        return state

    def _judge(
        self, job: ShellJob, dependency: Dependency, body: Json | None, requested: list[ShellJob]
    ) -> DependencyState:
        """Returns the state of the dependency, given this version of the schedule that it names."""
        own, state = self._schedule_of(job), NOT_FOUND
        if body:
            schedule = ShellCronJob.load(body)
            upstream = awaited_runs.Upstream(schedule, self._first_of_chain(body) or schedule, requested)
            state = awaited_runs.state_of(job, dependency, upstream, own)
        has_ticks = own and own.spec and own.spec.schedule
        return state._replace(own_last_tick=own.status.last_schedule_time if own and has_ticks else None)

    def _schedule_of(self, job: ShellJob) -> ShellCronJob | None:
        """Returns the schedule that the job is a run of, or None."""
        owner = job.parent
        body = self._schedules.get(job.metadata.namespace, owner.name) if owner else None
        return ShellCronJob.load(body) if owner and body and body["metadata"]["uid"] == owner.uid else None

    def _first_of_chain(self, schedule: Json) -> ShellCronJob | None:
        """Returns the schedule whose runs a follower's runs go back to, or None if the schedule follows none.

        A follower of failures is not expected to run for each tick, so a chain begins there.
        """
        first = schedule
        for _ in range(LONGEST_CHAIN):
            name = next(iter(facts.followed_schedules(first)), None)
            followed = self._schedules.get(schedule["metadata"]["namespace"], name) if name else None
            if not followed or first["spec"]["runAfter"].get("result") == "Failed":
                break
            first = followed
        return None if first is schedule else ShellCronJob.load(first)
