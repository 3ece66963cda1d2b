"""Sends to one URL the alert events that it has not had yet, and records what has arrived.

URLs hold credentials, so no name, hash or error message that this file produces reveals them.
"""

import hashlib
import re
from collections.abc import Sequence

from apprise import NotifyBase

from . import pagers, services, webhooks
from .failures import NO_ANSWER, Failure
from .receipts import Receipts
from .services import Alert

# A service that does not answer may have taken the message all the same, so each further try may be another copy.
_MOST_UNANSWERED_TRIES = 5
# The password in a URL, such as "secret" in `mailto://me:secret@host` or in `?pass=secret`.
_PASSWORD = re.compile(r"(?<=:)[^/@]*(?=@)|(?<=pass=)[^&]*|(?<=password=)[^&]*")


def urls_in(text: str) -> list[str]:
    """Returns the URLs in the text of an alert's Secret, without blank lines and `#` comments.

    Two URLs on one line are split, or else the credentials of the second would be sent to the first.
    """
    # A `#` starts a comment if it has a blank on each side or two blanks before it, as in `URL # the on-call team`.
    lines = [
        re.split(r"\s#(?!\S)|\s\s#", line.strip())[0].strip()
        for line in text.removeprefix("\N{BYTE ORDER MARK}").splitlines()
    ]
    return [url for line in lines if line and line[0] != "#" for url in re.split(r"[\s,]+(?=\w+://)", line)]


class Receiver:
    """One URL that an alert's messages are sent to.

    `id` is a hash of the URL, under which deliveries record the events that have reached it. `name` identifies the URL
    in error messages.
    """

    def __init__(self, number: int, url: str, earlier: Sequence[str] = ()) -> None:
        """Prepares to send to `url`, which has this `number` in the alert's list and follows the `earlier` URLs."""
        self.id = _url_hash(url, earlier)
        self._url = url
        self._service = services.load(url)
        scheme = re.match(r"[a-z0-9]{1,16}://", url)
        self.name = f"URL {number} ({self._service.service_name if self._service else (scheme and scheme[0]) or '?'})"
        self.answer_seconds = self._service.socket_read_timeout if self._service else 0

    def send(self, alert: Alert, receipts: Receipts) -> str | None:
        """Sends the alert events that have not yet reached this URL, and returns an error message or None.

        The events that arrive are recorded in `receipts`.
        """
        if self._service is None:
            return f"{self.name} {webhooks.objection_to(self._url) or 'is not a valid Apprise URL'}"
        tries = min((receipts.unanswered_tries(self.id, one) for one in receipts.unsent(self.id)), default=0)
        if tries >= _MOST_UNANSWERED_TRIES:
            return (
                f"{self.name} did not answer {_MOST_UNANSWERED_TRIES} times, "
                "and is not tried again until the next event or test message"
            )
        if tries % 2:  # so that a mail server which hangs on one recipient does not always cut off the same others
            services.reverse_recipients(self._service)
        send = self._send_to_pager if pagers.is_pager(self._service) else self._send_to_targets
        failures = send(self._service, alert, receipts)
        if NO_ANSWER in failures:
            return self.record_no_answer(receipts)
        return self._error(failures[0], receipts) if failures else None

    def record_no_answer(self, receipts: Receipts) -> str:
        """Adds one unanswered try to each event that this URL has not had, and returns the error message."""
        receipts.add_unanswered_try(self.id, _MOST_UNANSWERED_TRIES)
        return self._error(NO_ANSWER, receipts)

    def _error(self, failure: Failure, receipts: Receipts) -> str:
        """Returns the error message for a failed send to this URL.

        If some of the URL's targets, such as mail addresses, did get the alert's message, the error says so.
        """
        is_partial = receipts.targets_with(self.id, receipts.unsent(self.id))
        return f"{self.name} {failure}" + (", but some of its targets got the message" if is_partial else "")

    def _send_to_targets(self, service: NotifyBase, alert: Alert, receipts: Receipts) -> list[Failure]:
        """Sends the alert events that have not yet reached this URL, and returns why any message failed.

        The events go in one message, unless some of the URL's targets, such as mail addresses, already have some of
        them.
        """
        batches: dict[frozenset[str], list[int]] = {}
        for position in receipts.unsent(self.id):
            batches.setdefault(receipts.targets_with(self.id, [position]), []).append(position)
        return [failure for batch in batches.values() if (failure := self._notify(service, alert, receipts, batch))]

    def _send_to_pager(self, service: NotifyBase, alert: Alert, receipts: Receipts) -> list[Failure]:
        """Sends the unsent alert events to a paging service, and returns why any message failed.

        Each message opens or closes an incident there.
        """
        unsent = {position: alert.events[position] for position in receipts.unsent(self.id)}
        pages, needless = pagers.plan(alert.uid, unsent)
        receipts.add(self.id, needless)
        failures: dict[str, Failure] = {}
        for page in pages:
            if page.incident in failures:  # if it were closed now, the retry would open it again for good
                continue
            with pagers.addressed(service, page):
                if failure := self._notify(service, alert, receipts, page.positions, page.closes):
                    failures[page.incident] = failure
            if failure == NO_ANSWER:  # each further page would hold up the delivery just as long
                break
        return list(failures.values())

    def _notify(
        self, service: NotifyBase, alert: Alert, receipts: Receipts, positions: list[int], closes: bool | None = None
    ) -> Failure | None:
        """Sends one message with the events at these positions, and returns why that failed, or None.

        A target of the URL, such as a mail address, is skipped if it already has these events.
        """
        with services.tracking_targets(
            service,
            has_message=lambda target: receipts.has_target(self.id, target, positions),
            on_arrival=lambda target: receipts.add_target(self.id, target, positions),
        ):
            events = [alert.events[position] for position in positions]
            failure = services.notify(service, alert._replace(events=events), closes)
        if not failure:
            receipts.add(self.id, positions)
        return failure


def _url_hash(url: str, earlier: Sequence[str]) -> str:
    """Returns a short hash that identifies a URL.

    The password is left out, because it could be guessed from a hash. `earlier` has the URLs that come before this URL
    in the alert's list, so that URLs which differ only in their password still get different hashes.
    """
    without_password = _PASSWORD.sub("", url)
    lookalikes = sum(_PASSWORD.sub("", other) == without_password for other in earlier)
    return hashlib.sha256((without_password + "\n" * lookalikes).encode(errors="replace")).hexdigest()[:8]
