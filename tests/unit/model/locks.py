"""Several jobs that take turns, by locks, `after` and blackouts."""

from shelljob_operator.kube.resources import JOBS, PODS
from tests.unit.model.jobs import Jobs, any_retry
from tests.unit.model.promises import is_finished, status
from tests.unit.model.search import event
from tests.unit.model.server import annotation, is_deleted, name, parcel_of, uid

_BLACKOUT = {"schedule": "1-59/3 * * * *", "duration": "60s"}
_CLAIMS = ({"a": 1}, {"a": 1}, {"a": 2}, {"a": 2}, {"a": 3}, {"b": 1}, {"a": 1, "b": 1}, {"b": 2, "a": 2}, {})


def limits_of(job):
    return {lock["name"]: lock.get("limit", 1) for lock in job["spec"].get("locks", [])}


def locks(**limits):
    return [{"name": name, "limit": limit} for name, limit in limits.items()]


def check_limits(jobs, what):
    for lock in {lock for job in jobs for lock in limits_of(job)}:
        limits = {name(job): limits_of(job)[lock] for job in jobs if lock in limits_of(job)}
        assert len(limits) <= min(limits.values()), f"too many {what} {lock}: {limits}"


class LockPromises:
    def __init__(self, story):
        self.server, self.nodes, self.jobs = story.server, story.nodes, story.promises.jobs
        self._holder_of = story.promises.holder_of
        self._begun = set()
        # By UID, the versions at which each job was last stored outside the line, and first stored in it.
        self._outside, self._in_line = {}, {}
        self.server.observers.append(self._on_change)
        self.nodes.observers.append(self._on_start)

    def _on_change(self, change):
        if change.resource != JOBS:
            return
        old, job, version = change.old or {}, change.body, len(self.server.history)
        if status(job).get("locks") and not status(old).get("locks"):
            check_limits([one for one in self.server.all(JOBS) if status(one).get("locks")], "hold")
            self._check_nobody_is_overtaken(job)
        if "inLineSince" not in status(job):
            self._in_line.pop(uid(job), None)
            if not old or status(old) != status(job) or old["spec"] != job["spec"]:
                self._outside[uid(job)] = version
        else:
            self._in_line.setdefault(uid(job), version)

    def _check_nobody_is_overtaken(self, job):
        for other in self.server.all(JOBS):
            was_ahead = self._in_line.get(uid(other), float("inf")) < self._outside[uid(job)]
            has_left = other["spec"].get("suspend") or other["spec"].get("cancel") or is_deleted(other)
            if was_ahead and not has_left and "ownerReferences" not in job["metadata"]:
                assert limits_of(other).keys().isdisjoint(limits_of(job)), f"{name(job)} overtakes {name(other)}"

    def _on_start(self, pod):
        """A job is under its locks from its first process until its result, and while any process of its lives."""
        job = self._holder_of(self.nodes.job_of[uid(pod)])
        assert status(job).get("locks") or not limits_of(job), f"{name(job)} runs with no stored grant"
        self._begun.add(uid(job))
        alive = {uid(self._holder_of(self.nodes.job_of[key])) for key in (*self.nodes.alive, *self.nodes.lingering)}
        unfinished = {uid(one) for one in self.server.all(JOBS) if not is_finished(one)}
        under_way = {key for key in self._begun & unfinished if not self._unseen(key)}
        check_limits([self.jobs[key] for key in alive | under_way | {uid(job)}], "run under")

    def _unseen(self, key):
        return "late pod" in self.nodes.ledgers[key] and not status(self.jobs[key]).get("locks")

    def check_at_rest(self):
        assert not [name(job) for job in self.jobs.values() if status(job).get("locks")], "a lock is never freed"


class TakingTurns(Jobs):
    def __init__(self):
        super().__init__()
        self.lock_promises = LockPromises(self)
        self.nodes.observers.append(self._check_the_gate)

    def _named(self, wanted):
        return next(job for job in self.promises.jobs.values() if name(job) == wanted)

    def _check_the_gate(self, pod):
        job = self.promises.jobs[self.nodes.job_of[uid(pod)]]
        for dependency in job["spec"].get("after", []):
            other = self._named(dependency["jobName"])
            result = status(other)["phase"] if is_finished(other) else "Cancelled" if is_deleted(other) else None
            assert result, f"{name(job)} starts before {name(other)} has ended"
            assert dependency["result"] in ("Any", result), f"{name(job)} starts though {name(other)} is {result}"
        if job["spec"].get("blackouts") and "script" in parcel_of(pod)[1] and not status(job).get("begun"):
            assert self.server.now // 60 % 3 != 1 or '"cause"' in annotation(pod, "control"), "a start in a blackout"

    def begin(self, chance):
        for _ in range(3):
            self.a_job_is_submitted(chance)

    def end(self):
        self.resume_all()
        self.heal(200)
        for job in self.server.all(JOBS):
            for dependency in job["spec"].get("after", []):
                # It had gone before the operator saw the waiter, which takes it for one that is yet to come.
                if not (self.server.find(JOBS, dependency["jobName"]) or status(job).get("after") or is_finished(job)):
                    self.edit(JOBS, name(job), cancel=True)
        super().end()
        self.lock_promises.check_at_rest()
        for job in self.promises.jobs.values():
            if status(job).get("reason") == "DependencyNotMet":
                [dependency] = job["spec"]["after"]
                other = self._named(dependency["jobName"])
                was_met = is_finished(other) and dependency["result"] in ("Any", status(other)["phase"])
                assert not was_met or name(other) in self.deleted_by_hand, f"{name(job)} missed a result"

    @event(6)
    def a_job_is_submitted(self, chance):
        spec = any_retry(chance) | {"locks": locks(**chance.choice(_CLAIMS))}
        if chance.random() < 0.2 and (other := self.some(chance, JOBS)):
            spec["after"] = [{"jobName": name(other), "result": chance.choice(["Succeeded", "Failed", "Any"])}]
        spec |= chance.choice([{}, {}, {}, {"ttlAfterFinished": 0}, {"totalTimeout": 100}, {"blackouts": [_BLACKOUT]}])
        if len(self.promises.jobs) < 8:
            self.submit(f"{chance.choice('pqr')}{len(self.promises.jobs)}", **spec)

    @event(1)
    def a_dead_holder_is_unlocked(self, chance):
        if lost := [pod for pod in self.server.all(PODS) if uid(pod) in self.nodes.cut_off]:
            job = self.promises.jobs[self.nodes.job_of[uid(chance.choice(lost))]]
            if self.server.find(JOBS, name(job)):
                self.unlock(job)

    def unlock(self, job):
        """A person who has made sure that its node is off."""
        for pod in self.server.all(PODS):
            owner = self.nodes.job_of[uid(pod)]
            if uid(job) in (owner, uid(self.promises.holder_of(owner))) and uid(pod) in self.nodes.cut_off:
                self.nodes.switch_off(pod)
        self.edit(JOBS, name(job), cancel=True)
        self.annotate(JOBS, name(job), "unlock", uid(job))
