"""A command's connection to the cluster, and its errors in words that say what to do."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

from ..api import names
from ..api.base import Json
from ..kube.client import Client, NoCluster
from ..kube.resources import JOBS, SCHEDULES, ApiError, Resource
from .terminal import Failure

_ALIASES = {JOBS: ("sj", "shelljob", "shelljobs"), SCHEDULES: ("scj", "shellcronjob", "shellcronjobs")}


@dataclass
class Session:
    client: Client
    namespace: str
    namespace_given: bool
    dry_run: bool

    @property
    def write_options(self) -> Json:
        return {"dryRun": "All" if self.dry_run else None, "fieldManager": "shelljob", "fieldValidation": "Strict"}

    def target(self, resource: Resource, name: str) -> Json:
        """Takes `export` and, as kubectl prints it, `shelljob/export`."""
        kind, _, bare = name.rpartition("/")
        if (
            kind and kind.lower().removesuffix(f".{names.GROUP}") not in _ALIASES[resource]
        ) or not names.OBJECT_NAME.match(bare):
            raise Failure(f"{name!r} is not the name of a {resource.kind}")
        return {"metadata": {"namespace": self.namespace, "name": bare}}

    async def get(self, resource: Resource, name: str) -> Json:
        return await self.client.request("GET", resource.path_of(self.target(resource, name)))

    async def whole(self, job: Json) -> Json:
        return job if "spec" in job else await self.get(JOBS, job["metadata"]["name"])

    async def patch(self, resource: Resource, target: Json, patch: Json) -> Json:
        return await self.client.patch(resource, target, patch, **self.write_options)

    async def jobs(self, given: Sequence[str], selector: str | None, *, unsettled: bool = False) -> list[Json]:
        """The jobs that a command is to act on. Those given by name are not read."""
        if bool(given) == bool(selector):
            raise click.UsageError("give either the names of jobs or -l SELECTOR")
        if given:
            return [self.target(JOBS, name) for name in given]
        wanted = f"{selector},!{names.SETTLED_LABEL}" if unsettled else selector
        if not (found := await self.client.items(JOBS, self.namespace, labelSelector=wanted)):
            raise Failure(f"no {'unfinished ' * unsettled}ShellJob in namespace {self.namespace} matches {selector}")
        return found

    def explain(self, error: ApiError) -> str:
        name, plural = error.details.get("name"), error.details.get("kind")
        if error.status == 0:
            host = self.client.configuration.host
            return f"cannot reach the cluster at {host} ({error.message}); check `kubectl cluster-info`"
        if error.status == 401:
            return "the cluster does not accept your credentials; log in again, or check `kubectl auth whoami`"
        if error.about_our_rights:
            return f"{error.message}; ask for the `edit` role in namespace {self.namespace}"
        if error.status == 404 and not name:
            return "this cluster has no ShellJob CRDs; install the Helm chart, or use `shelljob run --local`"
        if error.status == 404 and plural in (JOBS.plural, SCHEDULES.plural):
            return f"there is no {plural[:-1]} {name} in namespace {self.namespace}; see `kubectl get {plural} -A`"
        if error.reason == "AlreadyExists":
            return f"{error.message}; delete it, pass --name, or use `shelljob rerun {name}`"
        return error.message


class _PluginErrors(logging.Handler):
    """The client only logs a failure of the kubeconfig's exec plugin, and goes on with no credentials."""

    def emit(self, record: logging.LogRecord) -> None:
        said = " ".join(record.getMessage().split())
        raise Failure(f"the kubeconfig's credential plugin failed ({said}); check `kubectl auth whoami`")


async def _connected(
    context: click.Context, work: Callable[..., Awaitable[Any]], args: Sequence[Any], dry_run: bool
) -> Any:
    logging.getLogger("kubernetes.aio.config").addHandler(_PluginErrors(logging.ERROR))
    namespace = context.meta.get("namespace")
    if namespace is not None and not names.OBJECT_NAME.match(namespace):
        raise Failure(f"{namespace!r} is not the name of a namespace")
    try:
        async with Client(context.meta.get("kubeconfig"), context.meta.get("context")) as client:
            session = Session(client, namespace or client.namespace, namespace is not None, dry_run)
            try:
                return await work(session, *args)
            except ApiError as error:
                raise Failure(session.explain(error)) from error
    except NoCluster as error:
        raise Failure(f"{error}; set KUBECONFIG, or use `shelljob run --local`") from error


def in_session(work: Callable[..., Awaitable[int | None]], *args: Any, dry_run: str = "none") -> None:
    """Runs `work(session, *args)` and exits with the code that it returns."""
    sys.exit(asyncio.run(_connected(click.get_current_context(), work, args, dry_run != "none")))


def names_for_completion(context: click.Context, start: str, *, schedules: bool) -> list[str]:
    async def listed(session: Session) -> list[str]:
        async with asyncio.timeout(3):
            found = await session.client.items(SCHEDULES if schedules else JOBS, session.namespace, metadata_only=True)
        return [name for one in found if (name := one["metadata"]["name"]).startswith(start)]

    with suppress(Failure, TimeoutError):
        return list(asyncio.run(_connected(context, listed, (), False)))
    return []
