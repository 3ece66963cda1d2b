"""Builds the ShellJob or ShellTask that `run` is to run, with its ConfigMaps, from the file and the options."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...actions.copies import copy_of
from ...actions.variables import env_with_values
from ...api import inputs, names, parameters
from ...api.base import SpecModel, validation_message
from ...api.job_spec import SCRIPT_BYTES, JobSpec, TemplateMetadata
from ...api.task_spec import TaskSpec
from ...api.validation.field_types import ObjectName
from ...api.validation.job_size import job_size_problem
from ...api.values import Json, escape_dollars
from ...core import run_dates
from ...views.groups import item_of
from ..output.terminal import CommandError, say
from ..parsing.assignments import parse_inputs, parse_variables
from .local_files import decode_text, read_files, read_hooks

_FILE_BYTES = 8 << 20  # far more than any job may hold, so that an endless input is not read into memory
# How a manifest begins after any byte-order mark and comments, such as `apiVersion: v1`. This tells a manifest from a
# script where the file's suffix does not.
_MANIFEST_START = re.compile(rb'(\xef\xbb\xbf)?(\s*+#.*\n)*+\s*+(---|apiVersion:|kind:|metadata:|spec:|\{\s*")')


@dataclass(frozen=True)
class Overrides:
    """The arguments and options of `run` that change the job, as they were typed."""

    args: tuple[str, ...]
    name: str | None
    image: str | None
    image_pull_policy: str | None
    env: tuple[str, ...]
    input: tuple[str, ...]
    with_paths: tuple[str, ...]
    grace_timeout: str | None
    timeout: str | None
    total_timeout: str | None
    retries: int | None
    hooks: str | None


@dataclass(frozen=True)
class Workload:
    """A checked job or task that is ready to be run, with the ConfigMaps and hooks that go with it."""

    body: Json  # a ShellJob or a ShellTask
    config_maps: list[Json]
    hooks: dict[str, str] | None  # the texts from --hooks, by file name
    script_path: Path | None  # set if FILE is a script on disk

    @property
    def job_spec(self) -> Json:
        return _job_spec(self.body)


class _Metadata(TemplateMetadata):
    """The fields of a manifest's metadata that are checked. Other fields are ignored."""

    model_config = ConfigDict(extra="ignore")

    name: ObjectName | None = None
    generate_name: str | None = None
    namespace: ObjectName | None = None


class _Object(SpecModel):
    """The fields that the manifests of a ShellJob and a ShellTask have in common."""

    api_version: Literal["shelljob.dev/v1"]
    kind: str
    metadata: _Metadata
    status: Json | None = None


class _Job(_Object):
    """The model by which a ShellJob's manifest is checked."""

    spec: JobSpec


class _Task(_Object):
    """The model by which a ShellTask's manifest is checked."""

    spec: TaskSpec


_RUNNABLE_KINDS: dict[str, type[_Object]] = {"ShellJob": _Job, "ShellTask": _Task}


class _Variable(SpecModel):
    """The model by which an entry of `spec.env` is checked."""

    name: str = Field(pattern="^[^=]+$")
    value: str = ""
    value_from: Json | None = None


class _ConfigMap(BaseModel):
    """The model by which a ConfigMap in the manifest's file is checked."""

    model_config = ConfigDict(defer_build=True)

    metadata: _Metadata
    data: dict[str, str] | None = None


