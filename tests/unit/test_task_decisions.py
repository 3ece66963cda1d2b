"""What makes a task's revision, and when a task runs a revision, with a given clock."""

from dataclasses import replace

import pytest

from shelljob_operator.api import names
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.task import ShellTask
from shelljob_operator.core import revision
from shelljob_operator.core.parents.decision import ObservedJobs
from shelljob_operator.core.parents.task import decide
from shelljob_sidecar.protocol.verdict import Reason
from tests.support import conditions, manifest
from tests.unit.decisions import CREATED, stored

FROM_SQL = {"filesFrom": [{"configMapRef": {"name": "sql"}, "path": "sql"}]}
EVERYTHING = {
    "metadata": {"annotations": {"ticket": "42"}, "labels": {"team": "data"}},
    "spec": {
        "image": "app:1",
        "script": "migrate é",
        "args": ["up"],
        "files": {"lib.sh": "true"},
        "env": [{"name": "A", "value": "1"}],
        "envFrom": [{"secretRef": {"name": "db"}}],
        "workingDir": "/app",
        "pod": {
            "spec": {
                "initContainers": [{"name": "first", "image": "tools:1", "command": ["prepare"]}],
                "volumes": [
                    {"name": "a", "configMap": {"name": "settings"}},
                    {"name": "b", "projected": {"sources": [{"secret": {"name": "keys"}}]}},
                ],
            }
        },
        **FROM_SQL,
    },
}


class Task:
    """Plays the controller for one task. Its jobs run until the test ends them."""

    def __init__(self, annotations=None, job=None, **spec):
        template = {"spec": {"script": "v1", **(job or {})}}
        self.body = stored(
            manifest("task", {"annotations": annotations or {}}, "ShellTask", jobTemplate=template, **spec)
        )
        self.body["metadata"]["generation"] = 1
        self.now, self.config_maps = CREATED, {"sql": {"1.sql": "one"}}
        self.jobs, self.made, self.superseded = {}, [], []
        self.step()

    def step(self, seconds=0):
        """Advances the clock, and applies the task's decisions until no job is left to create."""
        self.now += seconds
        while True:
            task = ShellTask.load(self.body)
            template = revision.template_with_texts(task, self.body, self.config_maps)
            decision = decide(task, ObservedJobs(self.jobs), template, self.now)
            self.status, self.body["status"] = decision.status, decision.status.to_json()
            self.annotations = decision.annotations
            self.superseded += decision.supersede
            for name in decision.remove_finalizer:
                del self.jobs[name]
            for run in decision.create:
                self.made.append(template["spec"])
                self.jobs[run.name] = ShellJob.load(stored(manifest(run.name, **template["spec"])))
            if not decision.create:
                return self

    def edit(self, **job):
        """Sets these fields in the spec of the task's job template."""
        self.body["spec"]["jobTemplate"]["spec"] |= job
        self.body["metadata"]["generation"] += 1
        return self.step()

    def end(self, outcome=Reason.COMPLETED, begun=True):
        """Finishes every job of the task with this outcome."""
        for name, job in self.jobs.items():
            ended = {"outcome": outcome, "finish_time": self.now, "begun": begun}
            self.jobs[name] = replace(job, status=job.status.model_copy(update=ended))
        return self.step()

    def trigger(self):
        """Asks for a manual run, by a new value of the run-now annotation."""
        self.body["metadata"]["annotations"][names.RUN_NOW_ANNOTATION] = str(len(self.made))
        return self.step()

    def scripts(self):
        """Returns the script of each job that the task has made, in order."""
        return [spec["script"] for spec in self.made]

    def true_conditions(self):
        return {name for name, is_true in conditions(self.body["status"]).items() if is_true}


def revision_of(template, sql="one"):
    task = stored(manifest(kind="ShellTask", jobTemplate=template))
    return revision.of_template(revision.template_with_texts(ShellTask.load(task), task, {"sql": {"1.sql": sql}}))


def test_no_release_may_change_a_revision():
    assert revision_of(EVERYTHING) == "d4bfb9900b647b66"
    assert revision_of({"spec": {"command": ["migrate"]}}) == "a945342b2b3539b0"


