"""Sends an alert's message to one Apprise URL, in the form that its service needs.

URLs hold credentials, so no name, hash or error message that this file produces reveals them.
"""

import hashlib
import re
from collections.abc import Sequence

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType

from ..api.values import Json
from .message import compose, fenced, indented

_ASSET = AppriseAsset(app_id="ShellJob", app_desc="ShellJob", image_url_mask="", image_url_logo="", async_mode=False)
# Apprise's type for each type of alert event, worst first. A message has the type of its worst event.
_NOTIFY_TYPES = {
    "Failed": NotifyType.FAILURE,
    "Late": NotifyType.WARNING,
    "Missed": NotifyType.WARNING,
    "Recovered": NotifyType.SUCCESS,
    "Succeeded": NotifyType.SUCCESS,
    "Test": NotifyType.INFO,
}
# These services read Markdown even in plain text, so a script's text goes in a code block. For other services,
# Apprise escapes it.
_MARKDOWN_SERVICES = ("Slack", "Discord", "Guilded", "Mattermost", "Google Chat", "Rocket.Chat", "Zulip")
# These services have no @-mentions, and a program may read their messages, so a script's text is left unchanged.
_SERVICES_WITHOUT_MENTIONS = ("JSON", "XML", "Form", "E-Mail")
_MARGIN = 10  # characters left free for what a service puts between title and body
_PASSWORD = re.compile(r"(?<=:)[^/@]*(?=@)|(?<=pass=)[^&]*|(?<=password=)[^&]*")


def urls_in(text: str) -> list[str]:
    """Returns the URLs in the text of an alert's Secret, without blank lines and `#` comments.

    Two URLs on one line are split, or else the credentials of the second would be sent to the first.
    """
    lines = [
        re.split(r"\s#(?!\S)|\s\s#", line.strip())[0].strip()
        for line in text.removeprefix("\N{BYTE ORDER MARK}").splitlines()
    ]
    return [url for line in lines if line and line[0] != "#" for url in re.split(r"[\s,]+(?=\w+://)", line)]


class Receiver:
    """One Apprise URL that an alert's messages are sent to.

    Its `id` is a hash by which later deliveries know that it was reached, and its `name` is for error messages.
    """

    def __init__(self, number: int, url: str, earlier: Sequence[str] = ()) -> None:
        """Prepares to send to `url`, which has this `number` in the alert's list and follows the `earlier` URLs."""
        self.id = _url_hash(url, earlier)
        self._service = Apprise.instantiate(url, _ASSET)
        scheme = re.match(r"[a-z0-9]{1,16}://", url)
        self.name = f"URL {number} ({self._service.service_name if self._service else (scheme and scheme[0]) or '?'})"

    def send(self, namespace: str, events: Sequence[Json]) -> str | None:
        """Sends one message with the events that this receiver has not had yet. Returns an error message, or None."""
        if self._service is None:
            return f"{self.name} is not a valid Apprise URL"
        unsent = [event for event in events if self.id not in event.get("reached", ())]
        cause = _notify(self._service, namespace, unsent) if unsent else None
        return cause and f"{self.name} {cause}"


def _url_hash(url: str, earlier: Sequence[str]) -> str:
    """Returns a short hash that identifies a URL, without its password, which could be guessed from a hash.

    URLs that differ only in their password get different hashes by their order: `earlier` is the URLs before this one.
    """
    without_password = _PASSWORD.sub("", url)
    lookalikes = sum(_PASSWORD.sub("", other) == without_password for other in earlier)
    return hashlib.sha256((without_password + "\n" * lookalikes).encode(errors="replace")).hexdigest()[:8]


def _notify(service: NotifyBase, namespace: str, events: Sequence[Json]) -> str | None:
    """Composes a message of the alert events and sends it through Apprise. Returns why that failed, or None."""
    reads_markdown = str(service.service_name) in _MARKDOWN_SERVICES
    if str(service.service_name) not in _SERVICES_WITHOUT_MENTIONS:
        events = [_without_mentions(event) for event in events]
    title, body = compose(namespace, events, service.body_maxlen - _MARGIN, fenced if reads_markdown else indented)
    kinds = {event["event"] for event in events}
    result = Apprise(service, asset=_ASSET).notify(
        title=title,
        body=body,
        body_format=NotifyFormat.MARKDOWN if reads_markdown else NotifyFormat.TEXT,
        notify_type=next(kind for event, kind in _NOTIFY_TYPES.items() if event in kinds),
    )
    return None if result else _failure_from_log(" ".join(entry.message for entry in result.logs()))


def _without_mentions(event: Json) -> Json:
    """Returns a copy of an alert event whose texts cannot mention anyone in a chat, as `@everyone` would.

    Every service's mentions start with `@` or `<`, and an invisible space after that character disarms them.
    """
    texts = {key: event[key] for key in ("message", "detail", "logTail") if key in event}
    return event | {key: re.sub(r"[@<]", "\\g<0>\N{ZERO WIDTH SPACE}", text) for key, text in texts.items()}


def _failure_from_log(log: str) -> str:
    """Returns a short phrase that says why a message was not sent, worked out from Apprise's log.

    The log itself can quote a token, so none of its text is passed on.
    """
    if status := re.search(r"error=([1-5][0-9][0-9])\b", log):
        return f"answered with HTTP status {status[1]}"
    if "submitting email" in log:
        return "could not be reached, or refused the login or the mail"
    return "could not be reached" if "connection error" in log.lower() else "did not take the message"
