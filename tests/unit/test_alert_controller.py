"""A failed job waits until each alert has stored its event, and for nothing else."""

import json

import pytest

from shelljob_operator.daemon.runtime.queue import Key
from shelljob_operator.kube.alert_delivery_builder import EVENTS_FILE
from shelljob_operator.kube.resources import ALERTS, JOBS, SCHEDULES
from tests.support import manifest
from tests.unit.model.server import NAMESPACE
from tests.unit.model.world import World

ALERT = Key(ALERTS.kind, NAMESPACE, "ops")
# This job fails in its first reconcile, and expires at once.
DOOMED = manifest("doomed", script="work", after=[{"jobName": "doomed"}], ttlAfterFinished=0)


def world_with_alert(**spec):
    world = World()
    world.server.create(ALERTS, manifest("ops", kind="ShellAlert", jobTemplate={"spec": {"script": "tell"}}, **spec))
    world.catch_up()
    return world


def reconcile_all_except_the_alert(world):
    """Lets the operator work through its queue, without ever reconciling the alert."""
    for _ in range(10):
        world.leader.hear()
        for key in set(world.leader.ready()) - {ALERT}:
            world.finish(key)


def events_in_deliveries(world):
    """Returns the type and the parent of each event in the existing delivery jobs."""
    files = [job["spec"]["files"][EVENTS_FILE] for job in world.server.all(JOBS) if "files" in job["spec"]]
    return [(event["event"], event.get("parent")) for file in files for event in json.loads(file)["events"]]


@pytest.fixture
def world():
    """Returns a model cluster with a failed job whose event the alert has not stored yet."""
    world = world_with_alert()
    world.server.create(JOBS, DOOMED)
    reconcile_all_except_the_alert(world)
    assert world.server.find(JOBS, "doomed")["status"]["phase"] == "Failed"
    return world


def test_the_job_goes_once_its_event_is_stored_though_nothing_is_delivered(world):
    world.catch_up()
    assert world.server.find(JOBS, "doomed") is None
    assert events_in_deliveries(world) == [("Failed", None)]
    assert world.server.find(ALERTS, "ops")["status"]["seen"] == []


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"unheardOf": 1}},
        {"spec": {"events": ["Late"]}},
        {"spec": {"selector": {"matchLabels": {"team": "web"}}}},
        {"metadata": {"finalizers": ["someone/else"]}},
        {"metadata": {}},
    ],
)
def test_the_job_goes_when_the_alert_turns_invalid_or_away_or_is_deleted(world, change):
    world.server.patch(ALERTS, "ops", change)
    if "metadata" in change:
        world.server.delete(ALERTS, "ops")
    world.catch_up()
    assert world.server.all(JOBS) == []


def test_a_job_that_no_alert_wants_does_not_wake_one():
    world = world_with_alert(selector={"matchLabels": {"team": "web"}})
    world.server.create(JOBS, DOOMED)
    reconcile_all_except_the_alert(world)
    assert (world.server.all(JOBS), world.leader.ready()) == ([], [])


def test_a_schedule_that_stalls_is_told_of_by_the_label_that_its_jobs_would_get():
    world = world_with_alert(selector={"matchLabels": {"shelljob.dev/schedule": "a"}})
    for name, other in ("ab", "ba"):
        spec = {"runAfter": {"cronJobName": other}, "jobTemplate": {"spec": {"script": "work"}}}
        world.server.create(SCHEDULES, manifest(name, kind="ShellCronJob", **spec))
    world.catch_up()
    assert events_in_deliveries(world) == [("Missed", "schedule/a")]
