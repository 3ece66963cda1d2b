"""Makes sure that no grant of an earlier leader's can land any more, before this one grants a lock in a namespace.

It lists the namespace's jobs, and writes to each that the earlier leader may have been granting to. A late write to
such a job then fails. This has turns of its own in the queue, so no job waits in it, and it keeps its progress.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from ....api import names
from ....api.base import Json
from ....core.locks import Claimant, Locks
from ....kube.resources import JOBS, ApiError
from ...runtime.cache import name_of
from ...runtime.queue import Key
from ..context import Context

KEY_NAME = "*"  # no job has it
LATE_WRITE_SECONDS = 65  # the API server gives a request up after a minute
# Only the first in line is granted to, but a few may have inherited a place ahead of it since.
_FENCED_PER_LINE = 20
_TURN_SECONDS = 10


@dataclass
class _Fence:
    candidates: list[str] | None = None  # the jobs that are yet to be written to, once they have been listed
    put_off: dict[str, None] = field(default_factory=dict)


class Fences:
    def __init__(self, context: Context, on_read: Callable[[Json], None]) -> None:
        """`on_read` is shown each job with locks that is listed or written to."""
        self._context = context
        self._on_read = on_read
        self._under_way: dict[str, _Fence] = {}
        self._done: set[str] = set()
        context.metrics.show_backlog(self._backlog)

    def is_done(self, namespace: str) -> bool:
        return namespace in self._done

    def has_listed(self, namespace: str) -> bool:
        return self.is_done(namespace) or self._under_way.get(namespace, _Fence()).candidates is not None

    def forget(self, namespace: str) -> None:
        self._done.discard(namespace)

    def puts_off(self, job: Json) -> bool:
        """Begins the fence, if need be. A new job waits it out, as its write would cost that job its place in line."""
        namespace, name = name_of(job)
        if self.is_done(namespace):
            return False
        if namespace not in self._under_way:
            self._under_way[namespace] = _Fence()
            self._context.queue.add(Key(JOBS.kind, namespace, KEY_NAME), urgent=True)
        is_ending = "deletionTimestamp" in job["metadata"] or job["spec"].get("cancel")
        if is_ending or job.get("status", {}).get("observedGeneration", -1) >= 0:
            return False
        self._under_way[namespace].put_off[name] = None
        return True

    async def advance(self, namespace: str) -> bool:
        """Works on the fence for one turn. Returns whether it is done."""
        if not (fence := self._under_way.get(namespace)):
            return True
        clock, began = self._context.clock, self._context.clock()
        # Any late write has landed by then, so a list shows it, however many jobs were left to write to.
        is_too_late = began >= self._context.leading_since() + LATE_WRITE_SECONDS
        if fence.candidates is None or is_too_late:
            candidates = await self._list(namespace)
            fence.candidates = [] if is_too_late else candidates
        while fence.candidates:
            if clock() >= began + _TURN_SECONDS:
                return False
            await self._outdate(namespace, fence.candidates[-1])
            fence.candidates.pop()
        del self._under_way[namespace]
        self._done.add(namespace)
        for job in fence.put_off:
            self._context.wake_job((namespace, job))
        return True

    async def _list(self, namespace: str) -> list[str]:
        stored, candidates = Locks(), set()
        async for page in self._context.client.pages(JOBS, namespace, labelSelector=self._context.jobs.selector):
            for body in (one for one in page["items"] if one["spec"].get("locks")):
                self._on_read(body)
                stored.update(name_of(body)[1], claimant := Claimant.of(body))
                if not claimant and _may_be_granted_to(body):
                    candidates.add(name_of(body)[1])
        candidates |= {one.job for lock in stored.names() for one in stored.line(lock, _FENCED_PER_LINE)}
        return sorted(candidates, reverse=True)

    async def _outdate(self, namespace: str, name: str) -> None:
        target = {"metadata": {"namespace": namespace, "name": name}}
        patch = {"metadata": {"annotations": {names.FENCE_ANNOTATION: self._context.term}}}
        try:
            self._on_read(await self._context.client.patch(JOBS, target, patch))
        except ApiError as error:
            if error.passing or error.about_our_rights:  # otherwise it has gone, or a policy lets nobody write to it
                raise

    def _backlog(self) -> int:
        return sum(len(one.put_off.keys() | set(one.candidates or ())) for one in self._under_way.values())


def _may_be_granted_to(job: Json) -> bool:
    """A grant is written on a version that has our finalizer, so none is on its way to a job without it."""
    is_held = names.JOB_FINALIZER in job["metadata"].get("finalizers", ())
    return is_held and not (job["spec"].get("suspend") or "finishTime" in job.get("status", {}))
