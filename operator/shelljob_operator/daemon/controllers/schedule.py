"""The controller of ShellCronJobs."""

from dataclasses import replace

from shelljob_sidecar.protocol.verdict import Reason

from ...api import inputs, names
from ...api.base import Json
from ...api.job import ShellJob
from ...api.job_size import too_big
from ...api.schedule import ShellCronJob, Success
from ...core import sources
from ...core.job import plans
from ...core.job.attempt import Obstacle
from ...core.parents.children import Children
from ...core.parents.schedule import Facts, decide, wants_template_check
from ...kube import children, refusals
from ...kube.resources import JOBS, TASKS, ApiError
from ..runtime.cache import name_of
from .context import Context
from .cycles import Cycles
from .parent import Decided, ParentController
from .task import missing_task


def followed_by(schedule: Json) -> list[str]:
    run_after = schedule.get("spec", {}).get("runAfter")
    return [run_after["cronJobName"]] if run_after else []


def _ended_run_of(job: Json) -> list[str]:
    """The job's schedule, from the job's end until it is settled."""
    labels = job["metadata"].get("labels", {})
    is_run = names.TRIGGER_LABEL in labels and names.SCHEDULE_LABEL in labels
    is_news = "finishTime" in job.get("status", {}) and names.SETTLED_LABEL not in labels
    return [names.parent_name(job, names.SCHEDULE_ANNOTATION)] if is_run and is_news else []


def _taken_in_by(schedule: Json | None) -> dict[str, str]:
    followed: dict[str, str] = (schedule or {}).get("status", {}).get("followed", {})
    return followed


class ScheduleController(ParentController[ShellCronJob]):
    kind = ShellCronJob.kind
    model = ShellCronJob

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cycles = Cycles(self.store, followed_by, self.wake)
        self._tasks = context.cache.store(TASKS)
        self._followers = self.store.index(followed_by)
        self._ended_runs = context.jobs.index(_ended_run_of)
        self.store.listen(self._on_schedule)
        context.jobs.listen(self._on_ended_run)
        context.readers.append(self._is_yet_to_be_followed)

    def _is_yet_to_be_followed(self, job: Json) -> bool:
        name, uid = job["metadata"]["name"], job["metadata"]["uid"]
        followers = [one for key in self._ended_runs.keys_of(job) for one in self._followers.get(*key).values()]
        return any(_taken_in_by(follower).get(name) != uid for follower in followers)

    def _on_ended_run(self, old: Json | None, new: Json | None) -> None:
        for namespace, schedule in self._ended_runs.keys_of(old) ^ self._ended_runs.keys_of(new):
            for follower in self._followers.get(namespace, schedule):
                self.wake((namespace, follower))

    def _on_schedule(self, old: Json | None, new: Json | None) -> None:
        for namespace, schedule in self._followers.keys_of(old, new):
            for job in self._ended_runs.get(namespace, schedule):
                self.context.wake_job((namespace, job))
        if not (old and new):
            namespace, schedule = name_of(new or old or {})
            for follower in self._followers.get(namespace, schedule):
                self.wake((namespace, follower))

    async def decide(self, parent: ShellCronJob, body: Json, jobs: Children) -> Decided:
        namespace, name = name_of(body)
        trouble = await self._try_template(body) if wants_template_check(parent) else None
        followed = await self._followed_runs(body)
        other = next(iter(followed_by(body)), "")
        upstream = self.store.get(namespace, other)
        missing = f"spec.runAfter: schedule {other} does not exist" if other and not upstream else None
        success = upstream and inputs.last_success(upstream)
        facts = Facts(
            term=self.context.term,
            leading_since=self.context.leading_since(),
            template_refusal=trouble.message if trouble and not trouble.missing else None,
            template_lacks=trouble.message if trouble and trouble.missing else None,
            followed=followed,
            followed_success=Success.model_validate(success) if success else None,
            cycle=self._cycles.through(namespace, name),
            missing=missing or missing_task(body, self._tasks),
        )
        return Decided(decide(parent, jobs, facts, self.context.clock()), body)

    async def _followed_runs(self, body: Json) -> dict[str, ShellJob]:
        """Only the API server can say that a run is news, or that it may be forgotten."""
        namespace, taken_in, found = body["metadata"]["namespace"], _taken_in_by(body), {}
        cached = {
            name: job for key in self._followers.keys_of(body) for name, job in self._ended_runs.get(*key).items()
        }
        for name in sorted(cached.keys() | taken_in.keys()):
            agreed = name in cached and cached[name]["metadata"]["uid"] == taken_in.get(name)
            job = cached[name] if agreed else await self.client.get(JOBS, namespace, name)
            if job and _ended_run_of(job) and _ended_run_of(job) == followed_by(body):
                found[name] = ShellJob.load_outline(job)
        return found

    async def _try_template(self, body: Json) -> Obstacle | None:
        """Returns what a dry run of a job and its pod shows to be wrong or absent. A full quota is neither."""
        now, what = self.context.clock(), "job"
        try:
            job = ShellJob.load(await self.client.create(JOBS, children.requested(body, "Manual", now), dryRun="All"))
            if fault := job.fault or job.unknown or too_big(job.spec):
                return Obstacle(Reason.INVALID, f"its job cannot run: {fault}")
            what = "pod"
            await self.context.pod_maker.create(job, plans.next_attempt(job, job.status, now), dry_run=True)
        except ApiError as error:
            obstacle = refusals.of_pod(error) if what == "pod" else refusals.of(error)
            if error.about_our_rights or not obstacle:
                raise
            return (
                None if obstacle.needs_room else replace(obstacle, message=f"its {what} is refused: {obstacle.message}")
            )
        read = await sources.read(job.spec, self.context.config_maps_in(job.metadata.namespace), hooks=True)
        pinned = sources.pin(job, read)
        return replace(pinned, missing=True) if isinstance(pinned, Obstacle) and not pinned.invalid else None

    def history_limits(self, parent: ShellCronJob) -> tuple[int, int] | None:
        spec = parent.spec
        return (spec.successful_jobs_history_limit, spec.failed_jobs_history_limit) if spec else None
