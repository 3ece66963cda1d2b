"""The ShellCronJob: what users write, and what the operator says and remembers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, ValidationError, model_validator

from .base import Condition, Duration, Json, Metadata, PositiveDuration, Record, Time, Written, explain, rules, written
from .job_spec import Count, JobSpec, Labelling
from .job_status import Phase

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
FIVE_FIELDS = (
    "must have five fields (minute, hour, day of month, month, day of week) or be one of "
    f"{', '.join(MACROS)}; the zone goes in timeZone"
)
_CRON_SHAPE = rf"^\\s*({'|'.join(MACROS)}|[-0-9*,/]+(\\s+[-0-9A-Za-z*,/#?]+){{4}})\\s*$"
_ONE_CLOCK = "set either schedule or delayAfterRun, not both"

CronLine = Annotated[
    str, Field(max_length=1000, json_schema_extra=rules((f"self.matches('{_CRON_SHAPE}')", FIVE_FIELDS)))
]
Trigger = Literal["Schedule", "Startup", "Manual"]


class JobTemplate(Written):
    metadata: Labelling = Field(default_factory=Labelling, description="Labels and annotations for each job.")
    spec: JobSpec = Field(description="A ShellJob's spec.")


class ScheduleSpec(Written):
    model_config = ConfigDict(json_schema_extra=rules(("has(self.schedule) != has(self.delayAfterRun)", _ONE_CLOCK)))

    schedule: CronLine | None = Field(default=None, description="Five cron fields, or a macro such as `@daily`.")
    delay_after_run: PositiveDuration | None = Field(
        default=None, description="In place of `schedule`: the time from the end of a run to the next start."
    )
    time_zone: str = Field(default="UTC", max_length=64, description="An IANA name, such as `Europe/Berlin`.")
    run_at_startup: Literal["Never", "OnCreate", "OnOperatorStart"] = Field(
        default="Never",
        description="`OnCreate` runs once at creation. `OnOperatorStart` also runs when an operator takes the lead.",
    )
    concurrency_policy: Literal["Forbid", "Allow", "Replace", "Queue"] = Field(
        default="Forbid",
        description="When a run is active: `Forbid` drops the tick, `Allow` starts another, `Replace` cancels the run "
        "and waits for its end, `Queue` keeps one run waiting.",
    )
    starting_deadline: PositiveDuration | None = Field(
        default=None, description="At most one missed run is made up, and only this late. Default: any lateness."
    )
    jitter: Duration = Field(
        default=written("0s"), description="Each run starts later by up to this much, always the same for one schedule."
    )
    suspend: StrictBool = Field(default=False, description="Start no runs but manual ones. Running ones go on.")
    disable_after_failures: Count = Field(
        default=0, description="So many failed runs in a row disable the schedule; 0 never does."
    )
    successful_jobs_history_limit: Count = Field(default=3, description="How many succeeded jobs to keep.")
    failed_jobs_history_limit: Count = Field(default=3, description="How many failed or cancelled jobs to keep.")
    job_template: JobTemplate = Field(description="The job that each run makes.")

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if (self.schedule is None) == (self.delay_after_run is None):
            raise ValueError(_ONE_CLOCK)
        return self


class ScheduleReason(StrEnum):
    SCHEDULED = "Scheduled"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    DISABLED = "Disabled"
    INVALID = "Invalid"
    JOB_REFUSED = "JobRefused"


class Run(Record):
    trigger: Trigger = Field(description="What asked for the run.")
    scheduled_time: Time = Field(description="The tick, or the time of the request.")
    run_type: int | None = Field(default=None, description="The run type, if not the template's.")
    request: str | None = Field(default=None, description="The value of `run-now` that asked for it.")
    name: str | None = Field(default=None, description="Its ShellJob.")
    created: bool | None = Field(default=None, description="Whether that job has been seen.")
    callbacks: int | None = Field(default=None, description="The number of its last callback that was carried out.")


class ScheduleStatus(Record):
    reason: ScheduleReason | None = Field(
        default=None, description="What the schedule is doing, or why it is not running."
    )
    message: str | None = Field(default=None, description="The same in a sentence.")
    timing: str | None = Field(default=None, description="The cron line or the delay, for `kubectl get`.")
    active: list[Run] = Field(default_factory=list, description="The runs that have not finished.")
    active_count: int = Field(default=0, description="How many those are.")
    waiting: list[Run] = Field(default_factory=list, description="The runs that wait for the active ones to end.")
    runs: int = Field(default=0, description="Runs started so far.")
    next_schedule_time: Time | None = Field(default=None, description="The next tick.")
    next_run_time: Time | None = Field(default=None, description="The next tick, with its jitter.")
    last_schedule_time: Time | None = Field(default=None, description="The last tick, run or dropped.")
    last_job: str | None = Field(default=None, description="The last job that finished.")
    last_result: Phase | None = Field(default=None, description="Its phase.")
    last_finish_time: Time | None = Field(default=None, description="When it finished.")
    last_success_time: Time | None = Field(default=None, description="When a job last succeeded.")
    failures_in_a_row: int = Field(default=0, description="Failed runs since the last success or enabling.")
    dropped_ticks: int = Field(default=0, description="Ticks that were dropped, as blocked or too late.")
    disabled: str | None = Field(default=None, description="Why the schedule is disabled. Unset if it is not.")
    requests: dict[str, str] = Field(
        default_factory=dict, description="The last value seen of each request annotation."
    )
    startup: str | None = Field(
        default=None, description="The operator's term in which `runAtStartup` was last weighed."
    )
    conditions: list[Condition] = Field(default_factory=list, description="Ready and Stalled.")
    observed_generation: int = Field(default=-1, description="The generation of the spec that this status answers.")


@dataclass(frozen=True)
class ShellCronJob:
    metadata: Metadata
    spec: ScheduleSpec | None
    status: ScheduleStatus
    fault: str | None = None  # why there is no `spec`

    @classmethod
    def load(cls, body: Json) -> Self:
        metadata = Metadata.model_validate(body["metadata"])
        status = ScheduleStatus.model_validate(body.get("status") or {})
        try:
            return cls(metadata, ScheduleSpec.model_validate(body.get("spec") or {}, extra="ignore"), status)
        except ValidationError as error:
            return cls(metadata, None, status, explain(error, "spec"))
