"""Each guard is broken in turn, to show that it matters and that the model would notice."""

import inspect
import re
import textwrap
from typing import NamedTuple

import pytest

from shelljob_operator.core.job import finishing, machine, observe, plans, states
from shelljob_operator.core.locks import Locks
from shelljob_operator.daemon.controllers.job.dependencies import JobDependencies
from shelljob_operator.daemon.controllers.job.lock_takeover import Fences
from shelljob_operator.daemon.controllers.job.locks import JobLocks
from shelljob_operator.daemon.controllers.job.reconcile import Round
from shelljob_operator.kube import exits
from tests.unit.model import scenes
from tests.unit.model.jobs import OneJob
from tests.unit.model.locks import TakingTurns
from tests.unit.model.search import failure_of


class Guard(NamedTuple):
    found_by: object  # a scene, or a story to search
    harm: str  # a pattern for the promise that fails
    function: object
    sound: str
    broken: str = ""


GUARDS = {
    # Jobs
    "a stale cache creates no pod": Guard(
        scenes.a_leader_starts_from_each_old_version,
        "runs twice",
        Round._confirm,
        "if not self.fresh:",
        "if False:",
    ),
    "a result is stored before the next start": Guard(OneJob, "", machine.decide, " and not has_news"),
    "only a terminated pod has ended": Guard(OneJob, "overlap|false result", exits.read, "not placed and "),
    "failures are counted": Guard(OneJob, "beyond its retry policy", plans.policy_left, " - status.failures"),
    "reclaims are counted": Guard(
        scenes.each_pod_is_evicted, "beyond its retry policy", plans.policy_left, "- status.reclaims", "+ 1"
    ),
    "the exit code must agree": Guard(OneJob, "false result", observe._is_believable, "exit.code != 0", "False"),
    "a finished job is left alone": Guard(
        OneJob, "result of job changed", states._finished, "return ", "turn.status.exit_code = len(turn.pods); return "
    ),
    "the end hook is owed": Guard(
        scenes.a_supervisor_is_killed, "end hook of job is lost", finishing.fix_result, "None if status.begun else "
    ),
    "finishing pods are made": Guard(
        scenes.a_supervisor_is_killed, "has no result", states._finishing, "turn.start = pursuit.start", "pass"
    ),
    "an end hook is not given up lightly": Guard(
        scenes.a_supervisor_is_killed, "for no cause", finishing._wait, "hopeless or now >= deadline", "True"
    ),
    "pods are released": Guard(
        OneJob, "still held", machine._let_go_of_the_rest, "return tuple(pod", "return () and (pod"
    ),
    "the job is held": Guard(OneJob, "", machine.decide, "hold=STATES[state].holds", "hold=False"),
    # Locks and `after`
    "there must be room": Guard(TakingTurns, "too many hold", Locks._has_room, "min(limits)", "max(limits)"),
    "the grant is stored before the pod": Guard(
        TakingTurns, "no stored grant", machine.decide, "status != job.status", "status.attempts != job.status.attempts"
    ),
    "an unanswered grant counts as held": Guard(
        scenes.a_grant_gets_no_answer, "too many hold", JobLocks._update, "entry.version > ", "entry.version >= "
    ),
    "a new leader rules out late grants": Guard(
        scenes.a_dead_leaders_grant_lands_late,
        "too many hold",
        Fences._list,
        "sorted(candidates, reverse=True)",
        "[]",
    ),
    "nobody passes the line": Guard(
        scenes.a_newcomer_would_fit_beside_the_holder, "overtakes", Locks.admits, " and self._is_first(name, claimant)"
    ),
    "the fence costs no job its place": Guard(
        scenes.a_burst_comes_during_the_fence, "out of order", Fences.puts_off, "return True", "return False"
    ),
    "the next in line is woken": Guard(TakingTurns, "is stuck", JobLocks._claim, "if job != key:", "if False:"),
    "a holder waits for a pod that may yet land": Guard(
        scenes.a_cancelled_holders_pod_lands_late,
        "no stored grant",
        states._surely_dead,
        " and turn.has_passed(turn.facts.late_pod_until)",
    ),
    "a new leader expects its predecessor's pods": Guard(
        scenes.a_dead_leaders_pod_lands_late,
        "no stored grant",
        JobLocks._saw_in_fence,
        '"locks" in body.get("status", {}):',
        "False:",
    ),
    "it expects them of a holder that has a pod, too": Guard(
        scenes.a_pod_that_has_run_and_gone_lands_again,
        "no stored grant",
        JobLocks._saw_in_fence,
        'body.get("status", {}):',
        'body.get("status", {}) and not ShellJob.load(body).status.pod_in_progress:',
    ),
    "a finishing pod that has vanished is waited out": Guard(
        scenes.an_end_hooks_pod_is_removed_by_force, "overlap", finishing.pursue, "now < surely_dead", "False"
    ),
    "a deleted holder that gives no word keeps its finalizer": Guard(
        scenes.a_holder_is_deleted_while_its_node_is_cut_off,
        "has no result",
        machine.decide,
        "hold=STATES[state].holds",
        "hold=STATES[state].holds and not job.metadata.deleting",
    ),
    "a holder that is orphaned sees its pod to the end": Guard(
        scenes.a_holder_is_deleted_without_its_pod, "too many run under", states.state_of, " and not status.locks"
    ),
    "a holder sees its end hook to the end": Guard(
        scenes.an_end_hooks_node_is_cut_off, "too many run under", states._surely_dead, "not turn.may_still_run and "
    ),
    "unlock frees a dead holder": Guard(
        scenes.a_dead_holder_is_unlocked,
        "does not run",
        states._unreachable,
        "waited_out or turn.job.unlocked",
        "False",
    ),
    "a result is copied before its job expires": Guard(
        scenes.an_awaited_job_expires_at_once,
        "missed a result",
        JobDependencies._is_awaited,
        "return ",
        "return False and ",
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
