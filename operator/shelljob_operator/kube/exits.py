"""How a pod ended: what the kubelet, the runtime and the control plane can say of it, and what each means."""

import re
from typing import NamedTuple

from shelljob_sidecar.protocol.report import REPORT_START, last_lines, one_line
from shelljob_sidecar.protocol.verdict import Reason

from ..api import names
from ..api.base import Json, time_of
from ..core.job.attempt import Exit
from . import init_output, runtime, secrets

_START_ERRORS = ("StartError", "ContainerCannotRun")
_NOT_FOUND = "ContainerStatusUnknown"
_CUT_OFF = "the kubelet broke off the start of its container"
_LOST = "its container was lost when node {node} restarted"
_GIVEN_UP = r"StartError: .*context (canceled|deadline exceeded)"
_REBOOT_SECONDS = 30  # more than a busy kubelet needs to report, less than a node needs to start a pod and reboot


class Row(NamedTuple):
    about: str  # a key of `_statements`
    pattern: str  # for the start of "REASON: MESSAGE"
    cause: Reason
    message: str  # {said} is the statement's own message


# The first row that matches holds. Paths are in Kubernetes' source, but for containerd's.
_TABLE = (
    # containerd, internal/cri/server/events.go
    Row("container", "OOMKilled:", Reason.OOM_KILLED, "it ran out of memory; raise resources.limits.memory"),
    # containerd, container_start.go: the kubelet went away, or gave the pod up, during the start
    Row("container", _GIVEN_UP, Reason.RECLAIMED, _CUT_OFF),
    Row("wrong guess", "", Reason.RECLAIMED, "its node cannot mount the runtime as an image volume: {said}"),
    Row("container", "StartError:|ContainerCannotRun:", Reason.START_FAILED, "its container cannot start: {said}"),
    # pkg/kubelet/sysctl, pkg/kubelet/lifecycle: refusals of the pod as it is written, which a new pod would meet too
    Row("pod", "SysctlForbidden:|AppArmor:|PodOS", Reason.START_FAILED, "node {node} refuses its pod: {said}"),
    # pkg/kubelet/kubelet.go, rejectPod: NodeAffinity, NodeShutdown, Evicted, OutOfcpu and others
    Row("pod", r"\w+: Pod was rejected", Reason.RECLAIMED, "node {node} refused its pod: {said}"),
    # pkg/kubelet/eviction: a shortage of the node's, or else a limit of the pod's own
    Row("pod", "Evicted: .*low on resource", Reason.RECLAIMED, "its pod was evicted by node pressure: {said}"),
    Row("pod", "Evicted: .*exceed", Reason.STORAGE_EXCEEDED, "{said}"),
    Row("pod", "Evicted:", Reason.RECLAIMED, "its pod was evicted by node pressure: {said}"),
    # pkg/registry/core/pod/storage/eviction.go
    Row("disruption", "EvictionByEvictionAPI:", Reason.RECLAIMED, "its pod was evicted, as by a drain of node {node}"),
    # pkg/scheduler/framework/preemption
    Row("disruption", "PreemptionByScheduler:", Reason.RECLAIMED, "its pod was preempted by one of higher priority"),
    # pkg/controller/tainteviction
    Row("disruption", "DeletionByTaintManager:", Reason.RECLAIMED, "its pod was evicted by a taint on node {node}"),
    # pkg/controller/podgc, gcOrphaned
    Row("disruption", "DeletionByPodGC:", Reason.RECLAIMED, "node {node} was deleted"),
    # pkg/kubelet/nodeshutdown, pkg/kubelet/preemption, Kueue and others say it well themselves
    Row("disruption", "", Reason.RECLAIMED, "{said}"),
    Row("pod", "", Reason.RECLAIMED, "{said}"),
    # containerd, restart.go: exit code 255 for a container that it no longer finds
    Row("container", "Unknown:", Reason.RECLAIMED, _LOST),
    Row("deletion", "", Reason.RECLAIMED, "its pod was deleted"),
    Row("init", _GIVEN_UP, Reason.RECLAIMED, _CUT_OFF),
    Row("init", "Unknown:", Reason.RECLAIMED, _LOST),
    Row("init", "", Reason.START_FAILED, "{said}"),
    # pkg/kubelet/status, TerminatePod
    Row("no container", "", Reason.RECLAIMED, "its container was lost"),
)


def container_status(pod: Json) -> Json:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((one for one in statuses if one["name"] == names.CONTAINER), {})


def condition(pod: Json, kind: str) -> Json:
    return next((one for one in pod.get("status", {}).get("conditions", []) if one["type"] == kind), {})


def read(pod: Json) -> Exit | None:
    if ended := _ending(container_status(pod)):  # a second before the pod's phase follows
        return _exit_of_container(pod, ended)
    placed = "nodeName" in pod["spec"]
    never_placed = not placed and "deletionTimestamp" in pod["metadata"]
    if not (never_placed or _was_not_found(pod) or pod.get("status", {}).get("phase") in ("Failed", "Succeeded")):
        return None
    cause, message = _cause(pod)
    init = _failed_init(pod) if cause is Reason.START_FAILED else None
    return Exit(
        may_have_run=placed and not _never_started(pod),
        cause=cause,
        message=message,
        time=_end_time(init.ending) if init else None,
        log_tail=init.log_tail if init else "",
    )


def has_others_running(pod: Json) -> bool:
    """Whether a container beside the job's, a native sidecar included, runs or may yet."""
    spec, status = pod["spec"], pod.get("status", {})
    if "nodeName" not in spec or status.get("phase") in ("Failed", "Succeeded"):
        return False
    others = [*spec.get("containers", []), *(one for one in spec.get("initContainers", []) if "restartPolicy" in one)]
    statuses = [*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])]
    ended = {one["name"] for one in statuses if "terminated" in one.get("state", {})} | {names.CONTAINER}
    return any(one["name"] not in ended for one in others)


