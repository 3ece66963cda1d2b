"""A stored job, made into a new one."""

from typing import NamedTuple

from ..api import inputs, names
from ..api.values import Json

# The marks of whatever manages the original, which would prune the copy.
_NOT_INHERITED = (f"{names.GROUP}/", "kubectl.kubernetes.io/", "argocd.argoproj.io/", "app.kubernetes.io/instance")


class Lineage(NamedTuple):
    first: str  # the UID of the first run, which holds the family together when some of it has been deleted
    reruns: int


def lineage(job: Json) -> Lineage:
    first, _, count = job["metadata"].get("annotations", {}).get(names.RERUN_OF_ANNOTATION, "").partition(",")
    return Lineage(first, int(count[:9])) if count.isdecimal() else Lineage(job["metadata"]["uid"], 0)


def _inherited(entries: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if not key.startswith(_NOT_INHERITED)}


def copy_of(job: Json) -> Json:
    metadata, spec = job["metadata"], job["spec"] | {"cancel": False, "suspend": False}
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    if grace := annotations.get(names.GRACE_ANNOTATION):
        spec["graceTimeout"] = grace
    # The new name must not lose the old one's hooks.
    source = annotations.get(names.SCHEDULE_ANNOTATION) or annotations.get(names.TASK_ANNOTATION) or metadata["name"]
    spec["hooks"] = {"source": source} | (spec.get("hooks") or {})
    return {
        "apiVersion": names.API_VERSION,
        "kind": "ShellJob",
        "metadata": {
            "namespace": metadata.get("namespace"),
            "generateName": f"{metadata['name'][:50].rstrip('.-')}-",
            "labels": _inherited(labels),
            "annotations": _inherited(annotations),
        },
        "spec": spec,
    }


def as_rerun(new: Json, old: Json) -> Json:
    """Gives a new job the old one's family, time and inputs."""
    from ..api.job import ShellJob

    family, metadata = lineage(old), new["metadata"]
    metadata["annotations"][names.RERUN_OF_ANNOTATION] = f"{family.first},{family.reruns + 1}"
    for part, key in (("labels", names.BATCH_LABEL), ("annotations", names.SCHEDULED_TIME_ANNOTATION)):
        if value := old["metadata"].get(part, {}).get(key):
            metadata[part][key] = value
    loaded = ShellJob.load_outline(old)
    metadata["annotations"] |= inputs.annotation(loaded.inputs_with(loaded.status))
    # A job that it has waited for may be gone by now.
    met = {one.get("jobName"): one.get("result") for one in old.get("status", {}).get("after", ())}
    if after := new["spec"].get("after"):
        new["spec"]["after"] = [one for one in after if not _was_met(one, met.get(one.get("jobName", "")))]
    return new


def _was_met(dependency: Json, result: str | None) -> bool:
    return result is not None and dependency.get("result", "Succeeded") in (result, "Any")
