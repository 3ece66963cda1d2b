"""A job's inputs: the outputs that earlier jobs hand on to it, and the annotation that carries them.

The command line uses this file too, so nothing here imports pydantic.
"""

import json
from collections.abc import Iterable, Mapping

from shelljob_sidecar.protocol import outputs

from . import names
from .values import Json, time_of

# The value of each input, by name. None marks a lost output: one that the earlier job wrote, but that did not fit in
# its status. The name `outputs.ANY_NAME` means that further outputs were lost, whose names are not known.
Inputs = dict[str, str | None]
KEPT_SUCCESSES = 10  # the length of a schedule's `status.successes`
_LONGEST_ANNOTATION = 64 * 1024


def from_outputs(kept: Mapping[str, str] | None, lost: Iterable[str] | None) -> Inputs:
    """Returns a job's outputs as inputs for a later job: the values in `kept`, and None for each name in `lost`."""
    return {**dict.fromkeys(lost or ()), **(kept or {})}


def merge(older: Inputs, newer: Inputs) -> Inputs:
    """Merges the inputs that a job gets from two earlier jobs. Where both have a name, the newer value wins.

    If the newer set has lost outputs whose names are not known, the older set is dropped, because any of its values
    might be mistaken for a lost one.
    """
    return dict(newer) if outputs.ANY_NAME in newer else older | newer


def from_annotations(annotations: Mapping[str, str]) -> Inputs:
    """Returns the inputs in a job's inputs annotation. Whatever is malformed or oversized is left out."""
    text = annotations.get(names.INPUTS_ANNOTATION, "")
    try:
        found = json.loads(text) if 0 < len(text) <= _LONGEST_ANNOTATION else None
    except (ValueError, RecursionError):
        return {}
    if not isinstance(found, dict):
        return {}
    return {
        # JSON can spell lone surrogates, and UTF-8 cannot.
        name: None if value is None else value.encode(errors="replace").decode()
        for name, value in found.items()
        if _is_valid_input(name, value)
    }


def _is_valid_input(name: str, value: object) -> bool:
    """Returns whether an entry of the inputs annotation is a named value, or marks a lost output."""
    if (name, value) == (outputs.ANY_NAME, None):
        return True
    return outputs.is_valid_name(name) and isinstance(value, str | None)


def to_annotation(inputs: Inputs) -> dict[str, str]:
    """Returns the annotation that hands these inputs to a job, as a dict that is empty if there are no inputs."""
    return {names.INPUTS_ANNOTATION: json.dumps(inputs, ensure_ascii=False)} if inputs else {}


def last_success(schedule: Json, scheduled_time: float | None = None) -> Json | None:
    """Returns the entry of a schedule's `status.successes` for `scheduled_time`, or None if it has no such entry.

    If no time is given, the entry with the latest scheduled time is returned. An entry holds that run's outputs.
    """

    def time_of_run(success: Json) -> float:
        return time_of(success["scheduledTime"])

    successes = sorted(schedule.get("status", {}).get("successes", ()), key=time_of_run)
    wanted = [success for success in successes if scheduled_time in (None, int(time_of_run(success)))]
    return wanted[-1] if wanted else None
