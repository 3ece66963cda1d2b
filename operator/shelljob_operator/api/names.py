"""The labels, annotations and finalizers that ShellJob uses, and the names that it derives."""

import hashlib
import re
from typing import Any, Literal

GROUP = "shelljob.dev"
API_VERSION = f"{GROUP}/v1"
CONTAINER = "job"

Trigger = Literal["Schedule", "Startup", "Manual", "Backfill", "After", "Change", "Alert"]

JOB_LABEL = f"{GROUP}/job"
JOB_UID_LABEL = f"{GROUP}/job-uid"
ATTEMPT_LABEL = f"{GROUP}/attempt"
FINISHING_LABEL = f"{GROUP}/finishing"
HELD_LABEL = f"{GROUP}/held"  # comes and goes with a pod's finalizer: the operator watches only these pods
SETTLED_LABEL = f"{GROUP}/settled"  # on a finished job, which the operator then no longer keeps in memory
ROOM_LABEL = f"{GROUP}/room"  # on a finished pod: its node, and how much it adds to what that node lists
SCHEDULE_LABEL = f"{GROUP}/schedule"
TASK_LABEL = f"{GROUP}/task"
ALERT_LABEL = f"{GROUP}/alert"
BATCH_LABEL = f"{GROUP}/batch"
TRIGGER_LABEL = f"{GROUP}/trigger"

UID_ANNOTATION = f"{GROUP}/uid"
JOB_ANNOTATION = f"{GROUP}/job"
SCHEDULE_ANNOTATION = SCHEDULE_LABEL  # a label may have to shorten a name
TASK_ANNOTATION = TASK_LABEL
SCHEDULED_TIME_ANNOTATION = f"{GROUP}/scheduled-time"
RUN_NOW_ANNOTATION = f"{GROUP}/run-now"
GRACE_ANNOTATION = f"{GROUP}/grace-before-kill"  # so that a rerun does not inherit a "kill now"
ENABLE_ANNOTATION = f"{GROUP}/enable"
DISABLE_ANNOTATION = f"{GROUP}/disable"
REQUESTED_ANNOTATION = f"{GROUP}/requested"  # on a schedule's job that a person has made, not the operator
ENV_ANNOTATION = f"{GROUP}/env"  # the variables that were given for a manual run
RERUN_OF_ANNOTATION = f"{GROUP}/rerun-of"
RERUN_AS_ANNOTATION = f"{GROUP}/rerun-as"  # on a finished job: the name of its latest rerun
LOCKS_ANNOTATION = f"{GROUP}/locks"  # on a holder's pod, which may outlive its job
INPUTS_ANNOTATION = f"{GROUP}/inputs"
UNLOCK_ANNOTATION = f"{GROUP}/unlock"  # the job's UID, as a person's word that it is dead
FENCE_ANNOTATION = f"{GROUP}/fence"
REVISION_ANNOTATION = f"{GROUP}/revision"
SUPERSEDED_ANNOTATION = f"{GROUP}/superseded"
SUCCEEDED_ANNOTATION = f"{GROUP}/succeeded"  # a task's revision, for a copy that is restored without its status

JOB_FINALIZER = f"{GROUP}/stop"
POD_FINALIZER = f"{GROUP}/result"

OBJECT_NAME = re.compile(r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$")
_LABEL_LENGTH = 63


def label_value(name: str) -> str:
    if len(name) <= _LABEL_LENGTH:
        return name
    return child_name(name, digest(name))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def child_name(parent: str, suffix: str) -> str:
    """A name that also serves as a label value and a host name."""
    return f"{parent.replace('.', '-')[: _LABEL_LENGTH - len(suffix) - 1].rstrip('-')}-{suffix}"


def parent_name(body: dict[str, Any], annotation: str) -> str:
    """If the annotation has been spoilt, a name that no object has, so that the child is let go."""
    name = body["metadata"].get("annotations", {}).get(annotation, "")
    return name if OBJECT_NAME.fullmatch(name) else "-"


def pod_name(job: str, uid: str, number: int, finishing_try: int = 0) -> str:
    """The same for the same attempt, so the API server itself refuses a second pod."""
    return child_name(job, f"{uid[:8]}-end-{finishing_try}" if finishing_try else f"{uid[:8]}-{number}")
