"""Works out where each field of a Job or CronJob is after its conversion, so that its comments and quotes can follow.

A path into the result starts with the index of one of the manifests that replace the original.
"""

from typing import Any

from ...api.values import Json
from ..parsing.documents import FieldPath
from . import helm_hooks, references

# Each path in the original with its path in the result. The fields below a path move with it, unless they are listed.
Moves = dict[FieldPath, FieldPath]
# The moves of an object that is written as it was.
UNMOVED: Moves = {(): (0,)}

# Where fields go in a ShellJob's spec: from the Job's spec, from the pod's spec, and from the main container.
_FROM_JOB: Moves = {
    ("backoffLimit",): ("retry", "limit"),
    ("backoffLimitPerIndex",): ("retry", "limit"),
    ("completionMode",): ("forEach",),
    ("completions",): ("forEach", "count"),
    ("parallelism",): ("forEach", "parallelism"),
    ("maxFailedIndexes",): ("forEach", "maxFailures"),
    ("podFailurePolicy",): ("retry",),
    ("activeDeadlineSeconds",): ("totalTimeout",),
    ("ttlSecondsAfterFinished",): ("ttlAfterFinished",),
    ("template",): ("pod",),
}
_FROM_POD: Moves = {
    ("activeDeadlineSeconds",): ("timeout",),
    ("terminationGracePeriodSeconds",): ("graceTimeout",),
    ("serviceAccount",): ("pod", "spec", "serviceAccountName"),
    ("restartPolicy",): ("retry", "restartPolicy"),  # no such field exists, so its comments open `retry`
}
_FROM_CONTAINER: Moves = {
    (): ("image",),  # the comment beside a container that is written on one line
    ("lifecycle",): ("interrupt",),
    ("lifecycle", "preStop"): ("interrupt", "handler"),
    ("lifecycle", "stopSignal"): ("interrupt", "signal"),
}


def find_moves(original: Json, container_name: str, manifests: list[Json]) -> Moves:
    """Returns a map from the paths of fields in a Job or CronJob to their paths in the manifests that replace it.

    `container_name` is the name of the Job's main container.
    """
    converted: FieldPath = helm_hooks.INNER_MANIFEST_PATH if len(manifests) > 1 else (0,)
    has_template = value_at(manifests, converted)["kind"] != "ShellJob"
    spec = (*converted, "spec", "jobTemplate", "spec") if has_template else (*converted, "spec")
    job: FieldPath = ("spec", "jobTemplate", "spec") if original["kind"] == "CronJob" else ("spec",)
    pod = (*job, "template", "spec")
    containers = value_at(original, (*pod, "containers"))
    main = [one["name"] for one in containers].index(container_name)
    container = (*pod, "containers", main)

    moves: Moves = {(): (len(manifests) - 1,), job: spec}
    if original["kind"] == "CronJob":
        moves["spec", "startingDeadlineSeconds"] = (*converted, "spec", "startingDeadline")
    elif has_template:
        moves["spec", "suspend"] = (*converted, "spec", "suspend")
    from_container: Moves = {(name,): (name,) for name in containers[main]}
    from_container |= _FROM_CONTAINER | _program_moves(containers[main], value_at(manifests, spec))
    for parent, table in ((job, _FROM_JOB), (pod, _FROM_POD), (container, from_container)):
        moves |= {parent + old: spec + new for old, new in table.items()}
    if len(containers) == 1:
        moves[(*pod, "containers")] = (*spec, "containers")
    for index in range(main + 1, len(containers)):
        moves[(*pod, "containers", index)] = (*spec, "pod", "spec", "containers", index - 1)
    annotations = (*job, "template", "metadata", "annotations")
    for key in value_at(original, annotations) or {}:
        new_key = references.rename_in_annotation_key(key, container_name)
        moves[(*annotations, key)] = (*spec, "pod", "metadata", "annotations", new_key)
    return moves


def _program_moves(container: Json, spec: Json) -> Moves:
    """Returns a map from the paths of a container's `command` and `args` to their paths in a ShellJob's spec."""

    def word_paths(parent: Json) -> list[FieldPath]:
        return [(name, index) for name in ("command", "args") for index in range(len(parent.get(name) or []))]

    program = ("script",) if "script" in spec else ("command",)
    moves: Moves = dict.fromkeys([("command",), ("args",), *word_paths(container)], program)
    if "args" in spec:
        moves["args",] = ("args",)
    # The words match from the end, since an entrypoint adds words at the start and a script takes them from there.
    return moves | dict(zip(reversed(word_paths(container)), reversed(word_paths(spec)), strict=False))


def moved_path(path: FieldPath, moves: Moves) -> FieldPath:
    """Returns the path that a Job's or CronJob's field has after the conversion, if the field still exists then."""
    length = len(path)
    while path[:length] not in moves:
        length -= 1
    return moves[path[:length]] + path[length:]


def value_at(value: Any, path: FieldPath) -> Any:
    """Returns the value at a path, or None if there is none."""
    try:
        for step in path:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value
