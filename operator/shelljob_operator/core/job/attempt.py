"""The records by which the decisions see a job's pod: its state, its start problem, its exit, and a request for it.

The local driver uses the same records for its supervisor processes.
"""

from dataclasses import dataclass, field

from shelljob_sidecar.protocol.plan_and_control import Control, Plan
from shelljob_sidecar.protocol.verdict import Reason

POD_COUNT_QUOTA = "count/pods="  # in the message of a full quota that counts pods even after they have ended


@dataclass(frozen=True)
class StartProblem:
    """A problem that keeps a pod or a job from being created or started, such as a full quota or a missing image."""

    reason: str  # one CamelCase word, for `status.reason`
    message: str
    # The pod only waits for a node or a quota to have room, so `startTimeout` does not count.
    awaits_capacity: bool = False
    is_object_missing: bool = False  # an object that the pod needs, such as a Secret, does not exist
    # The full quota counts ended pods, so deleting the job's earlier pods may help.
    quota_counts_ended_pods: bool = False
    needs_new_pod: bool = False  # the node cannot mount the runtime as an image volume, so an uncounted pod copies it

    @property
    def is_invalid(self) -> bool:
        """Returns whether the problem is a mistake in the spec, which no waiting can mend."""
        return self.reason == Reason.INVALID

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


@dataclass(frozen=True)
class Exit:
    """What is known of a pod whose supervisor has ended, or is certain never to start."""

    code: int | None = None  # the exit code of the supervisor's container
    report: str = ""  # the supervisor's report, not yet parsed
    may_have_run: bool = True  # False only if the supervisor is certain not to have started
    cause: Reason | None = None  # why the pod ended according to Kubernetes, as after an eviction or an OOM kill
    message: str = ""  # the cause in a sentence
    time: float | None = None  # when the container ended
    log_tail: str = ""  # the last lines of an init container that failed
    log_end: str = ""  # the last lines of the log, if `group_lists.awaits_log` says that they hold a group's list
    log_error: str = ""  # why those lines could not be read
    is_code_lost: bool = False  # the node restarted, and the container runtime made up the exit code


@dataclass(frozen=True)
class Attempt:
    """The present state of one pod of a job: an attempt, or a finishing pod that runs only the end hook."""

    name: str  # the pod's name
    number: int  # the attempt's number, from 1; a finishing pod has the number of the last attempt
    finishing_try: int = 0  # the finishing pod's number, from 1; 0 for an attempt
    control: Control = field(default_factory=Control)  # the last stop request, grace and heartbeat sent to the pod
    is_scheduled: bool = True  # the scheduler has given the pod a node
    start_problem: StartProblem | None = None  # why the pod cannot start
    # The name of a user's init container that is running, which holds up the script.
    running_init_container: str | None = None
    start_time: float | None = None  # when the supervisor's container started
    exit: Exit | None = None
    deletion_deadline: float | None = None  # the pod's deletionTimestamp: it is being deleted, and should end by then
    unreachable: bool = False  # the pod's node does not answer
    orphaned: bool = False  # the pod has lost its owner reference
    other_containers_run: bool = False  # the supervisor has ended, but other containers of the pod have not


@dataclass(frozen=True)
class StartRequest:
    """A request to create a job's next pod, with the settings and scripts that the pod's supervisor is given.

    The driver must first make sure that the job's status is the stored one: a stale status could repeat an attempt.
    """

    name: str  # the pod's name
    number: int  # as in `Attempt`
    finishing_try: int  # as in `Attempt`
    plan: Plan  # the job's settings for the supervisor, which never change
    programs: dict[str, str]  # the texts of the script, the hooks, the handler and the kill script, by file name
    control: Control  # the settings that the operator can change later, such as the grace period
    longest_stop: float  # the most seconds from an interrupt to the supervisor's exit
    files_config_map: str | None = None  # for an item: the ConfigMap that has its group's files, if there is one
    locks: tuple[tuple[str, int], ...] = ()  # for an item: the name and the limit of each lock that its group holds
