"""A Job and its conversion, side by side."""

import re

import yaml

from shelljob_operator.kube.resources import PODS, Resource
from tests.cluster.harness import BUSYBOX, DEBIAN
from tests.originals import as_stream, cron_job, job
from tests.support import config_map, until

BATCH_JOBS = Resource("batch/v1", "jobs", "Job")
SUPERVISORS_LINE = re.compile("^shelljob: .*\n", re.MULTILINE)
OPTIONS = 'false | true; echo "pipe $?"; false; echo on; exit 3'
VARIABLES = {
    "env": [
        {"name": "A", "value": "it's $$5; *"},
        {"name": "B", "value": "<$(A)>"},
        {"name": "MEMORY", "valueFrom": {"resourceFieldRef": {"containerName": "main", "resource": "requests.memory"}}},
        {"name": "JOB", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['job-name']"}}},
    ],
    "envFrom": [{"configMapRef": {"name": "scripts"}}],
    "resources": {"requests": {"memory": "16Mi"}},
}
SHAPES = {
    "sh": {"command": ["/bin/sh", "-c", OPTIONS], **BUSYBOX},
    "bash": {"command": ["bash", "-c"], "args": [OPTIONS]},
    "options": {"command": ["bash"], "args": ["-euo", "pipefail", "-c", f"echo first; {OPTIONS}"]},
    "login": {"command": ["bash", "-lc", "shopt login_shell"]},
    "one": {"command": ["sh", "-c", 'printf "[%s]" "$@"', "zero", "a b", "$$HOME", ""], **BUSYBOX},
    "zero": {"command": ["sh", "-c", 'echo "$0 $1"'], "args": ["zero", "one"]},
    "dollars": {"command": ["sh", "-c", "a=1; echo $$a $$(echo b) '$$$$' $(echo '$$') $JOB $MEMORY"], **VARIABLES},
    "variables": {"command": ["sh", "-c", "cat <<'E'\n$(A) $(B) $(word) $(PATH) $$(A) $(NONE)\nE"], **VARIABLES},
    "plain": {"command": ["echo", "$(B)", "$HOME"], "args": ["$$", "$(word)", "a  b"], **VARIABLES},
    "no-shell": {"command": ["/shared/echo", "$$"], **BUSYBOX, "image": "localhost/pause:latest"},
    "mounted": {"command": ["/scripts/run.sh", "x"]},
    "token": {"command": ["ls", "/var/run/secrets/kubernetes.io/serviceaccount"]},
    "retries": {
        "command": ["sh", "-c", "echo try >> /shared/tries; cat /shared/tries; [ $(wc -l < /shared/tries) = 2 ]"]
    },
}


def test_each_shape_gives_the_same_output_and_result(make_namespace):
    def originals(ns):
        volumes = [
            {"name": "scripts", "configMap": {"name": "scripts", "defaultMode": 0o755}},
            {"name": "shared", "hostPath": {"path": str(ns.shared)}},
        ]
        mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("scripts", "shared")]
        scripts = config_map("scripts", data={"word": "imported", "run.sh": '#!/bin/sh\nfalse; echo "$0 $1"'})
        copy = {"name": "copy", "command": ["cp", "/bin/busybox", "/shared/echo"], "volumeMounts": mounts, **BUSYBOX}
        jobs = [
            job(
                name,
                container=DEBIAN | shape | {"volumeMounts": mounts},
                pod={"volumes": volumes, "initContainers": [copy] if name == "no-shell" else None},
                backoffLimit=None if name == "retries" else 0,
            )
            for name, shape in SHAPES.items()
        ]
        return [scripts, *jobs]

    def outcome(ns, selector):
        pods = sorted(ns.items(PODS, labelSelector=selector), key=lambda pod: pod["metadata"]["creationTimestamp"])
        logs = [SUPERVISORS_LINE.sub("", ns.kubectl("logs", pod["metadata"]["name"]).stdout) for pod in pods]
        return logs, pods[-1]["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"]

    before, after = make_namespace(), make_namespace()
    before.apply(*originals(before))
    after.kubectl("apply", "-f", "-", stdin=after.shelljob("convert", "-", stdin=as_stream(*originals(after))).stdout)
    for name in SHAPES:
        ended = until(lambda name=name: before.status(name, BATCH_JOBS).get("conditions"), 120, every=0.3)
        status = after.finished(name)
        logs, code = outcome(before, f"job-name={name}")
        assert all(logs), name
        assert (name, outcome(after, f"shelljob.dev/job={name}")[0], status["exitCode"]) == (name, logs, code)
        assert (status["phase"] == "Succeeded") == (ended[0]["type"] == "SuccessCriteriaMet"), name


def test_live_objects_convert_as_their_manifests_do(ns):
    originals = [job("once", suspend=True), cron_job(job("nightly"), suspend=True, concurrencyPolicy="Forbid")]
    ns.apply(*originals)
    by_name = ns.shelljob("convert", "job/once", "cronjob/nightly").stdout
    listed = ns.kubectl("get", "jobs,cronjobs", "-o", "yaml", "--show-managed-fields").stdout
    assert list(yaml.safe_load_all(ns.shelljob("convert", "-", stdin=listed).stdout)) == list(
        yaml.safe_load_all(by_name)
    )
    written = ns.shelljob("convert", "-", stdin=as_stream(*originals)).stdout
    for text in (by_name, written):
        ns.kubectl("apply", "--dry-run=server", "-f", "-", stdin=text)
    filled_in = ("imagePullPolicy:", "namespace:")
    assert sorted(line for line in by_name.splitlines() if not line.strip().startswith(filled_in)) == sorted(
        written.splitlines()
    )
    assert "not found" in ns.shelljob("convert", "cronjob/absent", check=False).stderr


def test_an_indexed_jobs_pods_get_their_indexes(ns):
    container = DEBIAN | {"command": ["sh", "-c", "echo $(JOB_COMPLETION_INDEX) $JOB_COMPLETION_INDEX"]}
    original = job(container=container, completionMode="Indexed", completions=2, parallelism=2)
    ns.shelljob("run", "-", stdin=ns.shelljob("convert", "-", stdin=as_stream(original)).stdout)
    assert ns.shelljob("logs", "work").stdout == "[0] 0 0\n[1] 1 1\n"
