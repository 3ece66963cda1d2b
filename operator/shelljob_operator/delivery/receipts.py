"""Keeps track of which alert events have reached which URLs, across the deliveries of an alert.

The operator stores a delivery's receipts in each event's `reached`, and hands them to the next delivery. A receipt has
one of three forms, in which URL is the hash of a URL:

    URL         the URL has the event
    URL-TARGET  one of the URL's targets, such as a mail address, has the event; TARGET is a hash too
    URL#N       the event was sent to the URL for the Nth time without an answer
"""

import hashlib
import threading
from collections.abc import Iterable, Sequence

from ..api.delivery_contract import receipt_word
from ..api.values import Json


class Receipts:
    """Records which of a delivery's alert events have reached which URLs, so that a retry does not send them again.

    Each such record is a short text, called a receipt. An event is identified by its position in the delivery's list of
    events. Threads may share this object.
    """

    def __init__(self, events: Sequence[Json]) -> None:
        self._earlier = [frozenset(event.get("reached", ())) for event in events]
        self._current = list(self._earlier)  # a set is replaced and never changed, so reading needs no lock
        self._lock = threading.Lock()

    def add(self, receipt: str, positions: Iterable[int]) -> None:
        """Adds a receipt, such as the ID of a URL that was reached, to the alert events at these positions."""
        with self._lock:
            for position in positions:
                self._current[position] |= {receipt}

    def unsent(self, url_id: str) -> list[int]:
        """Returns the positions of the alert events that have not yet reached this URL."""
        return [position for position, receipts in enumerate(self._current) if url_id not in receipts]

    def add_target(self, url_id: str, target: object, positions: Iterable[int]) -> None:
        """Records that the events at these positions have reached one target of a URL, such as a mail address."""
        self.add(_target_receipt(url_id, target), positions)

    def has_target(self, url_id: str, target: object, positions: Iterable[int]) -> bool:
        """Returns whether an earlier delivery sent all of these events to this target, such as a mail address."""
        return all(_target_receipt(url_id, target) in self._earlier[position] for position in positions)

    def targets_with(self, url_id: str, positions: Sequence[int]) -> frozenset[str]:
        """Returns an ID for each target of the URL, such as a mail address, that has received all of these events."""
        shared = frozenset.intersection(*(self._current[position] for position in positions)) if positions else ()
        return frozenset(receipt for receipt in shared if receipt.startswith(f"{url_id}-"))

    def unanswered_tries(self, url_id: str, position: int) -> int:
        """Returns how many earlier deliveries sent the event to the URL and got no answer."""
        return sum(receipt.startswith(f"{url_id}#") for receipt in self._earlier[position])

    def add_unanswered_try(self, url_id: str, most: int) -> None:
        """Records that a send to the URL got no answer, for each event that has not yet reached the URL.

        An event's count of unanswered tries stops at `most`.
        """
        for position in self.unsent(url_id):
            self.add(f"{url_id}#{min(self.unanswered_tries(url_id, position) + 1, most)}", [position])

    def as_output(self, max_length: int) -> str:
        """Returns the text of the job output that tells the operator what this delivery has sent, and to which URLs.

        The text lists only the new receipts. If they do not all fit in `max_length`, receipts for whole URLs come
        first. A send whose receipt is left out is repeated by the next delivery.
        """
        positions: dict[str, list[int]] = {}
        news = set()
        for position, receipts in enumerate(self._current):
            for receipt in receipts:
                url_id = receipt.partition("-")[0].partition("#")[0]
                if receipt == url_id or url_id not in receipts:  # a URL that has the event needs no other receipt
                    positions.setdefault(receipt, []).append(position)
                    if receipt not in self._earlier[position]:
                        news.add(receipt)
        ordered = sorted(news, key=lambda receipt: (len(receipt), receipt))
        text = "".join(f"{receipt_word(receipt, positions[receipt], len(self._current))} " for receipt in ordered)
        return text[:max_length].rpartition(" ")[0]


def _target_receipt(url_id: str, target: object) -> str:
    """Returns the ID that is recorded when events reach one target of a URL, such as a mail address.

    The ID holds only a hash of the target, so that it does not reveal the target.
    """
    return f"{url_id}-{hashlib.sha256(f'{url_id}{target!r}'.encode()).hexdigest()[:6]}"
