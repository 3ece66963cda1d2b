"""A job's inputs: what earlier jobs hand on to it, and the annotation that carries them.

The command line uses this file too, so nothing here imports pydantic.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from shelljob_sidecar.protocol import outputs

from . import names
from .values import Json, time_of

# The value of each input, by name. None marks a lost output: one that the earlier job wrote, but that did not fit in
# its status. The name `outputs.ANY_NAME` means that further outputs were lost, whose names are not known.
Inputs = dict[str, str | None]
KEPT_SUCCESSES = 10  # the length of a schedule's `status.successes`
# For all that one job hands on. Each waiting job and each follower keeps a copy in its status.
HANDED_ON_BYTES = 2 * outputs.LIMIT_BYTES
_LONGEST_ANNOTATION = 64 * 1024
_LOST_NAMES_ROOM = 1024  # the part of the annotation that is kept free for the names of lost inputs
_TO_UNDERSCORES = str.maketrans("-.", "__")


class HandedOn(NamedTuple):
    """What a job hands on to later jobs, in the form in which statuses keep it: its outputs and its own inputs."""

    values: dict[str, str] | None = None
    lost: list[str] | None = None
    inherited: list[str] | None = None  # the names in `values` and `lost` that were the job's inputs, and not outputs

    def part(self, *, inherited: bool) -> Inputs:
        """Returns only what the job had inherited, or only what it wrote itself."""
        inherited_names = set(self.inherited or ())
        everything = from_outputs(self.values, self.lost)
        return {name: value for name, value in everything.items() if (name in inherited_names) == inherited}


FORGOTTEN = HandedOn(lost=[outputs.ANY_NAME], inherited=[outputs.ANY_NAME])  # by a run that is too old to be on record


def variable_suffix(name: str) -> str:
    """Returns an input's name as it is spelt in its variable. Names with the same spelling are the same input."""
    return name.translate(_TO_UNDERSCORES)


def from_outputs(kept: Mapping[str, str] | None, lost: Iterable[str] | None) -> Inputs:
    """Returns a job's outputs as inputs for a later job: the values in `kept`, and None for each name in `lost`."""
    return {**dict.fromkeys(lost or ()), **(kept or {})}


def to_outputs(inputs: Inputs) -> tuple[dict[str, str] | None, list[str] | None]:
    """Returns inputs as a status keeps them: their values, and the names of the lost ones. Either is None if empty."""
    kept = {name: value for name, value in inputs.items() if value is not None}
    return kept or None, [name for name in inputs if name not in kept] or None


def merge(older: Inputs, newer: Inputs) -> Inputs:
    """Merges the inputs that a job gets from two earlier jobs. Where both have a name, the newer value wins.

    If the newer set has lost outputs whose names are not known, the older set is dropped, because any of its values
    might be mistaken for a lost one.
    """
    return dict(newer) if outputs.ANY_NAME in newer else override(older, newer)


def override(older: Inputs, newer: Inputs) -> Inputs:
    """Returns the newer inputs, after those of the older inputs whose variables the newer ones do not set."""
    taken = set(map(variable_suffix, newer))
    return {name: value for name, value in older.items() if variable_suffix(name) not in taken} | newer


def hand_on(own_inputs: Inputs, own_outputs: Inputs) -> HandedOn:
    """Returns what a job with these inputs and outputs hands on. Its inputs are lost where they do not fit."""
    inherited = {name: value for name, value in merge(own_inputs, own_outputs).items() if name not in own_outputs}
    room = HANDED_ON_BYTES - sum(_size_as_output(name, value or "") for name, value in own_outputs.items())
    inherited = _fit(inherited, room, _size_as_output)
    return HandedOn(*to_outputs(inherited | own_outputs), inherited=list(inherited) or None)


def _fit(inputs: Inputs, room: int, size_of: Callable[[str, str], int]) -> Inputs:
    """Returns the inputs with each value that does not fit in `room` marked as lost. Later entries get room first."""
    kept, lost = {}, []
    for name, value in reversed(inputs.items()):
        if value is not None and (size := size_of(name, value)) <= room:
            kept[name], room = value, room - size
        else:
            lost.append(name)
    return from_outputs(dict(reversed(kept.items())), outputs.names_that_fit(lost))


def _size_as_output(name: str, value: str) -> int:
    return len(outputs.render({name: value}).encode(errors="replace"))


def _size_in_annotation(name: str, value: str) -> int:
    return len(json.dumps({name: value}, ensure_ascii=False).encode(errors="replace"))


def from_annotations(annotations: Mapping[str, str]) -> Inputs:
    """Returns the inputs in a job's inputs annotation. Malformed ones are left out, and too many are all lost."""
    text = annotations.get(names.INPUTS_ANNOTATION, "")
    if len(text) > _LONGEST_ANNOTATION:
        return {outputs.ANY_NAME: None}
    try:
        found = json.loads(text) if text else None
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
    """Returns the annotation that hands these inputs to a job, as a dict that is empty if there are no inputs.

    The inputs that do not fit in the annotation are marked as lost.
    """
    fitting = _fit(inputs, _LONGEST_ANNOTATION - _LOST_NAMES_ROOM, _size_in_annotation)
    return {names.INPUTS_ANNOTATION: json.dumps(fitting, ensure_ascii=False)} if inputs else {}


def last_success(schedule: Json, scheduled_time: float | None = None) -> Json | None:
    """Returns the entry of a schedule's `status.successes` for `scheduled_time`, or None if it has no such entry.

    If no time is given, the entry with the latest scheduled time is returned. An entry holds what its run hands on.
    """

    def time_of_run(success: Json) -> float:
        return time_of(success["scheduledTime"])

    successes = sorted(schedule.get("status", {}).get("successes", ()), key=time_of_run)
    wanted = [success for success in successes if scheduled_time in (None, int(time_of_run(success)))]
    return wanted[-1] if wanted else None


def of_job(annotations: Mapping[str, str], handed_on: Sequence[HandedOn]) -> Inputs:
    """Returns a job's inputs, from its annotations and from what the entries of its `after` have handed on.

    The nearest value wins. What those entries wrote themselves is nearest, then comes the annotation, and last what
    those entries had inherited. A rerun's annotation repeats an earlier job's inputs, so it only fills the gaps.
    """
    given = from_annotations(annotations)
    found: Inputs = reduce(merge, (one.part(inherited=True) for one in handed_on), {})
    found = override(given, found) if names.RERUN_OF_ANNOTATION in annotations else merge(found, given)
    return reduce(merge, (one.part(inherited=False) for one in handed_on), found)
