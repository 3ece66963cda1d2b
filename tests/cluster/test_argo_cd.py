"""Real Argo CD syncs each recipe of the manual, by client-side and by server-side apply."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from shelljob_operator.kube.resources import JOBS, SCHEDULES, TASKS
from tests.cluster import argo_cd, recipes
from tests.cluster.harness import BLOCK, api
from tests.cluster.recipes import BROKEN, FIRST, MENDED, SECOND
from tests.support import manifest, until

pytestmark = pytest.mark.neighbours


@pytest.fixture(scope="module")
def home():
    with argo_cd.running() as home:
        yield home


@pytest.fixture
def with_each_kind_of_apply(home, make_namespace):
    """Runs a story for two applications at once, as a story spends most of its time waiting."""
    apps = [argo_cd.Application(home, make_namespace(), *options) for options in ([], ["ServerSideApply=true"])]
    with ThreadPoolExecutor() as pool:
        yield lambda story: list(pool.map(story, apps))
    for app in apps:
        app.remove()


def write(app, *objects):
    (app.folder / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))


@pytest.mark.parametrize("recipe", [recipes.helm_task, recipes.helm_hook, recipes.kustomize])
def test_a_migration_is_installed_changed_broken_mended_and_rolled_back(with_each_kind_of_apply, recipe):
    def story(app):
        def deploy(sql, version):
            recipe(app.folder, app.ns, sql, version)
            ending = app.sync()
            if ending == "Succeeded":
                app.await_state("Synced", "Healthy")
            return ending, recipes.is_deployed(app.ns, version), app.ns.ledger("migrations")

        assert deploy(FIRST, "1") == ("Succeeded", True, [FIRST])
        assert deploy(SECOND, "2") == ("Succeeded", True, [FIRST, SECOND])
        assert deploy(BROKEN, "3") == ("Failed", False, [FIRST, SECOND, BROKEN])
        assert deploy(MENDED, "4") == ("Succeeded", True, [FIRST, SECOND, BROKEN, MENDED])
        assert deploy(FIRST, "1") == ("Succeeded", True, [FIRST, SECOND, BROKEN, MENDED])

    with_each_kind_of_apply(story)


def test_pruning_stops_running_jobs_gracefully(with_each_kind_of_apply):
    def story(app):
        ns, script = app.ns, f"trap 'sleep 1; echo trap >> /shared/ledger' EXIT; {BLOCK}"
        hooks, job = ns.objects(script)
        for kind, spec in (("ShellJob", job["spec"]), ("ShellTask", {"jobTemplate": {"spec": job["spec"]}})):
            write(app, hooks, manifest(kind=kind, **spec))
            assert app.sync() == "Succeeded"
            ns.ready()
            write(app, hooks)
            app.push()
            until(lambda: not ns.items(JOBS) and not ns.items(TASKS), 90, app.status)
        assert [line.split()[:2] for line in ns.ledger()] == [["trap"], ["end", "1"]] * 2

    with_each_kind_of_apply(story)


def test_a_job_that_is_a_hook_runs_at_each_sync_and_can_fail_it(with_each_kind_of_apply):
    def story(app):
        def sync(number, exit_code):
            hook = manifest(**app.ns.spec(f"echo {number} >> /shared/ledger; exit {exit_code}"))
            hook["metadata"] = {"generateName": "hook-", "annotations": {"argocd.argoproj.io/hook": "PreSync"}}
            data = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": {"n": number}}
            write(app, hook, data)
            return app.sync(), app.ns.kubectl("get", "configmap/app", "-o", "jsonpath={.data.n}").stdout

        assert [sync("1", 0), sync("2", 0), sync("3", 1)] == [("Succeeded", "1"), ("Succeeded", "2"), ("Failed", "2")]
        assert app.ns.ledger() == ["1", "2", "3"]

    with_each_kind_of_apply(story)


def entries_with_defaults(**given):
    return {
        "locks": [{"name": "database", **given.get("lock", {})}],
        "after": [{"jobName": "first", **given.get("after", {})}],
        "blackouts": [{"schedule": "0 0 29 2 *", "duration": "1m", **given.get("blackout", {})}],
    }


def each_kind_with(entries):
    spec = {"script": "true", **entries}
    return (
        manifest("first", script="true"),
        manifest("job", **spec),
        manifest("task", kind="ShellTask", jobTemplate={"spec": spec}),
        manifest("schedule", kind="ShellCronJob", schedule="0 0 1 1 *", jobTemplate={"spec": spec}),
    )


@pytest.mark.parametrize("stored_with_defaults", [False, True])
def test_defaults_inside_lists_and_a_disabled_schedule_are_no_drift(with_each_kind_of_apply, stored_with_defaults):
    """Version 0.2 had the API server write these defaults into each object that it stored."""

    def story(app):
        if stored_with_defaults:
            stored = entries_with_defaults(
                lock={"limit": 1}, after={"result": "Succeeded"}, blackout={"timeZone": "UTC"}
            )
            write(app, *each_kind_with(stored))
            assert app.sync() == "Succeeded"
            app.await_state("Synced", "Healthy")
        write(app, *each_kind_with(entries_with_defaults()))
        commit = app.push()
        until(lambda: app.status().get("sync", {}).get("revision") == commit, 60, app.status)
        app.await_state("Synced", "Healthy")

        app.ns.shelljob("disable", "schedule")
        commit = app.push()
        until(lambda: app.status()["sync"]["revision"] == commit, 60, app.status)
        app.await_state("Synced", "Healthy")
        assert app.ns.status("schedule", SCHEDULES)["reason"] == "Disabled"
        assert api("GET", TASKS.path(app.ns.name, "task"))["status"]["runs"] == 1

    with_each_kind_of_apply(story)
