"""Runs `shelljob-deliver` for the tests, against servers on this machine or with its HTTP requests caught."""

import json
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import requests
import yaml

from shelljob_operator.api import delivery_contract
from shelljob_operator.delivery.main import main
from shelljob_sidecar.protocol import outputs
from tests import receivers
from tests.support import ROOT, SHELLJOB

FAILED = {
    "event": "Failed",
    "time": "2030-01-02T03:04:05.678Z",
    "count": 1,
    "job": "backup-1",
    "parent": "schedule/backup",
    "reason": "ScriptFailed",
    "message": "the script failed",
    "exitCode": 2,
    "failedLine": 12,
    "command": "shelljob describe backup-1 -n data",
}


@contextmanager
def local_inbox(folder):
    """Starts the webhooks and the mail server on this machine, and yields the record of what they receive."""
    servers = receivers.start("127.0.0.1", folder)
    yield receivers.Inbox("127.0.0.1", folder, *(server.server_address[1] for server in servers))
    for server in servers:
        server.shutdown()
        server.server_close()


@contextmanager
def caught_requests(status_for=lambda request: 200):
    """Answers every HTTP request in this process without sending it, and yields the list of the requests."""
    caught = []

    def answer(request, **_):
        caught.append(request)
        response = requests.Response()
        response.status_code = status_for(request)
        response._content = b"ok" if "slack" in request.url else b'{"requestId": "1"}'
        return response

    # Apprise would pause for a second between two requests to one service.
    with mock.patch.object(requests.Session, "send", side_effect=answer), mock.patch("apprise.URLBase.throttle"):
        yield caught


def environment(folder, urls, events):
    """Writes the files of a delivery, and returns its variables. If `urls` is None, their Secret is missing."""
    (folder / "events").write_text(json.dumps({"alert": "ops", "namespace": "data", "events": events}))
    (folder / "outputs").write_text("")
    return {
        delivery_contract.EVENTS_VARIABLE: str(folder / "events"),
        delivery_contract.SOURCE_VARIABLE: "the key",
        "SHELLJOB_OUTPUT": str(folder / "outputs"),
    } | ({} if urls is None else {delivery_contract.URLS_VARIABLE: urls})


def deliver(folder, urls, *events, **variables):
    """Runs `shelljob-deliver` on the events, and returns the finished process and the outputs that it wrote."""
    env = environment(folder, urls, events) | variables
    env |= {"PATH": os.defpath, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    done = subprocess.run(
        [Path(SHELLJOB).with_name(delivery_contract.COMMAND)], env=env, capture_output=True, text=True
    )
    return done, outputs.parse((folder / "outputs").read_bytes())[0]


class Delivery(NamedTuple):
    """How a delivery ended: its error or None, the events that it carried, and the receipts that it wrote."""

    error: str | None
    events: tuple
    output: str

    @property
    def retry(self):
        """Returns the events as the operator hands them to the next delivery."""
        return [
            event
            | {"reached": sorted({*event.get("reached", ()), *delivery_contract.receipts_for(position, self.output)})}
            for position, event in enumerate(self.events)
        ]


def send(urls, *events, **variables):
    """Runs a delivery in this process, and returns how it ended."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with mock.patch.dict(os.environ, environment(folder, urls, events) | variables), suppress(SystemExit):
            main()
        written, lost, _ = outputs.parse((folder / "outputs").read_bytes())
    assert not lost
    return Delivery(
        written.get(delivery_contract.ERROR_OUTPUT), events, written.get(delivery_contract.REACHED_OUTPUT, "")
    )


def private_ca_recipe():
    """Returns the part of an alert's spec with which the manual adds a private CA."""
    section = (ROOT / "docs/alerts.md").read_text().partition("## A certificate from a private CA")[2]
    return yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.S)[1])["spec"]
