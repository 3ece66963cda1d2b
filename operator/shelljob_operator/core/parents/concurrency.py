"""Applies a schedule's `concurrencyPolicy`: which ticks wait or are dropped, and which waiting runs may start.

A parameter named `tick` is the run for a tick. It may also be the run for `runAtStartup`, which obeys the same rules.
"""

from collections.abc import Collection

from ...api import history, names
from ...api.parent import Run
from ...api.run_limits import MOST_REQUESTED_RUNS, MOST_WAITING_RUNS
from ...api.schedule import ScheduleStatus
from ...api.schedule_spec import ScheduleSpec
from ...api.values import duration_text, time_text
from ..job import dependencies
from ..job.deadlines import LATE_AFTER_WAITING_SECONDS
from .run_tracker import RunTracker

ScheduleTracker = RunTracker[ScheduleStatus]
# Each run is an entry in the schedule's status, and these limits, like MOST_WAITING_RUNS, keep that status small.
_MOST_ACTIVE = 100
_MOST_UNCREATED = 10  # active runs without a job, so that ticks do not pile up while jobs are refused


def is_tick_or_startup(run: Run) -> bool:
    """Returns whether the run comes from a tick or from `runAtStartup`, and not from a request or a followed job.

    Such a run gets its job only when it may start. Every other run has a job while it waits.
    """
    return run.trigger in ("Schedule", "Startup")


def due_time(tick: Run, jitter: float) -> float:
    """Returns the time at which a tick's run should start: the tick or the end of its blackout, plus jitter.

    Jitter applies after a blackout too, or all the runs that the blackout delayed would start together.
    """
    return (tick.not_before or tick.scheduled_time) + jitter


def report_dropped(tracker: ScheduleTracker, run: Run, why: str) -> None:
    """Counts a run in `status.droppedTicks`, and reports the run as missed."""
    tracker.status.dropped_ticks += 1
    tracker.report_missed(run, "TickDropped", why)


def queue_or_drop_tick(tracker: ScheduleTracker, spec: ScheduleSpec, tick: Run) -> None:
    """Adds a new tick's run to the waiting runs, or drops the tick if the concurrency policy has no room for it.

    All the ticks within one blackout are merged into one waiting run.
    """
    status = tracker.status
    waiting_tick = next(filter(is_tick_or_startup, status.waiting), None)
    if waiting_tick and (tick.not_before or tick.scheduled_time <= (waiting_tick.not_before or 0)):
        waiting_tick.scheduled_time = tick.scheduled_time
        waiting_tick.not_before = tick.not_before or waiting_tick.not_before
        return
    # The policy is applied to a tick in a blackout only when that tick is about to start.
    why = None if tick.not_before else _why_drop_tick(tracker, spec.concurrency_policy, tick)
    if not why:
        status.waiting.append(tick)
    elif spec.concurrency_policy == "Queue" and spec.starting_deadline and tick.trigger == "Schedule":
        # The first waiting tick may pass its deadline before it can start, so the newest tick waits behind it.
        for older in list(filter(is_tick_or_startup, status.waiting))[1:]:
            tracker.discard(older)
            report_dropped(tracker, older, why)
        status.waiting.append(tick)
    else:
        report_dropped(tracker, tick, why)


def _why_drop_tick(tracker: ScheduleTracker, policy: str, tick: Run) -> str | None:
    """Returns why the concurrency policy has no room for a new tick, or None if the tick may wait or start.

    Forbid drops a tick only for an earlier tick's run. Behind any other run, such as a manual run, the tick waits.
    Allow drops a tick only if too many runs are active, or too many active runs have no job yet.
    """
    status = tracker.status
    if policy == "Forbid" and tick.trigger == "Startup" and (tracker.blocking_job or status.waiting):
        return f"{tracker.blocking_job or 'another run'} is active"
    waiting_ticks = [run for run in status.waiting if run.trigger in ("Schedule", tick.trigger)]
    active_ticks = [run.name for run in status.active if run.trigger == "Schedule"]
    for name in tracker.untracked_jobs:
        job = tracker.find_job(name)
        if job and job.trigger == "Schedule":
            active_ticks.append(name)
    active_ticks = [name for name in active_ticks if not _gives_way(tracker, name)]
    if policy == "Forbid" and (active_ticks or waiting_ticks):
        return f"{active_ticks[0]} is active" if active_ticks else "an earlier tick is waiting"
    # With no job in its way, the first waiting tick is about to start, and leaves room for one more.
    if policy == "Queue" and len(waiting_ticks) >= (1 if tracker.blocking_job else 2):
        return "an earlier tick is waiting"
    if policy == "Allow" and len(status.active) >= _MOST_ACTIVE:
        return f"{_MOST_ACTIVE} runs are active"
    if policy == "Allow" and sum(not run.created for run in status.active) >= _MOST_UNCREATED:
        return "the jobs of earlier ticks cannot be created"
    return None


