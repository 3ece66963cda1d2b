"""Tests who gets a message again when one target of a URL is refused, or a receiver is slow or hung."""

import json
import threading
from collections import Counter

import pytest

from shelljob_operator.api import delivery_contract
from shelljob_operator.delivery.main import send_to_all
from shelljob_operator.delivery.receivers import Receiver
from shelljob_operator.delivery.services import Alert
from tests.unit.delivering import FAILED, caught_requests, local_inbox, send

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it

LATER = FAILED | {"job": "backup-2"}


@pytest.fixture
def inbox(tmp_path):
    with local_inbox(tmp_path) as inbox:
        yield inbox


def mails_about(inbox, job):
    """Returns how many mails about the job each recipient has had, by the first part of the address."""
    mails = [mail for mail in inbox.messages("mail") if f"Failed: {job}" in mail["message"]]
    return Counter(address.partition("@")[0] for mail in mails for address in mail["to"])


@pytest.mark.parametrize(
    "more", [",gone@example.com,zoe@example.com", "&cc=gone@example.com&bcc=zoe@example.com"], ids=["to", "copies"]
)
def test_a_refused_recipient_is_reported_and_retried_alone(inbox, more):
    url = inbox.mail_url + more
    delivery = send(url, FAILED)
    for new_events in ([], [LATER], []):
        assert (
            delivery.error
            == "URL 1 (E-Mail) refused a mail with SMTP status 550, but some of its targets got the message"
        )
        delivery = send(url, *delivery.retry, *new_events)
    assert mails_about(inbox, "backup-1") == mails_about(inbox, "backup-2") == {"ops": 1, "zoe": 1}

    (inbox.folder / "back").touch()
    assert send(url, *delivery.retry).error is None
    assert mails_about(inbox, "backup-1") == mails_about(inbox, "backup-2") == {"ops": 1, "zoe": 1, "gone": 1}


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("slack://T000/B000/XXXX/gone/ops", "channel"),
        ("ntfy://127.0.0.1/gone/ops", "topic"),
        ("ntfy://127.0.0.1/gone/ops?retry=1", "topic"),
        ("mmost://127.0.0.1/token?channels=gone,ops", "channel"),
    ],
)
def test_a_refused_channel_costs_the_other_channel_no_copy(url, field):
    with caught_requests(lambda request: 404 if "gone" in str(request.body) else 200) as sent:
        delivery = send(url, *send(url, FAILED).retry)
    assert delivery.error.endswith("HTTP status 404, but some of its targets got the message")
    targets = Counter(json.loads(request.body)[field].lstrip("#") for request in sent)
    assert targets["ops"] == 1 < targets["gone"]


def test_more_targets_than_a_jobs_outputs_can_name_are_soon_left_in_peace():
    url = "ntfy://127.0.0.1/gone/" + "/".join(f"topic{number}" for number in range(200))
    with caught_requests(lambda request: 404 if b"gone" in request.body else 200) as sent:
        delivery = send(url, FAILED)
        for _ in range(3):
            sent.clear()
            delivery = send(url, *delivery.retry)
    assert [json.loads(request.body)["topic"] for request in sent] == ["gone"]


def test_a_webhook_that_answers_after_five_seconds_has_the_message(inbox):
    assert send(f"{inbox.webhook_url}/slow", FAILED).error is None
    assert len(inbox.messages()) == 1


def test_a_hung_webhook_gets_five_copies_and_then_the_event_with_the_next_one(inbox):
    urls = f"{inbox.webhook_url}/hung?rto=1\n{inbox.mail_url}"
    delivery = send(urls, FAILED)
    assert delivery.error == "URL 1 (JSON) did not answer in time"
    for _ in range(7):
        delivery = send(urls, *delivery.retry)
    assert delivery.error.startswith("URL 1 (JSON) did not answer 5 times")
    assert (len(inbox.messages()), len(inbox.messages("mail"))) == (5, 1)

    (inbox.folder / "awake").touch()
    assert send(urls, *delivery.retry, LATER).error is None
    assert [event["job"] for event in inbox.messages()[-1]["events"]] == ["backup-1", "backup-2"]


def test_a_recipient_on_whom_the_mail_server_hangs_does_not_cut_off_the_others(inbox):
    url = inbox.mail_url.replace("ops@", "ann@") + ",hung@example.com,zoe@example.com&cto=1"
    delivery = send(url, *send(url, FAILED).retry)
    assert delivery.error == "URL 1 (E-Mail) did not answer in time, but some of its targets got the message"
    assert mails_about(inbox, "backup-1") == {"ann": 1, "hung": 2, "zoe": 1}


def test_a_webhook_that_refuses_is_tried_without_limit_whatever_the_script_printed(inbox):
    url = f"{inbox.webhook_url}/dead"
    delivery = send(url, FAILED | {"logTail": "Socket Exception: Read timed out error=404"})
    for _ in range(7):
        delivery = send(url, *delivery.retry)
    assert (delivery.error, len(inbox.messages("refused"))) == ("URL 1 (JSON) answered with HTTP status 503", 8)


def test_a_delivery_does_not_wait_for_a_receiver_that_never_finishes(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELLJOB_OUTPUT", str(tmp_path / "outputs"))
    stuck, good = Receiver(1, "json://127.0.0.1/stuck"), Receiver(2, "json://127.0.0.1/good")
    release, before = threading.Event(), set(threading.enumerate())
    with caught_requests(lambda request: 200 if "good" in request.url else release.wait() and 503):
        errors = send_to_all([stuck, good], Alert("ops", "data", "uid", [FAILED]), seconds=2)
        last_output = (tmp_path / "outputs").read_text().splitlines()[-1]
        left_behind = set(threading.enumerate()) - before
        release.set()
        for thread in left_behind:
            assert thread.daemon  # or the process could not exit
            thread.join()
    assert errors == ["URL 1 (JSON) did not answer in time"]
    assert last_output == f"{delivery_contract.REACHED_OUTPUT}={good.id} {stuck.id}#1"
