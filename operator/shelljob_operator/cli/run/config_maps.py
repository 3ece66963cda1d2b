"""Puts a job's ConfigMaps on the cluster before `run` creates the job: the manifest's own, and one for `--hooks`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ...actions.writes import write_options
from ...api.values import Json
from ...kube.errors import ApiError
from ...kube.resources import CONFIG_MAPS, JOBS, Resource, object_reference
from ..output.terminal import CommandError
from ..session import Session
from .manifests import Workload


@dataclass
class UploadedHooks:
    """The ConfigMap that was created for `--hooks`, if any, and the job that is to own it."""

    config_map: Json | None = None
    job: Json | None = None  # set by the caller, once it has created the job


async def apply(session: Session, resource: Resource, body: Json) -> Json:
    """Creates or updates an object by a forced server-side apply, and returns the object as stored."""
    content_type = "application/apply-patch+yaml"
    options = write_options(session.dry_run)
    return await session.client.patch(resource, body, body, content_type, force="true", **options)


@asynccontextmanager
async def uploading_config_maps(session: Session, workload: Workload) -> AsyncIterator[UploadedHooks]:
    """Puts a job's or task's ConfigMaps on the cluster. The caller creates the job or task in the `async with` block.

    The session moves to the manifest's namespace, and the workload's spec is pointed at the hooks' ConfigMap. That
    ConfigMap is deleted again if the API server refuses the job.
    """
    metadata, hooks = workload.body["metadata"], UploadedHooks()
    namespace = metadata.get("namespace") or session.namespace
    if session.is_namespace_given and namespace != session.namespace:
        raise CommandError(f"the manifest names namespace {namespace} and -n names {session.namespace}; drop one")
    session.namespace = metadata["namespace"] = namespace
    for config_map in workload.config_maps:
        config_map["metadata"].setdefault("namespace", namespace)
        await apply(session, CONFIG_MAPS, config_map)
    if workload.hooks:
        manifest = {"metadata": {"namespace": namespace, "generateName": "shelljob-hooks-"}, "data": workload.hooks}
        hooks.config_map = await session.client.create(CONFIG_MAPS, manifest, **write_options(session.dry_run))
        spec = workload.body["spec"]
        spec["hooks"] = (spec.get("hooks") or {}) | {"configMap": hooks.config_map["metadata"]["name"]}
    try:
        yield hooks
    except ApiError as error:
        # After a transient error the job may have been created all the same, and then it needs its hooks.
        if hooks.config_map and not hooks.job and not error.transient:
            await session.client.delete(CONFIG_MAPS, namespace, hooks.config_map["metadata"]["name"])
        raise


async def give_hooks_to_job(session: Session, hooks: UploadedHooks) -> None:
    """Makes the created job the owner of the hooks' ConfigMap, so that both are deleted together."""
    if hooks.config_map and hooks.job and not session.dry_run:
        owners = [object_reference(JOBS, hooks.job)]
        await session.client.patch(CONFIG_MAPS, hooks.config_map, {"metadata": {"ownerReferences": owners}})
