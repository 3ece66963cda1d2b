"""Holds what all steps of a conversion share: the user's choices, the notes, and the error for a refusal."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Self

import click

from ...api.values import Json

# `[[NAMESPACE/]JOB=]COMMAND`
_ENTRYPOINT_OPTION = re.compile(r"(?:((?:[-a-z0-9]+/)?[a-z0-9][-a-z0-9.]*)=)?(.*)", re.DOTALL)


class CannotConvert(Exception):
    """A Job or CronJob cannot be converted without changing its meaning. The message says what to do."""


@dataclass(frozen=True)
class Choices:
    """The options of `convert`, which apply to all the documents."""

    task: bool = False  # make ShellTasks of Jobs
    # The words of each --entrypoint, by the job that it names. The key None is for all other jobs.
    entrypoints: dict[str | None, list[str]] = field(default_factory=dict)
    containers: tuple[str, ...] = ()  # names of the containers that do the work, in pods that have several
    operator_image: str | None = None

    @classmethod
    def from_options(
        cls, task: bool, entrypoints: tuple[str, ...], containers: tuple[str, ...], operator_image: str | None
    ) -> Self:
        """Returns the choices for the options as click passes them, with each --entrypoint parsed."""
        return cls(task, dict(map(_parse_entrypoint, entrypoints)), containers, operator_image)


def _parse_entrypoint(option: str) -> tuple[str | None, list[str]]:
    """Returns the job that an --entrypoint names, or None, and the words of its command.

    The command is either a JSON list, as `docker inspect` prints it, or words that are split as a shell would.
    """
    match = _ENTRYPOINT_OPTION.fullmatch(option)
    assert match
    job, text = match[1], match[2].strip()
    is_json = text.startswith("[") or text == "null"
    try:
        words = (json.loads(text) or []) if is_json else shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(f"{text!r}: {error}", param_hint="--entrypoint") from error
    if not all(isinstance(word, str) for word in words):
        raise click.BadParameter(f"{text!r} is not a list of strings", param_hint="--entrypoint")
    return job, words


@dataclass
class Conversion:
    """The state of converting one Job or CronJob: its name, the user's choices, and the notes so far."""

    name: str
    choices: Choices
    namespace: str | None = None
    notes: list[str] = field(default_factory=list)
    # The image for which an --entrypoint was used, by that option's key in `Choices.entrypoints`.
    entrypoint_images: dict[str | None, str] = field(default_factory=dict)

    def entrypoint_keys(self) -> list[str | None]:
        """Returns the keys under which `Choices.entrypoints` may have this job's entrypoint, the most exact first."""
        return [f"{self.namespace or 'default'}/{self.name}", self.name, None]

    def note(self, text: str) -> None:
        """Adds a note for the user, such as on a difference between the original and the result."""
        self.notes.append(text)


def without_empty(**fields: object) -> Json:
    """Returns the keyword arguments as a dict, without those that are None, an empty list or an empty dict."""
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}
