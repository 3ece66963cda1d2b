"""Tests `shelljob-deliver`, and the message that each service would be sent. Nothing here leaves the machine."""

import json
import re

import pytest

from shelljob_operator.api import delivery_contract
from shelljob_operator.delivery.message import compose
from shelljob_operator.delivery.receivers import Receiver, urls_in
from tests import receivers
from tests.unit.delivering import FAILED, caught_requests, deliver, local_inbox, private_ca_recipe, send

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it

MARKUP = "<!channel> @everyone <@U123> <at>Ann</at> *bold* [click](http://example.com) <b>x</b> ``` _after_ & é"
SLACK = "https://hooks.slack.com/services/T0000000000/B0000000000/abcdefghijklmnopqrstuvwx"
DISCORD = f"https://discord.com/api/webhooks/123456789012345678/{'a' * 64}"
TEAMS = "workflows://example.com:443/abcdef0123456789/signature"


@pytest.fixture
def inbox(tmp_path):
    with local_inbox(tmp_path) as inbox:
        yield inbox


def payload_for(url, *events):
    """Returns the JSON that Apprise would post to the URL for these events. The request is caught and not sent."""
    with caught_requests() as sent:
        assert send(url, *events).error is None
    (request,) = sent
    return json.loads(request.body)


def test_a_message_names_the_job_the_reason_the_code_the_line_and_a_command():
    assert compose("data", [FAILED], 1000) == (
        "ShellJob in data: schedule/backup Failed",
        "Failed: backup-1 of schedule/backup: the script failed "
        "(ScriptFailed, exit code 2, line 12, 2030-01-02 03:04:05 UTC)\nSee: shelljob describe backup-1 -n data",
    )


@pytest.mark.parametrize("room", [160, 1000, 2000, 100_000])
def test_a_message_fits_its_room_and_its_counts_add_up(room):
    counted = {"event": "Failed", "time": FAILED["time"], "count": 970, "command": "look"}
    title, body = compose("data", [FAILED | {"logTail": "words\n" * 19 + "last"}] * 30 + [counted], room)
    assert title == "ShellJob in data: 1000 Failed"
    assert len(title + body) <= room
    assert body.count("Failed: backup-1") + int(re.search(r"(\d+) Failed\.", body)[1]) == 1000
    assert body.count("Failed: backup-1") <= 20


def test_a_shortened_message_keeps_the_last_log_lines():
    _, body = compose("data", [FAILED | {"logTail": f"{'x' * 70}\n" * 19 + "the cause"}], 1000)
    assert "| the cause" in body


def test_urls_are_found_among_comments_commas_and_windows_line_ends():
    text = "\N{BYTE ORDER MARK}# chat\r\n a://1 \r\n\r\nb://2, c://3 d://4?to=x,y\r\n"
    assert urls_in(text) == ["a://1", "b://2", "c://3", "d://4?to=x,y"]


def test_only_the_urls_that_failed_are_tried_again(inbox, tmp_path):
    dead = inbox.webhook_url.replace("//", "//user:hunter2@") + "/dead/hunter2?+Token=hunter2"
    urls = "\n".join([inbox.webhook_url, dead, inbox.mail_url, "hunter2", "slack://hunter2", "json://127.0.0.1:1"])
    done, written = deliver(tmp_path, urls, FAILED | {"logTail": MARKUP})
    assert done.returncode == 1
    assert written[delivery_contract.ERROR_OUTPUT].split("; ") == [
        "URL 2 (JSON) answered with HTTP status 503",
        "URL 4 (?) is not a valid Apprise URL",
        "URL 5 (slack://) is not a valid Apprise URL",
        "URL 6 (JSON) could not be reached",
    ]
    assert "hunter2" not in f"{done.stdout}{done.stderr}{written}"
    (hook,), (mail,) = inbox.messages(), inbox.messages("mail")
    assert (hook["type"], mail["type"]) == ("failure", "text/plain")
    assert MARKUP in hook["message"]
    assert MARKUP in mail["message"]

    mended = "\n".join([inbox.mail_url, f"{inbox.webhook_url}/mended", inbox.webhook_url])
    done, _ = deliver(tmp_path, mended, FAILED | {"reached": written[delivery_contract.REACHED_OUTPUT].split()})
    assert done.returncode == 0
    assert [message["path"] for message in inbox.messages()] == ["/", "/mended"]
    assert len(inbox.messages("mail")) == 1


@pytest.mark.parametrize(
    ("urls", "error"), [(None, "the key does not exist"), ("# none\n", "the key holds 0 URLs, and must hold 1 to 50")]
)
def test_having_no_url_is_a_failure(tmp_path, urls, error):
    done, written = deliver(tmp_path, urls, FAILED)
    assert (done.returncode, written) == (1, {delivery_contract.ERROR_OUTPUT: error})


