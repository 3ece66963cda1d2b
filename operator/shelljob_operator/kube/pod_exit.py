"""Works out whether a job's pod has ended and why: an OOM kill, an eviction, a failed start or a lost node.

The kubelet, the container runtime and the control plane each leave reasons in a pod's status. `_CAUSE_RULES` turns
them into one cause and one message.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from shelljob_sidecar.protocol.report import REPORT_PREFIX, as_log_tail, as_one_line
from shelljob_sidecar.protocol.verdict import Reason

from ..api import names
from ..api.values import Json, time_of
from ..core.job.attempt import Exit
from . import init_container_logs, pod_secrets, supervisor_volume
from .pod_fields import (
    condition,
    has_node,
    has_terminal_phase,
    is_being_deleted,
    is_native_sidecar,
    is_terminated,
    job_container_status,
    lacks_sandbox,
)

_START_ERROR_REASONS = ("StartError", "ContainerCannotRun")
_CONTAINER_NOT_FOUND_REASON = "ContainerStatusUnknown"
_LOST_AT_RESTART_REASON = "Unknown"
# A container's start that was cut short, such as `StartError: failed to create task: context canceled`.
_START_ABORTED_PATTERN = r"StartError: .*context (canceled|deadline exceeded)"
_START_ABORTED_MESSAGE = "the kubelet broke off the start of its container"
_NODE_RESTARTED_MESSAGE = "its container was lost when node {node} restarted"
_REBOOT_SECONDS = 30  # more than a busy kubelet needs to report, less than a node needs to start a pod and reboot


class _Source(Enum):
    """A place in a pod's JSON that can show why the pod ended, such as a container's state or a condition."""

    CONTAINER = auto()  # the terminated state of the job's container
    IMAGE_VOLUME = auto()  # that state again, if it blames an image volume that the operator chose to try
    NO_EXIT = auto()  # the job's container has no terminated state from the container runtime
    INIT = auto()  # an init container that failed
    POD = auto()  # the pod's `status.reason` and `status.message`
    DISRUPTION = auto()  # the DisruptionTarget condition
    DELETION = auto()  # the deletion timestamp


class _Evidence(NamedTuple):
    """The reason and the message that Kubernetes left in one place of a pod's status."""

    reason: str = ""
    message: str = ""


class _Rule(NamedTuple):
    """A rule that maps a reason in a pod's status to the cause and the message that the job reports."""

    source: _Source
    pattern: str  # must match the start of the evidence, written as "REASON: MESSAGE"
    cause: Reason
    template: str  # the job's message, in which {message} is the evidence's message and {node} is the pod's node


class _FailedInitContainer(NamedTuple):
    """An init container that failed, with the message and the log lines that the job's status may show."""

    terminated: Json  # its terminated state
    message: str
    log_tail: str


