"""One reconcile of one job: asks the state machine for a decision, and makes its API calls in a safe order."""

import math

from ....api import names
from ....api.job import ShellJob
from ....api.values import Json
from ....core.job.attempt import StartProblem, StartRequest
from ....core.job.decide import decide
from ....core.job.decision import Decision
from ....core.notices import notices
from ....kube import creation_errors, pod_patches
from ....kube.errors import ApiError
from ....kube.resources import JOBS, PODS
from ...runtime.cache import confirm_unchanged, name_of, version_of
from ..context import Context
from . import settled
from .trackers import JobTrackers, RefusedPod

_NEW_POD_SECONDS = 1  # when a job with a new pod is reconciled again, if the pod has had no event by then
# That reconcile only shows the pod in the status, so in a burst it waits for about as long as the work queue needs.
_SECONDS_PER_WAITING_KEY = 0.03
_LONGEST_NEW_POD_SECONDS = 30


class JobReconcile:
    """A single reconcile of a job, which keeps the job's latest body from one of its writes to the next."""

    def __init__(
        self, context: Context, trackers: JobTrackers, body: Json, *, is_live: bool, pods_are_live: bool
    ) -> None:
        self.trackers = trackers
        self.context = context
        self.client = context.client
        self.body = body
        self.job = ShellJob.load(body)
        self.is_live = is_live  # `body` is known to have been the stored version at some moment of this reconcile
        self.was_read_live = is_live  # the cache was not trusted for this job
        self.pods_are_live = pods_are_live  # the job's pods have just been listed from the API server
        self.is_awaited_by_group = False  # the job is an item whose result its group has yet to count
        self.key = name_of(body)
        self.namespace, self.name = self.key

    async def run(self, refusal: StartProblem | None) -> float | None:
        """Decides what to do for the job, stores its status, acts on its pods, and returns its next reconcile time.

        `refusal` is why the API server refused the job's pod in the reconcile before this one, if it did.
        """
        trackers, clock, was_finished = self.trackers, self.context.clock, self.job.status.finished
        pod_bodies = await trackers.pods.of(self.job)
        attempts = [await trackers.pods.as_attempt(pod) for pod in pod_bodies.values()]
        attempts = [await trackers.groups.with_listing_log(self.job, attempt) for attempt in attempts]
        facts = await trackers.gather_facts(self.job, refusal, was_read_live=self.was_read_live)
        self.is_awaited_by_group = facts.group is not None and facts.group.is_active
        decision = decide(self.job, attempts, clock(), facts)
        await self._store(decision, pod_bodies)

        quota_retry_time = trackers.quotas.join_queue(self.job) if decision.waits_for_quota else None
        if not (decision.waits_for_quota or decision.start):
            trackers.quotas.leave(self.key)
        has_just_finished = decision.status.finished and not was_finished
        if has_just_finished and not (decision.pods_to_delete or self.job.metadata.is_deleting):
            return clock()  # tidying up goes to the back of the work queue, as other jobs still await their results

        items_time = await self._update_items(decision) if self.job.spec.for_each else None
        await self._clean_up(decision, pod_bodies)
        if decision.start:
            return await self._create_pod(decision.start)
        if decision.expiry_time is not None and decision.expiry_time <= clock():
            await self._delete_expired_job()
            return None
        poll_times = [
            quota_retry_time,
            items_time,
            trackers.dependencies.next_poll_time(self.job),
            *map(trackers.pods.next_poll_time, pod_bodies.values()),
        ]
        return min(filter(None, (decision.wake, decision.expiry_time, *poll_times)), default=None)

    async def _store(self, decision: Decision, pod_bodies: dict[str, Json]) -> None:
        """Writes the job's finalizer, any stop request or heartbeat for its pod, and its status, Events and metrics.

        A grant of locks is counted before the first await, so that no other job's reconcile can grant the same locks.
        """
        self.trackers.locks.begin_claim(self.job, decision.status)
        try:
            await self._write_finalizer_and_control(decision, pod_bodies)
        finally:
            self.trackers.locks.tie_claim_to_version(self.key, version_of(self.body))
        if decision.status != self.job.status and not decision.status_can_wait:
            old = self.job.status
            self._accept_written(await self.client.put_status(JOBS, self.body, decision.status.to_json()))
            self.trackers.groups.note_status_write(self.job)
            if not self.job.item:  # a group's Events and metrics must not grow with its list
                self.context.recorder.record(JOBS, self.body, notices(old, decision.status))
            if not (self.job.item or self.job.is_debug):
                self.context.metrics.count_run(self.namespace, old, decision.status)
            if not self.job.is_debug:
                self.context.metrics.count_stop(self.namespace, old, decision.status)

    async def _update_items(self, decision: Decision) -> float | None:
        """Creates and deletes the jobs of a group's items, and returns the time at which to look at them again."""
        if decision.items.create:
            await self._confirm_job_is_current()
        wake_time = await self.trackers.groups.apply(self.job, self.body, decision.items)
        if decision.status.finished:
            self.trackers.groups.forget(self.key)
        return wake_time

    async def _write_finalizer_and_control(self, decision: Decision, pod_bodies: dict[str, Json]) -> None:
        """Adds the job's finalizer, and sends its pod any new stop request, grace period or heartbeat."""
        if decision.needs_finalizer:
            await self._patch_metadata(decision)
        if update := decision.control_update:
            pod = pod_bodies[update.name]
            patched = await self.client.patch(PODS, pod, pod_patches.set_control(pod, update.control))
            pod_bodies[update.name] = self.context.pods.put_if_present(patched, self.trackers.pods)

    async def _clean_up(self, decision: Decision, pod_bodies: dict[str, Json]) -> None:
        """Deletes pods and removes their finalizers as the decision says, and removes the job's finalizer if it may.

        First it confirms that the job is the stored version, also for the sake of a pod that is about to be created.
        """
        # A result never changes, so a cached job that has one is never too stale to act on.
        if (decision.pods_to_delete or decision.pods_to_release or decision.start) and not self.job.status.finished:
            await self._confirm_job_is_current()
        for name in decision.pods_to_delete:
            # The pod is deleted only in the version that the decision saw: it may have started, or ended, since.
            pod = pod_bodies.get(name)
            precondition = {"resourceVersion": pod["metadata"]["resourceVersion"]} if pod else {}
            grace = math.ceil(decision.deletion_grace)
            await self.client.delete(PODS, self.namespace, name, grace=grace, **precondition)
        for name in decision.pods_to_wind_down:
            await self.trackers.pods.wind_down(pod_bodies[name])
        for name in decision.pods_to_release:
            await self.trackers.pods.release(pod_bodies[name])
        if not decision.needs_finalizer:
            await self._patch_metadata(decision)

    async def _confirm_job_is_current(self) -> None:
        """Raises a conflict unless the job that was decided on is the version that the API server has stored.

        A stale cached job must never create, delete or release a pod: it could repeat an attempt that has run and gone.
        """
        if not self.is_live:
            await confirm_unchanged(self.client, JOBS, self.body)
            self.is_live = True

    def _has_unread_result(self) -> bool:
        """Returns whether a parent, a group or a dependent job has yet to copy this job's result.

        The last of these readers puts the job on the work queue once it has its copy.
        """
        readers = self.context.result_readers
        return self.is_awaited_by_group or any(needs_result(self.body) for needs_result in readers)

    async def _delete_expired_job(self) -> None:
        """Deletes a job whose `ttlAfterFinished` has run out, unless it has changed or its result is still needed."""
        if not self._has_unread_result():
            version = self.body["metadata"]["resourceVersion"]
            await self.client.delete(JOBS, self.namespace, self.name, resourceVersion=version)

    async def _patch_metadata(self, decision: Decision) -> None:
        """Patches the job's finalizer, its UID annotation, and the label that takes a finished job out of the cache.

        A finished job is left as it is until every reader has copied its result.
        """
        metadata, is_finished = self.job.metadata, decision.status.finished
        if is_finished and self._has_unread_result():
            return
        patch: Json = {}
        has_finalizer = names.JOB_FINALIZER in metadata.finalizers
        # The API server refuses a new finalizer on an object that is being deleted.
        wants_finalizer = decision.needs_finalizer and (has_finalizer or not metadata.is_deleting)
        if wants_finalizer != has_finalizer:
            others = [name for name in metadata.finalizers if name != names.JOB_FINALIZER]
            patch["finalizers"] = [*others, names.JOB_FINALIZER] if wants_finalizer else others
        has_own_uid = metadata.annotations.get(names.UID_ANNOTATION) == metadata.uid
        # An unfinished item can do without, which saves a write: only its own group can let it run.
        if not has_own_uid and (is_finished or (decision.needs_finalizer and not self.job.item)):
            patch["annotations"] = {names.UID_ANNOTATION: metadata.uid}
        label = settled.label_value(metadata.uid, metadata.generation, decision.expiry_time) if is_finished else None
        if metadata.labels.get(names.SETTLED_LABEL) != label:
            patch["labels"] = {names.SETTLED_LABEL: label}
        if patch:
            patch["resourceVersion"] = self.body["metadata"]["resourceVersion"]
            self._accept_written(await self.client.patch(JOBS, self.body, {"metadata": patch}))

    def _accept_written(self, body: Json) -> None:
        """Takes the API server's answer to a write as the job's new version: here, in the cache and in the locks."""
        self.trackers.locks.record_job(self.key, body)
        self.body = self.context.jobs.put_if_present(body, self.trackers)
        self.job, self.is_live = ShellJob.load(body), True

    async def _create_pod(self, start: StartRequest) -> float:
        """Creates the job's next pod, and returns the time of the job's next reconcile.

        If the API server refuses the pod, the refusal is kept for the next reconcile, which is then due at once.
        """
        trackers = self.trackers
        try:
            await trackers.pods.create(self.job, start)
        except BaseException as error:
            refusal = creation_errors.classify_for_pod(error) if isinstance(error, ApiError) else None
            if not refusal and self.job.status.locks:  # with no clear refusal, the pod may yet be created
                trackers.locks.expect_late_pod(self.key)
            if not refusal and self.job.item and start.locks:
                trackers.locks.expect_late_pod((self.namespace, self.job.item.group))
            # After AlreadyExists, the next reconcile reads the pod live, and adopts it if it is the job's own.
            if not refusal or (getattr(error, "reason", "") == "AlreadyExists" and not self.pods_are_live):
                raise
            if refusal.awaits_capacity and not start.finishing_try:
                trackers.quotas.record_refusal(self.job, refusal)
            trackers.refused_pods[self.key] = RefusedPod(version_of(self.body), refusal)
            return self.context.clock()
        trackers.quotas.leave(self.key)
        # The pod's next event queues the job. Under load the pod has got further by then, which saves a status write.
        delay = _NEW_POD_SECONDS + len(self.context.queue) * _SECONDS_PER_WAITING_KEY
        return self.context.clock() + min(delay, _LONGEST_NEW_POD_SECONDS)
