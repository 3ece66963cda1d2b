"""Reads a pod as an attempt."""

import re

from shelljob_sidecar.protocol.contract import Control
from shelljob_sidecar.protocol.report import one_line

from ..api import names
from ..api.base import Json, time_of
from ..core.job.attempt import Attempt, Obstacle
from . import exits, runtime
from .exits import condition, container_status
from .pods import VOLUMES
from .supervision import CONTROL_ANNOTATION

_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")
# Much else is "not found" for a moment, such as a CSI driver on a new node, or for the registry, such as an image.
_MISSING = re.compile(r'\b(secret|configmap|persistentvolumeclaim|serviceaccount)s? "[^"]*" not found', re.IGNORECASE)
_NAME_END = re.compile(r"-(?P<finishing>end-)?(?P<count>[0-9]{1,9})$")  # as `names.pod_name` makes it
# Other warnings, such as DNSConfigForming or VolumePermissionChangeInProgress, come with a pod that goes on to start.
BLOCKING_WARNINGS = (
    "FailedAttachVolume",
    "FailedMount",
    "FailedMapVolume",
    "FailedPrepareDynamicResources",
    "FailedCreatePodContainer",
    "FailedCreatePodSandBox",
    "NetworkNotReady",
)


def read(pod: Json, warning: Json | None = None) -> Attempt:
    """`warning` is the latest Event of `BLOCKING_WARNINGS` about a pod that `is_silent`."""
    metadata, exit, ready = pod["metadata"], exits.read(pod), condition(pod, "Ready")
    started = _start_time(pod)
    number, finishing_try = _numbers(metadata)
    return Attempt(
        name=metadata["name"],
        number=number,
        finishing_try=finishing_try,
        control=Control.loads(metadata.get("annotations", {}).get(CONTROL_ANNOTATION, "")),
        placed="nodeName" in pod["spec"],
        obstacle=None if started or exit else _obstacle(pod, warning),
        initializing=_initializing(pod),
        start_time=started if not exit or exit.may_have_run else None,
        exit=exit,
        removal_deadline=time_of(metadata["deletionTimestamp"]) if "deletionTimestamp" in metadata else None,
        # The kubelet always gives a reason for a pod that is not ready. The node controller gives none.
        unreachable=ready.get("status") == "False" and not ready.get("reason"),
        orphaned=not metadata.get("ownerReferences"),
        others_run=exit is not None and exits.has_others_running(pod),
    )


def wrong_guess(pod: Json, warning: Json | None = None) -> str | None:
    """What shows that this pod should not have been given an image volume, if anything does."""
    if exits.met_a_wrong_guess(pod):
        return one_line(container_status(pod)["state"]["terminated"]["message"])
    obstacle = _obstacle(pod, warning)
    return obstacle.message if obstacle and obstacle.needs_new_pod else None


def is_silent(pod: Json) -> bool:
    """The pod is on a node but has no sandbox. If a volume or the network is at fault, only Events say so."""
    waiting = pod.get("status", {}).get("phase") == "Pending" and "deletionTimestamp" not in pod["metadata"]
    return waiting and condition(pod, "PodReadyToStartContainers").get("status") == "False"


def has_own_volumes(pod: Json) -> bool:
    volumes = [volume["name"] for volume in pod["spec"].get("volumes", [])]
    return any(name not in VOLUMES and not name.startswith("kube-api-access") for name in volumes)


def _numbers(metadata: Json) -> tuple[int, int]:
    """From the name, which nobody can change. A finishing pod's does not say which attempt it follows."""
    found = _NAME_END.search(metadata["name"])
    if not found:
        return 0, 0
    if not found["finishing"]:
        return int(found["count"]), 0
    label = metadata.get("labels", {}).get(names.ATTEMPT_LABEL, "")
    return int(label) if re.fullmatch("[0-9]{1,9}", label) else 0, int(found["count"])


def _start_time(pod: Json) -> float | None:
    status, container = pod.get("status", {}), container_status(pod)
    state = container.get("state", {})
    started = (state.get("running") or state.get("terminated") or {}).get("startedAt")
    if not container and status.get("phase") == "Running":  # a restarted kubelet refuses it, and is yet to kill it
        started = status.get("startTime")
    return time_of(started) or None if started else None  # 0 if the start failed


def _initializing(pod: Json) -> str | None:
    statuses = pod.get("status", {}).get("initContainerStatuses", [])
    running = {one["name"] for one in statuses if "running" in one.get("state", {})} - {runtime.INIT_CONTAINER}
    plain = [one["name"] for one in pod["spec"].get("initContainers", []) if "restartPolicy" not in one]
    return next((name for name in plain if name in running), None)


def _obstacle(pod: Json, warning: Json | None) -> Obstacle | None:
    status = pod.get("status", {})
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        message = scheduled.get("message", "")
        missing = bool(_MISSING.search(message))
        return Obstacle(scheduled.get("reason", "Unschedulable"), one_line(message), not missing, missing)
    waits = [
        container.get("state", {}).get("waiting", {})
        for container in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", []))
    ]
    troubles = [wait for wait in waits if wait.get("reason") not in (None, *_ON_ITS_WAY)]
    if not (trouble := troubles[0] if troubles else warning):
        return None
    reason, message = trouble["reason"], trouble.get("message", "")
    if runtime.is_to_blame(pod, f"{reason}: {message}"):
        return Obstacle(reason, one_line(message), needs_new_pod=True)
    return Obstacle(reason, one_line(message), missing=bool(_MISSING.search(message)))
