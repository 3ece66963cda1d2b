"""Builds the pod for an attempt of a job, and the finishing pod that runs only the job's end hook."""

import math

from shelljob_sidecar.protocol.verdict import Reason, verdict_for

from ..api import names
from ..api.job import ShellJob
from ..api.values import Json
from ..core.job.attempt import StartRequest
from . import init_container_logs, pod_supervisor, supervisor_volume
from .resources import JOBS, owner_reference
from .supervisor_volume import ImageSettings, RuntimeMethod

_SIDECAR_IMAGE_UID = 65532  # the non-root user of our own image
_NON_DEVICE_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_KUEUE_LABEL_PREFIX = "kueue.x-k8s.io/"
_LABELS_COPIED_FROM_JOB = (
    *(names.SCHEDULE_LABEL, names.TASK_LABEL, names.BATCH_LABEL),
    *(names.GROUP_LABEL, names.GROUP_UID_LABEL, names.ITEM_INDEX_LABEL),
)


def build_pod(job: ShellJob, start: StartRequest, images: ImageSettings) -> Json:
    """Returns the manifest of the pod that `start` describes: an attempt's pod, or a finishing pod."""
    user_spec = _finishing_pod_spec(job.spec.pod.spec) if start.finishing_try else job.spec.pod.spec
    supervisor = pod_supervisor.build_parts(job, start)
    job_container = _job_container(job, supervisor.container_fields, images, is_finishing=bool(start.finishing_try))
    init_containers = [
        init_container_logs.with_message_policy(container, user_spec, keep_log_tail=job.spec.keep_log_tail)
        for container in user_spec.get("initContainers", [])
    ]
    names_service_account = "serviceAccountName" in user_spec or "serviceAccount" in user_spec
    spec = {
        # The script gets API rights only if its author names a service account.
        **({} if names_service_account else {"automountServiceAccountToken": False}),
        **user_spec,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": math.ceil(start.longest_stop),
        "initContainers": init_containers,
        "containers": [job_container, *user_spec.get("containers", [])],
        "volumes": [*user_spec.get("volumes", []), *supervisor.volumes],
    }
    metadata = {
        "name": start.name,
        "namespace": job.metadata.namespace,
        "labels": _pod_labels(job, start),
        "annotations": _pod_annotations(job, start) | supervisor.annotations,
        "finalizers": [names.POD_FINALIZER],
        "ownerReferences": [owner_reference(JOBS, {"metadata": {"name": job.metadata.name, "uid": job.metadata.uid}})],
    }
    pod: Json = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    if job.spec.image:
        _add_runtime(pod, images)
    pull_secrets = [*(secret.get("name") for secret in user_spec.get("imagePullSecrets", [])), *images.pull_secrets]
    if pull_secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in dict.fromkeys(pull_secrets)]
    return pod


def _pod_labels(job: ShellJob, start: StartRequest) -> dict[str, str]:
    """Returns the user's labels for the pod, together with the labels that tie the pod to its job and its attempt.

    A finishing pod gets none of Kueue's labels, so that the end hook does not wait in a Kueue queue.
    """
    user_labels, metadata = job.spec.pod.metadata.labels, job.metadata
    if start.finishing_try:
        user_labels = {key: value for key, value in user_labels.items() if _KUEUE_LABEL_PREFIX not in key}
    labels = {
        "velero.io/exclude-from-backup": "true",  # a restored pod would start the script again
        **user_labels,
        **{key: metadata.labels[key] for key in _LABELS_COPIED_FROM_JOB if key in metadata.labels},
        names.JOB_LABEL: names.label_value(metadata.name),
        names.JOB_UID_LABEL: metadata.uid,
        names.ATTEMPT_LABEL: str(start.number),
        names.HELD_LABEL: "true",
    }
    if start.finishing_try:
        labels[names.FINISHING_LABEL] = str(start.finishing_try)
    return labels


def _pod_annotations(job: ShellJob, start: StartRequest) -> dict[str, str]:
    """Returns the user's annotations for the pod, together with the annotations that name its job and its locks.

    Karpenter is asked not to evict a finishing pod, or a pod whose eviction would fail the job.
    """
    annotations = {"kubectl.kubernetes.io/default-container": names.CONTAINER}
    if start.finishing_try or verdict_for(Reason.RECLAIMED, None, start.plan.policy).ends_the_job:
        annotations["karpenter.sh/do-not-disrupt"] = "true"
    annotations |= job.spec.pod.metadata.annotations
    # The operator acts on these two annotations, so a manifest must not be able to set them.
    annotations.pop(supervisor_volume.METHOD_ANNOTATION, None)
    annotations.pop(names.LOCKS_ANNOTATION, None)
    if locks := [(lock.name, lock.limit) for lock in job.spec.locks] or start.locks:
        annotations[names.LOCKS_ANNOTATION] = ",".join(f"{name}={limit}" for name, limit in locks)
    if job.item:
        annotations[names.GROUP_ANNOTATION] = job.item.group
    return annotations | {names.JOB_ANNOTATION: job.metadata.name}


