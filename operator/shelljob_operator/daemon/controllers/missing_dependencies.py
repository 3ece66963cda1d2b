"""Finds the jobs, tasks and schedules that a schedule's or task's job template waits for, and that do not exist."""

from collections.abc import Collection

from ...api import facts
from ...api.values import Json
from ...kube.resources import JOBS, SCHEDULES, TASKS
from .context import Context

_RESOURCES = {"job": JOBS, "task": TASKS, "schedule": SCHEDULES}


async def missing_dependency_message(context: Context, parent: Json, ignored: Collection[str] = ()) -> str | None:
    """Returns a status message about the first entry of the template's `after` that names nothing, or None.

    `ignored` has the keys of entries that need not exist any more.
    """
    namespace = parent["metadata"]["namespace"]
    for key in map(facts.dependency_key_of, facts.template_dependencies(parent)):
        kind, _, name = key.partition("/")
        if key in ignored or context.cache.stores[_RESOURCES[kind]].get(namespace, name):
            continue
        # The cache leaves out most finished jobs.
        if not (kind == "job" and await context.client.get(JOBS, namespace, name)):
            return f"spec.jobTemplate.spec.after: {kind} {name} does not exist"
    return None
