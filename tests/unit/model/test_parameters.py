"""Parameters and side runs, against the real controllers."""

import pytest

from shelljob_operator.api.history import Line
from shelljob_operator.kube.resources import ALERTS, JOBS, SCHEDULES
from tests.unit.model.calendars import Calendars
from tests.unit.model.chains import AT_10, AT_20, after
from tests.unit.model.server import name

PARAMETERS = [{"name": "REGION", "default": "eu"}, {"name": "DAY", "type": "date", "default": ""}]


@pytest.fixture
def team():
    return Calendars()


def test_a_tick_gets_the_defaults_and_an_item_its_groups_values(team):
    team.schedule("dump", {"forEach": {"count": 1}}, schedule=AT_10, parameters=PARAMETERS)
    team.until(10)
    assert team.variables("dump", "REGION", "DAY") == ["eu", ""]
    team.succeeds("dump")
    team.trigger_with("dump", REGION="$(SECRET)")
    assert team.variables("dump", "REGION", "DAY") == ["$(SECRET)", ""]
    assert "SECRET" not in str(team.running("dump")[0]["spec"])


def test_a_side_run_heals_nothing_satisfies_no_after_and_starts_no_follower(team):
    team.schedule("dump", schedule=AT_10, parameters=PARAMETERS)
    team.schedule("mail", runAfter={"cronJobName": "dump", "result": "Succeeded"})
    team.schedule("report", after("dump"), schedule=AT_20)
    team.until(10)
    team.ends("dump", "fails")
    team.until(20)
    team.trigger_with("dump", REGION="us")
    team.succeeds("dump", file="us.csv")
    state = team.state()
    assert (team.running(), state["failuresInARow"], state["lastResult"]) == ([], 1, "Failed")
    assert not {"lastSuccessTime", "successes"} & state.keys()
    assert Line.parse(state["history"][-1]).parameters == {"REGION": "us"}
    team.trigger_with("dump", REGION="eu")
    team.succeeds("dump")
    assert team.running("mail")
    assert team.running("report")


def test_the_alert_for_a_side_run_names_no_followers_and_holds_back_no_ticks_alert(team):
    team.schedule("dump", schedule=AT_10, parameters=PARAMETERS)
    team.schedule("mail", runAfter={"cronJobName": "dump"})
    team.trigger_with("dump", REGION="us")
    team.ends("dump", "fails")
    team.passes(120)
    assert team.news() == [("Failed", "ScriptFailed")]
    assert "mail" not in str(team.told())
    team.until(10)
    team.ends("dump", "fails")
    team.passes(120)
    assert team.told()[1]["followers"] == ["mail"]


def test_a_side_runs_success_closes_no_incident_and_pushes_out_no_ticks_job(team):
    team.edit(ALERTS, "alert", events=["Succeeded"])
    team.schedule("dump", schedule=AT_10, parameters=PARAMETERS, successfulJobsHistoryLimit=1)
    team.until(10)
    team.succeeds("dump")
    for minute in (12, 14):
        team.until(minute)
        team.trigger_with("dump", REGION="us")
        team.succeeds("dump")
    team.passes(120)
    tick, _, last = map(name, team.jobs_of("dump"))
    assert [event["job"] for event in team.told()] == [tick]
    assert list(map(name, team.server.all(JOBS, "shelljob.dev/schedule=dump"))) == [tick, last]


def test_a_schedule_that_runs_by_hand_only_has_no_side_runs(team):
    team.schedule("dump", parameters=[{"name": "REGION"}])
    team.schedule("mail", runAfter={"cronJobName": "dump"})
    team.trigger_with("dump", REGION="us")
    team.succeeds("dump")
    assert team.running("mail")
    assert team.state()["lastSuccessTime"]


def test_run_now_cannot_leave_out_a_required_parameter(team):
    team.schedule("dump", parameters=[{"name": "REGION"}])
    team.annotate(SCHEDULES, "dump", "run-now", "1")
    team.settle()
    assert team.history("dump") == [("Missed", "RunRefused")]
    assert "parameter REGION is required" in team.state()["history"][0]


def test_a_side_run_does_not_put_off_a_delay(team):
    team.schedule("dump", delayAfterRun="10m", parameters=PARAMETERS)
    team.until(8)
    team.trigger_with("dump", REGION="us")
    team.succeeds("dump")
    team.until(10)
    assert team.variables("dump", "REGION") == ["eu"]


def test_side_runs_do_not_push_a_ticks_result_out_of_the_history(team):
    team.schedule("dump", schedule=AT_10, parameters=PARAMETERS)
    team.until(10)
    team.succeeds("dump")
    for _ in range(51):
        team.trigger_with("dump", REGION="us")
        team.succeeds("dump")
    team.job("report", **after("dump"))
    assert (len(team.state()["history"]), len(team.running("report"))) == (50, 1)
