"""Connects groups and their items: wakes each when the other changes, and creates and deletes the items' jobs.

What a group or an item does next is decided in `core.job.group` and `core.job.item`.
"""

from dataclasses import dataclass, field, replace

from shelljob_sidecar.protocol import item_list

from ....api import facts, names
from ....api.job import ShellJob
from ....api.values import Json
from ....core.job import group_lists, item_jobs
from ....core.job.attempt import Attempt, StartProblem
from ....core.job.group_facts import ItemActions, ItemFacts, ItemState
from ....core.job.item import GroupOrders
from ....kube import creation_errors
from ....kube.errors import ApiError
from ....kube.resources import CONFIG_MAPS, JOBS, PODS
from ...runtime.cache import NamespacedName, name_of, version_of
from ...runtime.queue import Key
from ..context import Context

# Each write of a group's status stores the whole object in etcd again, with its files and its list. So a large group
# is written less often, and counts more items each time.
_STORED_BYTES_PER_SECOND = 1_000_000
_SHORTEST_PAUSE_SECONDS = 0.02
_NEW_ITEM_SECONDS = 1  # when a group records that its new jobs exist, if nothing wakes it sooner
_REFUSAL_RETRY_SECONDS = 2  # no watch says when the API server would accept a job that it has refused
_LOG_PATIENCE_SECONDS = 30  # for a kubelet that is restarting
_LOG_BYTES = 4 << 20  # more than `item_list.LOG_LINES` lines can hold
_TIMES_OF_NOTE = ("startTime", "finishTime", "lateTime", "unreachableSince")  # in an item's status, for its group


def groups_of(body: Json) -> list[str]:
    """Returns the name of the group that an item's job or pod belongs to, as a list of index keys."""
    item = facts.item_reference(body)
    return [item.group] if item else []


def _fields_that_wake_the_group(job: Json) -> object:
    """Returns the parts of an item's job that its group shows or acts on."""
    status = job.get("status", {})
    times = [name in status for name in _TIMES_OF_NOTE]
    return job["metadata"]["uid"], status.get("phase"), status.get("reason"), times


def _fields_that_wake_the_items(group: Json | None) -> object:
    """Returns the parts of a group that may stop or resume its items."""
    if not group:
        return None
    metadata, spec, status = group["metadata"], group["spec"], group.get("status", {})
    unlock = metadata.get("annotations", {}).get(names.UNLOCK_ANNOTATION)
    wishes = [spec.get(name) for name in ("cancel", "suspend", "graceTimeout")]
    return metadata["uid"], metadata.get("deletionTimestamp"), unlock, wishes, status.get("outcome")


def _active_indexes(group: Json | None) -> set[int]:
    return set((group or {}).get("status", {}).get("group", {}).get("active", ()))


@dataclass
class _GroupMemory:
    """What the operator remembers of one group between its reconciles. Losing it costs only a few requests."""

    uid: str
    deleted: set[int] = field(default_factory=set)  # the surplus items whose jobs have been deleted
    files_digest: str | None = None  # of the files in the group's ConfigMap; empty if there is no such ConfigMap
    refusal: StartProblem | None = None
    retry_time: float = 0  # of a refused job
    pause_end: float = 0  # the group's status is not written before this time, unless the group is to stop


