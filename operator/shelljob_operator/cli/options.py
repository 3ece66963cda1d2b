"""Defines the click arguments and options that several commands share."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


_DRY_RUN_MODES = ("none", "client", "server")


def _store_in_context(context: click.Context, option: click.Parameter, value: str | None) -> None:
    """Stores an option's value in `context.meta`, which the group and its commands share.

    That lets the option stand before the command or after it, as with kubectl.
    """
    if value is not None:
        context.meta[str(option.name)] = value


def combine(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Returns one decorator that adds all the given click options to a command, in the given order."""

    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def with_dry_run_spelled_out(words: list[str]) -> list[str]:
    """Returns the command line's words with a bare `--dry-run` written as `--dry-run=client`.

    Otherwise click would take whatever word follows for the option's value.
    """
    spelled = list(words)
    for index, (word, following) in enumerate(pairwise(words)):
        if word == "--":
            break
        if word == "--dry-run" and following not in _DRY_RUN_MODES:
            spelled[index] = "--dry-run=client"
    return spelled


def require_names_or_selector(names: tuple[str, ...], selector: str | None) -> None:
    """Raises a usage error unless either job names or a selector is given, and not both."""
    if bool(names) == bool(selector):
        raise click.UsageError("give either the names of jobs or -l SELECTOR")


def complete_name(context: click.Context, argument: click.Parameter, prefix: str) -> list[str]:
    """Returns the names of the jobs or schedules in the cluster that start with `prefix`, for shell completion."""
    from ..kube.resources import JOBS, SCHEDULES
    from .session import names_for_completion

    return names_for_completion(context, prefix, SCHEDULES if argument.name in ("parent", "schedules") else JOBS)


# The options that choose the cluster and the namespace. `session` reads them from click's context.
cluster = combine(
    click.option(
        "-n",
        "--namespace",
        callback=_store_in_context,
        expose_value=False,
        help="The namespace. Default: the context's.",
    ),
    click.option("--context", callback=_store_in_context, expose_value=False, help="The kubeconfig context to use."),
    click.option(
        "--kubeconfig", callback=_store_in_context, expose_value=False, metavar="FILE", help="The kubeconfig to use."
    ),
)
output = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml", "name"]), help="Print the object, and no more."
)
dry_run = click.option(
    "--dry-run",
    type=click.Choice(_DRY_RUN_MODES),
    default="none",
    is_flag=False,
    flag_value="client",
    help="Change nothing.",
)
list_output = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print a list, in place of the table."
)
for_writes = combine(output, dry_run, cluster)  # the options of every command that changes an object
env = click.option(
    "-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="Set a variable, or pass on one of your own."
)
inputs = click.option(
    "--input", multiple=True, metavar="NAME=VALUE", help="Give the job this input, as an earlier job would."
)
job_name = click.argument("name", shell_complete=complete_name)
job_names_or_selector = combine(
    click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=complete_name),
    click.option("-l", "--selector", help="Every job with these labels, in place of names."),
)
