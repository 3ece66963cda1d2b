"""Defines the commands that look at jobs and act on them, with their options and help texts."""

import click

from .. import options

Names = tuple[str, ...]


@click.command()
@options.job_name
@click.option("-f", "--follow", is_flag=True, help="Go on until the job has finished.")
@click.option("--attempt", type=click.IntRange(1), help="Only this attempt.")
@click.option("--item", help="Of a group, only this item. With forEach.count, the items are the indexes.")
@options.cluster
def logs(name: str, follow: bool, attempt: int | None, item: str | None) -> None:
    """Print a job's output, attempt after attempt.

    NAME may be schedule/NAME or task/NAME, for its present or latest run. A group's log is that of its listing and
    of its items, with the item before each line.
    """
    from ..session import run_in_session
    from . import logs

    run_in_session(logs.print_logs, name, follow, attempt, item)


@click.command(short_help="Wait until jobs have finished, and exit with their code.")
@options.job_names_or_selector
@click.option("--timeout", metavar="DURATION", help="Give up after this long, with exit code 124.")
@options.output
@options.cluster
def wait(names: Names, selector: str | None, timeout: str | None, output: str | None) -> None:
    """Wait until jobs have finished. Exits with the code of the first that did not succeed.

    schedule/NAME means the schedule's unfinished runs, or else its last run. task/NAME means the current revision.
    """
    from ..session import run_in_session
    from . import wait

    options.require_names_or_selector(names, selector)
    run_in_session(wait.wait, names, selector, timeout, output)


@click.command()
@options.job_name
@options.output
@options.cluster
def describe(name: str, output: str | None) -> None:
    """Show how a job stands, its timeline and its last lines.

    NAME may be schedule/NAME or task/NAME.
    """
    from ..session import run_in_session
    from . import describe

    run_in_session(describe.describe, name, output)


@click.command()
@options.job_names_or_selector
@click.option("--force", is_flag=True, help="Kill at once, with no grace. The end hook still runs.")
@options.for_writes
def cancel(names: Names, selector: str | None, force: bool, output: str | None, dry_run: str) -> None:
    """Stop jobs for good, keeping the objects and the logs."""
    from ..session import run_in_session
    from . import cancel

    options.require_names_or_selector(names, selector)
    run_in_session(cancel.cancel, names, selector, output, force, dry_run=dry_run)


@click.command()
@options.job_names_or_selector
@options.for_writes
def suspend(names: Names, selector: str | None, output: str | None, dry_run: str) -> None:
    """Stop jobs gracefully until they are resumed."""
    from ..session import run_in_session
    from . import cancel

    options.require_names_or_selector(names, selector)
    run_in_session(cancel.suspend_or_resume, names, selector, output, True, dry_run=dry_run)


@click.command()
@options.job_names_or_selector
@options.for_writes
def resume(names: Names, selector: str | None, output: str | None, dry_run: str) -> None:
    """Start a new attempt of suspended jobs."""
    from ..session import run_in_session
    from . import cancel

    options.require_names_or_selector(names, selector)
    run_in_session(cancel.suspend_or_resume, names, selector, output, False, dry_run=dry_run)


@click.command()
@options.job_names_or_selector
@click.option("--failed", is_flag=True, help="Only the jobs that have failed or were cancelled.")
@click.option("--all", "all_items", is_flag=True, help="Of a group, also run the items that have succeeded.")
@options.for_writes
def rerun(names: Names, selector: str | None, failed: bool, all_items: bool, output: str | None, dry_run: str) -> None:
    """Run finished jobs again, each under a new name.

    With -l, only the latest rerun of each job counts. A schedule's job is made from today's template, as a backfill.
    A group goes on from its latest rerun, with the items that have not succeeded.
    """
    from ..session import run_in_session
    from . import rerun

    options.require_names_or_selector(names, selector)
    run_in_session(rerun.rerun, names, selector, failed, all_items, output, dry_run=dry_run)


@click.command()
@click.argument("lock", required=False)
@options.list_output
@options.cluster
def locks(lock: str | None, output: str | None) -> None:
    """Show who holds each lock, and who waits for it."""
    from ..session import run_in_session
    from . import locks

    run_in_session(locks.print_locks, lock, output)


@click.command(short_help="Free the locks of a job that you know to be dead.")
@options.job_name
@options.for_writes
def unlock(name: str, output: str | None, dry_run: str) -> None:
    """Free the locks of a job that you know to be dead, such as one whose node is gone.

    The job is cancelled and gets no further pod, so an end hook that has not run yet never runs.
    """
    from ..session import run_in_session
    from . import locks

    run_in_session(locks.unlock, name, output, dry_run=dry_run)


COMMANDS = (logs, wait, describe, cancel, suspend, resume, rerun, locks, unlock)
