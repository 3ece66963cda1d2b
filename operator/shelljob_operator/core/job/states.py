"""A job's states: how each is known, what is done in it, and where it leads.

A state's function returns what to show while the job rests there, or None once it has moved the job on.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from shelljob_sidecar.protocol.contract import HookResult
from shelljob_sidecar.protocol.verdict import ENDS_THE_RUN, Reason

from ...api.base import duration_text
from ...api.job_status import GivenUp, InterruptStatus, Phase
from .. import blackouts
from . import attempt_records, deadlines, finishing, gates, observe, plans, display
from .attempt import Exit
from .display import Shown
from .context import Turn


class State(Enum):
    COPY = auto()  # restored from a backup, so it may have run already
    AT_GATE = auto()  # it has no pod: before its first attempt, or between two
    STARTING = auto()
    GIVEN_UP = auto()  # its pod cannot or may not start, or its supervisor is stuck, and it is being removed
    RUNNING = auto()
    STOPPING = auto()
    UNREACHABLE = auto()  # its node does not answer
    LOST = auto()  # its pod has gone and left no word
    EXITED = auto()  # its pod has ended, and the status does not yet say so
    ORPHANED = auto()  # it is being deleted without its pod
    FINISHING = auto()  # its result is fixed, and its end hook is owed
    FINISHED = auto()


def state_of(turn: Turn) -> State:
    job, status = turn.job, turn.status
    if status.finished:
        return State.FINISHED
    if status.orphaned:
        return State.ORPHANED
    if status.outcome:
        return State.FINISHING
    # Pods of its own show that it is the original, whatever has been done to its annotations.
    if job.restored and not turn.pods and status.pod != job.pod_name(status.attempt):
        return State.COPY
    if not status.open_attempt:
        return State.AT_GATE
    if status.pod not in turn.pods:
        return State.LOST
    if turn.pod.exit:
        return State.EXITED
    if turn.orphans_its_pod and not status.locks:  # a holder sees its pod to the end
        return State.ORPHANED
    return State.UNREACHABLE if turn.is_silent(turn.pod) else _state_of_pod(turn)


def _state_of_pod(turn: Turn) -> State:
    if turn.interrupt:
        return State.STOPPING
    if turn.is_given_up:
        return State.GIVEN_UP
    return State.RUNNING if turn.pod.start_time else State.STARTING


def _copy(turn: Turn) -> Shown | None:
    turn.status.in_line_since = None
    if turn.status.locks and _surely_dead(turn):  # they were the original's
        turn.status.locks = None
    if turn.wanted is not Reason.CANCELLED:
        return display.RESTORED
    turn.status.begun = False  # any end hook is the original's to run
    turn.conclude(Reason.CANCELLED, "cancelled while it was held as a restored copy")
    return None


def _at_gate(turn: Turn) -> Shown | None:
    job, status = turn.job, turn.status
    # An attempt counts from the moment its pod is seen, so a refusal or a crash before that spends none.
    if (name := job.pod_name(status.attempt + 1)) in turn.pods:
        attempt_records.open_attempt(status, name)
        return None
    if turn.wanted in ENDS_THE_RUN:
        what = f"its {duration_text(job.spec.total_timeout or 0)} ran out"
        when = f"after attempt {status.attempt}" if status.attempt else "before it started"
        turn.conclude(turn.wanted, f"{'cancelled' if turn.wanted is Reason.CANCELLED else what} {when}")
        return None
    held = gates.check(job, status, turn.facts, turn.now)
    if isinstance(held, gates.End):
        turn.conclude(held.reason, held.message)
        return None
    _note_wait(turn, held)
    if held:
        return held.shown
    start = plans.next_attempt(job, status, turn.now)
    start_by = blackouts.next_opening(job.spec.blackouts, turn.now)
    turn.start = replace(start, control=start.control._replace(start_by=start_by))
    return display.STARTING


def _note_wait(turn: Turn, wait: gates.Wait | None) -> None:
    status, paused = turn.status, wait is not None and wait.paused
    if status.paused_since and not paused:
        status.paused_seconds = round((status.paused_seconds or 0) + turn.now - status.paused_since, 3)
    status.paused_since = (status.paused_since or turn.now) if paused else None
    status.in_line_since = wait.in_line_since if wait else None
    if wait:
        turn.wake_at(*wait.until)
        turn.waits_for_room = wait.for_room
    if paused or turn.waits_for_room:
        status.blocked_since = None
    if wait and (paused or wait.frees_locks) and status.locks and not status.begun and _surely_dead(turn):
        status.locks = None  # it has done nothing under them, and would hold them for hours


def _surely_dead(turn: Turn) -> bool:
    """Whether a holder may let go: it has no pod that may run, and none can turn up."""
    turn.wake_at(turn.facts.late_pod_until, *map(deadlines.kubelet_deadline, turn.may_still_run))
    return not turn.may_still_run and turn.has_passed(turn.facts.late_pod_until)


def _starting(turn: Turn) -> Shown | None:
    obstacle, withdrawal = turn.pod.obstacle, deadlines.withdrawal_time(turn.pod, turn.control.start_by)
    turn.keep_in_touch()
    if obstacle and obstacle.needs_new_pod:
        return _give_up(turn, Reason.WITHDRAWN, str(obstacle))
    if turn.has_passed(withdrawal):
        return _give_up(turn, Reason.WITHDRAWN, "it was superseded" if turn.job.superseded else "a blackout opened")
    # With no obstacle the clock of `startTimeout` runs on, as one may come and go.
    deadline = gates.start_deadline(turn.job, turn.status, obstacle, turn.now) if obstacle else None
    if turn.has_passed(deadline):
        return _give_up(turn, Reason.START_FAILED, str(obstacle))
    turn.wake_at(withdrawal, deadline)
    return display.blocked(obstacle) if obstacle else display.starting(turn.pod.initializing)


def _give_up(turn: Turn, reason: Reason, message: str) -> Shown | None:
    turn.record.given_up = GivenUp(reason=reason, message=message)
    return None


def _given_up(turn: Turn) -> Shown:
    assert turn.record.given_up
    turn.keep_in_touch()
    turn.dismiss(turn.pod)
    if turn.pod.start_time:
        turn.removal_seconds = 1  # it has had all its time
    return Shown(Phase.STOPPING, turn.record.given_up.reason, turn.record.given_up.message)


def _running(turn: Turn) -> Shown | None:
    turn.keep_in_touch()
    turn.record.given_up = None
    deadline = deadlines.supervisor_deadline(turn.job, turn.status, turn.pod)
    if turn.has_passed(deadline) and not turn.is_silent(turn.pod):
        timeout = duration_text(turn.job.spec.timeout or 0)
        return _give_up(turn, Reason.TIMEOUT, f"its timeout of {timeout} ran out, and its supervisor did not end it")
    turn.wake_at(deadline)
    return display.ORPHANED if turn.orphans_its_pod else display.RUNNING


def _stopping(turn: Turn) -> Shown:
    record, cause, grace = turn.record, turn.interrupt, turn.control.grace or 0
    assert cause
    turn.keep_in_touch()
    since = record.interrupt.time if record.interrupt else turn.now
    record.interrupt = InterruptStatus(cause=cause, time=since)
    removal = deadlines.removal_time(turn.job, turn.status, turn.pod, cause, since, grace)
    if turn.has_passed(removal):
        turn.dismiss(turn.pod)
    turn.wake_at(removal)
    return display.stopping(cause, grace, started=turn.pod.start_time is not None)


def _unreachable(turn: Turn) -> Shown | None:
    if not (otherwise := STATES[_state_of_pod(turn)].step(turn)):
        return None
    deleted = turn.job.metadata.deleting and not turn.orphans_its_pod
    if deleted:
        turn.dismiss(turn.pod)
    waited_out = deleted and turn.has_passed(deadlines.kubelet_deadline(turn.pod)) and not turn.status.locks
    if not (waited_out or turn.job.unlocked):
        return display.unreachable(otherwise)
    record = turn.record
    record.reason, record.message, record.finish_time = Reason.CANCELLED, display.UNREACHABLE, turn.now
    turn.status.begun = True
    turn.conclude(Reason.CANCELLED, f"{'unlocked' if turn.job.unlocked else 'deleted'} while {display.UNREACHABLE}")
    finishing.give_up(turn.status, display.UNREACHABLE)
    return None


def _lost(turn: Turn) -> Shown | None:
    """Someone stripped the pod's finalizer. Its container may outlive it by the termination grace."""
    record = turn.record
    record.lost_time = record.lost_time or turn.now
    surely_dead = record.lost_time + plans.longest_stop_of(turn.job, turn.status, turn.job.spec.grace_timeout)
    if not (turn.has_passed(surely_dead) or turn.job.unlocked):
        turn.wake_at(surely_dead)
        return display.LOST
    told = record.interrupt.cause if record.interrupt else None
    _close(turn, Exit(cause=Reason.RECLAIMED, message=display.REMOVED), told)
    return None


