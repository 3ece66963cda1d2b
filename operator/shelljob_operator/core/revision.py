"""Computes a task's revision: a hash of the work that its job template describes, with the texts of its ConfigMaps.

What goes into that hash, and how, must never change, or an upgrade would run every task again.
"""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterator

from shelljob_sidecar.protocol.verdict import Reason

from ..api import facts
from ..api.gate_spec import with_entry_defaults
from ..api.job_status import Pinned
from ..api.task import ShellTask
from ..api.task_spec import TaskSpec
from ..api.values import Json
from .job import config_map_texts
from .job.attempt import StartProblem

GetConfigMap = Callable[[str], Awaitable[Json | None]]  # fetches a ConfigMap by name, or gives None if it is missing
# The objects of one commit arrive one by one, so a revision must stay unchanged this long to count.
DEBOUNCE_SECONDS = 5
CONFIG_MAP_POLL_SECONDS = 20  # between two reads of a task's ConfigMaps, which the operator does not watch
_CONTAINER_FIELDS = ("image", "command", "args", "env", "envFrom", "workingDir")  # the fields that count as its work


def uses_config_maps(spec: TaskSpec) -> bool:
    """Returns whether the task's script or any of its files comes from a ConfigMap."""
    return bool(config_map_texts.names_for_work(spec.job_template.spec))


async def is_current(task: Json, get: GetConfigMap) -> bool:
    """Returns whether the task's status describes its spec and its ConfigMaps as they are stored now."""
    if not facts.has_observed_spec(task):
        return False
    template = await fetch_template(ShellTask.load(task), task, get)
    return not isinstance(template, StartProblem) and of_template(template) == task["status"].get("revision")


async def fetch_template(task: ShellTask, body: Json, get: GetConfigMap) -> Json | StartProblem:
    """Fetches the task's ConfigMaps and returns its job template with their texts, or why that cannot be built."""
    config_maps = await config_map_texts.read(task.spec.job_template.spec, get) if task.spec else {}
    return template_with_texts(task, body, config_maps)


def template_with_texts(task: ShellTask, body: Json, config_maps: config_map_texts.ConfigMaps) -> Json | StartProblem:
    """Returns the task's job template with the ConfigMaps' texts in place of their names, or why it cannot be built.

    The template is taken from `body` and not from the model, so that it stays as the user wrote it.
    """
    if not task.spec:
        return StartProblem(Reason.INVALID, task.spec_error or "")
    pinned = config_map_texts.pin_work(task.spec.job_template.spec, config_maps)
    if not isinstance(pinned, Pinned):
        return pinned
    template = body["spec"]["jobTemplate"]
    spec = {name: value for name, value in template["spec"].items() if name not in ("scriptFrom", "filesFrom")}
    if pinned.script is not None:
        spec["script"] = pinned.script
    if pinned.files:
        spec["files"] = spec.get("files", {}) | pinned.files
    return {**template, "spec": spec}


def of_template(template: Json) -> str:
    """Returns the revision of a job template that has its ConfigMaps' texts: a hash of the fields that define the work.

    Other fields, such as timeouts, resources and labels, can change without making a new revision.
    """
    spec = template["spec"]
    pod = spec.get("pod", {}).get("spec", {})
    work = {
        **{name: spec.get(name) for name in (*_CONTAINER_FIELDS, "script", "files")},
        "initContainers": [_non_empty(container, _CONTAINER_FIELDS) for container in pod.get("initContainers", [])],
        "mounts": sorted({name for volume in pod.get("volumes", []) for name in _mounted_objects(volume)}),
        "annotations": template.get("metadata", {}).get("annotations"),
        "forEach": _non_empty(spec.get("forEach", {}), ("items", "itemsScript", "count")),
    }
    return _hash_json(_non_empty(work, tuple(work)))


def spec_hash_of(template: Json) -> str:
    """Returns a hash of a job template's whole spec, except for the pod's labels and annotations.

    A failed revision is tried again when this hash changes, as a longer timeout or more memory may make it succeed.
    Unlike a revision, this hash is only ever compared with a recent value.
    """
    spec = with_entry_defaults(template["spec"])
    return _hash_json({**spec, "pod": spec.get("pod", {}).get("spec", {})})


def _non_empty(fields: Json, wanted: tuple[str, ...]) -> Json:
    """Returns the wanted fields that are not empty, so that an empty field hashes like an absent field."""
    return {name: fields[name] for name in wanted if fields.get(name)}


def _mounted_objects(volume: Json) -> Iterator[str]:
    """Yields `configMap/NAME` or `secret/NAME` for each ConfigMap and Secret that a pod's volume mounts."""
    for source in (volume, *volume.get("projected", {}).get("sources", [])):
        if config_map := source.get("configMap"):
            yield f"configMap/{config_map.get('name')}"
        if secret := source.get("secret"):
            yield f"secret/{secret.get('secretName') or secret.get('name')}"


def _hash_json(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]
