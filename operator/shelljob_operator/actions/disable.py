"""Disables and enables schedules, in a way that GitOps tools do not revert."""

from typing import TYPE_CHECKING, NamedTuple

from ..api import metadata_values, names
from ..api.values import Json, time_text
from ..kube.resources import SCHEDULES
from ..views.watch import OnDisconnect
from . import ActionError
from .requests import new_request_id, send_request

if TYPE_CHECKING:
    from ..kube.client import Client


class DisabledSchedule(NamedTuple):
    """The result of disabling a schedule."""

    schedule: Json
    lasting_cause: str | None  # why the schedule is disabled until it is enabled; None if only for a period


class EnabledSchedule(NamedTuple):
    """The result of enabling a schedule."""

    schedule: Json
    is_suspended: bool  # `spec.suspend` still keeps the schedule from running


def disable_request(start: float | None, until: float | None) -> str:
    """Returns the annotation value that asks the operator to disable a schedule from `start` until `until`.

    With no `start` the period begins at once, and with no `until` it lasts until the schedule is enabled.
    """
    bounds = {edge: time for edge, time in (("from", start), ("until", until)) if time is not None}
    request = ",".join([new_request_id(), *(f"{edge}={time_text(time)}" for edge, time in bounds.items())])
    # The operator ignores a bound that it cannot read, and would then disable the schedule for longer than was meant.
    readable_bounds = [time for time in metadata_values.parse_disable_window(request) if time is not None]
    if len(readable_bounds) < len(bounds):
        raise ActionError("--from or --until is centuries away; check the year")
    return request


async def disable_schedule(
    client: "Client", namespace: str, name: str, request: str, *, dry_run: bool, on_disconnect: OnDisconnect
) -> DisabledSchedule:
    """Disables a schedule, and waits until the operator has seen the request, which `disable_request` has built."""
    schedule = await send_request(
        client,
        namespace,
        SCHEDULES,
        name,
        names.DISABLE_ANNOTATION,
        request,
        remove_annotation=names.ENABLE_ANNOTATION,
        dry_run=dry_run,
        on_disconnect=on_disconnect,
    )
    status = schedule.get("status", {})
    is_lasting = status.get("disabledBy", "Window") != "Window"
    return DisabledSchedule(schedule, status.get("disabled") if is_lasting else None)


async def enable_schedule(
    client: "Client", namespace: str, name: str, *, dry_run: bool, on_disconnect: OnDisconnect
) -> EnabledSchedule:
    """Lets a disabled schedule run again, and waits until the operator has seen the request."""
    schedule = await send_request(
        client,
        namespace,
        SCHEDULES,
        name,
        names.ENABLE_ANNOTATION,
        new_request_id(),
        remove_annotation=names.DISABLE_ANNOTATION,
        dry_run=dry_run,
        on_disconnect=on_disconnect,
    )
    return EnabledSchedule(schedule, bool(schedule["spec"].get("suspend")))
