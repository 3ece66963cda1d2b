"""Builds the ShellJobs that schedules, tasks and alerts create from their job templates."""

from ..api import names
from ..api.values import Json, time_text, with_bounded_graces
from .resources import JOBS, SCHEDULES, Resource, owner_reference


def build_job(resource: Resource, parent_label: str, parent: Json, trigger: str, scheduled_time: float) -> Json:
    """Returns the manifest, without a name, of a job for one run of a schedule, task or alert (the `parent`).

    `resource` is the parent's kind, and `parent_label` is the key of the label, annotation and finalizer that tie a
    job to a parent of that kind. The spec comes from the stored template and not from the model, so that it stays as
    the user wrote it.
    """
    metadata, template = parent["metadata"], parent["spec"].get("jobTemplate", {})
    template_metadata = template.get("metadata", {})
    return {
        "apiVersion": JOBS.api_version,
        "kind": JOBS.kind,
        "metadata": {
            "namespace": metadata["namespace"],
            "labels": {
                **_without_our_keys(template_metadata.get("labels", {})),
                parent_label: names.label_value(metadata["name"]),
                names.TRIGGER_LABEL: trigger,
            },
            "annotations": {
                **_without_our_keys(template_metadata.get("annotations", {})),
                parent_label: metadata["name"],
                names.SCHEDULED_TIME_ANNOTATION: time_text(scheduled_time, "seconds"),
            },
            "finalizers": [parent_label, names.JOB_FINALIZER],
            "ownerReferences": [owner_reference(resource, parent)],
        },
        "spec": dict(with_bounded_graces(template.get("spec", {}))),
    }


def build_requested_job(schedule: Json, trigger: str, scheduled_time: float, run_type: int | None = None) -> Json:
    """Returns the manifest of a job that a person creates for a schedule: a manual run or a backfill.

    The job waits until the schedule gives it permission to start.
    """
    job = build_job(SCHEDULES, names.SCHEDULE_LABEL, schedule, trigger, scheduled_time)
    job["metadata"]["generateName"] = names.child_name(schedule["metadata"]["name"][:45], f"{trigger.lower()}-")
    job["metadata"]["annotations"][names.REQUESTED_ANNOTATION] = "true"
    if run_type is not None:
        job["spec"]["runType"] = run_type
    return job


def _without_our_keys(entries: dict[str, str]) -> dict[str, str]:
    """Returns labels or annotations without the keys of `shelljob.dev`.

    A template that was copied from a job still has that job's keys, which a new job must not inherit.
    """
    return {key: value for key, value in entries.items() if not key.startswith(f"{names.GROUP}/")}
