"""The ledger of a parent's jobs: record, create, count, release, prune.

A run is written to the status before its job is made, and the job carries a finalizer until the run has left the
status. So a listed run without a job has never had one, and each run makes exactly one job whatever crashes. A job
starts only once it is listed as active, so one that the ledger does not know can do no harm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic, NamedTuple

from shelljob_sidecar.protocol.verdict import Reason

from ...api import history, marks, names
from ...api.base import time_text
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.parent import Incident, IncidentEvent, Parent, Run, Status
from ..notices import Notice

_KEPT_INCIDENTS = 10


class Children(NamedTuple):
    """What the driver has found out about a parent's jobs."""

    held: Mapping[str, ShellJob]  # its own that are not yet released; only those surely absent are left out
    others: Mapping[str, ShellJob] = MappingProxyType({})  # the unfinished jobs of an earlier parent of this name
    refusal: str | None = None  # why a job could not be created just now


@dataclass
class ParentDecision(Generic[Status]):
    """A driver carries out the parts in the order of the fields."""

    status: Status
    notices: list[Notice] = field(default_factory=list)
    marks: dict[str, str | None] = field(default_factory=dict)  # annotations of its own, for a restored copy to read
    cancel: list[str] = field(default_factory=list)
    supersede: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)
    prune: bool = False
    create: list[Run] = field(default_factory=list)
    wake: float | None = None


class Ended(NamedTuple):
    run: Run
    job: ShellJob | None  # None if it went without a result
    line: history.Line


