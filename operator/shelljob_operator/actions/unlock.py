"""Cancels a job that a person knows to be dead, such as a job whose node is gone, so that its locks are freed."""

import time
from typing import TYPE_CHECKING

from ..api import facts, names
from ..api.values import Json
from ..kube.resources import JOBS, PODS
from ..views.objects import read_object
from . import ActionError
from .writes import patch_object

if TYPE_CHECKING:
    from ..kube.client import Client

# The reasons with which the operator says that it cannot tell whether a job's pod still runs.
_POD_STATE_UNKNOWN = ("NodeUnreachable", "PodLost")


async def unlock_job(client: "Client", namespace: str, name: str, *, dry_run: bool) -> Json:
    """Cancels a job and declares it dead, so that the operator frees its locks. Returns the job as stored.

    Raises ActionError if the job holds no lock or has a live pod. Neither is checked if the job's status says that its
    node is unreachable or its pod is lost.
    """
    job = await read_object(client, namespace, JOBS, name)
    name, uid, status = job["metadata"]["name"], job["metadata"]["uid"], job.get("status", {})
    if status.get("reason") not in _POD_STATE_UNKNOWN:
        if facts.is_finished(job) or not status.get("locks"):
            raise ActionError(f"{name} holds no lock; see `shelljob locks`")
        if pod := await _find_live_pod(client, namespace, uid):
            raise ActionError(f"{name} is running in pod {pod}, or about to; stop it with `shelljob cancel {name}`")
    patch = {"metadata": {"uid": uid, "annotations": {names.UNLOCK_ANNOTATION: uid}}, "spec": {"cancel": True}}
    return await patch_object(client, namespace, JOBS, name, patch, dry_run=dry_run)


async def _find_live_pod(client: "Client", namespace: str, job_uid: str) -> str | None:
    """Returns the name of a pod of the job that has not ended and whose node answers, if there is such a pod.

    A pod that seems not to have started counts too, because a kubelet reports a start late.
    """
    from ..kube import pod_status  # loads pydantic

    selector = f"{names.JOB_UID_LABEL}={job_uid},{names.HELD_LABEL}"
    for body in await client.items(PODS, namespace, labelSelector=selector):
        pod = pod_status.read_attempt(body)
        may_run = not pod.exit or pod.other_containers_run
        is_removal_overdue = pod.deletion_deadline is not None and time.time() > pod.deletion_deadline
        if may_run and not (pod.unreachable or is_removal_overdue):
            return pod.name
    return None
