"""However a run ends, the status is true and the end hook runs."""

import pytest

from shelljob_operator.api.values import time_of
from shelljob_operator.kube.resources import JOBS, PODS
from tests.cluster.harness import BLOCK, BUSYBOX, DEBIAN, api, as_file, kubectl, node, pid_of, write_ending
from tests.support import conditions, manifest, summary, until

TRAPPING = f"""echo "start $SHELLJOB_ATTEMPT" >> /shared/ledger
trap 'echo trap >> /shared/ledger; echo last words; exit 0' TERM
{BLOCK}"""


@pytest.mark.parametrize("way", ["background", "foreground", "file", "namespace"])
def test_the_trap_and_the_end_hook_run_once_before_the_object_goes(ns, way):
    ns.start(TRAPPING).ready().await_fields(phase="Running")
    if way == "namespace":
        kubectl("delete", "namespace", ns.name)
    elif way == "file":
        ns.kubectl("delete", "-f", "-", stdin=as_file(ns.objects(TRAPPING)))
    else:
        ns.kubectl("delete", "shelljob/job", f"--cascade={way}")
    assert [line[:5] for line in ns.ledger()] == ["start", "trap", "end 1"]


def test_foreground_deletion_with_retries_left_ends_in_a_finishing_pod(ns):
    ns.start(TRAPPING, retry={"reclaims": 3}).ready()
    ns.kubectl("delete", "shelljob/job", "--cascade=foreground")
    assert [line.removesuffix(" true").removesuffix(" false") for line in ns.ledger()] == [
        "start 1",
        "trap",
        "end 1 Cancelled",
    ]


def test_an_orphaned_pod_runs_on_and_can_be_deleted(ns):
    ns.start("touch /shared/ready; until [ -e /shared/go ]; do sleep 0.1; done; " + TRAPPING).ready()
    ns.kubectl("delete", "shelljob/job", "--cascade=orphan")
    ns.touch("go")
    ns.ready().kubectl("delete", "pods", "--all")
    assert ns.ledger() == ["start 1", "trap", "end 1 Reclaimed false"]


@pytest.mark.parametrize("way", ["delete", "cancel"])
@pytest.mark.parametrize("state", ["pending", "init", "waiting", "suspended"])
def test_stopping_a_job_that_is_not_running(ns, state, way):
    init = {"name": "slow", **BUSYBOX, "command": ["sh", "-c", "trap exit TERM; touch /shared/ready; sleep 999 & wait"]}
    init["volumeMounts"] = [{"name": "shared", "mountPath": "/shared"}]
    spec, sign = {
        "pending": ({"pod": {"nodeSelector": {"no": "such"}}}, {"reason": "Unschedulable"}),
        "init": ({"pod": {"initContainers": [init]}}, {"attempt": 1}),
        "waiting": ({"retry": {"limit": 1, "delay": "1h"}}, {"phase": "Waiting"}),
        "suspended": ({"suspend": True}, {"phase": "Suspended", "attempt": 0}),
    }[state]
    ns.start("exit 1", **spec).await_fields(**sign)
    if state == "init":
        ns.ready()
    if way == "delete":
        ns.kubectl("delete", "shelljob/job")
    else:
        ns.patch(cancel=True)
        status = ns.finished()
        assert summary(status) == ("Cancelled", "Cancelled", 1)
        assert status["hooks"]["endOfRun"]["result"] == ("Succeeded" if state == "waiting" else "Skipped")
    assert ns.ledger() == (["end 1 Cancelled true"] if state == "waiting" else [])


