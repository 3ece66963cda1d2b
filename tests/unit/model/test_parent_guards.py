"""Each guard is broken in turn, to show that it matters and that the model would notice."""

import inspect
import re
import textwrap
from typing import NamedTuple

import pytest

from shelljob_operator.core.job import gates
from shelljob_operator.core.parents import alert, children, concurrency, following, schedule, task
from shelljob_operator.daemon.controllers.alert_readers import AlertReaders
from shelljob_operator.daemon.controllers.schedule import ScheduleController
from tests.unit.model import scenes
from tests.unit.model.alerts import Alerts
from tests.unit.model.schedules import Schedules
from tests.unit.model.search import failure_of
from tests.unit.model.tasks import Tasks


class Guard(NamedTuple):
    found_by: object  # a scene, or a story to search
    harm: str  # a pattern for the promise that fails
    function: object
    sound: str
    broken: str = ""


GUARDS = {
    # Schedules
    "ticks start jobs": Guard(
        Schedules, "a tick starts no job", schedule._keep_time, "reading.due is not None", "False"
    ),
    "a schedule wakes for its tick": Guard(
        Schedules, "a tick starts no job", schedule._keep_time, "ledger.wake_at(status.next_run_time)", "pass"
    ),
    "a job is held until its run is counted": Guard(Schedules, "", children.Ledger.close, " if name not in listed"),
    "the policy gives one turn at a time": Guard(
        Schedules, "overlaps", concurrency._may_start, "not ledger.busy", "True"
    ),
    "a manual job waits its turn": Guard(
        scenes.a_manual_run_comes_during_a_tick, "overlaps", gates._turn, "facts.has_turn or status.attempt", "True"
    ),
    "the runs of an earlier schedule of that name count": Guard(
        scenes.a_schedule_is_made_anew_during_a_run,
        "overlaps",
        children.Ledger.strangers.fget,
        "*self._children.others, ",
    ),
    "a run is followed once": Guard(Schedules, "runAfter made|never comes to rest", following.follow, "is_new and "),
    "a run is kept until it is followed": Guard(
        scenes.a_followed_run_expires_at_once,
        "runAfter made",
        ScheduleController._is_yet_to_be_followed,
        "return any(",
        "return False and any(",
    ),
    # Tasks
    "a success is remembered": Guard(
        scenes.a_change_is_rolled_back, "again, unasked", task._count, "[*others, run.revision]", "[run.revision]"
    ),
    "a failure is not tried again unasked": Guard(
        Tasks, "again, unasked", task._advance, "last.shape == work.shape", "False"
    ),
    "a new revision waits for a run that has begun": Guard(
        Tasks, "overlaps", task._advance, "if ledger.busy:", "if False:"
    ),
    "a revision that was called off is still owed": Guard(
        scenes.a_change_is_rolled_back_before_it_has_begun, "has never run", task._count, "called_off or "
    ),
    "ConfigMaps are read again": Guard(
        scenes.a_config_map_changes, "has never run", task.decide, "ledger.now + revision.POLL_SECONDS", "None"
    ),
    # Alerts
    "an event is stored before its job expires": Guard(
        scenes.a_failed_job_expires_at_once,
        "nobody is told",
        AlertReaders._is_yet_to_be_stored,
        "bool(lacking)",
        "False",
    ),
    "an event stays until it is delivered": Guard(
        Alerts, "nobody is told", alert._count, "line.result == Phase.SUCCEEDED", "True"
    ),
}
SCENES = {guard.found_by for guard in GUARDS.values() if inspect.isfunction(guard.found_by)}


@pytest.mark.parametrize("scene", sorted(SCENES, key=lambda scene: scene.__name__))
def test_the_promises_hold_in_a_scene(scene):
    scene()


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_the_model_notices_a_broken_guard(guard, monkeypatch):
    source = textwrap.dedent(inspect.getsource(guard.function)).removeprefix("@property\n")
    assert source.count(guard.sound) == 1, "the code has changed, and this table must follow"
    scope = dict(guard.function.__globals__)
    exec(source.replace(guard.sound, guard.broken), scope)
    monkeypatch.setattr(guard.function, "__code__", scope[guard.function.__name__].__code__)
    if guard.found_by in SCENES:
        with pytest.raises(AssertionError, match=guard.harm):
            guard.found_by()
    else:
        errors = (failure_of(guard.found_by, seed) for seed in range(500))
        assert any(isinstance(error, AssertionError) and re.search(guard.harm, str(error)) for error in errors)
