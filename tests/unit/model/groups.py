"""Groups and their reruns, beside jobs that want the same lock."""

from shelljob_operator.api.metadata_values import Continuation
from shelljob_operator.kube.resources import JOBS, PODS
from tests.support import manifest
from tests.unit.model.jobs import any_retry
from tests.unit.model.locks import TakingTurns, locks
from tests.unit.model.promises import group_uid, is_finished, status
from tests.unit.model.search import event
from tests.unit.model.server import annotation, name, parcel_of, uid

_UNSEEN = {"report lost", "cut off", "late pod"}  # in a ledger: the operator cannot know all that the job's pods did


def any_for_each(chance):
    source = chance.choice([{"items": ["a", "b", "c"]}, {"count": chance.randint(1, 4)}, {"itemsScript": "list"}])
    return source | {"parallelism": chance.randint(1, 3)} | chance.choice([{}, {}, {"maxFailures": 1}])


def continuing(group):
    """The annotation that makes a new group the rerun of this one."""
    return {"shelljob.dev/continues": Continuation(name(group), uid(group)).text()}


def _index_of(item):
    return int(item["metadata"]["labels"]["shelljob.dev/item-index"])


class GroupPromises:
    """Judges each group by the ledgers of its items."""

    def __init__(self, story):
        self.nodes, self.jobs = story.nodes, story.promises.jobs
        self._started = {}  # by the group's UID and the index: the UID of the job that ran that item
        self._texts = {}  # by the UID of the group that got the list, and the index
        story.server.observers.append(self._on_change)
        self.nodes.observers.append(self._on_start)

    def items_of(self, group):
        return [job for job in self.jobs.values() if group_uid(job) == uid(group)]

    def _lineage(self, group):
        """The group, and the earlier groups whose list it has taken over."""
        earlier = self.jobs.get((annotation(group, "continues") or ",").split(",")[1])
        has_taken_list = earlier and "group" in status(earlier) and not status(group).get("attempt")
        is_afresh = annotation(group, "task") and "earlierIndexes" not in status(group).get("group", {})
        return [group, *self._lineage(earlier)] if has_taken_list and not is_afresh else [group]

    def _known_successes(self, groups):
        items = (item for group in groups for item in self.items_of(group))
        return {_index_of(item) for item in items if status(item).get("phase") == "Succeeded"}

    def _on_start(self, pod):
        item = self.jobs[self.nodes.job_of[uid(pod)]]
        if not group_uid(item) or "script" not in parcel_of(pod)[1] or "late pod" in self.nodes.ledgers[uid(item)]:
            return
        group, index = self.jobs[group_uid(item)], _index_of(item)
        lineage = self._lineage(group)
        assert self._started.setdefault((uid(group), index), uid(item)) == uid(item), f"{name(item)} runs twice unasked"
        assert index not in self._known_successes(lineage[1:]), f"{name(item)} runs twice unasked, in a rerun"
        assert not is_finished(group), f"{name(item)} starts after its group's result"
        text = parcel_of(pod)[0].variables["SHELLJOB_ITEM"]
        assert self._texts.setdefault((uid(lineage[-1]), index), text) == text, f"{name(item)} has another list"
        unfinished = [one for one in self.items_of(group) if "start" in self._ledger(one) and not is_finished(one)]
        at_once = {uid(item), *map(uid, unfinished)}
        assert len(at_once) <= group["spec"]["forEach"].get("parallelism", 1), f"{name(group)} runs too many at once"

    def _ledger(self, job):
        return self.nodes.ledgers[uid(job)]

    def _on_change(self, change):
        group = change.body
        if change.resource != JOBS or "forEach" not in group["spec"] or not is_finished(group):
            return
        if not is_finished(change.old):
            self._check_the_result(group)

    def _check_the_result(self, group):
        items, progress = self.items_of(group), status(group).get("group", {})
        for item in items:
            is_alive = uid(item) in map(self.nodes.job_of.get, self.nodes.alive)
            is_over = not is_alive and (is_finished(item) or "start" not in self._ledger(item))
            assert is_over or _UNSEEN & set(self._ledger(item)), f"{name(group)} ends before {name(item)}"
        lineage, indexes = self._lineage(group), set(range(progress.get("total", 0)))
        succeeded = self._known_successes(lineage)
        if status(group)["reason"] == "Completed":
            assert indexes, f"{name(group)} succeeds with no list"
            assert succeeded == indexes, f"{name(group)} succeeds, and has left out {indexes - succeeded}"
        elif status(group)["reason"] == "ItemsFailed":
            assert succeeded != indexes, f"{name(group)} fails, though each item has succeeded"
            left_out = indexes - succeeded - set(map(_index_of, items))
            assert not left_out or "maxFailures" in group["spec"]["forEach"], f"{name(group)} has left out {left_out}"
        assert not progress or progress["succeeded"] == len(succeeded), f"{name(group)} has miscounted"


class Groups(TakingTurns):
    def __init__(self):
        super().__init__()
        self.group_promises = GroupPromises(self)
        self._rerun = set()  # the UIDs of the groups that have been rerun

    def begin(self, chance):
        for _ in range(2):
            self.a_job_is_submitted(chance)

    def _submitted(self):
        return sum(not group_uid(job) for job in self.promises.jobs.values())

    @event(3)
    def a_job_is_submitted(self, chance):
        spec = any_retry(chance) | {"locks": chance.choice([[], locks(db=1), locks(db=1)])}
        spec |= chance.choice([{}, {}, {}, {"ttlAfterFinished": 0}, {"totalTimeout": 100}])
        if not self._submitted() or chance.random() < 0.6:
            spec["forEach"] = any_for_each(chance)
        if self._submitted() < 4:
            self.submit(f"job-{self._submitted()}", **spec)

    @event(3)
    def a_group_is_rerun(self, chance):
        for group in self.server.all(JOBS):
            if "forEach" in group["spec"] and is_finished(group) and uid(group) not in self._rerun:
                self._rerun.add(uid(group))
                spec = group["spec"] | {"cancel": False, "suspend": False}
                self.add(JOBS, manifest(f"{name(group)}r", {"annotations": continuing(group)}, **spec))
                return

    @event(5)
    def a_finished_item_is_deleted(self, chance):
        if items := [job for job in self.server.all(JOBS) if group_uid(job) and is_finished(job)]:
            self.delete(JOBS, name(chance.choice(items)))

    @event(1)
    def a_dead_holder_is_unlocked(self, chance):
        if lost := [pod for pod in self.server.all(PODS) if uid(pod) in self.nodes.cut_off]:
            job = self.promises.holder_of(self.nodes.job_of[uid(chance.choice(lost))])
            if self.server.find(JOBS, name(job)):
                self.unlock(job)
