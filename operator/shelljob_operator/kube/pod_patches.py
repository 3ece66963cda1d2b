"""Builds the patches that the operator applies to a job's pod after it has created the pod."""

from shelljob_sidecar.protocol.plan_and_control import Control

from ..api import names
from ..api.values import Json
from . import finished_pod_limit
from .pod_fields import is_terminated
from .pod_supervisor import CONTROL_ANNOTATION


def set_control(pod: Json, control: Control) -> Json:
    """Returns the patch that sends the supervisor a stop request, grace period or heartbeat, in a pod annotation.

    The patch fails if the pod has changed since it was read, so that a pod which has just been orphaned is not stopped
    by a decision that was made before.
    """
    version = pod["metadata"]["resourceVersion"]
    return {"metadata": {"resourceVersion": version, "annotations": {CONTROL_ANNOTATION: control.dumps()}}}


def remove_finalizer(pod: Json) -> Json:
    """Returns the strategic merge patch that removes our finalizer from a pod.

    The patch also removes the label by which the operator watches the pod, and adds the label by which the finished
    pods of a node are counted.
    """
    return {
        "metadata": {
            "uid": pod["metadata"]["uid"],
            "labels": {names.HELD_LABEL: None, **finished_pod_limit.build_room_label(pod)},
            "$deleteFromPrimitiveList/finalizers": [names.POD_FINALIZER],
        }
    }


def stop_remaining_containers(pod: Json) -> Json | None:
    """Returns the patch that stops the containers which outlive the job's container, or None if no patch is needed.

    The patch sets a deadline that has already passed. Unlike deleting the pod, this keeps the containers' logs.
    """
    statuses = pod.get("status", {}).get("containerStatuses", [])
    terminated = {status["name"] for status in statuses if is_terminated(status)}
    others_outlive_script = names.CONTAINER in terminated and len(terminated) < len(statuses)
    if others_outlive_script and pod["spec"].get("activeDeadlineSeconds") != 1:
        return {"spec": {"activeDeadlineSeconds": 1}}
    return None
