"""What must hold of every job, whatever made it. Each is checked at the write or the start that could break it."""

from collections import Counter

from shelljob_operator.kube.resources import JOBS, PODS
from tests.unit.model.server import is_deleted, name, parcel_of, uid


def status(job):
    return job.get("status", {})


def is_finished(job):
    return "finishTime" in status(job)


def group_uid(job):
    """The UID of an item's group, or None for any other job."""
    return job["metadata"].get("labels", {}).get("shelljob.dev/group-uid")


class JobPromises:
    def __init__(self, world):
        self.server, self.nodes = world.server, world.nodes
        self.jobs = {}  # by UID, the last version of each job that there has been
        self._ran = set()
        self.server.observers.append(self._on_change)
        self.nodes.observers.append(self._on_start)

    def _on_change(self, change):
        if change.resource != JOBS:
            return
        job = self.jobs[uid(change.body)] = change.body
        if change.old and is_finished(change.old):
            assert _result(job) == _result(change.old), f"the result of {name(job)} changed"
        elif is_finished(job) and "forEach" not in job["spec"]:  # a group is judged by its items
            ledger = self.nodes.ledgers[uid(job)]
            if status(job)["reason"] == "Skipped" and "start" not in ledger:
                assert any(one.get("skipped") for one in status(job)["after"]), f"{name(job)}: a false result"
            elif {"report lost", "cut off", "late pod"}.isdisjoint(ledger):
                assert ("succeeded" in ledger) == (status(job)["phase"] == "Succeeded"), f"{name(job)}: a false result"
            elif status(job)["phase"] == "Succeeded":
                assert "succeeded" in ledger, f"{name(job)}: a false result"

    def holder_of(self, job_uid):
        """The job that holds the locks under which this one runs: its group, or else itself."""
        return self.jobs[group_uid(self.jobs[job_uid]) or job_uid]

    def _on_start(self, pod):
        job = self.jobs[self.nodes.job_of[uid(pod)]]
        if "late pod" in self.nodes.ledgers[uid(job)]:
            return
        assert name(pod) not in self._ran, f"{name(pod)} runs twice"
        self._ran.add(name(pod))
        assert uid(job) not in map(self.nodes.job_of.get, self.nodes.alive), f"two pods of {name(job)} overlap"
        if "script" not in parcel_of(pod)[1]:
            return
        assert not is_finished(job), f"{name(job)} starts after its result"
        before, retry = Counter(self.nodes.ledgers[uid(job)]), job["spec"].get("retry", {})
        if "forEach" in job["spec"]:  # a listing that has succeeded counts as failed if its log could not be read
            assert "group" not in status(job), f"{name(job)} lists again"
            before["failed"] += before.pop("succeeded", 0)
        if not before["report lost"]:
            assert before.keys().isdisjoint({"succeeded", "hook", "Cancelled"}), f"{name(job)} starts after its end"
        # A pod that is deleted before the operator has read of its supervisor's death passes for reclaimed.
        counted = before["failed"] + max(0, before["killed"] + before["Reclaimed"] - retry.get("reclaims", 0))
        assert counted <= retry.get("limit", 0), f"{name(job)} starts beyond its retry policy"

    def check_at_rest(self):
        """All that was owed has happened."""
        for job in self.jobs.values():
            ledger = self.nodes.ledgers[uid(job)]
            if "start" in ledger and "late pod" not in ledger and not status(job).get("orphaned"):
                assert is_finished(job), f"{name(job)} has run, and has no result"
                if job["spec"].get("hooks", {}).get("configMap") and "forEach" not in job["spec"]:
                    _check_end_hook(job, ledger)
        for job in self.server.all(JOBS):
            assert is_finished(job), f"{name(job)} is stuck: {status(job)}"
        for body in self.server.all(JOBS) + self.server.all(PODS):
            assert not body["metadata"].get("finalizers"), f"{name(body)} is still held"
            assert not is_deleted(body), f"{name(body)} never goes"


def _result(job):
    return [status(job).get(field) for field in ("phase", "reason", "exitCode", "finishTime")]


def _check_end_hook(job, ledger):
    hook = status(job)["hooks"]["endOfRun"]
    if "report lost" not in ledger:
        assert ledger.count("hook") <= 1, f"the end hook of {name(job)} ran twice"
    if "hook" in ledger:
        return
    # The causes that the manual allows. In the model only a clock that jumps can keep a pod from starting.
    excused = hook.get("tries", 0) >= 2 or "cut off" in ledger or "kept waiting" in ledger
    assert hook["result"] == "NotRun", f"the end hook of {name(job)} is lost"
    assert excused, f"the end hook of {name(job)} was given up for no cause: {hook}"
