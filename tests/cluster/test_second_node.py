"""A real node is cut off, powered off, rebooted, deleted and drained, while jobs run on it."""

import pytest

from shelljob_operator.kube.resources import PODS
from tests.cluster import second_node
from tests.cluster.harness import api, kubectl
from tests.support import summary, until

pytestmark = pytest.mark.second_node

DB = [{"name": "db"}]
NOTE = 'note() { echo "$*" >> "/shared/$SHELLJOB_NAME"; }; '
# Each attempt notes its node, and runs until the test lets it end.
WORK = NOTE + 'note start "$NODE"; until [ -e "/shared/go-$SHELLJOB_NAME" ]; do sleep 0.1; done'
END_HOOK = NOTE + 'note end "$2" "$SHELLJOB_REASON" "$NODE"'
NODE_VARIABLE = [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]


@pytest.fixture(scope="module")
def added():
    with second_node.added():
        yield


@pytest.fixture
def ns(added, ns):
    yield ns
    second_node.restore()


def start_on_second(ns, name, script=WORK, **spec):
    ns.start(script, name, end=END_HOOK, env=NODE_VARIABLE, pod=second_node.PREFERRED, **spec)
    assert until(lambda: ns.ledger(name), 90, lambda: ns.status(name)) == ["start second"]
    ns.await_fields(name, phase="Running")


def start_waiter(ns):
    """Starts a job that waits for the lock. Once it runs, it copies what the holder has noted so far."""
    ns.start("cp /shared/holder /shared/seen-by-waiter", "waiter", end=END_HOOK, env=NODE_VARIABLE, locks=DB)
    ns.await_fields("waiter", reason="WaitingForLock")


def test_a_partition_that_heals_loses_no_result_and_starts_nothing_twice(ns):
    start_on_second(ns, "holder", locks=DB, retry={"reclaims": 5})
    start_on_second(ns, "cancelled", f"trap 'note trap' EXIT; {WORK}")
    start_on_second(ns, "deleted", graceTimeout=1, hooks={"timeout": 1}, retry={"reclaims": 5})
    start_waiter(ns)

    second_node.cut_network()
    ns.touch("go-holder")
    ns.patch("cancelled", cancel=True)
    ns.kubectl("delete", "shelljob/deleted", "--wait=false")
    assert "may still be running" in ns.await_fields("holder", reason="NodeUnreachable", seconds=120)["message"]
    until(lambda: not ns.get("deleted"), 120, lambda: ns.status("deleted"), every=0.5)
    assert (ns.status("waiter")["reason"], ns.status("holder")["attempt"]) == ("WaitingForLock", 1)
    assert "finishTime" not in ns.status("cancelled")

    second_node.mend_network()
    assert summary(ns.finished("holder")) == ("Succeeded", "Completed", 0)
    assert summary(ns.finished("cancelled")) == ("Cancelled", "Cancelled", 1)
    assert ns.finished("waiter")["phase"] == "Succeeded"
    assert ns.ledger("holder") == ns.ledger("seen-by-waiter") == ["start second", "end 0 Completed second"]
    assert ns.ledger("cancelled") == ["start second", "trap", "end 1 Cancelled second"]
    until(lambda: not ns.items(PODS, labelSelector="shelljob.dev/job=deleted"), 90)
    assert ns.ledger("deleted").count("start second") == 1


def test_a_reboot_is_a_reclaim(ns):
    start_on_second(ns, "retried", retry={"reclaims": 1})
    start_on_second(ns, "lost")

    second_node.power_off()
    ns.touch("go-retried")
    second_node.power_on()

    lost, retried = ns.finished("lost"), ns.finished("retried")
    assert summary(lost) == ("Failed", "Reclaimed", 1)
    assert "lost when node second restarted" in lost["message"]
    assert [line.rpartition(" ")[0] for line in ns.ledger("lost")] == ["start", "end 1 Reclaimed"]
    assert ([attempt["reason"] for attempt in retried["attempts"]], retried["failures"]) == (
        ["Reclaimed", "Completed"],
        0,
    )


def test_after_a_power_cut_a_holder_keeps_its_lock_until_its_node_is_out_of_service(ns):
    start_on_second(ns, "holder", locks=DB)
    start_waiter(ns)

    second_node.power_off()
    ns.await_fields("holder", reason="NodeUnreachable", seconds=120)
    assert (ns.status("waiter")["reason"], ns.ledger("holder")) == ("WaitingForLock", ["start second"])

    second_node.mark_out_of_service()
    assert summary(ns.finished("holder", seconds=150)) == ("Failed", "Reclaimed", 1)
    assert ns.finished("waiter")["phase"] == "Succeeded"
    assert ns.ledger("seen-by-waiter") == ["start second", "end 1 Reclaimed testbed"]


def test_the_jobs_of_a_deleted_node_go_on_elsewhere(ns):
    start_on_second(ns, "retried", retry={"reclaims": 1})
    start_on_second(ns, "lost")

    second_node.power_off()
    ns.touch("go-retried")
    api("DELETE", f"/api/v1/nodes/{second_node.NAME}")

    lost = ns.finished("lost", seconds=150)
    assert (summary(lost), "node second was deleted" in lost["message"]) == (("Failed", "Reclaimed", 1), True)
    assert ns.ledger("lost") == ["start second", "end 1 Reclaimed testbed"]
    assert ns.finished("retried")["phase"] == "Succeeded"
    assert ns.ledger("retried") == ["start second", "start testbed", "end 0 Completed testbed"]


def test_a_drain_moves_a_holder_to_the_other_node_with_its_lock(ns):
    start_on_second(ns, "holder", f"trap 'note trap' EXIT; {WORK}", locks=DB, retry={"reclaims": 1})
    start_waiter(ns)

    kubectl("drain", second_node.NAME, "--delete-emptydir-data", "--timeout=90s")
    until(lambda: "start testbed" in ns.ledger("holder"), 90, lambda: ns.status("holder"))
    ns.touch("go-holder")

    assert "drain of node second" in ns.finished("holder")["attempts"][0]["message"]
    assert ns.finished("waiter")["phase"] == "Succeeded"
    assert ns.ledger("seen-by-waiter") == ["start second", "trap", "start testbed", "trap", "end 0 Completed testbed"]
