"""Finds the inputs that a job needs and does not have. Its script would take such an input for an empty one."""

import re

from shelljob_sidecar.protocol import outputs

from ...api.inputs import HANDED_ON_BYTES
from ...api.job import ShellJob
from ...api.job_status import JobStatus, Pinned
from .plans import INPUT_PREFIX, input_variable

_MOST_NAMED = 5  # keeps the message short
_WHY_LOST = (
    f"a run before it lost that output, or it is no longer on record; all of a job's outputs may take "
    f"{outputs.LIMIT_BYTES} bytes, and {HANDED_ON_BYTES} with the inputs that it hands on"
)


def describe(job: ShellJob, status: JobStatus) -> str | None:
    """Returns a message about the job's missing inputs, or None if it has all that it needs.

    An input is missing if `requiredInputs` names it and it has no value, or if the job's texts use it and it was lost.
    """
    inputs = job.inputs_with(status)
    given = {input_variable(name) for name, value in inputs.items() if value is not None}
    required = set(map(input_variable, job.spec.required_inputs))
    if None in inputs.values():
        needed = required | _mentioned_variables(job, status)
        are_lost_names_unknown = outputs.ANY_NAME in inputs
        if lost := (needed if are_lost_names_unknown else needed & set(map(input_variable, inputs))) - given:
            return _message(lost, _WHY_LOST)
    if absent := required - given:
        return _message(absent, "spec.requiredInputs asks for that, and no run before it has handed it on")
    return None


def _message(variables: set[str], why: str) -> str:
    return f"it has no {', '.join(sorted(variables)[:_MOST_NAMED])}: {why}"


def _mentioned_variables(job: ShellJob, status: JobStatus) -> set[str]:
    """Returns the `SHELLJOB_INPUT_*` names that occur in the job's scripts, command, arguments and files."""
    spec, pinned = job.spec, status.pinned or Pinned()
    files = spec.files | (pinned.files or {})
    items_script = spec.for_each.items_script if spec.for_each else None
    texts = [spec.script, pinned.script, items_script, *(spec.command or ()), *spec.args, *files.values()]
    return {name for text in filter(None, texts) for name in re.findall(rf"{INPUT_PREFIX}\w+", text)}
