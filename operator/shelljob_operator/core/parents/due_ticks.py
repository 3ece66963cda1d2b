"""Works out which of a schedule's ticks is due and which comes next, by its cron line or `delayAfterRun`."""

import hashlib
from typing import NamedTuple

from ...api.schedule import ScheduleStatus, ShellCronJob
from ...api.schedule_spec import ScheduleSpec
from ..ticks import Ticks, ticks_of

_LEAST_INTERVAL_SECONDS = 1  # between two ticks of `delayAfterRun`, so that a tiny delay cannot flood the API server


class TickTimes(NamedTuple):
    """The times of a schedule's due tick, next tick and last missed tick, all without jitter."""

    due: float | None = None  # the latest tick that has come and has not been handled
    upcoming: float | None = None  # the first tick that is still to come
    missed: float | None = None  # the latest tick before `due` that passed while no operator handled it


def jitter_of(schedule: ShellCronJob) -> float:
    """Returns the seconds, up to `spec.jitter`, by which each of the schedule's runs starts after its tick.

    The value comes from a hash of the schedule's name, so neither a restart nor recreating the schedule changes it.
    """
    digest = hashlib.sha256(f"{schedule.metadata.namespace}/{schedule.metadata.name}".encode()).digest()
    return round(schedule.spec.jitter * int.from_bytes(digest[:4]) / 2**32, 3) if schedule.spec else 0


def parse_cron_line(schedule: ShellCronJob, spec: ScheduleSpec) -> Ticks | None:
    """Returns the ticks of the schedule's cron line, or None if the schedule has no cron line.

    Raises BadSchedule for a line or a time zone that cannot be used.
    """
    return ticks_of(spec.schedule, spec.time_zone, schedule.metadata.creation_timestamp) if spec.schedule else None


def find(schedule: ShellCronJob, spec: ScheduleSpec, status: ScheduleStatus, now: float) -> TickTimes:
    """Returns the schedule's tick that is due now, if any, and its next tick. A tick is due once its jitter has passed.

    With `delayAfterRun`, there is no tick while a run is active or waiting.
    """
    due_until = round(now - jitter_of(schedule), 3)
    if ticks := parse_cron_line(schedule, spec):
        return _find_by_cron_line(schedule, ticks, status, now, due_until)
    if not spec.delay_after_run or status.active or status.waiting:
        return TickTimes()
    delay_start = max(schedule.metadata.creation_timestamp, status.last_finish_time or 0, status.delay_time or 0)
    tick = round(max(delay_start + spec.delay_after_run, (status.delay_time or 0) + _LEAST_INTERVAL_SECONDS), 3)
    return TickTimes(due=tick) if tick <= due_until else TickTimes(upcoming=tick)


def _find_by_cron_line(
    schedule: ShellCronJob, ticks: Ticks, status: ScheduleStatus, now: float, due_until: float
) -> TickTimes:
    """Returns the due, next and missed ticks of a cron line. The unhandled ticks up to `due_until` have come."""
    first_unhandled = schedule.metadata.creation_timestamp + 1 if schedule.is_new else status.next_schedule_time
    if first_unhandled is None:  # the schedule was suspended, disabled or invalid, and those ticks are not made up
        return TickTimes(upcoming=ticks.after(max(now, status.last_schedule_time or 0)))
    due = ticks.latest(first_unhandled, due_until) if first_unhandled <= due_until else None
    # A tick whose jitter has not passed is still to come.
    upcoming = ticks.after(max(due_until, due or status.last_schedule_time or 0, min(now, first_unhandled - 1)))
    missed = ticks.latest(first_unhandled, due - 1) if due and first_unhandled < due else None
    return TickTimes(due, upcoming, missed)
