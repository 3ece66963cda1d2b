"""Reads objects by the names that people give them, such as `backup` or `task/migrate`."""

from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from ..api import names
from ..api.values import Json
from ..kube.errors import ApiError
from ..kube.resources import ALERTS, JOBS, SCHEDULES, TASKS, Resource

if TYPE_CHECKING:
    from ..kube.client import Client

# For each of ShellJob's kinds: the word that we show for it, and kubectl's abbreviation.
SHORT_NAMES = {
    JOBS: ("job", "sj"),
    SCHEDULES: ("schedule", "scj"),
    TASKS: ("task", "stask"),
    ALERTS: ("alert", "salert"),
}
_Answer = TypeVar("_Answer")


class InvalidName(Exception):
    """A name that no object can have, or that has the prefix of a kind which is not allowed here."""


def short_name(resource: Resource) -> str:
    """Returns the word that people use for a kind: `job`, `schedule`, `task` or `alert`."""
    return SHORT_NAMES[resource][0]


def resource_of(name: str, *allowed: Resource) -> Resource:
    """Returns the kind, among those allowed, that a typed name such as `task/migrate` refers to, or raises InvalidName.

    The prefix may also be written as kubectl prints it: `shelltask/migrate`. A name without a prefix refers to the
    first allowed kind.
    """
    prefix, _, bare = name.rpartition("/")
    prefix = prefix.lower().removesuffix(f".{names.GROUP}")
    if names.OBJECT_NAME.fullmatch(bare):
        for resource in allowed:
            if prefix in ("", resource.kind.lower(), resource.plural, *SHORT_NAMES.get(resource, ())):
                return resource
    raise InvalidName(f"{name!r} is not the name of a {' or '.join(resource.kind for resource in allowed)}")


def bare_name(resource: Resource, name: str) -> str:
    """Returns a name without its `KIND/` prefix, or raises InvalidName if no object of that kind can have it."""
    resource_of(name, resource)
    return name.rpartition("/")[2]


def stub(namespace: str, resource: Resource, name: str) -> Json:
    """Returns an object's JSON with only a namespace and a checked name, which is enough to address a request."""
    return {"metadata": {"namespace": namespace, "name": bare_name(resource, name)}}


async def read_object(client: "Client", namespace: str, resource: Resource, name: str) -> Json:
    """Returns the stored object of that name, or raises an ApiError with status 404 if there is none."""
    return await client.request("GET", resource.path(namespace, bare_name(resource, name)))


async def job_with_spec(client: "Client", namespace: str, job: Json) -> Json:
    """Returns the job as given if it has its spec, and otherwise reads the whole job from the cluster."""
    return job if "spec" in job else await read_object(client, namespace, JOBS, job["metadata"]["name"])


async def none_on_api_error(request: Awaitable[_Answer]) -> _Answer | None:
    """Returns the answer to a request, or None if the request fails.

    This is for a request that only adds detail. A user who may not make the request should still be shown the rest.
    """
    with suppress(ApiError):
        return await request
    return None
