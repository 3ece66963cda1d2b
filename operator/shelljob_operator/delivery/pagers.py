"""Turns alert events into the opening and closing of incidents at a paging service, such as PagerDuty or Opsgenie."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

import requests
from apprise import NotifyBase
from apprise.plugins.jira import JIRA_API_LOOKUP, NotifyJira
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP, NotifyOpsgenie

from ..api.values import Json
from .services import replaced

# The services that can close an incident, and the setting by which each of them identifies the incident.
_INCIDENT_SETTINGS = {
    "Amonit": "alias",
    "FireHydrant": "dedup",
    "GoAlert": "dedup",
    "ilert": "dedup",
    "incident.io": "dedup",
    "Jira": "alias",
    "Opsgenie": "alias",
    "OpsiMate": "dedup",
    "Pager Duty": "dedup",
    "PagerTree": "thirdparty",
    "SIGNL4": "external_id",
    "Splunk On-Call": "entity_id",
    "Squadcast": "dedup",
    "TeamPager": "dedup",
}
_OPENING_EVENTS = ("Failed", "Missed")  # the ones that a "Recovered" event follows
_CLOSING_EVENTS = ("Recovered", "Succeeded")


class Page(NamedTuple):
    """One message to a paging service such as PagerDuty. It opens an incident, adds to it, or closes it."""

    incident: str  # a hash
    positions: list[int]  # of the message's events among the delivery's events
    closes: bool = False


def is_pager(service: NotifyBase) -> bool:
    """Returns whether this is a paging service such as PagerDuty, whose incidents a later message can close."""
    return str(service.service_name) in _INCIDENT_SETTINGS


def plan(alert_uid: str, events: Mapping[int, Json]) -> tuple[list[Page], list[int]]:
    """Groups alert events into messages that open or close incidents at a paging service.

    Returns those messages in the order of sending, and the indexes of the events that need no message.

    Each schedule or task has one incident. Its "Failed" and "Missed" events open the incident, and a later "Recovered"
    or "Succeeded" event closes it. Test messages share a new incident. Any other success needs no message, and all
    remaining events share another new incident, which no event closes.
    """
    by_parent: dict[str, list[int]] = {}
    tests, others, needless = [], [], []
    for position, event in events.items():
        if "parent" in event and event["event"] in (*_OPENING_EVENTS, *_CLOSING_EVENTS):
            by_parent.setdefault(event["parent"], []).append(position)
        elif event["event"] == "Succeeded":
            needless.append(position)
        elif event["event"] == "Test":
            tests.append(position)
        else:
            others.append(position)
    pages = []
    for parent, positions in by_parent.items():
        last_bad = max((one for one in positions if events[one]["event"] in _OPENING_EVENTS), default=-1)
        pages.append(Page(_hash(alert_uid, parent), [one for one in positions if one <= last_bad]))
        pages.append(Page(_hash(alert_uid, parent), [one for one in positions if one > last_bad], closes=True))
    for positions in (others, tests):
        facts = [f"{events[one]['event']} {events[one].get('job')} {events[one]['time']}" for one in positions]
        pages.append(Page(_hash(alert_uid, *facts), positions))
    return [page for page in pages if page.positions], needless


def _hash(*parts: str) -> str:
    """Returns a hash of the texts, in a form that every paging service accepts as the key of an incident."""
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def addressed(service: NotifyBase, page: Page) -> AbstractContextManager[None]:
    """Returns a context manager that makes a paging service's messages open or close the incident of `page`.

    If the URL sets an incident key, that key is used only as a prefix. Otherwise all schedules would share one
    incident, and the recovery of any schedule would close it.
    """
    setting = _INCIDENT_SETTINGS[str(service.service_name)]
    key = f"{getattr(service, setting) or 'shelljob'}-{page.incident}"
    settings: dict[str, object] = {setting: key}
    if isinstance(service, NotifyOpsgenie | NotifyJira):
        # One request must name all responders, since a second request with the same alias only counts as a repeat.
        settings |= {"action": "new", "batch_size": service.default_batch_size}
        if page.closes:
            settings["send"] = partial(_close_by_alias, service, key)
    elif hasattr(service, "action"):
        settings["action"] = "map"  # a message of the type "success" closes the incident, and any other opens it
    return replaced(service, **settings)


def _close_by_alias(service: NotifyOpsgenie | NotifyJira, alias: str, body: str, **_: object) -> bool:
    """Closes an incident at Opsgenie or Jira, and returns whether the service accepted that.

    Apprise can close only the incidents that it remembers opening, and a delivery's pod remembers nothing.
    """
    api = (JIRA_API_LOOKUP if isinstance(service, NotifyJira) else OPSGENIE_API_LOOKUP)[str(service.region_name)]
    fetch: Callable[..., tuple[bool, object]] = service._fetch
    payload = {"source": service.app_desc, "note": body}
    accepted, _request_id = fetch(
        requests.post, f"{api}/{quote(alias, safe='')}/close", payload, {"identifierType": "alias"}
    )
    return accepted
