"""Decides what a schedule (a ShellCronJob) does next: which runs it starts, drops or cancels. Start at `decide`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from shelljob_sidecar.protocol.verdict import Reason

from ...api import history, names
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.schedule import ScheduleReason, ScheduleStatus, ShellCronJob, SuccessfulRun
from ...api.schedule_spec import ScheduleSpec
from ...api.values import duration_text
from .. import blackouts
from ..holidays import HolidayCalendar
from ..ticks import BadSchedule
from . import concurrency, disabling, due_ticks, expected_success, holiday_lists, manual_runs, run_after
from .concurrency import ScheduleTracker
from .conditions import ConditionRules, ParentState, write_state
from .decision import ObservedJobs, ParentDecision
from .holiday_lists import HolidayList
from .run_tracker import RunTracker

_TEMPLATE_RETRY_SECONDS = 15  # no watch says when a refused template or a missing object has been mended
_CATCH_UP_SECONDS = 15  # for a new leader to learn which jobs ended while no operator was running
_CONDITIONS = ConditionRules(("Ready", "Stalled"), ScheduleReason.INVALID, ScheduleReason.JOB_REFUSED)


@dataclass(frozen=True)
class ScheduleFacts:
    """The inputs of a schedule's decision besides the schedule and its jobs, as the controller has gathered them."""

    term: str  # changes whenever an operator becomes the leader
    leading_since: float = 0  # when this operator became the leader
    template_refusal: str | None = None  # why a dry run of the template's job or pod failed
    missing_in_dry_run: str | None = None  # a message about an object that the dry run found to be missing
    missing_parent: str | None = None  # a message about a schedule, task or job that the spec names and that is missing
    cycle: Sequence[str] = ()  # schedules that wait for each other in a circle, starting with this schedule
    followed_jobs: Mapping[str, ShellJob] = field(default_factory=dict)  # the cached, finished jobs of `runAfter`
    followed: ShellCronJob | None = None  # the schedule in `runAfter`, if it exists
    followed_success: SuccessfulRun | None = None  # the latest success of the schedule in `runAfter`
    holiday_list: HolidayList = field(default_factory=HolidayList)  # what `holidays.datesFrom` holds
    upstream_calendars: Sequence[HolidayCalendar] = ()  # the holidays of the schedules before this one in a chain
    disowned_jobs: Collection[str] = ()  # the jobs that were made for ShellRequests which do not name them


def needs_template_dry_run(schedule: ShellCronJob) -> bool:
    """Returns whether the schedule's current job template has yet to pass a dry run on the API server."""
    return schedule.spec is not None and schedule.status.accepted_generation != schedule.metadata.generation


