"""The options of the commands for schedules, tasks and alerts."""

from typing import Any

import click

from .. import options

_schedules = options.together(
    click.argument("schedules", nargs=-1, metavar="[NAME]...", shell_complete=options.complete),
    click.option("-l", "--selector", help="Every schedule with these labels, in place of names."),
    click.option("--all", "every", is_flag=True, help="Every schedule of the namespace."),
)


def _one_choice(schedules: tuple[str, ...], selector: str | None, every: bool) -> None:
    if bool(schedules) + bool(selector) + every != 1:
        raise click.UsageError("give either the names of schedules, or -l SELECTOR, or --all")


@click.command(short_help="Start a run of a schedule or a task, or test an alert.")
@click.argument("parent", metavar="NAME | task/NAME | alert/NAME", shell_complete=options.complete)
@options.env
@click.option("--run-type", type=click.IntRange(0, 999_999), help="In place of the template's; hooks get it as $3.")
@click.option("--scheduled-time", multiple=True, metavar="TIME", help="A backfill, in the schedule's zone. Repeatable.")
@click.option("--input", multiple=True, metavar="NAME=VALUE", help="In place of an output of the run that it follows.")
@click.option("--ignore-blackouts", is_flag=True, help="Start even inside one.")
@click.option("-f", "--follow", is_flag=True, help="Show the run's output, and exit with its code.")
@options.writing
def trigger(parent: str, follow: bool, output: str | None, dry_run: str, **changes: Any) -> None:
    """Start a run of a schedule or a task, or have an alert send a test message.

    A schedule's run waits its turn as the concurrency policy says. -e may set only what the template's env names.
    """
    from .. import session, trigger

    session.in_session(trigger.trigger, parent, trigger.Changes(**changes), follow, output, dry_run=dry_run)


@click.command()
@_schedules
@options.writing
def enable(schedules: tuple[str, ...], selector: str | None, every: bool, output: str | None, dry_run: str) -> None:
    """Let disabled schedules run again."""
    from .. import disabling, session

    _one_choice(schedules, selector, every)
    session.in_session(disabling.enable, schedules, selector, output, dry_run=dry_run)


@click.command(short_help="Stop schedules' runs in a way that GitOps does not revert.")
@_schedules
@click.option("--from", "start", metavar="TIME", help="Default: now.")
@click.option("--until", "end", metavar="TIME|DURATION", help="Default: until `shelljob enable`.")
@options.writing
def disable(
    schedules: tuple[str, ...],
    selector: str | None,
    every: bool,
    start: str | None,
    end: str | None,
    output: str | None,
    dry_run: str,
) -> None:
    """Stop schedules' runs in a way that GitOps does not revert.

    A TIME such as 22:00 or '2027-03-01 22:00' is in this machine's zone, unless it has an offset.
    """
    from .. import disabling, session

    _one_choice(schedules, selector, every)
    session.in_session(disabling.disable, schedules, selector, start, end, output, dry_run=dry_run)


@click.command(short_help="List past runs and missed ticks, oldest first.")
@click.argument("parent", metavar="[NAME | task/NAME]", required=False, shell_complete=options.complete)
@click.option("--failed", is_flag=True, help="Only what failed, was cancelled or was missed.")
@click.option("--since", metavar="DURATION|TIME", help="Only what ended since then, such as 12h.")
@click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="In every namespace.")
@options.rows
@options.cluster
def history(parent: str | None, failed: bool, since: str | None, everywhere: bool, output: str | None) -> None:
    """List the runs and missed ticks of one schedule or task, or of them all and the jobs that belong to none."""
    from .. import history, session

    if parent and everywhere:
        raise click.UsageError("give either a name or -A")
    session.in_session(history.history, parent, everywhere, failed, since, output)


COMMANDS = (trigger, enable, disable, history)
