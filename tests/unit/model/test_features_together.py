"""Nights on which features meet, told step by step against the real controllers."""

import json

import pytest

from shelljob_operator.api.values import time_text
from shelljob_operator.daemon.runtime.queue import Key
from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import JOBS, PODS, SCHEDULES, TASKS
from tests.unit.model.locks import locks
from tests.unit.model.parents import trigger_of
from tests.unit.model.server import NAMESPACE, START, annotation, name, parcel_of
from tests.unit.model.team import HOUR, is_stalled


@pytest.mark.parametrize(
    "spec",
    [
        {"runAfter": {"cronJobName": "dmup"}},
        {"schedule": "@yearly", "job": {"after": [{"taskName": "dmup"}]}},
        {"schedule": "@yearly", "job": {"hooks": {"configMap": "dmup"}}},
    ],
)
def test_a_schedule_that_names_something_absent_says_so_at_once_and_stalls_later(team, spec):
    team.schedule("report", **spec)
    assert ("dmup" in team.state("report")["message"], is_stalled(team.state("report"))) == (True, False)
    team.passes(700)
    assert (is_stalled(team.state("report")), team.news()) == (True, [("Missed", "NotFound")])


def test_a_follower_that_is_applied_before_its_upstream_alarms_nobody(team):
    team.schedule("report", runAfter={"cronJobName": "dump"})
    team.passes(30)
    team.schedule(schedule="@yearly")
    team.passes(700)
    assert (team.state("report")["reason"], team.news()) == ("Scheduled", [])


@pytest.mark.parametrize("reference", [{"name": "cdoe", "key": "run"}, {"name": "code", "key": "rnu"}])
def test_a_task_that_lacks_its_script_stalls(team, reference):
    team.task(scriptFrom={"configMapKeyRef": reference})
    team.passes(700)
    assert (is_stalled(team.state("migrate", TASKS)), team.news()) == (True, [("Missed", "ConfigMapMissing")])


def test_a_run_that_is_replaced_is_missed(team):
    team.schedule(schedule="0 * * * *", concurrencyPolicy="Replace")
    team.passes(2 * HOUR + 200)
    assert team.news() == [("Missed", "RunReplaced")]


def test_a_job_whose_node_has_gone_silent_is_late(team):
    team.job("backup")
    team.nodes.lose_touch(*team.running())
    team.passes(240)
    assert team.news() == []
    team.passes(180)
    assert team.news() == [("Late", "NodeUnreachable")]


def test_a_rerun_heals_and_an_older_night_does_not(team):
    team.schedule(schedule="0 * * * *", disableAfterFailures=2)
    team.passes(HOUR + 1)
    team.ends("dump", "fails")
    team.ends(team.backfill(START - 24 * HOUR))
    assert team.state()["failuresInARow"] == 1
    team.ends(team.backfill(START + HOUR))
    assert (team.state()["failuresInARow"], "lastSuccessTime" in team.state()) == (0, True)
    team.passes(HOUR)
    team.ends("dump", "fails")
    assert [event for event, _ in team.news()] == ["Failed", "Recovered", "Failed"]
    assert team.state()["reason"] == "Scheduled"


def test_a_schedule_that_stays_disabled_is_not_said_to_have_recovered(team):
    team.schedule(schedule="0 * * * *", disableAfterFailures=1)
    team.passes(HOUR + 1)
    team.ends("dump", "fails")
    team.ends(team.backfill(START + HOUR))
    team.passes(HOUR)
    assert team.news()[-1] == ("Missed", "Disabled")


def test_a_backfill_costs_no_tick(team):
    team.schedule(schedule="0 * * * *", concurrencyPolicy="Forbid")
    backfill = team.backfill(START - 24 * HOUR)
    team.passes(HOUR + 60)
    team.ends(backfill)
    team.ends("dump")
    assert [trigger_of(job) for job in team.jobs_of("dump")] == ["Backfill", "Schedule"]
    assert team.news() == []


def test_a_tick_that_waits_behind_a_backfill_that_hangs_is_late(team):
    team.schedule(schedule="0 9 * * *", concurrencyPolicy="Forbid")
    backfill = team.backfill(START - 24 * HOUR)
    team.passes(5 * HOUR)
    assert (team.news(), backfill in team.told()[0]["message"]) == ([("Late", "NotBegun")], True)