def decide(
    schedule: ShellCronJob, jobs: ObservedJobs, facts: ScheduleFacts, now: float
) -> ParentDecision[ScheduleStatus]:
    """Returns a schedule's new status, the jobs to create or cancel, and the time at which to decide again."""
    tracker, spec, spec_error = RunTracker(schedule, jobs, now), schedule.spec, schedule.spec_error
    status = tracker.status
    if schedule.spec_changed and status.disabled_by == "Failures":
        disabling.enable(tracker, "its spec changed")
    concurrency.adopt_requested_jobs(tracker, facts.disowned_jobs)
    triggering_jobs = manual_runs.apply_callbacks(tracker)
    _count_ended_runs(tracker, spec.disable_after_failures if spec else 0)
    disabling.apply_requests(tracker)

    if facts.cycle:
        spec_error = _describe_cycle(spec, facts.cycle)
    off_reason = _off_reason(status, spec, spec_error)
    for job_name in triggering_jobs:
        manual_runs.queue_for_hook(tracker, spec, facts.followed_success, job_name, off_reason)
    manual_runs.queue_for_annotation(tracker, schedule, facts.followed_success)
    run_after.follow_finished_jobs(tracker, schedule, facts.followed_jobs, off_reason)
    run_after.follow_runs_without_job(tracker, schedule, facts.followed, off_reason)
    if spec and not schedule.metadata.is_deleting:
        cron_error = _start_due_runs(tracker, schedule, spec, facts)
        spec_error = cron_error or spec_error or facts.holiday_list.error
        own_calendar = None if cron_error else due_ticks.holiday_calendar(spec, status)
        calendars = [*facts.upstream_calendars, *filter(None, [own_calendar])]
        expected_success.report_if_overdue(tracker, schedule, calendars, facts.leading_since + _CATCH_UP_SECONDS)

    has_dry_run_failed = facts.template_refusal or facts.missing_in_dry_run
    if has_dry_run_failed or facts.missing_parent:
        tracker.wake_at(tracker.now + _TEMPLATE_RETRY_SECONDS)
    if spec and not has_dry_run_failed:
        status.accepted_generation = schedule.metadata.generation
    if spec:
        status.timing = _timing_text(spec)
    missing = None if off_reason else facts.holiday_list.missing or facts.missing_parent or facts.missing_in_dry_run
    refusal = tracker.update_refusal() or facts.template_refusal
    write_state(tracker, _CONDITIONS, _state_of(status, spec, missing), spec_error=spec_error, refusal=refusal)
    decision = tracker.finish(is_disabled=status.disabled_by == "Failures")
    if names.RUN_NOW_ANNOTATION in status.requests:  # a restored copy must know not to obey that request again
        decision.annotations = {names.UID_ANNOTATION: schedule.metadata.uid}
    return decision


def _describe_cycle(spec: ScheduleSpec | None, cycle: Sequence[str]) -> str:
    """Returns the error of a schedule that waits for itself, with the field that leads into the circle."""
    next_member = cycle[1 % len(cycle)]
    if spec and spec.run_after and spec.run_after.cron_job_name == next_member:
        return f"spec.runAfter: these schedules follow each other: {', '.join(cycle)}"
    problem = "these schedules wait for each other" if len(cycle) > 1 else "the schedule waits for itself"
    return f"spec.jobTemplate.spec.after: {problem}: {', '.join(cycle)}"


def _off_reason(status: ScheduleStatus, spec: ScheduleSpec | None, spec_error: str | None) -> ScheduleReason | None:
    """Returns Invalid, Disabled or Suspended if the schedule starts no runs of its own, and otherwise None."""
    if spec_error or not spec:
        return ScheduleReason.INVALID
    if status.disabled_message:
        return ScheduleReason.DISABLED
    return ScheduleReason.SUSPENDED if spec.suspend else None


def _count_ended_runs(tracker: ScheduleTracker, disable_after_failures: int) -> None:
    """Counts the runs that have ended, reports replaced runs, and disables the schedule after too many failures."""
    status = tracker.status
    for ended in tracker.pop_ended_runs():
        earlier_failures = status.failures_in_a_row
        tracker.count_result(ended, skip_is_success=False)
        run_after.keep_success(status, ended)
        if ended.run.replaced and ended.line.result == Phase.CANCELLED:
            had_not_started = ended.job is not None and ended.job.status.was_cancelled_before_start
            how = "replaced it before it began" if had_not_started else "cut it off"
            tracker.report_missed(ended.run, "RunReplaced", f"a later run {how}")
        has_failed = status.failures_in_a_row > earlier_failures
        if has_failed and 0 < disable_after_failures <= status.failures_in_a_row and not status.disabled_message:
            why = f"{status.failures_in_a_row} runs in a row failed"
            disabling.disable(tracker, "Failures", why)
            tracker.add_incident("Missed", ScheduleReason.DISABLED, f"it is disabled: {why}")


