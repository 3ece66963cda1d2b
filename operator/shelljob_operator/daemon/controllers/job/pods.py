"""The pods that jobs hold: finding them, reading them as attempts, and letting them go."""

from ....api import names
from ....api.base import Json, time_of
from ....api.job import ShellJob
from ....core.job.attempt import Attempt, Start
from ....kube import attempts, pods
from ....kube.client import STRATEGIC
from ....kube.resources import EVENTS, JOBS, PODS, ApiError
from ...runtime.cache import Name, name_of, version_of
from ..context import Context

_VOLUME_PATIENCE_SECONDS = 2
_SANDBOX_PATIENCE_SECONDS = 20


def _owner(pod: Json) -> Json:
    owners = pod["metadata"].get("ownerReferences", [])
    return next((one for one in owners if (one.get("apiVersion"), one["kind"]) == (JOBS.api_version, JOBS.kind)), {})


def job_uid(pod: Json) -> str | None:
    """An orphaned pod has only its label."""
    uid: str | None = _owner(pod).get("uid") or pod["metadata"].get("labels", {}).get(names.JOB_UID_LABEL)
    return uid


def _job_of(pod: Json) -> list[str]:
    """The label alone, which anyone can put on any pod, does not make it ours."""
    if names.HELD_LABEL not in pod["metadata"].get("labels", {}) or not (job_uid(pod) or _has_finalizer(pod)):
        return []
    owner = _owner(pod).get("name", "")
    return [owner if names.OBJECT_NAME.fullmatch(owner) else names.parent_name(pod, names.JOB_ANNOTATION)]


def _has_finalizer(pod: Json) -> bool:
    return names.POD_FINALIZER in pod["metadata"].get("finalizers", [])


class JobPods:
    def __init__(self, context: Context) -> None:
        self.by_job = context.pods.index(_job_of)
        self._client = context.client
        self._store = context.pods
        self._clock = context.clock
        self._maker = context.pod_maker
        self._asked_for: dict[Name, str] = {}  # each job's newest pod, which its status may not yet name

    async def read_live(self, namespace: str, name: str) -> None:
        known = self.by_job.get(namespace, name)
        selector = f"{names.HELD_LABEL},{names.JOB_LABEL}={names.label_value(name)}"
        for pod in await self._client.items(PODS, namespace, labelSelector=selector):
            known.pop(pod["metadata"]["name"], None)
            self._store.put(pod, self)
        for pod in known.values():
            self._store.drop(name_of(pod), version_of(pod), self)

    async def create(self, job: ShellJob, start: Start) -> None:
        self._asked_for[job.metadata.namespace, job.metadata.name] = start.name
        try:
            self._store.put(await self._maker.create(job, start), self)
        except ApiError as error:
            if error.reason != "AlreadyExists" and not error.passing:
                self.forget((job.metadata.namespace, job.metadata.name))
            raise

    def forget(self, job: Name) -> None:
        self._asked_for.pop(job, None)

    async def of(self, job: ShellJob) -> dict[str, Json]:
        """A pod leaves the watch when its label is removed, too. Only the API server can say that it is gone."""
        key, in_progress = (job.metadata.namespace, job.metadata.name), job.status.pod_in_progress
        if job.status.finished:
            self.forget(key)
        for name in {in_progress, self._asked_for.get(key)} - self._held_by(job).keys():
            pod = await self._client.get(PODS, key[0], name) if name else None
            if pod and (name == in_progress or _has_finalizer(pod)):
                await self._take_back(job, pod)
            elif name and name != in_progress:
                self.forget(key)
        return self._held_by(job)

    def _held_by(self, job: ShellJob) -> dict[str, Json]:
        held = self.by_job.get(job.metadata.namespace, job.metadata.name)
        return {name: pod for name, pod in held.items() if job_uid(pod) == job.metadata.uid}

    async def _take_back(self, job: ShellJob, pod: Json) -> None:
        name, uid = job.metadata.name, job.metadata.uid
        if _job_of(pod) != [name] or job_uid(pod) != uid:
            labels = {names.HELD_LABEL: "true", names.JOB_LABEL: names.label_value(name), names.JOB_UID_LABEL: uid}
            marks = {"labels": labels, "annotations": {names.JOB_ANNOTATION: name}}
            pod = await self._client.patch(
                PODS, pod, {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"], **marks}}
            )
        self._store.put(pod, self)

    async def as_attempt(self, pod: Json) -> Attempt:
        warning = await self._warning_about(pod)
        self._maker.learn_from(pod, warning)
        return attempts.read(pod, warning)

    async def _warning_about(self, pod: Json) -> Json | None:
        if not attempts.is_silent(pod) or self._clock() < _first_look(pod):
            return None
        selector = f"involvedObject.uid={pod['metadata']['uid']},type=Warning"
        events = await self._client.items(EVENTS, pod["metadata"]["namespace"], fieldSelector=selector)
        warnings = [event for event in events if event.get("reason") in attempts.BLOCKING_WARNINGS]
        return max(warnings, key=version_of, default=None)

    def next_look(self, pod: Json) -> float | None:
        """When to read the Events of a pod whose status does not say what it waits for."""
        if not attempts.is_silent(pod):
            return None
        now = self._clock()
        age = now - time_of(pod["metadata"]["creationTimestamp"])
        return max(_first_look(pod), now + min(max(1, age / 4), 30))

    async def wind_down(self, pod: Json) -> None:
        """Ends the containers that have outlived the script."""
        if patch := pods.end_the_rest(pod):
            try:
                await self._client.patch(PODS, pod, patch)
            except ApiError as error:
                if error.passing or error.about_our_rights:
                    raise
                await self._client.delete(PODS, *name_of(pod))  # a quota or a policy can forbid the deadline

    async def release(self, pod: Json) -> None:
        await self.wind_down(pod)
        self._store.refresh(await self._client.patch(PODS, pod, pods.release(pod), STRATEGIC), self)


def _first_look(pod: Json) -> float:
    patience = _VOLUME_PATIENCE_SECONDS if attempts.has_own_volumes(pod) else _SANDBOX_PATIENCE_SECONDS
    return time_of(pod["metadata"]["creationTimestamp"]) + patience
