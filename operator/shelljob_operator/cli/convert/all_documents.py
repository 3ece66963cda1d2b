"""Converts the Jobs and CronJobs among the given documents, and prints the results with the other documents.

If any Job or CronJob cannot be converted, only the problems are printed, and no result.
"""

import json
from collections import defaultdict
from typing import Any, NamedTuple

import click
from pydantic import ValidationError

from ...api.base import validation_message
from ...api.values import Json
from ..output.terminal import CommandError, say
from ..parsing.documents import Document
from . import originals, sources
from .conversion import CannotConvert, Choices, Conversion
from .dependents import Replaced
from .remarks import Remarks, first_few
from .stream import as_stream
from .workloads import convert_cron_job, convert_job


class Output(NamedTuple):
    """What `convert` prints: YAML on standard output, and notes on standard error."""

    text: str
    notes: list[str]


def print_converted(documents: list[Document], choices: Choices, kustomizations: dict[str, list[Any]]) -> None:
    """Converts the documents, and prints the results on standard output and the notes on standard error."""
    output = convert_all(documents, choices, kustomizations)
    click.echo(output.text.encode(), nl=False)
    for note in output.notes:
        say(note, "yellow")


def convert_all(documents: list[Document], choices: Choices, kustomizations: dict[str, list[Any]]) -> Output:
    """Returns all documents with their Jobs and CronJobs converted, and the notes for the user.

    If there is any problem, it prints all problems but the last, and raises the last as a CommandError.
    """
    by_document = [[Conversion(body, choices) for body in document.objects.values()] for document in documents]
    conversions = [conversion for some in by_document for conversion in some]
    cron_jobs = {one.name for one in conversions if one.original["kind"] == "CronJob" and _is_to_be_converted(one)}
    for document, of_document in zip(documents, by_document, strict=True):
        for conversion in of_document:
            _convert_or_record_refusal(conversion, document, cron_jobs)
    if problems := _problems(conversions, choices):
        for problem in problems[:-1]:
            say(problem, "red")
        raise CommandError(problems[-1])
    return Output(as_stream(documents, by_document), _notes(conversions, kustomizations))


def _is_job_or_cron_job(body: Json) -> bool:
    """Returns whether an object is meant as Kubernetes' own Job or CronJob, even if its kind is misspelt.

    Other API groups also have kinds named Job or CronJob. A group with no dot counts as Kubernetes' own, because Job
    was in the group `extensions` before it moved to `batch`.
    """
    group = str(body.get("apiVersion")).partition("/")[0]
    return group == "batch" or (body["kind"] in ("Job", "CronJob") and "." not in group)


def _is_to_be_converted(conversion: Conversion) -> bool:
    """Returns whether an object is a Job or CronJob that --keep does not name."""
    return _is_job_or_cron_job(conversion.original) and conversion.choices.kept.isdisjoint(conversion.option_names())


def _convert_or_record_refusal(conversion: Conversion, document: Document, cron_jobs: set[str]) -> None:
    """Converts one object, and stores in `conversion` the new manifests or the reasons why that is not possible.

    An object that is not a Job or CronJob, or that --keep names, is left as it is.
    """
    if not _is_to_be_converted(conversion):
        if document.repeated_key:
            conversion.advise(document.repeated_key)
        return
    if document.repeated_key:
        conversion.refuse(f"{document.repeated_key}. Remove one of the two")
    try:
        conversion.manifests = _convert_object(conversion, cron_jobs)
    except CannotConvert as refusal:
        conversion.refuse(str(refusal))


def _convert_object(conversion: Conversion, cron_jobs: set[str]) -> list[Json] | None:
    """Returns the manifests that replace one Job or CronJob, or None if it stays as it is.

    The list is empty for a Job that belongs to one of the converted `cron_jobs`, so that Job is not printed.
    """
    original = conversion.original
    if sources.HELM_ACTION.search(json.dumps(original, default=str, skipkeys=True)):
        raise CannotConvert(f"it is {sources.RENDER_FIRST}")
    if original["kind"] not in ("Job", "CronJob"):
        raise CannotConvert("kind must be Job or CronJob")
    if not conversion.name:
        raise CannotConvert("metadata.name is missing")
    try:
        if original["kind"] == "CronJob":
            return convert_cron_job(originals.CronJob.model_validate(original), conversion)
        job = originals.Job.model_validate(original)
    except ValidationError as error:
        raise CannotConvert(validation_message(error, "")) from error
    owners = job.metadata.owner_references
    if any(owner.get("kind") == "CronJob" and str(owner.get("name")) in cron_jobs for owner in owners):
        conversion.note("left out, as it is a run of a CronJob that is converted too")
        return []
    if _runs_shelljob(job):
        conversion.note("left as it is, as it runs `shelljob run` already")
        return None
    return convert_job(job, conversion)


def _runs_shelljob(job: originals.Job) -> bool:
    """Returns whether a Job's command is `shelljob run`, as it is in a Helm hook that was converted before."""
    command = getattr(job.spec.template.spec.containers[0], "command", None)
    return isinstance(command, list) and command[:2] == ["shelljob", "run"]


def _problems(conversions: list[Conversion], choices: Choices) -> list[str]:
    """Returns the error messages: why each refused object cannot be converted, and what is wrong with the options."""
    refusals = Remarks(name_all=True)
    images: dict[str | None, set[str]] = defaultdict(set)  # the images for which each --entrypoint was used
    for conversion in conversions:
        refusals.add(conversion.subject, *conversion.refusals)
        for key, image in conversion.entrypoint_images.items():
            images[key].add(image)
    problems = refusals.lines()
    problems += [
        f"one --entrypoint cannot serve several images ({first_few(sorted(served))}). "
        "Give each as --entrypoint JOB=COMMAND, or NAMESPACE/JOB=COMMAND"
        for served in images.values()
        if len(served) > 1
    ]
    known = {name for one in conversions if _is_job_or_cron_job(one.original) for name in one.option_names()}
    for option, given in (("--entrypoint", set(filter(None, choices.entrypoints))), ("--keep", choices.kept)):
        if unknown := sorted(given - known):
            problems.append(f"{option}: no Job or CronJob here is named {first_few(unknown)}")
    if refusals.subjects and any(one.manifests and not one.refusals for one in conversions):
        problems.append(
            "nothing is converted. To leave a Job or CronJob as it is and convert the rest, add --keep NAME"
        )
    return problems


def _notes(conversions: list[Conversion], kustomizations: dict[str, list[Any]]) -> list[str]:
    """Returns the notes: first what will stop working, then what changes in the converted objects, and then advice."""
    # A Helm hook becomes several manifests, and among them is still a Job of the same name.
    gone = [one for one in conversions if one.manifests is not None and len(one.manifests) <= 1]
    replaced = Replaced({f"{one.original['kind'].lower()}/{one.name}" for one in gone})
    dependents, changes, advice = Remarks(name_all=True), Remarks(), Remarks()
    for conversion in conversions:
        for manifest in [conversion.original] if conversion.manifests is None else conversion.manifests:
            dependents.add(conversion.subject, *replaced.notes_on(manifest))
        changes.add(conversion.subject, *conversion.notes)
        advice.add(conversion.subject, *conversion.advice)
    for path, contents in kustomizations.items():
        dependents.add(path, *replaced.notes_on_patches(contents))
    notes = dependents.lines() + changes.lines() + advice.lines()
    if not any(_is_job_or_cron_job(one.original) for one in conversions):
        notes.append("there is no Job or CronJob to convert")
    return notes
