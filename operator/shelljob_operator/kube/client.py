"""The API server, in plain dicts: the typed client drops pod fields that it does not know, and is slow to load."""

import asyncio
import itertools
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Literal, Self

import aiohttp

from ..api.values import Json
from . import pages, route
from .credentials import impersonation, log_in, pem
from .kubeconfig import NoCluster as NoCluster
from .kubeconfig import find_context
from .resources import ApiError, Resource

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_WATCH_SECONDS = 60
_QUIET_SECONDS = 30  # a stream that says nothing for so long may be on a dead connection
_LONGEST_EVENT = 4 << 20
_PAGE = 500
_THROTTLED_TRIES = 5


@contextmanager
def _reading_kubeconfig() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise NoCluster(f"the kubeconfig cannot be used: {cause}") from error


@contextmanager
def _expecting_json() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ApiError(0, "Unreachable", "the answer is not JSON, so it is not an API server's") from error


class Client:
    """Every call has a timeout. Only a 429 or a stale credential is retried here: other retries are the caller's."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None, agent: str = "shelljob") -> None:
        self.before_write: Callable[[], None] = lambda: None
        self.on_error: Callable[[ApiError], None] = lambda error: None
        self.shrink: Callable[[Json], Json] = lambda item: item  # for each item of a list, as it is read
        self._logging_in = asyncio.Lock()
        with _reading_kubeconfig():
            # Chosen once, so that `kubectl config use-context` cannot move a command that is under way.
            self._context = find_context(kubeconfig, context)
            self.namespace = self._context.namespace
            self.server = route.server_of(self._context.cluster)
            self._proxy = route.proxy_of(self._context.cluster)
            self._server_name = self._context.cluster.get("tls-server-name") or None
            self._impersonation = impersonation(self._context.user)
            self._credentials = log_in(self._context)
            self._tls = route.tls_of(self._context.cluster, self._credentials)
        self._agent = agent

    async def __aenter__(self) -> Self:
        self._http = aiohttp.ClientSession(proxy=self._proxy, read_bufsize=_LONGEST_EVENT // 2)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def _log_in_again(self) -> None:
        stale = self._credentials
        async with self._logging_in:
            if self._credentials is not stale:
                return
            try:
                with _reading_kubeconfig():
                    fresh = await asyncio.to_thread(log_in, self._context)
                    if fresh.certificate != stale.certificate:
                        self._tls = route.tls_of(self._context.cluster, fresh)
            except NoCluster as error:
                raise ApiError(401, "NoCredentials", str(error)) from error
            self._credentials = fresh

    async def connection_info(self) -> Json:
        """The arguments of kopf's `ConnectionInfo`, with credentials that have just been read."""
        if self._impersonation or self._server_name:
            raise NoCluster("the operator's watches can honour neither `as` nor `tls-server-name` in a kubeconfig")
        await self._log_in_again()
        scheme, _, token = (self._credentials.authorization or "").partition(" ")
        return {
            "server": self.server,
            "ca_data": pem(self._context.cluster, "certificate-authority"),
            "insecure": not self._tls.check_hostname,
            "certificate_data": self._credentials.certificate,
            "private_key_data": self._credentials.key,
            "scheme": scheme or None,
            "token": token or None,
            "proxy_url": self._proxy,
        }

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            try:
                yield
            except aiohttp.ClientHttpProxyError as error:  # its own text has the proxy's password
                raise ApiError(0, "Unreachable", f"the proxy answered {error.status} {error.message}") from error
            except (aiohttp.ClientError, TimeoutError, OSError) as error:
                raise ApiError(0, "Unreachable", str(error) or "no answer in time") from error
        except ApiError as error:
            self.on_error(error)
            raise

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, query: Json, body: Any, headers: dict[str, str], timeout: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        params = {name: value for name, value in query.items() if value is not None}
        data = None if body is None else json.dumps(body).encode()
        usual = {"User-Agent": self._agent, "Accept": "application/json", "Content-Type": "application/json"}
        logged_in_again = False
        with self._errors():
            for tries in itertools.count(1):
                if time.time() >= self._credentials.expiry:
                    await self._log_in_again()
                sent = [*(usual | headers).items(), *self._impersonation]
                if self._credentials.authorization:
                    sent.append(("Authorization", self._credentials.authorization))
                if method != "GET":
                    self.before_write()
                async with self._http.request(
                    method,
                    self.server + path,
                    params=params,
                    data=data,
                    headers=sent,
                    timeout=timeout,
                    ssl=self._tls,
                    server_hostname=self._server_name,
                ) as answer:
                    if answer.status < 300:
                        yield answer
                        return
                    error = _error(answer.status, await answer.text(errors="replace"))
                if error.status == 401 and not logged_in_again:
                    logged_in_again = True
                    await self._log_in_again()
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
            with _expecting_json():
                result: Json = json.loads(await answer.read())
            return result

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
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
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        grace: int | None = None,
        propagation: Literal["Background", "Foreground", "Orphan"] | None = None,
        **preconditions: str,
    ) -> None:
        options = {"gracePeriodSeconds": grace, "propagationPolicy": propagation, "preconditions": preconditions}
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
            async with self._open(
                "GET", resource.path(namespace), query | {"limit": _PAGE}, None, headers, _TIMEOUT
            ) as answer:
                with _expecting_json():
                    page = await pages.read(answer.content, self.shrink)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def items(self, resource: Resource, namespace: str | None, **query: Any) -> list[Json]:
        return [item async for page in self.pages(resource, namespace, **query) for item in page["items"]]

    async def chunks(self, path: str, **query: Any) -> AsyncIterator[bytes]:
        timeout = aiohttp.ClientTimeout(sock_connect=_TIMEOUT.sock_connect, sock_read=_QUIET_SECONDS)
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
