"""What holds a job back before its pod: other jobs, blackouts, its parent and locks."""

from dataclasses import replace

import pytest

from shelljob_operator.api import names
from shelljob_operator.api.inputs import HandedOn
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.job_status import Phase
from shelljob_operator.core.job import plans
from shelljob_operator.core.job.attempt import Exit, StartProblem
from shelljob_operator.core.job.dependencies import DependencyState, cycle_through
from shelljob_operator.core.locks import Claimant, Locks
from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import Reason
from tests.support import conditions, manifest
from tests.unit.decisions import CREATED, Job, stored

DB = {"locks": [{"name": "db"}]}
WITH_HOOKS = {"hooks": {"configMap": "hooks"}}
NINE_TO_TEN = {"blackouts": [{"schedule": "0 9 * * *", "duration": "1h"}]}  # jobs are created at 08:00
A_RUN = {
    "labels": {names.TRIGGER_LABEL: "Manual"},
    "ownerReferences": [{"apiVersion": names.API_VERSION, "kind": "ShellCronJob", "name": "nightly", "uid": "1"}],
}


def locks_with(*claimants):
    locks = Locks()
    for claimant in claimants:
        locks.update(claimant.job, claimant)
    return locks


def holder(job, **limits):
    return Claimant(job, limits, True, None)


def waiter(job, since, **limits):
    return Claimant(job, limits, False, since)


@pytest.mark.parametrize(
    ("others", "claimant", "acquires"),
    [
        ([], waiter("me", 5, db=1), True),
        ([holder("a", db=1)], waiter("me", 5, db=9), False),
        ([holder("a", db=4)], waiter("me", 5, db=1), False),
        ([holder("a", db=3), holder("b", db=4)], waiter("me", 5, db=4), True),
        ([holder("a", db=2), holder("b", db=4)], waiter("me", 5, db=4), False),
        ([holder("a", db=4), waiter("b", 4, db=1)], waiter("me", 5, db=4), False),
        ([holder("a", disk=1), waiter("b", 4, db=1, disk=1)], waiter("me", 5, db=1), False),
        ([holder("a", disk=1)], waiter("me", 5, db=1, disk=1), False),
        ([holder("a", disk=1), waiter("b", 4, disk=1), waiter("c", 6, db=1)], waiter("me", 5, db=1), True),
    ],
)
def test_a_job_acquires_its_locks_with_room_on_all_and_nobody_ahead(others, claimant, acquires):
    assert locks_with(*others, claimant).may_acquire(claimant) is acquires


def test_a_lock_is_stored_before_the_pod_and_held_until_the_end_hook_is_over():
    job = Job(facts={"locks": locks_with(holder("other", db=1))}, retry={"limit": 1}, **DB, **WITH_HOOKS)
    assert (job.status.phase, job.status.reason, job.status.lock_queue_place) == ("Pending", "WaitingForLock", job.now)
    job.learn(locks=Locks())
    assert (len(job.starts), job.stored_before_start, job.status.lock_queue_place) == (1, True, None)
    assert job.exits(1).edit(suspend=True).status.locks
    assert job.edit(cancel=True).status.locks
    assert job.run().ends_its_hook().status.locks is None


def test_a_waiter_that_is_suspended_leaves_the_queue_and_comes_back_at_its_end():
    job = Job(facts={"locks": locks_with(holder("other", db=1))}, **DB)
    assert job.edit(suspend=True).status.lock_queue_place is None
    assert job.step(5).edit(suspend=False).status.lock_queue_place == CREATED + 5


def test_a_holder_on_a_silent_node_outlasts_its_deletion_until_it_is_unlocked():
    job = Job(**DB, **WITH_HOOKS).run().step(unreachable=True).delete().step(86400, deletion_deadline=CREATED)
    assert (job.status.reason, job.decision.needs_finalizer, bool(job.status.locks)) == ("NodeUnreachable", True, True)
    job.annotate(names.UNLOCK_ANNOTATION, job.job.metadata.uid)
    assert (job.status.phase, job.status.locks, job.status.hooks.end_of_run.result) == ("Cancelled", None, "NotRun")
    assert len(job.starts) == 1


