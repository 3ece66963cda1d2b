"""The steps of a group, a job with `forEach`, once it has passed its gates: which items have their turn, and its end.

An item's index is stored in `status.group.active` before its job is created, that job starts only while it is listed
there, and it keeps its finalizer until it has left that list. So each item runs exactly once, whatever crashes.
"""

from itertools import islice

from shelljob_sidecar.protocol.verdict import JOB_ENDING_CAUSES, Reason

from ...api import index_ranges, names
from ...api.group_status import GroupStatus
from ...api.job_status import Phase, WaitReason
from ...api.values import duration_text
from . import deadlines, display, group_results
from .attempt import POD_COUNT_QUOTA
from .context import JobContext
from .display import DisplayStatus

_MOST_UNCREATED = 100  # bounds the requests of one reconcile, so that a cancel does not wait for thousands


def begin(context: JobContext, group: GroupStatus) -> None:
    """Records that the group, whose list is fixed, may now make the jobs of its items."""
    group.start_time = context.now
    context.status.group, context.status.begun = group, True


def step(context: JobContext) -> DisplayStatus | None:
    """Counts a group's ended items and gives further items their turn. Returns None if that fixes its outcome."""
    job, group, interrupt = context.job, context.group, context.wanted_interrupt
    group_results.count_ended_items(job, context.status, context.facts.items)
    if group.succeeded == group.total:
        context.conclude(Reason.COMPLETED, _counts(group))
    elif interrupt in JOB_ENDING_CAUSES:
        context.conclude(interrupt, "")
    elif job.is_superseded and not group.has_item_started:
        context.conclude(Reason.SUPERSEDED, "")
    elif not (group.active or _next_indexes(context)):
        context.conclude(Reason.ITEMS_FAILED, group.describe_failures())
    else:
        _end_if_jobs_are_refused(context)
    if context.status.outcome:
        return None
    if not job.spec.suspend:
        _give_turns(context)
    _make_room_under_quota(context)
    _record_lateness_of_items(context)
    return _describe_lost_item(context, Phase.RUNNING) or _describe_progress(context)


def wind_down(context: JobContext) -> DisplayStatus | None:
    """Counts the ended items of a group whose outcome is fixed. Returns None once every item is over."""
    status, group = context.status, context.group
    assert status.outcome
    group_results.count_ended_items(context.job, status, context.facts.items)
    if _may_drop_uncreated_items(context):
        group.active, group.uncreated = sorted(set(group.active) - set(group.uncreated)), []
    elif group.uncreated:
        context.wake_at(context.now + 0.001)
    if why := _why_cut_off(context):
        context.result_message = f"{why}; {_counts(group)}"
    if group.active:
        stopping = DisplayStatus(Phase.STOPPING, status.outcome, context.result_message or status.message)
        return _describe_lost_item(context, Phase.STOPPING) or stopping
    if status.outcome is Reason.SUPERSEDED:
        status.begun = bool(group.has_item_started)  # or the task would take its revision for tried
    return None


def _may_drop_uncreated_items(context: JobContext) -> bool:
    """Returns whether a group that is ending may forget the items that have had their turn and have no job.

    A request for such a job may still be applied. That job starts nothing if it finds its group's outcome stored.
    """
    return context.job.status.outcome is not None


def _next_indexes(context: JobContext, at_most: int = 1) -> list[int]:
    """Returns the first items that have yet to have their turn, or none if `maxFailures` have failed."""
    group, for_each = context.group, context.job.spec.for_each
    assert for_each
    if for_each.max_failures and group.failed >= for_each.max_failures:
        return []
    done = index_ranges.parse(group.earlier_indexes)
    return list(islice((index for index in range(group.next_index, group.total) if index not in done), at_most))


def _give_turns(context: JobContext) -> None:
    """Lists further items as active, up to `parallelism`, and asks for the jobs of all active items that have none."""
    group, for_each = context.group, context.job.spec.for_each
    assert for_each
    room = min(for_each.parallelism - len(group.active), _MOST_UNCREATED - len(group.uncreated))
    if indexes := _next_indexes(context, max(0, room)):
        group.active, group.uncreated = [*group.active, *indexes], [*group.uncreated, *indexes]
        group.next_index = indexes[-1] + 1
    context.items_to_create = tuple(group.uncreated)
    if len(group.uncreated) == _MOST_UNCREATED and not context.facts.items.refusal:
        context.wake_at(context.now + 0.001)


