"""Tests which incidents a delivery opens and closes at paging services. Every request is caught and not sent."""

import json
import re

import pytest

from tests.unit.delivering import FAILED, caught_requests, send

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it

UUID = "01234567-89ab-4def-8123-456789abcdef"
OPSGENIE, PAGERDUTY = "opsgenie://key", "pagerduty://routing@key"
PAGERS = [
    OPSGENIE,
    "jira://key",
    PAGERDUTY,
    f"amonit://{'a' * 32}@team",
    f"firehydrant://{'a' * 32}",
    f"goalerts://127.0.0.1/{UUID}",
    f"ilert://il1api{'a' * 32}",
    f"incidentio://{'A' * 26}/{'a' * 32}",
    "opsimates://key@127.0.0.1",
    "pagertree://int_abcdefghijk",
    "signl4://secret",
    "splunk://routing@key",
    f"squadcast://{'a' * 40}",
    f"teampager://0123456789/tpwh_{'a' * 32}",
]
TEST = {"event": "Test", "time": FAILED["time"], "count": 1, "reason": "Test", "message": "hello", "command": "look"}


def event(kind, schedule):
    return FAILED | {"event": kind, "parent": f"schedule/{schedule}", "job": f"{schedule}-1"}


def page_of(request):
    """Returns whether a request opens or closes an incident, and the key of that incident."""
    text = f"{request.url} {request.body}"
    closes = re.search(r'/close\?|"(resolved?|closed?|recovery)"', text, re.IGNORECASE)
    return "close" if closes else "open", re.search(r"[\w/]+-[0-9a-f]{16}\b", text.replace("alerts/", " "))[0]


def pages(url, *events, **variables):
    with caught_requests() as sent:
        assert send(url, *events, **variables).error is None
    return [page_of(request) for request in sent]


@pytest.mark.parametrize("url", PAGERS)
def test_a_recovery_closes_the_incident_of_its_own_schedule_only(url):
    (_, backup), (_, report) = opened = pages(url, event("Failed", "backup"), event("Missed", "report"))
    assert [action for action, _ in opened] == ["open", "open"]
    assert backup != report
    later = pages(url, event("Recovered", "backup"), event("Failed", "report"))
    assert later == [("close", backup), ("open", report)]


@pytest.mark.parametrize("url", [*PAGERS, f"{OPSGENIE}?action=note"])
def test_a_test_message_is_sent_and_touches_no_other_incident(url):
    (_, failure), (action, test) = pages(url, TEST, FAILED)
    assert (action, pages(url, TEST)) == ("open", [("open", test)])
    assert test != failure


@pytest.mark.parametrize(
    ("url", "api"),
    [
        (f"{OPSGENIE}?region=eu", "https://api.eu.opsgenie.com/v2/alerts"),
        ("jira://key", "https://api.atlassian.com/jsm/ops/integration/v2/alerts"),
    ],
)
def test_opsgenie_and_jira_close_by_the_alias(url, api):
    with caught_requests() as sent:
        send(url, event("Failed", "backup"), event("Recovered", "backup"))
    opening, closing = sent
    assert (opening.url, closing.url) == (api, f"{api}/{json.loads(opening.body)['alias']}/close?identifierType=alias")
    assert closing.headers["Authorization"] == "GenieKey key"


def test_one_opsgenie_incident_names_all_responders():
    with caught_requests() as sent:
        send(f"{OPSGENIE}/@ann/@bob", FAILED)
    assert [len(json.loads(request.body)["responders"]) for request in sent] == [2]


@pytest.mark.parametrize(
    ("kinds", "actions"),
    [
        (["Failed", "Recovered"], ["open", "close"]),
        (["Recovered", "Failed"], ["open"]),
        (["Failed", "Recovered", "Failed"], ["open"]),
        (["Succeeded"], ["close"]),
    ],
)
def test_the_latest_event_decides_whether_the_incident_stays_open(kinds, actions):
    assert [action for action, _ in pages(PAGERDUTY, *(event(kind, "backup") for kind in kinds))] == actions


def test_a_late_run_does_not_take_the_incident_that_a_failure_would_open():
    assert pages(PAGERDUTY, event("Late", "backup")) != pages(PAGERDUTY, event("Failed", "backup"))


def test_recoveries_that_are_only_counted_are_told_and_a_lone_jobs_success_is_not():
    counted = {"event": "Recovered", "time": FAILED["time"], "count": 3, "command": "look"}
    assert [action for action, _ in pages(PAGERDUTY, counted)] == ["open"]
    assert pages(PAGERDUTY, TEST | {"event": "Succeeded", "job": "once"}) == []


def test_alerts_that_share_a_service_have_their_own_incidents():
    assert pages(PAGERDUTY, FAILED, SHELLJOB_ALERT_UID="staging") != pages(PAGERDUTY, FAILED, SHELLJOB_ALERT_UID="live")


def test_a_key_in_the_url_is_a_prefix():
    keys = {key for _, key in pages(f"{PAGERDUTY}?dedup=mine", event("Failed", "backup"), event("Failed", "report"))}
    assert [key.partition("-")[0] for key in keys] == ["mine", "mine"]


def test_only_the_refused_pages_are_sent_again_and_in_their_order():
    events = event("Failed", "backup"), event("Failed", "report"), event("Recovered", "backup")
    with caught_requests(lambda request: 429 if "schedule/backup" in request.body else 202) as sent:
        delivery = send(OPSGENIE, *events)
    assert delivery.error == "URL 1 (Opsgenie) answered with HTTP status 429"
    (_, backup), _report = map(page_of, sent)
    assert pages(OPSGENIE, *delivery.retry) == [("open", backup), ("close", backup)]


def test_a_refused_close_is_a_failure():
    with caught_requests(lambda request: 403):
        assert send(OPSGENIE, event("Recovered", "backup")).error == "URL 1 (Opsgenie) answered with HTTP status 403"
