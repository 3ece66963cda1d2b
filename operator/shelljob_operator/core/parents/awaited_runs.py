"""Judges an entry of `after` that names a schedule: finds the run that the waiting job needs, and that run's result.

The tick is computed from the cron line, so a tick that has left no trace yet is still waited for. Results come from the
schedule's history and not from its jobs, which may have been deleted. Start at `state_of`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ...api import facts, history, inputs
from ...api.gate_spec import Dependency
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.schedule import ScheduleStatus, ShellCronJob
from ...api.values import duration_text, time_text
from ..job.dependencies import DependencyState
from ..ticks import BadSchedule, Ticks
from . import due_ticks


class Upstream(NamedTuple):
    """A schedule that a job waits for, as the controller has found it."""

    schedule: ShellCronJob
    # The schedule whose ticks or runs its own runs are for: itself or, for a follower, the first schedule of its chain.
    clock: ShellCronJob
    uncounted_jobs: Sequence[ShellJob] = ()  # its jobs that its status may not list yet


class _KnownRun(NamedTuple):
    """A run of the awaited schedule that is on record. Its scheduled time is in whole seconds, as a job's is."""

    scheduled_time: float
    trigger: str
    job: str | None
    result: str | None = None  # as in the history, but Skipped for every skipped run; None until the run has ended


class _Window(NamedTuple):
    """The scheduled times of the runs that count for one waiting job."""

    start: float  # the time of the tick or run that the job needs
    end: float  # from this time on, runs belong to a later job
    ticks: Ticks | None
    is_empty: bool  # no tick or run is recent enough, so `start` is only the earliest time that `within` allows

    def includes(self, run: _KnownRun) -> bool:
        """Returns whether the run is the one that the job needs, a rerun of it, or an extra run that mends it."""
        time = run.scheduled_time
        if not self.start <= time < self.end:
            return False
        is_later_tick = time > self.start and self.ticks is not None and self.ticks.latest(time, time) is not None
        return run.trigger == "Manual" or not is_later_tick


def state_of(job: ShellJob, dependency: Dependency, upstream: Upstream, own: ShellCronJob | None) -> DependencyState:
    """Returns the result of the schedule's run that the job waits for, or why there is none yet.

    `own` is the job's own schedule, if it has one. A result that a rerun could still mend is not given.
    """
    status, waiting = upstream.schedule.status, DependencyState(upstream.schedule.metadata.uid)
    job_time = job.scheduled_time or job.metadata.creation_timestamp
    known = _known_runs(status, upstream.uncounted_jobs)
    owed = known if upstream.clock is upstream.schedule else [*known, *_known_runs(upstream.clock.status)]
    try:
        window = _window(job_time, dependency.within or 0, _ticks(upstream.clock), _next_tick(own, job_time), owed)
    except BadSchedule:
        return waiting._replace(why_waiting="is invalid, so its ticks are not known")
    runs = list(filter(window.includes, known))
    if successes := [run for run in runs if run.result == Phase.SUCCEEDED]:
        run = _nearest(successes, job_time)
        return waiting._replace(result=Phase.SUCCEEDED, run=run.job, handed_on=_handed_on(status, run))
    if not runs:
        return waiting._replace(why_waiting=_describe_absence(window, job_time))
    last, subject = runs[-1], f"its run for {time_text(runs[-1].scheduled_time, 'seconds')}"
    if last.result == history.SKIPPED:
        return waiting._replace(result=Phase.SUCCEEDED, run=last.job, is_skipped=True)
    if last.result is None:
        return waiting._replace(why_waiting=f"has not ended {subject}")
    if last.result == history.MISSED:
        return waiting._replace(why_waiting=f"has missed {subject}")
    if facts.is_dependency_met(dependency.result, last.result):
        return waiting._replace(result=Phase(last.result), run=last.job)
    return waiting._replace(why_waiting=f"has ended {subject} as {last.result} ({last.job})")


