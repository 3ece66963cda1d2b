"""Builds the template of an alert's delivery."""

import json
from collections.abc import Sequence

from shelljob_sidecar.protocol import layout

from ..api import delivery
from ..api.alert import Event
from ..api.alert_spec import AlertSpec
from ..api.base import Json
from ..core.alerts.events import with_log_lines
from ..core.parents.alert import TOTAL_TIMEOUT_SECONDS

EVENTS_FILE = "shelljob-events.json"
# A delivery that cannot start says why soon, and the alert tries again.
_DEFAULTS = {"totalTimeout": f"{TOTAL_TIMEOUT_SECONDS}s", "startTimeout": "30s", "graceTimeout": "5s"}
# A quota may demand them.
_RESOURCES = {"requests": {"cpu": "100m", "memory": "96Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}


def template(alert: Json, spec: AlertSpec, events: Sequence[Event], operator_image: str) -> Json:
    """From the stored template, so that the job's spec is as the user wrote it."""
    given: Json = alert["spec"].get("jobTemplate", {})
    job = _DEFAULTS | given.get("spec", {})
    env: list[Json] = [{"name": delivery.EVENTS_VARIABLE, "value": f"{layout.STATE}/{layout.FILES}/{EVENTS_FILE}"}]
    if spec.urls_from:
        secret = spec.urls_from.secret_key_ref
        job = {"image": operator_image, "command": [delivery.COMMAND], "resources": _RESOURCES} | job
        env += [
            # Optional, so that the pod starts and can say at once what is missing.
            {"name": delivery.URLS_VARIABLE, "valueFrom": {"secretKeyRef": secret.stored() | {"optional": True}}},
            {"name": delivery.SOURCE_VARIABLE, "value": f"the key {secret.key} of the Secret {secret.name}"},
        ]
    job["env"] = [*job.get("env", []), *env]
    job["files"] = job.get("files", {}) | {EVENTS_FILE: _document(alert["metadata"], spec, events)}
    return given | {"spec": job}


def _document(metadata: Json, spec: AlertSpec, events: Sequence[Event]) -> str:
    namespace = metadata["namespace"]
    entries = [
        with_log_lines(event, spec.log_lines).stored() | {"command": f"{_command(event)} -n {namespace}"}
        for event in events
    ]
    return json.dumps({"alert": metadata["name"], "namespace": namespace, "events": entries}, ensure_ascii=False)


def _command(event: Event) -> str:
    """The one that shows more."""
    if event.job or event.parent:
        return f"shelljob describe {event.job or event.parent}"
    if event.event == "Test":
        return "kubectl describe shellalerts"
    return "shelljob history --failed" if event.event in ("Failed", "Missed") else "shelljob history"
