"""Tests what goes first when the work queue is long: stops before other work, and results before tidying and Events."""

import asyncio
from unittest.mock import Mock

import pytest

from shelljob_operator.api import names
from shelljob_operator.core.notices import Notice
from shelljob_operator.daemon.recorder import Recorder
from shelljob_operator.daemon.runtime.queue import Key
from shelljob_operator.kube.errors import ApiError
from shelljob_operator.kube.resources import JOBS, PODS
from tests.support import manifest
from tests.unit.model.world import World

DELETED = {"deletionTimestamp": "2027-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("metadata", "spec", "status", "has_pod", "urgent"),
    [
        ({}, {}, {}, True, False),
        ({}, {"cancel": True}, {}, True, True),
        (DELETED, {}, {}, True, True),
        (DELETED, {}, {"finishTime": "then"}, False, True),
        (DELETED, {}, {}, False, False),
        ({}, {"cancel": True}, {}, False, False),
    ],
)
def test_a_stop_goes_first_from_the_request_to_the_pods_end(metadata, spec, status, has_pod, urgent):
    operator, stored = World().leader, {"namespace": "ns", "uid": "1", "resourceVersion": "1"}
    marks = {"labels": {names.HELD_LABEL: "true"}, "annotations": {names.JOB_ANNOTATION: "job"}}
    if has_pod:
        operator.context.pods.put({"metadata": stored | marks | {"name": "pod", "finalizers": [names.POD_FINALIZER]}})
    operator.context.jobs.put(manifest("job", stored | metadata, **spec) | {"status": status})
    assert operator.pending == {Key(JOBS.kind, "ns", "job"): urgent}


def test_tidying_up_after_a_result_takes_a_reconcile_of_its_own():
    world = World()
    world.server.create(JOBS, manifest(script="work"))
    for _ in ("placed", "running", "ended"):
        world.catch_up()
        world.nodes.step()
    world.leader.hear(PODS)

    def state():
        job, pod = world.server.all(JOBS) + world.server.all(PODS)
        return job["status"]["phase"], [bool(body["metadata"].get("finalizers")) for body in (job, pod)]

    world.work()
    assert state() == ("Succeeded", [True, True])
    world.work()
    assert state() == ("Succeeded", [False, False])


@pytest.mark.parametrize(("longest_delay", "looks_left"), [(3600, 0), (0, 2)])
def test_an_event_gives_way_to_waiting_work_but_not_for_ever(longest_delay, looks_left):
    async def scenario():
        posted, looks = asyncio.Queue(), [False, True, True]
        recorder = Recorder(Mock(create=lambda _, event: posted.put(event["reason"])), looks.pop, longest_delay)
        recorder.record(JOBS, manifest("job", {"namespace": "ns", "uid": "1"}), [Notice("Completed", "")])
        posting = asyncio.create_task(recorder.post_forever())
        assert (await asyncio.wait_for(posted.get(), 20), len(looks)) == ("Completed", looks_left)
        posting.cancel()

    asyncio.run(scenario())


def test_the_events_of_a_namespace_that_is_gone_do_not_hold_up_others():
    async def scenario():
        tried = asyncio.Queue()

        async def create(_, event):
            tried.put_nowait(namespace := event["metadata"]["namespace"])
            if namespace == "gone":
                raise ApiError(404, "NotFound", "no such namespace")

        recorder = Recorder(Mock(create=create), lambda: False)
        for namespace in ("gone", "first", "gone", "gone", "second"):
            recorder.record(JOBS, manifest("job", {"namespace": namespace, "uid": "1"}), [Notice("Completed", "")])
        posting = asyncio.create_task(recorder.post_forever())
        assert [await asyncio.wait_for(tried.get(), 20) for _ in range(3)] == ["gone", "first", "second"]
        posting.cancel()

    asyncio.run(scenario())
