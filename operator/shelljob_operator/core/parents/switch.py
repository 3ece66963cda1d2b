"""Disabling a schedule and enabling it. That lives in the status, where GitOps does not revert it."""

from math import inf

from ...api import marks, names
from ...api.base import time_text
from ...api.schedule import Disabler, Pause, ScheduleStatus
from .children import Ledger

Runs = Ledger[ScheduleStatus]
_MOST_WINDOWS = 20


def enable(ledger: Runs, why: str) -> None:
    status = ledger.status
    if status.disabled:
        status.disabled, status.disabled_by, status.failures_in_a_row = None, None, 0
        ledger.notice("Enabled", why)


def disable(ledger: Runs, by: Disabler, why: str) -> None:
    """Failures and windows do not take over from another cause, which would let it end too soon."""
    status = ledger.status
    if not status.disabled:
        ledger.notice("Disabled", why, warning=True)
    if not status.disabled or by in ("Request", "Hook"):
        status.disabled, status.disabled_by = why, by


def take_in_requests(ledger: Runs) -> None:
    """Windows add up, so asking to disable a schedule never makes it run. Only enabling it takes them away."""
    status = ledger.status
    windows = [*(status.pauses or ()), *filter(None, (status.pause, status.next_pause))]
    status.pause = status.next_pause = None
    if ledger.new_request(names.ENABLE_ANNOTATION) is not None:
        windows = []
        enable(ledger, "it was enabled by request")
    if (request := ledger.new_request(names.DISABLE_ANNOTATION)) is not None:
        if any(window := marks.window(request)):
            windows.append(Pause(start=window.start, until=window.until))
        else:
            disable(ledger, "Request", "it was disabled by request")
    _keep_windows(ledger, _joined(windows))


def _joined(windows: list[Pause]) -> list[Pause]:
    """Returns them in order, those that touch as one. Past the limit the last is made longer."""
    joined: list[Pause] = []
    for window in sorted(windows, key=lambda one: one.start or 0):
        if joined and ((window.start or 0) <= (joined[-1].until or inf) or len(joined) == _MOST_WINDOWS):
            joined[-1].until = window.until and joined[-1].until and max(window.until, joined[-1].until)
        else:
            joined.append(window)
    return joined


def _keep_windows(ledger: Runs, windows: list[Pause]) -> None:
    status, is_ours = ledger.status, ledger.status.disabled_by == "Window"
    ends = [one.until for one in windows if one.until and ledger.now >= one.until]
    status.pauses = [one for one in windows if ledger.now < (one.until or inf)] or None
    first = status.pauses[0] if status.pauses else None
    if first and ledger.now >= (first.start or 0):
        why = "it was disabled by request" + (f" until {time_text(first.until, 'seconds')}" if first.until else "")
        status.disabled = why if is_ours else status.disabled
        disable(ledger, "Window", why)
        ledger.wake_at(first.until)
        return
    ledger.wake_at(first.start if first else None)
    if is_ours:
        enable(ledger, "the time for which it was disabled is over")
        # So that a tick since then is made up, unless it has had its run.
        status.next_schedule_time = max(max(ends, default=ledger.now), (status.last_schedule_time or 0) + 1)