@pytest.mark.parametrize(
    ("spec", "change", "phase", "reason"),
    [
        ({"timeout": 2}, {}, "Failed", "Timeout"),
        ({}, {"totalTimeout": 1}, "Failed", "TotalTimeout"),
        ({}, {"cancel": True}, "Cancelled", "Cancelled"),
        ({}, {"suspend": True}, "Suspended", "Suspended"),
    ],
)
def test_a_stop_in_place_keeps_the_logs_and_frees_the_pod(ns, spec, change, phase, reason):
    ns.start(TRAPPING, **spec).ready().patch(**change)
    status = ns.await_fields(phase=phase, reason=reason)
    assert (status["scriptExitCode"], "last words" in ns.logs()) == (0, True)
    assert conditions(status)["Finished"] == (phase != "Suspended")
    until(lambda: ns.pod()["status"]["phase"] == "Failed")


def test_lowering_the_grace_kills_now(ns):
    script = "#!/bin/sh\ntrap 'touch /shared/trapped' TERM; touch /shared/ready; while :; do sleep 1; done"
    ns.start(script, graceTimeout="1h").ready().patch(cancel=True)
    ns.ready("trapped").patch(graceTimeout=0)
    assert (ns.finished()["scriptExitCode"], ns.ledger()) == (137, ["end 1 Cancelled false"])


def test_a_pod_that_has_to_be_removed_is_held_to_the_lowered_grace(ns):
    init = {"name": "deaf", **BUSYBOX, "command": ["sh", "-c", "touch /shared/ready; sleep 999"]}
    init["volumeMounts"] = [{"name": "shared", "mountPath": "/shared"}]
    ns.start("true", end=None, graceTimeout="1h", pod={"initContainers": [init]}).ready()
    ns.patch(cancel=True, graceTimeout=0)
    assert summary(ns.finished()) == ("Cancelled", "Cancelled", 1)


def test_an_eviction_fails_a_job_that_has_no_retry(ns):
    ns.start(TRAPPING).ready().evict(ns.pod()["metadata"]["name"])
    assert summary(ns.finished()) == ("Failed", "Reclaimed", 1)
    assert ns.ledger() == ["start 1", "trap", "end 1 Reclaimed false"]


@pytest.mark.parametrize("way", ["eviction", "forced deletion", "suspend and resume"])
def test_the_next_attempt_never_overlaps_a_slow_trap(ns, way):
    script = f"""echo "start $SHELLJOB_ATTEMPT" >> /shared/ledger; [ "$SHELLJOB_ATTEMPT" = 1 ] || exit 0
        trap 'touch /shared/trapped; sleep 5; echo trap >> /shared/ledger' TERM; {BLOCK}"""
    pod = ns.start(script, retry={"reclaims": 1}).ready().pod()["metadata"]["name"]
    if way == "eviction":
        ns.evict(pod)
    elif way == "forced deletion":
        ns.kubectl("delete", "pod", pod, "--force", "--wait=false")
    else:
        ns.patch(suspend=True)
        ns.ready("trapped").patch(suspend=False)
    assert (summary(status := ns.finished()), status["failures"]) == (("Succeeded", "Completed", 0), 0)
    ledger = [
        line for line in ns.ledger() if line != "trap" or way != "forced deletion"
    ]  # that one may cut the trap off
    assert ledger == ["start 1", *["trap"] * (way != "forced deletion"), "start 2", "end 0 Completed false"]
    assert ns.ledger()[-2] == "start 2"


def test_a_killed_supervisor_is_a_counted_failure_and_a_finishing_pod_runs_the_end_hook(ns):
    extra = {"name": "extra", **BUSYBOX, "command": ["true"]}
    ns.start(TRAPPING, start="true", pod={"containers": [extra]}).ready().await_fields(phase="Running")
    node("kill", "-KILL", pid_of(ns.pod(), container=1))
    status = ns.finished()
    assert (summary(status), status["failures"]) == (("Failed", "SupervisorFailed", 1), 1)
    assert (status["hooks"]["startOfRun"]["result"], ns.ledger()) == (
        "Succeeded",
        ["start 1", "end 1 SupervisorFailed true"],
    )
    finishing = ns.get(status["hooks"]["endOfRun"]["pod"], PODS)
    assert [container["name"] for container in finishing["spec"]["containers"]] == ["job"]


