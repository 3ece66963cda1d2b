"""Works out from Apprise's log why a message was not sent.

The log can quote a token, so none of its text is passed on.
"""

import logging
import re
from collections.abc import Sequence

from apprise.logger import NotifyLogEntry

Failure = str  # a phrase that follows the name of a URL in an error message
NO_ANSWER = "did not answer in time"  # the message went out, so the service may have it

# Apprise names the exception behind a failure only at this level.
logging.getLogger("apprise").setLevel(logging.DEBUG)


def from_log(log: Sequence[NotifyLogEntry]) -> Failure:
    """Reads Apprise's log of a failed send, and returns the cause as a phrase, such as "could not be reached"."""
    # The other entries quote the message and the service's answer, which could contain any of the words below.
    warnings = " ".join(entry.message for entry in log if entry.level in ("WARNING", "ERROR"))
    exceptions = " ".join(entry.message for entry in log if entry.message.startswith("Socket Exception"))
    has_begun_a_mail = "Sending email to" in warnings
    if "CERTIFICATE_VERIFY_FAILED" in exceptions:
        return "has a TLS certificate that is from an unknown CA, has expired or is for another host"
    if "Read timed out" in exceptions or (has_begun_a_mail and "timed out" in exceptions):
        return NO_ANSWER
    if status := re.search(r"error=([1-5][0-9][0-9])\b", warnings):  # such as `error=404`
        return f"answered with HTTP status {status[1]}"
    if has_begun_a_mail and (status := re.search(r"\(([45][0-9][0-9]), b", exceptions)):  # such as `(550, b'...')`
        return f"refused a mail with SMTP status {status[1]}"
    if "submitting email" in warnings:
        return "could not be reached, or refused the login or the mail"
    return "could not be reached" if "connection error" in warnings.lower() else "did not take the message"
