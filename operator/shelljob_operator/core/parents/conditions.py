"""Writes the reason, message and conditions of a schedule, task or alert (a parent), and reports when it stalls.

A parent stalls when it cannot make jobs until a person acts: its spec is invalid, the API server refuses its job, or
an object that it names has been missing for too long.
"""

from typing import Any, Literal, NamedTuple

from ...api.base import make_condition
from .run_tracker import RunTracker

ConditionType = Literal["Ready", "Delivered", "Stalled", "Finished", "Reconciling"]
_MESSAGE_LENGTH = 1000  # each condition repeats the message, which can quote text of any length


class ConditionRules(NamedTuple):
    """The settings by which `status.conditions` is written for one kind: schedules, tasks or alerts.

    They are the kind's condition types, and the reasons that it shows for an invalid spec and for a refused job.
    """

    types: tuple[ConditionType, ...]
    invalid_reason: str
    refused_reason: str
    refusal_sets_stalled: bool = True  # whether a refused job makes the Stalled condition true


class ParentState(NamedTuple):
    """The reason, message and readiness that a schedule, task or alert shows if its spec and jobs are accepted."""

    reason: str
    message: str = ""
    is_ready: bool = False  # makes Ready true, or for an alert Delivered, unless the parent has stalled
    needs_person: bool = False  # makes Stalled true without a report to alerts, as for a task whose run has failed
    missing_timeout: float | None = None  # set while a named object is missing: the seconds until that is a stall


def write_state(
    tracker: RunTracker[Any], rules: ConditionRules, state: ParentState, *, spec_error: str | None, refusal: str | None
) -> None:
    """Sets the reason, message and conditions of a schedule, task or alert, and reports if it newly cannot make jobs.

    An invalid spec is shown first, then a refused job, and otherwise the kind's own `state`.
    """
    is_overdue = _track_missing_object(tracker, state.missing_timeout)
    if spec_error:
        state = ParentState(rules.invalid_reason, spec_error, needs_person=True)
    elif refusal:
        state = ParentState(rules.refused_reason, refusal, needs_person=rules.refusal_sets_stalled)
    _report_new_stall(tracker, state.reason if spec_error or refusal or is_overdue else None, state.message)

    is_stalled = state.needs_person or is_overdue
    is_ready = state.is_ready and not is_stalled
    values: dict[ConditionType, bool] = {
        "Ready": is_ready,
        "Delivered": is_ready,
        "Stalled": is_stalled,
        "Finished": is_ready or is_stalled,
        "Reconciling": not (is_ready or is_stalled),
    }
    status = tracker.status
    status.reason, status.message = state.reason, state.message[:_MESSAGE_LENGTH] or None
    status.conditions = [
        make_condition(status.conditions, tracker.now, name, values[name], state.reason, status.message)
        for name in rules.types
    ]


def _track_missing_object(tracker: RunTracker[Any], timeout: float | None) -> bool:
    """Records since when an object that the spec names has been missing, and returns whether `timeout` has passed.

    Pass None if nothing is missing. GitOps tools apply objects in any order, so a short absence is normal.
    """
    if timeout is None:
        tracker.status.missing_since = None
        return False
    since: float = tracker.status.missing_since or tracker.now
    tracker.status.missing_since = since
    if tracker.now < since + timeout:
        tracker.wake_at(since + timeout)
        return False
    return True


def _report_new_stall(tracker: RunTracker[Any], reason: str | None, message: str) -> None:
    """Stores why no jobs can be made, or None, and reports a new reason as a Kubernetes Event and to alerts."""
    if reason and reason != tracker.status.stalled:
        tracker.add_notice(reason, message, warning=True)
        tracker.add_incident("Missed", reason, f"it has stalled: {message}")
    tracker.status.stalled = reason
