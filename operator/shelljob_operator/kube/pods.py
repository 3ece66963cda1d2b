"""Builds the pod for an attempt or a finishing try."""

import math
import re

from shelljob_sidecar.protocol.contract import Control
from shelljob_sidecar.protocol.verdict import Reason, judge

from ..api import names
from ..api.base import Json
from ..api.job import ShellJob
from ..core.job.attempt import Start
from ..core.locks import Claimant
from . import exits, init_output, node_room, runtime, supervision
from .resources import JOBS, owner_reference
from .runtime import Delivery
from .runtime import Sidecar as Sidecar
from .supervision import CONTROL_ANNOTATION

VOLUMES = (runtime.VOLUME, *supervision.VOLUMES)
_IMAGE_USER = 65532
_PLAIN_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_QUEUE_PREFIX = "kueue.x-k8s.io/"
_LABELS_OF_THE_JOB = (names.SCHEDULE_LABEL, names.TASK_LABEL, names.BATCH_LABEL)


def build(job: ShellJob, start: Start, sidecar: Sidecar) -> Json:
    given = _for_finishing(job.spec.pod.spec) if start.finishing_try else job.spec.pod.spec
    supervised = supervision.of(job, start)
    container = _job_container(job, supervised.container, sidecar, finishing=bool(start.finishing_try))
    first = [
        init_output.with_policy(one, given, keep_log_tail=job.spec.keep_log_tail)
        for one in given.get("initContainers", [])
    ]
    spec = {
        # The script gets API rights only if its author names an account.
        **({} if {"serviceAccountName", "serviceAccount"} & given.keys() else {"automountServiceAccountToken": False}),
        **given,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": math.ceil(start.longest_stop),
        "initContainers": first,
        "containers": [container, *given.get("containers", [])],
        "volumes": [*given.get("volumes", []), *supervised.volumes],
    }
    metadata = {
        "name": start.name,
        "namespace": job.metadata.namespace,
        "labels": _labels(job, start),
        "annotations": _annotations(job, start) | supervised.annotations,
        "finalizers": [names.POD_FINALIZER],
        "ownerReferences": [owner_reference(JOBS, {"metadata": {"name": job.metadata.name, "uid": job.metadata.uid}})],
    }
    pod: Json = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    if job.spec.image:
        _add_runtime(pod, sidecar)
    secrets = [*(secret.get("name") for secret in given.get("imagePullSecrets", [])), *sidecar.pull_secrets]
    if secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in dict.fromkeys(secrets)]
    return pod


def tell(pod: Json, control: Control) -> Json:
    """Conditional, so that a pod which has just been orphaned is not stopped on old news."""
    version = pod["metadata"]["resourceVersion"]
    return {"metadata": {"resourceVersion": version, "annotations": {CONTROL_ANNOTATION: control.dumps()}}}


def release(pod: Json) -> Json:
    """A strategic merge patch."""
    return {
        "metadata": {
            "uid": pod["metadata"]["uid"],
            "labels": {names.HELD_LABEL: None, **node_room.label(pod)},
            "$deleteFromPrimitiveList/finalizers": [names.POD_FINALIZER],
        }
    }


def end_the_rest(pod: Json) -> Json | None:
    """Containers that outlive the script are ended by a deadline, which keeps their logs."""
    statuses = pod.get("status", {}).get("containerStatuses", [])
    ended = {status["name"] for status in statuses if "terminated" in status.get("state", {})}
    is_due = names.CONTAINER in ended and len(ended) < len(statuses) and pod["spec"].get("activeDeadlineSeconds") != 1
    return {"spec": {"activeDeadlineSeconds": 1}} if is_due else None


def claimant(pod: Json) -> Claimant | None:
    """Returns the pod as the holder of its job's locks, for as long as anything in it may run."""
    claims = pod["metadata"].get("annotations", {}).get(names.LOCKS_ANNOTATION, "")
    limits = {name: int(limit) for name, limit in re.findall(r"([-.a-z0-9]+)=([1-9][0-9]{0,6})", claims[:10_000])}
    if not limits or (exits.read(pod) and not exits.has_others_running(pod)):
        return None
    return Claimant(f"pod/{pod['metadata']['name']}", limits, holds=True, since=None)