def _exited(turn: Turn) -> None:
    assert turn.pod.exit
    turn.record.start_time = turn.record.start_time or turn.pod.start_time
    _close(turn, turn.pod.exit, turn.pod.control.cause)


def _close(turn: Turn, exit: Exit, told: Reason | None) -> None:
    ending = observe.ending_of(turn.record, exit, told, turn.wanted)
    start_deadline = (turn.status.blocked_since or turn.now) + turn.job.spec.start_timeout
    if ending.turned_away and turn.has_passed(start_deadline):
        ending = replace(ending, reason=Reason.START_FAILED)
    attempt_records.close_attempt(turn.job, turn.status, ending, exit, turn.now)
    if attempt_records.apply_retry_policy(turn.job, turn.status, ending, turn.now).ends_the_run:
        turn.conclude(ending.reason, ending.message, ending.own_code)
        turn.result_time = turn.record.finish_time


def _orphaned(turn: Turn) -> Shown:
    turn.status.orphaned = True
    return display.ORPHANED


def _finishing(turn: Turn) -> Shown | None:
    status = turn.status
    if turn.job.unlocked and not turn.may_still_run and not _has_news_of_end_hook(turn):
        finishing.give_up(status, "the job was unlocked, so it gets no further pod")
    pursuit = finishing.pursue(turn.job, status, turn.pods, turn.facts.refusal, turn.now)
    hook = finishing.end_hook(status)
    if hook.result and (not status.locks or _surely_dead(turn)):
        end = hook.finish_time or (None if hook.result is HookResult.NOT_RUN else turn.result_time)
        status.finish_time = attempt_records.within_the_run(turn.job, end, turn.now)
        status.pinned = status.locks = None
        return None
    turn.start = pursuit.start
    turn.wake_at(*pursuit.until)
    return display.result(status, turn.result_message)


