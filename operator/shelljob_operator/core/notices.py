"""A run's story, told from one status to the next: Events on a cluster, lines on a terminal."""

from dataclasses import dataclass

from shelljob_sidecar.protocol.verdict import Reason

from ..api.job_status import Interim, JobStatus, Phase
from .job.attempt_records import MASKED_OUTPUT
from .job.display import troubled_hook

_EXPECTED = (
    Reason.COMPLETED,
    Reason.CANCELLED,
    Reason.SUSPENDED,
    Interim.ORPHANED,
    Reason.WITHDRAWN,
    Reason.SUPERSEDED,
    Interim.WAITING_FOR_JOB,
    Interim.WAITING_FOR_LOCK,
    Interim.BLACKOUT,
)


@dataclass(frozen=True)
class Notice:
    reason: str
    message: str
    warning: bool = False


def _has_started(status: JobStatus, number: int) -> bool:
    return any(record.number == number and record.start_time for record in status.attempts)


def notices(old: JobStatus, new: JobStatus) -> list[Notice]:
    found = []
    if new.warning and new.warning != old.warning:
        found.append(Notice("OutputMasked" if MASKED_OUTPUT in new.warning else "HookIgnored", new.warning, True))
    if new.late_time and not old.late_time:
        found.append(Notice("Late", f"it is late, and {new.phase} ({new.reason})", warning=True))
    if _has_started(new, new.attempt) and not _has_started(old, new.attempt) and not new.finished:
        found.append(Notice("Started", f"attempt {new.attempt} started in pod {new.pod}"))
    last = new.attempts[-1] if new.attempts else None
    if last and last.reason and last.finish_time and last not in old.attempts and new.phase is Phase.PENDING:
        found.append(Notice(last.reason, f"attempt {last.number}: {last.message}", last.reason not in _EXPECTED))
    news = (old.phase, old.reason, old.attempt) != (new.phase, new.reason, new.attempt)
    if news and new.reason and new.reason not in (Interim.STARTING, Interim.RUNNING):
        text = new.message or new.reason
        if new.phase is Phase.FINISHING:
            is_owed = not (new.hooks.end_of_run and new.hooks.end_of_run.result)
            why = "the end hook runs in a finishing pod" if is_owed else "it keeps its locks until its pod has ended"
            found.append(Notice("Finishing", f"{new.reason}: {why}"))
        elif new.phase is Phase.STOPPING:
            found.append(Notice("Stopping", f"{new.reason}: {text}", new.reason not in _EXPECTED))
        else:
            found.append(Notice(new.reason, text, new.reason not in _EXPECTED))
    if new.finished and not old.finished and (trouble := troubled_hook(new)) and new.reason != "StartHookFailed":
        name, hook = trouble
        found.append(Notice(f"{name}{hook.result}", hook.message or f"in pod {hook.pod or new.pod}", warning=True))
    return found