def _start_due_runs(
    tracker: ScheduleTracker, schedule: ShellCronJob, spec: ScheduleSpec, facts: ScheduleFacts
) -> str | None:
    """Queues the run of any due tick, and starts the waiting runs that may start.

    Returns the error in the cron line of the schedule or of a blackout, if any. Requested runs start regardless.
    """
    status, cron_error, blackout_end = tracker.status, None, None
    try:
        if facts.holiday_list.is_readable:
            holiday_lists.apply(tracker, spec, facts.holiday_list)
        due_ticks.parse_cron_line(schedule, spec, status)  # a suspended schedule shows a bad line too
        blackout_end = blackouts.current_end(spec.job_template.spec.blackouts, tracker.now)
        if spec.suspend or status.disabled_message or facts.cycle:
            _stop_ticking(tracker, facts.term)
        elif not facts.holiday_list.is_readable:
            status.next_run_time = None  # the next tick is kept, and is made up once the list can be read
        else:
            _queue_startup_run(tracker, schedule, spec, facts.term)
            _advance_ticks(tracker, schedule, spec, facts.leading_since + _CATCH_UP_SECONDS)
    except BadSchedule as error:
        cron_error = str(error)
        status.next_schedule_time = status.next_run_time = None
    jitter = due_ticks.jitter_of(schedule)
    concurrency.start_waiting_runs(tracker, spec, blackout_end, jitter, schedule.metadata.creation_timestamp)
    return cron_error


def _stop_ticking(tracker: ScheduleTracker, term: str) -> None:
    """Clears the next tick of a schedule that starts no runs, and discards its ticks that have no job yet.

    A tick that a blackout delays is kept, as the schedule may be enabled again before that blackout ends.
    """
    status = tracker.status
    for run in tracker.runs:
        is_delayed_by_blackout = (run.not_before or 0) > tracker.now
        if concurrency.is_tick_or_startup(run) and not run.created and not is_delayed_by_blackout:
            tracker.discard(run)
    status.next_schedule_time = status.next_run_time = None
    status.was_off = True
    if status.startup_term:  # a change of leader in the meantime starts no run afterwards
        status.startup_term = term


def _queue_startup_run(tracker: ScheduleTracker, schedule: ShellCronJob, spec: ScheduleSpec, term: str) -> None:
    """Queues the run that `spec.runAtStartup` asks for: once for a new schedule, or once for each new leader."""
    status, runs_each_term = tracker.status, spec.run_at_startup == "OnOperatorStart"
    if status.startup_term == term:
        return
    is_first_time = not status.startup_term
    if (runs_each_term and not schedule.spec_changed) or (is_first_time and spec.run_at_startup != "Never"):
        run = Run(trigger="Startup", scheduled_time=tracker.now)
        run.not_before = blackouts.current_end(spec.job_template.spec.blackouts, tracker.now)
        concurrency.queue_or_drop_tick(tracker, spec, run)
    # Other schedules keep the old value. If they recorded each term, every new leader would write to all of them.
    if runs_each_term or is_first_time:
        status.startup_term = term


def _advance_ticks(tracker: ScheduleTracker, schedule: ShellCronJob, spec: ScheduleSpec, caught_up_time: float) -> None:
    """Handles the schedule's due tick, if any, then stores the time of the next tick and asks for a reconcile then.

    Under Forbid, a new leader leaves a tick alone until `caught_up_time` if a run is listed as active. That run's job
    may have ended while no operator was running, and must not cause the tick to be dropped.
    """
    status, jitter = tracker.status, due_ticks.jitter_of(schedule)
    ticks = due_ticks.find(schedule, spec, status, tracker.now)
    if ticks.due and spec.concurrency_policy == "Forbid" and status.active and tracker.now < caught_up_time:
        tracker.wake_at(caught_up_time)
        return
    if ticks.due is not None:
        if spec.schedule or not status.was_off:  # a delay that ran out while the schedule was off is not made up
            _handle_due_tick(tracker, spec, ticks, jitter)
        if spec.delay_after_run:
            status.delay_time = tracker.now
            ticks = due_ticks.find(schedule, spec, status, tracker.now)
    status.next_schedule_time, status.was_off = ticks.upcoming, None
    status.next_run_time = next(due_ticks.upcoming_runs(schedule, spec, status, tracker.now), None)
    tracker.wake_at(None if ticks.upcoming is None else round(ticks.upcoming + jitter, 3))


