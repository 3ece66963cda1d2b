"""Chains of schedules, tasks and jobs, told step by step against the real controllers. The clock starts at 8:00."""

import pytest

from shelljob_operator.kube.resources import ALERTS, JOBS, SCHEDULES, TASKS
from tests.unit.model import chains
from tests.unit.model.chains import AT_10, AT_20, MINUTE, Chains, after
from tests.unit.model.node import SKIPS
from tests.unit.model.promises import status
from tests.unit.model.server import START, annotation, name
from tests.unit.model.team import is_stalled


@pytest.fixture
def team():
    world = Chains()
    yield world
    world.leader.die()


def follows(schedule, **entry):
    return {"runAfter": {"cronJobName": schedule, **entry}}


# After a schedule


def test_a_report_waits_out_a_failed_group_and_runs_after_its_rerun(team):
    team.schedule("dump", schedule=AT_10, successfulJobsHistoryLimit=0)
    team.schedule("export", {"forEach": {"items": ["a"]}}, schedule=AT_10)
    team.schedule("report", after("dump", "export"), schedule=AT_20)
    team.until(10)
    team.succeeds("dump", file="a.sql")
    team.ends("export", "fails")
    team.until(25)
    assert "schedule/export has ended its run for" in status(*team.jobs_of("report"))["message"]
    assert team.told()[0]["followers"] == ["report"]
    team.backfill(START + 10 * MINUTE, "export")
    team.succeeds("export")
    assert team.inputs("report") == {"file": "a.sql"}
    assert status(*team.jobs_of("report"))["after"][0]["run"] == name(*team.jobs_of("dump"))


