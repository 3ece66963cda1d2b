"""Tests the API client against a small HTTP server that misbehaves on request."""

import asyncio
import json
import socket
import ssl
import time
from contextlib import asynccontextmanager

import aiohttp
import kopf
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from shelljob_operator.kube.client import Client
from shelljob_operator.kube.errors import ApiError
from shelljob_operator.kube.resources import PODS
from tests.mock_cluster import kubeconfig, make_certificates


@pytest.fixture
def serving(tmp_path):
    """Returns a context manager that serves a handler over TLS, and yields a client connected to that server."""
    make_certificates(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")

    @asynccontextmanager
    async def serve(handler, host="127.0.0.1"):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handler)
        server = Server(app, host="127.0.0.1")
        await server.start_server(ssl=tls)
        (tmp_path / "token").write_text("first")
        config = kubeconfig(
            f"https://{host}:{server.port}", {"tokenFile": "token"}, {"certificate-authority": "ca.crt"}
        )
        (tmp_path / "config").write_text(json.dumps(config))
        async with server, Client(str(tmp_path / "config")) as client, asyncio.timeout(30):
            yield client

    return serve


def failure(status, **headers):
    """Returns an error response in the form that an API server gives."""
    return web.json_response({"message": "no", "details": {"name": "x"}}, status=status, headers=headers)


def test_retry_after_is_obeyed_and_a_rotated_token_is_picked_up(serving, tmp_path):
    times = []

    async def handler(request):
        times.append(time.monotonic())
        if len(times) == 1:
            (tmp_path / "token").write_text("second")
            return failure(429, **{"Retry-After": "1"})
        return web.json_response({"ok": True}) if request.headers["Authorization"] == "Bearer second" else failure(401)

    async def scenario():
        async with serving(handler) as client:
            assert await client.get(PODS, "ns", "x") == {"ok": True}

    asyncio.run(scenario())
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("proxied", [False, True])
def test_the_client_and_kopfs_watches_take_the_same_route(serving, monkeypatch, proxied):
    async def handler(request):
        return web.json_response({"token": request.headers["Authorization"]})

    async def scenario():
        async with serving(handler, host="0.0.0.0") as client:  # the same server, but not exempt as loopback
            info = kopf.ConnectionInfo(**await client.connection_info())
            assert (info.proxy_url, info.trust_env) == (proxy if proxied else None, False)
            if proxied:
                with pytest.raises(ApiError):
                    await client.get(PODS, "ns", "x")
                return
            async with (
                aiohttp.ClientSession(headers=info.as_http_headers()) as session,
                session.get(info.server, ssl=info.as_ssl_context()) as answer,
            ):
                assert await answer.json() == await client.get(PODS, "ns", "x") == {"token": "Bearer first"}

    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed_port.getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "10.96.0.0/12" if proxied else ".svc,0.0.0.0/8")
        asyncio.run(scenario())


def test_lists_are_paged_and_a_write_that_may_have_landed_is_not_sent_again(serving):
    writes = []

    async def handler(request):
        if request.method == "POST":
            writes.append(request)
            return failure(504)
        page = int(request.query.get("continue", 0))
        return web.json_response({"items": [{"n": page}], "metadata": {"continue": str(page + 1) if page < 2 else ""}})

    async def scenario():
        async with serving(handler) as client:
            assert await client.items(PODS, "ns") == [{"n": 0}, {"n": 1}, {"n": 2}]
            with pytest.raises(ApiError):
                await client.create(PODS, {"metadata": {"namespace": "ns"}})

    asyncio.run(scenario())
    assert len(writes) == 1