def _job_container(job: ShellJob, supervisor_fields: Json, images: ImageSettings, *, is_finishing: bool) -> Json:
    """Returns the container in which the supervisor runs the script, with the image and resources of the job's spec."""
    spec = job.spec
    uses_our_image = not spec.image or spec.image == images.operator_image
    security_context = spec.security_context
    if uses_our_image:
        security_context = _with_restricted_defaults(security_context, spec.pod.spec)
    container = {
        **supervisor_fields,
        "name": names.CONTAINER,
        "image": spec.image or images.image,
        "imagePullPolicy": spec.image_pull_policy or (images.pull_policy if uses_our_image else None),
        "resources": _without_devices(spec.resources) if is_finishing else spec.resources,
        "volumeMounts": [
            *(spec.volume_mounts or []),
            *([supervisor_volume.MOUNT] if spec.image else []),
            *supervisor_fields["volumeMounts"],
        ],
        "workingDir": spec.working_dir,
        "securityContext": security_context,
    }
    return {key: value for key, value in container.items() if value is not None}


def _with_restricted_defaults(container_security: Json | None, pod_spec: Json) -> Json:
    """Returns a container's security context with the defaults that the `restricted` Pod Security Standard requires.

    Whatever the user sets on the container or the pod wins. A user who asks for root, for privileged mode or for added
    capabilities gets no defaults.
    """
    container_security, pod_security = container_security or {}, pod_spec.get("securityContext", {})
    wants_privileges = container_security.get("privileged") or container_security.get("capabilities", {}).get("add")
    if wants_privileges or (pod_security | container_security).get("runAsUser") == 0:
        return container_security
    defaults = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {key: value for key, value in defaults.items() if key not in pod_security} | container_security


def _add_runtime(pod: Json, images: ImageSettings) -> None:
    """Adds to the pod the volume, and if need be the init container, that bring the supervisor into a user's image."""
    spec = pod["spec"]
    pod["metadata"]["annotations"][supervisor_volume.METHOD_ANNOTATION] = images.runtime_method.value
    spec["volumes"].append(supervisor_volume.build_volume(images))
    if images.runtime_method is RuntimeMethod.INIT_CONTAINER:
        job_container = spec["containers"][0]
        settings = {
            # Quotas and the Guaranteed QoS class require resources on every container.
            "resources": _without_devices(job_container.get("resources")),
            "securityContext": _copy_container_security(job_container, spec),
        }
        spec["initContainers"].append(supervisor_volume.build_copy_container(images) | settings)


def _copy_container_security(job_container: Json, pod_spec: Json) -> Json:
    """Returns the security context of the init container that copies the supervisor into the pod.

    Any admission policy that admits the job's container must admit this container too.
    """
    # The user is fixed only if the pod's user is root, as some clusters assign each namespace its own user.
    user = {"runAsUser": _SIDECAR_IMAGE_UID} if pod_spec.get("securityContext", {}).get("runAsUser") == 0 else {}
    security = _with_restricted_defaults({"readOnlyRootFilesystem": True, **user}, pod_spec)
    # `restricted` demands a seccomp profile and OpenShift's `anyuid` forbids one, so the job's container decides.
    security.pop("seccompProfile", None)
    if profile := job_container.get("securityContext", {}).get("seccompProfile"):
        security["seccompProfile"] = profile
    return security


def _without_devices(resources: Json | None) -> Json:
    """Returns a container's requests and limits for CPU, memory and ephemeral storage, without GPUs or claims."""
    return {
        section: {name: amount for name, amount in amounts.items() if name in _NON_DEVICE_RESOURCES}
        for section, amounts in (resources or {}).items()
        if section != "claims"
    }


def _finishing_pod_spec(user_spec: Json) -> Json:
    """Returns the user's pod spec without the parts that a finishing pod, which runs only the end hook, does not need.

    Extra containers, ordinary init containers, devices and scheduling gates are dropped. Native sidecars stay, as the
    hook may need a proxy.
    """
    dropped_fields = ("containers", "resourceClaims", "schedulingGates")
    spec = {key: value for key, value in user_spec.items() if key not in dropped_fields}
    spec["initContainers"] = [
        {**container, "resources": _without_devices(container.get("resources"))}
        for container in user_spec.get("initContainers", [])
        if container.get("restartPolicy") == "Always"
    ]
    return spec