def _labels(job: ShellJob, start: Start) -> dict[str, str]:
    given, metadata = job.spec.pod.metadata.labels, job.metadata
    labels = {
        "velero.io/exclude-from-backup": "true",  # a restored pod would start the script again
        **{key: value for key, value in given.items() if not (start.finishing_try and _QUEUE_PREFIX in key)},
        **{key: metadata.labels[key] for key in _LABELS_OF_THE_JOB if key in metadata.labels},
        names.JOB_LABEL: names.label_value(metadata.name),
        names.JOB_UID_LABEL: metadata.uid,
        names.ATTEMPT_LABEL: str(start.number),
        names.HELD_LABEL: "true",
    }
    if start.finishing_try:
        labels[names.FINISHING_LABEL] = str(start.finishing_try)
    return labels


def _annotations(job: ShellJob, start: Start) -> dict[str, str]:
    annotations = {"kubectl.kubernetes.io/default-container": names.CONTAINER}
    if start.finishing_try or judge(Reason.RECLAIMED, None, start.plan.policy).ends_the_run:
        annotations["karpenter.sh/do-not-disrupt"] = "true"
    annotations |= job.spec.pod.metadata.annotations
    annotations.pop(runtime.DELIVERY_ANNOTATION, None)
    annotations.pop(names.LOCKS_ANNOTATION, None)
    if job.spec.locks:
        annotations[names.LOCKS_ANNOTATION] = ",".join(f"{lock.name}={lock.limit}" for lock in job.spec.locks)
    return annotations | {names.JOB_ANNOTATION: job.metadata.name}


def _job_container(job: ShellJob, supervised: Json, sidecar: Sidecar, *, finishing: bool) -> Json:
    spec = job.spec
    ours = not spec.image or spec.image == sidecar.operator_image
    container = {
        **supervised,
        "name": names.CONTAINER,
        "image": spec.image or sidecar.image,
        "imagePullPolicy": spec.image_pull_policy or (sidecar.pull_policy if ours else None),
        "resources": _without_devices(spec.resources) if finishing else spec.resources,
        "volumeMounts": [
            *(spec.volume_mounts or []),
            *([runtime.MOUNT] if spec.image else []),
            *supervised["volumeMounts"],
        ],
        "workingDir": spec.working_dir,
        "securityContext": _restricted(spec.security_context, spec.pod.spec) if ours else spec.security_context,
    }
    return {key: value for key, value in container.items() if value is not None}


def _restricted(given: Json | None, pod_spec: Json) -> Json:
    """What the `restricted` standard asks, under whatever the user asks. One who asks for root gets no defaults."""
    given, pod = given or {}, pod_spec.get("securityContext", {})
    powers = given.get("privileged") or given.get("capabilities", {}).get("add")
    if powers or (pod | given).get("runAsUser") == 0:
        return given
    defaults = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {key: value for key, value in defaults.items() if key not in pod} | given


def _add_runtime(pod: Json, sidecar: Sidecar) -> None:
    spec = pod["spec"]
    pod["metadata"]["annotations"][runtime.DELIVERY_ANNOTATION] = sidecar.delivery.value
    spec["volumes"].append(runtime.volume(sidecar))
    if sidecar.delivery is Delivery.INIT_CONTAINER:
        container = spec["containers"][0]
        resources = _without_devices(container.get("resources"))  # quotas and Guaranteed QoS ask it of each
        security = _security_of_copier(container, spec)
        spec["initContainers"].append(runtime.copier(sidecar) | {"resources": resources, "securityContext": security})


def _security_of_copier(container: Json, pod_spec: Json) -> Json:
    """Whatever admits the job's container must admit this one too."""
    # No fixed user unless the pod's is root: some clusters assign each namespace its own.
    user = {"runAsUser": _IMAGE_USER} if pod_spec.get("securityContext", {}).get("runAsUser") == 0 else {}
    security = _restricted({"readOnlyRootFilesystem": True, **user}, pod_spec)
    # `restricted` demands a seccomp profile, and OpenShift's `anyuid` forbids one.
    security.pop("seccompProfile", None)
    if profile := container.get("securityContext", {}).get("seccompProfile"):
        security["seccompProfile"] = profile
    return security


def _without_devices(resources: Json | None) -> Json:
    return {
        side: {name: amount for name, amount in amounts.items() if name in _PLAIN_RESOURCES}
        for side, amounts in (resources or {}).items()
        if side != "claims"
    }


def _for_finishing(given: Json) -> Json:
    kept = {
        key: value for key, value in given.items() if key not in ("containers", "resourceClaims", "schedulingGates")
    }
    kept["initContainers"] = [
        {**container, "resources": _without_devices(container.get("resources"))}
        for container in given.get("initContainers", [])
        if container.get("restartPolicy") == "Always"
    ]
    return kept
