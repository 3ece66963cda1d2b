"""A job's phase, reason, message and conditions. They are written for people and tools; no decision reads them."""

from functools import partial
from typing import NamedTuple

from shelljob_sidecar.protocol.contract import HookResult
from shelljob_sidecar.protocol.verdict import Reason

from ...api.base import Condition, condition, duration_text, time_text
from ...api.job_status import HookStatus, Interim, JobStatus, Phase
from ...api.names import UID_ANNOTATION
from .attempt import Obstacle

_FINE = (None, HookResult.SUCCEEDED, HookResult.ABSENT, HookResult.SKIPPED)
_MESSAGE_LENGTH = 1000
UNREACHABLE = "its node does not answer, so the script may still be running"
REMOVED = "its pod was removed before its result was read"


class Shown(NamedTuple):
    phase: Phase
    reason: str
    message: str | None = None


STARTING = Shown(Phase.PENDING, Interim.STARTING)
RUNNING = Shown(Phase.RUNNING, Interim.RUNNING)
SUSPENDED = Shown(Phase.SUSPENDED, Reason.SUSPENDED, "no attempt starts until the job is resumed")
ORPHANED = Shown(Phase.RUNNING, Interim.ORPHANED, "the job was deleted without its pod, which runs on")
LOST = Shown(Phase.STOPPING, Interim.POD_LOST, f"{REMOVED}; waiting until the script cannot still be running")
RESTORED = Shown(
    Phase.PENDING,
    Interim.RESTORED,
    f"this is a copy of a job that may have run already. To run it, remove the annotation {UID_ANNOTATION}",
)


def blocked(obstacle: Obstacle) -> Shown:
    return Shown(Phase.PENDING, obstacle.reason, obstacle.message)


def held(status: JobStatus, reason: Interim, message: str) -> Shown:
    return Shown(Phase.WAITING if status.begun else Phase.PENDING, reason, message)


def starting(init_container: str | None) -> Shown:
    return STARTING._replace(message=init_container and f"it waits for the init container {init_container} to end")


def delayed(status: JobStatus, due: float) -> Shown:
    last, when = status.attempts[-1], time_text(due, "seconds")
    return Shown(Phase.WAITING, last.reason or "", f"{last.message}; attempt {last.number + 1} starts at {when}")


def stopping(cause: Reason, grace: float, *, started: bool) -> Shown:
    if started:
        return Shown(Phase.STOPPING, cause, f"the script has up to {grace:g}s to end")
    return Shown(Phase.STOPPING, cause, "its pod is being stopped, and the script has not been seen to start")


def unreachable(otherwise: Shown) -> Shown:
    advice = "Nothing else starts until the node is back, deleted, or marked out of service"
    return Shown(otherwise.phase, Interim.NODE_UNREACHABLE, f"{UNREACHABLE}. {advice}")


def result(status: JobStatus, message: str | None) -> Shown:
    """Without a `message`, the result is an earlier turn's, and its message stays."""
    assert status.outcome
    message = message or status.message
    if status.finished and status.phase is not status.result:  # only once
        if status.start_time and status.finish_time:
            status.duration = duration_text(max(0, status.finish_time - status.start_time))
        if status.outputs_lost:
            message = (
                f"{message}; {status.outputs_lost} of its outputs were left out, as not NAME=VALUE or over the limit"
            )
    return Shown(status.result or Phase.FINISHING, status.outcome, message)


def write(status: JobStatus, shown: Shown, generation: int, now: float) -> None:
    status.phase, status.reason = shown.phase, shown.reason
    status.message = shown.message[:_MESSAGE_LENGTH] if shown.message else None
    status.observed_generation = generation
    status.conditions = _conditions(status, shown.reason, now)


def troubled_hook(status: JobStatus) -> tuple[str, HookStatus] | None:
    hooks = (("EndHook", status.hooks.end_of_run), ("StartHook", status.hooks.start_of_run))
    return next(((name, hook) for name, hook in hooks if hook and hook.result not in _FINE), None)


def _conditions(status: JobStatus, reason: str, now: float) -> list[Condition]:
    make = partial(condition, status.conditions, now)
    found = [make("Finished", status.finished, reason, None)]
    if status.phase is Phase.SUCCEEDED:
        found.append(make("Complete", True, reason, None))
    elif status.finished:
        found.append(make("Failed", True, reason, status.message))
    # Flux and Helm read Stalled as failed, Reconciling as in progress, and neither as healthy.
    if status.phase in (Phase.FAILED, Phase.CANCELLED) or reason == Interim.RESTORED:
        found.append(make("Stalled", True, reason, status.message))
    elif not status.finished:
        found.append(make("Reconciling", True, reason, None))
    suspended = status.phase is Phase.SUSPENDED
    if suspended or any(old.type == "Suspended" for old in status.conditions):
        found.append(make("Suspended", suspended, "Suspended" if suspended else "Resumed", None))
    if status.late_time:
        found.append(make("Late", True, "Overdue" if status.begun or status.start_time else "NotBegun", None))
    if status.finished and (trouble := troubled_hook(status)):
        found.append(make("HooksSucceeded", False, f"{trouble[0]}{trouble[1].result}", trouble[1].message))
    elif status.finished:
        ran = any(hook and hook.start_time for hook in (status.hooks.start_of_run, status.hooks.end_of_run))
        found.append(make("HooksSucceeded", True, "Succeeded" if ran else "None", None))
    return found
