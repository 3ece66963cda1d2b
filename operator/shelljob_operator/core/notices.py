"""Turns a change of a job's status into notices, which become Kubernetes Events or lines on a terminal."""

from dataclasses import dataclass

from shelljob_sidecar.protocol.verdict import SUCCESS_REASONS, Reason

from ..api.job_status import JobStatus, Phase, WaitReason
from .job.attempt_records import MASKED_OUTPUT_WARNING
from .job.display import failed_hook

# A notice with any other reason is a warning.
_NORMAL_REASONS = (
    *SUCCESS_REASONS,
    Reason.CANCELLED,
    Reason.SUSPENDED,
    WaitReason.ORPHANED,
    Reason.WITHDRAWN,
    Reason.SUPERSEDED,
    WaitReason.WAITING_FOR_JOB,
    WaitReason.WAITING_FOR_LOCK,
    WaitReason.BLACKOUT,
    WaitReason.LISTING,
)


@dataclass(frozen=True)
class Notice:
    """A message about a job, schedule, task or alert, to be posted as a Kubernetes Event or printed."""

    reason: str
    message: str
    warning: bool = False  # the Event's type is Warning, not Normal


def notices(old: JobStatus, new: JobStatus) -> list[Notice]:
    """Returns a message, for an Event or a terminal, about each thing that happened between two statuses of a job."""
    found = []
    if new.warning and new.warning != old.warning:
        reason = "OutputMasked" if MASKED_OUTPUT_WARNING in new.warning else "HookIgnored"
        found.append(Notice(reason, new.warning, warning=True))
    if new.late_time and not old.late_time:
        found.append(Notice("Late", f"it is late, and {new.phase} ({new.reason})", warning=True))
    if _has_attempt_started(new, new.attempt) and not _has_attempt_started(old, new.attempt) and not new.finished:
        found.append(Notice("Started", f"attempt {new.attempt} started in pod {new.pod}"))
    # In any other phase, the job's own reason and message say how its last attempt ended.
    last = new.attempts[-1] if new.attempts else None
    if last and last.reason and last.finish_time and last not in old.attempts and new.phase is Phase.PENDING:
        found.append(Notice(last.reason, f"attempt {last.number}: {last.message}", last.reason not in _NORMAL_REASONS))
    has_moved_on = (old.phase, old.reason, old.attempt) != (new.phase, new.reason, new.attempt)
    if has_moved_on and new.reason and new.reason not in (WaitReason.STARTING, WaitReason.RUNNING):
        found.append(_phase_notice(new, new.reason))
    if new.finished and not old.finished and (hook := failed_hook(new)) and new.reason != "StartHookFailed":
        found.append(Notice(hook.reason, hook.status.message or f"in pod {hook.status.pod or new.pod}", warning=True))
    return found


def _has_attempt_started(status: JobStatus, number: int) -> bool:
    return any(record.number == number and record.start_time for record in status.attempts)


def _phase_notice(status: JobStatus, reason: str) -> Notice:
    """Returns the message, for an Event or a terminal, that announces the job's new phase or reason."""
    if status.phase is Phase.FINISHING:
        awaits_end_hook = not (status.hooks.end_of_run and status.hooks.end_of_run.result)
        why = (
            "the end hook runs in a finishing pod" if awaits_end_hook else "it keeps its locks until its pod has ended"
        )
        return Notice("Finishing", f"{reason}: {why}")
    text, is_warning = status.message or reason, reason not in _NORMAL_REASONS
    if status.phase is Phase.STOPPING:
        return Notice("Stopping", f"{reason}: {text}", is_warning)
    return Notice(reason, text, is_warning)
