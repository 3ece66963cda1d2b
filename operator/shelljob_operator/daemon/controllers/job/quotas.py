"""Makes the jobs whose pods do not fit a ResourceQuota wait in order of age.

A namespace has one queue for each demand, which is the resources and the priority class that a pod asks for. These
queues are not tied to any one ResourceQuota, and are not the work queue. Only the oldest job of each queue tries to
create its pod, so that a full quota costs few requests however many jobs wait.
"""

import json
from bisect import bisect_left, insort
from dataclasses import dataclass, field
from typing import NamedTuple

from ....api.job import ShellJob
from ....core.job.attempt import StartProblem
from ...runtime.cache import NamespacedName
from ..context import Context

_RETRY_SECONDS = 1  # multiplied by the number of queues in the namespace, which so makes about one try a second


class _Place(NamedTuple):
    """A job's place among the waiting jobs that ask for the same resources. The oldest job sorts first."""

    creation_time: float
    job_name: str


@dataclass
class _QuotaQueue:
    """The jobs of one namespace that ask for the same resources, and wait for a quota to have room."""

    refusal: StartProblem  # the API server's latest refusal of a pod of one of these jobs
    retry_time: float = 0  # when the first job may try again
    places: list[_Place] = field(default_factory=list)  # sorted


def _demand_of(job: ShellJob) -> str:
    """Returns a key that is equal for jobs whose pods ask a quota for the same resources and priority class.

    Each demand has a queue of its own, so that a small job is not held up by a large job that does not fit.
    """
    pod = job.spec.pod.spec
    containers = (*pod.get("containers", []), *pod.get("initContainers", []))
    others = [container.get("resources") for container in containers]
    return json.dumps([job.spec.resources, others, pod.get("resources"), pod.get("priorityClassName")], sort_keys=True)


def _place_of(job: ShellJob) -> _Place:
    return _Place(job.metadata.creation_timestamp, job.metadata.name)


class JobQuotas:
    """The tracker of the jobs that wait for room in a ResourceQuota.

    Among the jobs of a namespace that ask for the same resources, only the oldest may try to create its pod.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._queues: dict[str, dict[str, _QuotaQueue]] = {}  # by namespace, then by demand
        self._waiting: dict[NamespacedName, tuple[str, _Place]] = {}  # each waiting job's demand and place

    def _queue_of(self, job: ShellJob) -> _QuotaQueue | None:
        """Returns the queue of the jobs that ask for the same resources as this job, if any of them is waiting."""
        queues = self._queues.get(job.metadata.namespace)
        return queues.get(_demand_of(job)) if queues else None

    def refusal_for(self, job: ShellJob) -> StartProblem | None:
        """Returns the quota's latest refusal if the job must go on waiting, or None if it may try to create its pod."""
        queue = self._queue_of(job)
        if not queue or (_place_of(job) <= queue.places[0] and self._context.clock() >= queue.retry_time):
            return None
        return queue.refusal

    def record_refusal(self, job: ShellJob, refusal: StartProblem) -> None:
        """Records that a quota has refused the job's pod, and makes the job wait.

        The job joins the queue of the jobs that ask for the same resources, and that queue's next try is delayed.
        """
        queues = self._queues.setdefault(job.metadata.namespace, {})
        queue = queues.setdefault(_demand_of(job), _QuotaQueue(refusal))
        queue.refusal, queue.retry_time = refusal, self._context.clock() + _RETRY_SECONDS * len(queues)
        self.join_queue(job)

    def join_queue(self, job: ShellJob) -> float | None:
        """Adds the job to the queue of the jobs that ask for the same resources and wait for room in a quota.

        Returns the time at which the job may try to create its pod, or None if an older job is ahead. If there is no
        such queue, the job joins none and may try now.
        """
        name, place = (job.metadata.namespace, job.metadata.name), _place_of(job)
        if not (queue := self._queue_of(job)):
            return self._context.clock()
        if name not in self._waiting:
            self._waiting[name] = _demand_of(job), place
            insort(queue.places, place)
        return queue.retry_time if queue.places[0] == place else None

    def leave(self, name: NamespacedName) -> None:
        """Ends the job's wait for room in a quota, if the job is waiting.

        If it was the oldest of the waiting jobs that ask for the same resources, the next oldest is reconciled.
        """
        if name not in self._waiting:
            return
        namespace, _ = name
        demand, place = self._waiting.pop(name)
        queues = self._queues[namespace]
        places = queues[demand].places
        index = bisect_left(places, place)
        del places[index]
        if not places:
            del queues[demand]
        elif index == 0:
            self._context.wake_job((namespace, places[0].job_name))
        if not queues:
            del self._queues[namespace]
