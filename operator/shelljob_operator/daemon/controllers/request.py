"""The controller of ShellRequests: answers each request once, and deletes it a day later if its name was generated.

Requests are not cached, and the work queue has two entries for each namespace however many requests it holds. One
answers them in order. The other sweeps those that have been answered, which a label takes out of the watch.
"""

from dataclasses import dataclass, field
from typing import ClassVar

from ...api import facts, names, request
from ...api.kind import Kind
from ...api.values import DAY, Json
from ...core.parents.requests import status_of
from ...kube.resources import REQUESTS, SCHEDULES
from ..runtime.cache import name_of
from ..runtime.queue import Key
from .context import Context
from .request_answers import RequestAnswers

_ANSWER, _SWEEP = "/answer", "/sweep"  # the names of a namespace's two entries on the work queue
_MOST_REMEMBERED = 100  # names of unanswered requests in one namespace; a list finds the rest once these are done
_MOST_DELETED = 200  # in one reconcile
_SWEEP_SECONDS = 300


@dataclass
class _Backlog:
    """The requests of one namespace that may lack an answer."""

    names: dict[str, None] = field(default_factory=dict)  # in the order of their arrival
    has_more: bool = False


class RequestController:
    """Answers ShellRequests, one at a time in each namespace, so that two cannot both take a schedule's last place."""

    kind: ClassVar[Kind] = request.KIND

    def __init__(self, context: Context) -> None:
        self._context = context
        self._client = context.client
        self._answers = RequestAnswers(context)
        self._backlogs: dict[str, _Backlog] = {}  # by namespace
        self._swept: set[str] = set()  # the namespaces whose next sweep is planned
        schedules = context.cache.store(SCHEDULES)
        self._self_service = schedules.index(lambda body: [_SWEEP] if body.get("spec", {}).get("selfService") else [])
        schedules.listen(self._on_schedule)
        context.informer.watch_metadata(REQUESTS, f"!{names.ANSWERED_LABEL}", self._remember)
        context.metrics.register_backlog(lambda: sum(len(backlog.names) for backlog in self._backlogs.values()))

    def _on_schedule(self, old: Json | None, new: Json | None) -> None:
        """Plans a sweep of a namespace that takes requests, as an earlier leader may have answered some there."""
        for namespace, _ in self._self_service.keys_of(new):
            self._plan_sweep(namespace)

    def _plan_sweep(self, namespace: str) -> None:
        if namespace not in self._swept:
            self._swept.add(namespace)
            self._context.queue.add(Key(REQUESTS.kind, namespace, _SWEEP))

    def _remember(self, body: Json) -> None:
        """Notes the name of a request that may lack an answer, or that there are too many names, and queues them."""
        namespace, name = name_of(body)
        backlog = self._backlogs.setdefault(namespace, _Backlog())
        if len(backlog.names) < _MOST_REMEMBERED:
            backlog.names[name] = None
        else:
            backlog.has_more = True
        self._context.queue.add(Key(REQUESTS.kind, namespace, _ANSWER))

    async def reconcile(self, namespace: str, name: str, after_failure: bool) -> float | None:
        """Answers or sweeps the requests of a namespace, and returns the time at which to go on, or None."""
        return await (self._sweep(namespace) if name == _SWEEP else self._answer_backlog(namespace))

    async def _answer_backlog(self, namespace: str) -> float | None:
        """Answers the requests whose names are known, and then lists more if some did not fit."""
        if not (backlog := self._backlogs.get(namespace)):
            return None
        for name in list(backlog.names):
            del backlog.names[name]  # first, so that a new request of this name is not forgotten with it
            try:
                await self._carry_out(namespace, name)
            except BaseException:  # a timeout's cancellation too
                backlog.names[name] = None  # at the back, so that one request cannot hold up the others
                raise
        if backlog.has_more and not backlog.names:
            selector = f"!{names.ANSWERED_LABEL}"
            async for page in self._client.pages(REQUESTS, namespace, metadata_only=True, labelSelector=selector):
                # A backlog that has filled up during the list may have lost a name that the list lacks.
                backlog.has_more = "continue" in page.get("metadata", {}) or len(backlog.names) >= _MOST_REMEMBERED
                for body in page["items"]:
                    self._remember(body)
                if page["items"]:
                    break
        if backlog.names or backlog.has_more:
            return self._context.clock()
        del self._backlogs[namespace]
        return None

    async def _carry_out(self, namespace: str, name: str) -> None:
        """Takes a request through the steps that it still lacks: the stamp, the answer, and the label."""
        if not (body := await self._client.get(REQUESTS, namespace, name)):
            return
        uid = body["metadata"]["uid"]
        if names.UID_ANNOTATION not in body["metadata"].get("annotations", {}):
            # This comes before the job, so that a backup which may have seen the run is known for a copy.
            body = await self._patch_metadata(body, annotations={names.UID_ANNOTATION: uid})
        if "reason" not in body.get("status", {}):
            status = status_of(await self._answers.answer(body), body["metadata"]["generation"], self._context.clock())
            body = await self._client.put_status(REQUESTS, body, status.to_json())
        if "job" in body["status"]:  # the schedule has been waiting for this status to name the job
            self._context.queue.add(Key(SCHEDULES.kind, namespace, body["spec"]["cronJobName"]))
        if not facts.is_answered(body):
            expiry = f".{int(self._context.clock()) + DAY}" if "generateName" in body["metadata"] else ""
            await self._patch_metadata(body, labels={names.ANSWERED_LABEL: uid + expiry})
        self._plan_sweep(namespace)

    async def _patch_metadata(self, body: Json, **parts: Json) -> Json:
        return await self._client.patch(REQUESTS, body, {"metadata": {"uid": body["metadata"]["uid"], **parts}})

    async def _sweep(self, namespace: str) -> float | None:
        """Deletes a namespace's expired requests, and queues the restored copies, which come with the label."""
        now, deleted, has_temporary = self._context.clock(), 0, False
        self._swept.discard(namespace)  # so that a request which is answered during this list plans another sweep
        pages = self._client.pages(REQUESTS, namespace, metadata_only=True, labelSelector=names.ANSWERED_LABEL)
        async for page in pages:
            for body in page["items"]:
                metadata = body["metadata"]
                if not facts.is_answered(body):
                    self._remember(body)
                elif not (expiry := facts.request_expiry(body)) or "deletionTimestamp" in metadata:
                    continue
                elif now < expiry:
                    has_temporary = True
                else:
                    await self._client.delete(REQUESTS, *name_of(body), uid=metadata["uid"])
                    deleted += 1
                    if deleted == _MOST_DELETED:
                        return now
        if not (has_temporary or self._self_service.has(namespace, _SWEEP)):
            return None
        self._swept.add(namespace)
        return now + _SWEEP_SECONDS
