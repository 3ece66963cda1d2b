"""The commands on groups, such as `run --each` and `rerun --failed`, and `locks` and `unlock`."""

import json
import re
import signal
import subprocess

from shelljob_operator.kube.resources import JOBS, PODS
from tests.cluster.harness import AWAIT_GO, BLOCK
from tests.support import SHELLJOB, manifest, until


def test_each_item_runs_once_and_the_failures_are_rerun(ns, tmp_path):
    script = 'echo "$1 $2" | tee -a /shared/ledger; [ "$2" != "b c" ] || [ -e /shared/fixed ]'
    (tmp_path / "job.json").write_text(json.dumps(manifest("export", **ns.spec(script))))
    (tmp_path / "items").write_bytes(b"\xef\xbb\xbfa\r\n\r\nb c \r\n$(id)")
    done = ns.shelljob("run", tmp_path / "job.json", "x", "--each", tmp_path / "items", check=False)
    assert ns.ledger() == ["x a", "x b c", "x $(id)"]
    header, row = done.stdout.splitlines()
    assert (done.returncode, header.split()[0]) == (1, "ITEM")
    assert re.match(r"b c +export-\w+-\w+-1 +Failed +ScriptFailed +1 ", row)
    rerun = done.stderr.rpartition("again: shelljob ")[2].split()
    batch = rerun[rerun.index("-l") + 1]
    group = batch.partition("=")[2]
    assert re.search(r"Failed items:\n.*\n  b c ", ns.shelljob("describe", group).stdout)
    assert ns.shelljob("logs", group, "--item", "$(id)").stdout == "x $(id)\n"
    ns.touch("fixed")
    assert ns.shelljob(*rerun).stdout.count("created from") == 1
    assert ns.shelljob("wait", "-l", batch).stdout.count("\n") == 1
    assert (ns.shelljob(*rerun).stdout, ns.ledger()[3:]) == ("", ["x b c"])
    assert "--all" in ns.shelljob("rerun", group, check=False).stderr


def test_a_group_with_running_items_is_not_unlocked_and_ctrl_c_cancels_it(ns, tmp_path):
    spec = ns.spec(f"echo $1 >> /shared/ledger; {BLOCK}", locks=[{"name": "db"}])
    (tmp_path / "job.json").write_text(json.dumps(manifest(**spec)))
    (tmp_path / "items").write_text("\n".join(map(str, range(20))))
    words = [SHELLJOB, "run", "-n", ns.name, "job.json", "--each", "items", "--parallel", "2"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            until(lambda: len(ns.ledger()) == 2)
            (holder,) = json.loads(ns.shelljob("locks", "-o", "json").stdout)
            assert "is running in pod" in ns.shelljob("unlock", holder["job"], check=False).stderr
            run.send_signal(signal.SIGINT)
            table, said = run.communicate(timeout=90)
        finally:
            run.kill()
    assert (len(table.splitlines()), run.returncode, "18 not started" in said) == (3, 1, True)
    assert ([job["status"]["phase"] for job in ns.items(JOBS)], len(ns.ledger())) == (["Cancelled"] * 3, 2)


def test_a_schedules_listed_group_is_followed_and_rerun_as_one_run(ns):
    for_each = {"itemsScript": "printf 'a\\nb\\n'", "parallelism": 2}
    spec = ns.spec('echo "exporting $1"; [ "$1" = a ] || [ -e /shared/fixed ]', forEach=for_each)
    ns.apply(manifest("export", kind="ShellCronJob", jobTemplate={"spec": spec}))
    done = ns.shelljob("trigger", "export", "-f", check=False)
    assert (done.returncode, done.stdout.startswith("a\nb\n"), "shelljob-items" in done.stdout) == (1, True, False)
    assert "2 of 2 finished: 1 succeeded, 1 failed" in done.stderr
    log = ns.shelljob("logs", "schedule/export").stdout.splitlines()
    assert [line for line in log if "shelljob:" not in line] == ["a", "b", "[a] exporting a", "[b] exporting b"]
    ns.touch("fixed")
    again = ns.shelljob(*done.stderr.rpartition("again: shelljob ")[2].split(), "-o", "name").stdout.strip()
    assert ns.shelljob("logs", "-f", again).stdout == "[b] exporting b\n"
    assert ns.shelljob("wait", "schedule/export", "-o", "name").stdout.split() == [again]


def test_the_line_is_shown_and_only_a_holder_that_does_not_run_is_unlocked(ns):
    locks = [{"name": "db"}]
    ns.start(AWAIT_GO, "holder", locks=locks).ready()
    for name in ("second", "third"):
        ns.apply(manifest(name, script="", locks=locks))
        ns.await_fields(name, reason="WaitingForLock")
    rows = [line.split()[:3] for line in ns.shelljob("locks").stdout.splitlines()[1:]]
    assert rows == [["db", "holder", "holder"], ["db", "1", "second"], ["db", "2", "third"]]
    assert "2 of 2 for db (held by holder)" in ns.shelljob("describe", "third").stdout
    assert "shelljob cancel holder" in ns.shelljob("unlock", "holder", check=False).stderr
    assert "holds no lock" in ns.shelljob("unlock", "third", check=False).stderr
    ns.shelljob("suspend", "holder")
    ns.await_fields("holder", phase="Suspended")
    ns.shelljob("unlock", "holder")
    ns.shelljob("wait", "second", "third")
    assert (ns.status("holder")["phase"], ns.ledger()) == ("Cancelled", ["start"])
    assert ns.shelljob("locks", "-o", "json").stdout == "[]\n"


def test_a_rerun_keeps_its_inputs_and_the_tail_outlives_the_pod(ns):
    ns.apply(
        manifest("dump", script="shelljob output file a.sql"),
        manifest("verify", script='echo "bad $SHELLJOB_INPUT_file"; exit 3', after=[{"jobName": "dump"}]),
    )
    assert ns.shelljob("wait", "dump", "verify", check=False).returncode == 3
    ns.kubectl("delete", "sj", "dump")
    again = ns.shelljob("rerun", "verify", "-o", "name").stdout.strip()
    ns.kubectl("delete", "pod", pod := ns.status("verify")["pod"])
    until(lambda: not ns.get(pod, PODS))
    logs = ns.shelljob("logs", "verify")
    assert (logs.stdout.splitlines()[0], "last lines" in logs.stderr) == ("bad a.sql", True)
    described = ns.shelljob("describe", "verify").stdout
    assert ("job/dump (Succeeded)" in described, "Last lines of attempt 1:\n  bad a.sql\n" in described) == (True, True)
    assert ns.shelljob("logs", "-f", again).stdout == "bad a.sql\n"
