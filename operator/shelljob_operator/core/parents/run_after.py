"""Implements `spec.runAfter`, by which one schedule (the follower) runs after the jobs of another schedule.

The follower makes one run for each job that finishes with the result that `runAfter.result` asks for, unless the
follower is suspended, disabled or invalid, or has too many runs waiting.
"""

from collections.abc import Mapping

from shelljob_sidecar.protocol.verdict import Reason

from ...api import inputs, names
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.run_limits import MOST_WAITING_RUNS
from ...api.schedule import ScheduleStatus, ShellCronJob, SuccessfulRun
from .concurrency import ScheduleTracker
from .run_tracker import EndedRun

_MOST_UNCREATED = 20  # runs without a job, as each keeps its inputs in the status until its job exists


def follow_finished_jobs(
    tracker: ScheduleTracker, follower: ShellCronJob, finished_jobs: Mapping[str, ShellJob], off_reason: str | None
) -> None:
    """Queues or skips a run of the schedule `follower` for each newly finished job of the schedule in its `runAfter`.

    `off_reason` is set if the follower is suspended, disabled or invalid, and so starts no runs. The operator keeps
    watching a finished job until `status.followed` lists it, and the job stays listed until it leaves the operator's
    cache.
    """
    status, followed = tracker.status, {}
    for name, job in sorted(finished_jobs.items(), key=lambda item: item[1].status.finish_time or 0):
        predates_follower = (job.status.finish_time or 0) < follower.metadata.creation_timestamp
        if not (_is_already_followed(status, job) or predates_follower):
            is_full = sum(not run.created for run in tracker.runs) >= _MOST_UNCREATED
            if is_full and not status.refusal:
                continue  # this job is handled once the earlier runs have their jobs
            _follow_job(tracker, follower, job, off_reason, is_full=is_full)
        followed[name] = job.metadata.uid
    status.followed = followed or None


def _is_already_followed(status: ScheduleStatus, job: ShellJob) -> bool:
    """Returns whether the follower has handled this finished job of the followed schedule before.

    The follower may be reconciled many times before the job leaves the cache, and must not make a run each time.
    """
    return (status.followed or {}).get(job.metadata.name) == job.metadata.uid


def _follow_job(
    tracker: ScheduleTracker, follower: ShellCronJob, job: ShellJob, off_reason: str | None, *, is_full: bool
) -> None:
    """Queues the follower's run for one finished job, with the job's outputs as inputs, or records why there is none.

    `is_full` says that too many of the follower's runs have no job yet.
    """
    status, result = tracker.status, job.status.result
    run_after = follower.spec.run_after if follower.spec else None
    if not run_after:
        return
    is_met = run_after.result in ("Any", result)
    if not is_met and run_after.result != "Succeeded":
        return  # a follower that runs after failures has missed nothing when no failure comes
    trigger: names.Trigger = "Backfill" if job.trigger == "Backfill" else "After"
    run = Run(trigger=trigger, scheduled_time=job.scheduled_time or tracker.now)
    if trigger == "After":
        status.last_schedule_time = max(run.scheduled_time, status.last_schedule_time or 0)
    if not is_met:
        tracker.record_skipped(run, Reason.DEPENDENCY_NOT_MET, f"{job.metadata.name} has ended as {result}")
    elif off_reason:
        tracker.record_skipped(run, off_reason, f"it was {off_reason.lower()} when {job.metadata.name} ended")
    elif is_full:
        tracker.report_missed(run, "RunRefused", "the jobs of earlier runs cannot be created")
    else:
        run.inputs, run.lost_inputs = job.status.outputs, job.status.lost_outputs
        tracker.enqueue(run, MOST_WAITING_RUNS)


def keep_outputs_for_followers(status: ScheduleStatus, ended: EndedRun) -> None:
    """Adds a successful run's outputs to `status.successes`, for the backfills and manual runs of followers.

    A schedule that has never had an output keeps no such list.
    """
    job = ended.job
    if not job or job.status.result is not Phase.SUCCEEDED:
        return
    outputs, lost_outputs, time = job.status.outputs, job.status.lost_outputs, ended.run.scheduled_time
    if not (outputs or lost_outputs or status.successes):
        return
    kept = [success for success in status.successes or () if int(success.scheduled_time) != int(time)]
    kept.append(SuccessfulRun(scheduled_time=time, outputs=outputs, lost_outputs=lost_outputs))
    if len(kept) > inputs.KEPT_SUCCESSES:  # the latest tick's entry stays, however many backfills come after it
        latest = max(kept, key=lambda success: success.scheduled_time)
        kept.remove(next(success for success in kept if success is not latest))
    status.successes = kept
