"""Converts all the given documents, and prints either every result or the problems that stand in the way."""

import json
import re
from collections import defaultdict

import click
from pydantic import ValidationError

from ...api import names
from ...api.base import validation_message
from ...api.values import Json
from ..output.terminal import CommandError, say
from . import originals, sources
from .conversion import CannotConvert, Choices, Conversion
from .workloads import convert_cron_job, convert_job
from .yaml_writer import as_yaml

_MOST_NAMED = 3  # how many objects or images one message names
_REFERENCE_TO_A_JOB = re.compile(r"\bjob-name\b|\b(?:cron)?jobs?(?:\.batch)?/[a-z0-9][-a-z0-9]*")
_GENERAL_NOTE = (
    "unlike a Job: a stop signals every process by default; a pod that is unable to start fails after 10m "
    f"(startTimeout); the container is named {names.CONTAINER}, and the label job-name is {names.JOB_LABEL}"
)


class Remarks:
    """A collection of notes or refusals, which keeps each text once, with the objects that it is about."""

    def __init__(self) -> None:
        self.subjects: dict[str, list[str]] = defaultdict(list)

    def add(self, document: Json, *texts: str) -> None:
        """Records that each of the texts applies to this document."""
        for text in texts:
            self.subjects[text].append(f"{document['kind']} {_name(document)}".strip())

    def lines(self) -> list[str]:
        """Returns a line for each text, which starts with the objects that the text is about."""
        return [f"{_listed(subjects)}: {text}" for text, subjects in self.subjects.items()]


def print_converted(documents: list[Json], choices: Choices) -> None:
    """Converts the documents, and prints the results on standard output and the notes on standard error."""
    converted, notes = convert_all(documents, choices)
    click.echo("---\n".join(map(as_yaml, converted)).encode(), nl=False)
    for note in notes:
        say(note, "yellow")


def convert_all(documents: list[Json], choices: Choices) -> tuple[list[Json], list[str]]:
    """Returns all documents with their Jobs and CronJobs converted, and the notes for the user.

    If there is any problem, it prints all problems but the last, and raises the last as a CommandError.
    """
    convertible = [document for document in documents if _is_job_or_cron_job(document)]
    cron_jobs = {_name(document) for document in convertible if document["kind"] == "CronJob"}
    workloads = {f"{document['kind'].lower()}/{_name(document)}" for document in convertible}
    results, notes, refusals = [], Remarks(), Remarks()
    images: dict[str | None, set[str]] = defaultdict(set)  # the images for which each --entrypoint was used
    unused_entrypoints = choices.entrypoints.keys() - {None}
    for document in documents:
        if not _is_job_or_cron_job(document):
            results.append(document)
            notes.add(document, *_notes_on_stale_references(document, workloads))
            continue
        conversion = Conversion(_name(document), choices, _metadata(document).get("namespace"))
        unused_entrypoints -= set(conversion.entrypoint_keys())
        try:
            results += _convert_document(document, conversion, cron_jobs)
        except CannotConvert as refusal:
            refusals.add(document, str(refusal))
        notes.add(document, *conversion.notes)
        for key, image in conversion.entrypoint_images.items():
            images[key].add(image)
    problems = refusals.lines()
    problems += [
        f"one --entrypoint cannot serve several images ({_listed(sorted(served))}). "
        "Give each as --entrypoint JOB=COMMAND, or NAMESPACE/JOB=COMMAND"
        for served in images.values()
        if len(served) > 1
    ]
    if unused_entrypoints:
        unknown_jobs = _listed(sorted(map(str, unused_entrypoints)))
        problems.append(f"--entrypoint: no Job or CronJob here is named {unknown_jobs}")
    if problems:
        for problem in problems[:-1]:
            say(problem, "red")
        raise CommandError(problems[-1])
    return results, [*notes.lines(), _GENERAL_NOTE if convertible else "there is no Job or CronJob to convert"]


def _is_job_or_cron_job(document: Json) -> bool:
    """Returns whether a document is meant as Kubernetes' own Job or CronJob, even if its kind is misspelt.

    Other API groups have kinds of these names too. A group with no dot is Kubernetes' own: `extensions` had Job before
    `batch` did.
    """
    group = str(document.get("apiVersion")).partition("/")[0]
    return group == "batch" or (document["kind"] in ("Job", "CronJob") and "." not in group)


def _metadata(document: Json) -> Json:
    """Returns an unchecked document's metadata, or {} if that is missing or is no mapping."""
    return metadata if isinstance(metadata := document.get("metadata"), dict) else {}


def _name(document: Json) -> str:
    """Returns an unchecked document's name, or else the stem of its `generateName`, or else an empty string."""
    metadata = _metadata(document)
    return str(metadata.get("name") or str(metadata.get("generateName") or "").rstrip("-."))


def _convert_document(document: Json, conversion: Conversion, cron_jobs: set[str]) -> list[Json]:
    """Returns the manifests that replace one Job or CronJob, or raises CannotConvert.

    A Job that belongs to one of the converted `cron_jobs` is left out.
    """
    if sources.HELM_ACTION.search(_as_json(document)):
        raise CannotConvert(f"it is {sources.RENDER_FIRST}")
    if document["kind"] not in ("Job", "CronJob"):
        raise CannotConvert("kind must be Job or CronJob")
    if not conversion.name:
        raise CannotConvert("metadata.name is missing")
    try:
        if document["kind"] == "CronJob":
            return convert_cron_job(originals.CronJob.model_validate(document), conversion)
        job = originals.Job.model_validate(document)
    except ValidationError as error:
        raise CannotConvert(validation_message(error, "")) from error
    owners = job.metadata.owner_references
    if any(owner.get("kind") == "CronJob" and str(owner.get("name")) in cron_jobs for owner in owners):
        conversion.note("left out, as it is a run of a CronJob that is converted too")
        return []
    if _runs_shelljob(job):
        conversion.note("left as it is, as it runs `shelljob run` already")
        return [document]
    return convert_job(job, conversion)


def _runs_shelljob(job: originals.Job) -> bool:
    """Returns whether a Job's command is `shelljob run`, as it is in a Helm hook that was converted before."""
    command = getattr(job.spec.template.spec.containers[0], "command", None)
    return isinstance(command, list) and command[:2] == ["shelljob", "run"]


def _notes_on_stale_references(document: Json, workloads: set[str]) -> list[str]:
    """Returns a note if a document mentions a converted Job or CronJob, or the label `job-name`, which will be gone."""
    found = {re.sub(r"s?(\.batch)?/", "/", text) for text in _REFERENCE_TO_A_JOB.findall(_as_json(document))}
    if workloads and (stale := found & workloads | found & {"job-name"}):
        return [f"it mentions {', '.join(sorted(stale))}, which will be gone; it is passed on unchanged"]
    return []


def _as_json(document: Json) -> str:
    """Returns an unchecked document as JSON text, in which a pattern can be searched for."""
    return json.dumps(document, default=str, skipkeys=True)


def _listed(items: list[str]) -> str:
    """Returns the first few items joined by commas, and the number of the rest."""
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
