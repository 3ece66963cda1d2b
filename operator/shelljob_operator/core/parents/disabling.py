"""Disables and enables a schedule, at once or for the periods that are called pauses.

Unlike `spec.suspend`, this state is kept in the status, where a GitOps tool does not revert it.
"""

from math import inf

from ...api import metadata_values, names
from ...api.schedule import DisabledBy, Pause
from ...api.values import time_text
from .concurrency import ScheduleTracker

_MOST_PAUSES = 20  # keeps the status small


def enable(tracker: ScheduleTracker, why: str) -> None:
    """Enables the schedule if it is disabled, and then resets its count of failures in a row."""
    status = tracker.status
    if status.disabled:
        status.disabled, status.disabled_by, status.failures_in_a_row = None, None, 0
        tracker.add_notice("Enabled", why)


def disable(tracker: ScheduleTracker, by: DisabledBy, why: str) -> None:
    """Disables the schedule, and records the cause in its status.

    Failures and pauses do not overwrite an earlier cause, as a new spec or the pause's end would then enable the
    schedule too soon.
    """
    status = tracker.status
    if not status.disabled:
        tracker.add_notice("Disabled", why, warning=True)
    if not status.disabled or by in ("Request", "Hook"):
        status.disabled, status.disabled_by = why, by


def apply_requests(tracker: ScheduleTracker) -> None:
    """Obeys new values of the schedule's enable and disable annotations, and starts or ends its pauses.

    Pauses add up, so a request to disable a schedule never makes it run. Only a request to enable it removes them.
    """
    status = tracker.status
    pauses = [*(status.pauses or ()), *filter(None, (status.pause, status.next_pause))]
    status.pause = status.next_pause = None
    if tracker.take_new_request(names.ENABLE_ANNOTATION) is not None:
        pauses = []
        enable(tracker, "it was enabled by request")
    if (request := tracker.take_new_request(names.DISABLE_ANNOTATION)) is not None:
        window = metadata_values.parse_disable_window(request)
        if window.start or window.until:
            pauses.append(Pause(start=window.start, until=window.until))
        else:
            disable(tracker, "Request", "it was disabled by request")
    _apply_pauses(tracker, _merge_pauses(pauses))


def _merge_pauses(pauses: list[Pause]) -> list[Pause]:
    """Returns the pauses in order of time, with pauses that overlap or touch merged into one.

    Past the limit on their number, the last pause is extended to cover all later pauses.
    """
    merged: list[Pause] = []
    for pause in sorted(pauses, key=lambda pause: pause.start or 0):
        if merged and ((pause.start or 0) <= (merged[-1].until or inf) or len(merged) == _MOST_PAUSES):
            last = merged[-1]
            last.until = max(pause.until, last.until) if pause.until and last.until else None
        else:
            merged.append(pause)
    return merged


def _apply_pauses(tracker: ScheduleTracker, pauses: list[Pause]) -> None:
    """Stores the pauses that are not over, disables the schedule during a pause, and enables it after that pause."""
    status = tracker.status
    is_disabled_by_pause = status.disabled_by == "Window"
    past_ends = [pause.until for pause in pauses if pause.until and tracker.now >= pause.until]
    status.pauses = [pause for pause in pauses if tracker.now < (pause.until or inf)] or None
    first = status.pauses[0] if status.pauses else None
    if first and tracker.now >= (first.start or 0):
        why = "it was disabled by request" + (f" until {time_text(first.until, 'seconds')}" if first.until else "")
        if is_disabled_by_pause:
            status.disabled = why  # the pause may have been extended
        disable(tracker, "Window", why)
        tracker.wake_at(first.until)
        return
    tracker.wake_at(first.start if first else None)
    if is_disabled_by_pause:
        enable(tracker, "the time for which it was disabled is over")
        # A tick since the end of the pause is made up, unless that tick has had its run.
        status.next_schedule_time = max(max(past_ends, default=tracker.now), (status.last_schedule_time or 0) + 1)