# The first rule that matches wins. Each comment names the code that writes the reason, in Kubernetes or in containerd.
_CAUSE_RULES = (
    # containerd, internal/cri/server/events.go
    _Rule(_Source.CONTAINER, "OOMKilled:", Reason.OOM_KILLED, "it ran out of memory; raise resources.limits.memory"),
    # containerd, container_start.go: the kubelet went away, or gave the pod up, during the start
    _Rule(_Source.CONTAINER, _START_ABORTED_PATTERN, Reason.RECLAIMED, _START_ABORTED_MESSAGE),
    _Rule(
        _Source.IMAGE_VOLUME, "", Reason.RECLAIMED, "its node cannot mount the runtime as an image volume: {message}"
    ),
    _Rule(
        _Source.CONTAINER,
        "StartError:|ContainerCannotRun:",
        Reason.START_FAILED,
        "its container cannot start: {message}",
    ),
    # pkg/kubelet/sysctl, pkg/kubelet/lifecycle: refusals of the pod as it is written, which a new pod would meet too
    _Rule(
        _Source.POD, "SysctlForbidden:|AppArmor:|PodOS", Reason.START_FAILED, "node {node} refuses its pod: {message}"
    ),
    # pkg/kubelet/kubelet.go, rejectPod: NodeAffinity, NodeShutdown, Evicted, OutOfcpu and others
    _Rule(_Source.POD, r"\w+: Pod was rejected", Reason.RECLAIMED, "node {node} refused its pod: {message}"),
    # pkg/kubelet/eviction: the node ran short of a resource, or else the pod exceeded its own storage limit
    _Rule(
        _Source.POD, "Evicted: .*low on resource", Reason.RECLAIMED, "its pod was evicted by node pressure: {message}"
    ),
    _Rule(_Source.POD, "Evicted: .*exceed", Reason.STORAGE_EXCEEDED, "{message}"),
    _Rule(_Source.POD, "Evicted:", Reason.RECLAIMED, "its pod was evicted by node pressure: {message}"),
    # pkg/registry/core/pod/storage/eviction.go
    _Rule(
        _Source.DISRUPTION,
        "EvictionByEvictionAPI:",
        Reason.RECLAIMED,
        "its pod was evicted, as by a drain of node {node}",
    ),
    # pkg/scheduler/framework/preemption
    _Rule(
        _Source.DISRUPTION,
        "PreemptionByScheduler:",
        Reason.RECLAIMED,
        "its pod was preempted by one of higher priority",
    ),
    # pkg/controller/tainteviction
    _Rule(
        _Source.DISRUPTION, "DeletionByTaintManager:", Reason.RECLAIMED, "its pod was evicted by a taint on node {node}"
    ),
    # pkg/controller/podgc, gcOrphaned
    _Rule(_Source.DISRUPTION, "DeletionByPodGC:", Reason.RECLAIMED, "node {node} was deleted"),
    # pkg/kubelet/nodeshutdown, pkg/kubelet/preemption, Kueue and others give a clear message of their own
    _Rule(_Source.DISRUPTION, "", Reason.RECLAIMED, "{message}"),
    _Rule(_Source.POD, "", Reason.RECLAIMED, "{message}"),
    # containerd, restart.go: exit code 255 for a container that it no longer finds
    _Rule(_Source.CONTAINER, f"{_LOST_AT_RESTART_REASON}:", Reason.RECLAIMED, _NODE_RESTARTED_MESSAGE),
    _Rule(_Source.DELETION, "", Reason.RECLAIMED, "its pod was deleted"),
    _Rule(_Source.INIT, _START_ABORTED_PATTERN, Reason.RECLAIMED, _START_ABORTED_MESSAGE),
    _Rule(_Source.INIT, f"{_LOST_AT_RESTART_REASON}:", Reason.RECLAIMED, _NODE_RESTARTED_MESSAGE),
    _Rule(_Source.INIT, "", Reason.START_FAILED, "{message}"),
    # pkg/kubelet/status, TerminatePod
    _Rule(_Source.NO_EXIT, "", Reason.RECLAIMED, "its container was lost"),
)


def read_exit(pod: Json) -> Exit | None:
    """Returns how the job's container ended, or None while the container is running or may still start."""
    if terminated := _terminated_state(job_container_status(pod)):  # this shows a second before the pod's phase does
        return _exit_of_container(pod, terminated)
    if not (_was_deleted_before_scheduling(pod) or _was_container_not_found(pod) or has_terminal_phase(pod)):
        return None
    cause, message = _cause_and_message(pod)
    failed_init = _failed_init_container(pod) if cause is Reason.START_FAILED else None
    return Exit(
        may_have_run=has_node(pod) and not _certainly_never_started(pod),
        cause=cause,
        message=message,
        time=_end_time(failed_init.terminated) if failed_init else None,
        log_tail=failed_init.log_tail if failed_init else "",
    )


def has_other_running_containers(pod: Json) -> bool:
    """Returns whether any container beside the job's, a native sidecar included, is running or may still start."""
    if not has_node(pod) or has_terminal_phase(pod):
        return False
    spec, status = pod["spec"], pod.get("status", {})
    containers = [*spec.get("containers", []), *filter(is_native_sidecar, spec.get("initContainers", []))]
    statuses = [*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])]
    ended = {container["name"] for container in statuses if is_terminated(container)} | {names.CONTAINER}
    return any(container["name"] not in ended for container in containers)


