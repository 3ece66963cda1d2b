"""The controller of schedules (ShellCronJobs): dry-runs their templates, and finds the jobs for `runAfter`."""

from dataclasses import replace

from shelljob_sidecar.protocol.verdict import Reason

from ...api import inputs, names
from ...api.facts import followed_schedules, is_finished, upstream_schedules
from ...api.job import ShellJob
from ...api.parent import Run
from ...api.schedule import ShellCronJob, SuccessfulRun
from ...api.validation.job_size import job_size_problem
from ...api.values import Json
from ...core.job import config_map_texts, plans
from ...core.job.attempt import StartProblem
from ...core.parents.decision import ObservedJobs
from ...core.parents.history_limits import HistoryLimits
from ...core.parents.holiday_lists import HolidayList
from ...core.parents.schedule import ScheduleFacts, decide, needs_template_dry_run
from ...kube import creation_errors, job_builder
from ...kube.errors import ApiError
from ...kube.resources import JOBS, REQUESTS
from ..runtime.cache import name_of
from . import holiday_lists, upstream
from .context import Context
from .cycles import CycleFinder
from .missing_dependencies import missing_dependency_message
from .parent import DecisionWithTemplate, ParentController

_UNANSWERED_RETRY_SECONDS = 5  # no watch says when a request is deleted before it has its answer


def _schedule_of_finished_job(job: Json) -> list[str]:
    """Returns the name of a finished job's schedule as an index key, until the job is labelled to leave the cache."""
    labels = job["metadata"].get("labels", {})
    is_run = names.TRIGGER_LABEL in labels and names.SCHEDULE_LABEL in labels
    if is_run and is_finished(job) and names.SETTLED_LABEL not in labels:
        return [names.owner_name(job, names.SCHEDULE_ANNOTATION)]
    return []


def _jobs_handled_by(follower: Json) -> dict[str, str]:
    """Returns the followed schedule's jobs that a follower has already handled, as UIDs by job name."""
    followed: dict[str, str] = follower.get("status", {}).get("followed", {})
    return followed