def test_no_password_goes_into_the_hash_of_a_url():
    ids = {Receiver(1, f"json://user:{word}@127.0.0.1/?pass={word}").id for word in ("one", "two")}
    assert len(ids) == 1
    assert Receiver(1, "json://user:one@127.0.0.1/other").id not in ids


@pytest.mark.parametrize(
    ("url", "text_of"),
    [
        (SLACK, lambda payload: payload["attachments"][0]["text"]),
        (DISCORD, lambda payload: payload["content"]),
        ("gchat://space/key/token", lambda payload: payload["text"]),
        ("rocket://web/token@127.0.0.1", lambda payload: payload["text"]),
        ("mmost://127.0.0.1/token", lambda payload: payload["text"]),
    ],
)
def test_in_a_chat_a_scripts_text_is_code_and_mentions_nobody(url, text_of):
    text = text_of(payload_for(url, FAILED | {"logTail": MARKUP}))
    before, code, after = text.split("```")
    assert "*bold* [click](http://example.com)" in code
    assert "_after_" in code
    assert not re.search(r"@\w|<[!@#]", text)
    assert "exit code 2, line 12, 2030-01-02 03:04:05 UTC" in before
    assert after.strip() == "See: shelljob describe backup-1 -n data"


def test_in_teams_a_scripts_text_is_escaped_and_mentions_nobody():
    card = payload_for(TEAMS, FAILED | {"logTail": MARKUP})["attachments"][0]["content"]
    assert r"\*bold\* \[click\]" in card["body"][-1]["text"]
    assert "<at>" not in card["body"][-1]["text"]
    assert "entities" not in card["msteams"]


def test_discord_gets_no_more_than_it_takes():
    assert len(payload_for(DISCORD, *[FAILED | {"logTail": "@<`" * 500}] * 20)["content"]) <= 2000


def test_a_comment_after_a_url_is_no_receiver():
    assert urls_in("a://1/#chat  # see https://wiki/x\nb://2 # c://3") == ["a://1/#chat", "b://2"]


def test_urls_that_differ_only_in_their_password_are_two_receivers():
    first, second = (f"json://user:{word}@127.0.0.1/" for word in ("one", "two"))
    assert Receiver(1, first).id != Receiver(2, second, [first]).id


def test_the_hash_of_a_url_is_the_one_that_stored_alerts_have():
    assert Receiver(1, "json://user:word@127.0.0.1/hook?code=1").id == "a36ae9c1"


@pytest.mark.parametrize("options", ["", "?blocks=yes"])
def test_slack_has_a_text_for_its_notification(options):
    (attachment,) = payload_for(SLACK + options, FAILED | {"logTail": MARKUP})["attachments"]
    assert attachment["fallback"] == "ShellJob in data: schedule/backup Failed"


def test_in_teams_each_line_ends_twice():
    card = payload_for(TEAMS, FAILED | {"logTail": "one\ntwo"})["attachments"][0]["content"]
    lines = card["body"][-1]["text"].split("\n\n")
    assert lines[1:4] == ["Its last lines:", r"\| one", r"\| two"]
    assert not any("\n" in line for line in lines)


@pytest.mark.parametrize(("options", "line"), [("", "ошибка" * 12), ("?format=markdown", "*" * 72)])
def test_ntfy_gets_a_text_within_its_limit_in_bytes(options, line):
    events = [FAILED | {"logTail": f"{line}\n" * 19 + "the cause"}] * 2
    message = payload_for(f"ntfy://127.0.0.1/topic{options}", *events)["message"]
    assert len(message.encode()) < 4096
    assert message.count("the cause") == 2


@pytest.mark.parametrize("kind", ["mail", "webhook"])
def test_a_certificate_from_a_private_ca_is_refused_until_the_ca_is_added(inbox, tmp_path, kind):
    ca = receivers.make_certificates(inbox.address, inbox.folder)
    url = inbox.tls_mail_url if kind == "mail" else inbox.tls_webhook_url
    done, written = deliver(tmp_path, url, FAILED)
    assert (done.returncode, inbox.messages(kind)) == (1, [])
    assert "has a TLS certificate that is from an unknown CA" in written[delivery_contract.ERROR_OUTPUT]

    variables = {variable["name"]: ca for variable in private_ca_recipe()["jobTemplate"]["spec"]["env"]}
    done, _ = deliver(tmp_path, url, FAILED, **variables)
    (message,) = inbox.messages(kind)
    assert (done.returncode, message["title"]) == (0, "ShellJob in data: schedule/backup Failed")
    assert kind == "webhook" or message["tls"]
