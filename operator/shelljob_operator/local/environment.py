"""What of a job's container settings can be had without a container."""

from pathlib import Path

from shelljob_sidecar.launch.spawn import container_environment
from shelljob_sidecar.protocol import layout

from ..api.job_spec import JobSpec
from .references import REWRITTEN

GATES = ("after", "blackouts", "locks")
_CONTAINER_ONLY = ("image", "imagePullPolicy", "envFrom", "resources", "volumeMounts", "workingDir", "securityContext")


def environment_of(spec: JobSpec) -> dict[str, str]:
    """What this process was given, and `env`."""
    return container_environment() | _given(spec)


def command_of(spec: JobSpec, files: Path) -> list[str]:
    """As on a pod, `$(NAME)` is looked up in `env` alone. Empty for a script."""
    known = _given(spec) | {layout.FILES_VARIABLE: str(files)}
    return [_expanded(word, known) for word in (*spec.command, *spec.args)] if spec.command else []


def _given(spec: JobSpec) -> dict[str, str]:
    given: dict[str, str] = {}
    for entry in spec.env or ():
        if "valueFrom" not in entry:
            given[entry["name"]] = _expanded(entry.get("value") or "", given)
    return given


def _expanded(text: str, known: dict[str, str]) -> str:
    """`$$` is `$`, and an unknown `$(NAME)` stays."""
    return REWRITTEN.sub(lambda found: "$" if found[1] is None else known.get(found[1], found[0]), text)


def ignored_fields(spec: JobSpec) -> list[str]:
    written = spec.model_dump(by_alias=True, exclude_none=True, include=spec.model_fields_set)
    return [
        *(name for name in _CONTAINER_ONLY if name in written),
        *(name for name in GATES if written.get(name)),
        *(f"env[{entry['name']}].valueFrom" for entry in spec.env or () if "valueFrom" in entry),
        *(f"pod.spec.{name}" for name in spec.pod.spec),
        *(["pod.metadata"] if spec.pod.metadata.labels or spec.pod.metadata.annotations else []),
    ]
