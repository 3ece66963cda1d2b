"""A command's connection to the cluster, and its errors in words that say what to do."""

import asyncio
import os
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from ..api import names
from ..api.values import Json
from ..kube.kubeconfig import NoCluster
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS, ApiError, Resource
from .terminal import Failure, show

if TYPE_CHECKING:
    from ..kube.client import Client

_SHORT_NAMES = {
    JOBS: ("job", "sj"),
    SCHEDULES: ("schedule", "scj"),
    TASKS: ("task", "stask"),
    ALERTS: ("alert", "salert"),
}


def short_name(resource: Resource) -> str:
    return _SHORT_NAMES[resource][0]


@dataclass
class Session:
    client: "Client"
    namespace: str
    namespace_given: bool
    dry_run: bool

    @property
    def write_options(self) -> Json:
        return {"dryRun": "All" if self.dry_run else None, "fieldManager": "shelljob", "fieldValidation": "Strict"}

    def kind_of(self, name: str, *allowed: Resource) -> Resource:
        """Takes `task/migrate` and, as kubectl prints it, `shelltask/migrate`. A bare name is of the first kind."""
        kind, _, bare = name.rpartition("/")
        kind = kind.lower().removesuffix(f".{names.GROUP}")
        for resource in allowed if names.OBJECT_NAME.fullmatch(bare) else ():
            if kind in ("", resource.kind.lower(), resource.plural, *_SHORT_NAMES.get(resource, ())):
                return resource
        raise Failure(f"{name!r} is not the name of a {' or '.join(resource.kind for resource in allowed)}")

    def target(self, resource: Resource, name: str) -> Json:
        self.kind_of(name, resource)
        return {"metadata": {"namespace": self.namespace, "name": name.rpartition("/")[2]}}

    def show(self, body: Json, output: str | None, done: str) -> None:
        show(body, output, f"{done} (dry run)" if self.dry_run else done)

    async def get(self, resource: Resource, name: str) -> Json:
        return await self.client.request("GET", resource.path_of(self.target(resource, name)))

    async def whole(self, job: Json) -> Json:
        return job if "spec" in job else await self.get(JOBS, job["metadata"]["name"])

    async def patch(self, resource: Resource, target: Json, patch: Json) -> Json:
        return await self.client.patch(resource, target, patch, **self.write_options)

    async def unfinished_jobs(self, given: Sequence[str], selector: str | None) -> list[Json]:
        """The jobs that a command is to act on, without their specs. Those given by name may have finished."""
        if given:
            return [self.target(JOBS, name) for name in given]
        wanted = f"{selector},!{names.SETTLED_LABEL}"
        if not (found := await self.client.items(JOBS, self.namespace, metadata_only=True, labelSelector=wanted)):
            raise Failure(f"no unfinished ShellJob in namespace {self.namespace} matches {selector}")
        return found

    def explain(self, error: ApiError) -> str:
        name, plural = error.details.get("name"), error.details.get("kind")
        if error.status == 0:
            return f"cannot reach the cluster at {self.client.server} ({error.message}); check `kubectl cluster-info`"
        if error.reason == "NoCredentials":
            return error.message
        if error.status == 401:
            return "the cluster does not accept your credentials; log in again, or check `kubectl auth whoami`"
        if error.about_our_rights:
            return f"{error.message}; {_least_role(error.message, self.namespace)}"
        if error.status == 404 and not name:
            return "this cluster lacks our CRDs; install the Helm chart or upgrade it, or use `shelljob run --local`"
        if error.status == 404 and plural in [resource.plural for resource in _SHORT_NAMES]:
            return f"there is no {plural[:-1]} {name} in namespace {self.namespace}; see `kubectl get {plural} -A`"
        if error.reason == "AlreadyExists":
            return f"{error.message}; delete it, pass --name, or use `shelljob rerun {name}`"
        return error.message


def _least_role(refusal: str, namespace: str) -> str:
    if not (right := re.search(r'cannot (\w+) resource "([^"]*)" in API group "([^"]*)"', refusal)):
        return f"ask for that right in namespace {namespace}"
    resource, _, part = right[2].partition("/")
    resource = f"{resource}.{right[3]}".rstrip(".") + f"/{part}".rstrip("/")
    command = f"kubectl -n {namespace} create role NAME --verb={right[1]} --resource={resource}"
    return f"ask for a Role with that right: {command}"


def _client(context: click.Context) -> "Client":
    # As it loads, aiohttp reads every CA of the system, which takes as long as all of kubectl. We use our own context.
    system = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    from ..kube.client import Client

    del os.environ["SSL_CERT_FILE"]
    if system is not None:
        os.environ["SSL_CERT_FILE"] = system
    try:
        return Client(context.meta.get("kubeconfig"), context.meta.get("context"))
    except NoCluster as error:
        raise Failure(f"{error}; check `kubectl auth whoami`, or use `shelljob run --local`") from error


async def _connected(
    context: click.Context, work: Callable[..., Awaitable[Any]], args: Sequence[Any], dry_run: bool
) -> Any:
    namespace = context.meta.get("namespace")
    if namespace is not None and not names.OBJECT_NAME.match(namespace):
        raise Failure(f"{namespace!r} is not the name of a namespace")
    async with _client(context) as client:
        session = Session(client, namespace or client.namespace, namespace is not None, dry_run)
        try:
            return await work(session, *args)
        except ApiError as error:
            raise Failure(session.explain(error)) from error


def in_session(work: Callable[..., Awaitable[int | None]], *args: Any, dry_run: str = "none") -> None:
    """Runs `work(session, *args)` and exits with the code that it returns."""
    sys.exit(asyncio.run(_connected(click.get_current_context(), work, args, dry_run != "none")))


def names_for_completion(context: click.Context, start: str, resource: Resource) -> list[str]:
    async def listed(session: Session) -> list[str]:
        async with asyncio.timeout(3):
            found = await session.client.items(resource, session.namespace, metadata_only=True)
        return [name for one in found if (name := one["metadata"]["name"]).startswith(start)]

    with suppress(Failure, TimeoutError):
        return list(asyncio.run(_connected(context, listed, (), False)))
    return []
