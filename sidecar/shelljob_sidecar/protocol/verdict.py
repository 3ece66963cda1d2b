"""What follows an attempt. The supervisor and the operator both ask here, so they cannot disagree."""

from enum import Enum, StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """Why an attempt or a run ended."""

    COMPLETED = "Completed"
    SCRIPT_FAILED = "ScriptFailed"
    START_HOOK_FAILED = "StartHookFailed"
    OOM_KILLED = "OOMKilled"
    STORAGE_EXCEEDED = "StorageExceeded"
    SUPERVISOR_FAILED = "SupervisorFailed"
    TIMEOUT = "Timeout"
    TOTAL_TIMEOUT = "TotalTimeout"
    CANCELLED = "Cancelled"
    SUSPENDED = "Suspended"
    RECLAIMED = "Reclaimed"
    OPERATOR_LOST = "OperatorLost"
    START_FAILED = "StartFailed"
    INVALID = "Invalid"
    WITHDRAWN = "Withdrawn"
    DEPENDENCY_NOT_MET = "DependencyNotMet"
    SUPERSEDED = "Superseded"
    INPUT_MISSING = "InputMissing"


ENDS_THE_RUN = (Reason.CANCELLED, Reason.TOTAL_TIMEOUT)
KILLED = (*ENDS_THE_RUN, Reason.TIMEOUT)
RECLAIMS = (Reason.RECLAIMED, Reason.OPERATOR_LOST)


class Policy(NamedTuple):
    """What is left of the retry policy when an attempt starts."""

    retries_left: int
    reclaims_left: int
    transient_codes: list[int]
    fatal_codes: list[int]


class Verdict(Enum):
    SUCCEEDED = "succeeded"
    FINAL = "final"
    RETRY = "a counted failure"
    TRANSIENT = "an uncounted failure"
    REQUEUE = "an uncounted reclaim"
    PAUSE = "waits for a resume"

    @property
    def ends_the_run(self) -> bool:
        return self in (Verdict.SUCCEEDED, Verdict.FINAL)


def judge(reason: Reason, own_code: int | None, policy: Policy) -> Verdict:
    """`own_code` is the script's exit code if it ended by itself, and None otherwise."""
    if reason is Reason.COMPLETED:
        return Verdict.SUCCEEDED
    if reason in (*ENDS_THE_RUN, Reason.INVALID) or own_code in policy.fatal_codes:
        return Verdict.FINAL
    if reason is Reason.SUSPENDED:
        return Verdict.PAUSE
    if own_code in policy.transient_codes:
        return Verdict.TRANSIENT
    if reason in RECLAIMS and policy.reclaims_left > 0:
        return Verdict.REQUEUE
    return Verdict.RETRY if policy.retries_left > 0 else Verdict.FINAL


def job_exit_code(reason: Reason, own_code: int | None) -> int:
    """The script's own code, or 1 if something else ended it. A run that did not succeed never has 0."""
    return (own_code or 0) if reason is Reason.COMPLETED else (own_code or 1)


def result_of(reason: Reason) -> str:
    """The last phase of a run that ends for this reason."""
    if reason is Reason.COMPLETED:
        return "Succeeded"
    return "Cancelled" if reason in (Reason.CANCELLED, Reason.DEPENDENCY_NOT_MET, Reason.SUPERSEDED) else "Failed"


def replaces(new: Reason, old: Reason | None) -> bool:
    """Whether a second interrupt takes the place of the first."""
    return old is None or (new in ENDS_THE_RUN and old not in ENDS_THE_RUN)
