"""Parses the NAME=VALUE options: `-e` for variables, `-p` for parameters, and `--input` for a run's inputs."""

import os
from collections.abc import Sequence

from shelljob_sidecar.protocol import outputs

from ...api.inputs import Inputs
from ..output.terminal import CommandError


def parse_variables(entries: Sequence[str]) -> dict[str, str]:
    """Returns the variables given with `-e`. A name without a value takes its value from our own environment."""
    values = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals and name not in os.environ:
            raise CommandError(f"-e {name}: that variable is not set here; write -e {name}=VALUE")
        values[name] = value if equals else os.environ[name]
    return values


def parse_parameters(entries: Sequence[str]) -> dict[str, str]:
    """Returns the parameters given with `-p`. The schedule says which names and values are allowed."""
    values = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals:
            raise CommandError(f"-p {name}: write -p NAME=VALUE")
        if name in values:
            raise CommandError(f"-p {name}: it is given twice")
        values[name] = value
    return values


def parse_inputs(entries: Sequence[str]) -> Inputs:
    """Returns the inputs given with `--input`, which must keep to the rules for the names and size of outputs."""
    inputs: Inputs = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (equals and outputs.is_valid_name(name)):
            raise CommandError(f"--input {name}: write NAME=VALUE, with letters, digits, '_', '-' and '.' in the name")
        inputs[name] = value
    if sum(len(entry.encode(errors="replace")) for entry in entries) > outputs.LIMIT_BYTES:
        raise CommandError(f"--input: like outputs, all together may take {outputs.LIMIT_BYTES} bytes")
    return inputs
