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
    """One message to a paging service, which opens an incident or adds to it, or else closes it."""

    incident: str  # a hash
    positions: list[int]  # of the message's events among the delivery's events
    closes: bool = False


def is_pager(service: NotifyBase) -> bool:
    """Returns whether the service keeps incidents that a later message can close."""
    return str(service.service_name) in _INCIDENT_SETTINGS


def plan(alert_uid: str, events: Mapping[int, Json]) -> tuple[list[Page], list[int]]:
    """Returns the pages for these events in the order of sending, and the positions of the events that need no page.

    Each schedule or task has one incident, which is closed only if its latest event is good news. No recovery follows
    the other events, so they share a new incident, and test messages share another.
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
    """Returns a hash of the parts that every paging service accepts as the key of an incident."""
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def addressed(service: NotifyBase, page: Page) -> AbstractContextManager[None]:
    """Returns a context in which the service's messages open or close the page's incident.

    A key that the URL sets becomes a prefix, or else one schedule's recovery would close the incident of all.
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
