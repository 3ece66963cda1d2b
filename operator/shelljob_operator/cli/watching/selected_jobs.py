"""Watches the jobs that match a label selector, for `wait -l` and `rerun -l`."""

from ...api import facts, names
from ...api.values import Json
from ...kube.resources import JOBS
from ...views.groups import covered_item_uids
from ...views.jobs import lineage
from ...views.watch import Watch
from ..output.terminal import CommandError
from ..session import Session, report_disconnect

DELETED = "Deleted"  # in place of the phase, for a job that was deleted before its result was seen
# What the summary of a job keeps.
_KEPT_METADATA = ("name", "namespace", "uid", "creationTimestamp", "labels")
_KEPT_ANNOTATIONS = (names.RERUN_OF_ANNOTATION, names.SCHEDULED_TIME_ANNOTATION, names.GROUP_ANNOTATION)
_KEPT_STATUS = ("phase", "reason", "message", "exitCode", "finishTime")


class SelectedJobs(Watch):
    """A watch on the jobs that match a label selector, in which a job's latest rerun takes that job's place.

    A group stands for its items. Only a summary of each job is kept in memory, unless `keep_whole` is set.
    """

    def __init__(self, session: Session, selector: str, *, keep_whole: bool = False) -> None:
        super().__init__(session.client, session.namespace, JOBS, None, report_disconnect, labelSelector=selector)
        self.latest: dict[str, Json] = {}  # each job or its latest rerun, by the UID of the original job
        self.unfinished: dict[str, None] = {}  # an ordered set of the keys whose jobs have no result, oldest first
        self._keep_whole = keep_whole
        self._admits_new_jobs = True

    async def read(self) -> None:
        """Lists the matching jobs, and raises CommandError if there are none.

        From then on a newly created job is ignored, unless it is a rerun of a listed job.
        """
        self._version = await self._list_again()
        self._admits_new_jobs = False
        if not self.latest:
            selector = self._selectors["labelSelector"]
            raise CommandError(f"no ShellJob in namespace {self._namespace} matches {selector}")

    def _record(self, body: Json, *, deleted: bool) -> None:
        """Stores a new version of a job, unless a later rerun is known, or the job is new since `read`.

        A debug job is left out, although it has its original's labels.
        """
        if facts.is_debug(body):
            return
        original_uid = lineage(body).original_uid
        known = self.latest.get(original_uid)
        if known and _recency(body) < _recency(known):
            return
        if not known and not self._admits_new_jobs:
            return
        self.latest[original_uid] = ({"status": {}} | body) if self._keep_whole else _summary(body)
        if facts.is_finished(body):
            self.unfinished.pop(original_uid, None)
        elif deleted:
            self._mark_deleted(original_uid)
        else:
            self.unfinished[original_uid] = None

    def _mark_deleted(self, original_uid: str) -> None:
        """Gives a job that vanished without a result the phase DELETED, and stops counting it as unfinished."""
        message = "it was deleted before its result could be read"
        self.latest[original_uid]["status"] = {"phase": DELETED, "message": message}
        self.unfinished.pop(original_uid, None)

    async def _list_again(self) -> str:
        """Lists and records the jobs, and returns the list's resource version.

        An unfinished job that is missing from the list is marked as deleted.
        """
        # The unfinished jobs that the list has not shown so far: each job's own UID, and its key in `latest`.
        unlisted = {self.latest[original_uid]["metadata"]["uid"]: original_uid for original_uid in self.unfinished}
        listed = []
        async for page in self._client.pages(JOBS, self._namespace, **self._selectors):
            for job in page["items"]:
                unlisted.pop(job["metadata"]["uid"], None)
                self._record(job, deleted=False)
                listed.append(_summary(job))
        for uid in covered_item_uids(listed):  # only now, as an item may be listed before its group
            self.latest.pop(uid, None)
            self.unfinished.pop(uid, None)
        for uid, original_uid in unlisted.items():
            if self.latest[original_uid]["metadata"]["uid"] == uid:  # no rerun has taken its place
                self._mark_deleted(original_uid)
        return str(page["metadata"]["resourceVersion"])


def _recency(job: Json) -> tuple[str, int]:
    """Returns a sort key by which a later rerun of a job is greater than an earlier one."""
    return job["metadata"]["creationTimestamp"], lineage(job).rerun_number


def _summary(job: Json) -> Json:
    """Returns a job with only its identity and result, so that ten thousand scripts need not be kept in memory."""
    metadata, status = job["metadata"], job.get("status", {})
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key in _KEPT_ANNOTATIONS}
    return {
        "kind": JOBS.kind,
        "metadata": {key: metadata[key] for key in _KEPT_METADATA if key in metadata} | {"annotations": annotations},
        "status": {key: status[key] for key in _KEPT_STATUS if key in status},
    }
