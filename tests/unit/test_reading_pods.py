"""Tests how a pod's status is read, in the states that kubelets, runtimes and the pod garbage collector leave."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelljob_operator.api.job_status import AttemptStatus
from shelljob_operator.api.values import time_of
from shelljob_operator.core.job.endings import ending_of
from shelljob_operator.kube import pod_status, supervisor_volume
from shelljob_operator.kube.pod_builder import build_pod
from shelljob_sidecar.protocol.report import REPORT_PREFIX, Report
from shelljob_sidecar.protocol.verdict import Reason
from tests.unit.decisions import Job

COPYING = supervisor_volume.ImageSettings("sidecar", runtime_image="example.com/runtime:1")
GUESSING = replace(COPYING, runtime_method=supervisor_volume.RuntimeMethod.AUTO)
START, END = "2027-01-01T00:00:00Z", "2027-01-01T00:01:00Z"
RUNNING = {"containerID": "c://1", "state": {"running": {"startedAt": START}}}
NO_SANDBOX = {"type": "PodReadyToStartContainers", "status": "False"}
DELETED = {"deletionTimestamp": END}
NO_SUPERVISOR = 'runc create failed: exec: "/shelljob/supervisor": stat /shelljob/supervisor: no such file or directory'
FIRST = {"name": "first"}


def ended(code, reason="Error", **more):
    """Returns the status of a container that has terminated."""
    return {"state": {"terminated": {"exitCode": code, "reason": reason, **more}}}


def waiting(reason="ContainerCreating", message=""):
    """Returns the status of a container that is waiting."""
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def start_error(message):
    """Returns the status of a container that the runtime could not start."""
    return ended(128, "StartError", message=message)


def disrupted(reason, message=""):
    """Returns a pod status with a DisruptionTarget condition."""
    return {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message}]}


def rejected(reason):
    """Returns the status of a pod that the kubelet has rejected."""
    return {"reason": reason, "message": "Pod was rejected: no", "startTime": START}


def written_at(time):
    """Returns pod metadata which shows that the kubelet last wrote the status at this time."""
    return {"managedFields": [{"manager": "kubelet", "subresource": "status", "time": time}]}


def init(state):
    """Returns a pod status in which the user's init container has this state."""
    return {"initContainerStatuses": [FIRST | state]}


def pod_with(container=None, status=None, metadata=None, sidecar=COPYING, **spec):
    """Returns a job's pod on a node, Failed by default, with this job container status, pod status and metadata."""
    job = Job(**{"image": "mine", "pod": {"spec": {"initContainers": [FIRST]}}} | spec)
    pod = build_pod(job.job, job.starts[0], sidecar)
    pod["spec"]["nodeName"] = "n1"
    pod["metadata"] |= metadata or {}
    containers = {"containerStatuses": [{"name": "job", **container}]} if container else {}
    return pod | {"status": {"phase": "Failed", **containers, **(status or {})}}


