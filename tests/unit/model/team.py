"""A namespace in which a test tells a night step by step, against the real controllers."""

from shelljob_operator.api.history import Line
from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import JOBS, SCHEDULES, TASKS
from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import Reason
from tests.support import manifest
from tests.unit.model.night import Night
from tests.unit.model.promises import status
from tests.unit.model.server import name, uid

HOUR = 3600


class Team(Night):
    """A namespace with an alert at its default settings. Only deliveries end by themselves."""

    def schedule(self, called="dump", job=None, **spec):
        template = {"spec": {"script": "work"} | (job or {})}
        self.add(SCHEDULES, manifest(called, kind="ShellCronJob", jobTemplate=template, **spec))
        self.settle()

    def task(self, called="migrate", **job):
        self.add(TASKS, manifest(called, kind="ShellTask", jobTemplate={"spec": job or {"script": "a"}}))
        self.settle()

    def job(self, called, **spec):
        self.add(JOBS, manifest(called, script="work", **spec))
        self.settle()

    def change(self, script):
        self.edit(TASKS, "migrate", jobTemplate={"spec": {"script": script}})
        self.settle()

    def backfill(self, time, schedule="dump"):
        job = self.add(JOBS, job_builder.build_requested_job(self.server.find(SCHEDULES, schedule), "Backfill", time))
        self.settle()
        return name(job)

    def settle(self):
        """Every pod starts, and every message arrives."""
        while True:
            self.catch_up()
            pods = [pod for pod in self.nodes.pods() if uid(pod) not in self.nodes.alive or "alert" in name(pod)]
            if not pods:
                return
            for pod in pods:
                self.nodes.move(pod)

    def passes(self, seconds):
        until = self.server.now + seconds
        while self.server.now < until:
            self.wait(min(60, until - self.server.now))
            self.settle()

    def running(self, prefix=""):
        return [pod for pod in self.nodes.alive.values() if name(pod).startswith(prefix)]

    def ends(self, prefix, ending="succeeds"):
        [pod] = self.running(prefix)
        self.nodes.move(pod, ending)
        self.settle()

    def exits(self, pod, code, **report):
        self.nodes.ledgers[self.nodes.job_of[uid(pod)]].append("failed" if code else "succeeded")
        reason = Reason.SCRIPT_FAILED if code else Reason.COMPLETED
        self.nodes.exit_with(pod, code, Report(True, reason, True, code, code, **report).dumps())

    def state(self, called="dump", resource=SCHEDULES):
        return status(self.server.find(resource, called))

    def history(self, schedule):
        return [(line.result, line.reason) for line in map(Line.parse, self.state(schedule)["history"])]

    def news(self):
        return [(one["event"], one["reason"]) for one in self.told()]


def is_stalled(state):
    return any(one["type"] == "Stalled" and one["status"] == "True" for one in state["conditions"])
