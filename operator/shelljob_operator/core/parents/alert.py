"""Decides what an alert (a ShellAlert) does next: which events it records, its rate limit, and when it retries.

Start at `decide`. An event goes from `status.pending` to `status.sending`, and leaves when a delivery has succeeded.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shelljob_sidecar.protocol.verdict import Reason

from ...api import delivery_contract, history
from ...api.alert import AlertEvent, AlertReason, AlertStatus, ShellAlert, TestResult
from ...api.alert_spec import AlertSpec
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.values import time_text
from ..alerts import events
from ..alerts.throttling import RepeatThrottle, condense
from .conditions import ConditionRules, ParentState, write_state
from .decision import ObservedJobs, ParentDecision
from .run_tracker import EndedRun, RunTracker

AlertTracker = RunTracker[AlertStatus]
DELIVERY_TIMEOUT_SECONDS = 300  # a delivery's `totalTimeout`, unless the alert's template sets another
_END_REPORT_SECONDS = 15  # after a delivery's timeout and grace period, for a live node to report the delivery's end
# The delay before a retry doubles with each failure.
_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 600
# Within the window a few deliveries start at once, and then each waits twice as long as the last: nine at most.
_RATE_WINDOW_SECONDS = 300
_IMMEDIATE_DELIVERIES = 3
_FIRST_RATE_DELAY_SECONDS = 5
_CAUSE_LENGTH = 900  # of a failure's cause in the status message, so that the time of the retry is never cut
# An alert has no Ready condition, and a refused delivery does not set Stalled: deploys wait for those two conditions,
# and must not hang on a chat service.
_CONDITIONS = ConditionRules(
    ("Delivered", "Stalled"), AlertReason.INVALID, AlertReason.NOT_DELIVERED, refusal_sets_stalled=False
)


class AlertFacts(NamedTuple):
    """The events and incidents in an alert's namespace, which the controller gathers for the alert's decision."""

    job_events: Sequence[events.JobEvent] = ()  # of the jobs that are still in the operator's cache
    parent_incidents: Sequence[events.ParentIncidents] = ()
    # Given a schedule's name, returns the names of the schedules that need its success in order to run.
    followers_of: Callable[[str], list[str]] = lambda schedule: []


def decide(alert: ShellAlert, jobs: ObservedJobs, facts: AlertFacts, now: float) -> ParentDecision[AlertStatus]:
    """Returns an alert's new status, any delivery job to create, and the time at which to decide again."""
    tracker, spec = RunTracker(alert, jobs, now), alert.spec
    status = tracker.status
    for ended in (*tracker.pop_ended_runs(), *_pop_overdue_deliveries(tracker)):
        _count_ended_delivery(tracker, ended)
    if spec and not alert.metadata.is_deleting:
        _record_new_events(tracker, alert, spec, facts)
    if (request := tracker.take_run_request()) is not None:
        status.test_request = request
        status.pending.insert(
            0, AlertEvent(event="Test", time=tracker.now, reason="Test", message="this alert reaches you")
        )
    if alert.spec_changed and status.retry_time:  # the edit may have mended the cause of the failure
        status.retry_time = tracker.now
    if spec and not alert.metadata.is_deleting and not status.active:
        _start_delivery_if_due(tracker)
    status.pending = condense(status.pending)
    status.undelivered = sum(event.count for event in (*status.pending, *status.sending))

    refusal = tracker.update_refusal()
    if error := alert.spec_error or refusal:
        _fail_unsent_tests(status, error)
    refusal = refusal and _with_retry_time(status, refusal)
    write_state(tracker, _CONDITIONS, _state_of(status), spec_error=alert.spec_error, refusal=refusal)
    return tracker.finish()


def _record_new_events(tracker: AlertTracker, alert: ShellAlert, spec: AlertSpec, facts: AlertFacts) -> None:
    """Queues the alert's new events and any held-back repeats that are due, and holds back new repeats.

    Also asks for a reconcile at the time when the next held-back repeat is due.
    """
    status, event_filter = tracker.status, events.EventFilter.from_alert(alert)
    assert event_filter
    new_events = [
        *_take_new_job_events(status, event_filter, facts),
        *_take_new_incident_events(status, event_filter, facts),
    ]
    throttle = RepeatThrottle(status, spec.min_interval, tracker.now)
    throttle.release_due_repeats()
    for event in sorted(new_events, key=lambda event: event.time):
        trimmed = events.limit_script_output(event, spec.log_lines)
        if trimmed.parent and events.stops_followers(trimmed):
            trimmed.followers = facts.followers_of(trimmed.parent.partition("/")[2]) or None
        throttle.queue_or_hold(trimmed)
    tracker.wake_at(throttle.next_release_time)


def _take_new_job_events(status: AlertStatus, event_filter: events.EventFilter, facts: AlertFacts) -> list[AlertEvent]:
    """Returns the job events that the alert selects and has not seen before, and records them in `status.seen`.

    The ID of an event that no job shows any more is dropped from that list.
    """
    seen_before, new_events = set(status.seen), []
    status.seen = []
    for job_event in facts.job_events:
        if job_event.id in seen_before:
            status.seen.append(job_event.id)
        elif event_filter.matches(job_event.event, job_event.job_labels, job_event.parent_labels):
            status.seen.append(job_event.id)
            new_events.append(job_event.event)
    status.seen.sort()
    return new_events


def _take_new_incident_events(
    status: AlertStatus, event_filter: events.EventFilter, facts: AlertFacts
) -> list[AlertEvent]:
    """Returns the events that the alert selects among the new incidents of schedules and tasks, and marks those seen.

    Incidents that the alert does not select are marked too, or a change of labels would bring up old incidents.
    """
    new_events = []
    for parent in facts.parent_incidents:
        found = events.of_new_incidents(parent, status.seen_incidents.get(parent.id), facts.job_events)
        new_events += [event for event in found if event_filter.matches(event, parent.job_labels, parent.parent_labels)]
    status.seen_incidents = {parent.id: parent.incidents[-1]["number"] for parent in facts.parent_incidents}
    return new_events


