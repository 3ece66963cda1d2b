"""What a controller is, and what each is given."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Protocol

from ...api import names
from ...api.base import Json
from ...api.kind import Kind
from ...kube.client import Client
from ...kube.resources import CONFIG_MAPS, JOBS, PODS
from ..metrics import Metrics
from ..pod_maker import PodMaker
from ..recorder import Recorder
from ..runtime.cache import Cache, Name
from ..runtime.informer import Informer
from ..runtime.queue import Key, Queue


@dataclass
class Context:
    client: Client
    cache: Cache
    informer: Informer
    queue: Queue
    recorder: Recorder
    metrics: Metrics
    pod_maker: PodMaker
    term: str  # changes whenever an operator takes the lead
    # Each says whether it has yet to take in a finished job, which is held until none does.
    readers: list[Callable[[Json], bool]] = field(default_factory=list)
    clock: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        self._leading_since: float | None = None
        self.pods = self.cache.store(PODS, names.HELD_LABEL)
        self.jobs = self.cache.store(JOBS, f"!{names.SETTLED_LABEL}")

    def wake_job(self, name: Name) -> None:
        self.queue.add(Key(JOBS.kind, *name))

    def wake_if_finished(self, name: Name) -> None:
        """For a reader that has taken the job in."""
        if "finishTime" in (self.jobs.get(*name) or {}).get("status", {}):
            self.wake_job(name)

    def leading_since(self) -> float:
        """Returns a time by which this operator had the lead: that of the first call."""
        self._leading_since = self._leading_since or self.clock()
        return self._leading_since

    def config_maps_in(self, namespace: str) -> Callable[[str], Awaitable[Json | None]]:
        return partial(self.client.get, CONFIG_MAPS, namespace)


class Controller(Protocol):
    kind: ClassVar[Kind]

    def __init__(self, context: Context) -> None:
        """Says what it watches, and whom each change wakes."""

    async def reconcile(self, namespace: str, name: str, doubtful: bool) -> float | None:
        """Returns when to run again. It is `doubtful` after a failure, as a write with no answer may have landed."""
