"""A schedule under each policy, with manual runs, and another that follows it."""

import json
from collections import Counter

from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import JOBS, SCHEDULES
from tests.support import manifest
from tests.unit.model.jobs import job_spec
from tests.unit.model.locks import LockPromises, locks
from tests.unit.model.parents import Parents, trigger_of
from tests.unit.model.promises import status
from tests.unit.model.search import event
from tests.unit.model.server import START, annotation, is_deleted, name, uid


class Schedules(Parents):
    resource, mark = SCHEDULES, "schedule"

    def __init__(self):
        super().__init__()
        self.lock_promises = LockPromises(self)
        self.disturbed = set()

    def create(self, policy, *, follower=False, **template):
        self.policy, self.one_at_a_time, self.has_follower = policy, policy != "Allow", follower
        limits = {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 1}
        shared = {"kind": "ShellCronJob", "jobTemplate": {"spec": job_spec(**template)}, **limits}
        self.body = manifest("every", schedule="* * * * *", concurrencyPolicy=policy, **shared)
        self.add(SCHEDULES, self.body)
        if follower:
            self.add(SCHEDULES, manifest("next", runAfter={"cronJobName": "every"}, **shared))
        self.catch_up()

    def begin(self, chance):
        template = chance.choice([{}, {"ttlAfterFinished": 0}, {"limit": 1}, {"locks": locks(a=1)}])
        self.create(chance.choice(["Forbid", "Replace", "Queue", "Allow"]), follower=chance.random() < 0.5, **template)

    def check_first_start(self, job):
        ticks = [annotation(run, "scheduled-time") for run in self.runs if trigger_of(run) == "Schedule"]
        assert trigger_of(job) != "Schedule" or annotation(job, "scheduled-time") not in ticks, "a tick runs twice"

    def end(self):
        self.heal()
        if not self.server.find(SCHEDULES, "every"):
            self.add(SCHEDULES, self.body)
        self._check_that_ticks_run()
        self.edit(SCHEDULES, "every", suspend=True)
        super().end()
        self.lock_promises.check_at_rest()
        if self.policy != "Replace":
            self.check_requests("every")
            self._check_that_manual_jobs_ran()
        if self.has_follower:
            self._check_the_follower()

    def _check_that_ticks_run(self):
        self.edit(SCHEDULES, "every", suspend=False)
        self.heal(200)
        earlier = len(self.runs)
        self.heal(120)
        assert [trigger_of(run) for run in self.runs[earlier:]].count("Schedule") == 2, "a tick starts no job"

    def _check_that_manual_jobs_ran(self):
        schedule = uid(self.server.find(SCHEDULES, "every"))
        for job in self.jobs_of("every"):
            is_ours = [owner["uid"] for owner in job["metadata"].get("ownerReferences", [])] == [schedule]
            if annotation(job, "requested") and is_ours and name(job) not in self.disturbed | self.deleted_by_hand:
                assert status(job)["attempt"], f"{name(job)} never had its turn"

    def _check_the_follower(self):
        jobs = self.jobs_of("every")
        owed = Counter(status(job)["outputs"]["from"] for job in jobs if status(job).get("phase") == "Succeeded")
        made = {name(job): json.loads(annotation(job, "inputs"))["from"] for job in self.jobs_of("next")}
        assert Counter(made.values()) == owed, f"runAfter made {made} for {list(owed)}"

    def edit(self, resource, name, **spec):
        self.disturbed.add(name)
        super().edit(resource, name, **spec)

    def trigger(self, trigger="Manual", scheduled_time=None):
        schedule = self.server.find(SCHEDULES, "every")
        return schedule and self.add(
            JOBS, job_builder.build_requested_job(schedule, trigger, scheduled_time or self.server.now)
        )

    @event(5)
    def a_tick_comes(self, chance):
        self.note("the next minute begins")
        self.wait(60 - self.server.now % 60)

    @event(2)
    def a_run_is_asked_for_by_annotation(self, chance):
        self.ask_for_a_run("every")

    @event(3)
    def a_run_is_made_by_hand(self, chance):
        self.trigger(*chance.choice([(), (), ("Backfill", START - 60 * chance.randint(1, 9))]))

    @event(1)
    def it_is_suspended_or_resumed(self, chance):
        if schedule := self.server.find(SCHEDULES, "every"):
            self.edit(SCHEDULES, "every", suspend=not schedule["spec"].get("suspend"))

    @event(1)
    def it_is_deleted_and_created(self, chance):
        self.make_anew(chance.choice([None, None, "Foreground", "Orphan"]))

    def make_anew(self, propagation=None):
        self.delete(SCHEDULES, "every", propagation)
        if (old := self.server.find(SCHEDULES, "every")) and is_deleted(old):
            self.server.collect_garbage()
        self.add(SCHEDULES, self.body)
