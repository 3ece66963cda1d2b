"""Finds the pod in which a job is running now, for the commands that look into it."""

from typing import TYPE_CHECKING

from ..api import facts
from ..api.values import Json
from ..kube.resources import JOBS, SCHEDULES, TASKS
from .groups import read_unfinished_items, states_of
from .jobs import NOT_SEEN_BY_OPERATOR
from .objects import read_object, resource_of
from .parents import read_present_jobs

if TYPE_CHECKING:
    from ..kube.client import Client

_NAMED_JOBS = 5  # keeps a message to one line


class NotRunning(Exception):
    """A name stands for no running pod, or for several. The message says what to name or to do instead."""


def running_pod(job: Json) -> str | None:
    """Returns the name of the job's own pod if that is running. A group has one only while it lists its items."""
    status = job.get("status", {})
    return status.get("pod") if status.get("phase") in ("Running", "Stopping") and "group" not in status else None


async def read_running_job(client: "Client", namespace: str, name: str) -> Json:
    """Returns the named job, or the one running job of `schedule/NAME` or `task/NAME`. It has a `running_pod`."""
    resource = resource_of(name, JOBS, SCHEDULES, TASKS)
    if resource is JOBS:
        job = await read_object(client, namespace, JOBS, name)
    else:
        job = _only_running_job(name, (await read_present_jobs(client, namespace, resource, name)).jobs)
    if running_pod(job):
        return job
    name, status = job["metadata"]["name"], job.get("status", {})
    if "group" in status and not facts.is_finished(job):
        items = states_of([item for item in await read_unfinished_items(client, namespace, job) if running_pod(item)])
        choices = _first_few([f"{item.job} ({item.text:.40})" for item in items]) or "none is running now"
        raise NotRunning(f"{name} is a group; name the job of one of its items: {choices}")
    state = f"{status.get('phase', 'Pending')} ({status.get('reason', NOT_SEEN_BY_OPERATOR)})"
    remedy = f"`shelljob debug {name}` opens a shell in a copy" if facts.is_finished(job) else "see `shelljob describe`"
    raise NotRunning(f"{name} is not running: it is {state}; {remedy}")


def _only_running_job(parent: str, jobs: list[Json]) -> Json:
    """Returns the one of a schedule's or task's jobs that is running, or raises NotRunning."""
    running = [job for job in jobs if job.get("status", {}).get("phase") in ("Running", "Stopping")]
    if not running:
        raise NotRunning(f"no job of {parent} is running; see `shelljob describe {parent}`")
    if len(running) > 1:
        choices = _first_few([job["metadata"]["name"] for job in running])
        raise NotRunning(f"several jobs of {parent} are running; name one: {choices}")
    return running[0]


def _first_few(choices: list[str]) -> str:
    more = f" and {len(choices) - _NAMED_JOBS} more" if len(choices) > _NAMED_JOBS else ""
    return ", ".join(choices[:_NAMED_JOBS]) + more
