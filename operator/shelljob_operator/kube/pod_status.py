"""Reads a pod's status as an attempt: whether it has started, what keeps it from starting, and which locks it holds.

`pod_exit` reads how the pod ended.
"""

import re
from typing import NamedTuple

from shelljob_sidecar.protocol.plan_and_control import Control
from shelljob_sidecar.protocol.report import as_one_line

from ..api import names
from ..api.values import Json, time_of
from ..core.job.attempt import Attempt, StartProblem
from ..core.locks import Claimant
from . import pod_exit, supervisor_volume
from .pod_fields import condition, has_node, is_being_deleted, is_native_sidecar, job_container_status, lacks_sandbox
from .pod_supervisor import CONTROL_ANNOTATION, INBOX_VOLUME, STATE_VOLUME

_OUR_VOLUMES = (supervisor_volume.VOLUME, INBOX_VOLUME, STATE_VOLUME)
_NORMAL_WAIT_REASONS = ("ContainerCreating", "PodInitializing")
# Only these kinds count as missing. A CSI driver is "not found" for a moment on a new node, and an image is "not found"
# only by its registry. An example of a match is `secret "db" not found`.
_MISSING_OBJECT = re.compile(
    r'\b(secret|configmap|persistentvolumeclaim|serviceaccount)s? "[^"]*" not found', re.IGNORECASE
)
# The end of a pod's name: `-2` for the second attempt, or `-end-1` for the first finishing pod.
_POD_NAME_SUFFIX = re.compile(r"-(?P<finishing>end-)?(?P<count>[0-9]{1,9})$")  # as `names.pod_name` makes it
# A lock's name and limit in a pod's annotation, such as `database=1`.
_LOCK_AND_LIMIT = re.compile(r"([-.a-z0-9]+)=([1-9][0-9]{0,6})")
_LONGEST_LOCKS_ANNOTATION = 10_000  # anyone who may edit the pod can make the annotation longer
# The reasons of the Events that keep a pod from starting. Other warnings, such as DNSConfigForming or
# VolumePermissionChangeInProgress, come with a pod that goes on to start.
BLOCKING_WARNINGS = (
    "FailedAttachVolume",
    "FailedMount",
    "FailedMapVolume",
    "FailedPrepareDynamicResources",
    "FailedCreatePodContainer",
    "FailedCreatePodSandBox",
    "NetworkNotReady",
)


def read_attempt(pod: Json, warning: Json | None = None) -> Attempt:
    """Returns the state of a job's pod in the form that the job's decisions take: an `Attempt`.

    `warning` is the pod's latest Event with a reason in `BLOCKING_WARNINGS`. The caller looks for such an Event only
    while the pod is waiting for its sandbox.
    """
    metadata, exit, ready = pod["metadata"], pod_exit.read_exit(pod), condition(pod, "Ready")
    start_time = _start_time(pod)
    numbers = _pod_numbers(metadata)
    return Attempt(
        name=metadata["name"],
        number=numbers.attempt,
        finishing_try=numbers.finishing_try,
        control=Control.loads(metadata.get("annotations", {}).get(CONTROL_ANNOTATION, "")),
        is_scheduled=has_node(pod),
        start_problem=None if start_time or exit else _why_not_started(pod, warning),
        running_init_container=_running_init_container(pod),
        start_time=start_time if not exit or exit.may_have_run else None,
        exit=exit,
        deletion_deadline=time_of(metadata["deletionTimestamp"]) if is_being_deleted(pod) else None,
        # The kubelet always gives a reason for a pod that is not ready. The node controller gives none.
        unreachable=ready.get("status") == "False" and not ready.get("reason"),
        orphaned=not metadata.get("ownerReferences"),
        other_containers_run=exit is not None and pod_exit.has_other_running_containers(pod),
    )


def as_lock_holder(pod: Json) -> Claimant | None:
    """Returns the pod as a holder of its job's locks, or None if the pod has no locks or can run nothing more.

    The locks are read from the pod's own annotation, as a pod may outlive its job.
    """
    annotation = pod["metadata"].get("annotations", {}).get(names.LOCKS_ANNOTATION, "")
    limits = {name: int(limit) for name, limit in _LOCK_AND_LIMIT.findall(annotation[:_LONGEST_LOCKS_ANNOTATION])}
    if not limits or (pod_exit.read_exit(pod) and not pod_exit.has_other_running_containers(pod)):
        return None
    return Claimant(f"pod/{pod['metadata']['name']}", limits, holds=True, queue_place=None)


