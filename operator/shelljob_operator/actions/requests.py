"""Asks the operator to act on a schedule, task or alert, by writing an annotation and waiting for the answer.

The request is an annotation because GitOps tools would revert a change to the spec.
"""

import time
from typing import TYPE_CHECKING

from ..api.values import Json
from ..kube.resources import Resource
from ..views.watch import ObjectWatch, OnDisconnect
from . import ActionError
from .writes import patch_object

if TYPE_CHECKING:
    from ..kube.client import Client

ANSWER_SECONDS = 10  # after so long without an answer, it is likely that no operator is running
NO_ANSWER = "the request is stored, but no operator has answered it; check that one runs and serves this namespace"


def new_request_id() -> str:
    """Returns a value that no earlier request had. The operator acts on an annotation only when its value changes."""
    return str(time.time_ns())


async def send_request(
    client: "Client",
    namespace: str,
    resource: Resource,
    name: str,
    annotation: str,
    value: str,
    *,
    remove_annotation: str | None = None,
    dry_run: bool,
    on_disconnect: OnDisconnect,
) -> Json:
    """Annotates a schedule, task or alert, waits until its status repeats the annotation, and returns the object.

    `remove_annotation` names an opposite request, which is withdrawn in the same write. A dry run does not wait.
    Raises ActionError if no operator answers in time.
    """
    annotations = {annotation: value} | ({remove_annotation: None} if remove_annotation else {})
    patch = {"metadata": {"annotations": annotations}}
    parent = await patch_object(client, namespace, resource, name, patch, dry_run=dry_run)
    if dry_run:
        return parent
    async with ObjectWatch(client, namespace, resource, parent, on_disconnect) as watch:
        if not await watch.until(lambda: watch.status.get("requests", {}).get(annotation) == value, ANSWER_SECONDS):
            raise ActionError(NO_ANSWER)
        return watch.body
