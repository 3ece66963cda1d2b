"""What the commands print and send for jobs that wait for others, against a mock on loopback."""

import json

import pytest

from shelljob_operator.api import names
from shelljob_operator.api.job import ShellJob
from shelljob_operator.views.jobs import inputs_of
from tests.local.stored_objects import TIME, job, schedule, storing_cluster

AFTER_DUMP = {"cronJobName": "dump", "within": "12h"}
DUMP_SUCCEEDED = {"cronJobName": "dump", "uid": "d", "result": "Succeeded", "run": "dump-7"}
FOR_A_TICK = {names.SCHEDULED_TIME_ANNOTATION: TIME}


@pytest.fixture
def cluster(tmp_path):
    with storing_cluster(tmp_path) as cluster:
        yield cluster


def test_a_skipped_run_reads_as_skipped_and_is_no_failure(cluster):
    cluster.objects = [job("idle", "Succeeded", reason="Skipped", message="no file today", exitCode=0)]
    assert cluster.run("history").stdout.splitlines()[1].split()[3] == "Skipped"
    assert cluster.run("history", "--failed").stdout == ""
    assert cluster.run("wait", "idle").stdout == "shelljob/idle Succeeded (Skipped), exit code 0: no file today\n"


def test_describe_of_a_schedule_shows_a_skipped_last_run_and_an_overdue_success(cluster):
    history = [f"{TIME} Succeeded Skipped s-1 Schedule {TIME} 1s 0 nothing to do"]
    cluster.objects = [schedule(lastJob="s-1", lastResult="Succeeded", history=history, successOverdue=True)]
    cluster.objects[0]["spec"]["expectSuccessEvery"] = "26h"
    described = cluster.run("describe", "schedule/s").stdout
    assert "Last run:      Skipped (s-1)\nExpects:       a success every 26h, and one is overdue\n" in described


def test_describe_of_a_job_names_the_runs_before_it(cluster):
    records = [DUMP_SUCCEEDED, {"jobName": "idle", "uid": "i", "result": "Succeeded", "skipped": True}]
    spec = {"after": [AFTER_DUMP, {"jobName": "idle"}, {"taskName": "t"}]}
    cluster.objects = [job("j", spec=spec, annotations={names.FOLLOWS_ANNOTATION: "load-3"}, after=records)]
    after = "schedule/dump (Succeeded in dump-7), job/idle (Skipped), task/t (not over)"
    assert f"Follows:       load-3\nAfter:         {after}\n" in cluster.run("describe", "j").stdout


@pytest.mark.parametrize(("rerun_of", "day"), [({}, "given"), ({names.RERUN_OF_ANNOTATION: "u,1"}, "inherited")])
def test_describe_shows_the_inputs_that_the_script_gets(rerun_of, day):
    record = DUMP_SUCCEEDED | {
        "outputs": {"a-b": "own", "day": "inherited"},
        "inherited": ["day"],
        "lostOutputs": ["x"],
    }
    given = {names.INPUTS_ANNOTATION: json.dumps({"a_b": "given", "day": "given", "x": "given"})}
    body = job("j", annotations=given | rerun_of, after=[record])
    model = ShellJob.load(body)
    assert inputs_of(body) == model.inputs_with(model.status) == {"a-b": "own", "day": day, "x": None}


@pytest.mark.parametrize(
    ("entry", "record", "annotations", "waits_again"),
    [
        (AFTER_DUMP, DUMP_SUCCEEDED, FOR_A_TICK, True),
        (AFTER_DUMP, DUMP_SUCCEEDED, {}, False),  # it would take the outputs of another night
        (AFTER_DUMP, {"cronJobName": "dump", "uid": "d"}, {}, True),
        ({"jobName": "a"}, {"jobName": "a", "uid": "a", "result": "Succeeded"}, FOR_A_TICK, False),
        ({"jobName": "a"}, {"jobName": "a", "uid": "a", "result": "Succeeded", "skipped": True}, {}, True),
    ],
    ids=["same tick", "no scheduled time", "schedule not met", "job met", "job skipped"],
)
def test_what_a_rerun_waits_for_again(cluster, entry, record, annotations, waits_again):
    cluster.objects = [job("j", spec={"after": [entry]}, annotations=annotations, after=[record])]
    cluster.run("rerun", "j")
    assert cluster.created[0]["spec"]["after"] == ([entry] if waits_again else [])


def test_a_followers_manual_run_takes_the_latest_inputs_and_a_backfill_only_its_own(cluster):
    upstream = schedule(successes=[{"scheduledTime": TIME, "job": "up-1", "outputs": {"a-b": "old", "c": "kept"}}])
    upstream["metadata"]["name"] = "up"
    cluster.objects = [schedule(), upstream]
    cluster.objects[0]["spec"]["runAfter"] = {"cronJobName": "up"}
    cluster.run("trigger", "s", "--input", "a_b=new")
    cluster.run("trigger", "s", "--input", "a_b=new", "--scheduled-time", "2020-01-01")
    manual, backfill = (created["metadata"]["annotations"] for created in cluster.created)
    assert json.loads(manual[names.INPUTS_ANNOTATION]) == {"c": "kept", "a_b": "new"}
    assert json.loads(backfill[names.INPUTS_ANNOTATION]) == {"a_b": "new"}
    assert (manual[names.FOLLOWS_ANNOTATION], names.FOLLOWS_ANNOTATION in backfill) == ("up-1", False)
