"""Whatever a user writes, no reconcile raises or spins, another job is not touched, and a deletion ends."""

import json
import os
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest

from shelljob_operator.kube.errors import ApiError
from shelljob_operator.kube.resources import ALERTS, CONFIG_MAPS, JOBS, PODS, SCHEDULES, TASKS
from tests.support import config_map, manifest
from tests.unit.model import user_input
from tests.unit.model.node import ENDINGS
from tests.unit.model.server import name, uid
from tests.unit.model.user_input import JOB_SPECS, METADATA, one_of
from tests.unit.model.world import World

# Each failure costs minutes to shrink, so one at a time.
_RUNS = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)), report_multiple_bugs=False)
_PLAIN = {"script": "work", "hooks": {"configMap": "hooks"}}
_MOST_REQUESTS_A_SECOND = 30  # for each job
_LONGEST_STOP = 4 * 366 * 86400
_WHICH = st.integers(0, 3)
_KINDS = {JOBS: "job", SCHEDULES: "schedule", TASKS: "task", ALERTS: "alert"}

# An act is a method of `Shared`, and its arguments.
_MARKS = st.tuples(st.just("mark"), _WHICH, METADATA)
_ENDINGS = st.tuples(st.just("end_pods"), one_of(0, 1, 1, 137), user_input.TERMINATION_MESSAGES)
_CONTROLS = st.tuples(st.just("control"), _WHICH, user_input.some(**user_input.CONTROLS))
_LIFE = one_of(("pass_time", 2), ("pass_time", 31), ("restart",), *(("move_pods", ending) for ending in ENDINGS))


def _acts(*kinds):
    """A kind that is given twice is twice as likely."""
    return st.lists(st.sampled_from(kinds).flatmap(lambda kind: kind), min_size=6, max_size=12)


class Shared(World):
    """A namespace in which a bystander runs, and holds a lock, all the while."""

    def __init__(self, marked):
        super().__init__()
        self._marked = marked
        self.server.create(CONFIG_MAPS, config_map(start="prepare", end="clean up"))
        self.bystander = uid(self.server.create(JOBS, manifest("bystander", locks=[{"name": "own"}], **_PLAIN)))
        self.run(2)
        self.nodes.held_back.update(self.nodes.alive)
        self.untouched = self._bystanders_objects()

    def _is_bystanders(self, body):
        return self.bystander in (uid(body), self.nodes.job_of.get(uid(body)))

    def _bystanders_objects(self):
        return [body for body in self.server.objects.values() if self._is_bystanders(body)]

    def _others(self, resource):
        return [body for body in self.server.all(resource) if not self._is_bystanders(body)]

    def _pick(self, resource, which):
        found = self._others(resource)
        return [found[-1 - which % len(found)]] if found else []

    def with_uids(self, value):
        uids = {name(body): uid(body) for body in self.server.objects.values()}
        return json.loads(re.sub(r"<uid of (\w+)>", lambda found: uids.get(found[1], "0"), json.dumps(value)))

    def mark(self, which, metadata):
        for body in self._pick(self._marked, which):
            with suppress(ApiError):
                self.server.patch(self._marked, name(body), {"metadata": self.with_uids(metadata)})

    def control(self, which, spec):
        for job in self._pick(JOBS, which):
            self.server.patch(JOBS, name(job), {"spec": spec})

    def end_pods(self, code, message):
        self.nodes.start_all()
        for pod in self.nodes.pods():
            self.nodes.exit_with(pod, code, message)

    def move_pods(self, ending):
        self.run(2, ending)

    def pass_time(self, seconds):
        for _ in range(seconds):
            requests = len(self.trace)
            for _ in range(4):
                self.wait(0.25)
                self.catch_up()
            assert len(self.trace) - requests <= _MOST_REQUESTS_A_SECOND * (1 + len(self._others(JOBS))), "it spins"

    def play(self, acts):
        self.catch_up()
        for act, *arguments in acts:
            getattr(self, act)(*arguments)
            self.catch_up()
        generate_latest(self.leader.context.metrics.registry)
        assert self._bystanders_objects() == self.untouched
        self._delete_the_rest()
        assert self.nodes.ledgers[self.bystander] == ["start", "succeeded", "hook"]
        assert self.server.find(JOBS, "bystander")["status"]["phase"] == "Succeeded"

    def _delete_the_rest(self):
        self.nodes.held_back.clear()
        for resource in (SCHEDULES, TASKS, ALERTS, JOBS):
            for body in self._others(resource):
                self.server.delete(resource, name(body))
        self.heal()
        self.wait(_LONGEST_STOP)
        self.heal(70)
        watched = self.server.all(JOBS, "!shelljob.dev/settled")  # a finalizer that is put on any other is the user's
        held = [name(job) for job in watched if "shelljob.dev/stop" in job["metadata"].get("finalizers", [])]
        assert not held, "a deletion never ends"


