"""Implements `spec.runAfter`, by which one schedule (the follower) runs after the jobs of another schedule.

The follower makes one run for each job that finishes with the result that `runAfter.result` asks for, unless the
follower is suspended, disabled or invalid, or has too many runs waiting. It reads of the followed schedule's runs that
have no job in that schedule's history, so a missed or skipped run leaves a line all the way down a chain.
"""

from collections.abc import Mapping
from typing import NamedTuple

from shelljob_sidecar.protocol.verdict import Reason

from ...api import facts, history, inputs, names
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.run_limits import MOST_WAITING_RUNS
from ...api.schedule import FollowedHistory, ScheduleReason, ScheduleStatus, ShellCronJob, SuccessfulRun
from .concurrency import ScheduleTracker
from .run_tracker import EndedRun

_MOST_UNCREATED = 20  # runs without a job, as each keeps its inputs in the status until its job exists


class _FollowedRun(NamedTuple):
    """A run of the followed schedule that is over, with a job or without one."""

    subject: str  # what a message calls the run
    result: str  # Succeeded, Failed, Cancelled, Skipped or Missed
    trigger: str
    scheduled_time: float
    job: ShellJob | None = None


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
        if not (_is_already_followed(status, job) or predates_follower or job.is_side_run):
            is_full = sum(not run.created for run in tracker.runs) >= _MOST_UNCREATED
            if is_full and not status.refusal:
                continue  # this job is handled once the earlier runs have their jobs
            _follow(tracker, follower, _run_of(job, tracker.now), off_reason, is_full=is_full)
        followed[name] = job.metadata.uid
    status.followed = followed or None


def _is_already_followed(status: ScheduleStatus, job: ShellJob) -> bool:
    """Returns whether the follower has handled this finished job of the followed schedule before.

    The follower may be reconciled many times before the job leaves the cache, and must not make a run each time.
    """
    return (status.followed or {}).get(job.metadata.name) == job.metadata.uid


def follow_runs_without_job(
    tracker: ScheduleTracker, follower: ShellCronJob, followed: ShellCronJob | None, off_reason: str | None
) -> None:
    """Handles each run that the followed schedule has newly missed or skipped without a job, as its history shows.

    An invalid follower passes nothing on, or schedules that follow each other in a circle would do so for ever.
    """
    count, seen = (followed.status.runs_without_job or 0) if followed else 0, tracker.status.followed_history
    if seen and followed and seen.uid == followed.metadata.uid:
        new_count = count - seen.runs_without_job
    elif follower.spec_changed:  # `runAfter` may name another schedule now, whose earlier runs are not owed
        new_count, tracker.status.followed_history = 0, None
    else:
        new_count = count
    if not (followed and count) or new_count < 0:  # there is nothing to remember, or the cache is behind
        return
    tracker.status.followed_history = FollowedHistory(uid=followed.metadata.uid, runs_without_job=count)
    if not new_count or off_reason == ScheduleReason.INVALID:
        return
    lines = [line for line in map(history.Line.parse, followed.status.history) if not line.job]
    for line in lines[-new_count:]:
        if line.time >= follower.metadata.creation_timestamp:
            result = history.SKIPPED if line.is_skipped else history.MISSED
            ended = _FollowedRun(f"the run of {followed.metadata.name}", result, line.trigger, line.scheduled_time)
            _follow(tracker, follower, ended, off_reason, is_full=False)


def _run_of(job: ShellJob, now: float) -> _FollowedRun:
    """Returns what a follower needs to know of a finished job of the followed schedule."""
    result = history.SKIPPED if job.status.was_skipped else str(job.status.result)
    return _FollowedRun(job.metadata.name, result, job.trigger, job.scheduled_time or now, job)


def _follow(
    tracker: ScheduleTracker, follower: ShellCronJob, ended: _FollowedRun, off_reason: str | None, *, is_full: bool
) -> None:
    """Queues the follower's run for one run of the followed schedule, or records in the history why there is none.

    `is_full` says that too many of the follower's runs have no job yet.
    """
    status, result = tracker.status, ended.result
    wanted = follower.spec.run_after.result if follower.spec and follower.spec.run_after else None
    if not wanted or (wanted == "Failed" and result != Phase.FAILED):
        return  # a follower that runs after failures has missed nothing when no failure comes
    trigger: names.Trigger = "Backfill" if ended.trigger == "Backfill" else "After"
    run = Run(trigger=trigger, scheduled_time=ended.scheduled_time)
    if trigger == "After":
        status.last_schedule_time = max(run.scheduled_time, status.last_schedule_time or 0)
    if result == history.MISSED:
        tracker.record_missed(run, Reason.DEPENDENCY_NOT_MET, f"{ended.subject} was missed")
    elif result == history.SKIPPED and wanted == "Succeeded":
        tracker.record_skipped(run, Reason.SKIPPED, f"{ended.subject} was skipped")
    elif not facts.is_dependency_met(wanted, result):
        tracker.record_missed(run, Reason.DEPENDENCY_NOT_MET, f"{ended.subject} has ended as {result}")
    elif off_reason:
        tracker.record_missed(run, off_reason, f"it was {off_reason.lower()} when {ended.subject} ended")
    elif is_full:
        tracker.report_missed(run, "RunRefused", "the jobs of earlier runs cannot be created")
    else:
        if ended.job:
            handed_on = ended.job.handed_on
            run.follows, run.inputs, run.lost_inputs = ended.job.metadata.name, handed_on.values, handed_on.lost
        tracker.enqueue(run, MOST_WAITING_RUNS)


def keep_success(status: ScheduleStatus, ended: EndedRun) -> None:
    """Adds what a successful run hands on to `status.successes`, for the runs that need it after its job has gone.

    A schedule that has never had anything to hand on keeps no such list.
    """
    job = ended.job
    if not job or job.status.result is not Phase.SUCCEEDED or job.status.was_skipped or ended.run.is_side_run:
        return
    (values, lost, inherited), time = job.handed_on, ended.run.scheduled_time
    if not (values or lost or status.successes):
        return
    kept = [success for success in status.successes or () if int(success.scheduled_time) != int(time)]
    kept.append(
        SuccessfulRun(scheduled_time=time, job=ended.run.name, outputs=values, lost_outputs=lost, inherited=inherited)
    )
    if len(kept) > inputs.KEPT_SUCCESSES:  # the latest tick's entry stays, however many backfills come after it
        latest = max(kept, key=lambda success: success.scheduled_time)
        kept.remove(next(success for success in kept if success is not latest))
    status.successes = kept
