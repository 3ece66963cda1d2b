"""The label that says on which node a finished pod lies, and how much of that node's room it takes.

A kubelet lists all its sandboxes in one message and all its containers in another, those of finished pods included.
Past 16 MiB it can list none, and the node is NotReady for good.
"""

import json
import math
import re
from typing import NamedTuple

from ..api import names
from ..api.base import Json

NODE_KIB = 8192  # the other half is for pods that run, and for everybody else's
_LABEL = re.compile(r"(?P<node>[0-9a-f]+)\.(?P<kib>[1-9][0-9]{0,3})")


class Room(NamedTuple):
    node: str  # a digest of its name
    kib: int


def label(pod: Json) -> dict[str, str]:
    """Returns the label for a pod that is being released: none, if it never had a node."""
    spec, metadata = pod["spec"], pod["metadata"]
    if "nodeName" not in spec:
        return {}
    # A sandbox is listed with the pod's labels and annotations, and a container takes about 1 KiB.
    sandbox = math.ceil(len(json.dumps([metadata.get("labels"), metadata.get("annotations")])) / 1024)
    containers = len(spec["containers"]) + len(spec.get("initContainers", []))
    return {names.ROOM_LABEL: f"{names.digest(spec['nodeName'])}.{sandbox + containers}"}


def read(pod: Json) -> Room | None:
    found = _LABEL.fullmatch(pod["metadata"].get("labels", {}).get(names.ROOM_LABEL, ""))
    return Room(found["node"], int(found["kib"])) if found else None