def test_unlocking_a_job_that_visibly_runs_only_cancels_it():
    job = Job(**DB).run()
    job.annotate(names.UNLOCK_ANNOTATION, job.job.metadata.uid)
    assert (job.status.phase, job.attempt.control.cause, bool(job.status.locks)) == ("Stopping", "Cancelled", True)


def test_an_orphaned_holder_sees_its_pod_to_the_end():
    job = Job(**DB).run().step(orphaned=True).delete()
    assert (job.status.reason, job.decision.needs_finalizer, job.attempt.control.cause) == ("Orphaned", True, None)
    assert (job.exits(0).status.phase, job.status.locks) == ("Succeeded", None)


def test_a_holder_waits_for_a_pod_that_may_yet_turn_up():
    job = Job(facts={"refusal": StartProblem("AdmissionRefused", ""), "late_pod_until": CREATED + 60}, **DB)
    assert (job.edit(cancel=True).status.phase, job.decision.wake) == ("Finishing", CREATED + 60)
    assert job.step(60).status.phase == "Cancelled"


@pytest.mark.parametrize(
    ("wanted", "result", "phase"),
    [
        ("Succeeded", Phase.SUCCEEDED, "Pending"),
        ("Succeeded", Phase.FAILED, "Cancelled"),
        ("Failed", Phase.FAILED, "Pending"),
        ("Failed", Phase.CANCELLED, "Cancelled"),
        ("Any", Phase.CANCELLED, "Pending"),
    ],
)
def test_after(wanted, result, phase):
    job = Job(after=[{"jobName": "dump", "result": wanted}])
    assert (job.status.reason, job.status.message) == ("WaitingForJob", "job/dump does not exist yet")
    job.learn(dependencies={"job/dump": DependencyState("uid", result, HandedOn({"file-name": "a"}))}).learn(
        dependencies={}
    )
    assert (job.status.phase, job.status.reason) == (phase, "Starting" if job.starts else "DependencyNotMet")
    assert [start.plan.variables["SHELLJOB_INPUT_file_name"] for start in job.starts] == ["a"] * (phase == "Pending")


def test_a_result_is_copied_even_while_the_waiter_is_suspended():
    job = Job(
        after=[{"jobName": "dump"}],
        suspend=True,
        facts={"dependencies": {"job/dump": DependencyState("1", Phase.SUCCEEDED)}},
    )
    assert job.learn(dependencies={}).edit(suspend=False).starts


def test_a_job_that_goes_without_a_result_ends_its_waiter():
    job = Job(after=[{"jobName": "dump"}], facts={"dependencies": {"job/dump": DependencyState("1")}})
    assert (
        job.learn(dependencies={"job/dump": DependencyState("2", Phase.SUCCEEDED)}).status.reason == "DependencyNotMet"
    )


def test_a_schedules_name_points_to_cron_job_name():
    job = Job(after=[{"jobName": "dump"}], facts={"dependencies": {"job/dump": DependencyState(is_schedule=True)}})
    assert "cronJobName" in job.status.message


def test_each_job_of_a_cycle_is_invalid():
    edges = {"job": ["x", "b"], "b": ["c"], "c": ["b", "job"], "x": []}
    assert (cycle_through("job", edges.get), cycle_through("x", edges.get)) == (["job", "b", "c"], [])
    first = Job(after=[{"jobName": "b"}], facts={"cycle": ["job", "b"]})
    seen = DependencyState("1", Phase.FAILED, cycle=["b", "job"])
    later = Job(after=[{"jobName": "b", "result": "Any"}], facts={"dependencies": {"job/b": seen}})
    assert [job.status.reason for job in (first, later)] == ["Invalid", "Invalid"]


