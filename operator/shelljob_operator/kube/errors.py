"""Defines the error that a failed request to the API server raises."""

import json
import re
from contextlib import suppress

from ..api.values import Json

_LONGEST_PLAIN_MESSAGE = 200  # a proxy may answer with a whole HTML page


class ApiError(Exception):
    """A request that the API server refused, or that got no answer.

    `status` is the HTTP status. It is 0 if no answer came, in which case a write may or may not have been applied.
    """

    def __init__(self, status: int, reason: str, message: str, details: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message
        self.details = details or {}

    @property
    def transient(self) -> bool:
        """Returns whether the error may go away by itself: no answer, throttling or a server error."""
        return self.status in (0, 429) or self.status >= 500

    @property
    def is_access_denied(self) -> bool:
        """Returns whether the request failed authentication or was denied by RBAC, as opposed to admission.

        An API server that is starting also denies requests in this way, until it has read the roles.
        """
        return self.status == 401 or (self.status == 403 and bool(re.search(r'User "[^"]*" cannot ', self.message)))


def error_from_response(status: int, text: str) -> ApiError:
    """Returns the error for a failed response, whose body is a Kubernetes `Status` object or any other text."""
    with suppress(ValueError, KeyError, TypeError):
        body = json.loads(text)
        return ApiError(status, body.get("reason", ""), body["message"], body.get("details"))
    return ApiError(status, "", " ".join(text.split())[:_LONGEST_PLAIN_MESSAGE] or f"HTTP {status}")