class JobGroups:
    """Looks up a group's items and an item's group, and carries out what a group has decided about its items' jobs."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._client = context.client
        self.items = context.jobs.index(groups_of)  # the cached jobs of items, by their group's name
        self._memories: dict[NamespacedName, _GroupMemory] = {}
        self._new_item_versions: dict[NamespacedName, int] = {}  # of the jobs created here, until their first reconcile
        context.jobs.listen(self._on_job, ignored_source=self)

    def _on_job(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of a changed item's group, or of a changed group's items."""
        body = new or old or {}
        if item := facts.item_reference(body):
            group = body["metadata"]["namespace"], item.group
            has_changed = not (old and new) or _fields_that_wake_the_group(old) != _fields_that_wake_the_group(new)
            if has_changed and item.position in _active_indexes(self._context.jobs.get(*group)):
                self._context.wake_job(group)
        elif facts.is_group(body) or facts.is_group(old or {}):
            self._wake_items(old, new)
            if not new:
                self._memories.pop(name_of(body), None)

    def _wake_items(self, old: Json | None, new: Json | None) -> None:
        """Queues all of a group's items if the group is to stop or resume, and otherwise those that it has counted."""
        namespace, name = name_of(new or old or {})
        has_new_orders = _fields_that_wake_the_items(old) != _fields_that_wake_the_items(new)
        counted = set(map(str, _active_indexes(old) - _active_indexes(new)))
        if not (has_new_orders or counted):
            return
        for job_name, job in self.items.get(namespace, name).items():
            if has_new_orders or job["metadata"]["labels"][names.ITEM_INDEX_LABEL] in counted:
                is_urgent = has_new_orders and not facts.is_finished(job)
                self._context.queue.add(Key(JOBS.kind, namespace, job_name), urgent=is_urgent)

    def _memory_of(self, group: ShellJob) -> _GroupMemory:
        key, uid = (group.metadata.namespace, group.metadata.name), group.metadata.uid
        if key not in self._memories or self._memories[key].uid != uid:
            self._memories[key] = _GroupMemory(uid)
        return self._memories[key]

    def forget(self, name: NamespacedName) -> None:
        """Drops what is remembered of a group that has finished or gone."""
        self._memories.pop(name, None)

    def pause_end(self, name: NamespacedName) -> float:
        """Returns the time before which the named job is reconciled only in order to stop it. It is mostly past."""
        return self._memories[name].pause_end if name in self._memories else 0

    def take_is_new_item(self, name: NamespacedName, body: Json | None) -> bool:
        """Returns whether this is the first reconcile of an item's job, in the version that this leader has created.

        Such a job can have had no pod, so it need not be read again before it gets one.
        """
        version = self._new_item_versions.pop(name, None)
        return body is not None and version == version_of(body)

    # What a decision is told

    async def refresh_group_of(self, item: ShellJob, *, is_cache_in_doubt: bool) -> Json | None:
        """Reads an item's group from the API server if the cache lacks it or may be behind the item. Else returns None.

        An item's job can reach the cache by a live read, ahead of the version of its group that lists or counts it.
        """
        assert item.item
        cached = self._context.jobs.get(item.metadata.namespace, item.item.group) or {}
        next_index = cached.get("status", {}).get("group", {}).get("nextIndex", 0)
        has_listed_item = item.item.position < next_index and cached["metadata"]["uid"] == item.item.group_uid
        if has_listed_item and not is_cache_in_doubt:
            return None
        group = await self._client.get(JOBS, item.metadata.namespace, item.item.group)
        return self._context.jobs.put_if_present(group) if group else None

    def orders_for(self, item: ShellJob, live_group: Json | None) -> GroupOrders:
        """Returns what an item's group asks of it now. `live_group` counts only if the group is not cached."""
        assert item.item
        return GroupOrders.of(self._context.jobs.get(item.metadata.namespace, item.item.group) or live_group, item)

    async def facts_for(self, group: ShellJob) -> ItemFacts:
        """Returns the state of a group's active items. Only the API server can say that an item has no job."""
        metadata, jobs, memory = group.metadata, {}, self._memory_of(group)
        progress = group.status.group
        # While jobs are refused, the next create shows whether one exists, which spares a request for each of them.
        refused = progress.uncreated if progress and memory.refusal and not group.status.outcome else ()
        for index in progress.active if progress else ():
            name = names.item_job_name(metadata.name, metadata.uid, index)
            job = self._context.jobs.get(metadata.namespace, name)
            if not (job or index in refused):
                job = await self._client.get(JOBS, metadata.namespace, name)
            if job and _is_item_of(group, job):
                jobs[index] = ItemState.of(job)
        return ItemFacts(jobs, memory.deleted, memory.refusal, await self._earlier_group(group))

    async def _earlier_group(self, group: ShellJob) -> ShellJob | None:
        """Returns the job whose list a new rerun is to take, or None if there is no such job or it is not needed."""
        if not (group.continuation and group_lists.needs_earlier_group(group, group.status)):
            return None
        body = await self._client.get(JOBS, group.metadata.namespace, group.continuation.name)
        return ShellJob.load(body) if body else None

    async def with_listing_log(self, group: ShellJob, pod: Attempt) -> Attempt:
        """Returns a pod's state, with the end of its log added if that holds the list that its group waits for."""
        if not (pod.exit and group_lists.awaits_log(group, pod.exit)):
            return pod
        path = f"{PODS.path(group.metadata.namespace, pod.name)}/log"
        query = {"container": names.CONTAINER, "tailLines": item_list.LOG_LINES, "limitBytes": _LOG_BYTES}
        try:
            log = b"".join([chunk async for chunk in self._client.chunks(path, **query)])
        except ApiError as error:
            if error.transient and self._context.clock() < (pod.exit.time or 0) + _LOG_PATIENCE_SECONDS:
                raise
            return replace(pod, exit=replace(pod.exit, log_error=error.message))
        return replace(pod, exit=replace(pod.exit, log_end=log.decode(errors="replace")))

    # What a decision asks for

    def note_status_write(self, group: ShellJob) -> None:
        """Delays a large group's next reconcile, by a time that grows with what each write of it costs etcd."""
        progress, pinned = group.status.group, group.status.pinned
        if not (progress and progress.active):
            return
        pinned_texts = [pinned.script or "", *(pinned.files or {}).values()] if pinned else []
        texts = [*group.spec.texts(), *group.spec.own_items(), *pinned_texts, progress.packed_list or ""]
        pause = sum(map(len, texts)) / _STORED_BYTES_PER_SECOND
        self._memory_of(group).pause_end = self._context.clock() + pause if pause >= _SHORTEST_PAUSE_SECONDS else 0

    async def apply(self, group: ShellJob, body: Json, actions: ItemActions) -> float | None:
        """Creates and deletes the jobs of a group's items, and returns the time of the group's next reconcile, if any.

        The group must be known to be the stored version.
        """
        memory = self._memory_of(group)
        if not actions.create:
            memory.refusal = None
        wake_time = await self._create_jobs(group, body, actions.create, memory) if actions.create else None
        if undeleted := [index for index in actions.delete if index not in memory.deleted]:
            await self._delete_jobs(group, undeleted)
        memory.deleted = set(actions.delete)
        return wake_time

    async def _create_jobs(self, group: ShellJob, body: Json, indexes: tuple[int, ...], memory: _GroupMemory) -> float:
        """Creates the jobs of these items, up to the first that is refused, and returns the next reconcile time."""
        clock = self._context.clock
        if clock() < memory.retry_time:
            return memory.retry_time
        if memory.files_digest is None:
            memory.files_digest = await self._share_files(group)
        earlier_refusal, memory.refusal = memory.refusal, None
        for job in item_jobs.build(group, body["spec"], indexes, memory.files_digest).values():
            try:
                created = await self._client.create(JOBS, job)
            except ApiError as error:
                memory.refusal = await self._refusal_in(error, group, job)
                memory.retry_time = clock() + _REFUSAL_RETRY_SECONDS
                return memory.retry_time if earlier_refusal else clock()  # at once, so that the status shows it
            if self._context.jobs.put(created, self):
                self._new_item_versions[name_of(created)] = version_of(created)
        self._context.queue.reset_rate_limit(Key(JOBS.kind, *name_of(body)))  # a group that gets on is no runaway
        return clock() + _NEW_ITEM_SECONDS

    async def _share_files(self, group: ShellJob) -> str:
        """Creates the ConfigMap of a group with large files, and returns their hash.

        The result is empty if the files are small or the ConfigMap is refused. Each pod then gets a copy of the files.
        """
        if not (built := item_jobs.build_files_config_map(group)):
            return ""
        config_map, digest = built
        try:
            await self._client.create(CONFIG_MAPS, config_map)
        except ApiError as error:
            if not creation_errors.classify(error):
                raise
            return digest if error.reason == "AlreadyExists" else ""
        return digest

    async def _refusal_in(self, error: ApiError, group: ShellJob, job: Json) -> StartProblem:
        """Returns why the API server refuses an item's job. Raises an error that is no refusal again.

        "AlreadyExists" is no refusal if the job is the item's own, as an earlier request may have landed late.
        """
        problem = creation_errors.classify(error)
        if error.reason == "AlreadyExists":
            other = await self._client.get(JOBS, *name_of(job))
            problem = problem if other and not _is_item_of(group, other) else None
        if not problem:
            raise error
        return problem

    async def _delete_jobs(self, group: ShellJob, indexes: list[int]) -> None:
        """Deletes the jobs of these ended items, and their pods.

        The garbage collector would delete the pods too, but at ten or so a second, so a quick group would fill a node.
        """
        namespace, name, uid = group.metadata.namespace, group.metadata.name, group.metadata.uid
        for index in indexes:
            await self._client.delete(JOBS, namespace, names.item_job_name(name, uid, index))
        selector = f"{names.GROUP_UID_LABEL}={uid},{names.ITEM_INDEX_LABEL} in ({','.join(map(str, indexes))})"
        for pod in await self._client.items(PODS, namespace, metadata_only=True, labelSelector=selector):
            await self._client.delete(PODS, *name_of(pod))


def _is_item_of(group: ShellJob, job: Json) -> bool:
    item = facts.item_reference(job)
    return item is not None and item.group_uid == group.metadata.uid
