"""Defines the commands that look into a job's pod, with their options and help texts."""

import click

from .. import options

_command = click.argument("command", nargs=-1, metavar="[-- COMMAND...]")


@click.command(short_help="Show where a running job is, and its processes.")
@options.job_name
@options.cluster
def ps(name: str) -> None:
    """Show the line that a running job is on, its processes, what each waits for, and its usage so far.

    NAME may be schedule/NAME or task/NAME, for its running job. This needs kubectl and the right to pods/exec.
    """
    from ..session import run_in_session
    from . import shell

    run_in_session(shell.print_processes, name)


@click.command("exec", short_help="Open a shell in a running job.")
@options.job_name
@_command
@options.cluster
def exec_(name: str, command: tuple[str, ...]) -> None:
    """Open a shell in a running job, or run COMMAND there, with the script's variables and folder.

    NAME may be schedule/NAME or task/NAME, for its running job. This needs kubectl and the right to pods/exec.
    """
    from ..session import run_in_session
    from . import shell

    run_in_session(shell.exec_in_job, name, command)


@click.command(short_help="Open a shell in a copy of a job, to try its script by hand.")
@click.argument("name", metavar="NAME | schedule/NAME", shell_complete=options.complete_name)
@_command
@click.option("-p", "--parameter", multiple=True, metavar="NAME=VALUE", help="Set a schedule's parameter. Repeatable.")
@options.inputs
@click.option("--ignore-blackouts", is_flag=True, help="Start even during a blackout.")
@options.cluster
def debug(
    name: str, command: tuple[str, ...], parameter: tuple[str, ...], input: tuple[str, ...], ignore_blackouts: bool
) -> None:
    """Open a shell, or run COMMAND, in a new job with the same image, variables, inputs, files, volumes and locks.

    The script runs only when you type `shelljob script`, and hooks never do. The job is deleted when the shell ends,
    a minute after its terminal is lost, or after an hour. This needs kubectl and the right to pods/exec.
    """
    from ..session import run_in_session
    from . import debug

    run_in_session(debug.debug, name, command, parameter, input, ignore_blackouts)


COMMANDS = (ps, exec_, debug)
