"""Builds and creates a debug job: a copy of a job, or of a schedule's next run, whose pod waits for a person's shell.

A debug job has no parent and none of a parent's labels, so no schedule, task or group counts it.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..api import facts, inputs, names
from ..api.values import Json
from ..kube.errors import ApiError
from ..kube.resources import JOBS, SCHEDULES
from ..views.groups import item_of
from ..views.jobs import inputs_of
from . import ActionError
from .copies import copy_of
from .trigger import build_runs, read_chain
from .writes import create_job

if TYPE_CHECKING:
    from ..kube.client import Client

_DROPPED_FIELDS = ("after", "retry", "forEach", "warnAfter")
_OWN_FIELDS: Json = {
    "timeout": "1h",
    # These two remove the job even if the command that made it is killed, and its pod never starts.
    "totalTimeout": "2h",
    "ttlAfterFinished": 0,
    # This is emptied and not dropped. A release without debug jobs would run the script, but it lacks this field too,
    # and so refuses the job.
    "requiredInputs": [],
}
# The annotations from which a script gets variables, and the one that says where its inputs came from.
_KEPT_ANNOTATIONS = (
    *(names.SCHEDULED_TIME_ANNOTATION, names.SCHEDULED_DATE_ANNOTATION, names.ORIGINAL_DATE_ANNOTATION),
    *(names.PARAMETERS_ANNOTATION, names.DEFAULTS_ANNOTATION, names.FOLLOWS_ANNOTATION),
    *(names.TRIGGER_ANNOTATION, names.ITEM_ANNOTATION, names.ITEM_INDEX_ANNOTATION),
)


async def build_for_job(client: "Client", job: Json) -> Json:
    """Returns the manifest of a debug job for a stored job. An item gets its files and locks from its group."""
    if not (item := facts.item_reference(job)):
        return _debug_copy(job)
    group = await client.get(JOBS, job["metadata"]["namespace"], item.group)
    if not group or group["metadata"]["uid"] != item.group_uid:
        raise ActionError(
            f"{job['metadata']['name']} has its files from the group {item.group}, which has been deleted"
        )
    shared = {field: group["spec"][field] for field in ("files", "filesFrom", "locks") if field in group["spec"]}
    return _debug_copy(job | {"spec": job["spec"] | shared, "status": {"pinned": _pinned(group)}})


async def build_for_schedule(client: "Client", schedule: Json, parameters: Mapping[str, str]) -> Json:
    """Returns the manifest of a debug job for a manual run of a schedule, were it started now.

    Its inputs are what the latest successes have handed on, of the schedule that it follows and of those in `after`.
    """
    (run,) = build_runs(
        await read_chain(client, schedule),
        backfill_times=[],
        run_type=None,
        given_inputs={},
        given_parameters=parameters,
        ignore_blackouts=False,
    )
    metadata = schedule["metadata"]
    awaited = []
    for entry in facts.template_dependencies(schedule):
        name = entry.get("cronJobName")
        upstream = await client.get(SCHEDULES, metadata["namespace"], name) if name else None
        awaited.append((inputs.last_success(upstream) if upstream else None) or {})
    run.job["metadata"]["name"] = metadata["name"]
    return _debug_copy(run.job | {"status": {"after": awaited}})


async def create_debug_job(
    client: "Client", manifest: Json, given_inputs: inputs.Inputs, *, ignore_blackouts: bool, dry_run: bool
) -> Json:
    """Creates a debug job, with `given_inputs` over its own, and returns it as stored."""
    annotations = manifest["metadata"]["annotations"]
    annotations |= inputs.to_annotation(inputs.override(inputs.from_annotations(annotations), given_inputs))
    if ignore_blackouts:
        manifest["spec"].pop("blackouts", None)
    try:
        return await create_job(client, manifest, dry_run=dry_run)
    except ApiError as error:
        if 'unknown field "spec.requiredInputs"' in error.message:
            raise ActionError("this cluster's ShellJob is too old for debug jobs; upgrade the Helm chart") from error
        raise


def _debug_copy(job: Json) -> Json:
    """Returns a copy of a job that runs nothing by itself, with the job's variables, inputs, script and files."""
    copy, original = copy_of(job), job["metadata"]
    spec = {field: value for field, value in copy["spec"].items() if field not in _DROPPED_FIELDS}
    spec["hooks"] = {"source": spec["hooks"]["source"]}  # the script gets that as SHELLJOB_SOURCE
    copy["spec"] = _with_pinned_texts(spec, _pinned(job)) | _OWN_FIELDS

    metadata = copy["metadata"]
    metadata["generateName"] = names.child_name(original["name"][:50], "debug-")
    metadata["labels"][names.DEBUG_LABEL] = names.label_value(original["name"])
    annotations = metadata["annotations"]
    annotations |= {key: value for key, value in original.get("annotations", {}).items() if key in _KEPT_ANNOTATIONS}
    annotations |= inputs.to_annotation(inputs_of(job))
    if trigger := original.get("labels", {}).get(names.TRIGGER_LABEL):
        annotations[names.TRIGGER_ANNOTATION] = trigger
    if item := item_of(job):
        annotations[names.ITEM_INDEX_ANNOTATION] = str(item.position)
    return copy


def _pinned(job: Json) -> Json:
    return dict(job.get("status", {}).get("pinned", {}))


def _with_pinned_texts(spec: Json, pinned: Json) -> Json:
    """Returns the spec with the texts that a job has read in place of their ConfigMaps, which may have changed."""
    spec = dict(spec)
    if "script" in pinned and spec.pop("scriptFrom", None):
        spec["script"] = pinned["script"]
    if "files" in pinned and spec.pop("filesFrom", None):
        spec["files"] = pinned["files"] | spec.get("files", {})
    return spec
