"""Builds the environment and the command of a local job, and lists the spec's fields that need a cluster."""

from pathlib import Path

from shelljob_sidecar.launch.spawn import container_environment
from shelljob_sidecar.protocol import layout

from ..api.job_spec import JobSpec
from .variable_references import expand

GATE_FIELDS = ("after", "blackouts", "locks")  # these make a job wait on a cluster; a local job starts at once
_CONTAINER_FIELDS = (
    "image",
    "imagePullPolicy",
    "envFrom",
    "resources",
    "volumeMounts",
    "workingDir",
    "securityContext",
)


def environment_of(spec: JobSpec) -> dict[str, str]:
    """Returns a local job's environment: this process's own environment, overridden by the values in `spec.env`."""
    return container_environment() | _spec_variables(spec)


def command_of(spec: JobSpec, files_folder: Path) -> list[str]:
    """Returns the job's `command` and `args` with `$(NAME)` expanded, or an empty list if the job runs a script.

    As in a pod, a name is looked up in the job's own variables only, and not in this process's environment.
    """
    variables = _spec_variables(spec) | {layout.FILES_VARIABLE: str(files_folder)}
    return [expand(word, variables) for word in (*spec.command, *spec.args)] if spec.command else []


def _spec_variables(spec: JobSpec) -> dict[str, str]:
    """Returns the variables of `spec.env`, expanded in order. Entries with `valueFrom` are skipped."""
    variables: dict[str, str] = {}
    for entry in spec.env or ():
        if "valueFrom" not in entry:
            variables[entry["name"]] = expand(entry.get("value") or "", variables)
    return variables


def ignored_fields(spec: JobSpec) -> list[str]:
    """Returns the paths of the fields that the spec sets but that have no effect without a cluster."""
    set_fields = spec.model_dump(by_alias=True, exclude_none=True, include=spec.model_fields_set)
    return [
        *(name for name in _CONTAINER_FIELDS if name in set_fields),
        *(name for name in GATE_FIELDS if set_fields.get(name)),
        *(["forEach.parallelism"] if spec.for_each and spec.for_each.parallelism > 1 else []),
        *(f"env[{entry['name']}].valueFrom" for entry in spec.env or () if "valueFrom" in entry),
        *(f"pod.spec.{name}" for name in spec.pod.spec),
        *(["pod.metadata"] if spec.pod.metadata.labels or spec.pod.metadata.annotations else []),
    ]
