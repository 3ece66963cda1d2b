"""Starts, breaks and mends the test cluster's second node, which hack/second-node runs."""

from contextlib import contextmanager
from functools import cache

from tests.cluster.harness import api, command, kubectl, sidecar_image
from tests.support import ROOT, until

NAME = "second"
_PATH = f"/api/v1/nodes/{NAME}"
_TOLERATIONS = [{"key": "test.shelljob.dev/second", "operator": "Exists"}]
_IS_THIS_NODE = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}]}
# The part of a pod's spec that puts it on the second node while that is ready, and else on the first.
PREFERRED = {
    "tolerations": _TOLERATIONS,
    "affinity": {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": _IS_THIS_NODE}]
        }
    },
}


def _second(*words, **options):
    return command(ROOT / "hack/cluster", "second", *words, **options)


def cut_network():
    _second("cut")


def mend_network():
    _second("mend")


def power_off():
    _second("off")


@cache
def _images():
    sidecar = sidecar_image()
    return sidecar, sidecar.replace("-sidecar:", "-runtime:"), "docker.io/library/debian:bookworm-slim"


def power_on():
    """Boots the node if it is off, and mends its network. Does not wait for the control plane to notice."""
    _second("up", *_images())


def takes_pods():
    """Returns whether the node is ready, and the control plane has removed the taints that said otherwise."""
    node = api("GET", _PATH)
    taints = [taint["key"] for taint in node["spec"].get("taints", [])] if node else []
    return taints == [_TOLERATIONS[0]["key"]]


def mark_out_of_service():
    kubectl("taint", "node", NAME, "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")


def restore():
    """Undoes whatever was done to the node, and waits until it takes pods."""
    if api("GET", _PATH):
        kubectl("uncordon", NAME)
        kubectl("taint", "node", NAME, "node.kubernetes.io/out-of-service-", check=False)
    power_on()
    until(takes_pods, 90, lambda: api("GET", _PATH), every=0.2)


@contextmanager
def added():
    """Adds the node to the cluster for the length of the block."""
    try:
        restore()
        yield
    finally:
        _second("remove")
