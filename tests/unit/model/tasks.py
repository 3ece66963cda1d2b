"""A task whose script is changed and rolled back, in its template or in a ConfigMap."""

from shelljob_operator.kube.resources import CONFIG_MAPS, TASKS
from tests.support import config_map, manifest
from tests.unit.model.jobs import job_spec
from tests.unit.model.parents import Parents, trigger_of
from tests.unit.model.promises import status
from tests.unit.model.search import event
from tests.unit.model.server import annotation, name, uid

_FROM_CONFIG_MAP = {"scriptFrom": {"configMapKeyRef": {"name": "code", "key": "run"}}}


def _any_succeeded(jobs):
    return any(status(job).get("phase") == "Succeeded" for job in jobs)


class Tasks(Parents):
    resource, mark = TASKS, "task"

    def create(self, policy="OncePerRevision", *, inline=True, **template):
        self.policy, self.inline, self.script = policy, inline, "a"
        self.server.create(CONFIG_MAPS, config_map("code", data={"run": self.script}))
        spec = {key: value for key, value in job_spec(**template).items() if key != "script"}
        spec |= {"script": self.script} if inline else _FROM_CONFIG_MAP
        limits = {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 1}
        self.add(TASKS, manifest("task", kind="ShellTask", runPolicy=policy, jobTemplate={"spec": spec}, **limits))

    def begin(self, chance):
        policy = chance.choice(["OncePerRevision", "OncePerRevision", "OnEveryChange"])
        template = chance.choice([{}, {"ttlAfterFinished": 0}, {"limit": 1}])
        self.create(policy, inline=chance.random() < 0.6, **template)

    def _tried(self):
        """The jobs that began, or failed to, in order. One that was called off before that counts for nothing."""
        begun = set(map(uid, self.runs))
        return [
            job
            for job in self.jobs_of("task")
            if uid(job) in begun or status(job).get("begun") or status(job).get("phase") == "Failed"
        ]

    def check_first_start(self, job):
        earlier = [one for one in self._tried() if uid(one) != uid(job)]
        same = [one for one in earlier if one["spec"]["script"] == job["spec"]["script"]]
        if trigger_of(job) != "Change" or not same:
            return
        last, is_latest = same[-1], same[-1] is earlier[-1]
        if not is_latest:
            is_asked_for = self.policy == "OnEveryChange" or not _any_succeeded(same)
        else:
            is_asked_for = not _any_succeeded([last]) and last["spec"].get("timeout") != job["spec"].get("timeout")
        assert is_asked_for, f"{name(job)} runs the revision of {name(last)} again, unasked"

    def end(self):
        if self.server.find(TASKS, "task")["spec"].get("suspend"):
            self.edit(TASKS, "task", suspend=False)
        self.heal(60)
        super().end()
        self.check_requests("task")
        tried, told = self._tried(), status(self.server.find(TASKS, "task"))
        current = [job for job in tried if job["spec"]["script"] == self.script]
        assert current, f"the current revision has never run: {told}"
        has_succeeded = _any_succeeded(current[-1:] if current[-1] is tried[-1] else current)
        if self.policy == "OnEveryChange" or not has_succeeded:
            assert current[-1] is tried[-1], f"the current revision has not run since it came back: {told}"
        assert told["result"] == ("Succeeded" if has_succeeded else "Failed"), f"a false result: {told}"
        assert told["revision"] == annotation(current[-1], "revision")

    def change(self, script):
        self.script = script
        if self.inline:
            self.edit(TASKS, "task", jobTemplate={"spec": {"script": script}})
        else:
            self.note(f"its ConfigMap gets {script}")
            self.server.patch(CONFIG_MAPS, "code", {"data": {"run": script}})

    @event(6)
    def its_script_changes(self, chance):
        self.change(chance.choice("abc"))

    @event(1)
    def its_timeout_changes(self, chance):
        self.edit(TASKS, "task", jobTemplate={"spec": {"timeout": chance.choice([5000, 6000])}})

    @event(2)
    def it_is_synced_with_a_new_label(self, chance):
        self.edit(TASKS, "task", jobTemplate={"metadata": {"labels": {"version": str(chance.randint(1, 99))}}})

    @event(1)
    def it_is_triggered(self, chance):
        self.ask_for_a_run("task")

    @event(1)
    def it_is_suspended_or_resumed(self, chance):
        self.edit(TASKS, "task", suspend=not self.server.find(TASKS, "task")["spec"].get("suspend"))