class Ledger(Generic[Status]):
    def __init__(self, parent: Parent[Any, Status], children: Children, now: float) -> None:
        self.status: Status = parent.status.model_copy(deep=True)
        self.jobs = children.held
        self.now = round(now, 3)
        self._parent = parent
        self._children = children
        self._decision = ParentDecision(self.status)
        self._forgotten: list[str] = []
        self._recovered_by: str | None = None  # the job that has succeeded since the last bad news

    @property
    def runs(self) -> list[Run]:
        return [*self.status.active, *self.status.waiting]

    @property
    def strangers(self) -> list[str]:
        """Jobs that may be running, and are not listed."""
        listed = {run.name for run in self.runs}
        unfinished = [name for name, job in self.jobs.items() if not job.status.finished]
        return [name for name in (*unfinished, *self._children.others, *self._forgotten) if name not in listed]

    def trigger_of(self, stranger: str) -> str | None:
        job = self.jobs.get(stranger) or self._children.others.get(stranger)
        return job.trigger if job else None

    @property
    def busy(self) -> str | None:
        """The name of a job that has its turn, if any."""
        return self.status.active[0].name if self.status.active else next(iter(self.strangers), None)

    def notice(self, reason: str, message: str, *, warning: bool = False) -> None:
        self._decision.notices.append(Notice(reason, message, warning))

    def wake_at(self, time: float | None) -> None:
        if time is not None:
            self._decision.wake = min(time, self._decision.wake or time)

    def new_request(self, annotation: str) -> str | None:
        """The annotation's value, once for each new one."""
        value, seen = marks.request(self._parent.metadata.annotations, annotation), self.status.requests
        is_new = marks.request(seen, annotation) != value
        seen.pop(annotation, None)
        if value is not None:
            seen[annotation] = value
        return value if is_new else None

    def new_run_request(self) -> str | None:
        """A restored copy comes with the request that its original has carried out."""
        request = self.new_request(names.RUN_NOW_ANNOTATION)
        return None if self._parent.is_new and self._parent.restored else request

    def queue(self, run: Run, most: int) -> None:
        if len(self.status.waiting) < most:
            self.status.waiting.append(run)
        else:
            self.miss(run, "RunRefused", f"{most} runs are waiting already")

    def record(self, run: Run) -> None:
        """Gives the run a name, so that its job is made."""
        if not run.name:
            metadata = self._parent.metadata
            self.status.runs += 1
            run.name = names.child_name(metadata.name, f"{metadata.uid[:5]}-{self.status.runs}")

    def give_turn(self, run: Run) -> None:
        self.record(run)
        run.start_time = self.now
        self.status.active.append(run)
        self.notice("RunStarted", f"{run.name} ({run.trigger})")

    def forget(self, run: Run) -> None:
        """For a run with no job. One may yet land, so nobody gets its turn until this status is stored."""
        if run in self.status.active:
            self.status.active.remove(run)
            self._forgotten.append(run.name or "")
            self.wake_at(self.now)
        else:
            self.status.waiting.remove(run)

    def cancel(self, name: str) -> None:
        job = self.jobs.get(name) or self._children.others.get(name)
        if job and not (
            job.spec.cancel or job.status.finished or job.metadata.deleting or name in self._decision.cancel
        ):
            self._decision.cancel.append(name)

    def supersede(self, run: Run) -> None:
        if run.name and run.name in self.jobs and not self.jobs[run.name].superseded:
            self._decision.supersede.append(run.name)

    def take_out_ended(self) -> list[Ended]:
        """The runs that are over, in the order of their ends. Each is returned once."""
        ended = []
        for runs in (self.status.active, self.status.waiting):
            for run in list(runs):
                job = self.jobs.get(run.name or "")
                run.created = run.created or (True if job else None)
                if run.created:
                    run.inputs = run.lost_inputs = None
                if run.created and (not job or job.status.finished or job.abandoned):
                    runs.remove(run)
                    ended.append(self._ending_of(run, job if job and job.status.finished else None))
        return sorted(ended, key=lambda one: one.line.time)

    def _ending_of(self, run: Run, job: ShellJob | None) -> Ended:
        line = history.Line(self.now, Phase.CANCELLED, Reason.CANCELLED, run.name, run.trigger, run.scheduled_time)
        if not job:
            return Ended(run, None, line._replace(message="its job went without a result"))
        status = job.status
        assert status.finish_time
        assert status.result
        assert status.outcome
        line = line._replace(time=status.finish_time, result=status.result, reason=status.outcome)
        return Ended(
            run, job, line._replace(duration=status.duration, exit_code=status.exit_code, message=status.message or "")
        )

    def count(self, ended: Ended) -> None:
        status, line, job = self.status, ended.line, ended.job
        self._remember(line)
        status.last_finish_time = max(line.time, status.last_finish_time or 0)
        if line.result == Phase.FAILED:
            self.notice("RunFailed", f"{line.job}: {line.reason}: {line.message}", warning=True)
        if not job:
            return
        status.last_job, status.last_result = line.job, job.status.result
        if job.status.is_bad_news:  # told as the parent's, so its next success is a recovery
            status.troubled, self._recovered_by = True, None
        if ended.run.trigger == "Backfill" and not ended.run.heals:
            return  # it is of another day, and says nothing of today's health
        if line.result == Phase.SUCCEEDED:
            status.last_success_time, status.failures_in_a_row = line.time, 0
        elif line.result == Phase.FAILED:
            status.failures_in_a_row += 1
        if line.result == Phase.SUCCEEDED and status.troubled and not job.status.is_bad_news:
            self._recovered_by = line.job

    def leave_out(self, run: Run, reason: str, why: str) -> None:
        """Gives a line to a run that will not happen. That is no news by itself: its cause is, or was wanted."""
        self._remember(
            history.Line(self.now, history.MISSED, reason, None, run.trigger, run.scheduled_time, message=why)
        )

    def miss(self, run: Run, reason: str, why: str) -> None:
        """For a run that was owed and will not happen. One that has a job gets its line when that has ended."""
        if not run.created:
            self.leave_out(run, reason, why)
        message = f"the run for {time_text(run.scheduled_time, 'seconds')}: {why}"
        self.notice(reason, message, warning=True)
        self.report("Missed", reason, message, run.name if run.created else None)

    def report(self, event: IncidentEvent, reason: str, message: str, job: str | None = None) -> None:
        """Leaves an event for alerts to find."""
        status = self.status
        number = status.incidents[-1].number + 1 if status.incidents else 1
        incident = Incident(number=number, event=event, time=self.now, reason=reason, message=message[:300], job=job)
        status.incidents = [*(status.incidents or []), incident][-_KEPT_INCIDENTS:]
        if event != "Late":
            status.troubled, self._recovered_by = event == "Missed" or None, None

    def has_waited_too_long(self, missing: str | None, timeout: float) -> bool:
        """Keeps the clock for something absent that the parent names. Git applies objects in any order."""
        since = self.status.missing_since = (self.status.missing_since or self.now) if missing else None
        if since and self.now < since + timeout:
            self.wake_at(since + timeout)
        return since is not None and self.now >= since + timeout

    def note_stall(self, reason: str | None, message: str) -> None:
        if reason and reason != self.status.stalled:
            self.notice(reason, message, warning=True)
            self.report("Missed", reason, f"it has stalled: {message}")
        self.status.stalled = reason

    def _remember(self, line: history.Line) -> None:
        self.status.history = [*self.status.history, line.text()][-history.KEPT_LINES :]

    def refusal(self) -> str | None:
        """Why its job is refused. That stands until no job is left to create."""
        self.status.refusal = (self._children.refusal or self.status.refusal) if self._to_create() else None
        return self.status.refusal

    def _to_create(self) -> list[Run]:
        return [run for run in self.runs if run.name and not run.created]

    def close(self, *, is_disabled: bool = False) -> ParentDecision[Status]:
        """A parent that makes no runs of its own has not recovered, whatever a run by hand has done."""
        parent, status, decision = self._parent, self.status, self._decision
        if (job := self._recovered_by) and not (status.stalled or is_disabled):
            self.report("Recovered", Reason.COMPLETED, f"{job} has succeeded", job)
        status.active_count, status.observed_generation = len(status.active), parent.metadata.generation
        if parent.spec and not parent.metadata.deleting:
            decision.create = self._to_create()
        listed = {run.name for run in self.runs}
        decision.release = [name for name in self.jobs if name not in listed]
        for name in decision.release:
            self.cancel(name)  # unless it has ended, it would wait for ever
        status.counted = [name for name in decision.release if self.jobs[name].requested] or None
        decision.prune = bool(decision.release) or parent.spec_changed
        return decision


def surplus(jobs: Sequence[ShellJob], succeeded_limit: int, failed_limit: int) -> list[ShellJob]:
    """The finished jobs beyond the history limits."""
    newest_first = sorted((job for job in jobs if job.status.finished), key=lambda job: -(job.status.finish_time or 0))
    succeeded = [job for job in newest_first if job.status.result is Phase.SUCCEEDED]
    others = [job for job in newest_first if job.status.result is not Phase.SUCCEEDED]
    return succeeded[succeeded_limit:] + others[failed_limit:]
