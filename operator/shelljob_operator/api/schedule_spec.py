"""The spec of a ShellCronJob (a schedule): the fields that users write."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from . import facts
from .base import SpecModel
from .gate_spec import RequiredResult
from .holiday_spec import Holidays
from .parameter_spec import Parameter
from .parameters import MOST_PARAMETERS
from .template_spec import JobTemplate
from .validation.cron import ScheduleLine, ScheduleZone
from .validation.durations import Duration, Period, PositiveDuration, default_duration
from .validation.field_types import Count, ObjectName
from .validation.rules import Rule, cel_count

_Parameters = Annotated[
    list[Parameter],
    Field(max_length=MOST_PARAMETERS),
    Rule(
        "two parameters have the same name",
        "self.all(one, self.exists_one(other, other.name == one.name))",
        lambda parameters: len({parameter.name for parameter in parameters}) == len(parameters),
    ),
]


class RunAfter(SpecModel):
    """The `spec.runAfter` of a schedule: another schedule, each of whose runs starts a run of this schedule."""

    cron_job_name: ObjectName = Field(description="The name of the ShellCronJob to follow, in the same namespace.")
    result: RequiredResult = Field(
        default="Succeeded",
        description="The result that a run of the followed schedule must have, to start a run of this schedule.",
    )


class ScheduleSpec(SpecModel):
    """The spec of a ShellCronJob, which makes jobs by a cron line, after a delay, or after another schedule's runs."""

    RULES = (
        Rule(
            "set either schedule or delayAfterRun or runAfter, and only one",
            f"{cel_count('has(self.schedule)', 'has(self.delayAfterRun)', 'has(self.runAfter)')} <= 1",
            lambda spec: (
                sum(timing is not None for timing in (spec.schedule, spec.delay_after_run, spec.run_after)) <= 1
            ),
        ),
        Rule(
            "holidays need a cron line in schedule, other than @every",
            "!has(self.holidays) || (has(self.schedule) && !self.schedule.contains('@every'))",
            lambda spec: not spec.holidays or (spec.schedule and not spec.is_interval),
        ),
        Rule(
            "under selfService, each parameter of type string needs enum or pattern",
            "!has(self.selfService) || !self.selfService || !has(self.parameters) || "
            "self.parameters.all(p, has(p.enum) || has(p.pattern) || (has(p.type) && p.type != 'string'))",
            lambda spec: not (spec.self_service and any(one.takes_any_text for one in spec.parameters or ())),
        ),
        Rule(
            "each parameter needs a default, as this schedule starts runs by itself",
            "!has(self.parameters) || self.parameters.all(p, has(p.default)) || "
            "!(has(self.schedule) || has(self.delayAfterRun) || has(self.runAfter) || self.runAtStartup != 'Never')",
            lambda spec: (
                not spec.required_parameters
                or facts.runs_by_hand_only(spec.model_dump(by_alias=True, exclude_none=True, exclude={"job_template"}))
            ),
        ),
    )

    schedule: ScheduleLine | None = Field(
        default=None,
        description="When to run, as in a CronJob: five cron fields, a macro such as `@daily`, or `@every 90m`.",
    )
    delay_after_run: PositiveDuration | None = Field(
        default=None, description="In place of `schedule`: the time from the end of one run to the start of the next."
    )
    run_after: RunAfter | None = Field(
        default=None,
        description="In place of `schedule` or `delayAfterRun`: run once after each run of another schedule. With none "
        "of the three, runs are started only by hand or by `runAtStartup`.",
    )
    time_zone: ScheduleZone = Field(
        default="UTC",
        description="The time zone of `schedule`, `holidays` and the runs' dates, as an IANA name such as "
        "`Europe/Berlin`. A follower that leaves it at `UTC` takes its dates from the schedule that it follows.",
    )
    holidays: Holidays | None = Field(
        default=None, description="The dates on which the ticks of `schedule` are skipped, or moved to another day."
    )
    parameters: _Parameters | None = Field(
        default=None, description="The variables that whoever starts a run may set, as with `shelljob trigger -p`."
    )
    self_service: StrictBool | None = Field(
        default=None, description="If true, anyone who may create a ShellRequest in the namespace can start a run."
    )
    run_at_startup: Literal["Never", "OnCreate", "OnOperatorStart"] = Field(
        default="Never",
        description="Whether to make an extra run at startup. `OnCreate` runs once when the schedule is created. "
        "`OnOperatorStart` also runs each time that an operator becomes the leader.",
    )
    concurrency_policy: Literal["Forbid", "Allow", "Replace", "Queue"] = Field(
        default="Forbid",
        description="What happens when a run is due while another is active: `Forbid` drops the new run, `Allow` "
        "starts it, `Replace` cancels the active run and waits for its end, and `Queue` keeps one run "
        "waiting.",
    )
    starting_deadline: PositiveDuration | None = Field(
        default=None,
        description="How late a missed run may still start. At most one missed run is made up. Default: no limit.",
    )
    jitter: Duration = Field(
        default=default_duration("0s"),
        description="The most by which each run is delayed, to spread load. The delay is always the same for one "
        "schedule.",
    )
    suspend: StrictBool = Field(
        default=False,
        description="While true, the schedule starts only manual runs. Jobs that are already running go on.",
    )
    disable_after_failures: Count = Field(
        default=0, description="How many failed runs in a row disable the schedule. With 0, failures never disable it."
    )
    expect_success_every: Period | None = Field(
        default=None,
        description="Report `Missed` to alerts when no run has succeeded for this long, whatever the cause. Time under "
        "`suspend` does not count, nor do holidays. It needs a unit, as in `26h`. Default: never.",
    )
    successful_jobs_history_limit: Count = Field(
        default=3, description="How many of the schedule's succeeded jobs to keep."
    )
    failed_jobs_history_limit: Count = Field(
        default=3, description="How many of the schedule's failed or cancelled jobs to keep."
    )
    job_template: JobTemplate = Field(description="The job to create for each run.")

    @model_validator(mode="after")
    def _check_parameters_against_env(self) -> Self:
        """Refuses a parameter that the template's `env` sets too. CEL cannot afford this, as `env` has no bounds."""
        in_env = [entry.get("name") for entry in self.job_template.spec.env or ()]
        if name := next((parameter.name for parameter in self.parameters or () if parameter.name in in_env), None):
            raise ValueError(f"the parameter {name} is also in jobTemplate.spec.env; remove it from one of them")
        return self

    @property
    def is_interval(self) -> bool:
        """Returns whether the cron line is an `@every` line."""
        return "@every" in (self.schedule or "")

    @property
    def required_parameters(self) -> list[str]:
        """Returns the names of the parameters that have no default."""
        return [parameter.name for parameter in self.parameters or () if parameter.default is None]