def test_an_oom_kill_as_a_kubelet_would_report_it(ns):
    """The test cluster enforces no memory limit, so the first pod goes to no node and its status is written here."""
    pod = ns.start("true", pod={"schedulingGates": [{"name": "test.shelljob.dev/wait"}]}).pod()
    write_ending(pod, "Pending", exitCode=137, reason="OOMKilled")
    assert (summary(status := ns.finished()), status["failures"]) == (("Failed", "OOMKilled", 1), 1)
    assert ns.ledger() == ["end 1 OOMKilled true"]


def test_an_end_hook_whose_secret_has_gone_is_not_run(ns):
    ns.kubectl("create", "secret", "generic", "gone")
    ns.start("exit 1", envFrom=[{"secretRef": {"name": "gone"}}], retry={"limit": 1, "delay": "1h"})
    ns.await_fields(phase="Waiting")
    until(lambda: ns.pod()["status"]["phase"] == "Failed")
    ns.kubectl("delete", "secret/gone")
    ns.patch(cancel=True)
    hook = (status := ns.finished())["hooks"]["endOfRun"]
    assert (hook["result"], conditions(status)["HooksSucceeded"]) == ("NotRun", False)
    assert 'secret "gone" not found' in hook["message"]
    assert "EndHookNotRun" in ns.kubectl("get", "sj").stdout


def test_deleting_each_failed_pod_adds_no_attempt(ns):
    ns.start('echo "$SHELLJOB_ATTEMPT" >> /shared/ledger; exit 1', retry={"limit": 2, "delay": 2})
    for number in (1, 2, 3):
        ns.kubectl("delete", "pod", ns.await_fields(failures=number)["attempts"][number - 1]["pod"])
    assert (ns.finished()["attempt"], ns.ledger()) == (3, ["1", "2", "3", "end 1 ScriptFailed false"])


def test_transient_failures_double_the_delay_and_the_job_stays_small(ns):
    ns.start('[ "$SHELLJOB_ATTEMPT" = 4 ] || exit 75', retry={"transientExitCodes": [75], "delay": 1})
    status = ns.finished()
    assert (summary(status), status["failures"], ns.ledger()) == (
        ("Succeeded", "Completed", 0),
        0,
        ["end 0 Completed false"],
    )
    attempts = status["attempts"]
    for index, least in enumerate((1, 2, 4)):
        assert time_of(attempts[index + 1]["startTime"]) - time_of(attempts[index]["finishTime"]) >= least
    until(lambda: sorted(pod["metadata"]["name"] for pod in ns.items(PODS)) == [one["pod"] for one in attempts[1:]])


@pytest.mark.parametrize("kind", ["containers", "initContainers"])
def test_a_container_that_never_exits_is_ended_and_the_logs_stay(ns, kind):
    other = {"name": "other", **BUSYBOX, "command": ["sh", "-c", "trap exit TERM; sleep 999 & wait"]}
    ns.start("echo kept", pod={kind: [other | ({"restartPolicy": "Always"} if kind == "initContainers" else {})]})
    assert ns.finished()["phase"] == "Succeeded"
    until(lambda: ns.pod()["status"]["phase"] in ("Succeeded", "Failed"))
    assert ns.logs() == "kept\n"


@pytest.mark.parametrize("forgery", ["garbage", '{"version":1,"reason":"Completed","final":true}'])
@pytest.mark.parametrize("killed", [False, True])
def test_overwriting_the_report_makes_no_success(ns, forgery, killed):
    ns.start(f"echo '{forgery}' > /dev/termination-log; {BLOCK if killed else 'exit 3'}")
    if killed:
        ns.ready().await_fields(phase="Running")
        node("kill", "-KILL", pid_of(ns.pod()))
    assert summary(ns.finished()) == (("Failed", "SupervisorFailed", 1) if killed else ("Failed", "ScriptFailed", 3))
    assert len(ns.ledger()) == 1