def _play(acts, specs, marked=None):
    world = Shared(marked)
    try:
        for resource, spec in specs:
            world.server.create(resource, world.with_uids(manifest(_KINDS[resource], kind=resource.kind, **spec)))
        world.play(acts)
    except Exception as error:
        error.add_note("\n".join(world.trace[-40:]))
        raise


def _with(job_spec, **spec):
    return spec | {"jobTemplate": {"spec": _PLAIN | job_spec}}


def _one_of_each(job_spec):
    return [
        (JOBS, _PLAIN | job_spec | {"locks": [{"name": "a"}]}),
        (SCHEDULES, _with(job_spec, schedule="* * * * *", runAtStartup="OnCreate")),
        (TASKS, _with(job_spec)),
        (ALERTS, _with({}, minInterval=0, logLines=3)),
    ]


@pytest.mark.parametrize("resource", [PODS, *_KINDS], ids=lambda resource: resource.kind)
@_RUNS
@given(_acts(_MARKS, _MARKS, _MARKS, _LIFE))
def test_labels_annotations_finalizers_and_owners(resource, acts):
    job_spec = {"retry": {"limit": 2, "delay": 1}, "interrupt": {"operatorTimeout": 30}}
    _play([("move_pods", "fails"), *acts], _one_of_each(job_spec), resource)


@pytest.mark.parametrize("field", ["grace", "heartbeat", "start_by"])
def test_every_edge_of_a_pods_control(field):
    for number in user_input.EDGES:
        mark = ("mark", 0, {"annotations": {"shelljob.dev/control": json.dumps({field: number})}})
        acts = [mark, ("move_pods", "succeeds"), mark, ("pass_time", 2), ("control", 0, {"cancel": True}), mark]
        _play(acts, [(JOBS, _PLAIN | {"interrupt": {"operatorTimeout": 3}})], PODS)


@_RUNS
@given(st.integers(0, 2), _acts(_ENDINGS, _ENDINGS, _LIFE))
def test_termination_messages(limit, acts):
    _play(acts, _one_of_each({"retry": {"limit": limit, "delay": 0}}))


@_RUNS
@given(JOB_SPECS, _acts(_CONTROLS, _LIFE))
def test_a_jobs_spec(spec, acts):
    _play(acts, [(JOBS, _PLAIN | spec)])


@_RUNS
@given(user_input.SCHEDULE_SPECS, JOB_SPECS, _acts(_LIFE))
def test_a_schedules_spec(spec, job_spec, acts):
    _play(acts, [(SCHEDULES, _with(job_spec, **{"runAtStartup": "OnCreate"} | spec))])


@_RUNS
@given(user_input.TASK_SPECS, JOB_SPECS, _acts(_LIFE))
def test_a_tasks_spec(spec, job_spec, acts):
    _play(acts, [(TASKS, _with(job_spec, **spec))])


@_RUNS
@given(user_input.ALERT_SPECS, JOB_SPECS, _acts(_LIFE))
def test_an_alerts_spec(spec, job_spec, acts):
    _play([("move_pods", "fails")] * 2 + acts, [(ALERTS, _with(job_spec, **spec)), (JOBS, _PLAIN)])
