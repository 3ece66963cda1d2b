"""The entry point of `shelljob-deliver`: it sends an alert's events to each URL that has not had them yet."""

import json
import logging
import os
import sys
import threading
import time
from pathlib import Path

from ..api import delivery_contract
from .receipts import Receipts
from .receivers import Receiver, urls_in
from .services import Alert

_MOST_URLS = 50  # so that their hashes and the errors fit in a job's outputs
_LONGEST_ERROR_OUTPUT = 800
_LONGEST_RECEIPTS_OUTPUT = 1200  # with the errors, within the 2,048 bytes that a job's outputs may have
_SENDING_SECONDS = 60  # for all messages to one URL, at one a second to a paging service


def main() -> None:
    """Sends the alert events to the URLs that the environment names, and exits with the errors if any URL failed."""
    logging.getLogger().addHandler(logging.NullHandler())  # silences libraries, whose warnings can quote a URL
    if delivery_contract.EVENTS_VARIABLE not in os.environ:
        sys.exit(f"{delivery_contract.COMMAND} is run by a ShellAlert, which sets {delivery_contract.EVENTS_VARIABLE}")
    document = json.loads(Path(os.environ[delivery_contract.EVENTS_VARIABLE]).read_bytes())
    urls = urls_in(os.environ.get(delivery_contract.URLS_VARIABLE, ""))
    source = os.environ.get(delivery_contract.SOURCE_VARIABLE, delivery_contract.URLS_VARIABLE)
    if delivery_contract.URLS_VARIABLE not in os.environ:
        errors = [f"{source} does not exist"]
    elif not 0 < len(urls) <= _MOST_URLS:
        errors = [f"{source} holds {len(urls)} URLs, and must hold 1 to {_MOST_URLS}"]
    else:
        urls = list(dict.fromkeys(urls))
        receivers = [Receiver(index + 1, url, urls[:index]) for index, url in enumerate(urls)]
        uid = os.environ.get(delivery_contract.ALERT_UID_VARIABLE, "")
        alert = Alert(document["alert"], document["namespace"], uid, document["events"])
        seconds = max(_SENDING_SECONDS, *(2 * receiver.answer_seconds for receiver in receivers))
        errors = send_to_all(receivers, alert, seconds)
    if errors:
        _write_output(delivery_contract.ERROR_OUTPUT, "; ".join(errors)[:_LONGEST_ERROR_OUTPUT])
        sys.exit("\n".join(errors))


def send_to_all(receivers: list[Receiver], alert: Alert, seconds: float) -> list[str]:
    """Sends the alert's events to all receivers in parallel, and returns an error message for each that failed.

    This does not wait longer than `seconds` for any receiver, since the alert's next delivery cannot start until this
    delivery ends. As each receiver finishes, the job's outputs record which events it got. So if the job is stopped,
    the finished receivers do not get the message a second time.
    """
    receipts = Receipts(alert.events)
    errors: dict[Receiver, str | None] = {}
    output_lock = threading.Lock()

    def finish(receiver: Receiver, error: str | None) -> None:
        with output_lock:
            errors[receiver] = error
            _write_output(delivery_contract.REACHED_OUTPUT, receipts.as_output(_LONGEST_RECEIPTS_OUTPUT))
            if not error:
                print(f"{receiver.name} has the message", flush=True)

    def send(receiver: Receiver) -> None:
        finish(receiver, receiver.send(alert, receipts))

    # These are daemon threads, because the process would wait for the threads of a pool before it exits.
    threads = {receiver: threading.Thread(target=send, args=(receiver,), daemon=True) for receiver in receivers}
    deadline = time.monotonic() + seconds
    for thread in threads.values():
        thread.start()
    for receiver, thread in threads.items():
        thread.join(deadline - time.monotonic())
        if receiver not in errors:
            finish(receiver, receiver.record_no_answer(receipts))
    return [error for receiver in receivers if (error := errors[receiver])]


def _write_output(name: str, value: str) -> None:
    """Appends `NAME=VALUE` to the delivery job's outputs, which the operator reads. A name's last value wins."""
    with open(os.environ["SHELLJOB_OUTPUT"], "a") as outputs:
        print(f"{name}={value}", file=outputs)
