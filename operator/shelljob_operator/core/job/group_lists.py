"""Fixes a group's list of items: from its spec, from the output of its `itemsScript`, or from an earlier group."""

from dataclasses import replace

from shelljob_sidecar.protocol import item_list
from shelljob_sidecar.protocol.report import Report
from shelljob_sidecar.protocol.verdict import SUCCESS_REASONS, Reason

from ...api import index_ranges, names
from ...api.group_status import GroupStatus
from ...api.job import ShellJob
from ...api.job_status import JobStatus
from .attempt import Exit
from .endings import Ending


def texts_of(job: ShellJob, status: JobStatus) -> list[str] | None:
    """Returns the items of a group that has its list, or None for a group with `count`, whose items have no text."""
    if status.group and status.group.packed_list:
        return item_list.unpack(status.group.packed_list)
    return job.spec.own_items() or None


def from_spec(job: ShellJob) -> GroupStatus | None:
    """Returns the first status of a group whose spec has its `items` or `count`, or None if a script must list them."""
    assert job.spec.for_each
    total = job.spec.for_each.count or len(job.spec.own_items())
    return GroupStatus(total=total) if total else None


def needs_earlier_group(job: ShellJob, status: JobStatus) -> bool:
    """Returns whether the job is the rerun of a group, and has yet to take that group's list."""
    return job.continuation is not None and not (status.group or status.attempt or status.outcome)


def continue_earlier(job: ShellJob, status: JobStatus, earlier: ShellJob | None) -> str | None:
    """Gives a rerun the list, the successes and the outputs of the earlier group. Returns why it cannot, if so.

    If the earlier group never got a list, the rerun is left to get its own. So is a task's job whose earlier group has
    gone, since a task must be able to go on. Any other rerun would then repeat items that nobody asked for.
    """
    assert job.continuation
    assert job.spec.for_each
    name, uid, runs_all = job.continuation
    if not (earlier and earlier.metadata.uid == uid and earlier.status.finished):
        is_tasks = names.TASK_LABEL in job.metadata.labels
        return None if is_tasks else f"it is a rerun of the group {name}, which has gone or has not finished"
    if not (before := earlier.status.group):
        return None
    texts = texts_of(earlier, earlier.status)
    if (texts is None) != (job.spec.for_each.count is not None):
        return f"it is a rerun of the group {name}, but only one of the two has forEach.count"
    successes = () if runs_all else (before.earlier_indexes, before.succeeded_indexes)
    done = {index for ranges in successes for index in index_ranges.parse(ranges)}
    status.group = GroupStatus(
        total=before.total,
        succeeded=len(done),
        earlier_indexes=index_ranges.to_text(done),
        packed_list=item_list.pack(texts) if texts and texts != job.spec.own_items() else None,
        listed=before.listed,
    )
    status.outputs, status.lost_outputs = earlier.status.outputs, earlier.status.lost_outputs
    return None


def awaits_log(job: ShellJob, exit: Exit | None) -> bool:
    """Returns whether the pod that has ended with `exit` is one whose log holds the list that its group waits for."""
    is_listing = job.spec.for_each is not None and not (job.status.group or job.status.outcome)
    return is_listing and exit is not None and (Report.loads(exit.report) or Report()).listed is not None


def from_listing(ending: Ending, exit: Exit) -> tuple[Ending, GroupStatus | None]:
    """Returns how an attempt of `itemsScript` counts, and the group's first status if the attempt gave a whole list."""
    if ending.reason is not Reason.COMPLETED:
        is_about_script = ending.started and ending.reason not in SUCCESS_REASONS
        return replace(ending, message=f"itemsScript: {ending.message}") if is_about_script else ending, None
    summary = item_list.ListSummary(*ending.report.listed) if ending.report.listed else None
    if summary and (packed := item_list.from_log(exit.log_end, summary)):
        listed = replace(ending, message=f"itemsScript listed {summary.total} items")
        return listed, GroupStatus(total=summary.total, packed_list=packed, listed=True)
    why = f"cannot be read: {exit.log_error}" if exit.log_error else "was cut, and lacks a part of the list"
    message = f"itemsScript succeeded, but its pod's log {why}"
    return Ending(Reason.LISTING_FAILED, message, True, ending.report._replace(final=False)), None
