"""Reads the objects to convert, from files or from the cluster."""

import os
import re
import sys
from collections.abc import Callable, Sequence

from ...kube.resources import Resource
from ..output.terminal import CommandError
from ..parsing.documents import Document, split_documents

_JOBS, _CRON_JOBS = Resource("batch/v1", "jobs", "Job"), Resource("batch/v1", "cronjobs", "CronJob")
_MOST_BYTES = 64 << 20  # for one file, which is read into memory whole
# `job/NAME` or `cronjob/NAME` in any of kubectl's spellings, unless it ends like a file. Group 1 is set for a Job. An
# example is `cronjobs.batch/backup`.
_CLUSTER_OBJECT = re.compile(
    r"(?:(jobs?)|cronjobs?|cj)(?:\.batch)?/([a-z0-9][-a-z0-9.]*)(?<!\.yaml)(?<!\.yml)(?<!\.json)"
)
# The start of what looks like an action of any Go template, such as `{{ .name }}`.
_TEMPLATE_ACTION = re.compile(rb"\{\{[-\s]*[$.a-z/(\"]")
# A template action that surely comes from a Helm chart, such as `{{ .Values.image }}`.
HELM_ACTION = re.compile(r"\{\{[^{}]{,200}(\.(Values|Release|Chart|Capabilities|Files)\b|\binclude \\?\")")
# A line of a crontab: five fields or a word such as @daily, and then a command. An example is `0 2 * * * /bin/backup`.
_CRONTAB_LINE = re.compile(rb"^[ \t]*([*0-9][-*/,0-9]*([ \t]+[-*/,\w]+){4}|@[a-z]+)[ \t]+\S", re.MULTILINE)
RENDER_FIRST = "a Helm template that is not yet rendered. Use `helm template NAME CHART | shelljob convert -`"


def read_sources(sources: Sequence[str], use_documents: Callable[[list[Document]], None]) -> None:
    """Reads the objects from all sources, and passes them to `use_documents`.

    The cluster is contacted only if a source names an object there. In that case this function does not return, but
    exits.
    """
    if not any(map(_match_cluster_object, sources)):
        use_documents([document for source in sources for document in _read_file(source)])
        return
    from ..session import Session, run_in_session

    async def with_cluster(session: Session) -> None:
        documents = []
        for source in sources:
            if match := _match_cluster_object(source):
                resource = _JOBS if match[1] else _CRON_JOBS
                body = await session.client.request("GET", resource.path(session.namespace, match[2]))
                documents.append(Document({(): body}))
            else:
                documents += _read_file(source)
        use_documents(documents)

    run_in_session(with_cluster)


def _match_cluster_object(source: str) -> re.Match[str] | None:
    """Returns a match if the source names an object in the cluster, such as `job/NAME`, and is no existing file."""
    return None if os.path.isfile(source) else _CLUSTER_OBJECT.fullmatch(source)


def _read_file(source: str) -> list[Document]:
    """Returns the documents in a file, or in standard input for `-`. A template or a crontab gets its own error."""
    path = "standard input" if source == "-" else source
    if source == "-" and sys.stdin is None:
        raise CommandError("cannot read standard input: it is closed")
    try:
        with sys.stdin.buffer if source == "-" else open(source, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(data) > _MOST_BYTES:
        raise CommandError(f"{path} is larger than {_MOST_BYTES >> 20} MiB; convert it in parts")
    try:
        documents = split_documents(path, data)
    except CommandError as error:
        if _CRONTAB_LINE.search(data) and b"kind:" not in data:
            raise CommandError(
                f"{path} is a crontab, and `convert` reads only Jobs and CronJobs. Write a ShellCronJob for each line, "
                'as "Move a crontab" in docs/migrating.md shows'
            ) from error
        if HELM_ACTION.search(data.decode(errors="replace")):
            raise CommandError(f"{path} is {RENDER_FIRST}") from error
        if _TEMPLATE_ACTION.search(data):
            raise CommandError(f"{error.message}; if it is a template, such as Helm's, render it first") from error
        raise
    if not any(document.objects for document in documents):
        raise CommandError(f"{path} holds no manifest")
    return documents