def test_a_queued_tick_that_is_past_its_deadline_makes_way_for_the_newer(team):
    team.schedule(schedule="*/5 * * * *", concurrencyPolicy="Queue", startingDeadline="7m")
    team.passes(18 * 60)
    team.ends("dump")
    assert annotation(team.jobs_of("dump")[-1], "scheduled-time") == time_text(START + 900, "seconds")


def test_a_followers_run_that_is_left_out_has_a_line_and_a_failure_names_the_followers(team):
    team.schedule(schedule="0 * * * *")
    team.schedule("report", runAfter={"cronJobName": "dump"})
    team.schedule("mail", runAfter={"cronJobName": "report"})
    team.passes(HOUR + 1)
    team.ends("dump", "fails")
    team.annotate(SCHEDULES, "report", "disable", "1")
    team.passes(HOUR)
    team.ends("dump")
    assert team.history("report") == [("Missed", "DependencyNotMet"), ("Missed", "Disabled")]
    assert team.told()[0]["followers"] == ["report", "mail"]


def test_runs_that_wait_keep_their_inputs_out_of_the_status(team):
    team.schedule(schedule="@yearly", concurrencyPolicy="Allow")
    team.schedule("report", runAfter={"cronJobName": "dump"})
    for number in range(40):
        team.annotate(SCHEDULES, "dump", "run-now", str(number))
        team.settle()
        team.exits(*team.running("dump"), 0, outputs={"list": "x" * 2000})
        team.settle()
    assert len(team.state("report")["waiting"]) == 39
    assert len(json.dumps(team.state("report")["waiting"])) < 39 * 300
    team.ends("report")
    assert parcel_of(*team.running("report"))[0].variables["SHELLJOB_INPUT_list"] == "x" * 2000


def test_a_lock_is_held_until_the_other_containers_have_ended(team):
    team.job("holder", locks=locks(db=1), pod={"spec": {"containers": [{"name": "writer", "image": "writer"}]}})
    team.job("waiter", locks=locks(db=1))
    team.nodes.move(*team.running("holder"))
    team.catch_up()
    assert team.state("waiter", JOBS)["reason"] == "WaitingForLock"
    team.settle()
    assert team.running("waiter")


def test_a_lock_is_held_by_the_pod_of_a_holder_that_someone_has_removed(team):
    team.job("holder", locks=locks(db=1))
    team.job("waiter", locks=locks(db=1))
    team.delete(JOBS, "holder")
    team.catch_up()
    team.server.patch(JOBS, "holder", {"metadata": {"finalizers": None}})
    team.catch_up()
    assert [name(pod).partition("-")[0] for pod in team.server.all(PODS)] == ["holder"]
    team.ends("holder")
    assert team.running("waiter")


def test_a_waiter_that_is_suspended_during_a_new_leaders_list_blocks_nobody(team):
    for number in range(25):
        team.job(f"job{number:02}", locks=locks(db=1))
    team.restart()
    while not (listing := [key for key, turn in team.leader.turns.items() if turn.request.what == "list ShellJob "]):
        team.step(team.leader.ready()[0])
    team.step(listing[0])  # the server has answered, and the leader has yet to read that
    team.edit(JOBS, "job22", suspend=True)
    team.leader.hear()
    team.finish(Key(JOBS.kind, NAMESPACE, "job22"))
    team.leader.hear()
    team.settle()
    team.passes(120)
    for _ in range(22):
        team.ends("job")
    assert team.running("job23")


def _ran(team):
    return [job["spec"]["script"] for job in team.jobs_of("migrate", "task")]


def test_a_revision_that_has_succeeded_stays_so_when_its_manual_rerun_fails(team):
    team.task()
    team.ends("migrate")
    team.annotate(TASKS, "migrate", "run-now", "1")
    team.settle()
    team.ends("migrate", "fails")
    team.change("b")
    team.ends("migrate")
    team.change("a")
    assert _ran(team) == ["a", "a", "b"]


def test_a_rollback_says_that_it_was_not_run_again_and_hands_on_its_own_outputs(team):
    team.task()
    first = name(*team.running())
    team.ends("migrate")
    team.change("b")
    team.ends("migrate")
    team.change("a")
    team.job("deploy", after=[{"taskName": "migrate"}])
    team.passes(10)
    assert "runPolicy" in team.state("migrate", TASKS)["message"]
    assert parcel_of(*team.running("deploy"))[0].variables["SHELLJOB_INPUT_from"] == first


