"""Real messages, from real deliveries, at a webhook and a mail server on the test cluster's node."""

import json

import pytest

from shelljob_operator.kube.resources import ALERTS, EVENTS, JOBS
from tests import receivers
from tests.cluster.alerting import alert, inbox_on_the_node, secret, watch_with
from tests.cluster.harness import api, leader_pod, node, pid_of
from tests.support import conditions, manifest, until
from tests.unit.delivering import private_ca_recipe


@pytest.fixture
def inbox(ns):
    with inbox_on_the_node(ns) as inbox:
        yield inbox


def await_messages(ns, inbox, kind="webhook"):
    return until(lambda: inbox.messages(kind), 90, lambda: ns.status("ops", ALERTS))


def ask_for_a_test(ns, nonce):
    api("PATCH", ALERTS.path(ns.name, "ops"), {"metadata": {"annotations": {"shelljob.dev/run-now": nonce}}})
    return ns.await_status(lambda status: status.get("test", {}).get("request") == nonce, "ops", ALERTS)


def test_a_failure_reaches_a_webhook_and_a_mailbox_though_its_job_expires_at_once(ns, inbox):
    watch_with(ns, secret(inbox.webhook_url, inbox.mail_url), alert())
    ns.apply(manifest("backup", script="echo private words\nls /private/path", ttlAfterFinished=0))
    for kind in ("webhook", "mail"):
        (message,) = await_messages(ns, inbox, kind)
        assert message["title"] == f"ShellJob in {ns.name}: backup Failed"
        assert "ScriptFailed, exit code 2, line 2" in message["message"]
        assert f"shelljob describe backup -n {ns.name}" in message["message"]
        assert "private" not in message["message"]
    status = ns.await_fields("ops", ALERTS, reason="Idle", seen=[], lastResult="Succeeded")
    assert conditions(status) == {"Delivered": True, "Stalled": False}
    assert ns.get("backup") is None


def test_a_missing_secret_and_bad_urls_are_named_without_credentials(ns, inbox):
    watch_with(ns, alert())
    status = ask_for_a_test(ns, "1")
    assert status["test"]["message"] == "the key urls of the Secret ops does not exist"
    assert not conditions(status)["Delivered"]

    dead = inbox.webhook_url.replace("//", "//user:hunter2@") + "/dead"
    ns.apply(secret("slak://hunter2", dead, inbox.webhook_url))
    status = ask_for_a_test(ns, "2")
    fault = "URL 1 (slak://) is not a valid Apprise URL; URL 2 (JSON) answered with HTTP status 503"
    assert status["test"] == {"request": "2", "delivered": False, "message": fault}
    assert sum(message["message"].count("Test:") for message in inbox.messages()) == 2
    until(lambda: [event for event in ns.items(EVENTS) if fault in event["message"] and event["type"] == "Warning"])
    logs = ns.logs(status["lastJob"])
    assert "URL 3 (JSON) has the message" in logs
    assert "hunter2" not in json.dumps([ns.items(kind) for kind in (ALERTS, JOBS, EVENTS)]) + logs


def test_mail_over_tls_arrives_once_its_private_ca_is_added_as_the_manual_says(ns, inbox):
    ca = receivers.make_certificates(inbox.address, inbox.folder)
    watch_with(ns, secret(inbox.tls_mail_url, inbox.tls_webhook_url), alert())
    status = ask_for_a_test(ns, "1")
    assert not status["test"]["delivered"]
    for name in ("URL 1 (E-Mail)", "URL 2 (JSON)"):
        assert f"{name} has a TLS certificate that is from an unknown CA" in status["message"]
    assert inbox.messages("mail") == inbox.messages() == []

    ns.kubectl("create", "configmap", "private-ca", f"--from-file=ca.crt={ca}")
    ns.apply(alert(**private_ca_recipe()))
    (mail,) = await_messages(ns, inbox, "mail")
    assert mail["tls"]
    assert "this alert reaches you" in mail["message"]
    assert await_messages(ns, inbox)[0]["events"][0]["event"] == "Test"
    assert conditions(ns.await_fields("ops", ALERTS, reason="Idle"))["Delivered"]


def test_the_image_of_a_delivery_trusts_the_public_cas(ns):
    watch_with(ns, alert())
    image = ns.get(ask_for_a_test(ns, "1")["lastJob"])["spec"]["image"]
    count = "import ssl; print(len(ssl.create_default_context().get_ca_certs()))"
    ns.apply(manifest("count", image=image, command=["python3", "-c", count]))
    assert ns.finished("count")["phase"] == "Succeeded"
    assert int(ns.logs("count")) > 0


def test_a_script_delivers_the_events_of_a_selected_task(ns):
    template = {"spec": ns.spec('{ cat "$SHELLJOB_EVENTS"; echo; } >> /shared/ledger')}
    selector = {"matchLabels": {"team": "data"}}
    watch_with(ns, manifest("ops", kind="ShellAlert", jobTemplate=template, selector=selector, logLines=1))
    task = {"spec": ns.spec("echo one\ntest -e /shared/go")}
    ns.apply(
        manifest("other", script="exit 1"),
        manifest("migrate", {"labels": {"team": "data"}}, kind="ShellTask", jobTemplate=task),
    )
    until(ns.ledger, 90, lambda: ns.status("ops", ALERTS))
    ns.touch("go")
    ns.kubectl("annotate", "shelltask/migrate", "shelljob.dev/run-now=1")
    until(lambda: len(ns.ledger()) == 2, 90, ns.ledger)
    (failed,), (recovered,) = (json.loads(line)["events"] for line in ns.ledger())
    assert (failed["event"], failed["parent"], failed["failedLine"]) == ("Failed", "task/migrate", 2)
    assert (failed["detail"], failed["logTail"]) == ("line 2: test -e /shared/go exited with code 1", "one")
    assert (recovered["event"], recovered["parent"]) == ("Recovered", "task/migrate")


@pytest.mark.disruptive
def test_a_message_outlasts_a_receiver_that_is_down_and_a_leader_that_is_killed(ns, inbox):
    watch_with(ns, secret(inbox.webhook_url, inbox.mail_url), alert())
    ns.touch("down")
    ns.apply(manifest("backup", script="exit 3", ttlAfterFinished=0))
    status = ns.await_fields("ops", ALERTS, reason="NotDelivered", undelivered=1)
    assert "URL 2 (E-Mail) could not be reached" in status["message"]
    until(lambda: ns.get("backup") is None)
    node("kill", "-KILL", pid_of(leader_pod()))
    (ns.shared / "down").unlink()
    for kind in ("webhook", "mail"):
        assert "backup: the script failed (ScriptFailed, exit code 3" in await_messages(ns, inbox, kind)[0]["message"]
    assert conditions(ns.await_fields("ops", ALERTS, reason="Idle"))["Delivered"]
    assert len(inbox.messages()) == len(inbox.messages("mail")) == 1
