"""Does the work of `shelljob run --each`: creates one job for each item, and waits for them all."""

import asyncio
import secrets
import shlex
from collections.abc import Iterator

import click

from ...actions.writes import create_job
from ...api import names
from ...api.values import Json, escape_dollars
from ...kube.errors import ApiError
from ...kube.resources import JOBS
from ...views.jobs import lineage
from ...views.watch import RETRY_SECONDS
from ..output.terminal import CommandError, print_object, print_table, say
from ..session import Session
from ..watching.interrupts import Interrupts
from ..watching.selected_jobs import SelectedJobs
from .config_maps import give_hooks_to_job, uploading_config_maps
from .manifests import Workload

_PROGRESS_SECONDS = 5  # between lines of progress; the first comes after a second
_CREATE_TRIES = 30  # about half a minute, which lets an API server restart
_ITEM_WIDTH = 60  # how much of an item the table of failures shows
_STEM_LENGTH = 36  # leaves room in a job's name for the random suffix and the line number


class Batch:
    """The jobs of one `run --each`. They share a label, and a lock that limits how many of them run at a time."""

    def __init__(self, template: Json, items: dict[int, str], parallel: int) -> None:
        metadata = template["metadata"]
        self._stem = metadata.get("name") or metadata["generateName"].rstrip("-.")
        self._template = template
        self._parallel = parallel
        self.items = items  # by line number
        self.name = names.child_name(self._stem[:_STEM_LENGTH], secrets.token_hex(3))
        self.selector = f"{names.BATCH_LABEL}={self.name}"

    def manifests(self) -> Iterator[tuple[int, Json]]:
        """Yields each item's line number, and the manifest of a job that gets the item as its last argument.

        Each job is named after its line, so that a creation that got no answer can safely be repeated.
        """
        spec, digits = self._template["spec"], len(str(max(self.items)))
        metadata = {key: value for key, value in self._template["metadata"].items() if key != "generateName"}
        metadata["labels"] = (metadata.get("labels") or {}) | {names.BATCH_LABEL: self.name}
        shared_spec = spec | {"locks": [*(spec.get("locks") or ()), {"name": self.name, "limit": self._parallel}]}
        if hooks := spec.get("hooks"):
            shared_spec["hooks"] = {"source": self._stem} | hooks
        for line, item in self.items.items():
            args = [*(spec.get("args") or ()), escape_dollars(item) if spec.get("command") else item]
            name = f"{self.name}-{line:0{digits}}"
            yield line, self._template | {"metadata": metadata | {"name": name}, "spec": shared_spec | {"args": args}}


async def run_batch(session: Session, workload: Workload, batch: Batch, output_format: str | None, detach: bool) -> int:
    """Creates the jobs of `run --each`, waits for their results unless `detach` is set, and returns the exit code."""
    created_items: dict[str, str] = {}  # by the UID of the item's job
    with Interrupts(session) as interrupts:
        async with (
            uploading_config_maps(session, workload) as hooks,  # first, as it may change the session's namespace
            SelectedJobs(session, batch.selector, keep_whole=output_format in ("json", "yaml")) as jobs,
        ):
            if not session.dry_run:
                say(f"creating {len(batch.items)} jobs in namespace {session.namespace}, labelled {batch.selector}")
            progress = asyncio.create_task(_keep_printing_progress(jobs, len(batch.items)))
            for line, manifest in batch.manifests():
                try:
                    job = None if interrupts.count else await _create_with_retries(session, manifest, interrupts)
                except ApiError as error:
                    if not created_items:
                        raise
                    job = None
                    say(session.explain(error), "red")
                if job is None:
                    say(f"no job was made for line {line} and the lines after it", "red")
                    break
                hooks.last_job = job
                created_items[lineage(job).original_uid] = batch.items[line]
                jobs.add(job)
                if detach or session.dry_run:
                    session.print_outcome(job, output_format, "created")
            await give_hooks_to_job(session, hooks)
            all_created = len(created_items) == len(batch.items)
            if session.dry_run or (detach and not interrupts.count):
                return 0 if all_created else CommandError.exit_code
            interrupts.cancel_on_interrupt(lambda: jobs.jobs(jobs.unfinished))
            await jobs.until(lambda: not jobs.unfinished)
            progress.cancel()
    any_failed = _print_results(session, batch, jobs, created_items, output_format)
    if all_created:
        return int(any_failed)
    return 1 if interrupts.count else CommandError.exit_code


async def _create_with_retries(session: Session, manifest: Json, interrupts: Interrupts) -> Json:
    """Creates a job and returns it as stored. A transient error is retried for 30 s, or until a second Ctrl-C."""
    for try_number in range(1, _CREATE_TRIES + 1):
        try:
            return await create_job(session.client, manifest, dry_run=session.dry_run)
        except ApiError as error:
            if error.reason == "AlreadyExists" and try_number > 1:  # an earlier try got through without an answer
                break
            may_retry = error.transient or error.reason == "Conflict"  # a conflict is a race for a quota's count
            if not may_retry or try_number == _CREATE_TRIES or interrupts.count > 1:
                raise
            await asyncio.sleep(RETRY_SECONDS)
    return await session.read(JOBS, manifest["metadata"]["name"])


def _progress_text(jobs: SelectedJobs, total: int) -> str:
    """Returns a line that says how many of a batch's jobs have finished, and how many are in each phase."""
    phases = ", ".join(f"{count} {phase}" for phase, count in sorted(jobs.count_by_phase().items()))
    return f"{len(jobs.latest) - len(jobs.unfinished)} of {total} finished: {phases}"


async def _keep_printing_progress(jobs: SelectedJobs, total: int) -> None:
    """Prints a batch's progress every few seconds if it has changed, until this coroutine is cancelled."""
    printed = ""
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS if printed else 1)
        text = _progress_text(jobs, total)
        if text != printed:
            say(text)
            printed = text


def _print_results(
    session: Session, batch: Batch, jobs: SelectedJobs, created_items: dict[str, str], output_format: str | None
) -> bool:
    """Prints a batch's totals, its failed items and the command that reruns them. Returns whether any item failed."""
    failures = []
    for uid, item in created_items.items():
        job = jobs.latest[uid]
        if output_format:
            print_object(job, output_format)
        if job["status"]["phase"] != "Succeeded":
            failures.append(job["status"] | {"item": item[:_ITEM_WIDTH], "job": job["metadata"]["name"]})
    say(_progress_text(jobs, len(batch.items)), "red" if failures else "green")
    if failures:
        print_table(["item", "job", "phase", "reason", "exitCode", "message"], failures, err=bool(output_format))
        given = click.get_current_context().meta | {"namespace": session.namespace}
        where = [f"--{name}={given[name]}" for name in ("kubeconfig", "context", "namespace") if name in given]
        say(f"to run these again: {shlex.join(['shelljob', 'rerun', '--failed', '-l', batch.selector, *where])}")
    return bool(failures)