def _known_runs(status: ScheduleStatus, uncounted_jobs: Sequence[ShellJob] = ()) -> list[_KnownRun]:
    """Returns the schedule's runs that are on record: the ended ones in order, then the others, and no side run."""
    runs = [
        _KnownRun(int(success.scheduled_time), "", success.job, Phase.SUCCEEDED)  # it may have left the history
        for success in status.successes or ()
    ]
    runs += [
        _KnownRun(line.scheduled_time, line.trigger, line.job, history.SKIPPED if line.is_skipped else line.result)
        for line in map(history.Line.parse, status.history)
        if not line.is_side_run
    ]
    runs += [
        _KnownRun(int(run.scheduled_time), run.trigger, run.name)
        for run in (*status.active, *status.waiting)
        if not run.is_side_run
    ]
    return runs + _unlisted_runs(uncounted_jobs, {run.job for run in runs})


def _unlisted_runs(jobs: Sequence[ShellJob], listed: set[str | None]) -> list[_KnownRun]:
    """Returns the runs that a person has just started, and that the schedule has yet to list.

    Without them, a job that is created just after such a run would take the run before it for the latest.
    """
    return [
        _KnownRun(job.scheduled_time or job.metadata.creation_timestamp, job.trigger, job.metadata.name)
        for job in jobs
        if job.is_made_by_a_person and not job.is_side_run and job.metadata.name not in listed
    ]


def _ticks(schedule: ShellCronJob) -> Ticks | None:
    """Returns the ticks of a schedule's cron line, or None if it has none. Raises BadSchedule if it is invalid."""
    if not schedule.spec:
        raise BadSchedule(schedule.spec_error)
    return due_ticks.parse_cron_line(schedule, schedule.spec, schedule.status)


def _next_tick(schedule: ShellCronJob | None, time: float) -> float | None:
    """Returns the first tick after `time` of the waiting job's own schedule, or None if no such tick is known."""
    try:
        ticks = _ticks(schedule) if schedule else None
    except BadSchedule:
        return None
    return ticks.after(time) if ticks else None


def _window(
    job_time: float, within: float, ticks: Ticks | None, own_next_tick: float | None, owed: Sequence[_KnownRun]
) -> _Window:
    """Returns the span of the runs that count for a job. It ends where that of the next job of its schedule begins.

    Without `ticks`, the job needs the latest of the runs in `owed`.
    """
    earliest, end = job_time - within, own_next_tick or job_time + within
    if ticks:
        needed = ticks.latest(earliest, job_time)
        next_jobs_tick = ticks.latest(job_time, own_next_tick) if own_next_tick else end
        end = max(ticks.after(job_time), next_jobs_tick or 0)
    else:
        needed = max((run.scheduled_time for run in owed if earliest <= run.scheduled_time <= job_time), default=None)
    return _Window(needed or earliest, end, ticks, is_empty=needed is None)


def _nearest(successes: Sequence[_KnownRun], job_time: float) -> _KnownRun:
    """Returns the latest success up to the job's time or, if there is none, the latest of those that came after it."""
    in_time = [run for run in successes if run.scheduled_time <= job_time]
    return max(reversed(in_time or successes), key=lambda run: run.scheduled_time)


def _handed_on(status: ScheduleStatus, run: _KnownRun) -> inputs.HandedOn:
    """Returns what a successful run hands on. A schedule that keeps no successes has never had anything to hand on."""
    if not status.successes:
        return inputs.HandedOn()
    kept = (success.handed_on for success in status.successes if int(success.scheduled_time) == run.scheduled_time)
    return next(kept, inputs.FORGOTTEN)


def _describe_absence(window: _Window, job_time: float) -> str:
    """Returns the words, to follow the schedule's name, for why it has no run that counts."""
    if not window.is_empty:
        return f"has no run on record for {time_text(window.start, 'seconds')}"
    span = f"the {duration_text(job_time - window.start)} before {time_text(job_time, 'seconds')}"
    return f"has no {'tick' if window.ticks else 'run'} in {span}"
