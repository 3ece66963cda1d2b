"""The one reading of the API server's refusal to create something: who can mend it, and whether waiting helps."""

import re
from dataclasses import replace

from shelljob_sidecar.protocol.report import one_line
from shelljob_sidecar.protocol.verdict import Reason

from ..api.job_status import Interim
from ..core.job.attempt import Obstacle
from .resources import JOBS, ApiError


def of(error: ApiError) -> Obstacle | None:
    """None if the error says nothing about this object, and may have left it created."""
    message = one_line(re.sub(r'^[Pp]ods? "[^"]*" is (forbidden|invalid): ', "", error.message))
    by_admission = "webhook" in message or "AdmissionPolicy" in message
    if (error.passing and not by_admission) or error.status == 401:
        return None
    if "exceeded quota" in message or "status unknown for quota" in message or error.reason == "Conflict":
        return Obstacle(Interim.QUOTA_EXCEEDED, message, needs_room=True, counts_dead_pods="count/pods=" in message)
    if error.status in (400, 413, 422) and not by_admission:
        return Obstacle(Reason.INVALID, message)
    missing = not (by_admission or error.about_our_rights) and ("being terminated" in message or "not found" in message)
    return Obstacle(Interim.ADMISSION_REFUSED, message, missing=missing)


def is_for_too_many_jobs(error: ApiError) -> bool:
    return "exceeded quota" in error.message and f"count/{JOBS.plural}." in error.message


def of_pod(error: ApiError) -> Obstacle | None:
    """With the pod's field paths as they stand in the ShellJob."""

    def translate(found: re.Match[str]) -> str:
        if found["index"] is None:
            return f"spec.pod.{found[0]}"
        return "spec." if found["index"] == "0" else f"spec.pod.spec.containers[{int(found['index']) - 1}]."

    obstacle = of(error)
    if not (obstacle and obstacle.invalid):
        return obstacle
    paths = r"(?<![\w.])(spec\.containers\[(?P<index>\d+)\]\.|spec\.|metadata\.)"
    return replace(obstacle, message=re.sub(paths, translate, obstacle.message))
