"""The parts of a job's spec that make it wait before it gets a pod: `after`, `blackouts` and `locks`."""

from typing import Annotated, Literal

from pydantic import Field, StrictInt

from .base import SpecModel
from .validation.cron import BlackoutLine, BlackoutZone
from .validation.durations import BlackoutDuration, Period, cel_is_duration_with_unit, cel_seconds
from .validation.field_types import ObjectName
from .validation.rules import Rule, cel_matches, matches
from .values import DAY, Json

RequiredResult = Literal["Succeeded", "Failed", "Any"]
_NEVER_CLOSES = "never closes, as each window reaches the next; shorten the duration, or suspend the job"

_ANY = r"\s+[*?]"  # a cron field that matches every value
# Patterns for simple cron lines, each with the most seconds between two of its ticks. A blackout that lasts so long
# never closes. For other lines, `core.blackouts` finds that out at run time.
_PERIODS = {
    rf"^\s*[*?]({_ANY}){{4}}\s*$": 60,
    rf"^\s*(@hourly|\S+({_ANY}){{4}})\s*$": 3600,
    rf"^\s*(@daily|@midnight|\S+\s+\S+({_ANY}){{3}})\s*$": DAY,
    rf"^\s*(@weekly|\S+\s+\S+({_ANY}){{2}}\s+[^\s#Ll]+)\s*$": 7 * DAY,
}
_CEL_PERIOD = "".join(f"{cel_matches(line, 'self.schedule')} ? {period} : " for line, period in _PERIODS.items())


class Dependency(SpecModel):
    """An entry of `spec.after`: another job, a task or a schedule's run that must have ended before this job starts."""

    RULES = (
        Rule(
            "set either jobName or taskName or cronJobName, and only one",
            "has(self.cronJobName) ? !has(self.jobName) && !has(self.taskName) : "
            "has(self.jobName) != has(self.taskName)",
            lambda entry: sum(name is not None for name in (entry.job_name, entry.task_name, entry.cron_job_name)) == 1,
        ),
        Rule(
            "cronJobName needs within, such as 12h, and within is only for a cronJobName",
            "has(self.cronJobName) == has(self.within)",
            lambda dependency: (dependency.cron_job_name is None) == (dependency.within is None),
        ),
        Rule(
            "result is for a jobName or cronJobName: a task is always waited for until it has succeeded",
            "!has(self.taskName) || !has(self.result) || self.result == 'Succeeded'",
            lambda dependency: dependency.task_name is None or dependency.result == "Succeeded",
        ),
    )

    job_name: ObjectName | None = Field(
        default=None, description="The name of a ShellJob to wait for. That job need not exist yet."
    )
    task_name: ObjectName | None = Field(
        default=None,
        description="In place of `jobName`: the name of a ShellTask whose current revision must have succeeded.",
    )
    cron_job_name: ObjectName | None = Field(
        default=None,
        description="In place of `jobName`: the name of a ShellCronJob. The job waits for that schedule's latest tick "
        "at or before the job's own scheduled time or, if the schedule has no ticks, for its latest run.",
    )
    within: Period | None = Field(
        default=None,
        description="Required with `cronJobName`: how much older than the job's scheduled time that tick or run may "
        "be, and how long the job waits for it. It needs a unit, as in `12h`.",
    )
    result: RequiredResult = Field(
        default="Succeeded",
        description="The result that the job in `jobName`, or the run of the schedule in `cronJobName`, must end with.",
    )


class Blackout(SpecModel):
    """An entry of `spec.blackouts`: a recurring window of time in which the job starts no attempt."""

    RULES = (
        Rule(
            _NEVER_CLOSES,
            f"!{cel_is_duration_with_unit('self.duration')} || "
            f"{cel_seconds('self.duration')} < ({_CEL_PERIOD}{366 * DAY})",
            lambda blackout: all(
                blackout.duration < period for line, period in _PERIODS.items() if matches(line, blackout.schedule)
            ),
        ),
    )

    schedule: BlackoutLine = Field(
        description="When the blackout begins: a cron line or a macro such as `@daily`, but not `@every`."
    )
    duration: BlackoutDuration = Field(
        description="How long the blackout lasts, with a unit, such as `2h`. At most 365d."
    )
    time_zone: BlackoutZone = Field(
        default="UTC",
        description="The time zone of the blackout's `schedule`, as an IANA name such as `Europe/Berlin`.",
    )


class Lock(SpecModel):
    """An entry of `spec.locks`: a named lock that limits how many jobs of a namespace run at once."""

    name: ObjectName = Field(
        description="The name of the lock. Jobs of one namespace that use the same name share the lock."
    )
    limit: StrictInt = Field(
        default=1,
        ge=1,
        le=1_000_000,
        description="How many jobs may hold the lock at once. If they give different limits, the smallest counts.",
    )


Locks = Annotated[
    list[Lock],
    Field(max_length=32),
    Rule(
        "names a lock twice",
        "self.all(a, self.exists_one(b, a.name == b.name))",
        lambda locks: len({lock.name for lock in locks}) == len(locks),
    ),
]


def with_entry_defaults(job_spec: Json) -> Json:
    """Returns a job's plain spec with the defaults filled into its entries of `after`, `blackouts` and `locks`.

    The API server fills in every other default, but none inside a list: Argo CD would take that for drift.
    """
    lists: dict[str, type[SpecModel]] = {"after": Dependency, "blackouts": Blackout, "locks": Lock}
    return job_spec | {
        name: [_defaults_of(model) | entry for entry in job_spec[name]]
        for name, model in lists.items()
        if name in job_spec
    }


def _defaults_of(model: type[SpecModel]) -> Json:
    optional = (field for field in model.model_fields.values() if not field.is_required())
    return {str(field.alias): field.default for field in optional if field.default is not None}