def _pop_overdue_deliveries(tracker: AlertTracker) -> list[EndedRun]:
    """Removes the active deliveries that are long past their `totalTimeout`, and returns them as failed runs.

    A job on a node that does not answer never ends. For an alert, a message that arrives twice is better than none.
    """
    overdue = []
    for run in list(tracker.status.active):
        if not (job := tracker.job_of(run)):
            continue
        allowed = (job.spec.total_timeout or DELIVERY_TIMEOUT_SECONDS) + job.spec.grace_timeout + _END_REPORT_SECONDS
        deadline = job.metadata.creation_timestamp + allowed
        if tracker.now < deadline:
            tracker.wake_at(deadline)
            continue
        tracker.status.active.remove(run)
        line = history.Line(tracker.now, Phase.FAILED, Reason.TOTAL_TIMEOUT, run.name, run.trigger, run.scheduled_time)
        overdue.append(EndedRun(run, None, line._replace(message="it has not ended, long after its totalTimeout")))
    return overdue


def _count_ended_delivery(tracker: AlertTracker, ended: EndedRun) -> None:
    """Counts an ended delivery: forgets its events if it succeeded, and otherwise sets the time of a retry."""
    status, line = tracker.status, ended.line
    outputs = (ended.job.status.outputs if ended.job else None) or {}
    reported_error = outputs.get(delivery_contract.ERROR_OUTPUT)
    tracker.count_result(ended._replace(line=line._replace(message=reported_error or line.message)))
    if _has_reached_every_url(ended):
        status.sending, status.failed_tries, status.fault, status.retry_time = [], 0, None, None
    else:
        reached = outputs.get(delivery_contract.REACHED_OUTPUT, "")
        for position, event in enumerate(status.sending):
            event.reached = sorted({*(event.reached or ()), *delivery_contract.receipts_for(position, reached)}) or None
        status.sending = condense(status.sending)
        status.fault = reported_error or f"{line.job}: {line.reason}: {line.message}"
        delay = _FIRST_RETRY_SECONDS * 2 ** min(status.failed_tries, 10)  # ten doublings exceed the longest delay
        status.failed_tries += 1
        status.retry_time = round(tracker.now + min(delay, _LONGEST_RETRY_SECONDS), 3)
    _record_test_result(status, ended.run.request, status.fault)


def _has_reached_every_url(ended: EndedRun) -> bool:
    """Returns whether a delivery's job succeeded, so that the alert may forget the events that the job carried.

    A job that failed, was cancelled or was deleted may have sent nothing, and its events would be lost.
    """
    return ended.line.result == Phase.SUCCEEDED


def _record_test_result(status: AlertStatus, request: str | None, error: str | None) -> None:
    """Stores in `status.test` whether the test message for `request` has arrived. Does nothing without a request."""
    if request is not None:
        status.test = TestResult(request=request, delivered=not error, message=error or "the test message has arrived")


def _fail_unsent_tests(status: AlertStatus, error: str) -> None:
    """Records a failure for each requested test message that has no delivery job, as no such job can be created."""
    for request in (*(run.request for run in status.active if not run.created), status.test_request):
        _record_test_result(status, request, error)


def _start_delivery_if_due(tracker: AlertTracker) -> None:
    """Starts one delivery for all undelivered events if one is due, or else asks for a reconcile at that time.

    New events do not wait for a retry, so that one dead URL delays nothing for the other URLs. A test message does not
    wait for the rate limit either.
    """
    status = tracker.status
    recent_starts = [time for time in status.delivery_times if time > tracker.now - _RATE_WINDOW_SECONDS]
    due_times = [status.retry_time or tracker.now] if status.sending else []
    if status.pending:
        due_times.append(_earliest_next_start(recent_starts) if status.test_request is None else tracker.now)
    if not due_times or tracker.now < min(due_times):
        tracker.wake_at(min(due_times, default=None))
        return
    if status.pending and status.test_request is None:
        status.delivery_times = [*recent_starts, tracker.now]
    tracker.activate(Run(trigger="Alert", scheduled_time=tracker.now, request=status.test_request))
    status.sending, status.pending = condense([*status.sending, *status.pending]), []
    status.test_request = status.retry_time = None


def _earliest_next_start(recent_starts: Sequence[float]) -> float:
    """Returns the time from which the rate limit allows another delivery, given when the recent deliveries started."""
    if len(recent_starts) < _IMMEDIATE_DELIVERIES:
        return 0
    delay: float = _FIRST_RATE_DELAY_SECONDS * 2 ** (len(recent_starts) - _IMMEDIATE_DELIVERIES)
    return min(recent_starts[-1] + delay, recent_starts[0] + _RATE_WINDOW_SECONDS)


def _state_of(status: AlertStatus) -> ParentState:
    """Returns the reason and message that an alert shows: NotDelivered after a failure, or else Delivering or Idle."""
    if status.fault:
        return ParentState(AlertReason.NOT_DELIVERED, _with_retry_time(status, status.fault))
    return ParentState(AlertReason.DELIVERING if status.undelivered else AlertReason.IDLE, is_ready=True)


def _with_retry_time(status: AlertStatus, error: str) -> str:
    """Returns the error of a delivery as a status message, followed by the time of the next try if one is set."""
    retry = f". The next try is at {time_text(status.retry_time, 'seconds')}" if status.retry_time else ""
    return error[:_CAUSE_LENGTH] + retry
