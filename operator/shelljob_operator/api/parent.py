"""What every kind that makes jobs has in common: its ledger of runs, and the way in which it is read."""

from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, Self, TypeVar, cast

from pydantic import Field

from . import names, stored_spec
from .base import Condition, Json, Metadata, Record, Time, Written
from .job_status import Phase
from .kind import Kind
from .names import Trigger

IncidentEvent = Literal["Missed", "Recovered", "Late"]


class Run(Record):
    trigger: Trigger = Field(description="What asked for the run.")
    scheduled_time: Time = Field(description="The tick, or the time of the request.")
    run_type: int | None = Field(default=None, description="The run type, if not the template's.")
    request: str | None = Field(default=None, description="The value of `run-now` that asked for it.")
    name: str | None = Field(default=None, description="Its ShellJob.")
    created: bool | None = Field(default=None, description="Whether that job has been seen.")
    callbacks: int | None = Field(default=None, description="The number of its last callback that was carried out.")
    inputs: dict[str, str] | None = Field(
        default=None, description="The outputs of the run that it follows, until its job has them."
    )
    lost_inputs: list[str] | None = Field(default=None, description="The names of those that were lost.")
    late: bool | None = Field(default=None, description="A tick that has been reported for its long wait.")
    heals: bool | None = Field(default=None, description="It is a backfill for the latest tick or later.")
    not_before: Time | None = Field(default=None, description="The close of the blackout that it fell in.")
    start_time: Time | None = Field(default=None, description="When it was given its turn.")
    replaced: bool | None = Field(default=None, description="It has been cancelled for a later run.")
    in_line_since: Time | None = Field(default=None, description="The place in line of a run that it replaces.")
    revision: str | None = Field(default=None, description="A task's revision that it runs.")
    shape: str | None = Field(default=None, description="A hash of its job's spec.")


class Incident(Record):
    number: int = Field(description="From 1.")
    event: IncidentEvent = Field(description="The event that alerts report it as.")
    time: Time = Field(description="When it happened.")
    reason: str = Field(description="Why, in one word.")
    message: str = Field(description="The same in a sentence.")
    job: str | None = Field(default=None, description="The job that it concerns.")


class ParentStatus(Record):
    message: str | None = Field(default=None, description="The reason in a sentence.")
    active: list[Run] = Field(default_factory=list, description="The runs that have their turn, and have not finished.")
    active_count: int = Field(default=0, description="How many those are.")
    waiting: list[Run] = Field(default_factory=list, description="The runs that wait for their turn.")
    runs: int = Field(default=0, description="Runs made so far.")
    last_job: str | None = Field(default=None, description="The last job that finished.")
    last_result: Phase | None = Field(default=None, description="Its phase.")
    last_finish_time: Time | None = Field(default=None, description="When it finished.")
    last_success_time: Time | None = Field(default=None, description="When a job last succeeded.")
    failures_in_a_row: int = Field(default=0, description="Failed runs since the last success or enabling.")
    history: list[str] = Field(
        default_factory=list,
        description="The last 50 runs and missed ticks, oldest first: the end, result, reason, job, trigger, "
        "scheduled time, duration, exit code and message of each.",
    )
    incidents: list[Incident] | None = Field(default=None, description="The last ten events that no job stands for.")
    troubled: bool | None = Field(default=None, description="A run has failed or been missed since the last success.")
    stalled: str | None = Field(default=None, description="The stall that has been reported, while it lasts.")
    missing_since: Time | None = Field(default=None, description="Since when something that it names is absent.")
    counted: list[str] | None = Field(
        default=None, description="The jobs that people have made and that have been counted, until they are released."
    )
    refusal: str | None = Field(default=None, description="Why the API server refuses its job, while it does.")
    requests: dict[str, str] = Field(
        default_factory=dict, description="The last value seen of each request annotation."
    )
    conditions: list[Condition] = Field(default_factory=list, description="For `kubectl wait`, Helm and Flux.")
    observed_generation: int = Field(default=-1, description="The generation of the spec that this status answers.")


Spec = TypeVar("Spec", bound=Written)
Status = TypeVar("Status", bound=ParentStatus)


@dataclass(frozen=True)
class Parent(Generic[Spec, Status]):
    kind: ClassVar[Kind]
    mark: ClassVar[str]  # the label, the annotation and the finalizer on its jobs

    metadata: Metadata
    spec: Spec | None
    status: Status
    fault: str | None = None  # why there is no `spec`

    @classmethod
    def load(cls, body: Json) -> Self:
        metadata = Metadata.model_validate(body["metadata"])
        status = cast(Status, cls.kind.status.model_validate(body.get("status") or {}))
        spec, fault, unknown = stored_spec.read(cast(type[Spec], cls.kind.spec), body.get("spec") or {})
        return cls(metadata, None if unknown else spec, status, fault or unknown)

    @property
    def restored(self) -> bool:
        return self.metadata.annotations.get(names.UID_ANNOTATION, self.metadata.uid) != self.metadata.uid

    @property
    def is_new(self) -> bool:
        return self.status.observed_generation < 0

    @property
    def spec_changed(self) -> bool:
        return not self.is_new and self.status.observed_generation != self.metadata.generation
