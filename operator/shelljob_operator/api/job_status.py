"""What the operator says of a ShellJob. It is also all that the operator remembers."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from shelljob_sidecar.protocol.contract import HookResult
from shelljob_sidecar.protocol.verdict import Reason, result_of

from .base import Condition, Record, Time


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    STOPPING = "Stopping"
    WAITING = "Waiting"
    SUSPENDED = "Suspended"
    FINISHING = "Finishing"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


class Interim(StrEnum):
    """The reasons of a job that has not ended, besides those of an attempt's end and the kubelet's own."""

    STARTING = "Starting"
    RUNNING = "Running"
    CONFIG_MAP_MISSING = "ConfigMapMissing"
    QUOTA_EXCEEDED = "QuotaExceeded"
    ADMISSION_REFUSED = "AdmissionRefused"
    NODE_UNREACHABLE = "NodeUnreachable"
    POD_LOST = "PodLost"
    WAITING_FOR_JOB = "WaitingForJob"
    BLACKOUT = "Blackout"
    WAITING_FOR_LOCK = "WaitingForLock"
    UNKNOWN_FIELD = "UnknownField"
    RESTORED = "Restored"
    ORPHANED = "Orphaned"


class HookStatus(Record):
    result: HookResult | None = Field(default=None, description="Unset until the hook's pod has ended.")
    exit_code: int | None = Field(default=None, description="The hook's exit code.")
    message: str | None = Field(default=None, description="What went wrong, or what the hook is waiting for.")
    pod: str | None = Field(default=None, description="The pod that ran it.")
    tries: int | None = Field(default=None, description="How many finishing pods were made for it.")
    waiting_since: Time | None = Field(default=None, description="Since when its finishing pod is yet to start.")
    lost_time: Time | None = Field(default=None, description="When that pod was found to be gone without a result.")
    start_time: Time | None = Field(default=None, description="When it started.")
    finish_time: Time | None = Field(default=None, description="When it ended.")


class HookStatuses(Record):
    start_of_run: HookStatus | None = Field(default=None, description="The start hook's latest run.")
    end_of_run: HookStatus | None = Field(default=None, description="The end hook.")


class InterruptStatus(Record):
    cause: Reason = Field(description="Why the attempt was stopped.")
    time: Time = Field(description="When the stop began.")
    grace_seconds: float | None = Field(default=None, description="The grace that the script had.")
    grace_used_seconds: float | None = Field(
        default=None, description="How much of it passed until the tree was empty."
    )
    killed: bool | None = Field(default=None, description="Whether the grace ran out.")


class GivenUp(Record):
    reason: Reason = Field(description="What the attempt will end with.")
    message: str = Field(description="The same in a sentence.")


class AttemptStatus(Record):
    number: int = Field(description="From 1.")
    pod: str = Field(description="The attempt's pod.")
    reason: Reason | None = Field(default=None, description="Why it ended.")
    message: str | None = Field(default=None, description="The same in a sentence.")
    script_exit_code: int | None = Field(default=None, description="The script's own exit code.")
    start_time: Time | None = Field(default=None, description="When the script started, or else its container.")
    finish_time: Time | None = Field(default=None, description="When it ended. Unset while it may still run.")
    lost_time: Time | None = Field(default=None, description="When its pod was found to be gone without a result.")
    given_up: GivenUp | None = Field(default=None, description="Why the operator is removing its pod.")
    interrupt: InterruptStatus | None = Field(default=None, description="The stop, if there was one.")
    failed_line: int | None = Field(default=None, description="The line of the script that failed, under bash.")
    log_tail: str | None = Field(default=None, description="Its last lines, if it did not succeed. Secrets are masked.")


class Pinned(Record):
    script: str | None = Field(default=None, description="The text of `scriptFrom`.")
    files: dict[str, str] | None = Field(default=None, description="The texts of `filesFrom`, by path.")
    start_of_run: str | None = Field(default=None, description="The text of the start hook.")
    end_of_run: str | None = Field(default=None, description="The text of the end hook.")


class DependencyStatus(Record):
    job_name: str | None = Field(default=None, description="The job that is waited for.")
    task_name: str | None = Field(default=None, description="The task that is waited for.")
    uid: str = Field(description="Its UID.")
    result: Phase | None = Field(default=None, description="How it ended. Unset until it has.")
    outputs: dict[str, str] | None = Field(default=None, description="Its outputs, which become inputs.")
    lost_outputs: list[str] | None = Field(default=None, description="The names of those that it lost.")
    rerun: str | None = Field(default=None, description="Its latest rerun, which stands for it.")


class HeldLock(Record):
    name: str = Field(description="The lock.")
    limit: int = Field(description="The most holders that this job allows it.")


class Callback(Record):
    number: int = Field(description="From 1, so that each is carried out once.")
    action: Literal["trigger", "disable", "enable"] = Field(description="What the hook asked for.")


class JobStatus(Record):
    phase: Phase = Field(default=Phase.PENDING, description="Succeeded, Failed and Cancelled are final.")
    reason: str | None = Field(default=None, description="Why the job ended, is stopping or is waiting, in one word.")
    message: str | None = Field(default=None, description="The same in a sentence.")
    outcome: Reason | None = Field(default=None, description="Why the run ends, from the moment that this is fixed.")
    exit_code: int | None = Field(
        default=None, description="The script's own exit code, or 1 whenever an interrupt or the platform ended it."
    )
    script_exit_code: int | None = Field(
        default=None, description="The script's own exit code (128+n for a signal), for information only."
    )
    outputs: dict[str, str] | None = Field(
        default=None, description="What the latest attempt wrote to `$SHELLJOB_OUTPUT`."
    )
    outputs_lost: int | None = Field(default=None, description="How many outputs were malformed or did not fit.")
    lost_outputs: list[str] | None = Field(
        default=None, description="The names of those that did not fit; `*` if there may be others."
    )
    warning: str | None = Field(default=None, description="What looks like a mistake, but stops nothing.")
    after: list[DependencyStatus] | None = Field(default=None, description="What has been seen of `spec.after`.")
    cycle: list[str] | None = Field(default=None, description="The jobs with which it would wait for ever.")
    awaits_turn: bool | None = Field(default=None, description="Its parent has yet to give it its turn.")
    in_line_since: Time | None = Field(default=None, description="Since when it waits for nothing but its locks.")
    locks: list[HeldLock] | None = Field(default=None, description="The locks that it holds.")
    paused_since: Time | None = Field(default=None, description="It is suspended or in a blackout, and has no pod.")
    paused_seconds: float | None = Field(default=None, description="How long its earlier pauses took together.")
    unreachable_since: Time | None = Field(default=None, description="Since when its node has not answered.")
    late_time: Time | None = Field(default=None, description="When it became late.")
    hooks: HookStatuses = Field(default_factory=HookStatuses, description="The hooks' results.")
    attempt: int = Field(default=0, description="The number of the latest attempt.")
    attempts: list[AttemptStatus] = Field(default_factory=list, description="The last ten attempts.")
    pod: str | None = Field(default=None, description="The latest attempt's pod.")
    failures: int = Field(default=0, description="Counted failures so far.")
    reclaims: int = Field(default=0, description="Reclaims that were requeued uncounted.")
    transients: int = Field(default=0, description="Uncounted failures in a row, which set the delay.")
    begun: bool = Field(default=False, description="A hook or the script may have started, so the end hook is owed.")
    orphaned: bool | None = Field(default=None, description="It was deleted without its pod.")
    next_attempt_time: Time | None = Field(default=None, description="When the delay before a retry ends.")
    blocked_since: Time | None = Field(default=None, description="When `startTimeout` began to count.")
    start_time: Time | None = Field(default=None, description="When the first attempt started.")
    finish_time: Time | None = Field(default=None, description="When the run ended, its end hook included.")
    duration: str | None = Field(default=None, description="From `startTime` to `finishTime`.")
    pinned: Pinned | None = Field(default=None, description="Texts read from ConfigMaps, kept until the run ends.")
    callbacks: list[Callback] | None = Field(
        default=None, description="The last ten requests of hooks to the schedule."
    )
    conditions: list[Condition] = Field(
        default_factory=list,
        description="Finished, Complete, Failed, Suspended, Late, HooksSucceeded, Reconciling and Stalled.",
    )
    observed_generation: int = Field(default=-1, description="The generation of the spec that this status answers.")

    @model_validator(mode="after")
    def _from_format_1(self) -> Self:
        """Format 1 kept these facts only in the fields for display."""
        if self.outcome is None and (self.finish_time or self.phase is Phase.FINISHING):
            self.outcome = Reason(self.reason or "")
            if self.hooks.end_of_run:
                self.hooks.end_of_run.waiting_since, self.blocked_since = self.blocked_since, None
        if self.reason == Interim.ORPHANED and not self.locks:
            self.orphaned = True
        if (record := self.open_attempt) and record.reason:
            record.given_up, record.reason = GivenUp(reason=record.reason, message=record.message or ""), None
        return self

    @property
    def finished(self) -> bool:
        return self.finish_time is not None

    @property
    def result(self) -> Phase | None:
        return Phase(result_of(self.outcome)) if self.outcome and self.finished else None

    @property
    def called_off(self) -> bool:
        """It was cancelled, by a person or for a later run, before anything had begun."""
        return self.outcome in (Reason.CANCELLED, Reason.SUPERSEDED) and not self.begun

    @property
    def end_hook_failed(self) -> bool:
        hook = self.hooks.end_of_run
        return hook is not None and hook.result in (HookResult.FAILED, HookResult.TIMED_OUT, HookResult.NOT_RUN)

    @property
    def is_bad_news(self) -> bool:
        return self.result is Phase.FAILED or self.end_hook_failed or self.outcome is Reason.DEPENDENCY_NOT_MET

    @property
    def pod_in_progress(self) -> str | None:
        if self.outcome:
            hook = self.hooks.end_of_run
            return hook.pod if hook and not hook.result else None
        return self.pod if self.open_attempt else None

    @property
    def open_attempt(self) -> AttemptStatus | None:
        return self.attempts[-1] if self.attempts and self.attempts[-1].finish_time is None else None
