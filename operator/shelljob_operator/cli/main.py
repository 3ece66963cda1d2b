"""The commands and their options. Each imports its work only when it runs, so that `--help` is instant."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def _keep(context: click.Context, option: click.Parameter, value: str | None) -> None:
    """As with kubectl, these options may stand before the command or after it."""
    if value is not None:
        context.meta[str(option.name)] = value


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _complete(context: click.Context, argument: click.Parameter, start: str) -> list[str]:
    from .session import names_for_completion

    return names_for_completion(context, start, schedules=argument.name == "schedule")


cluster = _options(
    click.option("-n", "--namespace", callback=_keep, expose_value=False, help="Default: the context's."),
    click.option("--context", callback=_keep, expose_value=False, help="The kubeconfig context to use."),
    click.option("--kubeconfig", callback=_keep, expose_value=False, metavar="FILE", help="The kubeconfig to use."),
)
output = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml", "name"]), help="Print the object, and no more."
)
dry_run = click.option(
    "--dry-run",
    type=click.Choice(["none", "client", "server"]),
    default="none",
    is_flag=False,
    flag_value="client",
    help="Change nothing.",
)
job = click.argument("name", shell_complete=_complete)
jobs = _options(
    click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=_complete),
    click.option("-l", "--selector", help="Every job with these labels, in place of names."),
)
schedule = click.argument("schedule", shell_complete=_complete)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="shelljob")
@cluster
def main() -> None:
    """Run shell scripts as Kubernetes jobs that stop properly.

    \b
      shelljob run --local backup.sh             on this machine
      shelljob run backup.sh --image postgres:17 on the cluster
      kubectl get shelljobs                      to list them
    """
    # Looking for garbage among the imports, as they load and on the way out, would be a sixth of a short command.
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)


@main.command(short_help="Run a script or a manifest, and exit with its code.")
@click.argument("file", type=click.File("rb"))
@click.argument("args", nargs=-1)
@click.option("--local", is_flag=True, help="Run on this Linux machine, with no cluster.")
@click.option("--name", help="The job's name. Default: made from the file's.")
@click.option("--image", help="Any Linux image with a shell.")
@click.option("--image-pull-policy", type=click.Choice(["Always", "IfNotPresent", "Never"]), help="As on a container.")
@click.option("-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="Set a variable, or pass on one of your own.")
@click.option("--grace-timeout", metavar="DURATION", help="From the signal to SIGKILL. Default: 30s.")
@click.option("--timeout", metavar="DURATION", help="For each attempt, such as 90s or 2h.")
@click.option("--total-timeout", metavar="DURATION", help="For the whole run.")
@click.option("--retries", type=click.IntRange(0), help="Further attempts after a failure.")
@click.option(
    "--hooks",
    type=click.Path(exists=True, file_okay=False),
    help="A folder with startofrun.sh and endofrun.sh, each perhaps with the prefix <job>_.",
)
@click.option("-d", "--detach", is_flag=True, help="Create the job and return at once.")
@output
@dry_run
@cluster
def run(file: BinaryIO, local: bool, detach: bool, output: str | None, dry_run: str, **overrides: Any) -> None:
    """Run FILE, a script or a manifest (- reads standard input), show its output, and exit with its code.

    Ctrl-C cancels it gracefully and a second one kills it. With --local, Ctrl-Z suspends it and `fg` resumes it.
    With -o the script's output goes to standard error. Put -- before ARGS that start with a dash.
    """
    from .manifests import Overrides, load

    if local and detach:
        raise click.UsageError("--detach needs a cluster; it cannot go with --local")
    request = load(file, Overrides(**overrides), local=local)
    if dry_run == "client" or (local and dry_run == "server"):
        from .terminal import show

        show(request.job, output, "created (dry run)")
    elif local:
        from .run_locally import run_locally

        sys.exit(run_locally(request, output))
    else:
        from .run_on_cluster import run_on_cluster
        from .session import in_session

        in_session(run_on_cluster, request, output, detach, dry_run=dry_run)


@main.command()
@job
@click.option("-f", "--follow", is_flag=True, help="Go on until the job has finished.")
@click.option("--attempt", type=click.IntRange(1), help="Only this attempt.")
@cluster
def logs(name: str, follow: bool, attempt: int | None) -> None:
    """Print a job's output, attempt after attempt."""
    from . import logs, session

    session.in_session(logs.print_logs, name, follow, attempt)


@main.command(short_help="Wait until jobs have finished, and exit with their code.")
@jobs
@click.option("--timeout", metavar="DURATION", help="Give up after this long, with exit code 124.")
@output
@cluster
def wait(names: tuple[str, ...], selector: str | None, timeout: str | None, output: str | None) -> None:
    """Wait until jobs have finished. Exits with the code of the first that did not succeed."""
    from . import session, waiting

    session.in_session(waiting.wait, names, selector, timeout, output)


@main.command()
@job
@output
@cluster
def describe(name: str, output: str | None) -> None:
    """Show a job's attempts, hooks and interrupts as a timeline."""
    from . import describe, session

    session.in_session(describe.describe, name, output)


def _control(action: str, *args: Any, dry_run: str) -> None:
    from . import control, session

    session.in_session(getattr(control, action), *args, dry_run=dry_run)


@main.command()
@jobs
@click.option("--force", is_flag=True, help="Kill at once, with no grace. The end hook still runs.")
@output
@dry_run
@cluster
def cancel(names: tuple[str, ...], selector: str | None, force: bool, output: str | None, dry_run: str) -> None:
    """Stop jobs for good, keeping the objects and the logs."""
    _control("cancel", names, selector, output, force, dry_run=dry_run)


@main.command()
@jobs
@output
@dry_run
@cluster
def suspend(names: tuple[str, ...], selector: str | None, output: str | None, dry_run: str) -> None:
    """Stop jobs gracefully until they are resumed."""
    _control("set_suspend", names, selector, output, True, dry_run=dry_run)


@main.command()
@jobs
@output
@dry_run
@cluster
def resume(names: tuple[str, ...], selector: str | None, output: str | None, dry_run: str) -> None:
    """Start a new attempt of suspended jobs."""
    _control("set_suspend", names, selector, output, False, dry_run=dry_run)


@main.command()
@jobs
@output
@dry_run
@cluster
def rerun(names: tuple[str, ...], selector: str | None, output: str | None, dry_run: str) -> None:
    """Run finished jobs again, each under a new name."""
    _control("rerun", names, selector, output, dry_run=dry_run)


@main.command()
@schedule
@click.option("--run-type", type=click.IntRange(0, 999_999), help="In place of the template's; hooks get it as $3.")
@output
@dry_run
@cluster
def trigger(schedule: str, run_type: int | None, output: str | None, dry_run: str) -> None:
    """Start a manual run of a schedule."""
    _control("trigger", schedule, run_type, output, dry_run=dry_run)


@main.command()
@schedule
@output
@dry_run
@cluster
def enable(schedule: str, output: str | None, dry_run: str) -> None:
    """Let a disabled schedule run again."""
    _control("switch", schedule, True, output, dry_run=dry_run)


@main.command()
@schedule
@output
@dry_run
@cluster
def disable(schedule: str, output: str | None, dry_run: str) -> None:
    """Stop a schedule's runs in a way that GitOps does not revert."""
    _control("switch", schedule, False, output, dry_run=dry_run)


@main.command(short_help="Print a shell's completion script.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script. In bash: source <(shelljob completion bash)"""
    from click.shell_completion import shell_complete

    shell_complete(main, {}, "shelljob", "_SHELLJOB_COMPLETE", f"{shell}_source")
