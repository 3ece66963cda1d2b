"""Decides whether a job's status may show the last log lines of a failed init container, which could hold a secret.

No supervisor masks an init container's output. The operator cannot mask it either, as the operator reads no Secret.
"""

import re

from shelljob_sidecar.protocol.report import without_terminal_escapes

from ..api.values import Json
from . import pod_secrets

FALLBACK_TO_LOGS = "FallbackToLogsOnError"
# No ordinary word has 80 characters, and a service account token has several times as many.
_TOKEN = re.compile(r"[\w.-]{80,}", re.ASCII)


def with_message_policy(container: Json, pod_spec: Json, *, keep_log_tail: bool) -> Json:
    """Returns a user's init container with the `terminationMessagePolicy` that suits the job's `keepLogTail`.

    By default the kubelet is asked to put a failed container's last log lines into the pod's status, unless the
    container can read a secret.
    """
    if not keep_log_tail:
        return {**container, "terminationMessagePolicy": "File"}
    if pod_secrets.can_read_secret(container, pod_spec):
        return container
    return {"terminationMessagePolicy": FALLBACK_TO_LOGS, **container}


def mask_tokens(text: str) -> str:
    """Returns the text without terminal escape sequences, and with `***` for every word long enough to be a token."""
    return _TOKEN.sub("***", without_terminal_escapes(text.encode(errors="replace")).decode(errors="replace"))