def failed_on_image_volume(pod: Json) -> bool:
    """Returns whether the job's container failed to start because of an image volume that the operator chose to try."""
    terminated = _terminated_state(job_container_status(pod))
    message = terminated.get("message", "")
    could_not_start = terminated.get("reason") in _START_ERROR_REASONS and REPORT_PREFIX not in message
    return could_not_start and supervisor_volume.is_caused_by_image_volume(pod, message)


def _was_deleted_before_scheduling(pod: Json) -> bool:
    """Returns whether the pod was deleted before it got a node, so that it can never start.

    A deleted pod that has a node has not ended yet. Its script may run until the kubelet reports the end, and the next
    attempt must not overlap with that script.
    """
    return not has_node(pod) and is_being_deleted(pod)


def _exit_of_container(pod: Json, terminated: Json) -> Exit:
    """Returns the exit code, the supervisor's report and the cause, from the job container's terminated state."""
    # The kubelet puts the termination message after any message from the container runtime.
    _, report_start, rest = terminated.get("message", "").partition(REPORT_PREFIX)
    report = report_start + rest
    cause, message = _cause_and_message(pod)
    if terminated.get("reason") in _START_ERROR_REASONS:
        # The supervisor writes a report before it starts anything, and may have got that far in spite of the error.
        exit_code, may_have_run = None, bool(report)
    else:
        exit_code, may_have_run = terminated.get("exitCode"), True
    is_code_lost = terminated.get("reason") == _LOST_AT_RESTART_REASON
    return Exit(exit_code, report, may_have_run, cause, message, _end_time(terminated), is_code_lost=is_code_lost)


def _terminated_state(container_status: Json) -> Json:
    """Returns a container's terminated state as the container runtime reported it, or else an empty dict.

    The kubelet makes up a terminated state for a container that it cannot find, and that state is ignored.
    """
    terminated: Json = container_status.get("state", {}).get("terminated", {})
    return {} if terminated.get("reason") == _CONTAINER_NOT_FOUND_REASON else terminated


def _was_container_not_found(pod: Json) -> bool:
    """Returns whether the kubelet marked the job's container as terminated because it could not find the container."""
    terminated = job_container_status(pod).get("state", {}).get("terminated", {})
    return bool(terminated.get("reason") == _CONTAINER_NOT_FOUND_REASON)


def _end_time(terminated: Json) -> float | None:
    """Returns the time at which a container ended, in Unix seconds, or None if its terminated state gives none."""
    if not terminated.get("finishedAt"):
        return None
    return time_of(terminated["finishedAt"]) or None


def _cause_and_message(pod: Json) -> tuple[Reason | None, str]:
    """Returns why Kubernetes ended the pod, with a message for the user. The cause is None for an ordinary exit."""
    evidence = _collect_evidence(pod)
    for rule in _CAUSE_RULES:
        if rule.source in evidence:
            reason, message = evidence[rule.source]
            if re.match(rule.pattern, f"{reason}: {message}", re.DOTALL):
                text = rule.template.format(message=message.strip() or reason, node=pod["spec"].get("nodeName"))
                return rule.cause, as_one_line(text)
    return None, ""


