"""Cancels a job that a person knows to be dead, such as a job whose node is gone, so that its locks are freed."""

import time
from typing import TYPE_CHECKING

from ..api import facts, names
from ..api.values import Json
from ..kube.resources import JOBS, PODS
from ..views.groups import item_of, read_unfinished_items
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
    node is unreachable or its pod is lost. A group is also refused if any of its items has a live pod.
    """
    job = await read_object(client, namespace, JOBS, name)
    name, uid = job["metadata"]["name"], job["metadata"]["uid"]
    if not _is_pod_state_unknown(job):
        if item := item_of(job):
            raise ActionError(f"{name} holds no lock, as its group {item.group} holds any; see `shelljob locks`")
        if facts.is_finished(job) or not job.get("status", {}).get("locks"):
            raise ActionError(f"{name} holds no lock; see `shelljob locks`")
        await _refuse_live_pods(client, namespace, name, f"{names.JOB_UID_LABEL}={uid}")
    # A group shows an unreachable node as soon as one item does, while its other items may well be running.
    if facts.is_group(job):
        items = await read_unfinished_items(client, namespace, job)
        exempt = [f"{names.JOB_UID_LABEL}!={one['metadata']['uid']}" for one in items if _is_pod_state_unknown(one)]
        await _refuse_live_pods(client, namespace, name, ",".join([f"{names.GROUP_UID_LABEL}={uid}", *exempt]))
    patch = {"metadata": {"uid": uid, "annotations": {names.UNLOCK_ANNOTATION: uid}}, "spec": {"cancel": True}}
    return await patch_object(client, namespace, JOBS, name, patch, dry_run=dry_run)


def _is_pod_state_unknown(job: Json) -> bool:
    return job.get("status", {}).get("reason") in _POD_STATE_UNKNOWN


async def _refuse_live_pods(client: "Client", namespace: str, job_name: str, selector: str) -> None:
    """Raises ActionError if a pod that matches the label selector has not ended, and its node answers.

    A pod that seems not to have started counts too, because a kubelet reports a start late.
    """
    from ..kube import pod_status  # loads pydantic

    for body in await client.items(PODS, namespace, labelSelector=f"{selector},{names.HELD_LABEL}"):
        pod = pod_status.read_attempt(body)
        may_run = not pod.exit or pod.other_containers_run
        is_removal_overdue = pod.deletion_deadline is not None and time.time() > pod.deletion_deadline
        if may_run and not (pod.unreachable or is_removal_overdue):
            raise ActionError(
                f"{job_name} is running in pod {pod.name}, or about to; stop it with `shelljob cancel {job_name}`"
            )
