"""Defines the commands for schedules, tasks and alerts, with their options and help texts."""

from typing import Any

import click

from .. import options

_schedule_selection = options.combine(
    click.argument("schedules", nargs=-1, metavar="[NAME]...", shell_complete=options.complete_name),
    click.option("-l", "--selector", help="Every schedule with these labels, in place of names."),
    click.option("--all", "all_schedules", is_flag=True, help="Every schedule of the namespace."),
)


def _require_one_selection(schedules: tuple[str, ...], selector: str | None, all_schedules: bool) -> None:
    """Raises a usage error unless the schedules are chosen in exactly one way: by name, by -l, or by --all."""
    if bool(schedules) + bool(selector) + all_schedules != 1:
        raise click.UsageError("give either the names of schedules, or -l SELECTOR, or --all")


@click.command(short_help="Start a run of a schedule or a task, or test an alert.")
@click.argument("parent", metavar="NAME | task/NAME | alert/NAME", shell_complete=options.complete_name)
@click.option("-p", "--parameter", multiple=True, metavar="NAME=VALUE", help="Set a schedule's parameter. Repeatable.")
@options.env
@click.option(
    "--run-type", type=click.IntRange(0, 999_999), help="The run type, in place of the template's. Hooks get it as $3."
)
@click.option(
    "--scheduled-time",
    multiple=True,
    metavar="TIME",
    help="Backfill this past time, in the schedule's zone. Repeatable.",
)
@click.option("--from", "first_day", metavar="DAY", help="Backfill each tick from this day, in the schedule's zone.")
@click.option("--to", "last_day", metavar="DAY", help="The last day whose ticks --from backfills.")
@options.inputs
@click.option("--ignore-blackouts", is_flag=True, help="Start the run even during a blackout.")
@click.option("-f", "--follow", is_flag=True, help="Show the run's output, and exit with its code.")
@options.for_writes
def trigger(parent: str, follow: bool, output: str | None, dry_run: str, **run_options: Any) -> None:
    """Start a run of a schedule or a task, or have an alert send a test message.

    A schedule's run obeys the concurrency policy, so it may wait. -e may set only variables in the template's env.
    If you may not create jobs, this files a ShellRequest, which a schedule with selfService carries out.
    """
    from ..session import run_in_session
    from . import trigger
    from .trigger_schedule import RunOptions

    run_in_session(trigger.trigger, parent, RunOptions(**run_options), follow, output, dry_run=dry_run)


@click.command()
@_schedule_selection
@options.for_writes
def enable(
    schedules: tuple[str, ...], selector: str | None, all_schedules: bool, output: str | None, dry_run: str
) -> None:
    """Let disabled schedules run again."""
    from ..session import run_in_session
    from . import disable

    _require_one_selection(schedules, selector, all_schedules)
    run_in_session(disable.enable, schedules, selector, output, dry_run=dry_run)


@click.command(short_help="Stop schedules' runs in a way that GitOps does not revert.")
@_schedule_selection
@click.option("--from", "start", metavar="TIME", help="When the period starts. Default: now.")
@click.option("--until", "end", metavar="TIME|DURATION", help="When the period ends. Default: at `shelljob enable`.")
@options.for_writes
def disable(
    schedules: tuple[str, ...],
    selector: str | None,
    all_schedules: bool,
    start: str | None,
    end: str | None,
    output: str | None,
    dry_run: str,
) -> None:
    """Stop schedules' runs in a way that GitOps does not revert.

    A TIME such as 22:00 or '2027-03-01 22:00' is in this machine's zone, unless it has an offset.
    """
    from ..session import run_in_session
    from . import disable

    _require_one_selection(schedules, selector, all_schedules)
    run_in_session(disable.disable, schedules, selector, start, end, output, dry_run=dry_run)


@click.command(short_help="List past runs and missed ticks, oldest first.")
@click.argument("parent", metavar="[NAME | task/NAME]", required=False, shell_complete=options.complete_name)
@click.option("--failed", is_flag=True, help="Only what failed, was cancelled or was missed.")
@click.option("--since", metavar="DURATION|TIME", help="Only what ended since then, such as 12h.")
@click.option("-A", "--all-namespaces", "all_namespaces", is_flag=True, help="In every namespace.")
@click.option("-l", "--selector", help="Only the schedules, tasks and other jobs with these labels.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["wide", "json", "yaml"]),
    help="Add each run's start, wait and usage; or print a list, in place of the table.",
)
@options.cluster
def history(
    parent: str | None, selector: str | None, failed: bool, since: str | None, all_namespaces: bool, output: str | None
) -> None:
    """List the runs and missed ticks of one schedule or task, or of them all and the jobs that belong to none."""
    from ..session import run_in_session
    from . import history

    if parent and (all_namespaces or selector):
        raise click.UsageError(f"give either a name or {'-A' if all_namespaces else '-l'}")
    run_in_session(history.history, parent, selector, all_namespaces, failed, since, output)


COMMANDS = (trigger, enable, disable, history)
