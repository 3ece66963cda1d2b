"""A schedule's concurrency policy: which runs may wait, and whose turn it is."""

from ...api import history, names
from ...api.base import duration_text, time_text
from ...api.parent import Run
from ...api.schedule import ScheduleStatus
from ...api.schedule_spec import ScheduleSpec
from ..job.deadlines import LONGEST_QUIET_WAIT_SECONDS
from .children import Ledger

Runs = Ledger[ScheduleStatus]
MOST_WAITING = 500
MOST_ACTIVE = 100
_MOST_UNCREATED = 10


def is_tick(run: Run) -> bool:
    """A tick gets its job only with its turn. All other runs are jobs from the start."""
    return run.trigger in ("Schedule", "Startup")


def due_time(tick: Run, jitter: float) -> float:
    """With jitter after a blackout too, or all that it has held would start together."""
    return (tick.not_before or tick.scheduled_time) + jitter


def drop(ledger: Runs, run: Run, why: str) -> None:
    ledger.status.dropped_ticks += 1
    ledger.miss(run, "TickDropped", why)


def offer_tick(ledger: Runs, spec: ScheduleSpec, run: Run) -> None:
    status = ledger.status
    held = next(filter(is_tick, status.waiting), None)
    if held and (run.not_before or run.scheduled_time <= (held.not_before or 0)):  # a blackout's ticks make one run
        held.scheduled_time, held.not_before = run.scheduled_time, run.not_before or held.not_before
    elif run.not_before or not (why := _objection(ledger, spec.concurrency_policy, run)):
        status.waiting.append(run)
    elif spec.concurrency_policy == "Queue" and spec.starting_deadline and run.trigger == "Schedule":
        # The tick that waits may be past its deadline by its turn, so the newest stands by.
        for older in [one for one in status.waiting if is_tick(one)][1:]:
            ledger.forget(older)
            drop(ledger, older, why)
        status.waiting.append(run)
    else:
        drop(ledger, run, why)


def _objection(ledger: Runs, policy: str, tick: Run) -> str | None:
    """A tick makes way only for an earlier tick's run. Behind any other it waits."""
    status = ledger.status
    if policy == "Forbid" and tick.trigger == "Startup" and (ledger.busy or status.waiting):
        return f"{ledger.busy or 'another run'} is active"
    ahead = [run for run in status.waiting if run.trigger in ("Schedule", tick.trigger)]
    active = [run.name for run in status.active if run.trigger == "Schedule"]
    active += [name for name in ledger.strangers if ledger.trigger_of(name) == "Schedule"]
    if policy == "Forbid" and (active or ahead):
        return f"{active[0]} is active" if active else "an earlier tick is waiting"
    if policy == "Queue" and len(ahead) >= (1 if ledger.busy else 2):
        return "an earlier tick is waiting"
    if policy == "Allow" and len(status.active) >= MOST_ACTIVE:
        return f"{MOST_ACTIVE} runs are active"
    if policy == "Allow" and sum(not run.created for run in status.active) >= _MOST_UNCREATED:
        return "the jobs of earlier ticks cannot be created"
    return None


def adopt_requested(ledger: Runs) -> None:
    """Takes up the jobs that people have made for this schedule."""
    known = {run.name for run in ledger.runs}
    new = [job for name, job in ledger.jobs.items() if name not in known and job.requested]
    counted = {history.Line.parse(line).job for line in ledger.status.history} if new else set()
    counted.update(ledger.status.counted or ())
    for job in sorted(new, key=lambda job: (job.metadata.creation_timestamp, job.scheduled_time or 0)):
        if job.metadata.name not in counted:
            trigger: names.Trigger = "Backfill" if job.trigger == "Backfill" else "Manual"
            time = job.scheduled_time or job.metadata.creation_timestamp
            ledger.queue(Run(trigger=trigger, scheduled_time=time, name=job.metadata.name, created=True), MOST_WAITING)


