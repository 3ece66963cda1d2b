"""Tests the manifests that the pod builder makes for attempts and for finishing pods."""

import json
import random
from dataclasses import replace

import pytest

from shelljob_operator.core.job.attempt import Exit
from shelljob_operator.kube import supervisor_volume
from shelljob_operator.kube.pod_builder import build_pod
from shelljob_sidecar.protocol import packed_plan
from shelljob_sidecar.protocol.verdict import Reason
from tests.unit.decisions import Job

SIDECAR = supervisor_volume.ImageSettings(
    "sidecar", pull_secrets=("ours",), runtime_image="runtime", operator_image="operator"
)
KARPENTER = "karpenter.sh/do-not-disrupt"


def build(sidecar=SIDECAR, **spec):
    """Returns the pod for the first attempt of a job with this spec."""
    job = Job(**spec)
    return build_pod(job.job, job.starts[0], sidecar)


def test_a_finishing_pod_keeps_what_the_hook_needs_and_drops_the_rest():
    spec = {
        "containers": [{"name": "extra"}],
        "initContainers": [{"name": "prepare"}, {"name": "proxy", "restartPolicy": "Always"}],
        "volumes": [{"name": "data"}],
        "resourceClaims": [{"name": "gpu"}],
        "imagePullSecrets": [{"name": "theirs"}],
    }
    job = Job(
        image="mine",
        env=[{"name": "A"}],
        resources={"limits": {"cpu": 1, "nvidia.com/gpu": 1}, "claims": [{"name": "gpu"}]},
        pod={"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q", "team": "a"}}, "spec": spec},
        hooks={"configMap": "hooks"},
    )
    job.run().step(exit=Exit(137))
    first, finishing = (build_pod(job.job, start, SIDECAR) for start in job.starts)
    assert first["spec"]["initContainers"][-1]["resources"] == {"limits": {"cpu": 1}}
    (container,) = finishing["spec"]["containers"]
    assert (container["image"], container["env"][0], container["resources"]) == (
        "mine",
        {"name": "A"},
        {"limits": {"cpu": 1}},
    )
    assert [entry["name"] for entry in finishing["spec"]["initContainers"]] == [
        "proxy",
        supervisor_volume.INIT_CONTAINER,
    ]
    assert [entry["name"] for entry in finishing["spec"]["imagePullSecrets"]] == ["theirs", "ours"]
    assert ({"name": "data"} in finishing["spec"]["volumes"], "resourceClaims" in finishing["spec"]) == (True, False)
    assert [label for label in finishing["metadata"]["labels"] if "kueue" in label or label == "team"] == ["team"]


@pytest.mark.parametrize(
    ("spec", "mounted"),
    [({}, False), ({"serviceAccountName": "a"}, None), ({"automountServiceAccountToken": True}, True)],
)
def test_a_pod_gets_a_token_only_if_it_asks(spec, mounted):
    job = Job(pod={"spec": spec})
    assert build_pod(job.job, job.starts[0], SIDECAR)["spec"].get("automountServiceAccountToken") is mounted


def test_texts_travel_in_variables_that_linux_and_the_kubelet_leave_whole():
    files = {"noise": "".join(map(chr, random.Random(1).choices(range(1, 128), k=250 * 1024))), "$(A)": "$$ 🐚"}
    pod = build(script="echo $(HOME) $$", files=files)
    variables = {entry["name"]: entry["value"] for entry in pod["spec"]["containers"][0]["env"]}
    assert len(json.dumps(pod["metadata"]["annotations"])) < 1024
    assert (max(map(len, variables.values())), "$" in "".join(variables.values())) == (65536, False)
    plan, programs = packed_plan.unpack(variables | {f"SHELLJOB_PARCEL_{len(variables)}": "from a ConfigMap"})
    assert (plan.files, programs) == (files, {"script": "echo $(HOME) $$"})


def test_the_termination_grace_covers_the_whole_stop():
    job = Job(graceTimeout=100, hooks={"configMap": "hooks", "timeout": 1000})
    assert build_pod(job.job, job.starts[0], SIDECAR)["spec"]["terminationGracePeriodSeconds"] > 100 + 5 + 1000


@pytest.mark.parametrize(
    ("spec", "value"),
    [
        ({}, "true"),
        ({"retry": {"reclaims": 1}}, None),
        ({"retry": {"limit": 1}}, None),
        ({"pod": {"metadata": {"annotations": {KARPENTER: "false"}}}}, "false"),
    ],
)
def test_karpenter_is_asked_to_spare_a_pod_whose_reclaim_would_fail_the_job(spec, value):
    assert build(**spec)["metadata"]["annotations"].get(KARPENTER) == value


def test_karpenter_is_asked_to_spare_the_last_attempt_and_a_finishing_pod():
    job = Job(retry={"reclaims": 1}, hooks={"configMap": "hooks"})
    job.run().step(exit=Exit(137, cause=Reason.RECLAIMED)).run().step(exit=Exit(137, cause=Reason.RECLAIMED))
    built = [build_pod(job.job, start, SIDECAR) for start in job.starts]
    assert [KARPENTER in pod["metadata"]["annotations"] for pod in built] == [False, True, True]


def test_a_pod_is_left_out_of_backups_and_is_labelled_as_its_job_is():
    handed_on = {"shelljob.dev/schedule": "s", "shelljob.dev/task": "t", "shelljob.dev/batch": "b"}
    labels = build(metadata={"labels": handed_on | {"app": "web"}})["metadata"]["labels"]
    assert labels.items() >= (handed_on | {"velero.io/exclude-from-backup": "true"}).items()
    assert "app" not in labels  # a Service would select the pod


@pytest.mark.parametrize("security", [{}, {"runAsUser": 0}, {"seccompProfile": {"type": "RuntimeDefault"}}])
def test_our_init_container_has_a_seccomp_profile_only_if_the_job_has(security):
    (copier,) = build(image="mine", securityContext=security)["spec"]["initContainers"]
    assert copier["securityContext"].get("seccompProfile") == security.get("seccompProfile")


def test_a_job_in_the_operators_image_is_restricted_as_one_in_the_default_image():
    default, ours, theirs = (
        build(**spec)["spec"]["containers"][0].get("securityContext")
        for spec in ({}, {"image": "operator"}, {"image": "mine"})
    )
    assert (ours, ours["runAsNonRoot"], theirs) == (default, True, None)


def test_an_image_volume_takes_the_init_containers_place():
    pod = build(replace(SIDECAR, runtime_method=supervisor_volume.RuntimeMethod.IMAGE_VOLUME), image="mine")
    assert (supervisor_volume.mounted_image(pod), pod["spec"]["initContainers"]) == ("runtime", [])
    assert supervisor_volume.MOUNT in pod["spec"]["containers"][0]["volumeMounts"]
