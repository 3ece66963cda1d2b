"""The API server, in plain dicts: the typed client drops pod fields that it does not know, and is slow to load."""

import asyncio
import itertools
import json
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
import yaml
from kubernetes.aio import client, config

from ..api.base import Json
from .resources import ApiError, Resource

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_WATCH_SECONDS = 60
_PAGE = 500
_THROTTLED_TRIES = 5
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class NoCluster(Exception):
    pass


class Client:
    """Every call has a timeout. Only a 429 or a stale credential is retried here: other retries are the caller's."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None, agent: str = "shelljob") -> None:
        self.namespace = "default"
        self.before_write: Callable[[], None] = lambda: None
        self.on_error: Callable[[ApiError], None] = lambda error: None
        self._kubeconfig = kubeconfig
        self._context = context
        self._agent = agent
        self.configuration: Any = client.Configuration()

    async def __aenter__(self) -> Self:
        await self._log_in()
        # With trust_env on, aiohttp looks for a .netrc in a thread on every request.
        proxied = any(name.lower() == "https_proxy" for name in os.environ)
        self.configuration.client_session_kwargs = {"trust_env": proxied}
        try:
            self._api = client.ApiClient(self.configuration)
        except OSError as error:
            raise NoCluster(f"the kubeconfig's certificates cannot be read: {error}") from error
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._api.close()

    async def _log_in(self) -> None:
        paths = self._kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        found = any(os.path.exists(os.path.expanduser(path)) for path in paths.split(os.pathsep))
        try:
            if found:
                loader = await config.load_kube_config(paths, self._context, self.configuration)
                self.namespace = loader.current_context["context"].get("namespace", "default")
            elif "KUBERNETES_SERVICE_HOST" in os.environ and not self._kubeconfig:
                config.load_incluster_config(self.configuration)
                self.namespace = _POD_NAMESPACE.read_text().strip()
            else:
                raise NoCluster(f"there is no kubeconfig at {paths}")
        except (config.ConfigException, yaml.YAMLError, OSError, TypeError) as error:
            raise NoCluster(f"the kubeconfig cannot be used: {' '.join(str(error).split())}") from error

    async def authorization(self) -> str | None:
        """The header's present value: the service account's token is read again each minute."""
        value: str | None = await self.configuration.get_api_key_with_prefix("BearerToken")
        return value

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            try:
                yield
            except (aiohttp.ClientError, TimeoutError, OSError) as error:
                raise ApiError(0, "Unreachable", str(error) or "no answer in time") from error
        except ApiError as error:
            self.on_error(error)
            raise

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, query: Json, body: Any, headers: dict[str, str], timeout: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = f"{self.configuration.host}{path}?{urlencode({k: v for k, v in query.items() if v is not None})}"
        logged_in_again = False
        with self._errors():
            for tries in itertools.count(1):
                sent = {"User-Agent": self._agent, "Accept": "application/json", **headers}
                if authorization := await self.authorization():
                    sent["Authorization"] = authorization
                if method != "GET":
                    self.before_write()
                async with (
                    await self._api.call_api(method, url, sent, body, _request_timeout=timeout)
                ).response as answer:
                    if answer.status < 300:
                        yield answer
                        return
                    error = _error(answer.status, await answer.text(errors="replace"))
                if error.status == 401 and not logged_in_again:
                    logged_in_again = True
                    await self._log_in()
                elif error.status == 429 and tries < _THROTTLED_TRIES:
                    self.on_error(error)
                    pause = answer.headers.get("Retry-After", "")
                    await asyncio.sleep(int(pause) if pause.isdecimal() else 2**tries / 4)
                else:
                    raise error

    async def request(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None, **query: Any
    ) -> Json:
        async with self._open(method, path, query, body, headers or {}, _TIMEOUT) as answer:
            result: Json = json.loads(await answer.read())
            return result

    async def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        try:
            return await self.request("GET", resource.path(namespace, name))
        except ApiError as error:
            if error.status == 404 and error.details.get("name"):  # without a name, it is the kind that is unknown
                return None
            raise

    async def create(self, resource: Resource, body: Json, **query: Any) -> Json:
        return await self.request("POST", resource.path(body["metadata"]["namespace"]), body, **query)

    async def patch(self, resource: Resource, target: Json, patch: Json, style: str = MERGE, **query: Any) -> Json:
        return await self.request("PATCH", resource.path_of(target), patch, {"Content-Type": style}, **query)

    async def put_status(self, resource: Resource, target: Json, status: Json) -> Json:
        """Fails with 409 unless `target` is the stored version."""
        metadata = {key: target["metadata"][key] for key in ("name", "namespace", "uid", "resourceVersion")}
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status}
        return await self.request("PUT", f"{resource.path_of(target)}/status", body)

    async def delete(
        self, resource: Resource, namespace: str, name: str, *, grace: int | None = None, **preconditions: str
    ) -> None:
        options = {"gracePeriodSeconds": grace, "preconditions": preconditions}
        try:
            await self.request("DELETE", resource.path(namespace, name), options)
        except ApiError as error:
            if error.status != 404:
                raise

    async def pages(
        self, resource: Resource, namespace: str | None, *, metadata_only: bool = False, **query: Any
    ) -> AsyncIterator[Json]:
        headers = {"Accept": _METADATA.format("List")} if metadata_only else {}
        while True:
            page = await self.request("GET", resource.path(namespace), None, headers, limit=_PAGE, **query)
            page["items"] = page.get("items") or []
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def items(self, resource: Resource, namespace: str | None, **query: Any) -> list[Json]:
        return [item async for page in self.pages(resource, namespace, **query) for item in page["items"]]

    async def chunks(self, path: str, **query: Any) -> AsyncIterator[bytes]:
        timeout = aiohttp.ClientTimeout(sock_connect=_TIMEOUT.sock_connect)
        async with self._open("GET", path, query, None, {"Accept": "*/*"}, timeout) as answer:
            async for chunk in answer.content.iter_any():
                yield chunk

    async def watch(
        self, resource: Resource, namespace: str | None, version: str, *, metadata_only: bool = False, **query: Any
    ) -> AsyncIterator[tuple[str, Json]]:
        """Each change after that version, until an error. After one, list again."""
        headers = {"Accept": _METADATA.format("")} if metadata_only else {}
        timeout = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 10, sock_connect=_TIMEOUT.sock_connect)
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
        while True:
            query["resourceVersion"] = version
            async with self._open("GET", resource.path(namespace), query, None, headers, timeout) as answer:
                async for line in answer.content:
                    if not line.endswith(b"\n"):
                        raise ApiError(0, "Unreachable", "the watch was cut off")
                    kind, body = (event := json.loads(line))["type"], event["object"]
                    if kind == "ERROR":
                        raise _error(body.get("code", 500), json.dumps(body))
                    version = body["metadata"]["resourceVersion"]
                    if kind != "BOOKMARK":
                        yield kind, body


def _error(status: int, text: str) -> ApiError:
    with suppress(ValueError, KeyError, TypeError):
        body = json.loads(text)
        return ApiError(status, body.get("reason", ""), body["message"], body.get("details"))
    return ApiError(status, "", " ".join(text.split())[:200] or f"HTTP {status}")