def _gives_way(tracker: ScheduleTracker, job_name: str | None) -> bool:
    """Returns whether a job is about to end by itself, as the latest tick has ended its wait for another schedule.

    Such a job must neither cost that tick its run, nor be cancelled, which would hide what it was waiting for.
    """
    job = tracker.jobs.get(job_name or "")
    return job is not None and dependencies.gives_way_to_tick(job, job.status, tracker.status.last_schedule_time)


def adopt_requested_jobs(tracker: ScheduleTracker, disowned_jobs: Collection[str]) -> None:
    """Adds a waiting run for each new job that a person has created for this schedule, as a manual run or backfill.

    `disowned_jobs` were made for ShellRequests that do not name them. They get no run, and so are cancelled.
    """
    listed = {*(run.name for run in tracker.runs), *disowned_jobs}
    unlisted = [job for name, job in tracker.jobs.items() if name not in listed and job.is_made_by_a_person]
    counted = {history.Line.parse(line).job for line in tracker.status.history} if unlisted else set()
    counted.update(tracker.status.counted or ())
    for job in sorted(unlisted, key=lambda job: (job.metadata.creation_timestamp, job.scheduled_time or 0)):
        if job.metadata.name not in counted:
            trigger: names.Trigger = "Backfill" if job.trigger == "Backfill" else "Manual"
            time = job.scheduled_time or job.metadata.creation_timestamp
            run = Run(trigger=trigger, scheduled_time=time, name=job.metadata.name, created=True)
            run.is_side_run, run.is_self_service = job.is_side_run or None, True if job.request_name else None
            tracker.enqueue(run, MOST_WAITING_RUNS)


def start_waiting_runs(
    tracker: ScheduleTracker, spec: ScheduleSpec, blackout_end: float | None, jitter: float, creation_time: float
) -> None:
    """Starts the schedule's waiting runs that may start now, and drops or cancels those that are too late or replaced.

    Backfills go after the other runs, one at a time and oldest first. Side runs and the runs of ShellRequests go last,
    and replace none. `creation_time` is the schedule's own.
    """
    status = tracker.status
    for run in list(status.waiting):
        if is_tick_or_startup(run):
            _update_waiting_tick(tracker, spec, run, blackout_end, jitter)
        else:
            tracker.assign_job_name(run)
    ready = []
    for run in status.waiting:
        if _is_blacked_out(tracker, run, blackout_end):
            tracker.wake_at(blackout_end)
        elif is_tick_or_startup(run) and run.not_before and tracker.now < due_time(run, jitter):
            tracker.wake_at(due_time(run, jitter))
        elif _is_cancelled(tracker, run):  # a cancelled run must not replace a run that is wanted
            tracker.cancel_job(run.name or "")
        else:
            ready.append(run)
    extras = [run for run in ready if run.is_side_run or run.is_self_service]
    ready = [run for run in ready if run not in extras]
    extras.sort(key=lambda run: run.scheduled_time if run.trigger == "Backfill" else 0)
    backfills = sorted((run for run in ready if run.trigger == "Backfill"), key=lambda run: run.scheduled_time)
    others = [run for run in ready if run.trigger != "Backfill"]
    if spec.concurrency_policy == "Replace" and others:
        _replace_older_runs(tracker, spec, others[-1], others[:-1])
        del others[:-1]
    for run in (*others, *backfills[:1], *extras):
        if _may_start(tracker, spec.concurrency_policy, run):
            status.waiting.remove(run)
            _note_scheduled_time(status, spec, run, creation_time)
            tracker.activate(run)


