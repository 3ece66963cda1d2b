"""Chains of schedules, with real pods and the command line."""

import time

from shelljob_operator.api.history import Line
from shelljob_operator.api.values import time_text
from shelljob_operator.kube.resources import SCHEDULES
from tests.support import manifest


def schedule(name, job, **spec):
    return manifest(name, kind="ShellCronJob", jobTemplate={"spec": job}, **spec)


def after(*schedules):
    return [{"cronJobName": name, "within": "18h"} for name in schedules]


def history(ns, name, length):
    status = ns.await_status(lambda status: len(status.get("history", ())) >= length, name, SCHEDULES)
    return [(line.result, line.reason) for line in map(Line.parse, status["history"])][:length]


def test_a_report_after_two_schedules_runs_once_the_failed_one_is_rerun(ns):
    tick = (time.time() // 3600 - 12) * 3600  # so that no other tick comes during the test
    nightly = f"0 {time.gmtime(tick).tm_hour} * * *"
    export = ns.spec('[ "$1" = a ] || [ -e /shared/mended ]', forEach={"items": ["a", "b"], "parallelism": 2})
    report = {"script": "echo $SHELLJOB_INPUT_file", "after": after("dump", "export"), "requiredInputs": ["file"]}
    ns.apply(
        schedule("dump", {"script": "shelljob output file a.sql"}, schedule=nightly, successfulJobsHistoryLimit=0),
        schedule("export", export, schedule=nightly),
        schedule("report", report),
    )
    for name in ("dump", "export"):
        ns.shelljob("trigger", name, "--scheduled-time", time_text(tick, "seconds"))
    waiter = ns.shelljob("trigger", "report", "-o", "name").stdout.strip().partition("/")[2]
    failed = ns.await_fields("export", SCHEDULES, lastResult="Failed")["lastJob"]
    ns.await_status(lambda status: f"as Failed ({failed})" in status.get("message", ""), waiter)
    ns.touch("mended")
    ns.shelljob("rerun", failed)
    assert (ns.finished(waiter)["reason"], ns.logs(waiter)) == ("Completed", "a.sql\n")


def test_a_skip_goes_down_a_chain_without_a_pod(ns):
    ns.apply(
        schedule("dump", {"script": "shelljob skip nothing new"}),
        schedule("verify", {"script": "false"}, runAfter={"cronJobName": "dump"}),
        schedule("mail", {"script": "false"}, runAfter={"cronJobName": "verify"}),
    )
    ns.shelljob("trigger", "dump")
    ns.apply(manifest("report", script="false", after=after("mail")))
    status = ns.finished("report")
    assert (status["phase"], status["reason"], status["attempt"]) == ("Succeeded", "Skipped", 0)
    assert history(ns, "mail", 1) == [("Skipped", "Skipped")]
    assert "lastSuccessTime" not in ns.status("dump", SCHEDULES)


def test_a_wait_ends_at_the_next_tick_and_the_lack_of_success_is_reported(ns):
    job = {"script": "true", "after": after("dump")}
    ns.apply(
        schedule("dump", {"script": "true"}), schedule("report", job, schedule="@every 3s", expectSuccessEvery="4s")
    )
    assert history(ns, "report", 2) == [("Cancelled", "DependencyNotMet")] * 2
    status = ns.await_fields("report", SCHEDULES, successOverdue=True)
    assert "NoRecentSuccess" in [incident["reason"] for incident in status["incidents"]]
