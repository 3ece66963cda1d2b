"""Prints a job's progress, in the same words on a cluster and on this machine.

This module stands apart from `terminal` because it loads pydantic.
"""

from shelljob_sidecar.protocol.verdict import Reason

from ...api.job_status import JobStatus
from ...core.notices import notices
from .terminal import RESULT_COLOURS, say


def print_progress(old: JobStatus, new: JobStatus) -> None:
    """Prints a line for each notable change between two statuses of a job, such as a failed attempt or the result."""
    for notice in notices(old, new):
        if new.finished and notice.reason == new.reason:
            why = "" if new.reason in (Reason.COMPLETED, Reason.CANCELLED) else f" ({new.reason})"
            say(f"{new.phase}{why}: {notice.message}", RESULT_COLOURS[new.phase])
        elif notice.reason != "Started":
            say(f"{notice.reason}: {notice.message}", "yellow" if notice.warning else "cyan")
