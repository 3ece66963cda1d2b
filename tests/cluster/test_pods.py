"""How the runtime reaches a pod, and what a real kubelet makes of one that it cannot start."""

import asyncio
from contextlib import contextmanager

import pytest

from shelljob_operator.daemon.pod_maker import PodMaker
from shelljob_operator.kube import supervisor_volume
from shelljob_operator.kube.client import Client
from shelljob_operator.kube.resources import PODS
from tests.cluster.harness import BUSYBOX, FIRST_NODE, KIND, TESTBED, api, kubectl, request, signal_component
from tests.support import manifest, until
from tests.unit.decisions import Job


def first(script, **fields):
    return {"spec": {"initContainers": [{"name": "first", **BUSYBOX, "command": ["sh", "-c", script], **fields}]}}


def test_the_runtime_comes_as_an_image_volume(ns):
    ns.start("shelljob output ran yes", **BUSYBOX)
    assert (ns.finished()["outputs"], ns.status()["attempt"]) == ({"ran": "yes"}, 1)
    assert (bool(supervisor_volume.mounted_image(ns.pod())), ns.pod()["spec"].get("initContainers")) == (True, None)


@pytest.fixture
def strict(ns):
    """A namespace with a policy against image volumes."""
    rule = "!object.spec.volumes.exists(v, has(v.image))"
    match = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }
    objects = {
        "validatingadmissionpolicies": {"matchConstraints": match, "validations": [{"expression": rule}]},
        "validatingadmissionpolicybindings": {"policyName": ns.name, "validationActions": ["Deny"]},
    }
    root = "/apis/admissionregistration.k8s.io/v1"
    probe = {"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", **BUSYBOX}]}}
    probe["spec"]["volumes"] = [{"name": "v", "image": {"reference": "any"}}]
    try:
        for plural, spec in objects.items():
            api("POST", f"{root}/{plural}", {"metadata": {"name": ns.name}, "spec": spec})
        until(lambda: request("POST", PODS.path(ns.name), probe, dryRun="All").status == 422)
        yield ns
    finally:
        for plural in objects:
            api("DELETE", f"{root}/{plural}/{ns.name}")


def test_where_image_volumes_are_forbidden_the_init_container_brings_the_runtime(strict):
    strict.start("id -u", "root", pod={"securityContext": {"runAsUser": 0}}, **BUSYBOX)
    assert (strict.finished("root")["attempt"], strict.logs("root")) == (1, "0\n")

    kubectl("label", "namespace", strict.name, "pod-security.kubernetes.io/enforce=restricted")
    strict.kubectl("create", "quota", "compute", "--hard=requests.cpu=1,limits.memory=1Gi")
    locked = {
        "runAsUser": 4711,
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    resources = {"limits": {"cpu": "0.5", "memory": "64Mi"}}
    strict.apply(manifest(script="id -u", resources=resources, securityContext=locked, **BUSYBOX))
    assert (strict.finished()["attempt"], strict.logs()) == (1, "4711\n")
    pod = strict.pod()
    assert (pod["spec"]["initContainers"][0]["name"], pod["status"]["qosClass"]) == (
        supervisor_volume.INIT_CONTAINER,
        "Guaranteed",
    )


def test_a_failed_init_container_leaves_its_last_lines_but_no_secret(ns):
    ns.kubectl("create", "secret", "generic", "s", "--from-literal=PASSWORD=hunter2")
    ns.apply(
        manifest("plain", script="true", pod=first("seq 100; exit 3")),
        manifest("secret", script="true", pod=first("echo $PASSWORD; exit 3", envFrom=[{"secretRef": {"name": "s"}}])),
    )
    assert ns.finished("plain")["message"] == "init container first exited with code 3: 100"
    assert ns.status("plain")["attempts"][0]["logTail"].split() == [str(line) for line in range(81, 101)]
    assert ns.finished("secret")["reason"] == "StartFailed"
    assert "hunter2" not in f"{ns.status('secret')} {ns.pod('secret')['status']}"


def test_a_pod_that_the_kubelet_refuses_is_replaced_uncounted(ns):
    ns.start("echo start >> /shared/ledger", pod={"nodeName": FIRST_NODE, "nodeSelector": {ns.name: "yes"}})
    refused = ns.await_status(lambda status: status.get("attempt", 0) > 1 or "finishTime" in status)
    assert "refused its pod" in refused["attempts"][0]["message"]
    kubectl("label", "node", FIRST_NODE, f"{ns.name}=yes")
    try:
        assert (ns.finished()["phase"], ns.status()["failures"]) == ("Succeeded", 0)
    finally:
        kubectl("label", "node", FIRST_NODE, f"{ns.name}-")
    assert ns.ledger() == ["start", "end 0 Completed false"]


def test_the_charts_pull_secret_does_not_hide_the_accounts(ns):
    account = {"metadata": {"name": "puller"}, "imagePullSecrets": [{"name": "theirs"}]}
    api("POST", f"/api/v1/namespaces/{ns.name}/serviceaccounts", account)

    async def secrets(**pod):
        job = Job(metadata={"namespace": ns.name}, image="private", pod={"spec": pod})
        async with Client() as client:
            maker = PodMaker(client, supervisor_volume.ImageSettings("sidecar", pull_secrets=("ours",)))
            made = await maker.create(job.job, job.starts[0], dry_run=True)
        return [secret["name"] for secret in made["spec"]["imagePullSecrets"]]

    assert asyncio.run(secrets(serviceAccountName="puller")) == ["theirs", "ours"]
    assert asyncio.run(secrets(serviceAccountName="puller", imagePullSecrets=[{"name": "own"}])) == ["own", "ours"]


@contextmanager
def kubelet_without_image_volumes():
    settings = TESTBED / "state/kubelet.yaml"
    usual = settings.read_text()

    def restart(text):
        settings.write_text(text)
        signal_component("kubelet", "KILL")

    restart(usual.replace("ImageVolume: true", "ImageVolume: false"))
    try:
        yield
    finally:
        restart(usual)


@pytest.mark.disruptive
@pytest.mark.skipif(bool(KIND), reason="it changes the settings of the test cluster's own kubelet")
def test_a_node_that_cannot_mount_an_image_volume_costs_no_attempt(ns):
    # A pod with a volume of its own has its Events read soonest.
    with kubelet_without_image_volumes():
        ns.start("echo start >> /shared/ledger", **BUSYBOX)
        status = ns.finished()
    assert (status["phase"], status["failures"], status["reclaims"]) == ("Succeeded", 0, 0)
    assert ns.ledger() == ["start", "end 0 Completed false"]
    assert [one["name"] for one in ns.pod()["spec"]["initContainers"]] == [supervisor_volume.INIT_CONTAINER]
