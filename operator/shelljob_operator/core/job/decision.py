"""The input of `decide` besides the job and its pods (`JobFacts`), and its output (`Decision`)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from shelljob_sidecar.protocol.plan_and_control import Control

from ...api.job_status import JobStatus
from ..locks import Locks
from .attempt import StartProblem, StartRequest
from .config_map_texts import ConfigMaps
from .dependencies import DependencyState
from .group_facts import ItemActions, ItemFacts
from .item import GroupOrders


@dataclass(frozen=True)
class JobFacts:
    """All that a decision needs to know besides the job and its pods: ConfigMaps, dependencies, parent and locks."""

    # The ConfigMaps that the job names. They are read only until their texts have been copied into the status.
    config_maps: ConfigMaps = field(default_factory=dict)
    # Why the API server has just refused the job's pod, or why a quota last refused a pod with the same resources.
    refusal: StartProblem | None = None
    # The state of each pending dependency, by its key.
    dependencies: Mapping[str, DependencyState] = field(default_factory=dict)
    # The names of jobs that wait for each other in a circle through `spec.after`, starting with this job.
    cycle: Sequence[str] = ()
    # The job's schedule, task or alert (its parent) lists the job as an active run, which permits the job to start.
    has_parent_permission: bool = True
    # The job's parent lists it as a waiting run. If neither is true, the parent has not yet seen the job.
    is_queued_by_parent: bool = True
    # The place in the locks' queues that the job takes over from a run that it replaces.
    inherited_place: float | None = None
    # The holders and waiters of all locks in the job's namespace.
    locks: Locks = field(default_factory=Locks)
    # No grant that an earlier leader sent can be stored any more, so this leader may grant locks.
    may_grant_locks: bool = True
    # Until this time, a pod whose create request got no answer may still appear.
    late_pod_until: float = 0
    # The job's namespace is being deleted.
    namespace_deleted: bool = False
    # For a group: the state of its items.
    items: ItemFacts = field(default_factory=ItemFacts)
    # For an item's job: what its group asks of it.
    group: GroupOrders | None = None


@dataclass(frozen=True)
class ControlUpdate:
    """A change to a living pod's control annotation, such as a request to stop or a heartbeat."""

    name: str  # the pod's name
    control: Control


@dataclass(frozen=True)
class Decision:
    """The next actions for a job, which the operator or the local driver carries out in the order of the fields."""

    needs_finalizer: bool  # the job must not go away yet
    control_update: ControlUpdate | None
    status: JobStatus
    status_can_wait: bool  # the status need not be written: it only shows the start, and the new pod will soon add more
    items: ItemActions  # for a group: the jobs of its items that are to be created and deleted
    pods_to_delete: tuple[str, ...]  # the names of the pods to delete
    deletion_grace: float  # the seconds that those pods get to stop; once deleted, they hear of no lower grace period
    pods_to_wind_down: tuple[str, ...]  # the pods that keep their finalizer while their remaining containers are ended
    pods_to_release: tuple[str, ...]  # the pods whose finalizer is removed, as the status needs nothing more from them
    start: StartRequest | None  # the pod to create
    waits_for_quota: bool  # the next attempt's pod does not fit a ResourceQuota
    expiry_time: float | None  # when `ttlAfterFinished` runs out, and the job is to be deleted
    wake: float | None  # the time at which to decide again, if no change comes first
