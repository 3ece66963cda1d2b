"""Works out which of a schedule's ticks is due and which comes next, by its cron line or `delayAfterRun`."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from ...api.schedule import ScheduleStatus, ShellCronJob
from ...api.schedule_spec import ScheduleSpec
from .. import blackouts
from ..holidays import HolidayCalendar, calendar_with
from ..ticks import Ticks, ticks_of

_LEAST_INTERVAL_SECONDS = 1  # between two ticks of `delayAfterRun`, so that a tiny delay cannot flood the API server


class TickTimes(NamedTuple):
    """The times of a schedule's due tick, next tick and last missed tick, all without jitter."""

    due: float | None = None  # the latest tick that has come and has not been handled
    upcoming: float | None = None  # the first tick that is still to come
    missed: float | None = None  # the latest tick before `due` that was owed a run, and that no operator handled


def jitter_of(schedule: ShellCronJob) -> float:
    """Returns the seconds, up to `spec.jitter`, by which each of the schedule's runs starts after its tick.

    The value comes from a hash of the schedule's name, so neither a restart nor recreating the schedule changes it.
    """
    digest = hashlib.sha256(f"{schedule.metadata.namespace}/{schedule.metadata.name}".encode()).digest()
    return round(schedule.spec.jitter * int.from_bytes(digest[:4]) / 2**32, 3) if schedule.spec else 0


def holiday_calendar(spec: ScheduleSpec, status: ScheduleStatus) -> HolidayCalendar | None:
    """Returns the schedule's ticks under the holidays in its status, or None if it has none. Raises BadSchedule."""
    if not (status.holidays and spec.schedule) or spec.is_interval:
        return None
    return calendar_with(spec.schedule, spec.time_zone, status.holidays)


def parse_cron_line(
    schedule: ShellCronJob, spec: ScheduleSpec, status: ScheduleStatus, *, with_skipped: bool = True
) -> Ticks | None:
    """Returns the ticks of the schedule's cron line, where holidays have moved them, or None if it has no cron line.

    Unless `with_skipped`, the ticks that holidays skip are left out. Raises BadSchedule for a line or a time zone that
    cannot be used.
    """
    if calendar := holiday_calendar(spec, status):
        return calendar.ticks if with_skipped else calendar.runs
    return ticks_of(spec.schedule, spec.time_zone, schedule.metadata.creation_timestamp) if spec.schedule else None


def find(schedule: ShellCronJob, spec: ScheduleSpec, status: ScheduleStatus, now: float) -> TickTimes:
    """Returns the schedule's tick that is due now, if any, and its next tick. A tick is due once its jitter has passed.

    With `delayAfterRun`, there is no tick while a run is active or waiting, unless that is a side run.
    """
    due_until = round(now - jitter_of(schedule), 3)
    if ticks := parse_cron_line(schedule, spec, status):
        owed = parse_cron_line(schedule, spec, status, with_skipped=False) or ticks
        return _find_by_cron_line(schedule, ticks, owed, status, now, due_until)
    if not spec.delay_after_run or not all(run.is_side_run for run in (*status.active, *status.waiting)):
        return TickTimes()
    delay_start = max(schedule.metadata.creation_timestamp, status.last_finish_time or 0, status.delay_time or 0)
    tick = round(max(delay_start + spec.delay_after_run, (status.delay_time or 0) + _LEAST_INTERVAL_SECONDS), 3)
    return TickTimes(due=tick) if tick <= due_until else TickTimes(upcoming=tick)


def _find_by_cron_line(
    schedule: ShellCronJob, ticks: Ticks, owed: Ticks, status: ScheduleStatus, now: float, due_until: float
) -> TickTimes:
    """Returns the due, next and missed ticks of a cron line. The unhandled ticks up to `due_until` have come.

    `owed` are the ticks that no holiday skips. Only they can be missed.
    """
    first_unhandled = schedule.metadata.creation_timestamp + 1 if schedule.is_new else status.next_schedule_time
    if first_unhandled is None:  # the schedule was suspended, disabled or invalid, and those ticks are not made up
        return TickTimes(upcoming=ticks.after(max(now, status.last_schedule_time or 0)))
    due = ticks.latest(first_unhandled, due_until) if first_unhandled <= due_until else None
    # A tick whose jitter has not passed is still to come.
    upcoming = ticks.after(max(due_until, due or status.last_schedule_time or 0, min(now, first_unhandled - 1)))
    missed = owed.latest(first_unhandled, due - 1) if due and first_unhandled < due else None
    return TickTimes(due, upcoming, missed)


def upcoming_runs(schedule: ShellCronJob, spec: ScheduleSpec, status: ScheduleStatus, now: float) -> Iterator[float]:
    """Yields the times at which the schedule's next runs are due, after holidays, blackouts and jitter.

    There is no end to them if the schedule has a cron line and is running. Raises BadSchedule.
    """
    if (tick := status.next_schedule_time) is None:
        return
    jitter, ticks = jitter_of(schedule), parse_cron_line(schedule, spec, status, with_skipped=False)
    # The ticks within one blackout make one run, which may be waiting already.
    covered_until = max((run.not_before or 0 for run in status.waiting), default=0)
    if covered_until and covered_until + jitter > now:
        yield round(covered_until + jitter, 3)
    covered_until = max(covered_until, tick - 0.001)
    while True:
        tick = ticks.after(covered_until) if ticks else tick
        covered_until = blackouts.current_end(spec.job_template.spec.blackouts, tick + jitter) or tick
        yield round(covered_until + jitter, 3)
        if not ticks:
            return
