"""The notes of `shelljob convert` on what stops working once a Job or CronJob is gone."""

import re
import subprocess

import pytest

from tests.originals import as_stream, cron_job, job, notes_on
from tests.support import ROOT, SHELLJOB


def other(kind, **fields):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "other"}, **fields}


def waiter(**container):
    return other("Deployment", spec={"initContainers": [container]})


def role(**rule):
    return other("Role", rules=[{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["get"], **rule}])


@pytest.mark.parametrize(
    ("dependent", "said"),
    [
        (waiter(args=["kubectl wait jobs.batch/work"]), "mentions job/work"),
        (waiter(args=["job-wr", "work"]), "mentions job/work"),
        (waiter(command=["kubectl", "wait", "job"], args=["work"]), "mentions job/work"),
        (waiter(args=["-c", "until kubectl -n a get job work; do sleep 1; done"]), "mentions job/work"),
        (waiter(args=["kubectl wait --for=condition=complete job -l app=db"]), "selects Jobs"),
        (job("other", container={"command": ["kubectl", "wait", "job/work"]}), "mentions job/work"),
        (other("NetworkPolicy", spec={"podSelector": {"matchLabels": {"job-name": "work"}}}), "label job-name"),
        (role(), "add a rule"),
        (role(resourceNames=["work"]), "add a rule"),
        (other("PrometheusRule", spec={"expr": "kube_job_failed > 0"}), "uses kube_job_failed"),
        (other("Kustomization", spec={"healthChecks": [{"kind": "Job", "name": "work"}]}), "the kind Job"),
        (other("HelmRelease", spec={"patches": [{"patch": "kind: Job\nspec: {}"}]}), "the kind Job"),
    ],
)
def test_what_depends_on_a_converted_job_is_named(dependent, said):
    assert re.fullmatch(f"{dependent['kind']} other: .*{said}.*", notes_on(job(), dependent))


@pytest.mark.parametrize(
    "bystander",
    [
        waiter(args=["job", "work-2"]),
        waiter(args=["echo the job work is done", "--job-name=x"]),
        role(resourceNames=["another"]),
        role(resources=["cronjobs"]),
        role(apiGroups=["batch.volcano.sh"]),
        role(apiGroups=7, resources=None),
        other("Kustomization", spec={"healthChecks": [{"kind": "Job", "name": "another"}, {"kind": "CronJob"}]}),
    ],
)
def test_what_depends_on_something_else_is_not_named(bystander):
    assert notes_on(job(), bystander) == ""


def test_every_dependent_is_named():
    roles = [role() | {"metadata": {"name": name}} for name in "abcde"]
    assert notes_on(job(), *roles).startswith("Role a, Role b, Role c, Role d, Role e: ")


def test_a_job_that_stays_a_job_keeps_its_dependents():
    waits = waiter(args=["job", "work"])
    hook = job(metadata={"annotations": {"helm.sh/hook": "pre-install"}})
    assert "Deployment" not in notes_on(hook, waits, operator_image="operator:1")
    assert notes_on(job(), waits, kept=frozenset({"work"})) == ""


@pytest.mark.parametrize(
    ("kustomization", "named"),
    [
        ("patches: [{target: {kind: CronJob, name: 'wo.*'}, patch: '[]'}]", ["kustomization.yaml"]),
        ("patches: [{path: patch.yaml}]", ["patch.yaml"]),
        ("patchesStrategicMerge: [patch.yaml, absent.yaml]", ["patch.yaml"]),
        ("patches: [{target: {kind: Deployment}, patch: '[]'}]", []),
        ("patches: [", []),
    ],
)
def test_the_patches_of_a_kustomization_beside_the_file_are_named(tmp_path, kustomization, named):
    (tmp_path / "cron.yaml").write_text(as_stream(cron_job(timeZone="UTC")))
    (tmp_path / "patch.yaml").write_text("kind: CronJob\nmetadata: {name: work}")
    (tmp_path / "kustomization.yaml").write_text(f"resources: [cron.yaml]\n{kustomization}")
    done = subprocess.run([SHELLJOB, "convert", "cron.yaml"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert re.findall(r"shelljob: (\S+): it has a patch", done.stderr) == named


def test_the_manuals_first_recipe_tries_an_alert_before_it_deletes_the_cron_job():
    recipe = (ROOT / "docs/migrating.md").read_text().split("\n### ")[0]
    assert recipe.index("shelljob trigger alert/") < recipe.index("kubectl delete cronjob")
