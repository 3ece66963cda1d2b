"""A node's finished pods never grow past what its kubelet can list."""

import asyncio
from types import SimpleNamespace

from shelljob_operator.api import names
from shelljob_operator.api.values import time_text
from shelljob_operator.daemon.controllers.finished_pods import FinishedPodController
from shelljob_operator.daemon.runtime.cache import name_of
from shelljob_operator.kube import finished_pod_limit, pod_builder, pod_patches, supervisor_volume
from tests.unit.decisions import CREATED, Job


class Cluster:
    """A pretended cluster, which serves the controller of finished pods as its informer, work queue and client."""

    def __init__(self):
        self.deleted, self._due, self._made = [], [], 0
        self._controller = FinishedPodController(SimpleNamespace(informer=self, queue=self, client=self))

    def watch_metadata(self, resource, selector, on_seen, on_gone):
        self.on_seen, self.on_gone = on_seen, on_gone

    def add(self, key):
        self._due.append(key)

    async def delete(self, resource, namespace, name, uid):
        self.deleted.append((namespace, name))
        self.on_gone((namespace, name))

    def finish(self, count, namespace="team", node="one", **spec):
        """Shows the controller so many new finished pods on a node, lets it work, and returns the pods."""
        job = Job(**spec)
        pod = pod_builder.build_pod(job.job, job.starts[0], supervisor_volume.ImageSettings("sidecar"))
        pod["spec"]["nodeName"], pod["metadata"]["uid"] = node, "uid"
        labels = pod["metadata"]["labels"] | pod_patches.remove_finalizer(pod)["metadata"]["labels"]
        finished = []
        for _ in range(count):
            self._made += 1
            own = {"name": f"pod-{self._made}", "creationTimestamp": time_text(CREATED + self._made)}
            finished.append({"metadata": pod["metadata"] | own | {"namespace": namespace, "labels": labels}})
            self.on_seen(finished[-1])
        asyncio.run(self._work())
        return finished

    async def _work(self):
        while self._due:
            await self._controller.reconcile(*self._due.pop(0)[1:], False)


def test_of_ten_thousand_small_pods_the_oldest_make_way():
    cluster = Cluster()
    finished = cluster.finish(10_000)
    assert cluster.deleted == list(map(name_of, finished[:-4096]))


def test_large_annotations_count():
    cluster = Cluster()
    cluster.finish(100, pod={"metadata": {"annotations": {"notes": "x" * 120 * 1024}}})
    assert 100 - len(cluster.deleted) == finished_pod_limit.KIB_PER_NODE // 122


def test_the_namespace_that_takes_the_most_room_makes_way():
    cluster = Cluster()
    cluster.finish(2000, "quiet")
    cluster.finish(5000, "busy")
    assert ({namespace for namespace, _ in cluster.deleted}, len(cluster.deleted)) == ({"busy"}, 7000 - 4096)


def test_a_pod_counts_once_on_its_own_node_and_only_while_it_exists():
    cluster = Cluster()
    finished = cluster.finish(4096)
    cluster.on_seen(finished[0])
    cluster.on_gone(name_of(finished[1]))
    cluster.finish(1)
    cluster.finish(4096, node="two")
    assert cluster.deleted == []


def test_a_label_on_somebody_elses_pod_gets_nothing_deleted():
    cluster = Cluster()
    labels = {names.ROOM_LABEL: f"{names.digest('one')}.9999"}
    cluster.on_seen({"metadata": {"namespace": "team", "name": "web", "uid": "1", "labels": labels}})
    cluster.finish(1)
    assert cluster.deleted == []
