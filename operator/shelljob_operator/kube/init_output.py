"""What an init container printed may stand in a job's status, unless a Secret could be in it.

No supervisor masks that output, and the operator, which reads no Secret, cannot.
"""

import re

from shelljob_sidecar.protocol.report import without_escapes

from ..api.base import Json
from . import secrets

FROM_LOGS = "FallbackToLogsOnError"
_TOKEN = re.compile(r"[\w.-]{80,}", re.ASCII)  # a service account's is several times as long, and no word is


def with_policy(container: Json, pod_spec: Json, *, keep_log_tail: bool) -> Json:
    """Has the kubelet put the last lines of a container that fails into the pod's status, where they may be kept."""
    if not keep_log_tail:
        return {**container, "terminationMessagePolicy": "File"}
    return (
        container if secrets.are_seen_by(container, pod_spec) else {"terminationMessagePolicy": FROM_LOGS, **container}
    )


def without_tokens(text: str) -> str:
    return _TOKEN.sub("***", without_escapes(text.encode(errors="replace")).decode(errors="replace"))
