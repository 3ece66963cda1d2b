"""Tells a run's progress, the same on a cluster and on this machine."""

from shelljob_sidecar.protocol.verdict import Reason

from ..api.job_status import JobStatus
from ..core.notices import notices
from .results import COLOURS
from .terminal import say


def tell(old: JobStatus, new: JobStatus) -> None:
    for notice in notices(old, new):
        if new.finished and notice.reason == new.reason:
            why = "" if new.reason in (Reason.COMPLETED, Reason.CANCELLED) else f" ({new.reason})"
            say(f"{new.phase}{why}: {notice.message}", COLOURS[new.phase])
        elif notice.reason != "Started":
            say(f"{notice.reason}: {notice.message}", "yellow" if notice.warning else "cyan")