def test_no_retry_starts_in_a_blackout_and_a_running_script_goes_on():
    job = Job(retry={"limit": 1}, **NINE_TO_TEN).run().step(3601)
    assert (job.status.phase, job.decision.pods_to_delete, job.starts[0].control.start_by) == (
        "Running",
        (),
        CREATED + 3600,
    )
    job.exits(1).wait_out_delay()
    assert (job.status.phase, job.status.reason, job.decision.wake) == ("Waiting", "Blackout", CREATED + 7200)
    assert len(job.step(job.decision.wake - job.now).starts) == 2


def test_a_pod_that_has_started_nothing_is_withdrawn_uncounted_and_gives_its_locks_back():
    job = Job(**NINE_TO_TEN, **DB).step(is_scheduled=False).step(3600)
    assert job.decision.pods_to_delete == (job.attempt.name,)
    job.step(exit=Exit(may_have_run=False, cause=Reason.RECLAIMED)).wait_out_delay()
    status = job.status
    assert (status.reason, status.attempts[0].reason, status.failures, status.locks) == (
        "Blackout",
        "Withdrawn",
        0,
        None,
    )


def test_a_supervisor_that_came_too_late_is_withdrawn_too():
    job = Job(**NINE_TO_TEN).step(3601, exit=Exit(1, Report(reason=Reason.WITHDRAWN).dumps()))
    assert (job.status.phase, job.status.failures, job.status.begun) == ("Waiting", 0, False)


def test_a_run_waits_for_its_parents_permission_and_is_cancelled_if_it_is_orphaned_first():
    job = Job(A_RUN, facts={"has_parent_permission": False})
    assert (job.status.reason, job.starts) == ("WaitingForJob", [])
    job.job = replace(job.job, metadata=job.job.metadata.model_copy(update={"owner_references": []}))
    assert (job.step().status.phase, job.starts) == ("Cancelled", [])


def test_a_superseded_run_ends_only_if_it_has_not_begun():
    waiting = Job(suspend=True).annotate(names.SUPERSEDED_ANNOTATION, "true")
    assert (waiting.status.phase, waiting.status.reason) == ("Cancelled", "Superseded")
    starting = Job().annotate(names.SUPERSEDED_ANNOTATION, "true")
    assert starting.attempt.control.start_by == CREATED
    assert starting.exits(0).status.phase == "Succeeded"


def test_warn_after_stops_nothing():
    job = Job(warnAfter="10m").run()
    assert (job.decision.wake, "Late" in conditions(job.status.to_json())) == (CREATED + 600, False)
    assert (conditions(job.step(600).status.to_json())["Late"], job.status.phase) == (True, "Running")


def test_an_hour_of_waiting_to_begin_is_late_not_counting_suspension():
    job = Job(after=[{"jobName": "dump"}], suspend=True).step(7200).edit(suspend=False)
    assert (job.step(3599).status.late_time, job.step(1).status.late_time) == (None, CREATED + 10800)


def test_a_pause_does_not_start_the_hour_of_waiting_anew():
    job = Job(after=[{"jobName": "dump"}]).step(3000).edit(suspend=True).step(100).edit(suspend=False)
    assert (job.step(599).status.late_time, job.step(1).status.late_time) == (None, CREATED + 3700)


@pytest.mark.parametrize(("parent", "runs_hook"), [(names.TASK_LABEL, True), (names.SCHEDULE_LABEL, False)])
def test_only_a_schedules_manual_run_skips_the_start_hook(parent, runs_hook):
    labels = {names.TRIGGER_LABEL: "Manual", parent: "nightly"}
    job = ShellJob.load(stored(manifest("run", {"labels": labels}, script="", hooks={"configMap": "hooks"})))
    assert (plans.start_hook_result(job, job.status) == "NotRun") == runs_hook
