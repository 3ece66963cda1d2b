"""Works out which earlier group the rerun of a group continues, so that no item runs twice unasked."""

from typing import TYPE_CHECKING

from ..api import facts, metadata_values, names
from ..api.metadata_values import Continuation
from ..api.values import Json
from ..kube.resources import JOBS
from ..views.groups import progress_of
from ..views.jobs import lineage, rerun_name
from . import ActionError

if TYPE_CHECKING:
    from ..kube.client import Client

_RUN_ALL = "so it is not known which items have succeeded; --all runs every item"
_SUFFIX_LENGTH = 8  # with the longest `generateName` of a rerun, this makes the 63 characters of a label


async def read_reruns(client: "Client", namespace: str, job: Json) -> list[Json]:
    """Returns a job followed by its reruns, oldest first, as far as they exist and each names the next."""
    series = [job]
    while (name := rerun_name(series[-1])) and (rerun := await client.get(JOBS, namespace, name)):
        earlier, later = lineage(series[-1]), lineage(rerun)
        if later.original_uid != earlier.original_uid or later.rerun_number <= earlier.rerun_number:
            break  # another job has taken the name
        series.append(rerun)
    return series


async def continuation_after(client: "Client", namespace: str, group: Json, *, runs_all: bool) -> Continuation:
    """Returns the group that a rerun takes its list from, given the last of `read_reruns`, which has finished.

    Unless `runs_all` is set, this raises ActionError if no item is left to run, or if that cannot be known.
    """
    metadata = group["metadata"]
    name = metadata["name"]
    if (deleted := rerun_name(group)) and not runs_all:
        raise ActionError(f"{name} was rerun as {deleted}, which has been deleted, {_RUN_ALL}")
    progress = progress_of(group)
    if progress and progress.succeeded == progress.total and not runs_all:
        raise ActionError(f"every item of {name} has succeeded; --all runs them all again")
    # A rerun that ended before it had taken its list knows nothing, so the next one starts where it was to start.
    if not progress and (wanted := metadata_values.parse_continuation(metadata.get("annotations", {}))):
        earlier = await client.get(JOBS, namespace, wanted.name) if wanted.name != "-" else None
        if earlier and earlier["metadata"]["uid"] == wanted.uid and facts.is_finished(earlier):
            return wanted._replace(runs_all=runs_all or wanted.runs_all)
        if not (runs_all or wanted.runs_all):
            raise ActionError(f"{name} is a rerun of {wanted.name}, which has been deleted, {_RUN_ALL}")
    return Continuation(name, metadata["uid"], runs_all)


def mark_as_continuing(new: Json, old: Json, continuation: Continuation) -> None:
    """Makes the manifest `new`, a rerun of the group `old`, a group that takes its list from an earlier group.

    Its name is derived from the old group's UID, so the API server refuses a second rerun of that group, such as one
    that a colleague asks for at the same moment.
    """
    metadata = new["metadata"]
    metadata["annotations"][names.CONTINUES_ANNOTATION] = continuation.text()
    metadata["name"] = metadata["generateName"] + names.digest(old["metadata"]["uid"])[:_SUFFIX_LENGTH]
    before = old["spec"]["forEach"]
    now = new["spec"].setdefault("forEach", before)  # a schedule's template may have lost it since
    if ("count" in before) != ("count" in now):
        raise ActionError(
            f"only one of {old['metadata']['name']} and its schedule's template has forEach.count, so their items do "
            "not match; run the new items with `shelljob trigger --scheduled-time`"
        )
