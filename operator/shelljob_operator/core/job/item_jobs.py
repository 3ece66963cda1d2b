"""Builds the manifest of the job that runs one item of a group."""

from collections.abc import Iterable

from ...api import inputs, names
from ...api.job import ShellJob
from ...api.values import Json, escape_dollars
from . import group_lists

# The fields of a group's spec that its items' jobs lack. The last two reach an item through `GroupOrders`.
_GROUP_FIELDS = (
    *("forEach", "after", "requiredInputs", "locks", "totalTimeout", "warnAfter", "ttlAfterFinished"),
    *("suspend", "cancel", "files", "filesFrom"),
)
_INHERITED_LABELS = (names.SCHEDULE_LABEL, names.TASK_LABEL, names.BATCH_LABEL)  # besides the user's own


def build(group: ShellJob, stored_spec: Json, indexes: Iterable[int]) -> dict[int, Json]:
    """Returns the manifests of the jobs for these items of a group, by index.

    Their spec comes from the group's `stored_spec` and not from its model, so that it stays as the user wrote it.
    """
    metadata, texts = group.metadata, group_lists.texts_of(group, group.status)
    spec = {name: stored_spec[name] for name in stored_spec if name not in _GROUP_FIELDS}
    spec["hooks"] = spec.get("hooks", {}) | {"source": group.hook_source}
    labels, annotations = _shared_labels(group), _shared_annotations(group)
    owner = {"apiVersion": names.API_VERSION, "kind": "ShellJob", "name": metadata.name, "uid": metadata.uid}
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
                "ownerReferences": [owner | {"controller": True}],
            },
            "spec": spec,
        }
        if texts:
            argument = escape_dollars(texts[index]) if group.spec.command else texts[index]
            job["spec"] = spec | {"args": [*group.spec.args, argument]}
    return jobs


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
    """Returns the annotations that give all of a group's items its name, trigger, scheduled time and inputs."""
    annotations = {names.GROUP_ANNOTATION: group.metadata.name, names.TRIGGER_ANNOTATION: group.trigger}
    if scheduled_time := group.metadata.annotations.get(names.SCHEDULED_TIME_ANNOTATION):
        annotations[names.SCHEDULED_TIME_ANNOTATION] = scheduled_time
    return annotations | inputs.to_annotation(group.inputs_with(group.status))
