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


def is_debug(job: Json) -> bool:
    """Returns whether the job's pod is for a person's shell. A parent's run or an item cannot be labelled into one."""
    labels = job["metadata"].get("labels") or {}
    return names.DEBUG_LABEL in labels and names.TRIGGER_LABEL not in labels and names.GROUP_UID_LABEL not in labels


def item_reference(body: Json) -> metadata_values.ItemReference | None:
    """Returns the group and the index of an item's job or pod, or None for any other job or pod."""
    labels = body["metadata"].get("labels", {})
    if names.GROUP_UID_LABEL not in labels:
        return None
    return metadata_values.parse_item_reference(labels, body["metadata"].get("annotations", {}))


def has_observed_spec(body: Json) -> bool:
    """Returns whether the object's status was written for the spec that the object has now."""
    return bool(body.get("status", {}).get("observedGeneration") == body["metadata"]["generation"])


def followed_schedules(schedule: Json) -> list[str]:
    """Returns the name in the schedule's `spec.runAfter` as a list of one, or an empty list if it follows nothing."""
    run_after = schedule.get("spec", {}).get("runAfter")
    return [run_after["cronJobName"]] if run_after else []


def takes_dates_from(schedule: Json) -> str | None:
    """Returns the name of the schedule that a follower with no time zone of its own follows, and otherwise None.

    The API server fills in `timeZone: UTC`, so that counts as no zone.
    """
    has_own_zone = schedule.get("spec", {}).get("timeZone", "UTC") != "UTC"
    return None if has_own_zone else next(iter(followed_schedules(schedule)), None)


def runs_by_hand_only(spec: Json) -> bool:
    """Returns whether a schedule with this spec starts no runs by itself."""
    has_timing = any(name in spec for name in ("schedule", "delayAfterRun", "runAfter"))
    return not has_timing and spec.get("runAtStartup", "Never") == "Never"


def is_side_run(annotations: Mapping[str, str]) -> bool:
    """Returns whether a job's parameters keep it from standing in for its schedule's own runs."""
    return names.SIDE_RUN_ANNOTATION in annotations


def request_name(job: Json) -> str | None:
    """Returns the name of the ShellRequest that a job was made for, or None."""
    is_requested = names.REQUEST_ANNOTATION in job["metadata"].get("annotations", {})
    return names.owner_name(job, names.REQUEST_ANNOTATION) if is_requested else None


def is_answered(request: Json) -> bool:
    """Returns whether a request's metadata says that it has its answer. A restored copy has its original's label."""
    label = request["metadata"].get("labels", {}).get(names.ANSWERED_LABEL, "")
    return bool(label.partition(".")[0] == request["metadata"]["uid"])


def request_expiry(request: Json) -> int | None:
    """Returns the time at which an answered request is to be deleted, or None if it stays."""
    expiry = request["metadata"]["labels"][names.ANSWERED_LABEL].partition(".")[2]
    return int(expiry) if expiry.isdecimal() else None


def template_dependencies(parent: Json) -> list[Json]:
    """Returns the entries of `after` in the job template of a schedule or task."""
    return list(parent.get("spec", {}).get("jobTemplate", {}).get("spec", {}).get("after", ()))


def upstream_entries(schedule: Json) -> list[Json]:
    """Returns a schedule's `runAfter`, and the entries of its template's `after` that name a schedule."""
    entries = (schedule.get("spec", {}).get("runAfter") or {}, *template_dependencies(schedule))
    return [entry for entry in entries if "cronJobName" in entry]


def upstream_schedules(schedule: Json) -> list[str]:
    """Returns the names of the schedules that a schedule follows by `runAfter`, or that its jobs wait for."""
    return [entry["cronJobName"] for entry in upstream_entries(schedule)]


def dependency_key(job_name: str | None, task_name: str | None, cron_job_name: str | None = None) -> str:
    """Returns `job/NAME`, `task/NAME` or `schedule/NAME`, which identifies an entry of a job's `after`."""
    if cron_job_name:
        return f"schedule/{cron_job_name}"
    return f"job/{job_name}" if job_name else f"task/{task_name}"


def dependency_key_of(entry: Json) -> str:
    """Returns `job/NAME`, `task/NAME` or `schedule/NAME` for an entry of `spec.after` or `status.after`."""
    return dependency_key(entry.get("jobName"), entry.get("taskName"), entry.get("cronJobName"))


def dependency_results(job: Json) -> dict[str, str]:
    """Returns the results that a job has recorded for the entries of its `spec.after`, by `KIND/NAME`."""
    records = job.get("status", {}).get("after", ())
    return {dependency_key_of(record): record["result"] for record in records if "result" in record}


def is_dependency_met(wanted: str, result: str | None) -> bool:
    """Returns whether a dependency's recorded `result` is the one that its entry in `spec.after` asks for."""
    return result is not None and wanted in (result, "Any")


def is_dependency_pending(key: str, result: str | None, *, job_has_started: bool) -> bool:
    """Returns whether a job must still watch the dependency with this key, given the `result` recorded so far.

    A recorded result is final, except a task's: a task may get a new revision until the waiting job has started.
    """
    return result is None or (key.startswith("task/") and not job_has_started)