def test_a_job_that_waits_for_a_lock_looks_at_its_task_again(team):
    team.task()
    team.ends("migrate")
    team.job("holder", locks=locks(db=1))
    team.job("deploy", locks=locks(db=1), after=[{"taskName": "migrate"}])
    team.passes(10)
    assert team.state("deploy", JOBS)["reason"] == "WaitingForLock"
    team.change("b")
    team.ends("migrate", "fails")
    team.ends("holder")
    assert (team.running(), team.state("deploy", JOBS)["reason"]) == ([], "WaitingForJob")
    team.change("c")
    team.ends("migrate")
    assert team.running("deploy")


def test_tasks_that_wait_for_each_other_are_invalid(team):
    for called, other in ("ab", "ba"):
        team.task(called, script="work", after=[{"taskName": other}])
    assert [team.state(called, TASKS)["reason"] for called in "ab"] == ["Invalid"] * 2


def test_a_success_and_then_a_failure_in_one_round_end_with_the_failure(team):
    team.schedule(schedule="0 * * * *", concurrencyPolicy="Allow")
    team.passes(HOUR + 1)
    team.ends("dump", "fails")
    team.passes(2 * HOUR)
    for pod, ending in zip(team.running(), ("succeeds", "fails"), strict=True):
        team.nodes.move(pod, ending)
        team.leader.hear()
        team.finish(Key(JOBS.kind, NAMESPACE, annotation(pod, "job")))
        team.server.now += 0.01
    team.passes(2 * HOUR)
    assert [event for event, _ in team.news() if event != "Late"][-1] == "Failed"


def test_another_error_is_news_and_the_same_one_is_held(team):
    team.schedule(schedule="* * * * *")
    for code in (1, 1, 7):
        team.passes(60)
        team.exits(*team.running("dump"), code)
        team.settle()
    assert [one["exitCode"] for one in team.told()] == [1, 7]


def test_a_disabling_with_no_end_outlasts_a_window_that_is_asked_for_later(team):
    team.schedule(schedule="@yearly")
    for request in ({"from": START + 600}, {"until": START + HOUR}):
        value = ",".join(f"{edge}={time_text(time, 'seconds')}" for edge, time in request.items())
        team.annotate(SCHEDULES, "dump", "disable", value)
        team.settle()
    team.passes(2 * HOUR)
    assert team.state()["reason"] == "Disabled"


@pytest.mark.parametrize("way", ["suspend", "disable"])
def test_a_hook_that_triggers_its_own_schedule_can_be_stopped(team, way):
    team.schedule(schedule="0 * * * *")
    team.passes(HOUR + 1)
    team.exits(*team.running(), 0, callbacks=("trigger",))
    team.settle()
    if way == "suspend":
        team.edit(SCHEDULES, "dump", suspend=True)
    else:
        team.annotate(SCHEDULES, "dump", "disable", "1")
    team.exits(*team.running(), 0, callbacks=("trigger",))
    team.settle()
    assert (len(team.jobs_of("dump")), team.running()) == (2, [])


def test_many_runs_that_end_in_one_round_are_counted_once_though_a_release_fails(team):
    team.schedule(schedule="@yearly", concurrencyPolicy="Allow", failedJobsHistoryLimit=100)
    for _ in range(60):
        team.add(JOBS, job_builder.build_requested_job(team.server.find(SCHEDULES, "dump"), "Manual", team.server.now))
    team.settle()
    for pod in team.running():
        team.nodes.move(pod, "fails")
        team.leader.hear()
        team.finish(Key(JOBS.kind, NAMESPACE, annotation(pod, "job")))
    team.leader.hear()
    team.trap("patch ShellJob dump", "lost")
    team.finish(Key(SCHEDULES.kind, NAMESPACE, "dump"))
    team.settle()
    assert team.state()["failuresInARow"] == 60


def test_warn_after_replaces_the_hour(team):
    team.job("holder", locks=locks(db=1))
    team.job("item", locks=locks(db=1), warnAfter="3h")
    team.passes(2 * HOUR)
    assert team.news() == []
    team.passes(HOUR + 60)
    assert team.news() == [("Late", "NotBegun")]