def _has_news_of_end_hook(turn: Turn) -> bool:
    pod = turn.pods.get(turn.status.pod_in_progress or "")
    return pod is not None and pod.exit is not None


def _finished(turn: Turn) -> Shown:
    return display.result(turn.status, turn.result_message)


class Behaviour(NamedTuple):
    step: Callable[[Turn], Shown | None]
    leads_to: tuple[State, ...] = ()  # by the operator's own doing; a pod or a user can move it too, by `state_of`
    holds: bool = True  # the job may not go away yet


_WITH_A_POD = (State.STARTING, State.RUNNING, State.STOPPING, State.UNREACHABLE, State.EXITED, State.ORPHANED)
STATES = {
    State.COPY: Behaviour(_copy, (State.FINISHING,), holds=False),
    State.AT_GATE: Behaviour(_at_gate, (*_WITH_A_POD, State.FINISHING)),
    State.STARTING: Behaviour(_starting, (State.GIVEN_UP,)),
    State.GIVEN_UP: Behaviour(_given_up),
    State.RUNNING: Behaviour(_running, (State.GIVEN_UP,)),
    State.STOPPING: Behaviour(_stopping),
    State.UNREACHABLE: Behaviour(_unreachable, (State.UNREACHABLE, State.FINISHING)),
    State.LOST: Behaviour(_lost, (State.AT_GATE, State.FINISHING)),
    State.EXITED: Behaviour(_exited, (State.AT_GATE, State.FINISHING)),
    State.ORPHANED: Behaviour(_orphaned, holds=False),
    State.FINISHING: Behaviour(_finishing, (State.FINISHED,)),
    State.FINISHED: Behaviour(_finished, holds=False),
}
