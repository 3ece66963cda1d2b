"""The entry point of `shelljob-deliver`: it sends an alert's events to each URL that has not had them yet."""

import json
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from ..api import delivery_contract
from ..api.values import Json
from .receivers import Receiver, urls_in

_MOST_URLS = 50  # so that their hashes and the errors fit in a job's outputs
_LONGEST_ERROR_OUTPUT = 800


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
        errors = _send_to_all([Receiver(index + 1, url, urls[:index]) for index, url in enumerate(urls)], document)
    if errors:
        _write_output(delivery_contract.ERROR_OUTPUT, "; ".join(errors)[:_LONGEST_ERROR_OUTPUT])
        sys.exit("\n".join(errors))


def _send_to_all(receivers: list[Receiver], document: Json) -> list[str]:
    """Sends the events in `document` to all receivers in parallel, and returns an error message for each that failed.

    Each success is written to the job's outputs at once. So if one receiver hangs until the job is stopped, the others
    do not get the message a second time.
    """
    with ThreadPoolExecutor(len(receivers)) as pool:
        sends = {
            pool.submit(receiver.send, document["namespace"], document["events"]): receiver for receiver in receivers
        }
        unreached = list(receivers)
        for send in as_completed(sends):
            if send.result() is None:
                unreached.remove(sends[send])
                print(f"{sends[send].name} has the message", flush=True)
                reached = {receiver.id for receiver in receivers} - {receiver.id for receiver in unreached}
                _write_output(delivery_contract.REACHED_OUTPUT, " ".join(sorted(reached)))
    return [error for send in sends if (error := send.result())]


def _write_output(name: str, value: str) -> None:
    """Appends `NAME=VALUE` to the delivery job's outputs, which the operator reads. A name's last value wins."""
    with open(os.environ["SHELLJOB_OUTPUT"], "a") as outputs:
        print(f"{name}={value}", file=outputs)
