"""Decides whether a ShellRequest gets a run, and words its status. Start at `refusal_of`."""

from collections.abc import Collection
from typing import NamedTuple

from ...api import metadata_values, parameters
from ...api.base import make_condition
from ...api.request import RequestReason, RequestSpec, RequestStatus
from ...api.run_limits import MOST_REQUESTED_RUNS
from ...api.schedule import ShellCronJob
from ...api.values import Json

_MESSAGE_LENGTH = 500


class Answer(NamedTuple):
    """What has become of a request."""

    reason: RequestReason
    message: str
    job: Json | None = None
    requester: str | None = None


RESTORED = Answer(RequestReason.RESTORED, "it is a copy of a request that may have had its run, so it runs nothing")


def refusal_of(
    request: RequestSpec, schedule: ShellCronJob | None, requested_jobs: Collection[str], now: float
) -> Answer | None:
    """Returns why a request gets no run, or None if it gets one.

    `requested_jobs` names the schedule's unfinished jobs that earlier requests have made.
    """
    subject = f"schedule {request.cron_job_name}"
    if not schedule or schedule.metadata.is_deleting:
        return Answer(RequestReason.NOT_FOUND, f"{subject} does not exist")
    if not (spec := schedule.spec):
        return Answer(RequestReason.INVALID, f"{subject} is invalid: {schedule.spec_error}")
    if not spec.self_service:
        return Answer(RequestReason.NOT_SELF_SERVICE, f"{subject} takes no requests, as it lacks selfService: true")
    if spec.suspend:
        return Answer(RequestReason.SUSPENDED, f"{subject} is suspended")
    if why := schedule.status.disabled_message:
        return Answer(RequestReason.DISABLED, f"{subject} is disabled: {why}")
    try:
        declared = [parameter.to_json() for parameter in spec.parameters or ()]
        parameters.check_values(declared, request.parameters or {}, is_request=True)
    except ValueError as error:
        return Answer(RequestReason.INVALID, str(error))
    time = metadata_values.parse_time(request.scheduled_time)
    if request.scheduled_time and not (time and 1 <= time <= now):
        return Answer(RequestReason.INVALID, f"spec.scheduledTime: {request.scheduled_time} is not a past time")
    active = {run.name for run in schedule.status.active}
    if sum(name not in active for name in requested_jobs) >= MOST_REQUESTED_RUNS:
        return Answer(RequestReason.TOO_MANY, f"{subject} has {MOST_REQUESTED_RUNS} requested runs waiting already")
    return None


def status_of(answer: Answer, generation: int, now: float) -> RequestStatus:
    """Returns the status of a request that has this answer."""
    is_ready = answer.reason in (RequestReason.ACCEPTED, RequestReason.RESTORED)
    message, job = answer.message[:_MESSAGE_LENGTH], answer.job["metadata"] if answer.job else {}
    return RequestStatus(
        reason=answer.reason,
        message=message,
        job=job.get("name"),
        job_uid=job.get("uid"),
        requester=answer.requester,
        conditions=[
            make_condition([], now, name, is_true, answer.reason, message)
            for name, is_true in (("Ready", is_ready), ("Stalled", not is_ready))
        ],
        observed_generation=generation,
    )
