"""The model of a ShellRequest, which asks a schedule for one run."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, WithJsonSchema

from . import names
from .base import Condition, SpecModel, StatusModel
from .kind import Kind, Resource
from .parameter_spec import ParameterValue
from .parameters import LONGEST_NAME, MOST_PARAMETERS
from .validation.field_types import Map, ObjectName
from .validation.rules import Rule

_Values = Annotated[
    Map[ParameterValue],
    Field(max_length=MOST_PARAMETERS),
    Rule(
        f"a parameter's name has at most {LONGEST_NAME} characters",
        f"self.all(name, name.size() <= {LONGEST_NAME})",
        lambda values: all(len(name) <= LONGEST_NAME for name in values),
    ),
]
_TimeText = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time", "maxLength": 40})]


class RequestSpec(SpecModel):
    """The spec of a ShellRequest."""

    RULES = (Rule("a request cannot change: make a new one", "self == oldSelf", lambda _: True),)

    cron_job_name: ObjectName = Field(
        description="The ShellCronJob to run, in the same namespace. It must have `selfService`."
    )
    parameters: _Values | None = Field(default=None, description="The values of the schedule's parameters, by name.")
    scheduled_time: _TimeText | None = Field(
        default=None, description="A past time, which makes the run a backfill. Default: a manual run for the present."
    )
    requested_by: Annotated[str, Field(max_length=253, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")] | None = Field(
        default=None,
        description="Who asks, as `kubectl auth whoami` prints it. The chart's admission policy requires this name, "
        "and refuses any other.",
    )


class RequestReason(StrEnum):
    """The values of a request's `status.reason`. Only an accepted request has a job."""

    ACCEPTED = "Accepted"
    RESTORED = "Restored"
    NOT_FOUND = "NotFound"
    NOT_SELF_SERVICE = "NotSelfService"
    INVALID = "Invalid"
    SUSPENDED = "Suspended"
    DISABLED = "Disabled"
    TOO_MANY = "TooManyRequests"
    JOB_REFUSED = "JobRefused"


class RequestStatus(StatusModel):
    """The status of a ShellRequest, which is written once."""

    reason: RequestReason | None = Field(default=None, description="`Accepted`, or why there is no run, in one word.")
    message: str | None = Field(default=None, description="An explanation of `reason`, in a sentence.")
    job: str | None = Field(default=None, description="The name of the run's ShellJob, which has the run's result.")
    job_uid: str | None = Field(
        default=None, description="The UID of that job. The schedule lets no other job start for this request."
    )
    requester: str | None = Field(
        default=None,
        description="For an accepted request, `requestedBy`. It is marked `(unverified)` unless an admission policy "
        "holds that field to the caller's name.",
    )
    conditions: list[Condition] = Field(
        default_factory=list, description="`Ready` if nothing is left to do, and `Stalled` if the request is refused."
    )
    observed_generation: int = Field(
        default=-1, description="The `metadata.generation` that this status was written for."
    )


KIND = Kind(
    Resource(names.API_VERSION, "shellrequests", "ShellRequest"),
    "sreq",
    "Asks a ShellCronJob that has selfService for one run.",
    RequestSpec,
    RequestStatus,
    {"Schedule": ".spec.cronJobName", "State": ".status.reason", "Job": ".status.job", "By": ".status.requester"},
    {"Message": ".status.message"},
)
