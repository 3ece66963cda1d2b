"""Holidays and dates, against the real controllers."""

import pytest

from shelljob_operator.core.revision import CONFIG_MAP_POLL_SECONDS
from shelljob_operator.kube.resources import SCHEDULES
from tests.unit.model.calendars import Calendars, listed
from tests.unit.model.chains import after
from tests.unit.model.server import name, parcel_of
from tests.unit.model.team import is_stalled

DAILY, MONDAYS, LATER = "0 9 * * *", "0 9 * * MON", "\n2028-01-01"


@pytest.fixture
def team():
    return Calendars()


def test_a_skipped_tick_skips_followers_and_waiters_and_is_no_missing_success(team):
    expecting = {"expectSuccessEvery": "26h"}
    team.schedule("dump", schedule=DAILY, holidays={"dates": ["2027-01-16", "2028-01-01"]}, **expecting)
    team.schedule("mail", runAfter={"cronJobName": "dump"}, **expecting)
    team.schedule("report", after("dump", within="3h"), schedule="5 9 * * *", **expecting)
    team.jump_to(15, "09:05")
    for schedule in ("dump", "mail", "report"):
        team.succeeds(schedule)
    assert team.state()["nextRunTime"].startswith("2027-01-17T09:00")
    team.jump_to(16, "09:05")
    assert team.history("dump")[1:] == [("Skipped", "Holiday")]
    assert team.history("mail")[1:] == [("Skipped", "Skipped")]
    assert team.history("report")[1:] == [("Succeeded", "Skipped")]
    team.jump_to(17, "11:00")
    assert team.news() == []
    team.jump_to(17, "11:10")
    assert team.state()["successOverdue"]
    assert team.state("mail")["successOverdue"]


@pytest.mark.parametrize(("policy", "next_run"), [("Skip", 25), ("Next", 19)])
def test_a_weekly_schedule_owes_no_success_until_its_next_run(team, policy, next_run):
    holidays = {"dates": ["2027-01-18"], "policy": policy}
    team.schedule(schedule=MONDAYS, holidays=holidays, expectSuccessEvery="75h")
    team.jump_to(next_run, "10:00")
    assert "successOverdue" not in team.state()
    team.jump_to(next_run, "11:01")
    assert team.state()["successOverdue"]


def test_a_moved_tick_gives_its_dates_to_followers_and_items_and_is_waited_for(team):
    team.publish(f"2027-01-18{LATER}")
    team.schedule("dump", schedule="30 0 * * MON", timeZone="Europe/Berlin", holidays=listed("Next"))
    team.schedule("mail", {"forEach": {"count": 1}}, runAfter={"cronJobName": "dump"})
    team.schedule("west", runAfter={"cronJobName": "dump"}, timeZone="America/New_York")
    team.schedule("report", after("dump", within="3h"), schedule="45 23 18 * *")
    team.jump_to(18, "23:45")
    assert (team.times("dump"), team.reasons("report")) == (["2027-01-18T23:30:00Z"], ["WaitingForJob"])
    assert team.dates("dump") == ["2027-01-19", "2027-01-18"]
    team.succeeds("dump")
    assert team.dates("mail") == ["2027-01-19", "2027-01-18"]
    assert team.dates("west") == team.dates("report") == ["2027-01-18", "2027-01-18"]


def test_a_backfill_gets_the_date_in_the_schedules_zone(team):
    team.schedule(schedule="0 0 * * *", timeZone="Europe/Berlin")
    team.backfill(1798671600)
    assert team.variables("dump", "SHELLJOB_SCHEDULED_TIME") == ["2026-12-30T23:00:00Z"]
    assert team.dates("dump") == ["2026-12-31", "2026-12-31"]


def test_a_job_with_no_scheduled_time_has_empty_dates(team):
    team.job("loose")
    assert team.dates("loose") == ["", ""]


def test_an_edit_that_moves_a_tick_into_the_past_is_reported(team):
    team.publish(LATER)
    team.schedule(schedule=MONDAYS, holidays=listed("Previous"))
    team.jump_to(15, "10:00")
    team.publish(f"2027-01-18{LATER}")
    team.passes(60)
    team.jump_to(18, "10:00")
    assert (team.times("dump"), team.news()) == ([], [("Missed", "TickDropped")])
    assert "moved it into the past" in team.state()["history"][0]


