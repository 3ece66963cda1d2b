"""A stored ShellTask: what the operator says of it, and remembers."""

from enum import StrEnum

from pydantic import Field

from . import names
from .base import Record, Time
from .job_status import Phase
from .kind import Kind
from .parent import Parent, ParentStatus
from .resource import Resource
from .task_spec import TaskSpec


class TaskReason(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    RUNNING = "Running"
    SETTLING = "Settling"
    SUSPENDED = "Suspended"
    RESTORED = "Restored"
    CONFIG_MAP_MISSING = "ConfigMapMissing"
    NOT_FOUND = "NotFound"
    INVALID = "Invalid"
    JOB_REFUSED = "JobRefused"


class LastRun(Record):
    revision: str = Field(description="Its revision.")
    shape: str = Field(description="A hash of its job's spec.")
    succeeded: bool = Field(description="Whether it succeeded.")
    message: str | None = Field(default=None, description="What became of it.")


class EarlierOutputs(Record):
    revision: str = Field(description="A revision that has succeeded.")
    outputs: dict[str, str] | None = Field(default=None, description="Its outputs.")
    lost_outputs: list[str] | None = Field(default=None, description="The names of those that are lost.")


class TaskStatus(ParentStatus):
    reason: TaskReason | None = Field(default=None, description="How the current revision stands.")
    revision: str | None = Field(default=None, description="The current revision: a hash of the work.")
    result: Phase | None = Field(default=None, description="The current revision's, once no run is owed or active.")
    outputs: dict[str, str] | None = Field(default=None, description="Those of the latest revision to be Succeeded.")
    lost_outputs: list[str] | None = Field(default=None, description="The names of those that it lost.")
    outputs_revision: str | None = Field(default=None, description="The revision that they are of.")
    earlier_outputs: list[EarlierOutputs] | None = Field(
        default=None, description="Those of other revisions, for a rollback. The values of the last 20 are kept."
    )
    change_time: Time | None = Field(default=None, description="When the spec or a ConfigMap was last seen to change.")
    succeeded: list[str] = Field(default_factory=list, description="The last 100 revisions that have succeeded.")
    last_run: LastRun | None = Field(default=None, description="The last run that began, or failed to.")
    restored: str | None = Field(default=None, description="The revision that it was restored with, and does not run.")


class ShellTask(Parent[TaskSpec, TaskStatus]):
    mark = names.TASK_LABEL
    kind = Kind(
        Resource(names.API_VERSION, "shelltasks", "ShellTask"),
        "stask",
        "Makes one ShellJob for each change of its template.",
        TaskSpec,
        TaskStatus,
        {
            "State": ".status.reason",
            "Revision": ".status.revision",
            "Last-Job": ".status.lastJob",
            "Last-Success": ".status.lastSuccessTime",
        },
        {"Message": ".status.message"},
    )
