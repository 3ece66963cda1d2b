"""Converts a Job's `completions`, `parallelism` and indexes into a ShellJob's `forEach`."""

from shelljob_sidecar.protocol.item_list import MOST_ITEMS

from ...api.values import Json
from .conversion import Conversion, without_empty
from .originals import JobSpec, PodSpec
from .references import ITEM_INDEX_PATH

_INDEX_VARIABLE = "JOB_COMPLETION_INDEX"
_NO_BACKOFF_LIMIT = 2**31 - 1  # the `backoffLimit` that the API server fills in beside a `backoffLimitPerIndex`
_KEEP = "Keep it as it is, with --keep"


def convert_completions(job: JobSpec, conversion: Conversion) -> Json:
    """Returns the `forEach` with which a ShellJob runs as many pods to completion as the Job, or {} for just one."""
    _refuse_unsupported(job, conversion)
    count = min(job.completions or 1, MOST_ITEMS)
    if count == 1 and not job.is_indexed:
        return {}
    parallelism, max_failures = min(job.parallelism, count), _max_failures(job, count)
    if job.backoff_limit_per_index is None:
        if job.backoff_limit and count > 1:
            conversion.note("backoffLimit counted the failures of all pods together; now each item has so many retries")
    elif "backoff_limit" in job.model_fields_set and job.backoff_limit != _NO_BACKOFF_LIMIT:
        conversion.note("backoffLimit is dropped: nothing limits the failed attempts of all items together")
    if max_failures and parallelism > 1:
        conversion.note("when too many items have failed, those that are running now finish instead of being stopped")
    if count > 1 and max_failures != 1 and any(rule.action == "FailJob" for rule in job.pod_failure_policy.rules):
        conversion.refuse(
            "podFailurePolicy: an exit code can fail one item, but cannot stop the others. Change FailJob to "
            "FailIndex, or set maxFailedIndexes to 0"
        )
    return without_empty(count=count, parallelism=parallelism if parallelism > 1 else None, maxFailures=max_failures)


def _max_failures(job: JobSpec, count: int) -> int | None:
    """Returns after how many failed items no further item may start, or None if every item is to have its turn."""
    tolerated = 0 if job.backoff_limit_per_index is None else job.max_failed_indexes
    return None if tolerated is None or tolerated + 1 >= count else tolerated + 1


def _refuse_unsupported(job: JobSpec, conversion: Conversion) -> None:
    """Records an error for each way of running several pods that a group has no equivalent for."""
    if job.parallelism == 0 or job.completions == 0:
        conversion.refuse(
            "with a parallelism or completions of 0 it runs nothing. Set it to 1, and use `suspend: true`"
        )
    elif job.completions is None and job.parallelism > 1:
        conversion.refuse(
            "with parallelism and no completions it succeeds if any pod does, and a group only if every item does. "
            f"If every pod must succeed, set completions to {job.parallelism}"
        )
    elif (job.completions or 1) > MOST_ITEMS:
        conversion.refuse(f"it has {job.completions} completions, and a group at most {MOST_ITEMS} items. {_KEEP}")
    if job.success_policy:
        conversion.refuse("a group succeeds only if every item does. Remove successPolicy, or use --keep")
    if job.is_indexed and getattr(job.template.spec, "subdomain", None):
        conversion.refuse(f"its pods find each other as NAME-INDEX in a subdomain, and items' pods cannot. {_KEEP}")
    if job.backoff_limit_per_index is not None and not job.is_indexed:
        conversion.refuse("backoffLimitPerIndex needs `completionMode: Indexed`. Set that, or remove the field")
    fails_indexes = any(rule.action == "FailIndex" for rule in job.pod_failure_policy.rules)
    if job.backoff_limit_per_index is None and (fails_indexes or job.max_failed_indexes is not None):
        conversion.refuse("maxFailedIndexes and FailIndex need backoffLimitPerIndex. Set that, or remove them")


def add_index_variable(pod: PodSpec) -> None:
    """Gives each container of a pod the variable JOB_COMPLETION_INDEX, unless it has one, as the Job controller does.

    The variable comes last, as it does in a Job, so the other variables expand as they did.
    """
    variable = {"name": _INDEX_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": ITEM_INDEX_PATH}}}
    for containers in (pod.containers, pod.init_containers):
        for position, container in enumerate(containers):
            env = getattr(container, "env", None) or []
            # A malformed `env` is left as it is, for the check that names it.
            is_list_of_variables = isinstance(env, list) and all(isinstance(entry, dict) for entry in env)
            if is_list_of_variables and all(entry.get("name") != _INDEX_VARIABLE for entry in env):
                containers[position] = container.model_copy(update={"env": [*env, variable]})
