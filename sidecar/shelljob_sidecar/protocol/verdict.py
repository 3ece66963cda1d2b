"""The reasons why an attempt ends, and the rules for what follows: success, a retry, failure or a wait to be resumed.

The supervisor and the operator both use these rules, so they cannot disagree.
"""

from enum import Enum, StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """The reason why an attempt or a job ended. Some reasons are also the causes of interrupts."""

    COMPLETED = "Completed"
    SKIPPED = "Skipped"  # a success with nothing done: the script said so, or a run that the job needs was skipped
    SCRIPT_FAILED = "ScriptFailed"
    START_HOOK_FAILED = "StartHookFailed"
    OOM_KILLED = "OOMKilled"
    STORAGE_EXCEEDED = "StorageExceeded"
    SUPERVISOR_FAILED = "SupervisorFailed"
    TIMEOUT = "Timeout"
    TOTAL_TIMEOUT = "TotalTimeout"
    CANCELLED = "Cancelled"
    SUSPENDED = "Suspended"
    RECLAIMED = "Reclaimed"  # a stop that the operator did not ask for, such as an eviction
    OPERATOR_LOST = "OperatorLost"  # no heartbeat came within the job's operatorTimeout
    START_FAILED = "StartFailed"
    INVALID = "Invalid"
    WITHDRAWN = "Withdrawn"  # the pod was given up before it had started anything
    DEPENDENCY_NOT_MET = "DependencyNotMet"
    SUPERSEDED = "Superseded"
    INPUT_MISSING = "InputMissing"
    LISTING_FAILED = "ListingFailed"  # a group's `itemsScript` succeeded, but its list cannot be used
    ITEMS_FAILED = "ItemsFailed"


SUCCESS_REASONS = (Reason.COMPLETED, Reason.SKIPPED)
JOB_ENDING_CAUSES = (Reason.CANCELLED, Reason.TOTAL_TIMEOUT)  # interrupts after which there is never a retry
# The causes for which the script's SHELLJOB_INTERRUPT is "Killed". For any other cause it is "Suspended".
KILL_CAUSES = (*JOB_ENDING_CAUSES, Reason.TIMEOUT)
RECLAIM_CAUSES = (Reason.RECLAIMED, Reason.OPERATOR_LOST)  # interrupts that count against `retry.reclaims`


class RetryBudget(NamedTuple):
    """The further attempts that a job may still make, and the exit codes that are always or never retried."""

    retries_left: int  # after counted failures
    reclaims_left: int  # after stops that the operator did not ask for, such as evictions
    transient_codes: list[int]  # exit codes that are retried without being counted
    fatal_codes: list[int]  # exit codes that are never retried


class Verdict(Enum):
    """What follows an attempt: the job ends, is retried, or waits to be resumed."""

    SUCCEEDED = "succeeded"
    FINAL = "final"  # the job ends without success
    RETRY = "a counted failure"
    TRANSIENT = "an uncounted failure"
    REQUEUE = "an uncounted reclaim"
    AWAIT_RESUME = "waits for a resume"

    @property
    def ends_the_job(self) -> bool:
        """Returns whether the job ends with this attempt."""
        return self in (Verdict.SUCCEEDED, Verdict.FINAL)


def verdict_for(reason: Reason, own_code: int | None, policy: RetryBudget) -> Verdict:
    """Returns what follows an attempt that ended for this reason, given the retries that the job has left.

    `own_code` is the script's exit code if it ended by itself, and None otherwise.
    """
    if reason in SUCCESS_REASONS:
        return Verdict.SUCCEEDED
    if reason in (*JOB_ENDING_CAUSES, Reason.INVALID) or own_code in policy.fatal_codes:
        return Verdict.FINAL
    if reason is Reason.SUSPENDED:
        return Verdict.AWAIT_RESUME
    if own_code in policy.transient_codes:
        return Verdict.TRANSIENT
    if reason in RECLAIM_CAUSES and policy.reclaims_left > 0:
        return Verdict.REQUEUE
    return Verdict.RETRY if policy.retries_left > 0 else Verdict.FINAL


def job_exit_code(reason: Reason, own_code: int | None) -> int:
    """Returns the job's exit code, which is the script's own code if the script ended by itself.

    Without such a code, the result is 0 for a job that succeeded and 1 for any other. A job that did not succeed gets 1
    in place of 0.
    """
    return (own_code or 0) if reason in SUCCESS_REASONS else (own_code or 1)


def final_phase_for(reason: Reason) -> str:
    """Returns the final phase of a job that ends for this reason: Succeeded, Cancelled or Failed."""
    if reason in SUCCESS_REASONS:
        return "Succeeded"
    return "Cancelled" if reason in (Reason.CANCELLED, Reason.DEPENDENCY_NOT_MET, Reason.SUPERSEDED) else "Failed"


def overrides_interrupt(new: Reason, old: Reason | None) -> bool:
    """Returns whether a new interrupt's cause takes the place of the earlier cause.

    The first cause stays, unless the new cause ends the job and the first does not.
    """
    return old is None or (new in JOB_ENDING_CAUSES and old not in JOB_ENDING_CAUSES)
