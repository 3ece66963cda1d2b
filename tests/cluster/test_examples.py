"""The examples as they are written, but for stand-ins for a storage class and for PostgreSQL."""

import gzip

import pytest
import yaml

from shelljob_operator.kube.resources import SCHEDULES
from tests.cluster.harness import DEBIAN, api, kubectl
from tests.support import ROOT, config_map, summary, until


def example(name):
    return list(yaml.safe_load_all((ROOT / "examples" / name).read_text()))


@pytest.fixture
def volume(ns):
    """The namespace's shared folder, for the claim of that name."""

    def offer(claim):
        spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(ns.shared)}}
        spec["claimRef"] = {"namespace": ns.name, "name": claim}
        api("POST", "/api/v1/persistentvolumes", {"metadata": {"name": ns.name}, "spec": spec})

    yield offer
    api("DELETE", f"/api/v1/persistentvolumes/{ns.name}")


def test_each_example_is_tested():
    files = {path.name for path in (ROOT / "examples").iterdir()}
    assert files == {
        "hello.yaml",
        "checksum.sh",
        "hooks",
        "database-dump.yaml",
        "checkpointing-worker.yaml",
        "nightly-load.yaml",
    }


def test_hello(ns):
    ns.kubectl("apply", "-f", "examples/hello.yaml")
    assert ns.finished("hello")["outputs"] == {"steps": "3"}
    assert ns.logs("hello").splitlines()[-1] == "end hook: hello ended with exit code 0 (Completed)"


def test_nightly_load(ns):
    ns.kubectl("apply", "-f", "examples/nightly-load.yaml")
    job = ns.shelljob("trigger", "nightly-load", "-o", "name").stdout.strip()
    assert ns.shelljob("logs", "-f", job).stdout == "nightly-load (run type 1) ended with exit code 0\n"
    assert ns.await_fields("nightly-load", SCHEDULES, lastResult="Succeeded")["nextRunTime"].endswith(":30:00.000Z")


@pytest.mark.parametrize("cancelled", [False, True])
def test_database_dump(ns, volume, cancelled):
    volume("dumps")
    *rest, job = example("database-dump.yaml")
    job["spec"] |= DEBIAN
    job["spec"]["volumeMounts"].append({"name": "tools", "mountPath": "/usr/local/bin"})
    job["spec"]["pod"]["spec"]["volumes"].append(
        {"name": "tools", "configMap": {"name": "tools", "defaultMode": 0o755}}
    )
    pg_dump = f"#!/bin/sh\necho $PGDATABASE; {'touch /dumps/ready; sleep 999' * cancelled}"
    ns.kubectl("create", "secret", "generic", "database", "--from-literal=PGDATABASE=shop")
    ns.apply(config_map("tools", data={"pg_dump": pg_dump}), *rest, job)
    if cancelled:
        ns.ready().kubectl("delete", "shelljob/dump")
        assert list(ns.shared.iterdir()) == []
    else:
        file = ns.finished("dump")["outputs"]["file"]
        assert {path.name: gzip.decompress(path.read_bytes()) for path in ns.shared.iterdir()} == {file: b"shop\n"}


@pytest.mark.disruptive
def test_the_checkpointing_worker_survives_a_drain_and_a_suspend(ns, volume):
    volume("progress")
    *rest, job = example("checkpointing-worker.yaml")
    job["spec"]["retry"]["reclaims"] = 1
    ns.apply(*rest, job)
    until(lambda: ns.ledger("done"))
    node = ns.pod("worker")["spec"]["nodeName"]
    try:
        kubectl("drain", node, "--pod-selector=shelljob.dev/job=worker", "--delete-emptydir-data")
        ns.await_fields("worker", reason="Unschedulable", attempt=2)
        drained_at = len(ns.ledger("done"))
    finally:
        kubectl("uncordon", node)
    until(lambda: len(ns.ledger("done")) > drained_at)
    ns.shelljob("suspend", "worker")
    ns.await_fields("worker", phase="Suspended")
    suspended_at = len(ns.ledger("done"))
    ns.shelljob("resume", "worker")
    status = ns.finished("worker")
    assert (summary(status), status["failures"], ns.ledger("results")) == (
        ("Succeeded", "Completed", 0),
        0,
        ["Succeeded"],
    )
    assert [attempt["reason"] for attempt in status["attempts"]] == ["Reclaimed", "Suspended", "Completed"]
    assert ns.ledger("done") == [f"item {number}" for number in range(1, 31)]
    logs = ns.shelljob("logs", "worker").stdout
    assert (
        f"attempt 2 starts after item {drained_at}\n" in logs,
        f"attempt 3 starts after item {suspended_at}\n" in logs,
    ) == (True, True)
