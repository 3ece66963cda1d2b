"""How `describe` and `history` show what runs have used, against a mock on loopback."""

import json

import pytest

from shelljob_operator.api.history import Line
from tests.local.stored_objects import job, schedule, storing_cluster
from tests.support import ROOT

START, END = "2027-01-01T00:00:30Z", "2027-01-01T00:01:30Z"
USAGE = {"cpuSeconds": 12.0, "peakMemoryBytes": 96 * 2**20}
FIGURES = ("startTime", "waitSeconds", "durationSeconds", "cpuSeconds", "peakMemoryBytes")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    with storing_cluster(tmp_path) as cluster:
        yield cluster


def figures(cluster, *words):
    return [[row[name] for name in FIGURES] for row in json.loads(cluster.run("history", *words, "-o", "json").stdout)]


def test_describe_sets_usage_beside_the_requests_and_limits(cluster):
    resources = {"requests": {"cpu": "500m"}, "limits": {"memory": "128Mi"}}
    attempts = [{"number": 1, "pod": "p", "startTime": START, "finishTime": END, "reason": "ScriptFailed", **USAGE}]
    cluster.objects = [job("a", spec={"resources": resources}, usage=USAGE, attempts=attempts)]
    assert (
        "CPU time:      12s, 200m on average (request 500m, no limit)\n"
        "Peak memory:   96.0Mi (request 128Mi, limit 128Mi)\n"
    ) in cluster.run("describe", "a").stdout


def test_history_gives_a_jobs_figures_as_numbers_and_in_a_wide_table(cluster):
    cluster.objects = [job("a", startTime=START, duration="1m", usage=USAGE)]
    assert figures(cluster) == [[START, 30, 60, 12, 96 * 2**20]]
    assert "2027-01-01 00:00:30  30s   1m        12s  96.0Mi" in cluster.run("history", "-o", "wide").stdout


def test_a_history_that_an_earlier_release_stored_has_blanks_for_what_it_lacks(cluster):
    old = json.loads((ROOT / "tests/unit/stored/v2/schedule-disabled.json").read_text())["status"]["history"]
    new = Line(2e9, "Succeeded", "Completed", "s-9", "Schedule", 2e9, "2s", 0, wait_seconds=0, cpu_seconds=0.0)
    cluster.objects = [schedule(history=[*old, new.text()])]
    assert figures(cluster, "s") == [[None] * 5, [None, None, 10.4, None, None], [None, 0, 2, 0, None]]
    row = cluster.run("history", "s", "-o", "wide").stdout.splitlines()[2]
    assert row.split()[6:13] == ["Startup", "-", "-", "10.4s", "-", "-", "1"]


def test_history_selects_schedules_and_jobs_by_label(cluster):
    ours = schedule(history=[Line(2e9, "Succeeded", "Completed", "s-9", "Schedule", 2e9).text()])
    ours["metadata"]["labels"] = {"team": "y"}
    cluster.objects = [ours, job("a"), job("b", labels={"team": "y"})]
    for team, listed in (("x", ["a"]), ("y", ["b", "s-9"])):
        rows = json.loads(cluster.run("history", "-l", f"team={team}", "-o", "json").stdout)
        assert [row["job"] for row in rows] == listed
    assert "either a name or -l" in cluster.run("history", "s", "-l", "team=x", code=2).stderr
