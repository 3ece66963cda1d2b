"""Rewrites a pod's references to its main container and to the Job controller's labels, whose names change."""

import re
from typing import Any

from ...api import names

# The labels that the Job controller puts on a pod, each with the label of ours that takes its place.
POD_LABELS = {
    f"{prefix}{label}": ours
    for prefix in ("", "batch.kubernetes.io/")
    for label, ours in (("job-name", names.JOB_LABEL), ("controller-uid", names.JOB_UID_LABEL))
}
_LABEL_PATHS = {f"metadata.labels['{theirs}']": f"metadata.labels['{ours}']" for theirs, ours in POD_LABELS.items()}
# The keys of annotations that name one container: AppArmor's and seccomp's, Datadog's, and Elastic's.
_KEY_WITH_CONTAINER = re.compile(r"(container\.[^/]+/|ad\.datadoghq\.com/|co\.elastic\.\w+\.)([-a-z0-9]+)([./].*)?")
# The keys of annotations whose value is a list of containers.
_KEY_OF_CONTAINER_LIST = re.compile(r"containers?(-names)?$")


def rename_in_fields(value: Any, container: str) -> Any:
    """Returns a copy of a part of a pod, in which downward API references use the new container and label names."""
    if isinstance(value, list):
        return [rename_in_fields(item, container) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: rename_in_fields(item, container) for key, item in value.items()}
    if copy.get("containerName") == container and "resource" in copy:
        copy["containerName"] = names.CONTAINER
    if isinstance(path := copy.get("fieldPath"), str):
        copy["fieldPath"] = _LABEL_PATHS.get(path, path)
    return copy


def rename_in_annotations(annotations: dict[str, str], container: str) -> dict[str, str]:
    """Returns a pod's annotations with the main container's name replaced by the name that it has in a ShellJob."""
    renamed = {}
    for key, value in annotations.items():
        if (match := _KEY_WITH_CONTAINER.fullmatch(key)) and match[2] == container:
            key = f"{match[1]}{names.CONTAINER}{match[3] or ''}"
        elif _KEY_OF_CONTAINER_LIST.search(key):
            value = ",".join(names.CONTAINER if name.strip() == container else name for name in value.split(","))
        renamed[key] = value
    return renamed
