"""Reads single fields from a pod's plain JSON, for the modules that interpret a pod's status."""

from ..api import names
from ..api.values import Json


def job_container_status(pod: Json) -> Json:
    """Returns the status of the container that runs the script, or an empty dict if the kubelet has reported none."""
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((status for status in statuses if status["name"] == names.CONTAINER), {})


def condition(pod: Json, condition_type: str) -> Json:
    """Returns the pod's condition of this type, or an empty dict if the pod has none."""
    conditions = pod.get("status", {}).get("conditions", [])
    return next((entry for entry in conditions if entry["type"] == condition_type), {})


def has_node(pod: Json) -> bool:
    return "nodeName" in pod["spec"]


def is_being_deleted(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def has_terminal_phase(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") in ("Failed", "Succeeded")


def lacks_sandbox(pod: Json) -> bool:
    """Returns whether the kubelet reports that the pod's sandbox is not yet set up, or has been taken down."""
    return condition(pod, "PodReadyToStartContainers").get("status") == "False"


def is_native_sidecar(init_container: Json) -> bool:
    """Returns whether an init container of a stored pod keeps running beside the pod's main containers."""
    return "restartPolicy" in init_container


def is_terminated(container_status: Json) -> bool:
    return "terminated" in container_status.get("state", {})
