"""One job on this machine: asks for the decisions that the operator uses too, and applies them to processes."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from shelljob_sidecar.protocol.verdict import Reason

from ..api.job import ShellJob
from ..api.job_status import JobStatus
from ..core.job.attempt import StartProblem, StartRequest
from ..core.job.decide import decide
from ..core.job.decision import Decision, JobFacts
from .supervisor_process import Host, SupervisorProcess

AT_ONCE = 0.0  # as a wake time
OnChange = Callable[[JobStatus, JobStatus], None]  # is given a job's old and new status after each decision


class LocalJob:
    """A job with its present status, and the supervisor processes that take the place of its pods."""

    def __init__(self, job: ShellJob, facts: JobFacts, host: Host, on_change: OnChange) -> None:
        self.job = job
        self.facts = facts
        self._host = host
        self._on_change = on_change
        self._processes: dict[str, SupervisorProcess] = {}

    def step(self) -> float:
        """Carries out one decision, and returns the time at which to decide again if no signal comes first."""
        return wake_time_of(self._carry_out_decision())

    def _carry_out_decision(self) -> Decision:
        """Asks for a decision, applies it to the job's status and processes, and returns it."""
        processes = self._processes
        decision = decide(self.job, [process.read_attempt() for process in processes.values()], time.time(), self.facts)
        if decision.control_update:
            processes[decision.control_update.name].set_control(decision.control_update.control)
        old_status, self.job = self.job.status, replace(self.job, status=decision.status)
        self._on_change(old_status, self.job.status)
        for name in processes.keys() & decision.pods_to_delete:
            processes[name].kill()
        for name in decision.pods_to_release:
            processes.pop(name).remove_folder()
        if decision.start:
            self._start_process(decision.start)
        return decision

    def _start_process(self, start: StartRequest) -> None:
        """Starts a supervisor, or tells the next decision why that cannot be done."""
        try:
            self._processes[start.name] = SupervisorProcess(start, self.job.spec, self._host)
        except (OSError, ValueError) as error:
            refusal = StartProblem(Reason.INVALID, f"the supervisor cannot start: {error}")
            self.facts = replace(self.facts, refusal=refusal)


def wake_time_of(decision: Decision) -> float:
    """Returns the time of the decision after this one. No event announces a new process, so that needs one at once."""
    return AT_ONCE if decision.start else decision.wake or math.inf
