"""The commands for schedules and tasks."""

import json
from datetime import UTC, datetime

from shelljob_operator.kube.resources import JOBS, SCHEDULES, TASKS
from tests.support import config_map, manifest


def schedule(name, job, labels=None, **spec):
    return manifest(name, {"labels": labels or {}}, "ShellCronJob", jobTemplate={"spec": job}, **spec)


def refusal(ns, *words):
    done = ns.shelljob(*words, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (125, 1), done.stderr
    return done.stderr


def test_a_manual_run_is_followed_found_again_and_rerun_from_todays_template(ns):
    env = [{"name": "DB", "value": "main"}]
    ns.apply(schedule("load", {"script": 'echo "old $DB"; exit 3', "env": env}))
    assert "it has DB" in refusal(ns, "trigger", "load", "-e", "BD=x")
    assert "has not run yet" in refusal(ns, "wait", "schedule/load")
    done = ns.shelljob("trigger", "load", "-e", "DB=$(other)", "--run-type", "2", "--follow", check=False)
    assert (done.returncode, done.stdout) == (3, "old $(other)\n")
    assert ns.shelljob("wait", "schedule/load", check=False).returncode == 3
    ns.apply(schedule("load", {"script": 'echo "new $DB"', "env": env}))
    (first,) = ns.items(JOBS)
    again = json.loads(ns.shelljob("rerun", first["metadata"]["name"], "-o", "json").stdout)
    ns.shelljob("wait", "schedule/load")
    assert (ns.shelljob("logs", "schedule/load").stdout, again["spec"]["runType"]) == ("new $(other)\n", 2)
    assert len({job["metadata"]["annotations"]["shelljob.dev/scheduled-time"] for job in (first, again)}) == 1

    ns.apply(manifest("alone", script="", cancel=True))
    ns.finished("alone")
    ns.await_fields("load", SCHEDULES, lastResult="Succeeded")

    def history(*words):
        rows = json.loads(ns.shelljob("history", "-o", "json", *words).stdout)
        return [(row["name"], row["result"]) for row in rows if row["namespace"] == ns.name]

    failed, succeeded, alone = ("schedule/load", "Failed"), ("schedule/load", "Succeeded"), ("job/alone", "Cancelled")
    assert history("load") == [failed, succeeded]
    assert history("-A", "--failed", "--since", "12h") == [failed, alone]
    assert history("--since", "2999-01-01") == []
    described = ns.shelljob("describe", "schedule/load").stdout
    assert (f"Succeeded ({again['metadata']['name']})" in described, "ScriptFailed" in described) == (True, True)


def test_backfills_go_oldest_first_in_the_schedules_zone_and_a_blackout_can_be_ignored(ns):
    job = ns.spec('echo "$SHELLJOB_SCHEDULED_TIME" >> /shared/ledger')
    job["blackouts"] = [{"schedule": f"0 {datetime.now(UTC).hour} * * *", "duration": "2h"}]
    ns.apply(schedule("load", job, timeZone="Europe/Berlin", concurrencyPolicy="Allow"))
    assert "still to come" in refusal(ns, "trigger", "load", "--scheduled-time", "2999-01-01")
    assert "is not a time" in refusal(ns, "trigger", "load", "--scheduled-time", "01/02/2026")
    times = ["--scheduled-time", "2026-07-01 02:00", "--scheduled-time", "2026-01-01"]
    assert len(ns.shelljob("trigger", "load", *times, "--ignore-blackouts").stdout.splitlines()) == 2
    ns.shelljob("wait", "schedule/load")
    assert ns.ledger() == ["2025-12-31T23:00:00Z", "2026-07-01T00:00:00Z"]
    held = ns.shelljob("trigger", "load", "-o", "name").stdout.strip().partition("/")[2]
    ns.await_fields(held, reason="Blackout")


def test_schedules_are_disabled_together_and_for_a_while(ns):
    ns.apply(*(schedule(name, {"script": ""}, {"team": name}, schedule="@yearly") for name in "ab"))

    def disabled():
        return [name for name in "ab" if "disabled" in ns.status(name, SCHEDULES)]

    assert "check the year" in refusal(ns, "disable", "a", "--from", "2999-01-01")
    assert "in the past" in refusal(ns, "disable", "a", "--until", "2020-01-01")
    assert "disabled from 2099-01-01" in ns.shelljob("disable", "a", "--from", "2099-01-01", "--until", "2h").stdout
    assert (disabled(), "until 2099-01-01 02:00:00" in ns.shelljob("describe", "scj/a").stdout) == ([], True)
    ns.shelljob("disable", "--all")
    assert disabled() == ["a", "b"]
    ns.shelljob("enable", "-l", "team=b")
    assert disabled() == ["a"]
    assert "a stays disabled" in ns.shelljob("disable", "--all", "--until", "2s").stderr
    ns.await_status(lambda status: "pauses" not in status, "b", SCHEDULES)
    assert disabled() == ["a"]


def test_run_applies_a_task_tries_a_failure_again_and_repeats_no_success(ns):
    task = manifest(
        "migrate", kind="ShellTask", jobTemplate={"spec": ns.spec("echo ran; [ -e /shared/fixed ] || exit 4")}
    )

    def run():
        done = ns.shelljob("run", "-", stdin=json.dumps(task), check=False)
        return done.returncode, done.stdout

    assert run() == (4, "ran\n")
    assert ns.shelljob("wait", "task/migrate", check=False).returncode == 1
    assert "shelljob trigger task/migrate" in refusal(ns, "rerun", ns.status("migrate", TASKS)["lastJob"])
    ns.touch("fixed")
    assert run() == (0, "ran\n")
    ns.shelljob("wait", "task/migrate")
    assert run() == (0, "")
    assert ns.shelljob("trigger", "task/migrate", "--follow").stdout == "ran\n"
    ns.await_fields("migrate", TASKS, activeCount=0)
    assert [line.split()[3] for line in ns.shelljob("history", "migrate").stdout.splitlines()[1:]] == [
        "Failed",
        "Succeeded",
        "Succeeded",
    ]
    assert ns.status("migrate", TASKS)["revision"] in ns.shelljob("describe", "task/migrate").stdout


def test_wait_and_logs_never_pass_on_a_tasks_old_revision(ns):
    source = {"configMapKeyRef": {"name": "script", "key": "run.sh"}}
    task = manifest("migrate", kind="ShellTask", jobTemplate={"spec": {"scriptFrom": source}})
    ns.apply(config_map("script", data={"run.sh": "echo old"}), task)
    assert ns.shelljob("logs", "-f", "task/migrate").stdout == "old\n"
    ns.shelljob("wait", "task/migrate")
    ns.apply(config_map("script", data={"run.sh": "echo new"}))
    assert ns.shelljob("wait", "task/migrate", "--timeout", "1s", check=False).returncode == 124