NOT_FOUND = ended(137, "ContainerStatusUnknown", startedAt=None, finishedAt=None)
CUT_OFF = start_error("failed to start task: context canceled")
FAILED_PODS = {
    "its node is deleted, unheard of": (None, disrupted("DeletionByPodGC"), {}, "Reclaimed", True),
    "its node is deleted while it runs": (RUNNING, disrupted("DeletionByPodGC"), {}, "Reclaimed", True),
    "its node is deleted while it starts": (waiting(), disrupted("DeletionByPodGC"), {}, "Reclaimed", True),
    "out of service while it starts": (waiting(), {"conditions": [NO_SANDBOX]}, DELETED, "Reclaimed", True),
    "out of service after init": (waiting("PodInitializing"), init(ended(0)), DELETED, "Reclaimed", True),
    "out of service during init": (waiting("PodInitializing"), init(RUNNING), DELETED, "Reclaimed", True),
    "deleted before its start": (NOT_FOUND, {}, DELETED, "Reclaimed", False),
    "deleted before init": (waiting(), init(NOT_FOUND) | {"conditions": [NO_SANDBOX]}, DELETED, "Reclaimed", False),
    "deleted during init": (waiting(), init(ended(0)) | {"conditions": [NO_SANDBOX]}, DELETED, "Reclaimed", False),
    "lost after it ran": (NOT_FOUND | {"lastState": NOT_FOUND["state"]}, {}, {}, "Reclaimed", True),
    "a reboot": (ended(255, "Unknown"), {}, {}, "Reclaimed", True),
    "a reboot during init": (waiting(), init(ended(255, "Unknown")), {}, "Reclaimed", False),
    "its own exit 255": (ended(255), {}, {}, None, True),
    "refused: OutOfcpu": (None, rejected("OutOfcpu"), {}, "Reclaimed", False),
    "refused: NodeAffinity": (None, rejected("NodeAffinity"), {}, "Reclaimed", False),
    "refused: NodeShutdown": (None, rejected("NodeShutdown"), {}, "Reclaimed", False),
    "refused: Evicted": (None, rejected("Evicted"), {}, "Reclaimed", False),
    "refused on arrival": (None, rejected("UnexpectedAdmissionError"), written_at(START), "Reclaimed", False),
    "refused, who knows when": (None, rejected("UnexpectedAdmissionError"), {}, "Reclaimed", True),
    "refused after a reboot": (None, rejected("NodeAffinity"), written_at(END), "Reclaimed", True),
    "refused by a restarted kubelet": (ended(137), rejected("NodeAffinity"), written_at(START), "Reclaimed", True),
    "refused for good": (None, rejected("SysctlForbidden"), written_at(START), "StartFailed", False),
    "over its limit": (RUNNING, {"reason": "Evicted", "message": "Usage exceeds"}, {}, "StorageExceeded", True),
    "pressure": (RUNNING, {"reason": "Evicted", "message": "low on resource. It exceeds"}, {}, "Reclaimed", True),
    "out of memory": (ended(137, "OOMKilled"), {}, {}, "OOMKilled", True),
    "cannot start": (start_error("no such directory"), {}, {}, "StartFailed", False),
    "start cut off": (CUT_OFF, {}, {}, "Reclaimed", False),
    "start cut off late": (start_error(f"context canceled: {Report(started=True).dumps()}"), {}, {}, "Reclaimed", True),
    "start of init cut off": (waiting(), init(CUT_OFF), {}, "Reclaimed", False),
    "init fails": (waiting(), init(ended(1, message="context canceled")), {}, "StartFailed", False),
}


@pytest.mark.parametrize("name", FAILED_PODS)
def test_reading_a_failed_pod(name):
    *pod, cause, may_have_run = FAILED_PODS[name]
    exit = pod_status.read_attempt(pod_with(*pod)).exit
    assert (exit.cause, exit.may_have_run) == (cause, may_have_run)


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (disrupted("EvictionByEvictionAPI"), "a drain of node n1"),
        (disrupted("PreemptionByScheduler"), "preempted"),
        (disrupted("DeletionByTaintManager"), "a taint on node n1"),
        (disrupted("TerminationByKubelet", "imminent node shutdown"), "node shutdown"),
        (disrupted("TerminationByKubelet") | {"reason": "Evicted", "message": "low on resource: {a}"}, "node pressure"),
        ({}, "its pod was deleted"),
    ],
)
def test_an_exit_says_who_reclaimed_the_pod_and_when(status, said):
    exit = pod_status.read_attempt(pod_with(ended(1, finishedAt=END), status, DELETED)).exit
    assert (exit.cause, said in exit.message, exit.time) == ("Reclaimed", True, time_of(END))


@pytest.mark.parametrize(("reason", "ending"), [("Unknown", "Completed"), ("Error", "SupervisorFailed")])
def test_a_success_outlives_a_reboot_that_loses_the_exit_code(reason, ending):
    report = Report(started=True, reason=Reason.COMPLETED, final=True, own_code=0).dumps()
    exit = pod_status.read_attempt(pod_with(ended(255, reason, message=report))).exit
    assert ending_of(AttemptStatus(number=1, pod="p"), exit, None, None).reason == ending


def test_a_pod_that_a_restarted_kubelet_has_yet_to_kill_has_started():
    attempt = pod_status.read_attempt(pod_with(None, {"phase": "Running", "startTime": START}))
    assert (attempt.start_time, attempt.exit) == (time_of(START), None)


