"""Turns the file and the options of `run` into a ShellJob or a ShellTask, and its ConfigMaps."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..api import names
from ..api.base import Json, Written, explain
from ..api.job_size import too_big
from ..api.job_spec import SCRIPT_BYTES, JobSpec, Labelling, ObjectName
from ..api.task_spec import TaskSpec
from .copies import copy_of
from .terminal import Failure, say
from .texts import read_files, read_hooks, text_of
from .variables import laid_over, literal, values_of

_FILE_BYTES = 8 << 20
_MANIFEST_START = re.compile(rb'(\xef\xbb\xbf)?(\s*+#.*\n)*+\s*+(---|apiVersion:|kind:|metadata:|spec:|\{\s*")')


@dataclass(frozen=True)
class Overrides:
    args: tuple[str, ...]
    name: str | None
    image: str | None
    image_pull_policy: str | None
    env: tuple[str, ...]
    with_paths: tuple[str, ...]
    grace_timeout: str | None
    timeout: str | None
    total_timeout: str | None
    retries: int | None
    hooks: str | None


@dataclass(frozen=True)
class Request:
    body: Json  # a ShellJob or a ShellTask
    config_maps: list[Json]
    hooks: dict[str, str] | None  # from --hooks
    script_path: Path | None  # if FILE is a script on disk


class _Metadata(Labelling):
    model_config = ConfigDict(extra="ignore")

    name: ObjectName | None = None
    generate_name: str | None = None
    namespace: ObjectName | None = None


class _Object(Written):
    api_version: Literal["shelljob.dev/v1"]
    kind: str
    metadata: _Metadata
    status: Json | None = None


class _Job(_Object):
    spec: JobSpec


class _Task(_Object):
    spec: TaskSpec


_RUNNABLE: dict[str, type[_Object]] = {"ShellJob": _Job, "ShellTask": _Task}


class _Variable(Written):
    name: str = Field(pattern="^[^=]+$")
    value: str = ""
    value_from: Json | None = None


class _ConfigMap(BaseModel):
    model_config = ConfigDict(defer_build=True)

    metadata: _Metadata
    data: dict[str, str] | None = None


def load(file: BinaryIO, overrides: Overrides, *, local: bool) -> Request:
    path, data = file.name, file.read(_FILE_BYTES + 1)
    if len(data) > _FILE_BYTES:
        raise Failure(f"{path} is larger than {_FILE_BYTES} bytes, and a script may have {SCRIPT_BYTES}")
    suffix = Path(path).suffix.lower()
    on_disk = Path(os.path.abspath(path)) if os.path.isfile(path) else None
    is_manifest = suffix in (".yaml", ".yml", ".json") or (suffix != ".sh" and _MANIFEST_START.match(data))
    if is_manifest:
        body, config_maps = _from_manifest(path, data, local=local)
    else:
        body, config_maps = _from_script(path, data, local=local, with_hooks=bool(overrides.hooks)), []
    model = _RUNNABLE[body["kind"]]
    _validate(path, model, body)
    if model is _Task:
        if overrides.hooks:
            raise Failure("--hooks is for one job; put a task's hooks in a ConfigMap in the same file")
        body = {key: body[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": _as_written(body["metadata"])}
        # From `kubectl get`: with the operator's marks it would pass for a restored copy that has run.
        given = body["metadata"].get("annotations") or {}
        if names.UID_ANNOTATION in given:
            body["metadata"]["annotations"] = {
                key: one for key, one in given.items() if not key.startswith(names.GROUP)
            }
    elif body["metadata"].get("uid") and body["metadata"].get("name"):  # from `kubectl get`
        body = copy_of(body)
    spec = body["spec"]["jobTemplate"]["spec"] if model is _Task else body["spec"]
    if overrides.name:
        body["metadata"]["name"] = overrides.name
    _override(spec, overrides, on_disk)
    _validate("an option", model, body)
    if problem := too_big(JobSpec.model_validate(spec)):
        raise Failure(f"{path}: {problem}")
    if not (body["metadata"].get("name") or (model is _Job and body["metadata"].get("generateName"))):
        raise Failure(f"{path}: metadata.name is missing")
    for index, variable in enumerate(spec.get("env") or ()):
        _validate(path, _Variable, variable, f"spec.env[{index}]")
    for config_map in config_maps:
        _validate(path, _ConfigMap, config_map, "ConfigMap")
        config_map["metadata"] = _as_written(config_map["metadata"])
    hooks = read_hooks(Path(overrides.hooks)) if overrides.hooks else None
    return Request(body, config_maps, hooks, None if is_manifest else on_disk)


def _as_written(metadata: Json) -> Json:
    """Without what the API server adds, with which it would refuse to apply the object."""
    added = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
    return {key: value for key, value in metadata.items() if key not in added}


def _validate(where: str, model: type[BaseModel], body: Json, root: str = "") -> None:
    try:
        model.model_validate(body)
    except ValidationError as error:
        raise Failure(f"{where}: {explain(error, root)}") from error


def _from_script(path: str, data: bytes, *, local: bool, with_hooks: bool) -> Json:
    stem = "script" if path == "<stdin>" else Path(path).stem
    name = re.sub(r"[^a-z0-9]+", "-", stem.lower())[:50].strip("-") or "script"
    spec: Json = {"script": text_of(path, data)}
    if with_hooks:
        spec["hooks"] = {"source": stem if re.fullmatch(r"[-._a-zA-Z0-9]+", stem) else name}
    metadata = {"name": name} if local else {"generateName": f"{name}-"}
    return {"apiVersion": names.API_VERSION, "kind": "ShellJob", "metadata": metadata, "spec": spec}


def _from_manifest(path: str, data: bytes, *, local: bool) -> tuple[Json, list[Json]]:
    from .documents import read_documents

    objects = read_documents(path, data)
    kinds = {one["kind"] for one in objects}
    runnable = set(_RUNNABLE)
    if local:
        runnable = {"ShellJob"} if "ShellJob" in kinds else {"ShellCronJob", "ShellTask"}
    jobs = [one for one in objects if one["kind"] in runnable]
    others = sorted(kinds - {*runnable, "ConfigMap"})
    if not jobs and (batch := kinds & {"Job", "CronJob"}):
        raise Failure(f"{path} holds a {min(batch)}: turn it into ShellJob's own kind with `shelljob convert {path}`")
    if others and not local:
        then = "shelljob trigger" if "ShellCronJob" in others else "shelljob logs -f"
        raise Failure(f"{path} holds a {others[0]}: create it with `kubectl apply -f {path}`, then use `{then}`")
    if len(jobs) != 1:
        wanted = "ShellJob, ShellCronJob or ShellTask" if local else "ShellJob or ShellTask"
        raise Failure(f"{path} holds {len(jobs)} objects of kind {wanted}, and `run` needs exactly one")
    job = _one_run_of(path, jobs[0]) if local and "ShellJob" not in kinds else jobs[0]
    if others:
        say(f"ignored without a cluster: {', '.join(others)}", "yellow")
    return job, [one for one in objects if one["kind"] == "ConfigMap"]


def _one_run_of(path: str, parent: Json) -> Json:
    from ..api.schedule_spec import ScheduleSpec

    _validate(path, TaskSpec if parent["kind"] == "ShellTask" else ScheduleSpec, parent.get("spec") or {}, "spec")
    say(f"running the {parent['kind']}'s job once, now", "yellow")
    return parent | {"kind": "ShellJob", "spec": parent["spec"]["jobTemplate"]["spec"]}


def _override(spec: Json, given: Overrides, file: Path | None) -> None:
    for number, arg in enumerate(given.args, 1):
        if re.search("[\udc80-\udcff]", arg):  # how Python keeps the bytes that it could not decode
            raise Failure(f"argument {number}, {os.fsencode(arg)!r:.60}, is not UTF-8")
    plain = {
        "args": [literal(arg) if spec.get("command") else arg for arg in given.args] or None,
        "image": given.image,
        "imagePullPolicy": given.image_pull_policy,
        "graceTimeout": given.grace_timeout,
        "timeout": given.timeout,
        "totalTimeout": given.total_timeout,
    }
    spec |= {name: value for name, value in plain.items() if value is not None}
    if given.retries is not None:
        spec["retry"] = (spec.get("retry") or {}) | {"limit": given.retries}
    if given.env:
        spec["env"] = laid_over(spec.get("env") or [], values_of(given.env))
    if given.with_paths:
        spec["files"] = (spec.get("files") or {}) | read_files(file, given.with_paths)
