"""No number or size of finished jobs takes a node down."""

import base64
import json
import os

import pytest

from shelljob_operator.kube.resources import JOBS, PODS
from tests.cluster.harness import KIND, api, command
from tests.support import ROOT, manifest, until

pytestmark = pytest.mark.disruptive  # they fill the node

LARGE_JOBS = int(os.environ.get("LARGE_JOBS", 70))


def run_all(ns, count, **spec):
    for number in range(count):
        api("POST", JOBS.path(ns.name), manifest(f"job-{number:03}", **spec))
    settled = {"labelSelector": "shelljob.dev/settled"}
    for number in range(count):
        assert ns.finished(f"job-{number:03}", 200)["phase"] == "Succeeded"
    until(lambda: len(ns.items(JOBS, **settled)) == count, every=1)


def assert_the_node_serves(ns):
    ns.apply(manifest("next", script="true"))
    assert ns.finished("next")["phase"] == "Succeeded"
    (node,) = api("GET", "/api/v1/nodes")["items"]
    assert [one["status"] for one in node["status"]["conditions"] if one["type"] == "Ready"] == ["True"]


@pytest.fixture
def ns(ns):
    yield ns
    api("DELETE", JOBS.path(ns.name))
    if not KIND:  # or the next test would share the node's room with these sandboxes for a minute
        command(ROOT / "hack/cluster", "sweep", ns.name)


def test_finished_jobs_with_large_files_leave_the_node_ready(ns):
    noise = base64.b85encode(os.urandom(200 * 1024)).decode()
    script = '[ "$(wc -c < "$SHELLJOB_FILES/noise")" = 256000 ] && ! env | grep SHELLJOB_PARCEL'
    run_all(ns, LARGE_JOBS, script=script, files={"noise": noise})
    pods = ns.items(PODS)
    assert len(pods) == LARGE_JOBS
    assert max(len(json.dumps(pod["metadata"]["annotations"])) for pod in pods) < 1024
    assert_the_node_serves(ns)


def test_the_oldest_finished_pods_make_way(make_namespace, ns):
    other = make_namespace()
    other.apply(manifest(script="echo still here"))
    other.finished()
    run_all(ns, 72, script="true", pod={"metadata": {"annotations": {"notes": "x" * 126 * 1024}}})
    until(lambda: len(ns.items(PODS)) < 64, every=1)
    kept = {pod["metadata"]["labels"]["shelljob.dev/job"] for pod in ns.items(PODS)}
    assert (len(kept) > 60, "job-071" in kept, other.logs()) == (True, True, "still here\n")
    assert_the_node_serves(ns)