def _handle_due_tick(tracker: ScheduleTracker, spec: ScheduleSpec, ticks: due_ticks.TickTimes, jitter: float) -> None:
    """Queues a run for the due tick, unless it is on a holiday, too late or blocked. Also reports a missed tick."""
    assert ticks.due
    status, blackout_specs, due_time = tracker.status, spec.job_template.spec.blackouts, ticks.due + jitter
    run = Run(trigger="Schedule", scheduled_time=ticks.due, not_before=blackouts.current_end(blackout_specs, due_time))
    status.last_schedule_time = ticks.due
    if ticks.missed and not blackouts.current_end(blackout_specs, ticks.missed + jitter):
        # The status still has the reason from before this decision.
        was_held = status.holidays and status.reason in (ScheduleReason.INVALID, ScheduleReason.NOT_FOUND)
        cause = "the holidays could not be read" if was_held else "no operator was there"
        why = f"{cause} for it, or for any earlier one since the last run"
        concurrency.report_dropped(tracker, Run(trigger="Schedule", scheduled_time=ticks.missed), why)
    lateness = tracker.now - concurrency.due_time(run, jitter)
    calendar = due_ticks.holiday_calendar(spec, status)
    if calendar and calendar.is_skipped(ticks.due):
        tracker.record_skipped(run, "Holiday", f"{calendar.plain.local_date(ticks.due)} is a holiday")
    elif spec.starting_deadline and lateness > spec.starting_deadline:
        concurrency.report_dropped(tracker, run, f"it is {duration_text(lateness)} late")
    elif spec.concurrency_policy == "Forbid" and not run.not_before and _was_a_tick_running(status, due_time):
        concurrency.report_dropped(tracker, run, "a run was active then")
    else:
        concurrency.queue_or_drop_tick(tracker, spec, run)


def _was_a_tick_running(status: ScheduleStatus, time: float) -> bool:
    """Returns whether the schedule's history shows an earlier tick's job that ended only after this time.

    A job that only waited for its dependencies, and then gave up, does not count.
    """
    lines = map(history.Line.parse, status.history) if (status.last_finish_time or 0) > time else ()
    ticks = (line for line in lines if line.job and line.trigger == "Schedule")
    return any(line.time > time and line.reason != Reason.DEPENDENCY_NOT_MET for line in ticks)


def _state_of(status: ScheduleStatus, spec: ScheduleSpec | None, missing: str | None) -> ParentState:
    """Returns the reason and message that a schedule shows, given any message about a missing object.

    A schedule is Ready in each of these states, as deploys wait for Ready and must not hang on a disabled schedule.
    """
    if spec and missing:
        timeout = spec.job_template.spec.start_timeout
        return ParentState(ScheduleReason.NOT_FOUND, missing, is_ready=True, missing_timeout=timeout)
    if status.disabled_message:
        remedy = "`shelljob enable` or a new spec" if status.disabled_by == "Failures" else "`shelljob enable`"
        return ParentState(ScheduleReason.DISABLED, f"{status.disabled_message}; {remedy} ends this", is_ready=True)
    if spec and spec.suspend:
        message = "only manual runs start until spec.suspend is unset"
        return ParentState(ScheduleReason.SUSPENDED, message, is_ready=True)
    warning = holiday_lists.RUN_OUT_MESSAGE if status.holidays and status.holidays.has_run_out else ""
    return ParentState(ScheduleReason.RUNNING if status.active else ScheduleReason.SCHEDULED, warning, is_ready=True)


def _timing_text(spec: ScheduleSpec) -> str:
    """Returns the text for the Schedule column of `kubectl get`: the cron line, or what else starts the runs."""
    if spec.delay_after_run:
        return f"{duration_text(spec.delay_after_run)} after a run"
    return spec.schedule or (f"after {spec.run_after.cron_job_name}" if spec.run_after else "by hand")
