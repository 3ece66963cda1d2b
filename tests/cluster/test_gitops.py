"""A migration that is deployed by real Helm, in versions 3 and 4, and by Kustomize."""

import json
import shutil

import pytest

from shelljob_operator.kube.resources import JOBS
from tests.cluster import neighbours, recipes
from tests.cluster.harness import command, operator_image
from tests.cluster.recipes import BROKEN, FIRST, SECOND
from tests.support import ROOT, manifest, until

HELM_3 = pytest.param(3, marks=pytest.mark.neighbours)


class Release:
    """A copy of the chart, to edit and to deploy."""

    def __init__(self, ns, folder, helm_version=4):
        self.ns, self.chart = ns, shutil.copytree(ROOT / "tests/cluster/app-chart", folder / "app")
        self._helm = neighbours.helm(helm_version)

    def helm(self, *words, **options):
        return command(self._helm, "-n", self.ns.name, *words, **options)

    def values(self, *more):
        return ",".join((f"shared={self.ns.shared}", *more))

    def write(self, sql):
        (self.chart / "sql/001.sql").write_text(f"{sql}\n")

    def deploy(self, *values, **options):
        words = ("upgrade", "--install", "app", self.chart, "--wait", "--timeout=90s", "--set", self.values(*values))
        return self.helm(*words, **options)


def test_helm_runs_a_migration_once_for_each_change(ns, tmp_path):
    release = Release(ns, tmp_path)
    release.deploy()
    assert ns.ledger("migrations") == [FIRST]
    release.deploy()
    release.deploy("version=2")
    assert (ns.ledger("migrations"), len(ns.items(JOBS))) == ([FIRST], 1)

    release.write(SECOND)
    release.deploy("version=2")
    assert ns.ledger("migrations") == [FIRST, SECOND]
    release.helm("rollback", "app", "1", "--wait")
    assert (ns.ledger("migrations"), len(ns.items(JOBS))) == ([FIRST, SECOND], 2)

    release.write(BROKEN)
    failed = release.deploy(check=False)
    assert (failed.returncode, ns.ledger("migrations")) == (1, [FIRST, SECOND, BROKEN])
    assert "ShellTask" in failed.stderr
    assert "Failed" in failed.stderr


@pytest.mark.neighbours
def test_after_helm_3_the_command_line_waits_for_the_migration(ns, tmp_path):
    release = Release(ns, tmp_path, helm_version=3)

    def deploy(sql):
        release.write(sql)
        release.deploy()
        return ns.shelljob("wait", "task/migrate", "--timeout=90s", check=False).returncode, ns.ledger("migrations")

    assert deploy(FIRST) == deploy(FIRST) == (0, [FIRST])
    assert deploy(BROKEN) == (1, [FIRST, BROKEN])
    assert deploy(FIRST) == (0, [FIRST, BROKEN])


@pytest.mark.parametrize("helm_version", [HELM_3, 4])
def test_the_manuals_hook_ends_before_the_new_pods_start(ns, tmp_path, helm_version):
    release = Release(ns, tmp_path, helm_version)

    def deploy(sql, version):
        recipes.helm_hook(release.chart, ns, sql, version)
        return release.deploy(check=False).returncode, ns.ledger("migrations"), recipes.is_deployed(ns, version)

    assert deploy(FIRST, "1") == deploy(FIRST, "2") == (0, [FIRST], True)
    assert deploy(BROKEN, "3") == (1, [FIRST, BROKEN], False)
    release.helm("rollback", "app", "1", "--wait")
    assert (ns.ledger("migrations"), recipes.is_deployed(ns, "1")) == ([FIRST, BROKEN], True)


@pytest.mark.neighbours
def test_a_hook_of_our_kinds_is_refused_from_helm_3(ns, tmp_path):
    refused = Release(ns, tmp_path, helm_version=3).deploy("migration=TaskAsHook", check=False)
    assert "Helm does not wait for a ShellTask that is a hook" in refused.stderr


@pytest.mark.parametrize("as_task", [False, True])
def test_a_converted_hook_ends_before_the_new_pods_start(make_namespace, tmp_path, as_task):
    ns = make_namespace()
    release = Release(ns, tmp_path)
    image = operator_image()

    def deploy(sql, version, **options):
        source = Release(ns, tmp_path / version)
        source.write(sql)
        rendered = source.helm(
            "template", source.chart, "-s", "templates/hook.yaml", "--set", source.values("migration=Hook")
        )
        converted = ns.shelljob("convert", "--operator-image", image, *["--task"] * as_task, "-", stdin=rendered.stdout)
        (release.chart / "templates/hook.yaml").write_text(converted.stdout)
        return release.deploy("migration=Hook", f"version={version}", **options)

    deploy(FIRST, "1")
    ledger = ["begin", FIRST, "app 1"]
    assert until(lambda: "app 1" in ns.ledger() and ns.ledger()) == ledger
    assert FIRST in ns.kubectl("logs", "job/migrate").stdout

    if as_task:
        deploy(FIRST, "2")
        ledger += ["app 2"]
        assert until(lambda: "app 2" in ns.ledger() and ns.ledger()) == ledger

    assert deploy(BROKEN, "3", check=False).returncode == 1
    assert ns.ledger() == [*ledger, "begin", BROKEN]
    assert "app 3" not in ns.kubectl("get", "deployment/app", "-o", "yaml").stdout


def test_a_hook_of_our_kinds_is_refused_from_helm_and_not_from_argo_cd(ns, tmp_path):
    release = Release(ns, tmp_path)
    for server_side in ("true", "false"):
        words = ("install", f"app-{server_side}", release.chart, f"--server-side={server_side}")
        refused = release.helm(*words, "--set", release.values("migration=TaskAsHook"), check=False)
        assert "Helm does not wait for a ShellTask that is a hook" in refused.stderr
    hook = json.dumps(manifest(metadata={"annotations": {"helm.sh/hook": "pre-install"}}, script="true"))
    create = ("create", "--dry-run=server", "-f", "-")
    ns.kubectl(*create, "--field-manager=argocd-controller", stdin=hook)
    assert "shelljob run" in ns.kubectl(*create, "--field-manager=helm-controller", stdin=hook, check=False).stderr


def test_kustomize_runs_a_migration_once_for_each_change(ns, tmp_path):
    def deploy(sql, version="1"):
        recipes.kustomize(tmp_path, ns, sql, version)
        ns.kubectl("apply", "-k", tmp_path)
        return ns.shelljob("wait", "task/migrate", "--timeout=90s", check=False).returncode, ns.ledger("migrations")

    assert deploy(FIRST) == deploy(FIRST) == deploy(FIRST, version="2") == (0, [FIRST])
    assert deploy(SECOND) == deploy(FIRST) == (0, [FIRST, SECOND])
    assert deploy(BROKEN) == (1, [FIRST, SECOND, BROKEN])