def give_turns(ledger: Runs, spec: ScheduleSpec, blackout_end: float | None, jitter: float, created: float) -> None:
    status = ledger.status
    for run in list(status.waiting):
        if is_tick(run):
            _keep_tick_waiting(ledger, spec, run, blackout_end, jitter)
        else:
            ledger.record(run)
    ready = []
    for run in status.waiting:
        if _is_blacked_out(ledger, run, blackout_end):
            ledger.wake_at(blackout_end)
        elif is_tick(run) and run.not_before and ledger.now < due_time(run, jitter):
            ledger.wake_at(due_time(run, jitter))
        elif _is_cancelled(ledger, run):  # it must not replace a run that is wanted
            ledger.cancel(run.name or "")
        else:
            ready.append(run)
    backfills = sorted((run for run in ready if run.trigger == "Backfill"), key=lambda run: run.scheduled_time)
    others = [run for run in ready if run.trigger != "Backfill"]
    if spec.concurrency_policy == "Replace" and others:
        _replace(ledger, others[-1], others[:-1])
        del others[:-1]
    for run in (*others, *backfills[:1]):
        if _may_start(ledger, spec.concurrency_policy, run):
            status.waiting.remove(run)
            _note_time(status, spec, run, created)
            ledger.give_turn(run)


def _note_time(status: ScheduleStatus, spec: ScheduleSpec, run: Run, created: float) -> None:
    """A backfill for the latest tick or later counts as any run does. A job's scheduled time is in whole seconds."""
    if run.trigger == "Backfill":
        run.heals = run.scheduled_time >= int(status.last_schedule_time or created) or None
    elif not (spec.schedule or spec.run_after):
        status.last_schedule_time = max(run.scheduled_time, status.last_schedule_time or 0)


def _keep_tick_waiting(ledger: Runs, spec: ScheduleSpec, run: Run, blackout_end: float | None, jitter: float) -> None:
    due = due_time(run, jitter)
    if spec.starting_deadline and ledger.now > due + spec.starting_deadline:
        ledger.forget(run)
        drop(ledger, run, f"it is {duration_text(ledger.now - due)} late")
    elif blackout_end:
        run.not_before = blackout_end
    else:
        ledger.wake_at(due + spec.starting_deadline + 0.001 if spec.starting_deadline else None)
        _report_if_late(ledger, run, due, spec.job_template.spec.warn_after or LONGEST_QUIET_WAIT_SECONDS)


def _report_if_late(ledger: Runs, tick: Run, due: float, patience: float) -> None:
    """A tick that waits has no job, which would tell of that itself."""
    if tick.late or not ledger.busy:
        return
    if ledger.now < due + patience:
        ledger.wake_at(due + patience)
        return
    tick.late = True
    message = f"the run for {time_text(tick.scheduled_time, 'seconds')} has waited {duration_text(patience)}"
    ledger.report("Late", "NotBegun", f"{message} for {ledger.busy}")


def _is_blacked_out(ledger: Runs, run: Run, blackout_end: float | None) -> bool:
    """Such a run leaves its turn to one that ignores the blackouts."""
    job = ledger.jobs.get(run.name or "")
    return blackout_end is not None and (not job or bool(job.spec.blackouts))


def _is_cancelled(ledger: Runs, run: Run) -> bool:
    job = ledger.jobs.get(run.name or "")
    return bool(run.replaced or (job and job.spec.cancel))


def _may_start(ledger: Runs, policy: str, run: Run) -> bool:
    active = ledger.status.active
    if policy != "Allow":
        return not ledger.busy
    one_backfill = run.trigger != "Backfill" or all(one.trigger != "Backfill" for one in active)
    return one_backfill and len(active) < MOST_ACTIVE


def _replace(ledger: Runs, newest: Run, waiting: list[Run]) -> None:
    """A backfill is of another day, so no run stands in for it."""
    for run in (*waiting, *(one for one in ledger.status.active if one.trigger != "Backfill")):
        job = ledger.jobs.get(run.name or "")
        places = (newest.in_line_since, run.in_line_since, job.status.in_line_since if job else None)
        newest.in_line_since = min(filter(None, places), default=None)
        if not job:
            ledger.forget(run)
            drop(ledger, run, "a later run replaced it")
            continue
        ledger.cancel(job.metadata.name)
        run.replaced = True
    for name in ledger.strangers:
        ledger.cancel(name)