@pytest.mark.parametrize(
    ("message", "missing"),
    [
        ("driver name ebs.csi.aws.com not found in the list of registered CSI drivers", False),
        ('failed to resolve reference "example.com/app:1": example.com/app:1: not found', False),
        ('MountVolume.SetUp failed for volume "v" : object "ns"/"s" not registered', False),
        ('MountVolume.SetUp failed for volume "v" : secret "s" not found', True),
        ('configmap "c" not found', True),
        ('error processing PVC ns/p: persistentvolumeclaims "p" not found', True),
        ('failed to fetch token: serviceaccounts "a" not found', True),
    ],
)
def test_only_a_missing_object_is_hopeless(message, missing):
    pod = pod_with(waiting(), {"phase": "Pending"})
    assert (
        pod_status.read_attempt(pod, {"reason": "FailedMount", "message": message}).start_problem.is_object_missing
        == missing
    )


@pytest.mark.parametrize(
    ("name", "holds_up"), [("first", True), ("proxy", False), (supervisor_volume.INIT_CONTAINER, False)]
)
def test_only_a_users_own_init_container_shows_that_the_script_is_held_up(name, holds_up):
    spec = {"initContainers": [{"name": "proxy", "restartPolicy": "Always"}, FIRST]}
    pod = pod_with(None, {"phase": "Pending", "initContainerStatuses": [{"name": name, **RUNNING}]}, pod={"spec": spec})
    assert pod_status.read_attempt(pod).running_init_container == (name if holds_up else None)


def failed_init(message, container=None, volume=None, **spec):
    """Returns the termination message policy of an init container that failed with this message, and the pod's exit."""
    pod_spec = {"initContainers": [FIRST | (container or {})], "volumes": [{"name": "v", **(volume or {})}]}
    pod = pod_with(waiting(), init(ended(3, message=message)), pod={"spec": pod_spec}, **spec)
    return pod["spec"]["initContainers"][0].get("terminationMessagePolicy"), pod_status.read_attempt(pod).exit


def test_a_failed_init_container_leaves_its_last_lines():
    policy, exit = failed_init("".join(f"{line}\n" for line in range(80)) + f"Bearer {'eyJ.a-b_c' * 99}\nrefused\x1b\n")
    assert (policy, exit.message) == ("FallbackToLogsOnError", "init container first exited with code 3: refused\\x1b")
    assert exit.log_tail.splitlines() == [*map(str, range(62, 80)), "Bearer ***", "refused\\x1b"]


def test_no_lines_are_kept_when_the_job_says_so():
    policy, exit = failed_init("said", {"terminationMessagePolicy": "FallbackToLogsOnError"}, keepLogTail=False)
    assert (policy, exit.log_tail) == ("File", "")


MOUNTS = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}


@pytest.mark.parametrize(
    ("container", "volume"),
    [
        ({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]}, None),
        ({"envFrom": [{"secretRef": {"name": "s"}}], "terminationMessagePolicy": "FallbackToLogsOnError"}, None),
        (MOUNTS, {"secret": {"secretName": "s"}}),
        (MOUNTS, {"projected": {"sources": [{"secret": {"name": "s"}}]}}),
        (MOUNTS, {"csi": {"driver": "secrets-store.csi.k8s.io"}}),
    ],
)
def test_nothing_is_kept_from_an_init_container_that_can_read_a_secret(container, volume):
    policy, exit = failed_init("hunter2", container, volume)
    assert ("hunter2" in repr(exit), "kubectl logs" in exit.message) == (False, True)
    assert policy == container.get("terminationMessagePolicy")


@pytest.mark.parametrize(
    ("container", "warning", "ours"),
    [
        (waiting("ImagePullBackOff", 'Back-off pulling image "example.com/runtime:1"'), None, True),
        (waiting("ImagePullBackOff", 'Back-off pulling image "mine"'), None, False),
        (waiting("CreateContainerError", 'failed to generate spec: failed to mkdir "": no such file'), None, True),
        (waiting("CreateContainerError", "mount.HostPath is empty"), None, True),
        (waiting("CreateContainerError", "context deadline exceeded"), None, False),
        (waiting("CreateContainerError", "failed to mount image volume: failed to get image ref"), None, True),
        (waiting("ImageVolumeMountFailed", "failed to unpack"), None, True),
        (waiting(), 'failed to get Plugin from volumeSpec for volume "shelljob-runtime"', True),
        (waiting(), 'unmounted volumes=[data shelljob-runtime]: secret "s" not found', False),
    ],
)
def test_a_pod_that_is_stuck_through_its_image_volume_needs_a_new_one(container, warning, ours):
    warning = warning and {"reason": "FailedMount", "message": warning}
    guessed, configured = (
        pod_with(container, {"phase": "Pending"}, sidecar=replace(GUESSING, runtime_method=delivery))
        for delivery in (supervisor_volume.RuntimeMethod.AUTO, supervisor_volume.RuntimeMethod.IMAGE_VOLUME)
    )
    assert (
        pod_status.read_attempt(guessed, warning).start_problem.needs_new_pod
        == bool(pod_status.image_volume_error(guessed, warning))
        == ours
    )
    assert not pod_status.read_attempt(configured, warning).start_problem.needs_new_pod


