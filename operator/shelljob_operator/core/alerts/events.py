"""The events that jobs, schedules and tasks show, and which of them an alert wants."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from shelljob_sidecar.protocol.verdict import Reason

from ...api import names
from ...api.alert import Event, EventType, ShellAlert
from ...api.alert_spec import Selector
from ...api.base import Json, duration_text
from ...api.job import ShellJob
from ...api.job_status import Interim, Phase
from ...api.parent import Incident
from ..job.deadlines import LONGEST_SILENCE_SECONDS

Labels = dict[str, str]
PARENT_KINDS = {"ShellCronJob": "schedule", "ShellTask": "task"}
_DETAIL_LENGTH = 400
# A job's own message can quote its script or its output, so these stand in for it.
_SENTENCES = {
    Reason.SCRIPT_FAILED: "the script failed",
    Reason.START_HOOK_FAILED: "its start hook failed",
    Reason.OOM_KILLED: "it ran out of memory",
    Reason.STORAGE_EXCEEDED: "it used more storage than it may",
    Reason.SUPERVISOR_FAILED: "its container ended and left no result",
    Reason.TIMEOUT: "its timeout ran out",
    Reason.TOTAL_TIMEOUT: "its totalTimeout ran out",
    Reason.RECLAIMED: "its pod was taken away",
    Reason.OPERATOR_LOST: "it stopped because the operator was silent",
    Reason.START_FAILED: "it could not start",
    Reason.INVALID: "its spec cannot be run",
    Reason.INPUT_MISSING: "an input that it needs was lost",
}
_STALLS = ("Invalid", "JobRefused")  # their messages can quote a field's value


class Sighting(NamedTuple):
    """An event of a job, with all that any alert may tell of it."""

    id: str
    event: Event
    labels: Labels
    parent_labels: Labels


class Source(NamedTuple):
    """A schedule or task that has incidents."""

    id: str
    name: str  # as `Event.parent`
    incidents: Sequence[Json]  # as stored, since few of them are ever new
    labels: Labels  # those that its jobs get
    parent_labels: Labels
    is_troubled: bool = False
    uncounted: Sequence[str] = ()  # the jobs whose results its status does not yet show


def of_job(job: ShellJob) -> dict[str, Event]:
    """By their ids. A delivery has none, or one that fails would make more. A restored copy's are its original's."""
    if names.ALERT_LABEL in job.metadata.labels or job.restored:
        return {}
    found = filter(None, (_lateness(job), _ending(job)))
    return {names.digest(f"{job.metadata.uid}/{event.event}"): event for event in found}


def _about(job: ShellJob, event: EventType, time: float, reason: str, message: str) -> Event:
    owner = job.parent
    parent = f"{PARENT_KINDS[owner.kind]}/{owner.name}" if owner and owner.kind in PARENT_KINDS else None
    return Event(event=event, time=time, job=job.metadata.name, parent=parent, reason=reason, message=message)


def _lateness(job: ShellJob) -> Event | None:
    status = job.status
    if not status.late_time:
        return None
    if status.unreachable_since and status.late_time >= status.unreachable_since + LONGEST_SILENCE_SECONDS:
        silence = f"its node has not answered for {duration_text(LONGEST_SILENCE_SECONDS)}"
        return _about(job, "Late", status.late_time, Interim.NODE_UNREACHABLE, silence)
    age = duration_text(round(status.late_time - job.metadata.creation_timestamp))
    if status.start_time and status.start_time <= status.late_time:
        return _about(job, "Late", status.late_time, "Overdue", f"it had not finished after {age}")
    return _about(job, "Late", status.late_time, "NotBegun", f"it had not begun after {age}")


def _ending(job: ShellJob) -> Event | None:
    status = job.status
    if not (status.finish_time and status.outcome):
        return None
    if status.outcome is Reason.DEPENDENCY_NOT_MET:
        return _about(job, "Missed", status.finish_time, status.outcome, status.message or "")
    if status.is_bad_news:
        return _failure(job, status.finish_time, status.outcome)
    if status.result is Phase.SUCCEEDED:
        return _about(job, "Succeeded", status.finish_time, status.outcome, "it has succeeded")
    return None


def _failure(job: ShellJob, time: float, outcome: Reason) -> Event:
    status, hook = job.status, job.status.hooks.end_of_run
    hook_trouble = f"its end hook ended as {hook.result}" if hook and status.end_hook_failed else None
    if hook and status.result is not Phase.FAILED:
        event = _about(job, "Failed", time, f"EndHook{hook.result}", f"it ended as {status.result}, but {hook_trouble}")
        event.exit_code, event.detail = hook.exit_code, hook.message
        return event
    event = _about(job, "Failed", time, outcome, ", and ".join(filter(None, (_SENTENCES.get(outcome), hook_trouble))))
    event.exit_code, event.detail = status.exit_code, status.message
    if status.attempts:
        event.failed_line, event.log_tail = status.attempts[-1].failed_line, status.attempts[-1].log_tail
    return event


def of_source(source: Source, last_seen: int | None, sightings: Sequence[Sighting]) -> list[Event]:
    """A parent keeps only its last few incidents. Any that have gone unseen since the last are counted as missed."""
    new = [Incident.model_validate(one) for one in source.incidents if one["number"] > (last_seen or 0)]
    unseen = new[0].number - last_seen - 1 if new and last_seen else 0
    counted = [Event(event="Missed", time=new[0].time, count=unseen)] if unseen else []
    if new and _has_failed_since(source, sightings):
        new = [one for one in new if one.event != "Recovered"]
    return [*counted, *(_of_incident(source, one) for one in new)]


def _has_failed_since(source: Source, sightings: Sequence[Sighting]) -> bool:
    """A job's failure may be told before its parent has counted it. A recovery must not come after that."""
    bad_news = (one.event for one in sightings if one.event.event in ("Failed", "Missed"))
    return source.is_troubled or any(event.job in source.uncounted for event in bad_news)


def stops_followers(event: Event) -> bool:
    is_a_schedules = (event.parent or "").startswith("schedule/")
    return is_a_schedules and event.event in ("Failed", "Missed") and not (event.reason or "").startswith("EndHook")


def _of_incident(source: Source, incident: Incident) -> Event:
    event = Event(event=incident.event, time=incident.time, job=incident.job, parent=source.name)
    event.reason, event.message = incident.reason, incident.message
    if incident.reason in _STALLS:
        event.message, event.detail = "it has stalled, and makes no runs", incident.message
    return event


class Wants(NamedTuple):
    """Which events an alert reports."""

    events: Sequence[str]
    selector: Selector
    since: float

    @classmethod
    def of(cls, alert: ShellAlert) -> Self | None:
        spec, metadata = alert.spec, alert.metadata
        return cls(spec.events, spec.selector, metadata.creation_timestamp) if spec and not metadata.deleting else None

    def matches(self, event: Event, labels: Labels, parent_labels: Labels) -> bool:
        """The two sets of labels count as one, so that a label on either can also keep a job out."""
        if event.event not in self.events or event.time < self.since:
            return False
        return self.selector.matches(parent_labels | labels) or self.selector.matches(labels | parent_labels)


def with_log_lines(event: Event, log_lines: int) -> Event:
    """A copy with no more of a script's text than the alert may send."""
    detail = event.detail[:_DETAIL_LENGTH] if log_lines and event.detail else None
    tail = "\n".join(event.log_tail.split("\n")[-log_lines:]) if log_lines and event.log_tail else None
    return event.model_copy(update={"detail": detail, "log_tail": tail})
