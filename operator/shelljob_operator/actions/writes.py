"""Creates and patches objects for a person: with ShellJob's field manager, strict validation and any dry run."""

from typing import TYPE_CHECKING

from ..api.values import Json
from ..kube.resources import JOBS, Resource
from ..views.objects import stub

if TYPE_CHECKING:
    from ..kube.client import Client


def write_options(dry_run: bool) -> Json:
    """Returns the query parameters of a write: our field manager, strict validation, and a dry run if asked for."""
    return {"dryRun": "All" if dry_run else None, "fieldManager": "shelljob", "fieldValidation": "Strict"}


async def create_job(client: "Client", job: Json, *, dry_run: bool) -> Json:
    """Creates a job in the namespace that its metadata names, and returns the job as stored."""
    return await client.create(JOBS, job, **write_options(dry_run))


async def patch_object(
    client: "Client", namespace: str, resource: Resource, name: str, patch: Json, *, dry_run: bool
) -> Json:
    """Applies a merge patch to the named object, and returns the object as stored."""
    return await client.patch(resource, stub(namespace, resource, name), patch, **write_options(dry_run))
