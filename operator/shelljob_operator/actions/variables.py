"""Puts a person's values into a job's `env` and `args`, with `$` escaped so that Kubernetes expands no `$(NAME)`.

This module stands apart from `trigger` so that `run --local` and `convert` can use it without loading asyncio.
"""

from ..api.values import Json, escape_dollars


def env_with_values(env: list[Json], values: dict[str, str]) -> list[Json]:
    """Returns a container's `env` list with the given variables set.

    A value replaces the entry of its name in place, since later entries may refer to it. New names go at the end.
    """
    given = {name: {"name": name, "value": escape_dollars(value)} for name, value in values.items()}
    present = {entry.get("name") for entry in env}
    added = [entry for name, entry in given.items() if name not in present]
    return [given.get(str(entry.get("name")), entry) for entry in env] + added
