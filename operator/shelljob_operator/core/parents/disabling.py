"""Disables and enables a schedule, at once or for periods of time, which are stored in `status.pauses`.

Unlike `spec.suspend`, this state is kept in the status, where a GitOps tool does not revert it.
"""

from math import inf

from ...api import metadata_values, names
from ...api.schedule import DisabledBy, DisabledPeriod
from ...api.values import time_text
from .concurrency import ScheduleTracker

_MOST_PERIODS = 20  # keeps the status small


def enable(tracker: ScheduleTracker, why: str) -> None:
    """Enables a disabled schedule and resets its count of failures in a row. Does nothing to an enabled schedule."""
    status = tracker.status
    if status.disabled_message:
        status.disabled_message, status.disabled_by, status.failures_in_a_row = None, None, 0
        tracker.add_notice("Enabled", why)


def disable(tracker: ScheduleTracker, by: DisabledBy, why: str) -> None:
    """Disables the schedule, and records the cause in its status.

    If the schedule is disabled already, only a request or a hook replaces the recorded cause. If repeated failures or a
    disabled period replaced it, a new spec or the period's end would enable the schedule too soon.
    """
    status = tracker.status
    if not status.disabled_message:
        tracker.add_notice("Disabled", why, warning=True)
    if not status.disabled_message or by in ("Request", "Hook"):
        status.disabled_message, status.disabled_by = why, by


def apply_requests(tracker: ScheduleTracker) -> None:
    """Obeys new values of the schedule's enable and disable annotations, and starts or ends its disabled periods.

    A new period is added to the earlier periods, so a request to disable a schedule never makes it run. Only a request
    to enable the schedule removes the periods that are not over.
    """
    status = tracker.status
    periods = [*(status.disabled_periods or ()), *filter(None, (status.legacy_period, status.legacy_next_period))]
    status.legacy_period = status.legacy_next_period = None
    if tracker.take_new_request(names.ENABLE_ANNOTATION) is not None:
        periods = []
        enable(tracker, "it was enabled by request")
    if (request := tracker.take_new_request(names.DISABLE_ANNOTATION)) is not None:
        window = metadata_values.parse_disable_window(request)
        if window.start or window.until:
            periods.append(DisabledPeriod(start=window.start, until=window.until))
        else:
            disable(tracker, "Request", "it was disabled by request")
    _apply_periods(tracker, _merge_periods(periods))


def _merge_periods(periods: list[DisabledPeriod]) -> list[DisabledPeriod]:
    """Returns a schedule's disabled periods in order of time, with periods that overlap or touch merged into one.

    Past the limit on their number, the last period is extended to cover all later periods.
    """
    merged: list[DisabledPeriod] = []
    for period in sorted(periods, key=lambda period: period.start or 0):
        if merged and ((period.start or 0) <= (merged[-1].until or inf) or len(merged) == _MOST_PERIODS):
            last = merged[-1]
            last.until = max(period.until, last.until) if period.until and last.until else None
        else:
            merged.append(period)
    return merged


def _apply_periods(tracker: ScheduleTracker, periods: list[DisabledPeriod]) -> None:
    """Stores the disabled periods that are not over, and disables or enables the schedule as they begin and end."""
    status = tracker.status
    is_disabled_by_period = status.disabled_by == "Window"
    past_ends = [period.until for period in periods if period.until and tracker.now >= period.until]
    status.disabled_periods = [period for period in periods if tracker.now < (period.until or inf)] or None
    first = status.disabled_periods[0] if status.disabled_periods else None
    if first and tracker.now >= (first.start or 0):
        why = "it was disabled by request" + (f" until {time_text(first.until, 'seconds')}" if first.until else "")
        if is_disabled_by_period:
            status.disabled_message = why  # the period may have been extended
        disable(tracker, "Window", why)
        tracker.wake_at(first.until)
        return
    tracker.wake_at(first.start if first else None)
    if is_disabled_by_period:
        enable(tracker, "the time for which it was disabled is over")
        # A tick since the end of the period is made up, unless that tick has had its run.
        status.next_schedule_time = max(max(past_ends, default=tracker.now), (status.last_schedule_time or 0) + 1)
