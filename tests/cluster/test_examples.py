"""The examples as they are written, but for a stand-in for a storage class, and Debian's PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import yaml

from shelljob_operator.kube.resources import JOBS, SCHEDULES
from tests.cluster.alerting import inbox_on_the_node, secret
from tests.cluster.harness import api, kubectl
from tests.support import ROOT, manifest, summary, until

POSTGRES = {"image": "localhost/postgres:1"}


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
        "night.yaml",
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


@pytest.fixture
def database(ns):
    """A server on a socket in the shared folder. Returns a function that asks it."""
    start = "initdb -D /tmp/data -U shop -A trust > /dev/null; exec postgres -D /tmp/data -k /shared -c jit=off"
    ns.apply(manifest("server", **ns.spec(start, securityContext={"runAsUser": 65534}, **POSTGRES)))
    settings = {"PGHOST": "/dumps", "PGUSER": "shop", "PGDATABASE": "postgres"}
    ns.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "database"}, "stringData": settings})
    pod = ns.await_fields("server", phase="Running")["pod"]

    def ask(query, check=True):
        words = ("psql", "-h", "/shared", "-U", "shop", "-d", "postgres", "-Atc", query)
        return ns.kubectl("exec", pod, "-c", "job", "--", *words, check=check).stdout.strip()

    until(lambda: ask("select 1", check=False), every=0.5)
    return ask


def test_a_dump_its_check_and_a_vacuum_never_overlap_and_a_cancelled_dump_leaves_nothing(ns, volume, database):
    volume("dumps")
    database("create table orders as select generate_series(1, 100000) id")
    *rest, dump, verify, vacuum = example("database-dump.yaml")
    for schedule in (dump, verify, vacuum):
        spec = schedule["spec"]["jobTemplate"]["spec"]
        spec |= POSTGRES | {part: dump["spec"]["jobTemplate"]["spec"][part] for part in ("volumeMounts", "pod")}
    dump["spec"]["runAtStartup"] = "OnCreate"  # in place of the night
    ns.apply(*rest, verify, vacuum, dump)
    for name in ("vacuum", "dump"):
        ns.shelljob("trigger", name)
    ns.await_status(lambda status: len(status.get("history", [])) == 2, "verify", SCHEDULES)
    ns.await_fields("vacuum", SCHEDULES, lastResult="Succeeded")
    runs = [job["status"] for job in ns.items(JOBS, labelSelector="shelljob.dev/schedule")]
    spans = sorted((run["startTime"], run["finishTime"]) for run in runs)
    assert [run["phase"] for run in runs] == ["Succeeded"] * 5
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    assert [run["outputs"] for run in runs if "tables" in run.get("outputs", {})] == [{"tables": "1"}] * 2
    assert database("select vacuum_count from pg_stat_user_tables") == "1"

    with ThreadPoolExecutor(1) as pool:
        pool.submit(database, "begin; lock table orders; select pg_sleep(100)", check=False)
        until(lambda: database("select 1 from pg_stat_activity where wait_event = 'PgSleep'"))
        job = ns.shelljob("trigger", "dump", "-o", "name").stdout.strip()
        until(lambda: list(ns.shared.glob("*.partial")))
        ns.kubectl("delete", job)
        database("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'")
    assert [path.suffix for path in ns.shared.glob("*dump*")] == [".dump"] * 2


def test_two_tenants_fail_one_alert_names_them_and_one_rerun_finishes_the_night(ns, volume, database):
    volume("dumps")
    tenants, broken = ["acme", "globex", "o'neil & co", "umbrella", "wayne"], ["globex", "umbrella"]
    database(f"create table tenants as select unnest(array[{', '.join(f'$${name}$$' for name in tenants)}]) name")

    def give_orders(names):
        database("".join(f'create schema "{name}"; create table "{name}".orders as select 1 id;' for name in names))

    give_orders(set(tenants) - set(broken))
    claim, *schedules, alert = example("night.yaml")
    # The night is the one minute that comes next, in place of three different hours.
    tick = time.gmtime(time.time() + 80)  # that minute begins at least 20 s from now, after the schedules exist
    for schedule in schedules:
        schedule["spec"]["schedule"] = f"{tick.tm_min} {tick.tm_hour} * * *"
        schedule["spec"]["jobTemplate"]["spec"] |= POSTGRES
    with inbox_on_the_node(ns) as inbox:
        ns.apply(claim, secret(inbox.webhook_url) | {"metadata": {"name": "alerts"}}, alert, *schedules)
        (message,) = until(inbox.messages, 180, lambda: ns.items(JOBS))
        export = ns.status("export", SCHEDULES)["lastJob"]
        assert f"2 of 5 items failed: {', '.join(broken)}" in str(message)
        (report,) = ns.items(JOBS, labelSelector="shelljob.dev/schedule=report")
        assert report["status"]["reason"] == "WaitingForJob"

        give_orders(broken)
        exported = {path: path.stat().st_mtime_ns for path in ns.shared.glob("*/*.csv")}
        ns.shelljob("rerun", export)
        status = ns.finished(report["metadata"]["name"])
        assert (summary(status), status["outputs"]) == (("Succeeded", "Completed", 0), {"tenants": "5"})
        assert (len(exported), {path: path.stat().st_mtime_ns for path in exported}) == (3, exported)
        _, recovery = until(lambda: inbox.messages()[1:] and inbox.messages())
        assert "Recovered" in str(recovery)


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