def _end_if_jobs_are_refused(context: JobContext) -> None:
    """Fails a group that has no running item, if its items' jobs are invalid or were refused for `startTimeout`."""
    job, status, items = context.job, context.status, context.facts.items
    if not items.refusal or context.group.active != context.group.uncreated or job.spec.suspend:
        status.blocked_since = None
        return
    status.blocked_since = status.blocked_since or context.now
    message = f"the job of an item was refused: {items.refusal.message}"
    if items.refusal.is_invalid:
        context.conclude(Reason.INVALID, message)
    elif not items.refusal.awaits_capacity and context.has_passed(status.blocked_since + job.spec.start_timeout):
        context.conclude(Reason.START_FAILED, message)


def _make_room_under_quota(context: JobContext) -> None:
    """Gives up the jobs of the items that have succeeded, if a quota that counts them holds up a further item."""
    group, items = context.group, context.facts.items
    is_job_refused = items.refusal is not None and items.refusal.awaits_capacity
    waiting = (item for item in items.jobs.values() if item.reason == WaitReason.QUOTA_EXCEEDED)
    if is_job_refused or any(POD_COUNT_QUOTA in item.message for item in waiting):
        group.kept, group.surplus = [], [*group.surplus, *group.kept]


def _record_lateness_of_items(context: JobContext) -> None:
    """Makes a group without `warnAfter` late if an item has waited too long to start, as items raise no alerts."""
    status = context.status
    if status.late_time or context.job.spec.warn_after:
        return
    due = status.blocked_since + deadlines.LATE_AFTER_WAITING_SECONDS if status.blocked_since else None
    if context.has_passed(due) or any(item.is_late for item in context.facts.items.jobs.values()):
        status.late_time = context.now


def _describe_progress(context: JobContext) -> DisplayStatus:
    """Returns the display status of a group at work. If none of its items is, it shows what the first waits for."""
    group, items = context.group, context.facts.items
    states = {index: items.jobs[index] for index in group.active if index in items.jobs}
    is_at_work = any(item.is_at_work for item in states.values())
    if context.job.spec.suspend:
        stopping = DisplayStatus(Phase.STOPPING, Reason.SUSPENDED, _counts(group))
        return stopping if is_at_work else display.SUSPENDED._replace(message=f"no item starts; {_counts(group)}")
    waiting = Phase.WAITING if group.has_item_started else Phase.PENDING
    if items.refusal and not is_at_work:
        return DisplayStatus(waiting, items.refusal.reason, f"the job of an item is refused: {items.refusal.message}")
    if states and not is_at_work:
        index, item = next(iter(states.items()))
        return DisplayStatus(waiting, item.reason, f"{_job_name(context, index)}: {item.message}")
    return (display.RUNNING if group.has_item_started else display.STARTING)._replace(message=_counts(group))


def _describe_lost_item(context: JobContext, phase: Phase) -> DisplayStatus | None:
    """Returns the display status of a group with an item whose node is silent or whose pod is lost, or None."""
    for index, item in context.facts.items.jobs.items():
        if item.is_out_of_sight and not item.result:
            reason = WaitReason.NODE_UNREACHABLE if item.is_node_silent else item.reason
            return DisplayStatus(phase, reason, f"{_job_name(context, index)}: {item.message}")
    return None


def _why_cut_off(context: JobContext) -> str | None:
    """Returns the words for a group's outcome if that is a cancel, its `totalTimeout` or a change of its task."""
    assert context.status.outcome
    return {
        Reason.CANCELLED: "cancelled",
        Reason.TOTAL_TIMEOUT: f"its {duration_text(context.job.spec.total_timeout or 0)} ran out",
        Reason.SUPERSEDED: "its task's template changed before it had begun",
    }.get(context.status.outcome)


def _counts(group: GroupStatus) -> str:
    """Returns how many of a group's items have succeeded, have not, and are active, in words."""
    counts = ((group.failed, "did not"), (len(group.active), "active"))
    others = [f"{count} {word}" for count, word in counts if count]
    return ", ".join([f"{group.succeeded} of {group.total} items succeeded", *others])


def _job_name(context: JobContext, index: int) -> str:
    return names.item_job_name(context.job.metadata.name, context.job.metadata.uid, index)
