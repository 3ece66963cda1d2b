"""What one run hands on to another. The command line reads this too, so it needs no model."""

import json
from collections.abc import Iterable, Mapping

from shelljob_sidecar.protocol import outputs

from . import names
from .values import Json, time_of

Inputs = dict[str, str | None]  # None for an output that was written and lost
KEPT_SUCCESSES = 10
_LONGEST_ANNOTATION = 64 * 1024


def of(kept: Mapping[str, str] | None, lost: Iterable[str] | None) -> Inputs:
    """Returns the inputs that these outputs make."""
    return {**dict.fromkeys(lost or ()), **(kept or {})}


def laid_over(older: Inputs, newer: Inputs) -> Inputs:
    """If it is not known which of the newer were lost, any older value might stand in for one."""
    return dict(newer) if outputs.ANY_NAME in newer else older | newer


def read(annotations: Mapping[str, str]) -> Inputs:
    text = annotations.get(names.INPUTS_ANNOTATION, "")
    try:
        found = json.loads(text) if 0 < len(text) <= _LONGEST_ANNOTATION else None
    except (ValueError, RecursionError):
        return {}
    return {
        name: value and value.encode(errors="replace").decode()
        for name, value in (found.items() if isinstance(found, dict) else ())
        if (outputs.is_name(name) and isinstance(value, str | None)) or (name, value) == (outputs.ANY_NAME, None)
    }


def annotation(inputs: Inputs) -> dict[str, str]:
    return {names.INPUTS_ANNOTATION: json.dumps(inputs, ensure_ascii=False)} if inputs else {}


def last_success(schedule: Json, scheduled_time: float | None = None) -> Json | None:
    """Returns the entry of a schedule's `status.successes` for that time, or else the one for its latest time."""
    successes = sorted(schedule.get("status", {}).get("successes", ()), key=lambda one: time_of(one["scheduledTime"]))
    wanted = [one for one in successes if scheduled_time in (None, int(time_of(one["scheduledTime"])))]
    return wanted[-1] if wanted else None
