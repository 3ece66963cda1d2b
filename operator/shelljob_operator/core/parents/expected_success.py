"""Implements `spec.expectSuccessEvery`: tells alerts when a schedule has had no successful run for too long."""

from collections.abc import Sequence

from ...api.schedule import ScheduleStatus, ShellCronJob
from ...api.values import duration_text, time_text
from ..holidays import HolidayCalendar
from .concurrency import ScheduleTracker

_REASON = "NoRecentSuccess"


def report_if_overdue(
    tracker: ScheduleTracker, schedule: ShellCronJob, calendars: Sequence[HolidayCalendar], caught_up_time: float
) -> None:
    """Reports `Missed` once when the schedule's next success is overdue, or asks for a reconcile at that time.

    Until `caught_up_time` an active run is waited for, as it may have succeeded while no operator was running.
    `calendars` has the holidays of the schedule, and of the schedules before it in a chain.
    """
    status, spec = tracker.status, schedule.spec
    if not spec:
        return
    if status.last_success_time != schedule.status.last_success_time:
        status.excused_seconds = status.success_overdue = None
    _track_suspension(status, tracker.now, is_suspended=spec.suspend)
    if not spec.expect_success_every or spec.suspend:
        status.success_overdue = None
        return
    since = status.last_success_time or schedule.metadata.creation_timestamp
    due = since + spec.expect_success_every + (status.excused_seconds or 0)
    due = _put_off_by_holidays(due, calendars, since, max(due, tracker.now))
    if tracker.now < due:
        status.success_overdue = None
        tracker.wake_at(due)
    elif status.active and tracker.now < caught_up_time:
        tracker.wake_at(caught_up_time)
    elif not status.success_overdue:
        status.success_overdue = True
        last = f"the last did at {time_text(since, 'seconds')}" if status.last_success_time else "none ever has"
        message = f"no run has succeeded for {duration_text(spec.expect_success_every)}; {last}"
        tracker.add_notice(_REASON, message, warning=True)
        tracker.add_incident("Missed", _REASON, message)


def _put_off_by_holidays(due: float, calendars: Sequence[HolidayCalendar], since: float, until: float) -> float:
    """Returns the time at which a success is `due` once the holidays after the last success, `since`, are left out."""
    counted_until = 0.0
    for start, end in sorted(period for calendar in calendars for period in calendar.excused_periods(since, until)):
        if start <= due and end > max(since, counted_until):
            due, counted_until = due + end - max(start, counted_until), end
    return due


def _track_suspension(status: ScheduleStatus, now: float, *, is_suspended: bool) -> None:
    """Notes when a suspension begins. When it ends, excuses the part of it that came after the last success."""
    if is_suspended:
        status.suspended_since = status.suspended_since or now
    elif status.suspended_since:
        seconds = now - max(status.suspended_since, status.last_success_time or 0)
        status.excused_seconds, status.suspended_since = round((status.excused_seconds or 0) + seconds, 3), None
