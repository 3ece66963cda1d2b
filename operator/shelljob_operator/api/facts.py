"""Answers questions about a stored object's plain JSON, such as whether a job has finished, each in one place.

The operator's watch listeners, and commands such as `shelljob cancel`, cannot afford the time to build the pydantic
models, so nothing here imports pydantic. The models call the same functions.

The inputs of a decision, such as `JobFacts`, are not here: they are defined beside each decision in `core`.
"""

from collections.abc import Mapping

from . import metadata_values, names
from .values import Json, time_of


def is_finished(job: Json) -> bool:
    """Returns whether the job has its result and its end hook is over."""
    return "finishTime" in job.get("status", {})


def finish_time(job: Json) -> float | None:
    """Returns the time at which the job finished, in Unix seconds, or None if it has not."""
    return time_of(job["status"]["finishTime"]) if is_finished(job) else None


def is_restored_copy(uid: str, annotations: Mapping[str, str]) -> bool:
    """Returns whether an object was restored from a backup, or applied from the output of `kubectl get`.

    The operator writes each object's UID into an annotation. A copy keeps that annotation and gets a new UID.
    """
    return annotations.get(names.UID_ANNOTATION, uid) != uid


def is_group(job: Json) -> bool:
    """Returns whether the job has `forEach`, and so makes a job for each of its items."""
    return "forEach" in job.get("spec", {})


def item_reference(body: Json) -> metadata_values.ItemReference | None:
    """Returns the group and the index of an item's job or pod, or None for any other job or pod."""
    labels = body["metadata"].get("labels", {})
    if names.GROUP_UID_LABEL not in labels:
        return None
    return metadata_values.parse_item_reference(labels, body["metadata"].get("annotations", {}))


def has_observed_spec(body: Json) -> bool:
    """Returns whether the object's status was written for the spec that the object has now."""
    return bool(body.get("status", {}).get("observedGeneration") == body["metadata"]["generation"])


def dependency_key(job_name: str | None, task_name: str | None) -> str:
    """Returns `job/NAME` or `task/NAME`, which identifies an entry of `spec.after` or `status.after`."""
    return f"job/{job_name}" if job_name else f"task/{task_name}"


def dependency_key_of(entry: Json) -> str:
    """Returns `job/NAME` or `task/NAME` for an entry of `spec.after` or `status.after`."""
    return dependency_key(entry.get("jobName"), entry.get("taskName"))


def dependency_results(job: Json) -> dict[str, str]:
    """Returns the results that a job has recorded of the jobs and tasks in its `spec.after`, by `KIND/NAME`."""
    records = job.get("status", {}).get("after", ())
    return {dependency_key_of(record): record["result"] for record in records if "result" in record}


def is_dependency_met(wanted: str, result: str | None) -> bool:
    """Returns whether a dependency's recorded `result` is the one that its entry in `spec.after` asks for."""
    return result is not None and wanted in (result, "Any")


def is_dependency_pending(key: str, result: str | None, *, job_has_started: bool) -> bool:
    """Returns whether a job must still watch the dependency with this key, given the `result` recorded so far.

    A job's result is final. A task may get a new revision, so it stays pending until the waiting job has started.
    """
    return result is None or (key.startswith("task/") and not job_has_started)