def load_workload(file: BinaryIO, overrides: Overrides, *, local: bool) -> Workload:
    """Reads a script or a manifest, applies the options to it, and returns the checked result.

    The object is checked both before and after the options are applied, so that an error says whether the file or an
    option is wrong.
    """
    path, data = file.name, file.read(_FILE_BYTES + 1)
    if len(data) > _FILE_BYTES:
        raise CommandError(f"{path} is larger than {_FILE_BYTES} bytes, and a script may have {SCRIPT_BYTES}")
    suffix = Path(path).suffix.lower()
    path_on_disk = Path(os.path.abspath(path)) if os.path.isfile(path) else None
    is_manifest = suffix in (".yaml", ".yml", ".json") or (suffix != ".sh" and bool(_MANIFEST_START.match(data)))
    if is_manifest:
        body, config_maps = _read_manifest(path, data, overrides, local=local)
    else:
        body, config_maps = _job_from_script(path, data, local=local, with_hooks=bool(overrides.hooks)), []
    model = _RUNNABLE_KINDS[body["kind"]]
    _validate(path, model, body)
    if model is _Task:
        if overrides.hooks:
            raise CommandError("--hooks is for one job; put a task's hooks in a ConfigMap in the same file")
        if overrides.input:
            raise CommandError("--input is for one job; a task gets its inputs through `after`")
        body = _task_to_apply(body)
    elif body["metadata"].get("uid") and body["metadata"].get("name"):  # from `kubectl get`
        if item := item_of(body):  # it would lack its group's files, and the variables that hold its item
            raise CommandError(f"{path} is an item of the group {item.group}; use `shelljob rerun {item.group}`")
        body = copy_of(body)
    spec = _job_spec(body)
    if overrides.name:
        body["metadata"]["name"] = overrides.name
    if overrides.input:
        annotations = body["metadata"].get("annotations") or {}
        given = inputs.override(inputs.from_annotations(annotations), parse_inputs(overrides.input))
        body["metadata"]["annotations"] = annotations | inputs.to_annotation(given)
    _apply_overrides(spec, overrides, path_on_disk)
    _validate("an option", model, body)
    if problem := job_size_problem(JobSpec.model_validate(spec)):
        raise CommandError(f"{path}: {problem}")
    if not (body["metadata"].get("name") or (model is _Job and body["metadata"].get("generateName"))):
        raise CommandError(f"{path}: metadata.name is missing")
    for index, variable in enumerate(spec.get("env") or ()):
        _validate(path, _Variable, variable, f"spec.env[{index}]")
    for config_map in config_maps:
        _validate(path, _ConfigMap, config_map, "ConfigMap")
        config_map["metadata"] = _without_server_fields(config_map["metadata"])
    hooks = read_hooks(Path(overrides.hooks)) if overrides.hooks else None
    return Workload(body, config_maps, hooks, None if is_manifest else path_on_disk)


def _job_spec(body: Json) -> Json:
    """Returns the spec of a job, or of a task's template."""
    spec: Json = body["spec"]["jobTemplate"]["spec"] if body["kind"] == "ShellTask" else body["spec"]
    return spec


