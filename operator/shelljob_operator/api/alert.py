"""A stored ShellAlert: what it has yet to tell, and how its deliveries have gone."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from . import names
from .alert_spec import AlertSpec
from .base import Record, Time
from .kind import Kind
from .parent import Parent, ParentStatus
from .resource import Resource

EventType = Literal["Failed", "Recovered", "Late", "Missed", "Succeeded", "Test"]


class AlertReason(StrEnum):
    IDLE = "Idle"
    DELIVERING = "Delivering"
    NOT_DELIVERED = "NotDelivered"
    INVALID = "Invalid"


class Event(Record):
    event: EventType = Field(description="What happened.")
    time: Time = Field(description="When it last did.")
    count: int = Field(default=1, description="How often.")
    job: str | None = Field(default=None, description="The job that it last happened to.")
    parent: str | None = Field(default=None, description="`schedule/NAME` or `task/NAME`.")
    reason: str | None = Field(default=None, description="Why, in one word. Unset for events that are only counted.")
    message: str | None = Field(default=None, description="The same in a sentence, with no text of a script.")
    exit_code: int | None = Field(default=None, description="The job's exit code.")
    failed_line: int | None = Field(default=None, description="The line of the script that failed.")
    detail: str | None = Field(default=None, description="The job's own message, unless `logLines` is 0.")
    log_tail: str | None = Field(default=None, description="Its last `logLines` lines.")
    followers: list[str] | None = Field(default=None, description="The schedules that will not run because of it.")
    reached: list[str] | None = Field(default=None, description="Hashes of the URLs that have had it already.")


class Hold(Record):
    news: str = Field(description="The event, its reason, and any exit code and line.")
    since: Time = Field(description="When it was last told.")
    held: Event | None = Field(default=None, description="Its repeats since then.")


class TestResult(Record):
    request: str = Field(description="The value of `run-now` that asked for it.")
    delivered: bool = Field(description="Whether its first try reached every URL.")
    message: str = Field(description="The same in a sentence.")


class AlertStatus(ParentStatus):
    reason: AlertReason | None = Field(default=None, description="How its deliveries stand.")
    undelivered: int = Field(default=0, description="How many events `pending` and `sending` stand for.")
    pending: list[Event] = Field(default_factory=list, description="The events that no delivery has carried yet.")
    sending: list[Event] = Field(default_factory=list, description="Those that are on their way, or are tried again.")
    holds: dict[str, list[Hold]] = Field(
        default_factory=dict, description="What each schedule or task has had told within `minInterval`."
    )
    seen: list[str] = Field(default_factory=list, description="Hashes of the stored events that jobs still show.")
    seen_incidents: dict[str, int] = Field(
        default_factory=dict, description="The last incident seen of each schedule and task, by a hash of its UID."
    )
    delivery_times: list[Time] = Field(default_factory=list, description="When the latest deliveries began.")
    failed_tries: int = Field(default=0, description="Deliveries in a row that have not reached every URL.")
    fault: str | None = Field(default=None, description="Why the last of them did not.")
    retry_time: Time | None = Field(default=None, description="When the next try is due.")
    test_request: str | None = Field(default=None, description="The request for a test message that is yet to go.")
    test: TestResult | None = Field(default=None, description="What became of the last test message.")


class ShellAlert(Parent[AlertSpec, AlertStatus]):
    mark = names.ALERT_LABEL
    kind = Kind(
        Resource(names.API_VERSION, "shellalerts", "ShellAlert"),
        "salert",
        "Makes ShellJobs that tell people what happened to the others.",
        AlertSpec,
        AlertStatus,
        {
            "State": ".status.reason",
            "Undelivered": ".status.undelivered",
            "Last-Delivery": ".status.lastSuccessTime",
        },
        {"Message": ".status.message"},
    )