@pytest.mark.parametrize(
    ("change", "is_work"),
    [
        ({"image": "app:2"}, True),
        ({"args": ["down"]}, True),
        ({"env": []}, True),
        ({"pod": {"spec": {**EVERYTHING["spec"]["pod"]["spec"], "volumes": []}}}, True),
        ({"pod": {"spec": {**EVERYTHING["spec"]["pod"]["spec"], "initContainers": []}}}, True),
        ({"pod": {**EVERYTHING["spec"]["pod"], "metadata": {"labels": {"chart": "2"}}}}, False),
        ({"resources": {"limits": {"memory": "1Gi"}}, "timeout": "1h", "graceTimeout": "30s"}, False),
        ({"filesFrom": [], "files": {"sql/1.sql": "one", "lib.sh": "true"}}, False),
    ],
)
def test_only_the_work_makes_a_revision(change, is_work):
    changed = EVERYTHING | {"spec": EVERYTHING["spec"] | change}
    assert (revision_of(changed) != revision_of(EVERYTHING)) is is_work


@pytest.mark.parametrize(("policy", "again"), [("OncePerRevision", []), ("OnEveryChange", ["v1"])])
def test_a_rollback(policy, again):
    task = Task(runPolicy=policy).end().edit(timeout="1h").edit(script="v2").end().edit(script="v1").end()
    assert (task.scripts(), task.true_conditions()) == (["v1", "v2", *again], {"Ready", "Finished"})


def test_a_new_revision_waits_for_a_run_that_has_started():
    task = Task().edit(script="v2")
    assert (task.scripts(), len(task.superseded), task.true_conditions()) == (["v1"], 1, {"Reconciling"})
    assert task.end().scripts() == ["v1", "v2"]


def test_a_revision_that_was_superseded_still_runs():
    task = Task().edit(script="v2").edit(script="v1").end(Reason.SUPERSEDED, begun=False)
    assert task.scripts() == ["v1", "v1"]


@pytest.mark.parametrize("outcome", [Reason.SCRIPT_FAILED, Reason.CANCELLED])
def test_a_failed_revision_runs_again_only_when_asked_or_changed(outcome):
    task = Task().end(outcome).edit(pod={"metadata": {"labels": {"a": "b"}}}).step(3600)
    assert (len(task.made), task.true_conditions()) == (1, {"Stalled", "Finished"})
    assert len(task.trigger().end(outcome).edit(timeout="2h").made) == 3


def test_config_maps_must_be_still_and_the_job_carries_their_texts():
    task = Task(job=FROM_SQL).step(4)
    task.config_maps["sql"]["2.sql"] = "two"
    assert (task.step().step(4).status.reason, task.made) == ("Settling", [])
    assert task.step(1).made == [{"script": "v1", "files": {"sql/1.sql": "one", "sql/2.sql": "two"}}]
    task.end().config_maps["sql"] = None
    assert (task.step().status.reason, task.true_conditions()) == ("ConfigMapMissing", {"Reconciling"})


@pytest.mark.parametrize(("outcome", "reason"), [(Reason.COMPLETED, "Succeeded"), (Reason.SCRIPT_FAILED, "Restored")])
def test_a_restored_copy_runs_nothing_until_its_revision_changes(outcome, reason):
    annotations = {name: value for name, value in Task().end(outcome).annotations.items() if value}
    copy = Task(annotations | {names.UID_ANNOTATION: "the original's", names.RUN_NOW_ANNOTATION: "old"})
    assert (copy.status.reason, copy.made) == (reason, [])
    assert copy.edit(script="v2").scripts() == ["v2"]


def test_a_suspended_task_runs_only_by_hand():
    task = Task(suspend=True)
    assert (task.status.reason, task.scripts(), len(task.trigger().made)) == ("Suspended", [], 1)


def test_outputs_outlive_a_config_map_that_is_made_anew():
    task = Task(job=FROM_SQL).step(revision.DEBOUNCE_SECONDS)
    next(iter(task.jobs.values())).status.outputs = {"version": "7"}
    kept, task.end().config_maps = task.config_maps, {"sql": None}
    task.step(1).config_maps = kept
    status = task.step(1).step(revision.DEBOUNCE_SECONDS).status
    assert (status.result, status.outputs, status.outputs_revision) == ("Succeeded", {"version": "7"}, status.revision)


def test_leaving_out_a_default_inside_a_list_is_no_change_that_could_mend_a_failure():
    bare, stored, changed = (
        revision.spec_hash_of({"spec": {"locks": [{"name": "db", **limit}]}})
        for limit in ({}, {"limit": 1}, {"limit": 2})
    )
    assert bare == stored != changed