def _task_to_apply(task: Json) -> Json:
    """Returns a task that is fit to be applied, without any status and server-set metadata from `kubectl get`."""
    metadata = _without_server_fields(task["metadata"])
    annotations = metadata.get("annotations") or {}
    if names.UID_ANNOTATION in annotations:  # with our annotations it would pass for a restored copy that has run
        metadata["annotations"] = {key: value for key, value in annotations.items() if not key.startswith(names.GROUP)}
    return {key: task[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


def _without_server_fields(metadata: Json) -> Json:
    """Returns metadata without the fields that the API server adds, and would refuse in an apply."""
    added = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
    return {key: value for key, value in metadata.items() if key not in added}


def _validate(where: str, model: type[BaseModel], body: Json, root: str = "") -> None:
    """Checks JSON against a model, and raises a CommandError that starts with `where` and names the bad field."""
    try:
        model.model_validate(body)
    except ValidationError as error:
        raise CommandError(f"{where}: {validation_message(error, root)}") from error


def _job_from_script(path: str, data: bytes, *, local: bool, with_hooks: bool) -> Json:
    """Returns the manifest of a ShellJob that runs a script, and is named after the script's file."""
    stem = "script" if path == "<stdin>" else Path(path).stem
    name = re.sub(r"[^a-z0-9]+", "-", stem.lower())[:50].strip("-") or "script"
    spec: Json = {"script": decode_text(path, data)}
    if with_hooks:
        spec["hooks"] = {"source": stem if re.fullmatch(r"[-._a-zA-Z0-9]+", stem) else name}
    metadata = {"name": name} if local else {"generateName": f"{name}-"}
    return {"apiVersion": names.API_VERSION, "kind": "ShellJob", "metadata": metadata, "spec": spec}


def _read_manifest(path: str, data: bytes, overrides: Overrides, *, local: bool) -> tuple[Json, list[Json]]:
    """Returns the one job or task in a manifest file, and the file's ConfigMaps.

    For a local run, a file with no ShellJob may hold a schedule or a task, whose template is then run once.
    """
    from ..parsing.documents import read_documents

    objects = read_documents(path, data)
    kinds = {body["kind"] for body in objects}
    runnable = set(_RUNNABLE_KINDS)
    if local:
        runnable = {"ShellJob"} if "ShellJob" in kinds else {"ShellCronJob", "ShellTask"}
    jobs = [body for body in objects if body["kind"] in runnable]
    other_kinds = sorted(kinds - {*runnable, "ConfigMap"})
    if not jobs and (batch := kinds & {"Job", "CronJob"}):
        raise CommandError(
            f"{path} holds a {min(batch)}: turn it into ShellJob's own kind with `shelljob convert {path}`"
        )
    if other_kinds and not local:
        next_command = "shelljob trigger" if "ShellCronJob" in other_kinds else "shelljob logs -f"
        raise CommandError(
            f"{path} holds a {other_kinds[0]}: create it with `kubectl apply -f {path}`, then use `{next_command}`"
        )
    if len(jobs) != 1:
        wanted = "ShellJob, ShellCronJob or ShellTask" if local else "ShellJob or ShellTask"
        raise CommandError(f"{path} holds {len(jobs)} objects of kind {wanted}, and `run` needs exactly one")
    job = _job_from_template(path, jobs[0], overrides) if local and "ShellJob" not in kinds else jobs[0]
    if other_kinds:
        say(f"ignored without a cluster: {', '.join(other_kinds)}", "yellow")
    return job, [body for body in objects if body["kind"] == "ConfigMap"]


def _job_from_template(path: str, parent: Json, overrides: Overrides) -> Json:
    """Returns a ShellJob with the spec of a schedule's or task's template, for a single local run."""
    from ...api.schedule_spec import ScheduleSpec

    _validate(path, TaskSpec if parent["kind"] == "ShellTask" else ScheduleSpec, parent.get("spec") or {}, "spec")
    say(f"running the {parent['kind']}'s job once, now", "yellow")
    job = parent | {"kind": "ShellJob", "spec": parent["spec"]["jobTemplate"]["spec"]}
    if parent["kind"] == "ShellCronJob" and isinstance(parent.get("metadata"), dict):  # or the caller refuses it
        schedule = {"spec": ScheduleSpec.model_validate(parent["spec"]).to_json()}
        annotations = _annotations_for_now(schedule, overrides)
        job["metadata"] = _without_server_fields(parent["metadata"]) | {"annotations": annotations}
    return job


def _annotations_for_now(schedule: Json, overrides: Overrides) -> dict[str, str]:
    """Returns the annotations that give a schedule's local run today's date, and its parameters with any from `-e`."""
    declared = schedule["spec"].get("parameters", ())
    variables = parse_variables(overrides.env)
    given = {entry["name"]: variables[entry["name"]] for entry in declared if entry["name"] in variables}
    try:
        parameters.check_values(declared, given)
    except ValueError as error:
        raise CommandError(f"-e: {error}") from error
    return run_dates.to_annotations(schedule, time.time()) | parameters.to_annotations(schedule, given)


def _apply_overrides(spec: Json, given: Overrides, script_path: Path | None) -> None:
    """Changes a job's spec in place, as the arguments and options of `run` say."""
    for number, arg in enumerate(given.args, 1):
        if re.search("[\udc80-\udcff]", arg):  # how Python keeps the bytes that it could not decode
            raise CommandError(f"argument {number}, {os.fsencode(arg)!r:.60}, is not UTF-8")
    plain = {
        "args": [escape_dollars(arg) if spec.get("command") else arg for arg in given.args] or None,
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
        spec["env"] = env_with_values(spec.get("env") or [], parse_variables(given.env))
    if given.with_paths:
        spec["files"] = (spec.get("files") or {}) | read_files(script_path, given.with_paths)
