"""Defines the command `shelljob convert`, with its options and help text."""

from typing import Any

import click


@click.command(short_help="Turn Jobs and CronJobs into ShellJobs and ShellCronJobs.")
@click.argument("sources", nargs=-1, required=True, metavar="FILE | - | cronjob/NAME | job/NAME ...")
@click.option("--task", is_flag=True, help="Make ShellTasks of Jobs: each runs again when its work changes.")
@click.option(
    "--entrypoint",
    "entrypoints",
    multiple=True,
    metavar="[[NAMESPACE/]JOB=]COMMAND",
    help="What the image runs, for a container with no command: words, or a JSON list. Repeatable.",
)
@click.option(
    "--container",
    "containers",
    multiple=True,
    metavar="NAME",
    help="Of several containers, the one that does the work. Repeatable.",
)
@click.option(
    "--keep", "kept", multiple=True, metavar="[NAMESPACE/]NAME", help="A Job or CronJob to leave as it is. Repeatable."
)
@click.option("--operator-image", metavar="IMAGE", help="Your shelljob-operator image, which a Helm hook runs.")
def convert(sources: tuple[str, ...], **choices: Any) -> None:
    """Print manifests that mean what these Jobs and CronJobs do. Other documents pass through.

    Comments and quotes are kept. What changes, and what will stop working, is noted on standard error. If a Job cannot
    keep its meaning, nothing is printed but the reasons and what to do. No object in the cluster is changed.

    \b
      shelljob convert backup.yaml > backup.shelljob.yaml
      shelljob convert cronjob/backup
      helm template app ./chart | shelljob convert --task -
    """
    from .all_documents import print_converted
    from .conversion import Choices
    from .kustomizations import read_kustomizations
    from .sources import read_sources

    chosen = Choices.from_options(**choices)
    read_sources(sources, lambda documents: print_converted(documents, chosen, read_kustomizations(sources)))
