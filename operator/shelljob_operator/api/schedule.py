"""A stored ShellCronJob: what the operator says of it, and remembers."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from . import names
from .base import Record, Time
from .kind import Kind
from .parent import Parent, ParentStatus
from .resource import Resource
from .schedule_spec import ScheduleSpec


class ScheduleReason(StrEnum):
    SCHEDULED = "Scheduled"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    DISABLED = "Disabled"
    INVALID = "Invalid"
    JOB_REFUSED = "JobRefused"
    NOT_FOUND = "NotFound"


Disabler = Literal["Failures", "Hook", "Request", "Window"]


class Pause(Record):
    start: Time | None = Field(default=None, alias="from", description="When it begins. Unset: at once.")
    until: Time | None = Field(default=None, description="When it ends. Unset: when the schedule is enabled.")


class Success(Record):
    scheduled_time: Time = Field(description="The run's scheduled time.")
    outputs: dict[str, str] | None = Field(default=None, description="Its outputs.")
    lost_outputs: list[str] | None = Field(default=None, description="The names of those that it lost.")


class ScheduleStatus(ParentStatus):
    reason: ScheduleReason | None = Field(
        default=None, description="What the schedule is doing, or why it is not running."
    )
    timing: str | None = Field(default=None, description="The cron line or the delay, for `kubectl get`.")
    next_schedule_time: Time | None = Field(default=None, description="The next tick.")
    next_run_time: Time | None = Field(default=None, description="The next tick, with its jitter.")
    last_schedule_time: Time | None = Field(
        default=None, description="The last tick, run or dropped; with no cron line, the latest run's time."
    )
    dropped_ticks: int = Field(default=0, description="Ticks that were dropped, as blocked or too late.")
    disabled: str | None = Field(default=None, description="Why the schedule is disabled. Unset if it is not.")
    disabled_by: Disabler | None = Field(default=None, description="What disabled it.")
    pauses: list[Pause] | None = Field(default=None, description="The times for which it is, or will be, disabled.")
    pause: Pause | None = Field(default=None, description="One such time, as format 2 kept it. It moves to `pauses`.")
    next_pause: Pause | None = Field(default=None, description="The same for a later one.")
    successes: list[Success] | None = Field(
        default=None, description="The last ten successes, with their outputs, for the schedules that follow it."
    )
    was_off: bool | None = Field(default=None, description="It is suspended or disabled, so no tick is made up.")
    delay_time: Time | None = Field(default=None, description="When `delayAfterRun` last ran out.")
    followed: dict[str, str] | None = Field(
        default=None, description="The UIDs of the other schedule's latest runs, once `runAfter` has taken them in."
    )
    accepted_generation: int | None = Field(default=None, description="The last one whose template passed a dry run.")
    startup: str | None = Field(
        default=None, description="The operator's term in which `runAtStartup` was last weighed."
    )

    @model_validator(mode="after")
    def _from_format_1(self) -> Self:
        if self.disabled and not self.disabled_by:
            self.disabled_by = "Failures" if self.disabled.endswith("in a row failed") else "Request"
        return self


class ShellCronJob(Parent[ScheduleSpec, ScheduleStatus]):
    mark = names.SCHEDULE_LABEL
    kind = Kind(
        Resource(names.API_VERSION, "shellcronjobs", "ShellCronJob"),
        "scj",
        "Makes ShellJobs on a schedule, after a delay, after another schedule, or on request.",
        ScheduleSpec,
        ScheduleStatus,
        {
            "Schedule": ".status.timing",
            "Zone": ".spec.timeZone",
            "State": ".status.reason",
            "Active": ".status.activeCount",
            "Last-Result": ".status.lastResult",
            "Last-Success": ".status.lastSuccessTime",
            "Next-Run": ".status.nextRunTime",
        },
        {"Dropped": ".status.droppedTicks", "Message": ".status.message"},
    )
