"""The model of a stored ShellTask and its status. Its spec is in `task_spec`."""

from enum import StrEnum

from pydantic import Field

from . import names
from .base import StatusModel, Time
from .job_status import Phase
from .kind import Kind, Resource
from .parent import Parent, ParentStatus
from .task_spec import TaskSpec


class TaskReason(StrEnum):
    """The values of a task's `status.reason`."""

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


class LastRun(StatusModel):
    """The revision and the result of a task's last run."""

    revision: str = Field(description="The revision that the run carried out.")
    spec_hash: str = Field(
        alias="shape",
        description="A hash of the spec of the run's job. A failed revision runs again when this hash changes.",
    )
    succeeded: bool = Field(description="True if the run succeeded.")
    message: str | None = Field(default=None, description="The name of the run's job, and how that job ended.")
    group: str | None = Field(
        default=None, description="The run's job, as `NAME,UID`, if it is a group that failed after it had its list."
    )


class EarlierOutputs(StatusModel):
    """The outputs of a task's earlier revision, kept for a rollback to that revision."""

    revision: str = Field(description="A revision that has succeeded.")
    outputs: dict[str, str] | None = Field(default=None, description="The outputs of the revision's successful run.")
    lost_outputs: list[str] | None = Field(
        default=None, description="The names of the revision's outputs that were lost or are not kept."
    )
    inputs: dict[str, str] | None = Field(default=None, description="The inputs of the revision's successful run.")
    lost_inputs: list[str] | None = Field(default=None, description="The names of that run's inputs that were lost.")


class TaskStatus(ParentStatus):
    """The status of a ShellTask."""

    reason: TaskReason | None = Field(
        default=None, description="The state of the task's current revision, in one word."
    )
    revision: str | None = Field(
        default=None,
        description="The current revision: a hash of the work that the job template describes, such as its image, "
        "script, files and environment.",
    )
    result: Phase | None = Field(
        default=None, description="The result of the current revision. Unset while a run is active or still to come."
    )
    outputs: dict[str, str] | None = Field(
        default=None, description="The outputs of the revision in `outputsRevision`."
    )
    lost_outputs: list[str] | None = Field(
        default=None, description="The names of the outputs of the revision in `outputsRevision` that were lost."
    )
    inputs: dict[str, str] | None = Field(
        default=None, description="The inputs of the run that wrote `outputs`, which are handed on with them."
    )
    lost_inputs: list[str] | None = Field(default=None, description="The names of that run's inputs that were lost.")
    outputs_revision: str | None = Field(
        default=None,
        description="The revision that `outputs` belongs to: the last revision to succeed, or a revision that had "
        "succeeded and was rolled back to.",
    )
    earlier_outputs: list[EarlierOutputs] | None = Field(
        default=None,
        description="The outputs of the other revisions that have succeeded, kept for a rollback. Only the last 20 "
        "entries keep their values.",
    )
    change_time: Time | None = Field(
        default=None, description="When the operator last saw a change of the task's spec or revision."
    )
    succeeded: list[str] = Field(default_factory=list, description="The last 100 revisions that have succeeded.")
    last_run: LastRun | None = Field(
        default=None,
        description="The last run that has ended, not counting runs that were cancelled before they started.",
    )
    restored: str | None = Field(
        default=None,
        description="The revision that the task had when it was restored from a backup. That revision may have run "
        "already, so it runs only on request.",
    )


class ShellTask(Parent[TaskSpec, TaskStatus]):
    """A task, which makes one job for each revision of its job template."""

    job_label = names.TASK_LABEL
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
