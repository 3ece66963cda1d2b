"""Builds the manifests of the jobs that run a group's items, and of the ConfigMap from which they take its files."""

from collections.abc import Iterable

from shelljob_sidecar.protocol import shared_files

from ...api import inputs, names
from ...api.job import ShellJob
from ...api.values import Json, escape_dollars
from . import group_lists

SHARED_FILES_ANNOTATION = f"{names.GROUP}/shared-files"  # on an item's job: the hash of that ConfigMap's files
_LEAST_SHARED_LENGTH = 16 * 1024  # smaller files add little to a pod, and each pod gets a copy

# The fields of a group's spec that its items' jobs lack. The last two reach an item through `GroupOrders`.
_GROUP_FIELDS = (
    *("forEach", "after", "requiredInputs", "locks", "totalTimeout", "warnAfter", "ttlAfterFinished"),
    *("suspend", "cancel", "files", "filesFrom"),
)
_INHERITED_LABELS = (names.SCHEDULE_LABEL, names.TASK_LABEL, names.BATCH_LABEL)  # besides the user's own
_INHERITED_ANNOTATIONS = (
    *(names.SCHEDULED_TIME_ANNOTATION, names.SCHEDULED_DATE_ANNOTATION, names.ORIGINAL_DATE_ANNOTATION),
    *(names.PARAMETERS_ANNOTATION, names.DEFAULTS_ANNOTATION),
)


def build(
    group: ShellJob, stored_spec: Json, indexes: Iterable[int], files_digest: str | None = None
) -> dict[int, Json]:
    """Returns the manifests of the jobs for these items of a group, by index.

    Their spec comes from the group's `stored_spec` and not from its model, so that it stays as the user wrote it.
    `files_digest` is given if the ConfigMap from `build_files_config_map` exists.
    """
    metadata, texts = group.metadata, group_lists.texts_of(group, group.status)
    spec = {name: stored_spec[name] for name in stored_spec if name not in _GROUP_FIELDS}
    spec["hooks"] = spec.get("hooks", {}) | {"source": group.hook_source}
    labels, annotations = _shared_labels(group), _shared_annotations(group)
    if files_digest:
        annotations[SHARED_FILES_ANNOTATION] = files_digest
    jobs = {}
    for index in indexes:
        jobs[index] = job = {
            "apiVersion": names.API_VERSION,
            "kind": "ShellJob",
            "metadata": {
                "name": names.item_job_name(metadata.name, metadata.uid, index),
                "namespace": metadata.namespace,
                "labels": labels | {names.ITEM_INDEX_LABEL: str(index)},
                "annotations": annotations | ({names.ITEM_ANNOTATION: texts[index]} if texts else {}),
                "finalizers": [names.JOB_FINALIZER],
                "ownerReferences": [_owner_reference(group)],
            },
            "spec": spec,
        }
        if texts:
            argument = escape_dollars(texts[index]) if group.spec.command else texts[index]
            job["spec"] = spec | {"args": [*group.spec.args, argument]}
    return jobs


def files_config_map_name(group: str, uid: str) -> str:
    return names.child_name(group, f"{uid[:8]}-files")


def build_files_config_map(group: ShellJob) -> tuple[Json, str] | None:
    """Returns the ConfigMap that holds a group's files for its items' pods, and their hash. Small files need none."""
    metadata, pinned = group.metadata, group.status.pinned
    files = ((pinned.files if pinned else None) or {}) | group.spec.files
    if sum(map(len, files.values())) < _LEAST_SHARED_LENGTH:
        return None
    variables, digest = shared_files.pack(files)
    own_metadata = {
        "name": files_config_map_name(metadata.name, metadata.uid),
        "namespace": metadata.namespace,
        "labels": _shared_labels(group),
        "ownerReferences": [_owner_reference(group)],
    }
    fields = {"metadata": own_metadata, "immutable": True, "data": variables}
    return {"apiVersion": "v1", "kind": "ConfigMap", **fields}, digest


def _owner_reference(group: ShellJob) -> Json:
    name, uid = group.metadata.name, group.metadata.uid
    return {"apiVersion": names.API_VERSION, "kind": "ShellJob", "name": name, "uid": uid, "controller": True}


def _shared_labels(group: ShellJob) -> dict[str, str]:
    """Returns the labels that all of a group's items have: the user's own, and those that name the group's parent."""
    inherited = {
        key: value
        for key, value in group.metadata.labels.items()
        if key in _INHERITED_LABELS or not key.startswith(f"{names.GROUP}/")
    }
    name = names.label_value(group.metadata.name)
    return inherited | {names.GROUP_LABEL: name, names.GROUP_UID_LABEL: group.metadata.uid}


def _shared_annotations(group: ShellJob) -> dict[str, str]:
    """Returns the annotations that give all of a group's items its name, trigger, times, parameters and inputs."""
    annotations = {names.GROUP_ANNOTATION: group.metadata.name, names.TRIGGER_ANNOTATION: group.trigger}
    annotations |= {key: value for key, value in group.metadata.annotations.items() if key in _INHERITED_ANNOTATIONS}
    return annotations | inputs.to_annotation(group.inputs_with(group.status))