def test_a_pod_that_is_stripped_and_removed_is_outwaited(ns):
    ns.start(TRAPPING, end=None, graceTimeout=1).ready().await_fields(phase="Running")
    api("PATCH", PODS.path_of(pod := ns.pod()), {"metadata": {"finalizers": None}})
    api("DELETE", PODS.path_of(pod), gracePeriodSeconds=0)
    ns.await_fields(reason="PodLost")
    assert (summary(ns.finished()), ns.items(PODS)) == (("Failed", "Reclaimed", 1), [])


def test_ttl_deletes_the_job_and_may_be_set_late(ns):
    ns.apply(manifest("early", script="true", ttlAfterFinished=1), manifest("late", script="true"))
    until(lambda: "shelljob.dev/settled" in ns.get("late")["metadata"].get("labels", {}))
    ns.patch("late", ttlAfterFinished="1h")
    ns.kubectl("wait", "--for=condition=Finished", "shelljob/late")
    ns.patch("late", ttlAfterFinished=1)
    until(lambda: not ns.items(JOBS) and not ns.items(PODS))


def test_a_copy_from_a_backup_is_held(ns):
    ns.start("echo ran >> /shared/ledger", end=None).finished()
    backup = until(lambda: (job := ns.get()) and "labels" in job["metadata"] and job)
    ns.kubectl("delete", "shelljob/job")
    kept = {key: backup["metadata"][key] for key in ("labels", "annotations")}
    api("POST", JOBS.path(ns.name), manifest(metadata=kept, **backup["spec"]))
    assert (conditions(ns.await_fields(reason="Restored"))["Stalled"], ns.ledger()) == (True, ["ran"])
    ns.kubectl("annotate", "shelljob/job", "shelljob.dev/uid-")
    assert (ns.finished()["phase"], ns.ledger()) == ("Succeeded", ["ran", "ran"])


def test_a_pod_that_no_job_expects_is_deleted(ns):
    pod = ns.start(BLOCK).ready().pod()
    kept = {key: pod["metadata"][key] for key in ("labels", "annotations", "finalizers")}
    api(
        "POST",
        PODS.path(ns.name),
        {
            "metadata": {"name": "twin", **kept},
            "spec": pod["spec"] | {"nodeName": None, "nodeSelector": {"no": "such"}},
        },
    )
    until(lambda: not ns.get("twin", PODS))
    assert ns.await_fields(phase="Running")["attempt"] == 1


def test_a_child_that_cannot_be_killed_ends_with_the_container_before_the_end_hook(ns):
    tools = {"name": "tools", "mountPath": "/tools"}
    sudo = {"name": "sudo", **DEBIAN, "command": ["install", "-m", "4755", "/usr/bin/setpriv", "/tools"]}
    pod = {"initContainers": [sudo | {"volumeMounts": [tools]}], "volumes": [{"name": "tools", "emptyDir": {}}]}
    user = {"runAsUser": 1000}
    ns.start(
        f"/tools/setpriv --reuid 0 {BLOCK}",
        graceTimeout=1,
        pod=pod,
        volumeMounts=[tools],
        securityContext=user,
        **DEBIAN,
    )
    ns.ready().patch(cancel=True)
    assert "could not kill sleep" in ns.finished()["message"]
    assert ns.ledger() == ["end 1 Cancelled true"]


def test_a_quota_that_forbids_the_deadline_does_not_keep_other_containers_alive(ns):
    ns.kubectl("create", "quota", "none", "--hard=pods=0", "--scopes=Terminating")
    other = {"name": "other", **BUSYBOX, "command": ["sh", "-c", "trap exit TERM; sleep 999 & wait"]}
    assert ns.start("true", pod={"containers": [other]}).finished()["phase"] == "Succeeded"
    until(lambda: not ns.items(PODS) and not ns.get()["metadata"].get("finalizers"))
