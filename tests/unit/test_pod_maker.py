"""Tests the choice between an image volume and an init container, on API servers of other versions and policies."""

import asyncio
from dataclasses import replace

import pytest

from shelljob_operator.daemon.pod_maker import PodMaker
from shelljob_operator.kube import supervisor_volume
from shelljob_operator.kube.errors import ApiError
from tests.unit.decisions import Job

AUTO = supervisor_volume.ImageSettings(
    "sidecar", runtime_method=supervisor_volume.RuntimeMethod.AUTO, runtime_image="the-runtime"
)
DAY = 24 * 3600


class Server:
    """A fake API server that passes each pod through `admit`, with a `PodMaker` that sends its pods there."""

    def __init__(self, admit=lambda pod: None, sidecar=AUTO):
        self.admit, self.requests, self.now = admit, [], 0
        self.maker = PodMaker(self, sidecar, lambda: self.now)

    async def create(self, resource, pod, dryRun):
        self.requests.append(
            ("dry " if dryRun else "") + ("volume" if supervisor_volume.mounted_image(pod) else "copy")
        )
        self.admit(pod)
        return pod

    def start(self, namespace="a"):
        """Has the `PodMaker` create a pod in the namespace, and returns the requests that it sent."""
        job, self.requests = Job(metadata={"namespace": namespace}, image="mine"), []
        self.pod = asyncio.run(self.maker.create(job.job, job.starts[0]))
        return self.requests


def drop(pod):
    """Removes a pod's image volumes, as an API server does that has the feature turned off."""
    pod["spec"]["volumes"] = [volume for volume in pod["spec"]["volumes"] if "image" not in volume]


def make_empty(pod):
    """Turns a pod's image volumes into emptyDirs, as an API server does that is too old to know them."""
    for volume in pod["spec"]["volumes"]:
        if volume.pop("image", None):
            volume["emptyDir"] = {}


def forbid(pod):
    """Refuses a pod that has an image volume, as an older Pod Security Standard does."""
    if supervisor_volume.mounted_image(pod):
        raise ApiError(403, "Forbidden", 'violates PodSecurity "restricted:v1.30": restricted volume types')


def test_where_image_volumes_work_only_the_first_pod_is_tried_out():
    server = Server()
    assert (server.start(), server.start("b")) == (["dry volume", "volume"], ["volume"])


@pytest.mark.parametrize("admit", [drop, make_empty, forbid])
def test_an_api_server_that_will_not_have_them_is_asked_once(admit):
    server = Server(admit)
    assert (server.start(), server.start()) == (["dry volume", "copy"], ["copy"])


@pytest.mark.parametrize(
    ("error", "requests"),
    [
        (ApiError(403, "Forbidden", "violates PodSecurity: privileged"), ["volume", "copy"]),
        (ApiError(403, "Forbidden", "exceeded quota: q"), ["volume"]),
        (ApiError(409, "AlreadyExists", 'pods "p" already exists'), ["volume"]),
        (ApiError(0, "Unreachable", ""), ["volume"]),
    ],
)
def test_a_refusal_for_another_cause_teaches_nothing(error, requests):
    def refuse(pod):
        raise error

    server = Server()
    server.start()
    admit, server.admit = server.admit, refuse
    with pytest.raises(ApiError):
        server.start()
    assert server.requests == requests
    server.admit = admit
    assert server.start() == ["volume"]


def test_a_failed_image_volume_is_remembered_for_its_own_namespace_and_for_a_week():
    server = Server()
    server.start()
    state = {"waiting": {"reason": "ErrImagePull", "message": 'failed to pull "the-runtime"'}}
    server.maker.learn_from(server.pod | {"status": {"containerStatuses": [{"name": "job", "state": state}]}})
    server.now = 6 * DAY
    assert (server.start(), server.start("b")) == (["copy"], ["volume"])
    server.now = 8 * DAY
    assert server.start() == ["volume"]


@pytest.mark.parametrize(("delivery", "only"), [("ImageVolume", "volume"), ("InitContainer", "copy")])
def test_a_delivery_that_is_set_is_never_changed(delivery, only):
    assert Server(drop, replace(AUTO, runtime_method=supervisor_volume.RuntimeMethod(delivery))).start() == [only]
