"""What the operator and the pod that sends an alert's messages agree on: its command, variables and outputs.

Each delivery's pod loads this file, so it stays apart from the models and does not import pydantic.
"""

import re
from collections.abc import Collection

COMMAND = "shelljob-deliver"

# The environment variables that the operator sets.
EVENTS_VARIABLE = "SHELLJOB_EVENTS"  # the path of the JSON file that lists the alert events
URLS_VARIABLE = "SHELLJOB_URLS"  # the Apprise URLs; unset if their Secret or its key is missing
SOURCE_VARIABLE = "SHELLJOB_URLS_SOURCE"  # that Secret and key in words, for error messages
ALERT_UID_VARIABLE = "SHELLJOB_ALERT_UID"  # keeps apart the incidents of clusters that share a paging service

# The job outputs that the pod writes.
REACHED_OUTPUT = "shelljob.reached"  # receipts, as `receipt_word` writes them, with blanks between them
ERROR_OUTPUT = "shelljob.fault"  # why some URLs do not have the message

MOST_EVENTS = 20  # how many alert events one message describes; any more are only counted


def receipt_word(receipt: str, positions: Collection[int], event_count: int) -> str:
    """Returns the word by which a delivery job's output tells the operator which alert events have reached a URL.

    The operator adds `receipt`, such as the hash of the URL, to `reached` in the events at these positions. The word is
    the receipt alone if it is for all events. Otherwise a colon and a hexadecimal bit mask follow, since a job's
    outputs have little room.
    """
    return receipt if len(positions) == event_count else f"{receipt}:{sum(1 << position for position in positions):x}"


def receipts_for(position: int, output: str) -> set[str]:
    """Reads a delivery job's `REACHED_OUTPUT`, and returns what it records of one event, such as the URLs reached.

    `position` is the event's index in the delivery's file of events.
    """
    words = re.findall(r"([^\s:]+)(?::([0-9a-f]+))?", output)
    return {receipt for receipt, mask in words if not mask or int(mask, 16) >> position & 1}
