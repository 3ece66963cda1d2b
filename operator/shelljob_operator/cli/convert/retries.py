"""Converts a Job's `backoffLimit`, `restartPolicy` and `podFailurePolicy` into a ShellJob's `retry`."""

from ...api.values import Json
from .conversion import Conversion, without_empty
from .originals import FailureRule, JobSpec

_UNLIMITED = 1_000_000  # the most that a count in `retry` may be
_FAILURE_CODES = range(1, 256)
_EVICTION_CODES = (137, 143)  # how a container usually ends when its pod is taken away
# The longest back-off, by restart policy: the Job controller's between pods, or the kubelet's between restarts.
# The kubelet's 5m is the default of `retry.maxDelay`, as the first back-off of 10s is that of `retry.delay`.
_LONGEST_DELAY = {"Never": "10m", "OnFailure": None}


def convert_retry(job: JobSpec, container: str, conversion: Conversion) -> Json:
    """Returns the `retry` with which a ShellJob repeats failures as the Job did, or {} if the Job never did."""
    limit, restart_policy = min(job.retry_limit, _UNLIMITED), job.template.spec.restart_policy
    pod = job.template.spec
    starts_afresh = pod.init_containers or any(hasattr(volume, "emptyDir") for volume in pod.volumes)
    if restart_policy == "OnFailure" and limit and starts_afresh:
        conversion.note(
            "restartPolicy OnFailure: each attempt is now a new pod, so an emptyDir starts empty and init containers "
            "run again"
        )
    policy = {"limit": limit}
    if job.pod_failure_policy.rules:
        policy = _retry_from_rules(job, limit, container, conversion)
    if not any(policy.values()):
        return {}
    return without_empty(limit=policy.pop("limit") or None, factor=2, maxDelay=_LONGEST_DELAY[restart_policy], **policy)


def _retry_from_rules(job: JobSpec, limit: int, container: str, conversion: Conversion) -> Json:
    """Returns the limits and the fatal and transient exit codes that have the effect of a `podFailurePolicy`."""
    rules = job.pod_failure_policy.rules
    for rule in rules:
        _refuse_unsupported_rule(rule, limit, container, conversion)
    actions = {code: _action_for(rules, code, disrupted=False) for code in _FAILURE_CODES}
    on_reclaim = {_action_for(rules, code, disrupted=True) for code in _EVICTION_CODES}
    fatal = [code for code in _FAILURE_CODES if actions[code] == "FailJob"]
    if "Count" not in {*actions.values(), *on_reclaim}:
        limit, fatal = 0, []
    if limit and "FailJob" in on_reclaim:
        conversion.note("podFailurePolicy: an evicted pod's exit code could fail the Job; now it is a counted failure")
    if "Ignore" in on_reclaim:
        conversion.note("podFailurePolicy: retry.reclaims also covers a pod that someone deletes, and does not wait")
    if any(rule.on_exit_codes for rule in rules):
        conversion.note(
            "podFailurePolicy: exit codes now match only the script's own; a failed init container, an OOM kill and "
            "a timeout are counted failures"
        )
    return without_empty(
        limit=limit,
        fatalExitCodes=fatal,
        transientExitCodes=[code for code in _FAILURE_CODES if actions[code] == "Ignore"],
        reclaims=_UNLIMITED if "Ignore" in on_reclaim else None,
    )


def _refuse_unsupported_rule(rule: FailureRule, limit: int, container: str, conversion: Conversion) -> None:
    """Records an error if a ShellJob's `retry` cannot express this rule of a Job's `podFailurePolicy`."""
    if rule.on_exit_codes and (other := rule.on_exit_codes.container_name) not in (None, container):
        conversion.refuse(
            f"podFailurePolicy has a rule for the container {other}, and `retry` sees only the exit code of "
            f"{container}. Remove the rule, or move that step into {container}"
        )
    for condition in rule.on_pod_conditions:
        if (condition.type, condition.status) != ("DisruptionTarget", "True"):
            conversion.refuse(
                f"podFailurePolicy: `retry` cannot go by the pod condition {condition.type}. Remove the rule"
            )
        elif rule.action in ("FailJob", "FailIndex") and limit:
            conversion.refuse(
                "podFailurePolicy: `retry` cannot retry a failure but not a disruption. Remove the rule, or set "
                "backoffLimit to 0"
            )


def _action_for(rules: list[FailureRule], code: int, *, disrupted: bool) -> str:
    """Returns the action of the first rule that matches a failed pod, or "Count" if no rule matches."""
    for rule in rules:
        codes = rule.on_exit_codes
        # A rule without exit codes is on the condition DisruptionTarget.
        matches = (code in codes.values) == (codes.operator == "In") if codes else disrupted
        if matches:
            return "FailJob" if rule.action == "FailIndex" else rule.action  # each index becomes a job
    return "Count"