def _collect_evidence(pod: Json) -> dict[_Source, _Evidence]:
    """Returns the reason and the message from each place in the pod's JSON that says something about the pod's end."""
    status, terminated = pod.get("status", {}), _terminated_state(job_container_status(pod))
    evidence = {}
    if terminated:
        # Unless the start failed, the message was written inside the container, and so must decide nothing.
        failed_to_start = terminated.get("reason") in _START_ERROR_REASONS
        message = terminated.get("message", "").partition(REPORT_PREFIX)[0] if failed_to_start else ""
        evidence[_Source.CONTAINER] = _Evidence(terminated.get("reason", ""), message)
        if failed_on_image_volume(pod):
            evidence[_Source.IMAGE_VOLUME] = evidence[_Source.CONTAINER]
    else:
        evidence[_Source.NO_EXIT] = _Evidence()
        if failed_init := _failed_init_container(pod):
            evidence[_Source.INIT] = _Evidence(failed_init.terminated.get("reason", ""), failed_init.message)
    if status.get("reason"):
        evidence[_Source.POD] = _Evidence(status["reason"], status.get("message", ""))
    if (disruption := condition(pod, "DisruptionTarget")).get("status") == "True":
        evidence[_Source.DISRUPTION] = _Evidence(disruption.get("reason", ""), disruption.get("message", ""))
    if is_being_deleted(pod):
        evidence[_Source.DELETION] = _Evidence()
    return evidence


def _certainly_never_started(pod: Json) -> bool:
    """Returns whether the kubelet's own status shows that the job's container never started.

    A container that is merely waiting proves nothing: the pod garbage collector fails a pod with its last known status.
    """
    status, container = pod["status"], job_container_status(pod)
    if not container:
        return _was_rejected_on_arrival(pod)
    if container.get("containerID") or container.get("lastState") or "running" in container.get("state", {}):
        return False
    # The kubelet leaves the container waiting if it takes the sandbox down before the init containers are through.
    ended_during_init = any(map(is_terminated, status.get("initContainerStatuses", []))) and lacks_sandbox(pod)
    return _was_container_not_found(pod) or ended_during_init or _failed_init_container(pod) is not None


def _was_rejected_on_arrival(pod: Json) -> bool:
    """Returns whether the kubelet rejected the pod when it first saw the pod, so that nothing in the pod has run.

    After a reboot the kubelet admits its pods anew, and a rejection then erases all of the status except the old
    `startTime`. So a rejection that was written long after `startTime` may concern a pod that has run.
    """
    status = pod["status"]
    writes = [entry for entry in pod["metadata"].get("managedFields", []) if entry.get("manager") == "kubelet"]
    if writes and "time" in writes[-1] and "startTime" in status and status.get("reason"):
        return time_of(writes[-1]["time"]) - time_of(status["startTime"]) < _REBOOT_SECONDS
    return str(status.get("reason")).startswith(("OutOf", "NodeAffinity", "NodeShutdown", "Evicted"))


def _failed_init_container(pod: Json) -> _FailedInitContainer | None:
    """Returns the first init container, native sidecars aside, that ended with an exit code other than 0."""
    statuses = pod.get("status", {}).get("initContainerStatuses", [])
    terminated_states = {status["name"]: _terminated_state(status) for status in statuses}
    for container in pod["spec"].get("initContainers", []):
        terminated = terminated_states.get(container["name"], {})
        if terminated.get("exitCode") and not is_native_sidecar(container):
            return _describe_init_failure(pod, container, terminated)
    return None


def _describe_init_failure(pod: Json, container: Json, terminated: Json) -> _FailedInitContainer:
    """Returns the message and the log tail for a failed init container, without output that could hold a secret."""
    name, detail, log_tail = container["name"], terminated.get("message", ""), ""
    if terminated.get("reason") in _START_ERROR_REASONS:
        return _FailedInitContainer(terminated, f"init container {name} cannot start: {detail}", log_tail)
    if pod_secrets.can_read_secret(container, pod["spec"]):
        detail = f"it can read a Secret, so see `kubectl logs {pod['metadata']['name']} -c {name}`"
    else:
        detail = init_container_logs.mask_tokens(detail).strip()
        if container.get("terminationMessagePolicy") == init_container_logs.FALLBACK_TO_LOGS:
            log_tail, detail = as_log_tail(detail), detail.rpartition("\n")[2]
    if terminated.get("reason") == "OOMKilled":
        detail = "it ran out of memory"
    failure = f"init container {name} exited with code {terminated['exitCode']}"
    return _FailedInitContainer(terminated, f"{failure}: {detail}" if detail else failure, log_tail)
