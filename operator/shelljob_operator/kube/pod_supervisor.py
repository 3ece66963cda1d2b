"""Builds the parts of a job's pod that start the supervisor, and that carry its settings and stop requests."""

from typing import NamedTuple

from shelljob_sidecar.protocol import layout, packed_plan

from ..api import names
from ..api.job import ShellJob
from ..api.values import Json
from ..core.job.attempt import StartRequest
from . import pod_secrets

CONTROL_ANNOTATION = f"{names.GROUP}/{layout.CONTROL}"
INBOX_VOLUME = "shelljob-inbox"  # shows the control annotation to the supervisor as a file
STATE_VOLUME = "shelljob-state"  # the supervisor's writable folder


class SupervisorParts(NamedTuple):
    """The container fields, volumes and annotations that a pod needs in order to run the supervisor."""

    container_fields: Json  # of the job's container
    volumes: list[Json]
    annotations: dict[str, str]


def build_parts(job: ShellJob, start: StartRequest) -> SupervisorParts:
    """Returns what the pod needs to run the supervisor as the command of the job's container.

    The plan and the scripts travel in environment variables, and the control in an annotation. A `SHELLJOB_*` variable
    whose value only the pod knows, such as one from the downward API, belongs in the `env` that is built here.
    """
    spec = job.spec
    plan = start.plan._replace(secret_paths=pod_secrets.secret_paths(spec))
    runs_script_only = start.finishing_try or plan.lists_items
    command = [*spec.command, *spec.args] if spec.command and not runs_script_only else None
    files_env = [{"name": layout.FILES_VARIABLE, "value": f"{layout.STATE}/{layout.FILES}"}] if command else []
    plan_env = [{"name": name, "value": value} for name, value in packed_plan.pack(plan, start.programs).items()]
    shared_files = [{"configMapRef": {"name": start.files_config_map}}] if start.files_config_map else []
    # The kernel drops a signal that reaches PID 1 in its first milliseconds, so the preStop hook also leaves a file.
    mark_as_reclaimed = f"open('{layout.STATE}/{layout.RECLAIMED}', 'wb')"
    container_fields = {
        "command": [layout.SUPERVISOR],
        "args": command,  # the user's command is not in the plan, so that the kubelet expands $(VAR) in it
        "lifecycle": {"preStop": {"exec": {"command": [layout.PYTHON, "-ISXutf8", "-c", mark_as_reclaimed]}}},
        "env": [*(spec.env or ()), *files_env, *pod_secrets.env_copies(spec), *plan_env],
        "envFrom": [*(spec.env_from or ()), *pod_secrets.env_from_copies(spec), *shared_files] or None,
        "volumeMounts": [
            {"name": INBOX_VOLUME, "mountPath": layout.INBOX, "readOnly": True},
            {"name": STATE_VOLUME, "mountPath": layout.STATE},
        ],
    }
    # A change to an annotation, unlike a change to a variable, reaches a running pod.
    control_field = {"fieldPath": f"metadata.annotations['{CONTROL_ANNOTATION}']"}
    volumes: list[Json] = [
        {"name": STATE_VOLUME, "emptyDir": {}},
        {"name": INBOX_VOLUME, "downwardAPI": {"items": [{"path": layout.CONTROL, "fieldRef": control_field}]}},
    ]
    return SupervisorParts(container_fields, volumes, {CONTROL_ANNOTATION: start.control.dumps()})
