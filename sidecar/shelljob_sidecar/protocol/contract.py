"""What the operator tells a pod: the plan, fixed at its creation, and the control, which changes.

Pods outlive an operator upgrade, so a later operator must write a control that every released supervisor reads.
"""

import json
from enum import StrEnum
from typing import Any, NamedTuple, Self

from . import bounds
from .verdict import KILLED, RECLAIMS, Policy, Reason

KILL_SCRIPT_SECONDS = 5
KILL_SECONDS = 5  # SIGKILL is not instant: freeing a large address space takes seconds
DRAIN_SECONDS = 2

_CAUSES = (*KILLED, *RECLAIMS, Reason.SUSPENDED)
_CONTROL_LETTERS = 500


class HookResult(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    TIMED_OUT = "TimedOut"
    ABSENT = "Absent"
    SKIPPED = "Skipped"
    NOT_RUN = "NotRun"


class Outcome(NamedTuple):
    """How the run ended, as its end hook is told."""

    reason: Reason
    exit_code: int
    script_code: int | None


class Plan(NamedTuple):
    """One pod's work. The texts of the scripts travel beside it; a finishing pod has an `outcome` and no script."""

    variables: dict[str, str]
    source: str
    run_type: int
    scheduled: bool
    args: list[str]
    success_codes: list[int]
    policy: Policy
    grace: float
    timeout: float | None
    hook_timeout: float
    operator_timeout: float | None
    signal: str
    whole_tree: bool
    finish_on_suspend: bool
    start_hook_result: HookResult
    begun: bool  # an earlier attempt may have started something
    outputs: dict[str, str]
    outcome: Outcome | None
    programs: dict[str, str]  # by process name: a signal without its "SIG", or "None"
    files: dict[str, str]  # the texts, by path
    keep_tail: bool
    secret_paths: dict[str, str]  # a mounted file or folder: what the name of a secret file there contains
    script_path: str | None = None  # without a cluster: the file that the script was read from

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """Makes a plan of its fields as JSON has them."""
        fields["policy"] = Policy(*fields["policy"])
        fields["start_hook_result"] = HookResult(fields["start_hook_result"])
        if outcome := fields["outcome"]:
            fields["outcome"] = Outcome(Reason(outcome[0]), *outcome[1:])
        return cls(**fields)


class Control(NamedTuple):
    cause: Reason | None = None
    grace: float | None = None  # set once it is lower than the plan's
    heartbeat: float | None = None
    start_by: float | None = None  # a pod that has started nothing by this Unix time starts nothing

    def dumps(self) -> str:
        return json.dumps({name: value for name, value in self._asdict().items() if value is not None})

    @classmethod
    def loads(cls, text: str) -> Self:
        """Anyone who may edit the pod can write here, so nonsense counts as no word at all."""
        try:
            fields = json.loads(text) if len(text) <= _CONTROL_LETTERS else None
            if not isinstance(fields, dict) or fields.get("cause", Reason.CANCELLED) not in _CAUSES:
                return cls()
            return cls(
                cause=Reason(fields["cause"]) if "cause" in fields else None,
                grace=bounds.seconds(fields["grace"]) if "grace" in fields else None,
                heartbeat=bounds.seconds(fields["heartbeat"]) if "heartbeat" in fields else None,
                start_by=bounds.seconds(fields["start_by"]) if "start_by" in fields else None,
            )
        except (ValueError, RecursionError):
            return cls()


def longest_stop(grace: float, hook_timeout: float, *, end_hook: bool) -> float:
    """The most seconds that can pass between an interrupt and the supervisor's exit."""
    one_stop = max(grace, DRAIN_SECONDS) + KILL_SECONDS
    return one_stop + KILL_SCRIPT_SECONDS + (hook_timeout + one_stop if end_hook else 0)
