"""The one decision function for alerts. It does no I/O and is given the time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shelljob_sidecar.protocol.verdict import Reason

from ...api import delivery, history
from ...api.alert import AlertReason, AlertStatus, Event, ShellAlert, TestResult
from ...api.alert_spec import AlertSpec
from ...api.base import condition, time_text
from ...api.job_status import Phase
from ...api.parent import Run
from ..alerts import events
from ..alerts.digest import Holds, folded
from .children import Children, Ended, Ledger, ParentDecision

Runs = Ledger[AlertStatus]
TOTAL_TIMEOUT_SECONDS = 300
_PATIENCE_SECONDS = 15  # after its timeout and its grace, for a node that is alive to say that a delivery has ended
_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 600
# Within the window a few deliveries go at once, and then each waits twice as long: nine at most.
_PACE_WINDOW_SECONDS = 300
_PROMPT_DELIVERIES = 3
_FIRST_PAUSE_SECONDS = 5


class Facts(NamedTuple):
    sightings: Sequence[events.Sighting] = ()  # of the namespace's jobs that are not yet settled
    sources: Sequence[events.Source] = ()
    followers_of: Callable[[str], list[str]] = lambda schedule: []  # those that need its success


def decide(alert: ShellAlert, children: Children, facts: Facts, now: float) -> ParentDecision[AlertStatus]:
    ledger, spec = Ledger(alert, children, now), alert.spec
    status = ledger.status
    for ended in (*ledger.take_out_ended(), *_give_up_on_silent(ledger)):
        _count(ledger, ended)
    if spec and not alert.metadata.deleting:
        _take_in(ledger, alert, spec, facts)
    if (request := ledger.new_run_request()) is not None:
        status.test_request = request
        status.pending.insert(0, Event(event="Test", time=ledger.now, reason="Test", message="this alert reaches you"))
    if alert.spec_changed and status.retry_time:  # it may have been mended
        status.retry_time = ledger.now
    if spec and not alert.metadata.deleting and not status.active:
        _deliver_when_due(ledger)
    status.pending = folded(status.pending)
    _present(ledger, alert.fault, ledger.refusal())
    return ledger.close()


def _take_in(ledger: Runs, alert: ShellAlert, spec: AlertSpec, facts: Facts) -> None:
    status, seen, news = ledger.status, set(ledger.status.seen), []
    status.seen, wants = [], events.Wants.of(alert)
    assert wants
    for sighting in facts.sightings:
        if sighting.id in seen:
            status.seen.append(sighting.id)
        elif wants.matches(sighting.event, sighting.labels, sighting.parent_labels):
            status.seen.append(sighting.id)
            news.append(sighting.event)
    status.seen.sort()
    for source in facts.sources:
        found = events.of_source(source, status.seen_incidents.get(source.id), facts.sightings)
        news += [event for event in found if wants.matches(event, source.labels, source.parent_labels)]
    # Also of those that are not wanted, or a change of labels would bring up old news.
    status.seen_incidents = {source.id: source.incidents[-1]["number"] for source in facts.sources}
    holds = Holds(status, spec.min_interval, ledger.now)
    holds.release_what_is_due()
    for event in sorted(news, key=lambda event: event.time):
        told = events.with_log_lines(event, spec.log_lines)
        if told.parent and events.stops_followers(told):
            told.followers = facts.followers_of(told.parent.partition("/")[2]) or None
        holds.offer(told)
    ledger.wake_at(holds.next_release)


def _give_up_on_silent(ledger: Runs) -> list[Ended]:
    """A job on a node that does not answer never ends. Here a message twice is better than none."""
    ended = []
    for run in list(ledger.status.active):
        if not (job := ledger.jobs.get(run.name or "")):
            continue
        allowed = (job.spec.total_timeout or TOTAL_TIMEOUT_SECONDS) + job.spec.grace_timeout + _PATIENCE_SECONDS
        if ledger.now < job.metadata.creation_timestamp + allowed:
            ledger.wake_at(job.metadata.creation_timestamp + allowed)
            continue
        ledger.status.active.remove(run)
        line = history.Line(ledger.now, Phase.FAILED, Reason.TOTAL_TIMEOUT, run.name, run.trigger, run.scheduled_time)
        ended.append(Ended(run, None, line._replace(message="it has not ended, long after its totalTimeout")))
    return ended


def _count(ledger: Runs, ended: Ended) -> None:
    status, line = ledger.status, ended.line
    outputs = (ended.job.status.outputs if ended.job else None) or {}
    own_words = outputs.get(delivery.FAULT_OUTPUT)
    ledger.count(ended._replace(line=line._replace(message=own_words or line.message)))
    if line.result == Phase.SUCCEEDED:
        status.sending, status.failed_tries, status.fault, status.retry_time = [], 0, None, None
    else:
        reached = outputs.get(delivery.REACHED_OUTPUT, "").split()
        for event in status.sending:
            event.reached = sorted({*(event.reached or ()), *reached}) or None
        status.sending, status.fault = folded(status.sending), own_words or f"{line.job}: {line.reason}: {line.message}"
        delay = _FIRST_RETRY_SECONDS * 2 ** min(status.failed_tries, 10)
        status.failed_tries += 1
        status.retry_time = round(ledger.now + min(delay, _LONGEST_RETRY_SECONDS), 3)
    _answer_test(status, ended.run.request, status.fault)


def _answer_test(status: AlertStatus, request: str | None, fault: str | None) -> None:
    if request is not None:
        status.test = TestResult(request=request, delivered=not fault, message=fault or "the test message has arrived")


def _deliver_when_due(ledger: Runs) -> None:
    """News does not wait for a retry, so that one dead URL delays nothing for the others."""
    status = ledger.status
    recent = [time for time in status.delivery_times if time > ledger.now - _PACE_WINDOW_SECONDS]
    times = [status.retry_time or ledger.now] if status.sending else []
    if status.pending:
        times.append(_next_in_pace(recent) if status.test_request is None else ledger.now)
    if not times or ledger.now < min(times):
        ledger.wake_at(min(times, default=None))
        return
    if status.pending and status.test_request is None:
        status.delivery_times = [*recent, ledger.now]
    ledger.give_turn(Run(trigger="Alert", scheduled_time=ledger.now, request=status.test_request))
    status.sending, status.pending = folded([*status.sending, *status.pending]), []
    status.test_request = status.retry_time = None


def _next_in_pace(recent: Sequence[float]) -> float:
    if len(recent) < _PROMPT_DELIVERIES:
        return 0
    pause: float = _FIRST_PAUSE_SECONDS * 2 ** (len(recent) - _PROMPT_DELIVERIES)
    return min(recent[-1] + pause, recent[0] + _PACE_WINDOW_SECONDS)


def _present(ledger: Runs, invalid: str | None, refusal: str | None) -> None:
    status = ledger.status
    status.undelivered = sum(event.count for event in (*status.pending, *status.sending))
    if obstacle := invalid or refusal:
        for request in (*(run.request for run in status.active if not run.created), status.test_request):
            _answer_test(status, request, obstacle)
    if invalid:
        reason, message = AlertReason.INVALID, invalid
    elif fault := refusal or status.fault:
        retry = f". The next try is at {time_text(status.retry_time, 'seconds')}" if status.retry_time else ""
        reason, message = AlertReason.NOT_DELIVERED, fault[:900] + retry
    else:
        reason, message = AlertReason.DELIVERING if status.undelivered else AlertReason.IDLE, ""
    ledger.note_stall(reason if obstacle else None, message)
    status.reason, status.message = reason, message[:1000] or None
    # There is no Ready, and a refusal is no stall: deploys wait for those, and must not hang on a chat service.
    status.conditions = [
        condition(status.conditions, ledger.now, kind, holds, reason, status.message)
        for kind, holds in (("Delivered", not (obstacle or status.fault)), ("Stalled", bool(invalid)))
    ]
