"""Classifies the API server's refusal to create a pod or a job: a full quota, an invalid spec or an admission policy.

The class of a refusal decides who can mend it, and whether waiting helps.
"""

import re
from dataclasses import replace

from shelljob_sidecar.protocol.report import as_one_line
from shelljob_sidecar.protocol.verdict import Reason

from ..api.job_status import WaitReason
from ..core.job.attempt import POD_COUNT_QUOTA, StartProblem
from .errors import ApiError
from .resources import JOBS

# The start of the API server's refusal of a pod, such as `pods "backup-1" is forbidden: `.
_POD_ERROR_PREFIX = re.compile(r'^[Pp]ods? "[^"]*" is (forbidden|invalid): ')
# The start of a pod's field path in an error message, such as `spec.containers[0].`.
_START_OF_POD_FIELD_PATH = re.compile(r"(?<![\w.])(spec\.containers\[(?P<index>\d+)\]\.|spec\.|metadata\.)")


def classify(error: ApiError) -> StartProblem | None:
    """Returns the problem that made the API server refuse to create an object, in the form that a status shows.

    Returns None if the error says nothing about the object, as after a timeout. The object may then have been created.
    """
    message = as_one_line(_POD_ERROR_PREFIX.sub("", error.message))
    is_from_admission = "webhook" in message or "AdmissionPolicy" in message
    if (error.transient and not is_from_admission) or error.status == 401:
        return None
    # Two creates that race for one quota end in a Conflict.
    if "exceeded quota" in message or "status unknown for quota" in message or error.reason == "Conflict":
        return StartProblem(
            WaitReason.QUOTA_EXCEEDED, message, awaits_capacity=True, quota_counts_ended_pods=POD_COUNT_QUOTA in message
        )
    if error.status in (400, 413, 422) and not is_from_admission:
        return StartProblem(Reason.INVALID, message)
    names_missing_object = "being terminated" in message or "not found" in message
    is_missing = names_missing_object and not (is_from_admission or error.is_access_denied)
    return StartProblem(WaitReason.ADMISSION_REFUSED, message, is_object_missing=is_missing)


def classify_for_pod(error: ApiError) -> StartProblem | None:
    """Returns the problem that made the API server refuse a job's pod, or None if the error is not about the pod.

    If the pod is invalid, the field paths in the message become the paths of those fields in the ShellJob.
    """
    problem = classify(error)
    if not (problem and problem.is_invalid):
        return problem
    return replace(problem, message=_START_OF_POD_FIELD_PATH.sub(_path_in_job, problem.message))


def is_job_quota_error(error: ApiError) -> bool:
    """Returns whether the error comes from a ResourceQuota on the number of ShellJobs in the namespace."""
    return "exceeded quota" in error.message and f"count/{JOBS.plural}." in error.message


def _path_in_job(path_in_pod: re.Match[str]) -> str:
    """Translates the start of a pod's field path into the path of that field in the ShellJob.

    The pod's first container is built from the job's `spec`, and all the rest comes from `spec.pod`.
    """
    index = path_in_pod["index"]
    if index is None:
        return f"spec.pod.{path_in_pod[0]}"
    return "spec." if index == "0" else f"spec.pod.spec.containers[{int(index) - 1}]."
