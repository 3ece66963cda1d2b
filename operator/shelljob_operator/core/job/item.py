"""How the job of one item obeys its group.

A group never writes to its items. Each item's decision is given the group's present `GroupOrders` instead, so a cancel
or a suspension reaches all running items at once, and cannot be lost halfway.
"""

from dataclasses import replace
from typing import NamedTuple, Self

from shelljob_sidecar.protocol.verdict import Reason

from ...api import facts, names
from ...api.job import ShellJob
from ...api.job_status import JobStatus, Pinned
from ...api.values import Json, seconds_of, time_of
from .attempt import StartRequest
from .item_jobs import SHARED_FILES_ANNOTATION, files_config_map_name


class GroupOrders(NamedTuple):
    """What a group asks of one of its items. The defaults are for an item whose group has gone."""

    is_active: bool = False  # the group lists the item, so the item may run, and must keep its result for the group
    cancel: bool = True
    suspend: bool = False
    outcome: Reason | None = None  # the group's own
    is_unlocked: bool = False
    deletion_time: float | None = None
    is_orphaning: bool = False  # the group is being deleted with `--cascade=orphan`, so an item that runs goes on
    grace: float | None = None
    locks: tuple[tuple[str, int], ...] = ()  # the name and the limit of each lock that the group holds
    pinned: Pinned | None = None  # the script and the hooks that the group has read from ConfigMaps
    files: dict[str, str] | None = None  # they are not copied into each item's job, to spare etcd

    @classmethod
    def of(cls, group: Json | None, item: ShellJob) -> Self:
        """Returns the orders for an item, from the JSON of the job that has its group's name, if there is one."""
        assert item.item
        if not group or group["metadata"]["uid"] != item.item.group_uid or not facts.is_group(group):
            return cls()
        metadata, spec, status = group["metadata"], group["spec"], group.get("status", {})
        # A copy of an item's job has the item's labels too, but not its name.
        is_the_item = item.metadata.name == names.item_job_name(*item.item)
        is_active = is_the_item and item.item.position in status.get("group", {}).get("active", ())
        deletion, pinned = metadata.get("deletionTimestamp"), status.get("pinned", {})
        has_lost_owner = not item.metadata.owner_references
        return cls(
            is_active=is_active,
            cancel=bool(spec.get("cancel")) or not is_active,
            suspend=bool(spec.get("suspend")),
            outcome=Reason(status["outcome"]) if "outcome" in status else None,
            is_unlocked=metadata.get("annotations", {}).get(names.UNLOCK_ANNOTATION) == metadata["uid"],
            deletion_time=time_of(deletion) if deletion else None,
            is_orphaning=bool(deletion) and (has_lost_owner or "orphan" in metadata.get("finalizers", ())),
            grace=seconds_of(spec["graceTimeout"]) if "graceTimeout" in spec else None,
            locks=tuple((lock["name"], lock["limit"]) for lock in status.get("locks", ())),
            pinned=Pinned.model_validate(pinned | {"files": None}),
            files=pinned.get("files", {}) | spec.get("files", {}),
        )


def obeying(job: ShellJob, orders: GroupOrders, *, has_pod: bool) -> ShellJob:
    """Returns an item's job as if its group's cancel, deletion, suspension and the like had been applied to it.

    The group's `totalTimeout` is left to `JobContext.wanted_interrupt`.
    """
    goes_on_as_orphan = orders.is_orphaning and (has_pod or job.status.attempt > 0)
    has_group_ended = orders.outcome not in (None, Reason.SUPERSEDED, Reason.TOTAL_TIMEOUT)
    spec = {
        "cancel": job.spec.cancel or orders.cancel or (has_group_ended and not goes_on_as_orphan),
        "suspend": job.spec.suspend or orders.suspend,
        "grace_timeout": min(job.spec.grace_timeout, job.spec.grace_timeout if orders.grace is None else orders.grace),
    }
    metadata = job.metadata.model_copy(update={"annotations": dict(job.metadata.annotations)})
    if not orders.is_orphaning:
        metadata.deletion_timestamp = metadata.deletion_timestamp or orders.deletion_time
    if orders.is_unlocked:
        metadata.annotations[names.UNLOCK_ANNOTATION] = metadata.uid
    if orders.outcome is Reason.SUPERSEDED:
        metadata.annotations[names.SUPERSEDED_ANNOTATION] = "true"
    return replace(job, metadata=metadata, spec=job.spec.model_copy(update=spec))


def pin_group_texts(job: ShellJob, status: JobStatus, orders: GroupOrders) -> None:
    """Copies the script and the hooks that the group has read from ConfigMaps into a new item's status."""
    if (job.spec.script_from or job.spec.hooks.config_map) and not (status.pinned or status.outcome):
        status.pinned = orders.pinned


def with_group_parts(start: StartRequest, job: ShellJob, orders: GroupOrders) -> StartRequest:
    """Returns the request for an item's pod with its group's files and locks added.

    A finishing pod gets its own copy of the files, as deleting the group may have deleted their ConfigMap.
    """
    assert job.item
    start, digest = replace(start, locks=orders.locks), job.metadata.annotations.get(SHARED_FILES_ANNOTATION)
    if not digest or start.finishing_try:
        return replace(start, plan=start.plan._replace(files=orders.files or {}))
    config_map = files_config_map_name(job.item.group, job.item.group_uid)
    return replace(start, plan=start.plan._replace(shared_files=digest), files_config_map=config_map)
