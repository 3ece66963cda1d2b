"""Deletes the oldest finished pods of a node before there are more than its kubelet can list."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ...api import names
from ...api.base import Json
from ...kube import node_room
from ...kube.resources import PODS
from ..runtime.cache import Name, name_of
from ..runtime.queue import Key
from .context import Context
from .job.pods import job_uid


class _FinishedPod(NamedTuple):
    created: str
    name: Name
    uid: str
    room: node_room.Room


@dataclass
class _Node:
    pods: dict[str, set[_FinishedPod]] = field(default_factory=dict)  # by namespace
    kib: Counter[str] = field(default_factory=Counter)  # the same


class FinishedPodController:
    """The namespace that takes the most room on the node makes way, so that no tenant pushes out another's logs."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._kept: dict[Name, _FinishedPod] = {}
        self._nodes: dict[str, _Node] = {}
        self._to_delete: dict[Name, str] = {}  # with each pod's UID
        context.informer.follow_metadata(PODS, f"{names.ROOM_LABEL},!{names.HELD_LABEL}", self._on_pod, self._forget)

    def _on_pod(self, body: Json) -> None:
        name, metadata, room = name_of(body), body["metadata"], node_room.read(body)
        if self._to_delete.get(name) == metadata["uid"]:
            return
        self._forget(name)
        if not (room and job_uid(body)) or "deletionTimestamp" in metadata:
            return
        pod = self._kept[name] = _FinishedPod(metadata["creationTimestamp"], name, metadata["uid"], room)
        node = self._nodes.setdefault(room.node, _Node())
        node.pods.setdefault(name[0], set()).add(pod)
        node.kib[name[0]] += room.kib
        while node.kib.total() > node_room.NODE_KIB:
            ((namespace, _),) = node.kib.most_common(1)
            oldest = min(node.pods[namespace])
            self._forget(oldest.name)
            self._to_delete[oldest.name] = oldest.uid
            self._context.queue.add(Key(PODS.kind, *oldest.name))

    def _forget(self, name: Name) -> None:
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

    async def reconcile(self, namespace: str, name: str, doubtful: bool) -> None:
        if uid := self._to_delete.get((namespace, name)):
            await self._context.client.delete(PODS, namespace, name, uid=uid)
