"""Finds a job's pods, reads them as attempts, creates them, and releases them by removing their finalizer."""

from ....api import names
from ....api.job import ShellJob
from ....api.values import Json, time_of
from ....core.job.attempt import Attempt, StartRequest
from ....kube import pod_patches, pod_status
from ....kube.client import STRATEGIC_MERGE_PATCH
from ....kube.errors import ApiError
from ....kube.resources import EVENTS, JOBS, PODS
from ...runtime.cache import NamespacedName, name_of, version_of
from ..context import Context

# How old a pod without a sandbox must be before its Events are read, which costs a request.
_VOLUME_PATIENCE_SECONDS = 2  # for a pod with volumes of the user's, which are the likely cause
_SANDBOX_PATIENCE_SECONDS = 20  # for any other pod, whose node is most likely just busy


def _owning_job(pod: Json) -> Json:
    """Returns the pod's owner reference to a ShellJob, or an empty dict if it has none."""
    owners = pod["metadata"].get("ownerReferences", [])
    jobs = (owner for owner in owners if (owner.get("apiVersion"), owner["kind"]) == (JOBS.api_version, JOBS.kind))
    return next(jobs, {})


def job_uid(pod: Json) -> str | None:
    """Returns the UID of the pod's job, from the pod's owner reference or, if the pod was orphaned, from its label."""
    uid: str | None = _owning_job(pod).get("uid") or pod["metadata"].get("labels", {}).get(names.JOB_UID_LABEL)
    return uid


def _job_names_of(pod: Json) -> list[str]:
    """Returns the keys under which a pod is indexed: its job's name, or none if the pod is not a job's.

    A pod does not count as a job's merely because it has the label that the operator watches, since anyone can put that
    label on any pod.
    """
    if names.HELD_LABEL not in pod["metadata"].get("labels", {}) or not (job_uid(pod) or _has_finalizer(pod)):
        return []
    owner = _owning_job(pod).get("name", "")
    return [owner if names.OBJECT_NAME.fullmatch(owner) else names.owner_name(pod, names.JOB_ANNOTATION)]


def _has_finalizer(pod: Json) -> bool:
    return names.POD_FINALIZER in pod["metadata"].get("finalizers", [])