def met_a_wrong_guess(pod: Json) -> bool:
    ended = _ending(container_status(pod))
    could_not_start = ended.get("reason") in _START_ERRORS and REPORT_START not in ended.get("message", "")
    return could_not_start and runtime.is_to_blame(pod, ended.get("message", ""))


def _exit_of_container(pod: Json, ended: Json) -> Exit:
    # The kubelet puts the termination message after whatever the runtime had to say.
    _, start, rest = ended.get("message", "").partition(REPORT_START)
    cause, message = _cause(pod)
    if ended.get("reason") in _START_ERRORS:
        # The supervisor writes a report before it starts anything, and may have got that far in spite of the error.
        return Exit(None, start + rest, bool(start), cause, message, _end_time(ended))
    return Exit(ended.get("exitCode"), start + rest, True, cause, message, _end_time(ended))


def _ending(container: Json) -> Json:
    """As the runtime told it. The kubelet makes one up for a container that it cannot find."""
    ended: Json = container.get("state", {}).get("terminated", {})
    return {} if ended.get("reason") == _NOT_FOUND else ended


def _was_not_found(pod: Json) -> bool:
    return bool(container_status(pod).get("state", {}).get("terminated", {}).get("reason") == _NOT_FOUND)


def _end_time(ended: Json) -> float | None:
    return time_of(ended["finishedAt"]) or None if ended.get("finishedAt") else None


def _cause(pod: Json) -> tuple[Reason | None, str]:
    statements = _statements(pod)
    for row in _TABLE:
        if row.about in statements:
            reason, said = statements[row.about]
            if re.match(row.pattern, f"{reason}: {said}", re.DOTALL):
                message = row.message.format(said=said.strip() or reason, node=pod["spec"].get("nodeName"))
                return row.cause, one_line(message)
    return None, ""


def _statements(pod: Json) -> dict[str, tuple[str, str]]:
    """A reason and a message for each thing that something was said about."""
    status, ended = pod.get("status", {}), _ending(container_status(pod))
    found = {}
    if ended:
        # In any other ending the message is the script's own, and must decide nothing.
        said = ended.get("message", "").partition(REPORT_START)[0] if ended.get("reason") in _START_ERRORS else ""
        found["container"] = ended.get("reason", ""), said
        if met_a_wrong_guess(pod):
            found["wrong guess"] = found["container"]
    else:
        found["no container"] = "", ""
        if init := _failed_init(pod):
            found["init"] = init.ending.get("reason", ""), init.message
    if status.get("reason"):
        found["pod"] = status["reason"], status.get("message", "")
    if (disruption := condition(pod, "DisruptionTarget")).get("status") == "True":
        found["disruption"] = disruption.get("reason", ""), disruption.get("message", "")
    if "deletionTimestamp" in pod["metadata"]:
        found["deletion"] = "", ""
    return found


def _never_started(pod: Json) -> bool:
    """Only the kubelet can vouch for that. The pod collector fails a pod with its last status as it stood."""
    status, container = pod["status"], container_status(pod)
    if not container:
        return _refused_on_arrival(pod)
    if container.get("containerID") or container.get("lastState") or "running" in container.get("state", {}):
        return False
    init_ended = any("terminated" in one.get("state", {}) for one in status.get("initContainerStatuses", []))
    # The kubelet leaves the container waiting if it takes the sandbox down before the init containers are through.
    ended_in_init = init_ended and condition(pod, "PodReadyToStartContainers").get("status") == "False"
    return _was_not_found(pod) or ended_in_init or _failed_init(pod) is not None


def _refused_on_arrival(pod: Json) -> bool:
    """After a reboot the kubelet admits its pods anew, and a refusal then erases all but the old `startTime`."""
    status = pod["status"]
    writes = [one for one in pod["metadata"].get("managedFields", []) if one.get("manager") == "kubelet"]
    if writes and "time" in writes[-1] and "startTime" in status and status.get("reason"):
        return time_of(writes[-1]["time"]) - time_of(status["startTime"]) < _REBOOT_SECONDS
    return str(status.get("reason")).startswith(("OutOf", "NodeAffinity", "NodeShutdown", "Evicted"))


class _FailedInit(NamedTuple):
    ending: Json
    message: str
    log_tail: str


def _failed_init(pod: Json) -> _FailedInit | None:
    endings = {one["name"]: _ending(one) for one in pod.get("status", {}).get("initContainerStatuses", [])}
    for container in pod["spec"].get("initContainers", []):
        ended = endings.get(container["name"], {})
        if ended.get("exitCode") and "restartPolicy" not in container:
            return _describe_init(pod, container, ended)
    return None


def _describe_init(pod: Json, container: Json, ended: Json) -> _FailedInit:
    name, said, tail = container["name"], ended.get("message", ""), ""
    if ended.get("reason") in _START_ERRORS:
        return _FailedInit(ended, f"init container {name} cannot start: {said}", tail)
    if secrets.are_seen_by(container, pod["spec"]):
        said = f"it can read a Secret, so see `kubectl logs {pod['metadata']['name']} -c {name}`"
    else:
        said = init_output.without_tokens(said).strip()
        if container.get("terminationMessagePolicy") == init_output.FROM_LOGS:
            tail, said = last_lines(said), said.rpartition("\n")[2]
    if ended.get("reason") == "OOMKilled":
        said = "it ran out of memory"
    failure = f"init container {name} exited with code {ended['exitCode']}"
    return _FailedInit(ended, f"{failure}: {said}" if said else failure, tail)