def test_an_edit_that_moves_a_tick_onto_a_run_misses_nothing(team):
    team.publish(LATER)
    team.schedule(schedule=DAILY, holidays=listed("Previous"))
    team.jump_to(15, "09:00")
    team.succeeds("dump")
    team.publish(f"2027-01-16{LATER}")
    team.passes(60)
    team.jump_to(16, "10:00")
    assert (len(team.times("dump")), team.news()) == (1, [])


@pytest.mark.parametrize("edit", ["the list", "the spec"])
def test_an_edit_does_not_bring_back_a_tick_that_has_run(team, edit):
    team.publish(f"2027-01-18{LATER}")
    team.schedule(schedule=MONDAYS, holidays=listed("Previous"))
    team.jump_to(15, "09:00")
    team.succeeds("dump")
    team.publish(LATER) if edit == "the list" else team.edit(SCHEDULES, "dump", holidays=None)
    team.passes(60)
    team.jump_to(18, "10:00")
    team.jump_to(25, "09:00")
    assert (team.times("dump"), team.news()) == (["2027-01-15T09:00:00Z", "2027-01-25T09:00:00Z"], [])


def test_a_bad_list_stalls_the_schedule_and_its_tick_is_made_up(team):
    team.publish(LATER)
    team.schedule(schedule=DAILY, holidays=listed())
    team.publish("01/02/2027")
    team.passes(60)
    team.jump_to(15, "10:00")
    assert (team.times("dump"), team.news()) == ([], [("Missed", "Invalid")])
    assert "de in ConfigMap holidays: line 1: '01/02/2027' is ambiguous" in team.state()["message"]
    team.publish(LATER)
    team.passes(60)
    assert (team.times("dump"), is_stalled(team.state())) == (["2027-01-15T09:00:00Z"], False)


def test_a_missing_list_is_shown_at_once_and_then_stalls(team):
    team.schedule(schedule=DAILY, holidays=listed())
    assert (team.state()["reason"], is_stalled(team.state())) == ("NotFound", False)
    team.jump_to(15, "10:00")
    assert (team.times("dump"), is_stalled(team.state())) == ([], True)


def test_a_list_with_no_date_to_come_gets_a_warning(team):
    team.schedule(schedule=DAILY, holidays={"dates": ["2027-01-15"]})
    assert "message" not in team.state()
    team.jump_to(16, "09:00")
    assert "no date still to come" in team.state()["message"]
    assert team.running("dump")


def test_the_next_run_is_shown_after_a_blackout(team):
    team.schedule("dump", {"blackouts": [{"schedule": "30 8 * * *", "duration": "2h"}]}, schedule=DAILY)
    assert team.state()["nextRunTime"].startswith("2027-01-15T10:30")
    team.jump_to(15, "09:00")
    assert team.state()["nextRunTime"].startswith("2027-01-15T10:30")


def test_schedules_that_share_a_list_cost_one_read_for_each_poll_and_none_once_they_have_gone(team):
    def reads_in_four_polls():
        team.trace.clear()
        team.idle(4 * CONFIG_MAP_POLL_SECONDS + 1)
        return sum("get ConfigMap holidays" in line for line in team.trace)

    team.publish(LATER)
    for number in range(20):
        team.schedule(f"dump-{number}", schedule=DAILY, holidays=listed())
    assert reads_in_four_polls() == 4
    for schedule in team.server.all(SCHEDULES):
        team.delete(SCHEDULES, name(schedule))
    assert reads_in_four_polls() == 0


def test_a_groups_listing_gets_the_dates_and_parameters(team):
    parameters = [{"name": "REGION", "default": "eu"}]
    team.schedule("dump", {"forEach": {"itemsScript": "list"}}, timeZone="Pacific/Honolulu", parameters=parameters)
    team.trigger_with("dump", REGION="us")
    assert parcel_of(*team.running("dump"))[0].lists_items
    assert team.variables("dump", "REGION", "SHELLJOB_SCHEDULED_DATE") == ["us", "2027-01-14"]