def _note_scheduled_time(status: ScheduleStatus, spec: ScheduleSpec, run: Run, creation_time: float) -> None:
    """Updates `lastScheduleTime` for a starting run, or marks a backfill that is for the latest tick or later.

    A marked backfill counts towards the schedule's last success and failures in a row, as any run does. The time
    advances here only in a schedule that has neither a cron line nor `runAfter` to advance it.
    """
    if run.is_side_run:
        return
    if run.trigger == "Backfill":
        latest_tick = int(status.last_schedule_time or creation_time)  # a job's scheduled time is in whole seconds
        run.counts_as_latest = True if run.scheduled_time >= latest_tick else None
    elif not (spec.schedule or spec.run_after):
        status.last_schedule_time = max(run.scheduled_time, status.last_schedule_time or 0)


def _update_waiting_tick(
    tracker: ScheduleTracker, spec: ScheduleSpec, tick: Run, blackout_end: float | None, jitter: float
) -> None:
    """Drops a waiting tick that is past `startingDeadline`, delays it during a blackout, or reports it as late."""
    due = due_time(tick, jitter)
    if spec.starting_deadline and tracker.now > due + spec.starting_deadline:
        tracker.discard(tick)
        report_dropped(tracker, tick, f"it is {duration_text(tracker.now - due)} late")
    elif blackout_end:
        tick.not_before = blackout_end
    else:
        # A millisecond more, as a tick is dropped only after its deadline.
        tracker.wake_at(due + spec.starting_deadline + 0.001 if spec.starting_deadline else None)
        _report_if_late(tracker, tick, due, spec.job_template.spec.warn_after or LATE_AFTER_WAITING_SECONDS)


def _report_if_late(tracker: ScheduleTracker, tick: Run, due: float, warn_after: float) -> None:
    """Tells alerts, once, that a tick's run is late, when the run has waited `warn_after` seconds behind another job.

    A job reports its own lateness, but a waiting tick has no job yet.
    """
    if tick.late or not tracker.blocking_job:
        return
    if tracker.now < due + warn_after:
        tracker.wake_at(due + warn_after)
        return
    tick.late = True
    message = f"the run for {time_text(tick.scheduled_time, 'seconds')} has waited {duration_text(warn_after)}"
    tracker.add_incident("Late", "NotBegun", f"{message} for {tracker.blocking_job}")


def _is_blacked_out(tracker: ScheduleTracker, run: Run, blackout_end: float | None) -> bool:
    """Returns whether a blackout keeps a waiting run from starting now.

    A job that was created without blackouts is exempt, and may start ahead of the runs that the blackout delays.
    """
    job = tracker.job_of(run)
    return blackout_end is not None and (not job or bool(job.spec.blackouts))


def _is_cancelled(tracker: ScheduleTracker, run: Run) -> bool:
    """Returns whether the run's job was cancelled, or a later run has replaced the run."""
    job = tracker.job_of(run)
    return bool(run.replaced or (job and job.spec.cancel))


def _may_start(tracker: ScheduleTracker, policy: str, run: Run) -> bool:
    """Returns whether the concurrency policy lets a waiting run start now.

    Only Allow lets runs overlap, and even then no two backfills, and too few requested runs to crowd out a tick.
    """
    active = tracker.status.active
    if policy != "Allow":
        return not tracker.blocking_job
    if run.is_self_service and sum(bool(other.is_self_service) for other in active) >= MOST_REQUESTED_RUNS:
        return False
    is_second_backfill = run.trigger == "Backfill" and any(other.trigger == "Backfill" for other in active)
    return not is_second_backfill and len(active) < _MOST_ACTIVE


def _replace_older_runs(tracker: ScheduleTracker, spec: ScheduleSpec, newest: Run, older_waiting: list[Run]) -> None:
    """Applies the policy Replace: cancels the schedule's older jobs, and drops its older runs that have no job.

    `newest` inherits the earliest place that those runs had in the queues for locks. An active backfill or side run
    goes on, as no later run does its work.
    """
    active = [run for run in tracker.status.active if run.trigger != "Backfill" and not run.is_side_run]
    if spec.schedule:
        active = [run for run in active if not _gives_way(tracker, run.name)]
    for run in (*older_waiting, *active):
        job = tracker.job_of(run)
        places = (newest.lock_queue_place, run.lock_queue_place, job.status.lock_queue_place if job else None)
        newest.lock_queue_place = min(filter(None, places), default=None)
        if not job:
            tracker.discard(run)
            report_dropped(tracker, run, "a later run replaced it")
            continue
        tracker.cancel_job(job.metadata.name)
        run.replaced = True
    for name in tracker.untracked_jobs:
        tracker.cancel_job(name)