def test_a_pod_that_failed_through_its_image_volume_is_replaced():
    guessed, copied = (pod_with(start_error(NO_SUPERVISOR), sidecar=sidecar) for sidecar in (GUESSING, COPYING))
    exit = pod_status.read_attempt(guessed).exit
    assert (exit.cause, exit.may_have_run, pod_status.image_volume_error(guessed)) == (
        "Reclaimed",
        False,
        NO_SUPERVISOR,
    )
    assert (pod_status.read_attempt(copied).exit.cause, pod_status.image_volume_error(copied)) == ("StartFailed", None)


def test_a_pod_in_a_user_namespace_whose_image_volume_cannot_be_id_mapped_is_replaced():
    def cause(source):
        error = f"runc create failed: failed to set MOUNT_ATTR_IDMAP on {source}: invalid argument"
        return pod_status.read_attempt(pod_with(start_error(error), sidecar=GUESSING)).exit.cause

    assert cause("/run/containerd/io.containerd.grpc.v1.cri/image-volumes/4f2a/9c1b") == "Reclaimed"
    assert cause("/var/lib/kubelet/pods/4f2a/volumes/kubernetes.io~nfs/data") == "StartFailed"


def test_a_manifest_cannot_pass_its_pod_off_as_a_guess():
    metadata = {"annotations": {supervisor_volume.METHOD_ANNOTATION: "Auto"}}
    assert not pod_status.image_volume_error(
        pod_with(start_error(NO_SUPERVISOR), image=None, pod={"metadata": metadata})
    )


@pytest.mark.parametrize(("name", "numbers"), [("a-end-01234567-12", (12, 0)), ("a-7-01234567-end-2", (0, 2))])
def test_a_pod_is_known_without_its_labels(name, numbers):
    pod = pod_with(RUNNING, {"phase": "Running"}, {"name": name})
    del pod["metadata"]["labels"], pod["metadata"]["annotations"]
    attempt = pod_status.read_attempt(pod)
    assert (attempt.number, attempt.finishing_try, attempt.start_time) == (*numbers, time_of(START))


JSON = st.recursive(st.none() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3)
PHRASES = [
    NO_SUPERVISOR,
    REPORT_PREFIX,
    "context canceled",
    "OOMKilled: ",
    "{node}",
    "9" * 5000,
    "[" * 5000,
    "²",
    "Auto",
]
TEXTS = st.one_of(
    st.lists(st.sampled_from(PHRASES) | st.text(), max_size=3).map("".join),
    st.dictionaries(st.sampled_from(["cause", "grace", "heartbeat", "start_by"]), JSON).map(json.dumps),
)
KEYS = st.sampled_from([f"shelljob.dev/{name}" for name in ("attempt", "finishing", "control", "delivery", "job")])
RAN = pod_with(ended(1), sidecar=GUESSING)


@settings(deadline=None, max_examples=300)
@given(st.dictionaries(KEYS, TEXTS), st.dictionaries(KEYS, TEXTS), TEXTS)
def test_nothing_that_a_user_can_write_changes_what_a_pod_is_or_hides_that_it_ran(labels, annotations, message):
    status = {"phase": "Failed", "containerStatuses": [{"name": "job", **ended(1, message=message)}]}
    pod = RAN | {"metadata": RAN["metadata"] | {"labels": labels, "annotations": annotations}, "status": status}
    attempt = pod_status.read_attempt(pod)
    assert (attempt.number, attempt.finishing_try, attempt.exit.may_have_run, attempt.exit.cause) == (1, 0, True, None)
    assert pod_status.image_volume_error(pod) is None
    json.dumps(attempt.control, allow_nan=False)

    exit = pod_status.read_attempt(pod | {"status": {"phase": "Failed", **init(ended(1, message=message))}}).exit
    assert exit.cause == "StartFailed"
    assert (exit.message + exit.log_tail.replace("\n", "")).isprintable()
    assert len(exit.message + exit.log_tail) < 2200