def test_a_wait_sets_no_timer_but_its_end_and_then_a_rerun_works(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("report", after("dump"), schedule=AT_20)
    team.until(10)
    team.ends("dump", "fails")
    team.until(21)
    timers = {key.name: time for key, time in team.leader.timers.items()}
    assert timers[name(*team.jobs_of("report"))] == START + 50 * MINUTE
    team.until(50)
    assert (team.reasons("report"), team.news()[-1]) == (["DependencyNotMet"], ("Missed", "DependencyNotMet"))
    team.trigger("dump")
    team.succeeds("dump", file="mended")
    team.rerun("report")
    assert team.inputs("report") == {"file": "mended"}


@pytest.mark.parametrize("policy", ["Forbid", "Queue", "Replace", "Allow"])
def test_a_wait_ends_at_the_next_tick_which_runs(policy):
    chains.the_next_tick_comes(policy)


@pytest.mark.parametrize(
    ("spec", "job"),
    [
        ({}, {}),
        ({"jitter": "5m"}, {}),
        ({}, {"blackouts": [{"schedule": "5 * * * *", "duration": "10m"}]}),
        ({}, {"ttlAfterFinished": 0}),
    ],
    ids=["at the same instant", "jitter", "a blackout", "a job that expires at once"],
)
def test_each_run_gets_the_result_of_its_own_tick(team, spec, job):
    team.schedule("report", after("dump", within="3h"), schedule=AT_10)
    team.schedule("dump", job, schedule=AT_10, **spec)
    for hour in range(2):
        team.until(60 * hour + 16)
        assert not team.running("report")
        team.succeeds("dump", hour=str(hour))
        assert team.inputs("report") == {"hour": str(hour)}
        team.succeeds("report")


def test_a_follower_that_has_not_been_started_yet_is_waited_for(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("verify", **follows("dump"))
    team.schedule("report", after("verify", within="3h"), schedule=AT_20)
    for hour in range(2):
        team.until(60 * hour + 20)
        assert not team.running("report")
        team.succeeds("dump", hour=str(hour))
        team.succeeds("verify")
        assert team.inputs("report") == {"hour": str(hour)}
        team.succeeds("report")


def test_a_suspended_schedules_earlier_success_does_not_count(team):
    team.schedule("dump", schedule=AT_10)
    team.until(10)
    team.succeeds("dump")
    team.edit(SCHEDULES, "dump", suspend=True)
    team.until(75)
    team.job("report", **after("dump", within="3h"))
    assert "has no run on record for 2027-01-15T09:10" in team.state("report", JOBS)["message"]


@pytest.mark.parametrize(
    ("report", "dump", "cause"),
    [
        (after("report"), {}, "spec.jobTemplate.spec.after: the schedule waits for itself: report"),
        (after("dump"), {"job": after("report")}, "these schedules wait for each other: report, dump"),
        (after("dump"), follows("report"), "these schedules wait for each other: report, dump"),
    ],
)
def test_a_cycle_through_schedules_is_refused_until_it_is_broken(team, report, dump, cause):
    team.schedule("report", report, schedule=AT_10)
    team.schedule("dump", **dump)
    team.until(10)
    state = team.state("report")
    assert (state["reason"], is_stalled(state), team.jobs_of("report")) == ("Invalid", True, [])
    assert cause in state["message"]
    team.edit(SCHEDULES, "report", jobTemplate={"spec": {"after": []}})
    team.until(70)
    assert (team.state("report")["reason"], team.state("dump")["reason"]) == ("Running", "Scheduled")


@pytest.mark.parametrize("job", [after("dmup"), {"after": [{"jobName": "dmup"}]}])
def test_a_template_that_waits_for_something_absent_says_so_and_stalls(team, job):
    team.schedule("report", job, schedule="@yearly")
    team.task(script="work", **job)
    states = team.state("report"), team.state("migrate", TASKS)
    assert [("dmup does not exist" in state["message"], is_stalled(state)) for state in states] == [(True, False)] * 2
    team.until(11)
    assert (is_stalled(team.state("report")), is_stalled(team.state("migrate", TASKS))) == (True, True)


def test_a_job_that_has_finished_or_whose_result_is_copied_is_not_absent(team):
    team.job("kept")
    team.job("brief", ttlAfterFinished=0)
    team.task(script="work", after=[{"jobName": "brief"}])
    team.succeeds("kept")
    team.succeeds("brief")
    team.schedule("report", {"after": [{"jobName": "kept"}]}, schedule="@yearly")
    team.reconcile(TASKS, "migrate")
    assert not team.server.find(JOBS, "brief")
    assert (team.state("report")["reason"], team.state("migrate", TASKS)["reason"]) == ("Scheduled", "Running")


# Inputs


def test_inputs_flow_through_every_kind_of_link(team):
    team.job("first")
    team.succeeds("first", a="first", b="first")
    team.task(script="work", after=[{"jobName": "first"}])
    team.succeeds("migrate", b="task", c="task")
    team.schedule("dump", {"after": [{"taskName": "migrate"}]}, schedule=AT_10)
    team.schedule("export", {"forEach": {"count": 1}}, **follows("dump"))
    team.schedule("verify", **follows("export"))
    team.schedule("report", after("verify") | {"requiredInputs": ["a"]}, schedule=AT_20)
    team.until(11)
    team.succeeds("dump", c="dump")
    team.succeeds("export", item="not handed on")
    team.succeeds("verify")
    team.until(20)
    assert team.inputs("report") == {"a": "first", "b": "task", "c": "dump"}
    assert annotation(*team.jobs_of("export")[:1], "follows") == name(*team.jobs_of("dump"))


def test_a_manual_run_takes_the_latest_inputs_and_a_backfill_its_own(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("report", after("dump"))
    for hour in range(2):
        team.until(60 * hour + 10)
        team.succeeds("dump", hour=str(hour))
    team.backfill(START + 20 * MINUTE, "report")
    assert team.inputs("report") == {"hour": "0"}
    team.succeeds("report")
    team.trigger("report")
    assert team.inputs("report") == {"hour": "1"}


def test_a_required_input_that_nothing_wrote_stops_the_job_and_is_reported(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("backup", {"requiredInputs": ["file"]}, **follows("dump"))
    team.until(10)
    team.succeeds("dump", flie="a.sql")
    assert (team.running(), team.news()) == ([], [("Failed", "InputMissing")])


# Skips, and runs that are left out


def test_a_skip_goes_down_a_chain_and_alarms_nobody(team):
    team.edit(ALERTS, "alert", events=["Failed", "Missed", "Succeeded", "Recovered"])
    team.schedule("dump", schedule=AT_10)
    team.schedule("verify", **follows("dump"))
    team.schedule("mail", **follows("verify"))
    team.schedule("tidy", **follows("mail", result="Any"))
    team.schedule("page", **follows("dump", result="Failed"))
    team.schedule("report", after("mail"), schedule=AT_20)
    team.schedule("always", after("dump", result="Any"), schedule=AT_20)
    team.until(10)
    team.ends("dump", SKIPS)
    team.until(20)
    assert [team.history(one) for one in ("verify", "mail", "page")] == [[("Skipped", "Skipped")]] * 2 + [[]]
    assert [team.history(one) for one in ("dump", "report")] == [[("Succeeded", "Skipped")]] * 2
    assert sorted(name(pod).partition("-")[0] for pod in team.running()) == ["always", "tidy"]
    assert ("lastSuccessTime" in team.state("dump"), team.news()) == (False, [])


def test_a_skip_is_no_recovery_of_a_schedule_and_is_a_success_of_a_task(team):
    team.schedule("dump", schedule=AT_10)
    team.task()
    team.job("deploy", after=[{"taskName": "migrate"}])
    team.ends("migrate", SKIPS)
    team.until(10)
    team.ends("dump", "fails")
    team.rerun("dump")
    team.ends("dump", SKIPS)
    assert (team.state("dump")["failuresInARow"], team.news()) == (1, [("Failed", "ScriptFailed")])
    assert ("lastSuccessTime" in team.state("migrate", TASKS), len(team.running("deploy"))) == (True, 1)


@pytest.mark.parametrize(("ending", "reason"), [("fails", "DependencyNotMet"), ("succeeds", "Skipped")])
def test_a_failed_dependency_outranks_a_skipped_one(team, ending, reason):
    team.job("skipper")
    team.job("other")
    team.job("report", after=[{"jobName": "skipper"}, {"jobName": "other"}])
    team.ends("skipper", SKIPS)
    team.ends("other", ending)
    assert (team.state("report", JOBS)["reason"], team.state("report", JOBS)["attempt"]) == (reason, 0)


def test_a_dropped_tick_leaves_one_line_in_each_follower_whatever_restarts(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("verify", **follows("dump"))
    team.schedule("mail", **follows("verify"))
    team.schedule("other", schedule="@yearly")
    team.until(70)
    for staleness in range(12):
        team.restart(staleness)
        team.work()
        team.settle()
    team.edit(SCHEDULES, "other", schedule=None, **follows("dump"))
    team.schedule("newer", **follows("dump"))
    assert [team.history(one) for one in ("verify", "mail")] == [[("Missed", "DependencyNotMet")]] * 2
    assert [team.history(one) for one in ("other", "newer")] == [[], []]


def test_a_schedule_that_follows_again_owes_nothing_for_the_time_between(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("verify", **follows("dump"))
    for minute, spec in ((70, {"runAfter": None}), (130, follows("dump"))):
        team.until(minute)
        team.edit(SCHEDULES, "verify", **spec)
    team.until(190)
    assert (len(team.history("dump")), len(team.history("verify"))) == (3, 2)


def test_a_failure_names_what_needs_it_and_nothing_that_runs_anyway(team):
    team.schedule("dump", schedule=AT_10)
    team.schedule("report", after("dump"), schedule=AT_20)
    team.schedule("mail", **follows("report"))
    team.schedule("archive", **follows("mail", result="Any"))
    team.schedule("tidy", **follows("report", result="Any"))
    team.schedule("always", after("dump", result="Any"), schedule=AT_20)
    team.until(10)
    team.ends("dump", "fails")
    assert team.told()[0]["followers"] == ["report", "mail", "archive"]


# expectSuccessEvery

OVERDUE = ("Missed", "NoRecentSuccess")


def test_a_forgotten_disable_is_reported_once_and_a_success_recovers(team):
    team.schedule("dump", schedule=AT_10, expectSuccessEvery="90m")
    team.annotate(SCHEDULES, "dump", "disable", "1")
    team.until(89)
    assert team.news() == []
    team.until(90)
    team.restart()
    team.until(240)
    assert team.news() == [OVERDUE]
    team.annotate(SCHEDULES, "dump", "enable", "1")
    team.until(250)
    team.succeeds("dump")
    assert (team.news(), "successOverdue" in team.state()) == ([OVERDUE, ("Recovered", "Completed")], False)


def test_the_time_since_the_last_success_leaves_out_a_suspension_and_not_a_skip(team):
    team.schedule("dump", expectSuccessEvery="1h")
    for minute, suspend in ((5, True), (10, False), (30, True), (130, False)):
        team.until(minute)
        team.edit(SCHEDULES, "dump", suspend=suspend)
        team.trigger("dump")
        team.ends("dump", "succeeds" if minute == 10 else SKIPS)
    team.until(169)
    assert team.news() == []
    team.until(171)
    assert team.news() == [OVERDUE]


def test_a_run_that_succeeded_while_no_operator_ran_is_not_overdue(team):
    team.schedule("dump", expectSuccessEvery="1h")
    team.trigger("dump")
    team.wait(50 * MINUTE)
    team.nodes.move(*team.running("dump"))
    team.wait(20 * MINUTE)
    team.restart()
    team.reconcile(SCHEDULES, "dump")
    team.until(75)
    assert team.news() == []
