"""Tests the informer and the leader election against a small HTTP server that misbehaves on request."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from shelljob_operator.daemon.runtime import cache as cache_module
from shelljob_operator.daemon.runtime import informer, kopf_watches
from shelljob_operator.daemon.runtime.cache import Cache, name_of
from shelljob_operator.daemon.runtime.informer import Informer
from shelljob_operator.daemon.runtime.lease import Lease, NotLeading
from shelljob_operator.kube.client import Client
from shelljob_operator.kube.errors import ApiError
from shelljob_operator.kube.resources import JOBS


@pytest.fixture
def serving(tmp_path):
    """Returns a context manager that serves a handler over HTTP, and yields a client connected to that server."""

    @asynccontextmanager
    async def serve(handler):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handler)
        async with Server(app, host="127.0.0.1") as server:
            (tmp_path / "token").write_text("first")
            config = {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.port}"}}],
                "users": [{"name": "u", "user": {"tokenFile": str(tmp_path / "token")}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            async with Client(str(tmp_path / "config")) as client, asyncio.timeout(30):
                yield client

    return serve


def failure(status, **headers):
    """Returns an error response in the form that an API server gives."""
    return web.json_response({"message": "no", "details": {"name": "x"}}, status=status, headers=headers)


def test_a_list_repairs_what_a_silent_watch_missed_and_shows_that_it_is_stuck(serving):
    def job(name, version):
        return {"metadata": {"namespace": "ns", "name": name, "resourceVersion": str(version)}}

    versions = itertools.count(10)  # each resync lists the metadata, then the objects

    async def handler(request):
        items = [job("changed", next(versions) // 2), job("same", 2)] if request.path.endswith(JOBS.plural) else []
        return web.json_response({"items": items, "metadata": {"resourceVersion": "9"}})

    async def scenario():
        cache, changes = Cache(), []
        jobs = cache.store(JOBS)
        for known in (job("changed", 1), job("same", 2), job("deleted", 3), job("newer than the list", 10)):
            jobs.put(known)
        jobs.listen(lambda old, new: changes.append((old["metadata"]["name"], bool(new))))
        async with serving(handler) as client:
            watching = Informer(client, cache, [])
            for _ in range(3):
                assert not watching.is_stuck()
                await watching.list_all()
        assert {body["metadata"]["name"] for body in jobs.all()} == {"changed", "same", "newer than the list"}
        assert (set(changes), watching.is_stuck()) == ({("changed", True), ("deleted", False)}, True)
        jobs.watched_version = 7
        assert not watching.is_stuck()

    asyncio.run(scenario())


def test_a_watch_on_metadata_reports_deletions_also_between_two_watches(serving, monkeypatch):
    monkeypatch.setattr(informer, "_HEAD_START_SECONDS", 0)
    lists, known = [["kept", "watched", "missed"], ["kept"]], set()

    def job(name):
        return {"metadata": {"namespace": "ns", "name": name, "resourceVersion": "1"}}

    async def handler(request):
        if "watch" not in request.query:
            return web.json_response({"items": list(map(job, lists.pop(0))), "metadata": {"resourceVersion": "1"}})
        events = [{"type": "DELETED", "object": job("watched")}] if lists else []
        events.append({"type": "ERROR", "object": {"code": 410, "message": "too old"}})
        return web.Response(text="".join(f"{json.dumps(event)}\n" for event in events))

    async def scenario():
        async with serving(handler) as client:
            watching = Informer(client, Cache(), [])
            watching.watch_metadata(JOBS, None, lambda body: known.add(name_of(body)), known.discard)
            for left in ({"kept", "missed"}, {"kept"}):
                with pytest.raises(ApiError):
                    await watching._metadata_watches[0](None)
                assert {name for _, name in known} == left

    asyncio.run(scenario())


@pytest.mark.parametrize(("event_type", "version"), [("MODIFIED", 3), ("MODIFIED", 2), ("DELETED", 3)])
def test_a_watch_event_is_packed_once_whether_or_not_the_store_keeps_it(monkeypatch, event_type, version):
    def job(version):
        return {"metadata": {"namespace": "ns", "name": "job", "resourceVersion": str(version)}}

    jobs, packed = Cache().store(JOBS), []
    jobs.put(job(2))
    for module in (cache_module, kopf_watches):
        monkeypatch.setattr(module, "pack", lambda body: packed.append(body) or body)
    kopf_watches.apply_event(jobs, event_type, job(version))
    assert packed == [job(version)]
    assert (jobs.get("ns", "job"), jobs.watched_version) == (None if event_type == "DELETED" else job(version), version)


class LeaseServer:
    """A fake API server for one Lease. A write by the holder named in `cut_off` never gets an answer."""

    def __init__(self):
        self.lease, self.version, self.cut_off = None, 0, None

    async def handle(self, request):
        if request.method == "GET":
            return web.json_response(self.lease) if self.lease else failure(404)
        body = await request.json()
        if self.cut_off and body["spec"]["holderIdentity"] == self.cut_off:
            await asyncio.Event().wait()
        if body["metadata"].get("resourceVersion") != (self.lease and str(self.version)):
            return failure(409)
        self.version += 1
        body["metadata"]["resourceVersion"] = str(self.version)
        self.lease = body
        return web.json_response(body)


def test_a_leader_whose_renewal_hangs_stops_writing_before_another_leads(serving):
    async def scenario():
        server = LeaseServer()
        async with serving(server.handle) as client:
            first, second = (Lease(client, "ns", "lease", name, duration=3) for name in ("first", "second"))
            await first.acquire()
            keeping, acquiring = asyncio.create_task(first.renew_until_lost()), asyncio.create_task(second.acquire())
            while server.version < 9:  # renewed for longer than the lease lasts
                await asyncio.sleep(0.01)
            assert (first.is_leading, second.is_leading) == (True, False)
            server.cut_off = "first"
            await acquiring
            assert keeping.done()
            with pytest.raises(NotLeading):
                first.raise_unless_leading()
            await second.release()
            assert server.lease["spec"]["holderIdentity"] is None

    asyncio.run(scenario())


@pytest.mark.parametrize("status", [403, 404])
def test_what_cannot_be_listed_is_unserved_and_the_rest_is_served(serving, status):
    gone = {"deleted"}

    async def handler(request):
        namespace = request.path.split("/")[-2]
        item = {"metadata": {"namespace": namespace, "name": "job", "resourceVersion": "1"}}
        listed = {"items": [item], "metadata": {"resourceVersion": "1"}}
        return failure(status) if namespace in gone else web.json_response(listed)

    async def scenario():
        cache = Cache()
        jobs = cache.store(JOBS)
        async with serving(handler) as client:
            informer = Informer(client, cache, ["deleted", "alive"])
            await informer.list_all()
            assert (informer.unserved, bool(jobs.get("alive", "job"))) == ({(jobs, "deleted"): status}, True)
            gone.clear()
            await informer.list_all()
            assert (informer.unserved, bool(jobs.get("deleted", "job"))) == ({}, True)

    asyncio.run(scenario())
