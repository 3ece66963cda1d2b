"""What the commands print and send for holidays and parameters, against a mock on loopback."""

import json

import pytest

from shelljob_operator.api import names, parameters
from shelljob_operator.api.history import Line
from tests.local.stored_objects import TIME, job, schedule, storing_cluster
from tests.support import manifest

PARAMETERS = [
    {"name": "DAY", "type": "date", "default": "", "description": "The day\nto report on"},
    {"name": "REGION", "enum": ["eu", "us"], "default": "eu"},
]
DATES = (names.SCHEDULED_TIME_ANNOTATION, names.SCHEDULED_DATE_ANNOTATION, names.ORIGINAL_DATE_ANNOTATION)


@pytest.fixture
def cluster(tmp_path):
    with storing_cluster(tmp_path) as cluster:
        yield cluster


def report(line="0 0 * * MON-FRI", policy="Skip", dates="2025-12-25 2025-12-26", **status):
    body = schedule(holidays={"dates": dates, "policy": policy}, **status)
    body["metadata"]["creationTimestamp"] = TIME
    holidays = {"datesFrom": {"configMapKeyRef": {"name": "holidays", "key": "de"}}, "policy": policy}
    body["spec"] |= {"schedule": line, "timeZone": "Europe/Berlin", "holidays": holidays, "parameters": PARAMETERS}
    return body


def created_dates(cluster):
    return [[one["metadata"]["annotations"][key] for key in DATES] for one in cluster.created]


def test_a_range_backfills_each_tick_that_was_owed_and_first_says_how_many(cluster):
    cluster.objects = [report()]
    said = cluster.run("trigger", "s", "--from", "2025-12-24", "--to", "2025-12-29").stderr
    assert said == "shelljob: 2 ticks from 2025-12-24 to 2025-12-29\n"
    assert created_dates(cluster) == [
        ["2025-12-23T23:00:00Z", "2025-12-24", "2025-12-24"],
        ["2025-12-28T23:00:00Z", "2025-12-29", "2025-12-29"],
    ]


@pytest.mark.parametrize("words", ["--from 2025-12-01 --to 2025-12-31", "--scheduled-time 2025-12-24"])
def test_a_followers_backfill_goes_by_the_zone_and_the_moved_ticks_of_its_chain(cluster, words):
    follower = schedule()
    follower["metadata"]["name"], follower["spec"]["runAfter"] = "mail", {"cronJobName": "s"}
    cluster.objects = [report("0 0 26 * *", "Previous"), follower]
    cluster.run("trigger", "mail", *words.split())
    assert created_dates(cluster) == [["2025-12-23T23:00:00Z", "2025-12-24", "2025-12-26"]]


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("--from 2025-12-24", 2, "--from together with --to"),
        ("--from 01/02/2025 --to 2025-12-24", 125, "--from: '01/02/2025' is ambiguous"),
        ("--from 2025-12-24 --to 2025-12-01", 125, "is after --to"),
        ("--from 2025-12-25 --to 2025-12-28", 125, "no past tick"),
        ("--from 2020-01-01 --to 2025-12-28", 125, "at most 500 runs"),
        ("-p DAY", 125, "write -p NAME=VALUE"),
        ("-p REGION=mars", 125, "parameter REGION: 'mars' is not one of eu, us"),
    ],
)
def test_a_bad_range_or_parameter_creates_nothing(cluster, words, code, said):
    cluster.objects = [report()]
    assert said in cluster.run("trigger", "s", *words.split(), code=code).stderr
    assert cluster.created == []


@pytest.mark.parametrize("spec", [{}, {"forEach": {"count": 2}}], ids=["job", "group"])
def test_a_rerun_keeps_the_parameters_and_the_dates(cluster, spec):
    cluster.objects = [report("0 0 26 * *", "Previous")]
    cluster.objects[0]["spec"]["jobTemplate"]["spec"] |= spec
    cluster.run("trigger", "s", "--scheduled-time", "2025-12-24", "-p", "REGION=us")
    first = cluster.created[0]["metadata"]
    old = job("old", labels=first["labels"], annotations=first["annotations"], spec=spec)
    old["metadata"]["ownerReferences"] = first["ownerReferences"]
    cluster.objects[0]["status"]["holidays"]["dates"] = ""
    cluster.objects.append(old)
    cluster.run("rerun", "old")
    annotations = cluster.created[1]["metadata"]["annotations"]
    assert parameters.all_values(annotations) == {"DAY": "", "REGION": "us"}
    assert names.SIDE_RUN_ANNOTATION in annotations
    assert created_dates(cluster)[1][1:] == ["2025-12-24", "2025-12-26"]
    assert "Date:          2025-12-24\nMoved from:    2025-12-26\nSide run:" in cluster.run("describe", "old").stdout


def test_describe_shows_the_next_five_runs_and_the_parameters(cluster):
    tick = "2030-12-23T11:00:00Z"
    cluster.objects = [report("0 12 * * MON-FRI", dates="2030-12-25", nextScheduleTime=tick, nextRunTime=tick)]
    runs, _, declared = (
        cluster.run("describe", "schedule/s").stdout.partition("Next runs:\n")[2].partition("Parameters:")
    )
    assert [line.split()[0] for line in runs.splitlines()] == [f"2030-12-{day}" for day in (23, 24, 26, 27, 30)]
    assert declared == "\n  DAY (date; default ''): The day to report on\n  REGION (eu or us; default 'eu')\n"


def test_history_shows_who_asked_and_the_parameters(cluster):
    line = Line(2000, "Succeeded", "Completed", "s-1", "Manual", 1000, requested_by="team", parameters={"REGION": "us"})
    cluster.objects = [report(history=[line.text()])]
    heading, row = cluster.run("history", "s").stdout.splitlines()
    assert (heading.split()[-3:], row.split()[-3:]) == (["BY", "PARAMETERS", "MESSAGE"], ["team", "REGION=us", "-"])
    assert json.loads(cluster.run("history", "s", "-o", "json").stdout)[0]["parameters"] == {"REGION": "us"}


def test_a_local_run_of_a_schedule_gets_its_parameters_and_a_date(cluster):
    script = 'echo "$REGION $DAY ${#SHELLJOB_SCHEDULED_DATE}"'
    spec = {"parameters": PARAMETERS, "jobTemplate": {"spec": {"script": script}}}
    text = json.dumps(manifest("report", kind="ShellCronJob", **spec))
    assert cluster.run("run", "--local", "-e", "DAY=2027-03-01", "-", stdin=text).stdout == "eu 2027-03-01 10\n"
    assert "not one of eu, us" in cluster.run("run", "--local", "-e", "REGION=x", "-", stdin=text, code=125).stderr
