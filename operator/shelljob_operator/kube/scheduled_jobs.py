"""Builds the ShellJob for a schedule's run."""

from ..api import names
from ..api.base import Json, time_text
from ..api.schedule import Run
from .resources import JOBS, SCHEDULES, owner_reference


def build(schedule: Json, run: Run) -> Json:
    """From the stored template, not the model, so that the job's spec is as the user wrote it."""
    metadata, template = schedule["metadata"], schedule["spec"]["jobTemplate"]
    given = template.get("metadata", {})
    annotations = {
        **given.get("annotations", {}),
        names.SCHEDULE_ANNOTATION: metadata["name"],
        names.SCHEDULED_TIME_ANNOTATION: time_text(run.scheduled_time, "seconds"),
    }
    if run.request is not None:
        annotations[names.RUN_NOW_ANNOTATION] = run.request
    return {
        "apiVersion": JOBS.api_version,
        "kind": JOBS.kind,
        "metadata": {
            "name": run.name,
            "namespace": metadata["namespace"],
            "labels": {
                **given.get("labels", {}),
                names.SCHEDULE_LABEL: names.label_value(metadata["name"]),
                names.TRIGGER_LABEL: run.trigger,
            },
            "annotations": annotations,
            "finalizers": [names.SCHEDULE_FINALIZER],
            "ownerReferences": [owner_reference(SCHEDULES, schedule)],
        },
        "spec": template["spec"] | ({} if run.run_type is None else {"runType": run.run_type}),
    }
