"""Holds what all steps of a conversion share: the user's choices, the notes, and the error for a refusal."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Self

import click

from ...api.values import Json

# The value of --entrypoint, `[[NAMESPACE/]JOB=]COMMAND`, such as `prod/backup=/bin/run --all`.
_ENTRYPOINT_OPTION = re.compile(r"(?:((?:[-a-z0-9]+/)?[a-z0-9][-a-z0-9.]*)=)?(.*)", re.DOTALL)


class CannotConvert(Exception):
    """The error that ends the conversion of one Job or CronJob at once. Its message tells the user what to do."""


@dataclass(frozen=True)
class Choices:
    """The options of `convert`, which apply to all the documents."""

    task: bool = False  # make ShellTasks of Jobs
    # The words of each --entrypoint, by the job that it names. The key None is for all other jobs.
    entrypoints: dict[str | None, list[str]] = field(default_factory=dict)
    containers: tuple[str, ...] = ()  # names of the containers that do the work, in pods that have several
    operator_image: str | None = None
    kept: frozenset[str] = frozenset()  # the Jobs and CronJobs to leave as they are, as NAME or NAMESPACE/NAME

    @classmethod
    def from_options(
        cls,
        task: bool,
        entrypoints: tuple[str, ...],
        containers: tuple[str, ...],
        operator_image: str | None,
        kept: tuple[str, ...] = (),
    ) -> Self:
        """Builds the options of `convert` from the values that click passes, and parses each --entrypoint."""
        return cls(task, dict(map(_parse_entrypoint, entrypoints)), containers, operator_image, frozenset(kept))


def _parse_entrypoint(option: str) -> tuple[str | None, list[str]]:
    """Splits an --entrypoint value, `[JOB=]COMMAND`, into the job's name (or None) and the words of the command.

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
    """The state of converting one Job or CronJob: the options, the new manifests, and the notes and errors so far."""

    original: Json  # as it was read, and not yet checked
    choices: Choices
    manifests: list[Json] | None = None  # what replaces the original, or None if the original passes through
    container: str = ""  # the name of the original's main container
    refusals: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    # The image for which an --entrypoint was used, by that option's key in `Choices.entrypoints`.
    entrypoint_images: dict[str | None, str] = field(default_factory=dict)

    @property
    def _metadata(self) -> Json:
        """Returns the metadata of the object being converted, or {} if that is missing or is not a mapping."""
        return metadata if isinstance(metadata := self.original.get("metadata"), dict) else {}

    @property
    def name(self) -> str:
        """Returns the name of the object being converted, or else the stem of its `generateName`, or else ""."""
        return str(self._metadata.get("name") or str(self._metadata.get("generateName") or "").rstrip("-."))

    @property
    def subject(self) -> str:
        """Returns the kind and name by which a note refers to the object being converted, such as `CronJob backup`."""
        return f"{self.original['kind']} {self.name}".strip()

    def option_names(self) -> list[str]:
        """Returns the names by which --entrypoint and --keep may refer to this object, the most exact name first."""
        return [f"{self._metadata.get('namespace') or 'default'}/{self.name}", self.name]

    def refuse(self, text: str) -> None:
        """Adds a reason why the Job or CronJob cannot be converted. The conversion goes on, to find other reasons."""
        self.refusals.append(text)

    def note(self, text: str) -> None:
        """Adds a note for the user on a difference between the Job or CronJob and the object that replaces it."""
        self.notes.append(text)

    def advise(self, text: str) -> None:
        """Adds a note on something that the conversion does not change. Such notes are printed last."""
        self.advice.append(text)


def without_empty(**fields: object) -> Json:
    """Returns the keyword arguments as a dict, without those that are None, an empty list or an empty dict."""
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}
