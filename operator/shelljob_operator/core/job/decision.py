"""What a driver tells the job's decision function, and what it gets back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from shelljob_sidecar.protocol.contract import Control

from ...api.job_status import JobStatus
from ..locks import Locks
from ..sources import ConfigMaps
from .attempt import Obstacle, Start
from .dependencies import Sighting


@dataclass(frozen=True)
class Facts:
    """What the driver has found out beyond the job and its pods."""

    config_maps: ConfigMaps = field(default_factory=dict)  # if `sources.must_be_read`
    refusal: Obstacle | None = None  # of its pod just now, or of those ahead of it in line for a quota
    sightings: Mapping[str, Sighting] = field(default_factory=dict)  # of its pending dependencies
    cycle: Sequence[str] = ()  # jobs that wait for each other, starting with this one
    has_turn: bool = True  # its parent lists it as active
    is_queued: bool = True  # or else as waiting; if neither, the parent has yet to see it
    inherited_place: float | None = None  # in line for its locks, from a run that it replaces
    locks: Locks = field(default_factory=Locks)
    may_grant: bool = True  # no grant of an earlier leader's can land any more
    late_pod_until: float = 0  # a pod that was asked for and never answered may appear until then
    namespace_deleted: bool = False


@dataclass(frozen=True)
class Tell:
    name: str
    control: Control


@dataclass(frozen=True)
class Decision:
    """A driver carries out the parts in the order of the fields."""

    hold: bool  # the job may not go away yet
    tell: Tell | None
    status: JobStatus
    status_can_wait: bool  # it only shows the start, and the new pod will soon have more to say
    remove: tuple[str, ...]
    removal_seconds: float  # what those get to stop in: they will not hear that the grace has been lowered
    wind_down: tuple[str, ...]  # attempts that are kept until their other containers have been ended
    release: tuple[str, ...]  # attempts whose result is in the status
    start: Start | None
    waits_for_room: bool  # its next attempt's pod does not fit a quota
    expires: float | None
    wake: float | None
