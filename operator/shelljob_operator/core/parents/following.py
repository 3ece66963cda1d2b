"""`spec.runAfter`: a schedule's runs for the runs of another, and what a schedule keeps for those that follow it."""

from collections.abc import Mapping

from shelljob_sidecar.protocol.verdict import Reason

from ...api import inputs, names
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.schedule import ScheduleStatus, ShellCronJob, Success
from .children import Ended, Ledger
from .concurrency import MOST_WAITING

_MOST_UNCREATED = 20  # a run has its inputs in the status until its job exists


def follow(
    ledger: Ledger[ScheduleStatus], schedule: ShellCronJob, ended: Mapping[str, ShellJob], off: str | None
) -> None:
    """Takes in the other schedule's runs. `off` is the reason for which this one starts none, if there is one.

    Each of those jobs stays unsettled until it is listed in the status, and is listed until it is settled.
    """
    status, listed = ledger.status, {}
    for name, job in sorted(ended.items(), key=lambda item: item[1].status.finish_time or 0):
        is_new = (status.followed or {}).get(name) != job.metadata.uid
        if is_new and (job.status.finish_time or 0) >= schedule.metadata.creation_timestamp:
            is_full = sum(not run.created for run in ledger.runs) >= _MOST_UNCREATED
            if is_full and not status.refusal:
                continue  # it is taken in when those jobs have been made
            _take_in(ledger, schedule, job, off, is_full=is_full)
        listed[name] = job.metadata.uid
    status.followed = listed or None


def _take_in(
    ledger: Ledger[ScheduleStatus], schedule: ShellCronJob, job: ShellJob, off: str | None, *, is_full: bool
) -> None:
    status, wanted, result = ledger.status, schedule.spec and schedule.spec.run_after, job.status.result
    is_met = wanted and wanted.result in ("Any", result)
    if not (wanted and (is_met or wanted.result == "Succeeded")):  # no run is owed for a failure that did not come
        return
    trigger: names.Trigger = "Backfill" if job.trigger == "Backfill" else "After"
    run = Run(trigger=trigger, scheduled_time=job.scheduled_time or ledger.now)
    if trigger == "After":
        status.last_schedule_time = max(run.scheduled_time, status.last_schedule_time or 0)
    if not is_met:
        ledger.leave_out(run, Reason.DEPENDENCY_NOT_MET, f"{job.metadata.name} has ended as {result}")
    elif off:
        ledger.leave_out(run, off, f"it was {off.lower()} when {job.metadata.name} ended")
    elif is_full:
        ledger.miss(run, "RunRefused", "the jobs of earlier runs cannot be created")
    else:
        run.inputs, run.lost_inputs = job.status.outputs, job.status.lost_outputs
        ledger.queue(run, MOST_WAITING)


def keep_outputs(status: ScheduleStatus, ended: Ended) -> None:
    """For a follower's backfills and manual runs. A schedule that has never had an output keeps no list."""
    if not (job := ended.job) or job.status.result is not Phase.SUCCEEDED:
        return
    outputs, lost, time = job.status.outputs, job.status.lost_outputs, ended.run.scheduled_time
    if not (outputs or lost or status.successes):
        return
    kept = [one for one in status.successes or () if int(one.scheduled_time) != int(time)]
    kept.append(Success(scheduled_time=time, outputs=outputs, lost_outputs=lost))
    if len(kept) > inputs.KEPT_SUCCESSES:  # the latest night stays, however many older ones are made up after it
        latest = max(kept, key=lambda one: one.scheduled_time)
        kept.remove(next(one for one in kept if one is not latest))
    status.successes = kept
