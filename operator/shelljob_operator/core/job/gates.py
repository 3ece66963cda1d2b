"""What a job must pass before each attempt's pod is made. Each gate lets it by, has it wait, or ends it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from shelljob_sidecar.protocol import outputs
from shelljob_sidecar.protocol.verdict import Reason

from ...api.base import time_text
from ...api.job import ShellJob
from ...api.job_size import too_big
from ...api.job_status import HeldLock, Interim, JobStatus, Pinned
from .. import blackouts, sources
from ..locks import Claimant
from ..ticks import BadSchedule
from . import deadlines, dependencies, plans, display
from .attempt import Obstacle
from .decision import Facts
from .display import Shown


class Wait(NamedTuple):
    shown: Shown
    until: tuple[float | None, ...] = ()  # when to look again, if no event comes first
    paused: bool = False  # the wait is by its owner's wish, so it makes the job neither late nor a claimant
    in_line_since: float | None = None
    for_room: bool = False
    frees_locks: bool = False  # as a pause does, if it has begun nothing


class End(NamedTuple):
    reason: Reason
    message: str


Gate = Callable[[ShellJob, JobStatus, Facts, float], Wait | End | None]


def check(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | End | None:
    for gate in _GATES:
        if held := gate(job, status, facts, now):
            return held
    return None


def start_deadline(job: ShellJob, status: JobStatus, obstacle: Obstacle, now: float) -> float | None:
    """Keeps the clock of `startTimeout`, and returns when it runs out."""
    status.blocked_since = None if obstacle.needs_room else status.blocked_since or now
    return status.blocked_since and status.blocked_since + job.spec.start_timeout


def _spec(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | End | None:
    if fault := job.fault or (None if status.attempt else too_big(job.spec)):
        return End(Reason.INVALID, fault)
    if job.superseded and not status.begun:
        return End(Reason.SUPERSEDED, "its task's template changed before it had begun")
    return Wait(display.held(status, Interim.UNKNOWN_FIELD, job.unknown)) if job.unknown else None


def _hopeless(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> End | None:
    if cycle := status.cycle or list(facts.cycle):
        status.cycle = cycle
        return End(Reason.INVALID, f"spec.after: these jobs wait for each other: {', '.join(cycle)}")
    if unmet := dependencies.unmet(job, status):
        return End(Reason.DEPENDENCY_NOT_MET, unmet)
    never_had_turn = status.awaits_turn or (job.requested and status.observed_generation < 0 and not status.attempt)
    if never_had_turn and not job.parent:
        return End(Reason.CANCELLED, "its parent was deleted before it had its turn")
    return None


def _suspension(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | None:
    return Wait(display.SUSPENDED, paused=True) if job.spec.suspend else None


def _retry_delay(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | None:
    due = status.next_attempt_time
    return Wait(display.delayed(status, due), (due,)) if due and now < due else None


def _sources(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | End | None:
    if status.pinned or not sources.needed(job):
        return None
    pinned = sources.pin(job, facts.config_maps)
    if not isinstance(pinned, Pinned):
        return _blocked(job, status, pinned, now)
    status.pinned, status.blocked_since = pinned, None
    status.warning = sources.ignored_hook(job, facts.config_maps)
    return None


def _after(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | None:
    for dependency in dependencies.pending(job, status):
        seen = facts.sightings.get(dependencies.key_of(dependency), dependencies.Sighting())
        if not dependencies.result_of(dependency, status):
            shown = display.held(status, Interim.WAITING_FOR_JOB, dependencies.awaited(dependency, seen))
            return Wait(shown, frees_locks=True)  # the task's new revision may need them
    return None


def _inputs(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> End | None:
    """Ends a job that would take an output that was lost for an empty one."""
    inputs = job.inputs_with(status)
    if None not in inputs.values():
        return None
    spec, pinned = job.spec, status.pinned or Pinned()
    texts = [
        spec.script,
        pinned.script,
        *(spec.command or ()),
        *spec.args,
        *(spec.files | (pinned.files or {})).values(),
    ]
    mentioned = {name for text in filter(None, texts) for name in re.findall(rf"{plans.INPUT_PREFIX}\w+", text)}
    given = {plans.input_variable(name) for name, value in inputs.items() if value is not None}
    lost = mentioned if outputs.ANY_NAME in inputs else mentioned & set(map(plans.input_variable, inputs))
    if not (missing := sorted(lost - given)):
        return None
    why = f"the run before it lost that output; all of a job's may take {outputs.LIMIT_BYTES} bytes"
    return End(Reason.INPUT_MISSING, f"it has no {', '.join(missing[:5])}: {why}")


def _blackouts(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | End | None:
    try:
        close = blackouts.closes(job.spec.blackouts, now)
    except BadSchedule as error:
        return End(Reason.INVALID, str(error))
    if close is None:
        return None
    message = f"no attempt starts until {time_text(close, 'seconds')}"
    return Wait(display.held(status, Interim.BLACKOUT, message), (close,), paused=True)


def _turn(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | None:
    status.awaits_turn = True if job.parent and not (facts.has_turn or status.attempt) else None
    if not (job.parent and status.awaits_turn):
        return None
    message = f"it waits its turn among the runs of {job.parent.name}"
    shown = display.held(status, Interim.WAITING_FOR_JOB, message) if facts.is_queued else display.STARTING
    return Wait(shown, (_next_blackout(job, now),))


def _locks(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | None:
    if status.locks or not job.spec.locks:
        return None
    limits = {lock.name: lock.limit for lock in job.spec.locks}
    inherited = None if status.paused_since or status.paused_seconds is not None else facts.inherited_place
    since = status.in_line_since or inherited or facts.locks.place_at_the_back(limits, now)
    if facts.may_grant and facts.locks.admits(Claimant(job.metadata.name, limits, False, since)):
        status.locks = [HeldLock(name=name, limit=limit) for name, limit in limits.items()]
        return None
    shown = display.held(status, Interim.WAITING_FOR_LOCK, f"it waits for {', '.join(limits)}; see `shelljob locks`")
    return Wait(shown, (_next_blackout(job, now),), in_line_since=since)


def _admission(job: ShellJob, status: JobStatus, facts: Facts, now: float) -> Wait | End | None:
    if facts.refusal and facts.refusal.needs_room:
        return Wait(display.blocked(facts.refusal), (_next_blackout(job, now),), for_room=True)
    return _blocked(job, status, facts.refusal, now) if facts.refusal else None


def _blocked(job: ShellJob, status: JobStatus, obstacle: Obstacle, now: float) -> Wait | End:
    if obstacle.invalid:
        return End(Reason.INVALID, obstacle.message)
    deadline = start_deadline(job, status, obstacle, now)
    if deadline and now >= deadline:
        return End(Reason.START_FAILED, str(obstacle))
    return Wait(display.blocked(obstacle), (deadline, deadlines.next_look(job.metadata.creation_timestamp, now)))


def _next_blackout(job: ShellJob, now: float) -> float | None:
    return blackouts.next_opening(job.spec.blackouts, now)


_GATES: tuple[Gate, ...] = (
    _spec,
    _hopeless,
    _suspension,
    _retry_delay,
    _sources,
    _after,
    _inputs,
    _blackouts,
    _turn,
    _locks,
    _admission,
)
