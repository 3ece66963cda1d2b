"""The one decision function for schedules. It does no I/O and is given the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...api import history, marks, names
from ...api.base import condition, duration_text
from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.parent import Run
from ...api.schedule import ScheduleReason, ScheduleStatus, ShellCronJob, Success
from ...api.schedule_spec import ScheduleSpec
from .. import blackouts
from ..ticks import BadSchedule
from . import clock, concurrency, following, switch
from .children import Children, Ledger, ParentDecision

Runs = Ledger[ScheduleStatus]
_TEMPLATE_RETRY_SECONDS = 15
_CATCH_UP_SECONDS = 15  # for a new leader to learn which runs have ended while nobody looked


@dataclass(frozen=True)
class Facts:
    term: str  # changes whenever an operator takes the lead
    leading_since: float = 0
    template_refusal: str | None = None  # why a dry run of its job or pod fails; see `wants_template_check`
    followed: Mapping[str, ShellJob] = field(default_factory=dict)  # the ended, unsettled runs that `runAfter` names
    cycle: Sequence[str] = ()  # schedules that follow each other, starting with this one
    template_lacks: str | None = None  # what that dry run found to be absent
    missing: str | None = None  # a schedule or task that it names, and that does not exist
    followed_success: Success | None = None  # the latest of the schedule that it follows


def wants_template_check(schedule: ShellCronJob) -> bool:
    return schedule.spec is not None and schedule.status.accepted_generation != schedule.metadata.generation


def decide(schedule: ShellCronJob, children: Children, facts: Facts, now: float) -> ParentDecision[ScheduleStatus]:
    ledger, spec, fault = Ledger(schedule, children, now), schedule.spec, schedule.fault
    status = ledger.status
    if schedule.spec_changed and status.disabled_by == "Failures":
        switch.enable(ledger, "its spec changed")
    concurrency.adopt_requested(ledger)
    triggered_by = _carry_out_callbacks(ledger)
    _count_ended(ledger, spec.disable_after_failures if spec else 0)
    switch.take_in_requests(ledger)
    if facts.cycle:
        fault = f"spec.runAfter: these schedules follow each other: {', '.join(facts.cycle)}"
    off = _why_off(status, spec, fault)
    for job in triggered_by:
        _take_in_hooks_trigger(ledger, _manual_run(ledger, facts), job, off)
    _take_in_run_request(ledger, schedule, facts)
    following.follow(ledger, schedule, facts.followed, off)
    if spec and not schedule.metadata.deleting:
        fault = _run_what_is_due(ledger, schedule, spec, facts) or fault
    if facts.template_refusal or facts.template_lacks or facts.missing:
        ledger.wake_at(ledger.now + _TEMPLATE_RETRY_SECONDS)
    if spec and not (facts.template_refusal or facts.template_lacks):
        status.accepted_generation = schedule.metadata.generation
    missing = None if off else facts.missing or facts.template_lacks
    _present(ledger, spec, fault, ledger.refusal() or facts.template_refusal, missing)
    decision = ledger.close(is_disabled=status.disabled_by == "Failures")
    if names.RUN_NOW_ANNOTATION in status.requests:
        decision.marks = {names.UID_ANNOTATION: schedule.metadata.uid}
    return decision


def _why_off(status: ScheduleStatus, spec: ScheduleSpec | None, fault: str | None) -> ScheduleReason | None:
    """Returns the reason for which it starts no run but those that people ask for, if there is one."""
    if fault or not spec:
        return ScheduleReason.INVALID
    return ScheduleReason.DISABLED if status.disabled else ScheduleReason.SUSPENDED if spec.suspend else None


def _manual_run(ledger: Runs, facts: Facts) -> Run:
    run = Run(trigger="Manual", scheduled_time=ledger.now)
    if success := facts.followed_success:
        run.inputs, run.lost_inputs = success.outputs, success.lost_outputs
    return run


def _take_in_hooks_trigger(ledger: Runs, run: Run, job: str, off: ScheduleReason | None) -> None:
    """Or nothing could stop a schedule whose every run asks for another."""
    if off:
        ledger.leave_out(run, off, f"it was {off.lower()} when a hook of {job} asked for a run")
    else:
        ledger.queue(run, concurrency.MOST_WAITING)


def _carry_out_callbacks(ledger: Runs) -> list[str]:
    """Disables and enables. Returns the jobs whose hooks have asked for a run."""
    triggered_by = []
    for run in ledger.status.active:
        job, why = ledger.jobs.get(run.name or ""), f"a hook of {run.name} asked for it"
        for callback in (job and job.status.callbacks) or ():
            if callback.number <= (run.callbacks or 0):
                continue
            run.callbacks = callback.number
            if callback.action == "trigger":
                triggered_by.append(run.name or "")
            elif callback.action == "disable":
                switch.disable(ledger, "Hook", why)
            else:
                switch.enable(ledger, why)
    return triggered_by


def _count_ended(ledger: Runs, most_failures: int) -> None:
    status = ledger.status
    for ended in ledger.take_out_ended():
        earlier_failures = status.failures_in_a_row
        ledger.count(ended)
        following.keep_outputs(status, ended)
        if ended.run.replaced and ended.line.result == Phase.CANCELLED:
            how = "replaced it before it began" if ended.job and ended.job.status.called_off else "cut it off"
            ledger.miss(ended.run, "RunReplaced", f"a later run {how}")
        has_failed = status.failures_in_a_row > earlier_failures
        if has_failed and 0 < most_failures <= status.failures_in_a_row and not status.disabled:
            why = f"{status.failures_in_a_row} runs in a row failed"
            switch.disable(ledger, "Failures", why)
            ledger.report("Missed", ScheduleReason.DISABLED, f"it is disabled: {why}")


def _take_in_run_request(ledger: Runs, schedule: ShellCronJob, facts: Facts) -> None:
    request = ledger.new_run_request()
    # A backup of format 1 has no stamp. Nobody creates a suspended schedule in order to run it.
    if request is not None and not (schedule.is_new and schedule.spec and schedule.spec.suspend):
        run = _manual_run(ledger, facts)
        run.run_type, run.request = marks.run_type(request), request
        ledger.queue(run, concurrency.MOST_WAITING)


def _run_what_is_due(ledger: Runs, schedule: ShellCronJob, spec: ScheduleSpec, facts: Facts) -> str | None:
    """Returns what is wrong with its cron lines, if anything. Runs that were asked for go on regardless."""
    status, fault, blackout_end = ledger.status, None, None
    try:
        clock.ticks(schedule, spec)
        blackout_end = blackouts.closes(spec.job_template.spec.blackouts, ledger.now)
        if spec.suspend or status.disabled:
            _stand_still(ledger, facts.term)
        else:
            _run_at_startup(ledger, schedule, spec, facts.term)
            _keep_time(ledger, schedule, spec, facts.leading_since + _CATCH_UP_SECONDS)
    except BadSchedule as error:
        fault = str(error)
        status.next_schedule_time = status.next_run_time = None
    concurrency.give_turns(ledger, spec, blackout_end, clock.jitter_of(schedule), schedule.metadata.creation_timestamp)
    return fault


def _stand_still(ledger: Runs, term: str) -> None:
    status = ledger.status
    for run in ledger.runs:
        is_for_later = (run.not_before or 0) > ledger.now  # it may be enabled again before that blackout ends
        if concurrency.is_tick(run) and not run.created and not is_for_later:
            ledger.forget(run)
    status.next_schedule_time = status.next_run_time = None
    status.startup, status.was_off = status.startup and term, True


def _run_at_startup(ledger: Runs, schedule: ShellCronJob, spec: ScheduleSpec, term: str) -> None:
    status, each_term = ledger.status, spec.run_at_startup == "OnOperatorStart"
    if status.startup == term:
        return
    if (each_term and not schedule.spec_changed) or (spec.run_at_startup != "Never" and not status.startup):
        run = Run(trigger="Startup", scheduled_time=ledger.now)
        run.not_before = blackouts.closes(spec.job_template.spec.blackouts, ledger.now)
        concurrency.offer_tick(ledger, spec, run)
    if each_term or not status.startup:  # only where it matters, or each new leader would write to every schedule
        status.startup = term


def _keep_time(ledger: Runs, schedule: ShellCronJob, spec: ScheduleSpec, caught_up: float) -> None:
    status, jitter = ledger.status, clock.jitter_of(schedule)
    reading = clock.read(schedule, spec, status, ledger.now)
    if reading.due and spec.concurrency_policy == "Forbid" and status.active and ledger.now < caught_up:
        ledger.wake_at(caught_up)
        return
    if reading.due is not None:
        if spec.schedule or not status.was_off:  # a delay that ran out while it was off is not made up
            _tick(ledger, spec, reading, jitter)
        if spec.delay_after_run:
            status.delay_time = ledger.now
            reading = clock.read(schedule, spec, status, ledger.now)
    status.next_schedule_time, status.was_off = reading.following, None
    status.next_run_time = reading.following and round(reading.following + jitter, 3)
    ledger.wake_at(status.next_run_time)


def _tick(ledger: Runs, spec: ScheduleSpec, reading: clock.Reading, jitter: float) -> None:
    assert reading.due
    status, windows, due = ledger.status, spec.job_template.spec.blackouts, reading.due + jitter
    run = Run(trigger="Schedule", scheduled_time=reading.due, not_before=blackouts.closes(windows, due))
    status.last_schedule_time = reading.due
    if reading.overtaken and not blackouts.closes(windows, reading.overtaken + jitter):
        earlier = Run(trigger="Schedule", scheduled_time=reading.overtaken)
        concurrency.drop(ledger, earlier, "no operator was there for it, or for any earlier one since the last run")
    lateness = ledger.now - concurrency.due_time(run, jitter)
    if spec.starting_deadline and lateness > spec.starting_deadline:
        concurrency.drop(ledger, run, f"it is {duration_text(lateness)} late")
    elif spec.concurrency_policy == "Forbid" and not run.not_before and _was_a_tick_running(status, due):
        concurrency.drop(ledger, run, "a run was active then")
    else:
        concurrency.offer_tick(ledger, spec, run)


def _was_a_tick_running(status: ScheduleStatus, time: float) -> bool:
    lines = map(history.Line.parse, status.history) if (status.last_finish_time or 0) > time else ()
    return any(line.job and line.trigger == "Schedule" and line.time > time for line in lines)


def _present(
    ledger: Runs, spec: ScheduleSpec | None, fault: str | None, refusal: str | None, missing: str | None
) -> None:
    status = ledger.status
    if fault:
        reason, message = ScheduleReason.INVALID, fault
    elif refusal:
        reason, message = ScheduleReason.JOB_REFUSED, refusal
    elif missing:
        reason, message = ScheduleReason.NOT_FOUND, missing
    elif status.disabled:
        remedy = "`shelljob enable` or a new spec" if status.disabled_by == "Failures" else "`shelljob enable`"
        reason, message = ScheduleReason.DISABLED, f"{status.disabled}; {remedy} ends this"
    elif spec and spec.suspend:
        reason, message = ScheduleReason.SUSPENDED, "only manual runs start until spec.suspend is unset"
    else:
        reason, message = ScheduleReason.RUNNING if status.active else ScheduleReason.SCHEDULED, ""
    is_overdue = ledger.has_waited_too_long(missing, spec.job_template.spec.start_timeout if spec else 0)
    stalled = bool(fault or refusal or is_overdue)
    ledger.note_stall(reason if stalled else None, message)
    status.reason, status.message = reason, message[:1000] or None
    status.timing = _timing(spec) if spec else status.timing
    # Deploys wait for Ready, and must not hang on a pause.
    status.conditions = [
        condition(status.conditions, ledger.now, kind, holds, reason, status.message)
        for kind, holds in (("Ready", not stalled), ("Stalled", stalled))
    ]


def _timing(spec: ScheduleSpec) -> str:
    if spec.delay_after_run:
        return f"{duration_text(spec.delay_after_run)} after a run"
    return spec.schedule or (f"after {spec.run_after.cron_job_name}" if spec.run_after else "by hand")
