"""An attempt's pod as the decisions see it, and what it is started with."""

from dataclasses import dataclass, field

from shelljob_sidecar.protocol.contract import Control, Plan
from shelljob_sidecar.protocol.verdict import Reason


@dataclass(frozen=True)
class Obstacle:
    """Why something has not started."""

    reason: str
    message: str
    needs_room: bool = False  # it only waits its turn, so `startTimeout` does not count
    missing: bool = False  # something that it needs does not exist
    counts_dead_pods: bool = False  # so removing the job's earlier pods may make the room
    needs_new_pod: bool = False  # the operator's own guess was wrong, so the next pod is built otherwise, uncounted

    @property
    def invalid(self) -> bool:
        """No waiting can help."""
        return self.reason == Reason.INVALID

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


@dataclass(frozen=True)
class Exit:
    """The supervisor has ended, or is known never to start."""

    code: int | None = None
    report: str = ""
    may_have_run: bool = True
    cause: Reason | None = None  # what the platform says it did
    message: str = ""
    time: float | None = None  # when its container ended
    log_tail: str = ""  # of an init container that failed


@dataclass(frozen=True)
class Attempt:
    """One supervisor, as a driver sees it. With a `finishing_try` it runs the end hook alone."""

    name: str
    number: int
    finishing_try: int = 0
    control: Control = field(default_factory=Control)
    placed: bool = True
    obstacle: Obstacle | None = None
    initializing: str | None = None  # an init container of the user's that runs, so that the script cannot
    start_time: float | None = None
    exit: Exit | None = None
    removal_deadline: float | None = None  # it is being removed, and should be gone by then
    unreachable: bool = False
    orphaned: bool = False
    others_run: bool = False  # the supervisor has ended, and other containers of its pod have not


@dataclass(frozen=True)
class Start:
    """Safe only while the job's status is the stored one: the driver must make sure of that."""

    name: str
    number: int
    finishing_try: int
    plan: Plan
    programs: dict[str, str]
    control: Control
    longest_stop: float
