"""A task's revision: a hash of its work. What goes into it, and how, must never change, or every task runs again."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterator

from shelljob_sidecar.protocol.verdict import Reason

from ..api import facts
from ..api.base import Json
from ..api.job_status import Pinned
from ..api.task import ShellTask
from ..api.task_spec import TaskSpec
from . import sources
from .job.attempt import Obstacle

STILL_SECONDS = 5
POLL_SECONDS = 20
_WORK_OF_A_CONTAINER = ("image", "command", "args", "env", "envFrom", "workingDir")


async def read_config_maps(task: Json, get: Callable[[str], Awaitable[Json | None]]) -> sources.ConfigMaps:
    spec = ShellTask.load(task).spec
    return await sources.read(spec.job_template.spec, get) if spec else {}


def names_config_maps(spec: TaskSpec) -> bool:
    return bool(sources.of_work(spec.job_template.spec))


def of(task: Json, read: sources.ConfigMaps) -> str | Obstacle:
    work = template_with_texts(task, read)
    return work if isinstance(work, Obstacle) else of_template(work)


async def is_current(task: Json, get: Callable[[str], Awaitable[Json | None]]) -> bool:
    """Returns whether the task's status is about the spec and the ConfigMaps as they are stored now."""
    if not facts.has_observed_spec(task):
        return False
    return bool(of(task, await read_config_maps(task, get)) == task["status"].get("revision"))


def template_with_texts(task: Json, read: sources.ConfigMaps) -> Json | Obstacle:
    """The job's template as it was written, but with the texts in place of the ConfigMaps' names."""
    loaded, template = ShellTask.load(task), task["spec"].get("jobTemplate", {})
    if not loaded.spec:
        return Obstacle(Reason.INVALID, loaded.fault or "")
    pinned = sources.pin_work(loaded.spec.job_template.spec, read)
    if not isinstance(pinned, Pinned):
        return pinned
    spec = {name: value for name, value in template["spec"].items() if name not in ("scriptFrom", "filesFrom")}
    if pinned.script is not None:
        spec["script"] = pinned.script
    if pinned.files:
        spec["files"] = spec.get("files", {}) | pinned.files
    return {**template, "spec": spec}


def of_template(template: Json) -> str:
    spec = template["spec"]
    pod = spec.get("pod", {}).get("spec", {})
    work = {
        **{name: spec.get(name) for name in (*_WORK_OF_A_CONTAINER, "script", "files")},
        "initContainers": [_pick(one, _WORK_OF_A_CONTAINER) for one in pod.get("initContainers", [])],
        "mounts": sorted({name for volume in pod.get("volumes", []) for name in _mounted(volume)}),
        "annotations": template.get("metadata", {}).get("annotations"),
    }
    return _digest(_pick(work, tuple(work)))


def shape_of(template: Json) -> str:
    """A hash of all that may make a failed revision succeed. It is only ever compared with a recent one."""
    spec = template["spec"]
    return _digest({**spec, "pod": spec.get("pod", {}).get("spec", {})})


def _pick(fields: Json, wanted: tuple[str, ...]) -> Json:
    """An empty field is the same as none."""
    return {name: fields[name] for name in wanted if fields.get(name)}


def _mounted(volume: Json) -> Iterator[str]:
    for source in (volume, *volume.get("projected", {}).get("sources", [])):
        if config_map := source.get("configMap"):
            yield f"configMap/{config_map.get('name')}"
        if secret := source.get("secret"):
            yield f"secret/{secret.get('secretName') or secret.get('name')}"


def _digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]
