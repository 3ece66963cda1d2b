"""The input and the output that the decisions for schedules, tasks and alerts have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Generic, NamedTuple

from ...api.job import ShellJob
from ...api.parent import Run, Status
from ..notices import Notice


class ObservedJobs(NamedTuple):
    """The jobs of one schedule, task or alert (their parent) by name, as the controller found them."""

    # The parent's jobs that are unfinished or still have its finalizer. A job is left out only if it is surely absent.
    own: Mapping[str, ShellJob]
    # The unfinished jobs of a deleted parent that had the same name.
    of_earlier_parent: Mapping[str, ShellJob] = MappingProxyType({})
    refusal: str | None = None  # why the API server refused to create a job in the previous reconcile


@dataclass
class ParentDecision(Generic[Status]):
    """The new status of a schedule, task or alert, and the actions that its controller then takes in this order."""

    status: Status
    notices: list[Notice] = field(default_factory=list)  # recorded as Kubernetes Events
    # To set on the parent, or with None to remove. A restored copy has no status, and reads these instead.
    annotations: dict[str, str | None] = field(default_factory=dict)
    cancel: list[str] = field(default_factory=list)  # the jobs to cancel
    supersede: list[str] = field(default_factory=list)  # the jobs that are to end unless they have started
    remove_finalizer: list[str] = field(default_factory=list)  # the jobs that are to lose the parent's finalizer
    prune: bool = False  # whether to delete the finished jobs beyond the history limits
    create: list[Run] = field(default_factory=list)  # the runs whose jobs are to be created
    wake: float | None = None  # the time at which to decide again, even if nothing changes
