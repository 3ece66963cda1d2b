"""The parts of a pod by which the supervisor is started, is told what to do, and reports."""

from typing import NamedTuple

from shelljob_sidecar.protocol import layout, packed_plan

from ..api import names
from ..api.base import Json
from ..api.job import ShellJob
from ..core.job.attempt import Start
from . import secrets

CONTROL_ANNOTATION = f"{names.GROUP}/{layout.CONTROL}"
VOLUMES = INBOX, STATE = ("shelljob-inbox", "shelljob-state")


class Supervision(NamedTuple):
    container: Json  # fields of the job's container
    volumes: list[Json]
    annotations: dict[str, str]


def of(job: ShellJob, start: Start) -> Supervision:
    spec = job.spec
    plan = start.plan._replace(secret_paths=secrets.paths(spec))
    command = [*spec.command, *spec.args] if spec.command and not start.finishing_try else None
    folder = [{"name": layout.FILES_VARIABLE, "value": f"{layout.STATE}/{layout.FILES}"}] if command else []
    packed = [{"name": name, "value": value} for name, value in packed_plan.pack(plan, start.programs).items()]
    mark = f"open('{layout.STATE}/{layout.RECLAIMED}', 'wb')"
    container = {
        "command": [layout.SUPERVISOR],
        "args": command,  # here, so that it is the kubelet that expands $(VAR)
        "lifecycle": {"preStop": {"exec": {"command": [layout.PYTHON, "-ISXutf8", "-c", mark]}}},
        "env": [*(spec.env or ()), *folder, *secrets.second_env(spec), *packed],
        "envFrom": [*(spec.env_from or ()), *secrets.second_env_from(spec)] or None,
        "volumeMounts": [
            {"name": INBOX, "mountPath": layout.INBOX, "readOnly": True},
            {"name": STATE, "mountPath": layout.STATE},
        ],
    }
    # A change to an annotation, unlike one to a variable, reaches a running pod.
    control = {"path": layout.CONTROL, "fieldRef": {"fieldPath": f"metadata.annotations['{CONTROL_ANNOTATION}']"}}
    volumes: list[Json] = [{"name": STATE, "emptyDir": {}}, {"name": INBOX, "downwardAPI": {"items": [control]}}]
    return Supervision(container, volumes, {CONTROL_ANNOTATION: start.control.dumps()})