class ScheduleController(ParentController[ShellCronJob]):
    """Reconciles schedules, and keeps a schedule's finished job until each follower has handled that job."""

    kind = ShellCronJob.kind
    model = ShellCronJob

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cycles = CycleFinder(self.store, upstream_schedules, self.wake)
        self._downstream = self.store.index(upstream_schedules)
        self._followers = self.store.index(followed_schedules)
        self._finished_jobs = context.jobs.index(_schedule_of_finished_job)
        self._holiday_lists = holiday_lists.HolidayLists(context, self.wake)
        self.store.listen(self._on_schedule_change)
        context.jobs.listen(self._wake_followers_of_job)
        context.result_readers.append(self._is_needed_by_a_follower)

    def _is_needed_by_a_follower(self, job: Json) -> bool:
        """Returns whether a follower of the job's schedule has yet to handle this finished job.

        The job keeps its finalizer until then. Otherwise a short TTL could delete the job before a follower saw it.
        """
        name, uid = job["metadata"]["name"], job["metadata"]["uid"]
        return any(
            _jobs_handled_by(follower).get(name) != uid
            for schedule in self._finished_jobs.keys_of(job)
            for follower in self._followers.get(*schedule).values()
        )

    def _wake_followers_of_job(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of a schedule's followers when its job finishes, and when the job leaves the cache."""
        for namespace, schedule in self._finished_jobs.keys_of(old) ^ self._finished_jobs.keys_of(new):
            self._wake_followers(namespace, schedule)

    def _on_schedule_change(self, old: Json | None, new: Json | None) -> None:
        """Queues the finished jobs that a changed schedule follows, and the schedules that the change concerns.

        Those are all that name a new or deleted schedule, and the followers of one that has missed or skipped a run.
        """
        for namespace, schedule in self._followers.keys_of(old, new):
            for job in self._finished_jobs.get(namespace, schedule):
                self.context.wake_job((namespace, job))
        namespace, name = name_of(new or old or {})
        if not (old and new):
            for downstream in self._downstream.get(namespace, name):
                self.wake((namespace, downstream))
        elif old.get("status", {}).get("runsWithoutJob") != new.get("status", {}).get("runsWithoutJob"):
            self._wake_followers(namespace, name)

    def _wake_followers(self, namespace: str, schedule: str) -> None:
        for follower in self._followers.get(namespace, schedule):
            self.wake((namespace, follower))

    async def reconcile(self, namespace: str, name: str, after_failure: bool) -> float | None:
        """Reconciles the named schedule, or polls the list of holidays that the name stands for."""
        if holiday_lists.is_poll(name):
            return await self._holiday_lists.poll(namespace, name)
        return await super().reconcile(namespace, name, after_failure)

    async def decide(self, parent: ShellCronJob, body: Json, jobs: ObservedJobs) -> DecisionWithTemplate:
        """Dry-runs a new template, looks up what the schedule and its jobs name, and returns its decision."""
        namespace, name = name_of(body)
        problem = await self._dry_run_template(body) if needs_template_dry_run(parent) else None
        followed_jobs = await self._find_followed_jobs(body)
        missing_dependency = await missing_dependency_message(self.context, body)
        unanswered, disowned = await self._check_requested_jobs(parent, jobs)
        jobs = jobs._replace(own={name: job for name, job in jobs.own.items() if name not in unanswered})
        source = parent.spec.holidays.dates_from if parent.spec and parent.spec.holidays else None
        holiday_list = await self._holiday_lists.get(namespace, source.config_map_key_ref) if source else HolidayList()
        expects_success = parent.spec and parent.spec.expect_success_every
        followed_name = next(iter(followed_schedules(body)), "")
        followed = self.store.get(namespace, followed_name)
        missing = f"spec.runAfter: schedule {followed_name} does not exist" if followed_name and not followed else None
        success = inputs.last_success(followed) if followed else None
        facts = ScheduleFacts(
            term=self.context.term,
            leading_since=self.context.leading_since(),
            template_refusal=problem.message if problem and not problem.is_object_missing else None,
            missing_in_dry_run=problem.message if problem and problem.is_object_missing else None,
            followed_jobs=followed_jobs,
            followed=ShellCronJob.load(followed) if followed else None,
            followed_success=SuccessfulRun.model_validate(success) if success else None,
            cycle=self._cycles.find(namespace, name),
            missing_parent=missing or missing_dependency,
            holiday_list=holiday_list,
            upstream_calendars=upstream.upstream_calendars(self.store, body) if expects_success else (),
            disowned_jobs=disowned,
        )
        decision = decide(parent, jobs, facts, self.context.clock())
        if unanswered:
            decision.wake = self._retry_time(decision, _UNANSWERED_RETRY_SECONDS)
        if holidays := decision.status.holidays:  # a new job's dates go by the holidays of this very decision
            body = body | {"status": {"holidays": holidays.to_json()}}
        return DecisionWithTemplate(decision, body)

    async def _check_requested_jobs(self, schedule: ShellCronJob, jobs: ObservedJobs) -> tuple[set[str], set[str]]:
        """Returns the new jobs whose ShellRequests have no answer yet, and those that their requests do not name.

        Neither may start. A crash can leave a job behind whose request is then refused, or gets another job.
        """
        listed = {run.name for run in (*schedule.status.active, *schedule.status.waiting)}
        unanswered, disowned = set(), set()
        for name, job in jobs.own.items():
            if name in listed or name in (schedule.status.counted or ()) or not job.request_name:
                continue
            request = await self.client.get(REQUESTS, job.metadata.namespace, job.request_name)
            status = (request or {}).get("status", {})
            if request and "reason" not in status:
                unanswered.add(name)
            elif status.get("jobUid") != job.metadata.uid:
                disowned.add(name)
        return unanswered, disowned

    def _build_job(self, template_body: Json, run: Run) -> Json:
        """Returns the body of a run's job, with its dates and the defaults of the schedule's parameters."""
        job, dates_from = super()._build_job(template_body, run), upstream.source_of_dates(self.store, template_body)
        job_builder.add_dates_and_parameters(job, template_body, run.scheduled_time, {}, dates_from)
        return job

    async def _find_followed_jobs(self, follower: Json) -> dict[str, ShellJob]:
        """Returns the finished jobs of the schedule in `runAfter`, except jobs that are labelled to leave the cache.

        A job on which the cache and the follower's status disagree is read live. A stale cache could otherwise make
        the follower handle a job twice, or forget a job too soon.
        """
        namespace, handled, found = follower["metadata"]["namespace"], _jobs_handled_by(follower), {}
        cached = {
            name: job
            for schedule in self._followers.keys_of(follower)
            for name, job in self._finished_jobs.get(*schedule).items()
        }
        for name in sorted(cached.keys() | handled.keys()):
            cache_agrees = name in cached and cached[name]["metadata"]["uid"] == handled.get(name)
            job = cached[name] if cache_agrees else await self.client.get(JOBS, namespace, name)
            schedule = _schedule_of_finished_job(job) if job else []
            if job and schedule and schedule == followed_schedules(follower):
                found[name] = ShellJob.load_outline(job)
        return found

    async def _dry_run_template(self, body: Json) -> StartProblem | None:
        """Dry-runs a job and a pod from the schedule's template, and returns what is refused or missing, if anything.

        A full quota does not count, as it says nothing about the template.
        """
        now, creating = self.context.clock(), "job"
        try:
            job = ShellJob.load(
                await self.client.create(JOBS, job_builder.build_requested_job(body, "Manual", now), dryRun="All")
            )
            if spec_error := job.spec_error or job.unknown_fields_error or job_size_problem(job.spec):
                return StartProblem(Reason.INVALID, f"its job cannot run: {spec_error}")
            creating = "pod"
            await self.context.pod_maker.create(job, plans.next_attempt(job, job.status, now), dry_run=True)
        except ApiError as error:
            problem = creation_errors.classify_for_pod(error) if creating == "pod" else creation_errors.classify(error)
            if error.is_access_denied or not problem:
                raise
            if problem.awaits_capacity:
                return None
            return replace(problem, message=f"its {creating} is refused: {problem.message}")
        config_maps = await config_map_texts.read(
            job.spec, self.context.config_maps_in(job.metadata.namespace), hooks=True
        )
        pinned = config_map_texts.pin(job, config_maps)
        if isinstance(pinned, StartProblem) and not pinned.is_invalid:
            return replace(pinned, is_object_missing=True)
        return None

    def history_limits(self, parent: ShellCronJob) -> HistoryLimits | None:
        return HistoryLimits.from_spec(parent.spec) if parent.spec else None
