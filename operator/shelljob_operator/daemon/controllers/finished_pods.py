"""Deletes the oldest finished pods of a node before there are more than its kubelet can list.

A kubelet lists its pods, finished or not, in a message of limited size. If they do not fit, its node is NotReady.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ...api import names
from ...api.values import Json
from ...kube import finished_pod_limit
from ...kube.resources import PODS
from ..runtime.cache import NamespacedName, name_of
from ..runtime.queue import Key
from .context import Context
from .job.pods import job_uid


class _FinishedPod(NamedTuple):
    """A finished pod that is kept for its logs, with its size in its kubelet's list. The oldest pod sorts first."""

    creation_timestamp: str
    name: NamespacedName
    uid: str
    room: finished_pod_limit.Room


@dataclass
class _NodeUsage:
    """The finished pods on one node, and the KiB that they take in the kubelet's list of containers."""

    pods: dict[str, set[_FinishedPod]] = field(default_factory=dict)  # by namespace
    kib: Counter[str] = field(default_factory=Counter)  # the KiB that those pods take, by namespace


class FinishedPodController:
    """Deletes a node's oldest finished pods, so that the kubelet's list of its containers stays within a size limit.

    The pods are taken from the namespace that has the largest share of that list, so that one tenant's pods do not
    cause the loss of another tenant's logs.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._kept: dict[NamespacedName, _FinishedPod] = {}
        self._nodes: dict[str, _NodeUsage] = {}
        self._to_delete: dict[NamespacedName, str] = {}  # the UID of each pod that is queued for deletion
        context.informer.watch_metadata(PODS, f"{names.ROOM_LABEL},!{names.HELD_LABEL}", self._on_pod, self._forget)

    def _on_pod(self, body: Json) -> None:
        """Counts a finished pod against its node, and queues old pods for deletion while the node is over its limit."""
        name, metadata, room = name_of(body), body["metadata"], finished_pod_limit.read_room_label(body)
        if self._to_delete.get(name) == metadata["uid"]:
            return
        self._forget(name)
        if not (room and job_uid(body)) or "deletionTimestamp" in metadata:
            return
        pod = self._kept[name] = _FinishedPod(metadata["creationTimestamp"], name, metadata["uid"], room)
        node = self._nodes.setdefault(room.node, _NodeUsage())
        node.pods.setdefault(name[0], set()).add(pod)
        node.kib[name[0]] += room.kib
        while node.kib.total() > finished_pod_limit.KIB_PER_NODE:
            ((namespace, _),) = node.kib.most_common(1)
            oldest = min(node.pods[namespace])
            self._forget(oldest.name)
            self._to_delete[oldest.name] = oldest.uid
            self._context.queue.add(Key(PODS.kind, *oldest.name))

    def _forget(self, name: NamespacedName) -> None:
        """Stops counting the named pod against its node, and cancels any queued deletion of that pod."""
        self._to_delete.pop(name, None)
        if not (pod := self._kept.pop(name, None)):
            return
        node, namespace = self._nodes[pod.room.node], name[0]
        node.pods[namespace].remove(pod)
        node.kib[namespace] -= pod.room.kib
        if not node.pods[namespace]:
            del node.pods[namespace], node.kib[namespace]
        if not node.pods:
            del self._nodes[pod.room.node]

    async def reconcile(self, namespace: str, name: str, after_failure: bool) -> None:
        """Deletes the named pod, if it is still queued for deletion."""
        if uid := self._to_delete.get((namespace, name)):
            await self._context.client.delete(PODS, namespace, name, uid=uid)
