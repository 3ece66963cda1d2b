"""Finds what will stop working once a conversion has replaced a Job or CronJob.

These are commands that name it, such as `kubectl wait job/migrate`, and Roles, patches and Prometheus rules.
"""

import re
from collections.abc import Iterator
from typing import Any

from ...api import names
from ...api.values import Json

# The kind Job or CronJob as kubectl takes it, such as `job` or `cronjobs.batch`.
_KIND = r"(?P<kind>(?:cron)?job)s?(?:\.batch)?"
# An object's name, such as `db-migrate`.
_NAME = r"(?P<name>[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)"
# The start of a line of arguments, or a command that takes a kind, such as kubectl or k8s-wait-for's `wait_for.sh`.
_AFTER_COMMAND = r"(?:^|\b(?:kubectl|oc|wait_for\S*) (?:\S+ ){,10}?)"
# A Job or CronJob that a command names, as in `job/migrate` or `kubectl get job -n prod migrate`.
_NAMED_IN_COMMAND = (
    re.compile(rf"\b{_KIND}/{_NAME}"),
    re.compile(rf"""{_AFTER_COMMAND}{_KIND}(?:-w[er])? (?:-n \S+ |--\S+ ){{,5}}["']?{_NAME}""", re.MULTILINE),
)
# A command that selects Jobs or CronJobs by label or takes them all, such as `kubectl delete jobs -l app=db`.
_SELECTED_IN_COMMAND = re.compile(rf"{_AFTER_COMMAND}{_KIND}(?:-w[er])? (?:-l|--selector|--all\b)", re.MULTILINE)
# The label that Kubernetes puts on a Job's pods, as in `-l job-name=migrate`.
_JOB_NAME_LABEL = re.compile(r"(?<![-\w])job-name(?![-\w])")
# A metric of kube-state-metrics about Jobs or CronJobs, such as `kube_job_status_failed`.
_METRIC = re.compile(r"\bkube_(?:cron)?job_\w+")
# The kind in a patch that is given as text, such as the line `kind: CronJob`.
_KIND_IN_PATCH = re.compile(r"""^["']?kind["']?: *["']?((?:Cron)?Job)\b""", re.MULTILINE)


class Replaced:
    """Finds the places in other manifests that refer to the converted Jobs and CronJobs, and so will stop working.

    `workloads` names those Jobs and CronJobs, each as `job/NAME` or `cronjob/NAME`.
    """

    def __init__(self, workloads: set[str]) -> None:
        self.workloads = workloads
        self.kinds = {workload.partition("/")[0] for workload in workloads}

    def notes_on(self, manifest: Json) -> list[str]:
        """Returns a warning for each way in which a manifest depends on the Jobs and CronJobs being converted."""
        if not self.workloads:
            return []
        fields = {key: value for key, value in manifest.items() if key not in ("kind", "metadata", "status")}
        text = "\n".join(line for line in _lines(fields) if "job" in line)
        named = {f"{found['kind']}/{found['name']}" for one in _NAMED_IN_COMMAND for found in one.finditer(text)}
        notes = []
        if gone := sorted(named & self.workloads):
            notes.append(
                f"it mentions {', '.join(gone)}, which will be gone; use `shelljob wait` or `shelljob trigger`, or "
                "name the new kind"
            )
        if any(found["kind"] in self.kinds for found in _SELECTED_IN_COMMAND.finditer(text)):
            notes.append("it has a command that selects Jobs or CronJobs, and will not find the converted ones")
        if _JOB_NAME_LABEL.search(text):
            notes.append(f"it mentions the label job-name, which is {names.JOB_LABEL} on a ShellJob's pods")
        if metrics := sorted(set(_METRIC.findall(text))):
            notes.append(
                f"it uses {', '.join(metrics)}, which will not cover the converted jobs; use a ShellAlert, or "
                "ShellJob's own metrics"
            )
        if manifest["kind"] in ("Role", "ClusterRole") and any(map(self._is_rule_for_them, _mappings(fields))):
            notes.append(f"its rights on Jobs or CronJobs do not cover the new kinds; add a rule for {names.GROUP}")
        return notes + self.notes_on_patches(fields)

    def notes_on_patches(self, fields: Any) -> list[str]:
        """Returns a warning if a patch, a health check or the like selects a converted Job or CronJob by its kind."""
        targets = list(_mappings(fields))
        targets += [{"kind": kind} for one in targets for kind in _KIND_IN_PATCH.findall(str(one.get("patch", "")))]
        if kinds := sorted({target["kind"] for target in targets if self._is_selected_by(target)}):
            return [
                f"it has a patch or a reference for the kind {' and '.join(kinds)}, which will no longer match; give "
                "it the new kind, and the new paths of the fields"
            ]
        return []

    def _is_selected_by(self, target: Json) -> bool:
        """Returns whether a patch's target, a `kind` and perhaps a `name`, may select a converted Job or CronJob."""
        if target.get("kind") not in ("Job", "CronJob"):
            return False
        kind, name = target["kind"].lower(), str(target.get("name"))
        is_one_name = "name" in target and re.fullmatch(_NAME, name)  # Kustomize also takes a pattern
        return f"{kind}/{name}" in self.workloads if is_one_name else kind in self.kinds

    def _is_rule_for_them(self, rule: Json) -> bool:
        """Returns whether an RBAC rule of the group `batch` covers any of the Jobs and CronJobs being converted."""
        groups, resources, only = (_words(rule.get(key)) for key in ("apiGroups", "resources", "resourceNames"))
        kinds = {kind for kind in self.kinds for one in resources if one.partition("/")[0] in (f"{kind}s", "*")}
        covered = {f"{kind}/{name}" for kind in kinds for name in only} & self.workloads if only else kinds
        return "batch" in groups and bool(covered)


def _words(value: Any) -> list[str]:
    """Returns the strings in an unchecked value that should be a list of strings."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _lines(value: Any) -> Iterator[str]:
    """Yields the keys and strings in a value. A list's strings are joined too, since they may form a command."""
    if isinstance(value, dict):
        yield from map(str, value)
        yield " ".join(_words(value.get("command")) + _words(value.get("args")))
        for item in value.values():
            yield from _lines(item)
    elif isinstance(value, list):
        yield " ".join(_words(value))
        for item in value:
            yield from _lines(item)
    elif isinstance(value, str):
        yield value


def _mappings(value: Any) -> Iterator[Json]:
    """Yields each mapping in a value, at any depth."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _mappings(item)
