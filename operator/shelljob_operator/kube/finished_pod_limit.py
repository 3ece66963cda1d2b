"""Sets the limit on a node's finished pods, and writes and reads the label by which they are counted against it.

A kubelet gets the list of all its sandboxes in one message and all its containers in another, finished pods
included. Once a message passes 16 MiB the kubelet can list nothing, and the node stays NotReady. So each finished
pod gets the label `shelljob.dev/room`, with its node and its size in those lists, and the operator deletes the
oldest pods.
"""

import json
import math
import re
from typing import NamedTuple

from ..api import names
from ..api.values import Json
from .pod_fields import has_node

KIB_PER_NODE = 8192  # half of the 16 MiB; the other half is left for running pods and for pods that are not ours
# A hash of the node's name, and the pod's size in KiB, such as `3fa9c01b2e.12`.
_ROOM_LABEL_VALUE = re.compile(r"(?P<node>[0-9a-f]+)\.(?P<kib>[1-9][0-9]{0,3})")


class Room(NamedTuple):
    """The node of a finished pod, and the pod's size in KiB in that node's lists of sandboxes and containers."""

    node: str  # a digest of the node's name
    kib: int


def build_room_label(pod: Json) -> dict[str, str]:
    """Returns the label that records a finished pod's node and size, or an empty dict if the pod never had a node."""
    spec, metadata = pod["spec"], pod["metadata"]
    if not has_node(pod):
        return {}
    # A sandbox is listed with the pod's labels and annotations, and a container takes about 1 KiB.
    sandbox_kib = math.ceil(len(json.dumps([metadata.get("labels"), metadata.get("annotations")])) / 1024)
    containers_kib = len(spec["containers"]) + len(spec.get("initContainers", []))
    return {names.ROOM_LABEL: f"{names.digest(spec['nodeName'])}.{sandbox_kib + containers_kib}"}


def read_room_label(pod: Json) -> Room | None:
    """Returns the node and the size from a finished pod's label, or None if the label is missing or malformed."""
    match = _ROOM_LABEL_VALUE.fullmatch(pod["metadata"].get("labels", {}).get(names.ROOM_LABEL, ""))
    return Room(match["node"], int(match["kib"])) if match else None