def image_volume_error(pod: Json, warning: Json | None = None) -> str | None:
    """Returns the error message if the pod cannot start because of an image volume that the operator chose to try.

    `warning` is the pod's latest Event with a reason in `BLOCKING_WARNINGS`, if any.
    """
    if pod_exit.failed_on_image_volume(pod):
        return as_one_line(job_container_status(pod)["state"]["terminated"]["message"])
    problem = _why_not_started(pod, warning)
    return problem.message if problem and problem.needs_new_pod else None


def is_waiting_for_sandbox(pod: Json) -> bool:
    """Returns whether the pod is pending on a node that has not yet set up the pod's sandbox.

    If a volume or the network is the cause, the pod's status does not say so. Only the pod's Events do.
    """
    return pod.get("status", {}).get("phase") == "Pending" and not is_being_deleted(pod) and lacks_sandbox(pod)


def has_user_volumes(pod: Json) -> bool:
    """Returns whether the pod has a volume other than ShellJob's own and the service account token's."""
    volumes = [volume["name"] for volume in pod["spec"].get("volumes", [])]
    return any(name not in _OUR_VOLUMES and not name.startswith("kube-api-access") for name in volumes)


class _PodNumbers(NamedTuple):
    """The numbers that identify a pod within its job. A number that is unknown or does not apply is 0."""

    attempt: int
    finishing_try: int


def _pod_numbers(metadata: Json) -> _PodNumbers:
    """Returns the number of the pod's attempt and, for a finishing pod, the number of its try.

    The numbers come from the pod's name, which nobody can change. A finishing pod's name does not say which attempt the
    pod follows, so that number comes from a label.
    """
    suffix = _POD_NAME_SUFFIX.search(metadata["name"])
    if not suffix:
        return _PodNumbers(0, 0)
    if not suffix["finishing"]:
        return _PodNumbers(int(suffix["count"]), 0)
    label = metadata.get("labels", {}).get(names.ATTEMPT_LABEL, "")
    return _PodNumbers(int(label) if re.fullmatch("[0-9]{1,9}", label) else 0, int(suffix["count"]))


def _start_time(pod: Json) -> float | None:
    """Returns the time at which the job's container started, in Unix seconds, or None if it has not."""
    status, container = pod.get("status", {}), job_container_status(pod)
    state = container.get("state", {})
    started_at = (state.get("running") or state.get("terminated") or {}).get("startedAt")
    if not container and status.get("phase") == "Running":  # a restarted kubelet refused the pod, and is yet to kill it
        started_at = status.get("startTime")
    if not started_at:
        return None
    return time_of(started_at) or None  # a failed start is reported with the time 0


def _running_init_container(pod: Json) -> str | None:
    """Returns the name of the user's init container that is running now and so delays the script, if there is one."""
    statuses = pod.get("status", {}).get("initContainerStatuses", [])
    running = {status["name"] for status in statuses if "running" in status.get("state", {})}
    running.discard(supervisor_volume.INIT_CONTAINER)
    for container in pod["spec"].get("initContainers", []):
        if container["name"] in running and not is_native_sidecar(container):
            return str(container["name"])
    return None


def _why_not_started(pod: Json, warning: Json | None) -> StartProblem | None:
    """Returns the problem that keeps the pod from starting, or None if the pod is starting normally.

    The problem comes from the scheduler's condition, a waiting container or the Event `warning`, in that order.
    """
    status = pod.get("status", {})
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        reason, message = scheduled.get("reason", "Unschedulable"), scheduled.get("message", "")
        is_missing = bool(_MISSING_OBJECT.search(message))
        return StartProblem(reason, as_one_line(message), awaits_capacity=not is_missing, is_object_missing=is_missing)
    waiting_states = [
        container.get("state", {}).get("waiting", {})
        for container in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", []))
    ]
    problems = [state for state in waiting_states if state.get("reason") not in (None, *_NORMAL_WAIT_REASONS)]
    problem = problems[0] if problems else warning
    if not problem:
        return None
    reason, message = problem["reason"], problem.get("message", "")
    if supervisor_volume.is_caused_by_image_volume(pod, f"{reason}: {message}"):
        return StartProblem(reason, as_one_line(message), needs_new_pod=True)
    return StartProblem(reason, as_one_line(message), is_object_missing=bool(_MISSING_OBJECT.search(message)))
