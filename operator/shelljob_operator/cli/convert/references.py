"""Rewrites a pod's references to its main container and to the Job controller's labels, whose names change."""

import re
from typing import Any

from ...api import names
from ...api.values import Json

# The labels that the Job controller puts on a pod, each with the label of ours that takes its place.
POD_LABELS = {
    f"{prefix}{label}": ours
    for prefix in ("", "batch.kubernetes.io/")
    for label, ours in (("job-name", names.JOB_LABEL), ("controller-uid", names.JOB_UID_LABEL))
}
ITEM_INDEX_PATH = f"metadata.labels['{names.ITEM_INDEX_LABEL}']"
# The downward API's paths to what the Job controller puts on a pod, each with the path that takes its place.
_FIELD_PATHS = {
    **{f"metadata.labels['{theirs}']": f"metadata.labels['{ours}']" for theirs, ours in POD_LABELS.items()},
    "metadata.labels['batch.kubernetes.io/job-completion-index']": ITEM_INDEX_PATH,
    "metadata.annotations['batch.kubernetes.io/job-completion-index']": ITEM_INDEX_PATH,
}
# The keys of annotations that name one container: AppArmor's and seccomp's, Datadog's, Elastic's, and Fluent Bit's.
# Group 2 is the container's name, such as "app" in `ad.datadoghq.com/app.logs`.
_KEY_WITH_CONTAINER = re.compile(
    r"(container\.[^/]+/|ad\.datadoghq\.com/|co\.elastic\.\w+\.|fluentbit\.io/(?:parser|exclude)(?:_std(?:out|err))?-)"
    r"([-a-z0-9]+)([./].*)?"
)
# The keys of annotations whose value is a container's name or a list of names, such as
# `kubectl.kubernetes.io/default-container`. Vault's and 1Password's keys lack the word "container", so they are listed.
_KEY_OF_CONTAINER_LIST = re.compile(
    r"(containers?(-names)?|^vault\.hashicorp\.com/agent-copy-volume-mounts|^operator\.1password\.io/inject)$"
)
# What comes before a container's name in a command: a JSONPath or jq filter, or an option that takes a container.
# Examples are `.name == "` and `kubectl logs my-pod -c `.
_BEFORE_CONTAINER_NAME = r"""(\.name\s*==\s*|--container(-name)?[= ]|\b(kubectl|oc) .{,200} -c[= ]?)[\\"']*"""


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
        copy["fieldPath"] = _FIELD_PATHS.get(path, path)
    return copy


def rename_in_annotations(annotations: dict[str, str], container: str) -> dict[str, str]:
    """Returns a pod's annotations with the main container's name replaced by the name that it has in a ShellJob."""
    renamed = {}
    for key, value in annotations.items():
        if _KEY_OF_CONTAINER_LIST.search(key):
            value = ",".join(names.CONTAINER if name.strip() == container else name for name in value.split(","))
        renamed[rename_in_annotation_key(key, container)] = value
    return renamed


def rename_in_annotation_key(key: str, container: str) -> str:
    """Returns the key of a pod's annotation, with the main container's name replaced by its name in a ShellJob.

    A key that does not name the main container is returned unchanged.
    """
    match = _KEY_WITH_CONTAINER.fullmatch(key)
    return f"{match[1]}{names.CONTAINER}{match[3] or ''}" if match and match[2] == container else key


def names_container(other: Json, container: str) -> bool:
    """Returns whether another container's command, or a variable such as MAIN_CONTAINER, names the given container."""
    command, args, env = (
        value if isinstance(value := other.get(key), list) else [] for key in ("command", "args", "env")
    )
    in_command = re.search(
        rf"{_BEFORE_CONTAINER_NAME}{re.escape(container)}(?![-\w])", " ".join(map(str, command + args))
    )
    variables = [variable for variable in env if isinstance(variable, dict) and variable.get("value") == container]
    return bool(in_command) or any("CONTAINER" in str(variable.get("name")).upper() for variable in variables)
