"""A job that is not running says why."""

import time

import pytest

from shelljob_operator.api.values import time_of
from shelljob_operator.kube.resources import EVENTS, JOBS, PODS, object_reference
from tests.cluster.harness import BUSYBOX, api
from tests.support import manifest, summary, until


def mounting(**source):
    return {"volumeMounts": [{"name": "v", "mountPath": "/v"}], "pod": {"spec": {"volumes": [{"name": "v", **source}]}}}


@pytest.mark.parametrize(
    ("spec", "reason", "said"),
    [
        ({"image": "localhost/busybox:wrong"}, "Image", "busybox:wrong"),
        ({"envFrom": [{"secretRef": {"name": "absent"}}]}, "CreateContainerConfigError", 'secret "absent" not found'),
        (mounting(secret={"secretName": "absent"}), "FailedMount", 'secret "absent" not found'),
        (mounting(persistentVolumeClaim={"claimName": "absent"}), "Unschedulable", '"absent" not found'),
        ({"pod": {"spec": {"hostPID": True}}}, "AdmissionRefused", "PodSecurity"),
        ({"pod": {"spec": {"serviceAccountName": "absent"}}}, "AdmissionRefused", '"absent" not found'),
        ({"hooks": {"configMap": "absent"}}, "ConfigMapMissing", "absent does not exist"),
    ],
    ids=["image", "secret", "volume", "claim", "admission", "account", "hooks"],
)
def test_the_cause_shows_and_the_job_fails_after_its_start_timeout(make_namespace, spec, reason, said):
    ns = make_namespace(**{"pod-security.kubernetes.io/enforce": "baseline"})
    ns.apply(manifest(script="true", startTimeout=5, **spec))
    assert reason in ns.await_status(lambda status: said in status.get("message", ""))["reason"]
    assert summary(status := ns.finished()) == ("Failed", "StartFailed", 1)
    assert (said in status["message"], status["begun"]) == (True, False)


def test_a_warning_that_blocks_nothing_is_not_given_as_the_cause(ns):
    pod = ns.start("true", pod={"schedulerName": "none"}).pod()
    about = object_reference(PODS, pod) | {"namespace": ns.name}
    for reason in ("FailedAttachVolume", "DNSConfigForming"):
        event = {"metadata": {"name": reason.lower()}, "involvedObject": about, "type": "Warning", "reason": reason}
        api("POST", EVENTS.path(ns.name), event)
    no_sandbox = {"type": "PodReadyToStartContainers", "status": "False"}
    api("PATCH", f"{PODS.path_of(pod)}/status", {"status": {"conditions": [no_sandbox]}})
    assert ns.await_status(lambda status: status["reason"] != "Starting")["reason"] == "FailedAttachVolume"


def outlasts_its_start_timeout(ns):
    created = time_of(ns.get()["metadata"]["creationTimestamp"])
    until(lambda: time.time() > created + 4)
    assert (ns.status()["phase"], "blockedSince" in ns.status()) == ("Pending", False)


def test_a_full_quota_spends_neither_an_attempt_nor_the_start_timeout(ns):
    ns.kubectl("create", "quota", "full", "--hard=pods=0")
    ns.apply(manifest(script="true", startTimeout=1))
    assert ns.await_fields(reason="QuotaExceeded")["attempt"] == 0
    assert "QuotaExceeded" in ns.kubectl("get", "sj").stdout
    outlasts_its_start_timeout(ns)
    ns.kubectl("delete", "quota/full")
    assert (ns.finished()["phase"], ns.status()["attempt"]) == ("Succeeded", 1)


def test_jobs_that_race_for_a_quota_all_run_once(ns):
    ns.kubectl("create", "quota", "tight", "--hard=pods=3")
    for number in range(6):
        api("POST", JOBS.path(ns.name), manifest(f"job-{number}", script="true", startTimeout=1))
    assert {(ns.finished(f"job-{number}")["phase"], ns.status(f"job-{number}")["attempt"]) for number in range(6)} == {
        ("Succeeded", 1)
    }


def test_a_scheduling_gate_waits_without_a_limit(ns):
    pod = {
        "metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}},
        "spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]},
    }
    ns.apply(manifest(script="true", startTimeout=1, pod=pod))
    ns.await_fields(reason="SchedulingGated")
    outlasts_its_start_timeout(ns)
    assert ns.pod()["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "q"
    api("PATCH", PODS.path_of(ns.pod()), {"spec": {"schedulingGates": []}})
    assert ns.finished()["phase"] == "Succeeded"


def test_a_pod_that_is_deleted_before_it_starts_is_replaced(ns):
    ns.apply(manifest(script="true", pod={"spec": {"nodeSelector": {"no": "such"}}}))
    ns.kubectl("delete", "pod", ns.await_fields(reason="Unschedulable")["pod"])
    assert ns.await_fields(reason="Unschedulable", attempt=2)["failures"] == 0


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (
            {"pod": {"spec": {"initContainers": [{"name": "first", **BUSYBOX, "command": ["false"]}]}}},
            "init container first",
        ),
        ({"workingDir": "/bin/sh/nowhere", **BUSYBOX}, "cannot start"),
    ],
)
def test_a_container_that_fails_before_the_script(ns, spec, said):
    ns.apply(manifest(script="true", **spec))
    assert (summary(status := ns.finished()), said in status["message"]) == (("Failed", "StartFailed", 1), True)
