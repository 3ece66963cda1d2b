"""What a group's decision is told about its items, and what it asks its driver to do with their jobs."""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple, Self

from ...api import facts
from ...api.job import ShellJob
from ...api.job_status import JobStatus, Phase, WaitReason
from ...api.values import Json, time_of
from .attempt import StartProblem


class ItemState(NamedTuple):
    """The state of one item's job. It is read from plain JSON, as a group may have thousands of running items."""

    result: JobStatus | None = None  # the job's status, once the job has finished
    start_time: float | None = None
    phase: str = Phase.PENDING
    reason: str = WaitReason.STARTING
    message: str = ""
    is_late: bool = False
    is_node_silent: bool = False

    @classmethod
    def of(cls, job: Json) -> Self:
        status = job.get("status", {})
        return cls(
            result=JobStatus.model_validate(dict(status)) if facts.is_finished(job) else None,
            start_time=time_of(status["startTime"]) if "startTime" in status else None,
            phase=status.get("phase", Phase.PENDING),
            reason=status.get("reason", WaitReason.STARTING),
            message=status.get("message", ""),
            is_late="lateTime" in status,
            is_node_silent="unreachableSince" in status,
        )

    @property
    def is_out_of_sight(self) -> bool:
        """Returns whether the item's script may be running although the operator cannot see its pod."""
        return self.is_node_silent or self.reason == WaitReason.POD_LOST

    @property
    def is_at_work(self) -> bool:
        """Returns whether the item has a pod that is starting, running or ending, as opposed to waiting for one."""
        has_pod = self.phase in (Phase.RUNNING, Phase.STOPPING, Phase.FINISHING)
        return has_pod or self.reason == WaitReason.STARTING


class ItemFacts(NamedTuple):
    """The state of a group's items, as its driver has found it."""

    # By index, each item in `status.group.active`. An item may be left out only if its job is sure not to exist.
    jobs: Mapping[int, ItemState] = MappingProxyType({})
    deleted: Collection[int] = ()  # the indexes in `status.group.surplus` whose jobs have been deleted
    refusal: StartProblem | None = None  # why the API server refused the last item's job that was requested
    earlier_group: ShellJob | None = None  # the job that the continues annotation names, if it exists


class ItemActions(NamedTuple):
    """The jobs that a group's driver must create and delete, by their indexes, once the group's status is stored."""

    create: tuple[int, ...] = ()
    delete: tuple[int, ...] = ()
