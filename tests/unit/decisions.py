"""Drives the job's state machine in tests, step by step, with a given clock and no cluster."""

from dataclasses import replace

from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.values import time_text
from shelljob_operator.core.job.attempt import Attempt, Exit
from shelljob_operator.core.job.decide import decide
from shelljob_operator.core.job.decision import JobFacts
from shelljob_sidecar.protocol.plan_and_control import HookResult
from shelljob_sidecar.protocol.report import HookRun, Report
from shelljob_sidecar.protocol.verdict import Reason
from tests.support import manifest

CREATED = 1_800_000_000.0
HOOKS = {"hooks": {"startofrun.sh": "start", "endofrun.sh": "end"}}


def stored(body, created=CREATED):
    """Returns the manifest with the UID and creation time that the API server would give it."""
    body["metadata"] |= {"uid": "0123456789", "creationTimestamp": time_text(created)}
    return body


class Job:
    """A job under test, which carries out its own decisions on a single pretended pod. Its methods chain."""

    def __init__(self, metadata=None, facts=None, **spec):
        self.job = ShellJob.load(stored(manifest(metadata=metadata, **{"script": "work", **spec})))
        self.now = CREATED
        self.attempt = None
        self.starts = []
        self.facts = {"config_maps": HOOKS, **(facts or {})}
        self.step()

    @property
    def status(self):
        return self.job.status

    def step(self, seconds=0, refusal=None, **observed):
        """Lets the seconds pass, changes these fields of the pod, and decides until nothing more is due at once."""
        self.now += seconds
        if observed:
            self.attempt = replace(self.attempt, **observed)
        while True:
            facts = JobFacts(**{"refusal": refusal, **self.facts})
            self.decision = decision = decide(self.job, [self.attempt] * bool(self.attempt), self.now, facts)
            self.job = replace(self.job, status=decision.status)
            if decision.control_update:
                self.attempt = replace(self.attempt, control=decision.control_update.control)
            if decision.pods_to_release:
                self.attempt = None
            if start := decision.start:
                self.starts.append(start)
                self.stored_before_start = not decision.status_can_wait
                self.attempt = Attempt(start.name, start.number, start.finishing_try, start.control)
            elif decision.wake != self.now:
                return self

    def edit(self, **spec):
        """Changes these fields of the job's spec, and decides."""
        self.job = replace(self.job, spec=self.job.spec.model_copy(update=spec))
        return self.step()

    def learn(self, **facts):
        """Changes these facts, and decides."""
        self.facts |= facts
        return self.step()

    def annotate(self, name, value):
        """Sets an annotation on the job, and decides."""
        self.job.metadata.annotations[name] = value
        return self.step()

    def delete(self):
        """Marks the job as being deleted, and decides."""
        self.job = replace(self.job, metadata=self.job.metadata.model_copy(update={"deletion_timestamp": self.now}))
        return self.step()

    def run(self):
        """Starts the job's pod, and decides."""
        return self.step(start_time=self.now)

    def exits(self, code):
        """Starts the job's pod, lets its script exit with this code, and decides."""
        reason = Reason.SCRIPT_FAILED if code else Reason.COMPLETED
        return self.run().step(exit=Exit(code, Report(True, reason, own_code=code, script_code=code).dumps()))

    def stopped(self, cause, **report_fields):
        """Ends the job's pod with a report that gives this reason and these fields, and decides."""
        return self.step(exit=Exit(1, Report(True, cause, **report_fields).dumps()))

    def ends_its_hook(self):
        """Ends the job's finishing pod with a report that the end hook succeeded, and decides."""
        return self.step(exit=Exit(0, Report(end_hook=HookRun(self.now, self.now, HookResult.SUCCEEDED, 0)).dumps()))

    def wait_out_delay(self):
        """Moves the clock to the job's next attempt, and returns how many seconds that was."""
        delay = self.status.next_attempt_time - self.now
        self.step(delay)
        return delay
