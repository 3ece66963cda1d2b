"""One turn of a job's state machine: what is known, and what has been decided so far."""

import math
from dataclasses import dataclass, field

from shelljob_sidecar.protocol.contract import Control
from shelljob_sidecar.protocol.verdict import Reason

from ...api.job import ShellJob
from ...api.job_status import AttemptStatus, JobStatus
from . import deadlines, finishing
from .attempt import Attempt, Start
from .decision import Facts, Tell


@dataclass
class Turn:
    job: ShellJob
    status: JobStatus  # a copy, to be changed
    pods: dict[str, Attempt]
    facts: Facts
    now: float
    tell: Tell | None = None
    start: Start | None = None
    remove: dict[str, None] = field(default_factory=dict)
    timers: list[float] = field(default_factory=list)
    removal_seconds: float | None = None  # if not all that a stop may take
    waits_for_room: bool = False
    result_message: str | None = None
    result_time: float | None = None

    @property
    def record(self) -> AttemptStatus:
        return self.status.attempts[-1]

    @property
    def pod(self) -> Attempt:
        return self.pods[self.record.pod]

    @property
    def wanted(self) -> Reason | None:
        """The interrupt that is called for now."""
        if self.orphans_its_pod:
            return None
        return Reason.CANCELLED if self.facts.namespace_deleted else deadlines.stop_cause(self.job, self.now)

    @property
    def orphans_its_pod(self) -> bool:
        metadata, pod = self.job.metadata, self.pods.get(self.status.pod_in_progress or "")
        if not (metadata.deleting and pod and not pod.exit and self.status.open_attempt):
            return False
        return (pod.orphaned or "orphan" in metadata.finalizers) and not (self.job.spec.cancel and self.status.locks)

    @property
    def may_still_run(self) -> list[Attempt]:
        """Its pods in which something has not ended, but for those that a person has declared dead."""
        living = [pod for pod in self.pods.values() if not pod.exit or pod.others_run]
        return [pod for pod in living if not (self.job.unlocked and (pod.exit or self.is_silent(pod)))]

    def is_silent(self, pod: Attempt) -> bool:
        return pod.unreachable or self.has_passed(deadlines.kubelet_deadline(pod))

    @property
    def control(self) -> Control:
        return deadlines.control_for(self.job, self.status, self.pod, self.wanted, self.now)

    @property
    def interrupt(self) -> Reason | None:
        """Why the attempt is stopping, if it is."""
        removed_by_others = self.pod.removal_deadline and not self.is_given_up
        return self.control.cause or (Reason.RECLAIMED if removed_by_others else None)

    @property
    def is_given_up(self) -> bool:
        """A pod that was given up as unable to start, and has started after all, is not."""
        given_up = self.record.given_up
        return given_up is not None and (not self.pod.start_time or given_up.reason is Reason.TIMEOUT)

    def has_passed(self, time: float | None) -> bool:
        return time is not None and self.now >= time

    def wake_at(self, *times: float | None) -> None:
        self.timers += [time for time in times if time is not None and self.now < time < math.inf]

    def keep_in_touch(self) -> None:
        """Tells a living pod what it should know, and notes its start."""
        pod, control = self.pod, self.control
        if control != pod.control:
            self.tell = Tell(pod.name, control)
        self.wake_at(deadlines.next_heartbeat(self.job, pod, control), deadlines.kubelet_deadline(pod))
        if pod.start_time:
            self.record.start_time = self.record.start_time or pod.start_time
            self.status.start_time = self.status.start_time or pod.start_time
            self.status.blocked_since = None

    def dismiss(self, pod: Attempt) -> None:
        if pod.removal_deadline is None:
            self.remove[pod.name] = None

    def conclude(self, reason: Reason, message: str, own_code: int | None = None) -> None:
        finishing.fix_result(self.job, self.status, reason, own_code)
        self.result_message = message
