"""Jobs take turns: after others, outside blackouts, and under locks."""

import time

from shelljob_operator.api.values import time_of
from shelljob_operator.kube.resources import JOBS, PODS, TASKS
from tests.cluster.harness import AWAIT_GO, BLOCK, api
from tests.support import conditions, config_map, manifest, summary, until

DB = [{"name": "db"}]


def test_a_lock_passes_on_in_order_and_only_after_the_holders_trap_and_end_hook(ns):
    script = f"trap 'sleep 1; echo trap >> /shared/ledger' EXIT; {BLOCK}"
    ns.start(script, locks=DB, end="sleep 1; echo hook >> /shared/ledger").ready()
    for name in ("z", "a"):
        ns.apply(manifest(name, **ns.spec("echo $SHELLJOB_NAME >> /shared/ledger", locks=DB)))
        ns.await_fields(name, phase="Pending", reason="WaitingForLock")
    assert len(ns.items(PODS)) == 1
    ns.kubectl("delete", "shelljob/job")
    assert ("locks" in ns.finished("a"), ns.ledger()) == (False, ["trap", "hook", "z", "a"])


def test_a_label_does_not_free_a_lock(ns):
    ns.start(AWAIT_GO, locks=DB).ready()
    ns.apply(manifest("next", **ns.spec("echo next >> /shared/ledger", locks=DB)))
    ns.await_fields("next", reason="WaitingForLock")
    ns.kubectl("label", "shelljob/job", "shelljob.dev/settled=forged")
    until(lambda: "shelljob.dev/settled" not in ns.get()["metadata"].get("labels", {}))
    assert ns.status("next")["reason"] == "WaitingForLock"
    ns.touch("go")
    assert (ns.finished("next")["phase"], ns.ledger()) == ("Succeeded", ["start", "end 0 Completed false", "next"])


def test_after_gets_the_outputs_of_a_job_that_comes_later_and_expires_at_once(ns):
    ns.apply(
        manifest("verify", script='shelljob output saw "$SHELLJOB_INPUT_file_name"', after=[{"jobName": "dump"}]),
        manifest("rescue", script="true", after=[{"jobName": "dump", "result": "Failed"}]),
    )
    ns.await_fields("verify", reason="WaitingForJob")
    ns.apply(manifest("dump", script="shelljob output file-name '$(a) b'", ttlAfterFinished=0))
    assert ns.finished("verify")["outputs"] == {"saw": "$(a) b"}
    assert summary(ns.finished("rescue")) == ("Cancelled", "DependencyNotMet", 1)
    until(lambda: not ns.get("dump"))


def test_a_cycle_is_invalid(ns):
    edges = {"a": "b", "b": "c", "c": "a"}
    ns.apply(*(manifest(name, script="true", after=[{"jobName": edges[name], "result": "Any"}]) for name in edges))
    assert [ns.finished(name)["reason"] for name in edges] == ["Invalid"] * 3


def test_a_job_starts_when_its_blackout_closes(ns):
    close = int(time.time()) + 5
    opened = close // 60 * 60 - 60
    window = {"schedule": f"{time.gmtime(opened).tm_min} * * * *", "duration": f"{close - opened}s"}
    ns.apply(manifest(script="true", blackouts=[window]))
    assert time_of(ns.finished()["startTime"]) >= close


def test_a_task_runs_each_revision_once_and_a_job_waits_for_the_current_one(ns):
    def deploy(sql):
        spec = ns.spec(
            'cat "$(dirname "$0")"/sql/* >> /shared/ledger',
            filesFrom=[{"configMapRef": {"name": "sql"}, "path": "sql"}],
        )
        template = {"spec": spec | {"ttlAfterFinished": 0}}
        ns.apply(
            config_map("sql", data={"1.sql": f"{sql}\n"}), manifest("migrate", kind="ShellTask", jobTemplate=template)
        )

    deploy("one")
    assert conditions(ns.await_fields("migrate", TASKS, result="Succeeded"))["Ready"]
    deploy("two")
    ns.apply(manifest(**ns.spec("echo after >> /shared/ledger", after=[{"taskName": "migrate"}])))
    assert (ns.finished()["phase"], ns.ledger()) == ("Succeeded", ["one", "two", "after"])
    backup = ns.get("migrate", TASKS)
    marks = {"annotations": backup["metadata"]["annotations"]}
    api("POST", TASKS.path(ns.name), manifest("copy", marks, "ShellTask", **backup["spec"]))
    assert ns.await_fields("copy", TASKS, result="Succeeded")["runs"] == 0
    until(lambda: len(ns.items(JOBS)) == 1)


def test_a_migration_that_waits_does_not_start_after_its_rollback(ns):
    def deploy(version):
        spec = ns.spec(f"echo {version} >> /shared/ledger", locks=DB)
        ns.apply(manifest("migrate", kind="ShellTask", jobTemplate={"spec": spec}))

    deploy("one")
    ns.await_fields("migrate", TASKS, result="Succeeded")
    ns.start(AWAIT_GO, locks=DB, end=None).ready()
    deploy("two")
    waiting = ns.await_fields("migrate", TASKS, activeCount=1, runs=2)["active"][0]["name"]
    until(lambda: ns.get(waiting))
    ns.await_fields(waiting, reason="WaitingForLock")
    deploy("one")
    assert summary(ns.finished(waiting)) == ("Cancelled", "Superseded", 1)
    ns.touch("go")
    ns.finished()
    assert (ns.await_fields("migrate", TASKS, result="Succeeded")["runs"], ns.ledger()) == (2, ["one", "start"])


def test_the_first_jobs_with_locks_in_a_namespace_keep_their_order(ns):
    for name in "cab":
        api("POST", JOBS.path(ns.name), manifest(name, **ns.spec("echo $SHELLJOB_NAME >> /shared/ledger", locks=DB)))
    assert ([ns.finished(name)["phase"] for name in "cab"], ns.ledger()) == (["Succeeded"] * 3, ["c", "a", "b"])
