"""The one decision function for jobs. It does no I/O and is given the time.

It works from the present state alone, so a repeated, missed or late event leads to the same result.
"""

from collections.abc import Sequence

from ...api.job import ShellJob
from . import deadlines, dependencies, plans, display
from .attempt import Attempt
from .decision import Decision, Facts
from .states import STATES, State, state_of
from .context import Turn

KEPT_PODS = 3
_NO_FACTS = Facts()


def decide(job: ShellJob, attempts: Sequence[Attempt], now: float, facts: Facts = _NO_FACTS) -> Decision:
    """`attempts` are those not yet released. The driver leaves out an open one only if it is sure that it is gone."""
    status = job.status.model_copy(deep=True)
    turn = Turn(job, status, {attempt.name: attempt for attempt in attempts}, facts, round(now, 3))
    if dependencies.pending(job, status):
        dependencies.take_in(job, status, facts.sightings)
    state = state_of(turn)
    while not (shown := STATES[state].step(turn)):
        state, former = state_of(turn), state
        assert state in STATES[former].leads_to, f"{former} does not lead to {state}"
    turn.wake_at(deadlines.total_deadline(job))
    release = _let_go_of_the_rest(turn, state)
    if STATES[state].holds:
        _note_lateness(turn)
        _make_way(turn)
    else:
        status.unreachable_since = None
    has_news = status != job.status
    display.write(status, shown, job.metadata.generation, turn.now)
    ttl = None if job.metadata.deleting else job.spec.ttl_after_finished
    return Decision(
        hold=STATES[state].holds,
        tell=turn.tell,
        status=status,
        status_can_wait=turn.start is not None and not has_news,
        remove=tuple(turn.remove),
        removal_seconds=turn.removal_seconds or plans.longest_stop_of(job, status, job.spec.grace_timeout),
        wind_down=tuple(pod.name for pod in turn.pods.values() if pod.others_run and pod.name not in release),
        release=release,
        start=turn.start,
        waits_for_room=turn.waits_for_room,
        expires=None if ttl is None or status.finish_time is None else status.finish_time + ttl,
        wake=None if status.finished else min(turn.timers, default=None),
    )


def _note_lateness(turn: Turn) -> None:
    is_silent = any(map(turn.is_silent, turn.may_still_run))
    turn.status.unreachable_since = (turn.status.unreachable_since or turn.now) if is_silent else None
    due = None if turn.status.late_time else deadlines.late_time(turn.job, turn.status)
    if turn.has_passed(due):
        turn.status.late_time = turn.now
    turn.wake_at(due)


def _make_way(turn: Turn) -> None:
    """The last few pods are kept for their logs, unless a quota counts them."""
    job, last, refusal = turn.job, turn.status.attempt, turn.facts.refusal
    if turn.start and (outdated := turn.start.number + turn.start.finishing_try - KEPT_PODS) > 0:
        turn.remove[job.pod_name(outdated)] = None
    if refusal and refusal.counts_dead_pods and not turn.status.pod_in_progress:
        kept = [job.pod_name(number) for number in range(max(1, last - KEPT_PODS + 1), last + 1)]
        tries = (turn.status.hooks.end_of_run and turn.status.hooks.end_of_run.tries) or 0
        turn.remove |= dict.fromkeys([*kept, *(job.pod_name(last, one + 1) for one in range(tries))])


def _let_go_of_the_rest(turn: Turn, state: State) -> tuple[str, ...]:
    """Every pod but the one in progress is released, and removed if it might still run."""
    if state is State.ORPHANED:
        return tuple(turn.pods)
    rest = [pod for pod in turn.pods.values() if pod.name != turn.status.pod_in_progress]
    for pod in rest:
        if not pod.exit:
            turn.dismiss(pod)
    # A holder must see each of its pods end.
    return tuple(pod.name for pod in rest if not (turn.status.locks and pod in turn.may_still_run))
