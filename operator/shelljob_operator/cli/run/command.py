"""Defines the command `shelljob run` with its options, and chooses how the job is run."""

import sys
from typing import Any, BinaryIO

import click

from .. import options


class _RunCommand(click.Command):
    """The click command `run`, whose option --with takes any number of values."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parses the arguments after rewriting `--with a b` as `--with a --with b`, which click understands."""
        words: list[str] = []
        for index, word in enumerate(args):
            if word == "--":
                return super().parse_args(ctx, words + args[index:])
            if words[-2:-1] == ["--with"] and not word.startswith("-"):
                words.append("--with")
            words.append(word)
        return super().parse_args(ctx, words)


@click.command(cls=_RunCommand, short_help="Run a script or a manifest, and exit with its code.")
@click.argument("file", type=click.File("rb"))
@click.argument("args", nargs=-1)
@click.option("--local", is_flag=True, help="Run on this Linux machine, with no cluster.")
@click.option("--name", help="The job's name. Default: made from the file's.")
@click.option("--image", help="Any Linux image with a shell.")
@click.option(
    "--image-pull-policy",
    type=click.Choice(["Always", "IfNotPresent", "Never"]),
    help="When to pull the image, as for a container.",
)
@options.env
@options.inputs
@click.option(
    "--with",
    "with_paths",
    multiple=True,
    metavar="PATH...",
    help="Files and folders to lay beside the script, relative to its folder.",
)
@click.option("--grace-timeout", metavar="DURATION", help="The time from the stop signal to SIGKILL. Default: 30s.")
@click.option("--timeout", metavar="DURATION", help="The time limit of each attempt, such as 90s or 2h.")
@click.option(
    "--total-timeout", metavar="DURATION", help="The time limit of the whole job, with its waits and retries."
)
@click.option("--retries", type=click.IntRange(0), help="Further attempts after a failure.")
@click.option(
    "--hooks",
    type=click.Path(exists=True, file_okay=False),
    help="A folder with startofrun.sh and endofrun.sh, each perhaps with the prefix <job>_.",
)
@click.option(
    "--each", type=click.File("rb"), help="Run once for each line of this file, with the line as the last argument."
)
@click.option(
    "--parallel",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="How many items of --each or forEach run at once. Default: 1.",
)
@click.option("-d", "--detach", is_flag=True, help="Create the job and return at once.")
@options.for_writes
def run(
    file: BinaryIO,
    local: bool,
    each: BinaryIO | None,
    parallel: int | None,
    detach: bool,
    output: str | None,
    dry_run: str,
    **overrides: Any,
) -> None:
    """Run FILE, a script or a manifest (- reads standard input), show its output, and exit with its code.

    A manifest holds one ShellJob or ShellTask. Ctrl-C cancels the job gracefully and a second one kills it.
    With --local, Ctrl-Z suspends it and `fg` resumes it.
    With -o the script's output goes to standard error. Put -- before ARGS that follow --with or start with a dash.
    """
    from ..output.terminal import print_object
    from .each import make_group, set_parallelism
    from .manifests import Overrides, load_workload

    if local and detach:
        raise click.UsageError("--detach needs a cluster; it cannot go with --local")
    if each and each.name == file.name:
        raise click.UsageError("--each needs another file than the script")
    workload = load_workload(file, Overrides(**overrides), local=local)
    if each:
        make_group(workload.body, each, local=local)
    if parallel:
        set_parallelism(workload.job_spec, parallel)
    if dry_run == "client" or (local and dry_run == "server"):
        print_object(workload.body, output, "created (dry run)")
    elif local:
        from .locally import run_locally

        sys.exit(run_locally(workload, output))
    else:
        from ..session import run_in_session
        from .on_cluster import run_on_cluster

        run_in_session(run_on_cluster, workload, output, detach, dry_run=dry_run)
