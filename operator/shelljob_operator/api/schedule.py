"""The model of a stored ShellCronJob and its status. Its spec is in `schedule_spec`."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from . import names
from .base import StatusModel, Time
from .holiday_spec import HolidayPolicy
from .inputs import HandedOn
from .kind import Kind, Resource
from .parent import Parent, ParentStatus
from .schedule_spec import ScheduleSpec


class ScheduleReason(StrEnum):
    """The values of a schedule's `status.reason`."""

    SCHEDULED = "Scheduled"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    DISABLED = "Disabled"
    INVALID = "Invalid"
    JOB_REFUSED = "JobRefused"
    NOT_FOUND = "NotFound"


DisabledBy = Literal["Failures", "Hook", "Request", "Window"]


class DisabledPeriod(StatusModel):
    """A period for which a schedule is disabled by request."""

    start: Time | None = Field(
        default=None,
        alias="from",
        description="When the period in which the schedule is disabled begins. If unset, the period begins at once.",
    )
    until: Time | None = Field(
        default=None,
        description="When the period in which the schedule is disabled ends. If unset, the period lasts until someone "
        "enables the schedule.",
    )


class SuccessfulRun(StatusModel):
    """A schedule's run that succeeded, with what it hands on to later runs."""

    scheduled_time: Time = Field(description="The scheduled time of the run that succeeded.")
    job: str | None = Field(default=None, description="The name of the run's job.")
    outputs: dict[str, str] | None = Field(default=None, description="The outputs of the run's job, and its inputs.")
    lost_outputs: list[str] | None = Field(
        default=None, description="The names of the job's outputs and inputs that were lost."
    )
    inherited: list[str] | None = Field(
        default=None, description="The names in `outputs` and `lostOutputs` that were the job's inputs."
    )

    @property
    def handed_on(self) -> HandedOn:
        return HandedOn(self.outputs, self.lost_outputs, self.inherited)


class FollowedHistory(StatusModel):
    """How far a follower has read the history of the schedule that it follows."""

    uid: str = Field(description="The UID of the followed schedule.")
    runs_without_job: int = Field(description="That schedule's `runsWithoutJob` when its history was last read.")


class AppliedHolidays(StatusModel):
    """The holidays that a schedule goes by."""

    dates: str = Field(description="The holidays in order, with blanks between them.")
    policy: HolidayPolicy = Field(description="What becomes of a tick on a holiday.")
    kept: dict[str, str] | None = Field(
        default=None,
        description="The days whose ticks had run before an edit moved them, each with the day on which they ran. "
        "They do not run again.",
    )
    has_run_out: bool | None = Field(default=None, alias="runOut", description="True if no holiday is still to come.")


class ScheduleStatus(ParentStatus):
    """The status of a ShellCronJob."""

    reason: ScheduleReason | None = Field(
        default=None, description="What the schedule is doing, or why it starts no runs, in one word."
    )
    timing: str | None = Field(
        default=None,
        description="The schedule's cron line, delay or followed schedule, or `by hand`, as `kubectl get` shows it.",
    )
    next_schedule_time: Time | None = Field(default=None, description="The time of the next tick.")
    next_run_time: Time | None = Field(
        default=None, description="When the next run is due, with holidays, blackouts and jitter taken into account."
    )
    holidays: AppliedHolidays | None = Field(
        default=None, description="The holidays that the schedule goes by, as last read from `spec.holidays`."
    )
    last_schedule_time: Time | None = Field(
        default=None,
        description="The time of the last tick, whether it ran or was dropped. For a schedule with no cron line, the "
        "latest scheduled time of any run but a backfill.",
    )
    dropped_ticks: int = Field(
        default=0,
        description="How many ticks were dropped, for example because a run was active or the tick was too late.",
    )
    disabled_message: str | None = Field(
        alias="disabled", default=None, description="Why the schedule is disabled. Unset while the schedule is enabled."
    )
    disabled_by: DisabledBy | None = Field(
        default=None,
        description="What disabled the schedule: `Failures` in a row, a job's `Hook`, a `Request` with no times, or a "
        "`Window`, which is a period in `pauses`.",
    )
    disabled_periods: list[DisabledPeriod] | None = Field(
        default=None,
        alias="pauses",
        description="The current and future periods for which the schedule is disabled by request.",
    )
    legacy_period: DisabledPeriod | None = Field(
        default=None,
        alias="pause",
        description="A legacy field, which only older operators write: one period for which the schedule is disabled. "
        "The operator moves it to `pauses`.",
    )
    legacy_next_period: DisabledPeriod | None = Field(
        default=None,
        alias="nextPause",
        description="A legacy field, which only older operators write: a second, later period for which the schedule "
        "is disabled. The operator moves it to `pauses`.",
    )
    successes: list[SuccessfulRun] | None = Field(
        default=None,
        description="The last ten successful runs with their outputs and inputs. The jobs that wait for this schedule "
        "get them as inputs, and so do the manual runs and backfills of its followers.",
    )
    success_overdue: bool | None = Field(
        default=None, description="True while no run has succeeded for as long as `expectSuccessEvery` says."
    )
    suspended_since: Time | None = Field(default=None, description="Since when `spec.suspend` has been set.")
    excused_seconds: float | None = Field(
        default=None,
        description="How many seconds since the last success do not count towards `expectSuccessEvery`, because the "
        "schedule was suspended. A suspension is added when it ends.",
    )
    was_off: bool | None = Field(
        default=None,
        description="True while the schedule is suspended or disabled, so that a `delayAfterRun` that runs out "
        "meanwhile starts no run afterwards.",
    )
    delay_time: Time | None = Field(default=None, description="When `delayAfterRun` last ran out.")
    followed: dict[str, str] | None = Field(
        default=None,
        description="The finished jobs of the schedule in `runAfter` that this schedule has already handled, as UIDs "
        "by job name. This keeps a job from being followed twice.",
    )
    followed_history: FollowedHistory | None = Field(
        default=None,
        description="Which of the followed schedule's missed and skipped runs this schedule has already handled.",
    )
    accepted_generation: int | None = Field(
        default=None, description="The last `metadata.generation` whose job template passed a dry run."
    )
    startup_term: str | None = Field(
        alias="startup",
        default=None,
        description="Identifies the leader that last considered `runAtStartup`, so that one leader starts at most one "
        "such run.",
    )

    @model_validator(mode="after")
    def _fill_in_disabled_by(self) -> Self:
        """Derives `disabled_by` from the message in `disabled`, for a status of format 1, which lacks the field."""
        if self.disabled_message and not self.disabled_by:
            self.disabled_by = "Failures" if self.disabled_message.endswith("in a row failed") else "Request"
        return self


class ShellCronJob(Parent[ScheduleSpec, ScheduleStatus]):
    """A schedule, which makes jobs by a cron line, after a delay, after another schedule, or on request."""

    job_label = names.SCHEDULE_LABEL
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
