"""Tests what a plain `https://` URL and a `json://` URL are sent, and which URLs are refused."""

import base64

import pytest

from tests.unit.delivering import FAILED, caught_requests, deliver, local_inbox, send

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it

OLD_FIELDS = {"version", "title", "message", "attachments", "type"}
RECORDED = {"arrived", "path", "login"}  # what the test's webhook notes beside the fields


@pytest.fixture
def inbox(tmp_path):
    with local_inbox(tmp_path) as inbox:
        yield inbox


def plain_url(inbox, login=""):
    return inbox.webhook_url.replace("json://", f"http://{login}")


@pytest.mark.parametrize("rest", ["/ping/a%2Fb/", "/hook?code=a%2Bb%3D%3D&format=x&to=1&to=2&flag", "/?method=get"])
def test_a_plain_url_is_posted_to_as_written_with_the_events_as_fields(inbox, rest):
    assert send(plain_url(inbox, "me:p%40ss@") + rest, FAILED | {"reached": ["another"]}).error is None
    (message,) = inbox.messages()
    assert (message["path"], message["login"]) == (rest, f"Basic {base64.b64encode(b'me:p@ss').decode()}")
    assert (message["alert"], message["namespace"], message["events"]) == ("ops", "data", [FAILED])


def test_a_redirect_that_would_drop_the_message_is_a_failure(inbox):
    assert send(f"{plain_url(inbox)}/moved", FAILED).error == "URL 1 (JSON) answered with HTTP status 301"


@pytest.mark.parametrize("scheme", ["jsons", "forms", "xmls"])
def test_an_apprise_webhook_keeps_its_query_but_not_apprises_options(scheme):
    with caught_requests() as sent:
        url = f"{scheme}://127.0.0.1/hook?Code=a%2Bb&+X-Token=t&method=put&user=me&pass=word&rto=9&-old=1"
        assert send(url, FAILED).error is None
    (request,) = sent
    assert (request.method, request.url) == ("PUT", "https://127.0.0.1/hook?Code=a%2Bb&old=1")
    assert request.headers["X-Token"] == "t"


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ("", OLD_FIELDS | {"alert", "namespace", "events"}),
        ("?:message=text&:version=", {"title", "text", "attachments", "type"}),
    ],
)
def test_a_json_url_keeps_its_fields(inbox, options, fields):
    assert send(inbox.webhook_url + options, FAILED).error is None
    assert set(inbox.messages()[0]) - RECORDED == fields


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.slack.com/services/T000/hunter2",
        "https://hooks.slack.com/service/T000/B000/hunter2",
        "https://hooks.slak.example/services/T000/B000/hunter2",
        "https://discord.com/api/webhook/123/hunter2",
        "https://chat.googleapis.com/v1/spaces/hunter2/messages",
        "https://prod-1.westeurope.logic.azure.com:443/workflows/hunter2/triggers/manual/paths/invoke",
    ],
)
def test_a_mistyped_url_of_a_known_service_is_not_a_webhook(url):
    with caught_requests() as sent:
        error = send(url, FAILED).error
    assert not sent
    assert error.endswith("copy it again, or start it with jsons:// to post plain JSON")
    assert "hunter2" not in error


def test_no_part_of_a_plain_url_reaches_the_log_or_the_outputs(inbox, tmp_path):
    hosts = [plain_url(inbox, "me:hunter2@"), "https://127.0.0.1:1", "https://127.0.0.1:hunter2", "http://[hunter2"]
    done, written = deliver(tmp_path, "\n".join(f"{host}/dead/hunter2?code=hunter2" for host in hosts), FAILED)
    assert done.stderr.splitlines() == [
        "URL 1 (JSON) answered with HTTP status 503",
        "URL 2 (JSON) could not be reached",
        "URL 3 (https://) is not a valid Apprise URL",
        "URL 4 (http://) is not a valid Apprise URL",
    ]
    assert "hunter2" not in f"{done.stdout}{written}"