class JobPods:
    """Tracks the jobs' pods that still have the operator's finalizer, creates pods, and removes that finalizer."""

    def __init__(self, context: Context) -> None:
        self.by_job = context.pods.index(_job_names_of)
        self._client = context.client
        self._store = context.pods
        self._clock = context.clock
        self._pod_maker = context.pod_maker
        self._requested_pods: dict[NamespacedName, str] = {}  # each job's newest pod, which its status may not name yet

    async def read_live(self, namespace: str, name: str) -> None:
        """Lists the named job's pods that have our finalizer from the API server, and makes the cache agree."""
        unlisted = self.by_job.get(namespace, name)
        selector = f"{names.HELD_LABEL},{names.JOB_LABEL}={names.label_value(name)}"
        for pod in await self._client.items(PODS, namespace, labelSelector=selector):
            unlisted.pop(pod["metadata"]["name"], None)
            self._store.put(pod, self)
        for pod in unlisted.values():
            self._store.drop(name_of(pod), version_of(pod), self)

    async def create(self, job: ShellJob, start: StartRequest) -> None:
        """Creates the job's next pod and caches it.

        The pod's name is remembered unless the request is clearly refused, as a failed request may still create it.
        """
        self._requested_pods[job.metadata.namespace, job.metadata.name] = start.name
        try:
            self._store.put(await self._pod_maker.create(job, start), self)
        except ApiError as error:
            if error.reason != "AlreadyExists" and not error.transient:
                self.forget((job.metadata.namespace, job.metadata.name))
            raise

    def forget(self, job: NamespacedName) -> None:
        """Forgets the pod that was last requested for the job, so that the API server is no longer asked about it."""
        self._requested_pods.pop(job, None)

    async def of(self, job: ShellJob) -> dict[str, Json]:
        """Returns the job's pods that still have the operator's finalizer, by name.

        A pod that is in progress or has been requested, and is not cached, is read live. A pod also leaves the watch
        when someone removes its label, so only the API server can say that it is gone.
        """
        key, in_progress = (job.metadata.namespace, job.metadata.name), job.status.pod_in_progress
        if job.status.finished:
            self.forget(key)
        for name in {in_progress, self._requested_pods.get(key)} - self._cached_pods_of(job).keys():
            pod = await self._client.get(PODS, key[0], name) if name else None
            if pod and (name == in_progress or _has_finalizer(pod)):
                await self._restore_to_cache(job, pod)
            elif name and name != in_progress:
                self.forget(key)
        return self._cached_pods_of(job)

    def _cached_pods_of(self, job: ShellJob) -> dict[str, Json]:
        """Returns the job's cached pods by name, without those of an earlier job of the same name."""
        cached = self.by_job.get(job.metadata.namespace, job.metadata.name)
        return {name: pod for name, pod in cached.items() if job_uid(pod) == job.metadata.uid}

    async def _restore_to_cache(self, job: ShellJob, pod: Json) -> None:
        """Caches a pod that was read live, after restoring any lost labels and annotation that tie it to its job."""
        name, uid = job.metadata.name, job.metadata.uid
        if _job_names_of(pod) != [name] or job_uid(pod) != uid:
            labels = {names.HELD_LABEL: "true", names.JOB_LABEL: names.label_value(name), names.JOB_UID_LABEL: uid}
            marks = {"labels": labels, "annotations": {names.JOB_ANNOTATION: name}}
            pod = await self._client.patch(
                PODS, pod, {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"], **marks}}
            )
        self._store.put(pod, self)

    async def as_attempt(self, pod: Json) -> Attempt:
        """Returns the pod's state as an `Attempt`, reading the pod's Events if only they can explain a delay."""
        warning = await self._blocking_warning(pod)
        self._pod_maker.learn_from(pod, warning)
        return pod_status.read_attempt(pod, warning)

    async def _blocking_warning(self, pod: Json) -> Json | None:
        """Returns the latest Event that says why a pod has no sandbox, such as FailedMount. A new pod gives None."""
        if not pod_status.is_waiting_for_sandbox(pod) or self._clock() < _first_poll_time(pod):
            return None
        selector = f"involvedObject.uid={pod['metadata']['uid']},type=Warning"
        events = await self._client.items(EVENTS, pod["metadata"]["namespace"], fieldSelector=selector)
        warnings = [event for event in events if event.get("reason") in pod_status.BLOCKING_WARNINGS]
        return max(warnings, key=version_of, default=None)

    def next_poll_time(self, pod: Json) -> float | None:
        """Returns the time at which to read the Events of a pod that has no sandbox yet, or None for any other pod.

        The interval grows with the pod's age, so that a lasting problem costs few requests.
        """
        if not pod_status.is_waiting_for_sandbox(pod):
            return None
        now = self._clock()
        age = now - time_of(pod["metadata"]["creationTimestamp"])
        return max(_first_poll_time(pod), now + min(max(1, age / 4), 30))

    async def wind_down(self, pod: Json) -> None:
        """Ends the pod's containers that have outlived the script: by a deadline, which keeps logs, or by deletion."""
        if patch := pod_patches.stop_remaining_containers(pod):
            try:
                await self._client.patch(PODS, pod, patch)
            except ApiError as error:
                if error.transient or error.is_access_denied:
                    raise
                await self._client.delete(PODS, *name_of(pod))  # a quota or a policy has forbidden the deadline

    async def release(self, pod: Json) -> None:
        """Removes the pod's finalizer and its held label, after ending any containers that have outlived the script."""
        await self.wind_down(pod)
        self._store.put_if_present(
            await self._client.patch(PODS, pod, pod_patches.remove_finalizer(pod), STRATEGIC_MERGE_PATCH), self
        )


def _first_poll_time(pod: Json) -> float:
    """Returns the earliest time at which the Events of a pod that has no sandbox are read."""
    patience = _VOLUME_PATIENCE_SECONDS if pod_status.has_user_volumes(pod) else _SANDBOX_PATIENCE_SECONDS
    return time_of(pod["metadata"]["creationTimestamp"]) + patience
