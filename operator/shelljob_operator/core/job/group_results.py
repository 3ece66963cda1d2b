"""Counts the results of a group's items into its status, and chooses which of their jobs are kept."""

from shelljob_sidecar.protocol.plan_and_control import HookResult
from shelljob_sidecar.protocol.report import as_printable
from shelljob_sidecar.protocol.verdict import Reason

from ...api import index_ranges, names
from ...api.group_status import FailedItem, GroupStatus
from ...api.job import ShellJob
from ...api.job_status import JobStatus, Phase
from . import attempt_records, group_lists
from .group_facts import ItemFacts

KEPT_JOBS = 100  # of the items that succeeded, and as many of those that failed
# These two keep the status small.
_ITEM_LENGTH = 60
_MESSAGE_LENGTH = 200


def count_ended_items(job: ShellJob, status: JobStatus, items: ItemFacts) -> None:
    """Removes the items that are over from `status.group.active`, and records their results.

    An item's job keeps its finalizer until it is counted. So an item whose job has never been seen has not run.
    """
    group = status.group
    assert group
    group.surplus = [index for index in group.surplus if index not in items.deleted]
    group.uncreated = [index for index in group.uncreated if index not in items.jobs]
    if starts := [item.start_time for item in items.jobs.values() if item.start_time]:
        status.start_time, group.has_item_started = status.start_time or min(starts), True
    ended = {index: items.jobs[index].result if index in items.jobs else None for index in _ended_indexes(group, items)}
    group.active = [index for index in group.active if index not in ended]
    succeeded = [index for index, result in ended.items() if result and result.result is Phase.SUCCEEDED]
    _record_successes(group, succeeded)
    _record_failures(job, status, {index: ended[index] for index in sorted(ended.keys() - set(succeeded))})
    for index, result in ended.items():
        if result:
            _record_hooks(status, names.item_job_name(job.metadata.name, job.metadata.uid, index), result)
        if result and result.usage:
            attempt_records.add_usage(status, result.usage.cpu_seconds, result.usage.peak_memory_bytes)
    group.progress = f"{group.succeeded}/{group.total}"


def _ended_indexes(group: GroupStatus, items: ItemFacts) -> list[int]:
    """Returns the active items whose jobs have finished, or have existed and gone."""
    uncreated = set(group.uncreated)
    return [
        index for index in group.active if (items.jobs[index].result if index in items.jobs else index not in uncreated)
    ]


def _record_successes(group: GroupStatus, indexes: list[int]) -> None:
    """Counts items that have succeeded, and gives up the jobs of all but the last `KEPT_JOBS` such items."""
    if not indexes:
        return
    group.succeeded += len(indexes)
    group.succeeded_indexes = index_ranges.to_text(index_ranges.parse(group.succeeded_indexes).union(indexes))
    kept = [*group.kept, *indexes]
    group.kept, group.surplus = kept[-KEPT_JOBS:], [*group.surplus, *kept[:-KEPT_JOBS]]


def _record_failures(job: ShellJob, status: JobStatus, results: dict[int, JobStatus | None]) -> None:
    """Counts items that have not succeeded, lists the first `KEPT_JOBS` such items, and gives up the others' jobs."""
    group = status.group
    assert group
    texts = group_lists.texts_of(job, status) if results and len(group.failures) < KEPT_JOBS else None
    for index, result in results.items():
        group.failed += 1
        if len(group.failures) >= KEPT_JOBS:
            group.surplus.append(index)
            continue
        failure = FailedItem(
            index=index,
            item=as_printable(texts[index][:_ITEM_LENGTH]) if texts else None,
            job=names.item_job_name(job.metadata.name, job.metadata.uid, index),
            reason=(result and result.outcome) or Reason.CANCELLED,
            exit_code=result.exit_code if result else None,
            message=(result.message or "")[:_MESSAGE_LENGTH] if result else "its job went without a result",
        )
        if result and result.attempts and not group.failures:
            failure.log_tail = result.attempts[-1].log_tail
        group.failures.append(failure)


def _record_hooks(status: JobStatus, item_job: str, result: JobStatus) -> None:
    """Makes an item's end hook the group's, unless one has failed before, and passes on the hooks' callbacks."""
    hook = result.hooks.end_of_run
    if hook and hook.result not in (HookResult.ABSENT, HookResult.SKIPPED) and not status.end_hook_failed:
        message = f"in {item_job}: {hook.message or hook.result}" if result.end_hook_failed else None
        status.hooks.end_of_run = hook.model_copy(update={"message": message, "finish_time": None})
    for callback in result.callbacks or ():
        # A group is one run, so thirty items that ask for the same thing ask once.
        earlier = [earlier.action for earlier in status.callbacks or ()]
        if callback.action not in (earlier if callback.action == "trigger" else earlier[-1:]):
            attempt_records.add_callback(status, callback.action)
