"""Finds the ticks that `trigger --from DAY --to DAY` backfills."""

import time
from datetime import date, datetime, timedelta

from ..api.run_limits import MOST_WAITING_RUNS
from ..api.values import Json
from . import ActionError
from .trigger import time_zone_of


def ticks_between(chain: list[Json], dates_from: Json, first: date, last: date) -> list[float]:
    """Returns the past ticks that are owed a run, from the start of the day `first` to the end of the day `last`.

    `chain` is a schedule and those that it follows, and the last of them has the ticks. The days are in the zone of the
    schedule `dates_from`. Raises ActionError if there are no such ticks, or more than may wait.
    """
    from ..api.schedule import ShellCronJob  # these load pydantic
    from ..core.parents.due_ticks import parse_cron_line
    from ..core.ticks import BadSchedule

    clock, zone = ShellCronJob.load(chain[-1]), time_zone_of(dates_from)
    subject = f"schedule {clock.metadata.name}"
    if first > last:
        raise ActionError(f"--from {first} is after --to {last}")
    if not clock.spec:
        raise ActionError(f"{subject} is invalid: {clock.spec_error}")
    if clock.spec.holidays and not clock.status.holidays:
        raise ActionError(f"the operator has not read the holidays of {subject}; see `shelljob describe`")
    start, end = (
        datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() for day in (first, last + timedelta(1))
    )
    room = MOST_WAITING_RUNS - len(chain[0].get("status", {}).get("waiting", ()))
    found: list[float] = []
    try:
        if not (ticks := parse_cron_line(clock, clock.spec, clock.status, with_skipped=False)):
            raise ActionError(f"{subject} has no cron line, and so no ticks; use --scheduled-time")
        while (tick := ticks.after(found[-1] if found else start - 1)) < min(end, time.time()):
            if len(found) >= room:
                raise ActionError(f"--from: at most {MOST_WAITING_RUNS} runs may wait; give fewer days at a time")
            found.append(tick)
    except BadSchedule as error:
        raise ActionError(f"{subject} is invalid: {error}") from error
    if not found:
        raise ActionError(f"{subject} has no past tick from {first} to {last}")
    return found
