"""Converts a Job's or CronJob's metadata, without the entries that controllers and deploy tools have added."""

import re

from ...api.values import Json
from . import references
from .conversion import Conversion, without_empty
from .originals import Metadata

INSTANCE_LABEL = "app.kubernetes.io/instance"
# The prefixes of the annotations that kubectl and the controllers keep for themselves.
_CONTROLLER_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "batch.kubernetes.io/",
    "cronjob.kubernetes.io/",
)
# The labels and annotations by which Argo CD, Flux, Helm and kubectl know the objects that they have applied. An
# example is `meta.helm.sh/release-name`.
_TRACKING_MARK = re.compile(
    r"argocd\.argoproj\.io/(tracking-id|installation-id|instance)|(kustomize|helm)\.toolkit\.fluxcd\.io/name(space)?"
    r"|meta\.helm\.sh/release-name(space)?|applyset\.kubernetes\.io/part-of"
)
_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
_RECREATING_OPTIONS = ("Force=true", "Replace=true")
# The key of an annotation that holds a checksum, such as `checksum/config` or `config-sha256`.
_CHECKSUM_KEY = re.compile(r"checksum|hash(?![a-z])|digest|(?<![a-z])(sha\d*|md5)(sum)?(?![a-z])", re.IGNORECASE)


def convert_metadata(given: Metadata, conversion: Conversion) -> Json:
    """Returns the metadata for the object that replaces a Job or CronJob.

    The user gets a note if a controller owns the Job or CronJob, or if finalizers or a deploy tool's labels and
    annotations are dropped.
    """
    for owner in given.owner_references:
        if owner.get("controller"):
            conversion.note(
                f"its owner, {owner.get('kind')} {owner.get('name')}, will keep the original running and knows "
                "nothing of the result; turn it off there, or both will run"
            )
    if given.finalizers:
        conversion.note(f"its finalizers are dropped, as nothing would remove them: {', '.join(given.finalizers)}")
    marks = list(filter(_TRACKING_MARK.fullmatch, [*given.labels, *given.annotations]))
    # In a chart this is an ordinary label. On an object from the cluster it may be Argo CD's mark.
    if INSTANCE_LABEL in given.labels and (marks or given.uid):
        marks.append(INSTANCE_LABEL)
    if marks:
        conversion.note(
            f"the marks of its deploy tool are dropped, or the tool could prune the result: {', '.join(marks)}. "
            "Replace the original in the tool's source too, or the tool will keep it running"
        )
    return without_empty(
        name=given.name,
        generateName=None if given.name else given.generate_name,
        namespace=given.namespace,
        **labels_and_annotations(given, *marks),
    )


def labels_and_annotations(given: Metadata, *dropped: str) -> Json:
    """Returns an object's labels and annotations, except the keys in `dropped` and keys that Kubernetes has added.

    Both kubectl and the Job and CronJob controllers add such keys.
    """
    return without_empty(
        labels={key: value for key, value in given.labels.items() if key not in (*references.POD_LABELS, *dropped)},
        annotations={
            key: value
            for key, value in given.annotations.items()
            if not key.startswith(_CONTROLLER_ANNOTATIONS) and key not in dropped
        },
    )


def without_recreation(metadata: Json, conversion: Conversion) -> Json:
    """Returns a task's metadata without `Force=true` and `Replace=true` in Argo CD's sync options.

    With those options, Argo CD could create the task anew, and so run it, at each sync.
    """
    annotations = dict(metadata.get("annotations", {}))
    options = [option.strip() for option in annotations.get(_SYNC_OPTIONS, "").split(",")]
    if not (dropped := [option for option in options if option in _RECREATING_OPTIONS]):
        return metadata
    conversion.note(f"{','.join(dropped)} is dropped from its sync-options, or Argo CD could run the task at each sync")
    annotations[_SYNC_OPTIONS] = ",".join(option for option in options if option not in dropped)
    if not annotations[_SYNC_OPTIONS]:
        del annotations[_SYNC_OPTIONS]
    return without_empty(**metadata | {"annotations": annotations})


def checksums(*annotations: dict[str, str]) -> dict[str, str]:
    """Returns the annotations whose keys say that they hold a checksum, such as `checksum/config`."""
    return {key: value for some in annotations for key, value in some.items() if _CHECKSUM_KEY.search(key)}
