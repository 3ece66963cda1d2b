"""What only a pod can show of how a script or a command starts."""

from shelljob_operator.kube.resources import PODS
from shelljob_sidecar.protocol.report import Report
from tests.cluster.harness import BUSYBOX, DEBIAN
from tests.support import config_map, manifest, summary, until

NO_SHELL = {"image": "localhost/pause:latest", "imagePullPolicy": "Never"}


def test_a_script_finds_a_user_the_in_pod_command_and_no_python(ns):
    finds_no_python = "! grep -ai 'pytho[n]' /proc/[0-9]*/{comm,cmdline}"  # where `pgrep -f python` looks
    ns.apply(manifest(script=f"#!/bin/bash -l\nset -e; shelljob output user $(whoami); {finds_no_python}"))
    assert (summary(status := ns.finished()), ns.logs()) == (("Succeeded", "Completed", 0), "")
    assert status["outputs"] == {"user": "shelljob"}


def test_only_the_script_sees_ld_preload(ns):
    script = (
        'shelljob output a b; echo "$LD_PRELOAD"; grep -l libapt /proc/$$/maps /proc/$PPID/maps | wc -l; env | grep ^LD'
    )
    ns.apply(manifest(script=script, env=[{"name": "LD_PRELOAD", "value": "libapt-pkg.so.6.0"}], **DEBIAN))
    assert ns.finished()["phase"] == "Succeeded"
    assert ns.logs().split() == ["libapt-pkg.so.6.0", "1", "LD_PRELOAD=libapt-pkg.so.6.0"]


def test_a_command_gets_the_words_that_a_container_gets(ns):
    words = {
        "command": ["printf", "[%s]"],
        "args": ["$(A)", "$$(A)", "$(FROM_MAP)", "$(NODE)", "$(PATH)", "$(KUBERNETES_SERVICE_PORT)", "$$", "", "🐚"],
        "env": [
            {"name": "A", "value": "a"},
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "envFrom": [{"prefix": "FROM_", "configMapRef": {"name": "values"}}],
        **BUSYBOX,
    }
    plain = {"restartPolicy": "Never", "containers": [{"name": "plain", **words}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "plain"}, "spec": plain}
    ns.apply(config_map("values", data={"MAP": "m"}), manifest(**words), pod)
    assert ns.finished()["phase"] == "Succeeded"
    until(lambda: ns.get("plain", PODS)["status"]["phase"] == "Succeeded")
    assert ns.logs().strip() == ns.kubectl("logs", "plain").stdout.strip()
    assert ns.logs().startswith("[a][$(A)][m]")


def test_a_command_needs_no_shell_and_its_hook_says_that_it_does(ns):
    ns.apply(config_map(end="true"), manifest(command=["/pause"], timeout=1, hooks={"configMap": "hooks"}, **NO_SHELL))
    assert (summary(status := ns.finished()), status["scriptExitCode"]) == (("Failed", "Timeout", 1), 0)
    assert "this image has no shell" in status["hooks"]["endOfRun"]["message"]


def test_files_arrive_and_a_command_finds_them(ns):
    files = {"bin/show": '#!/bin/sh\ncd "$SHELLJOB_FILES"; cat data sql/*', "data": "$$ $(A) 🐚\r\n"}
    ns.apply(
        config_map("migrations", data={"001.sql": "one\n", "002.sql": "two\n"}),
        manifest(
            command=["$(SHELLJOB_FILES)/bin/show"],
            files=files,
            filesFrom=[{"configMapRef": {"name": "migrations"}, "path": "sql"}],
            **BUSYBOX,
        ),
    )
    assert (ns.finished()["phase"], ns.logs()) == ("Succeeded", "$$ $(A) 🐚\none\ntwo\n")


def test_a_full_state_volume_stops_no_stop_and_no_hook(ns):
    """The node's disk cannot be filled, so this is a copy of a job's pod with a tiny volume."""
    script = "trap 'shelljob interrupt' EXIT; cat /dev/zero > $SHELLJOB_FILES/fill || sleep 999"
    ns.start(script, end="shelljob output hook ran", timeout=2, pod={"nodeSelector": {"no": "such"}})
    original = ns.pod()
    spec = original["spec"] | {"nodeSelector": {}}
    state = next(volume for volume in spec["volumes"] if volume["name"] == "shelljob-state")
    state["emptyDir"] = {"medium": "Memory", "sizeLimit": "1Mi"}
    annotations = original["metadata"]["annotations"]
    ns.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "copy", "annotations": annotations}, "spec": spec}
    )

    def ending():
        statuses = ns.get("copy", PODS)["status"].get("containerStatuses", [])
        return statuses and statuses[0]["state"].get("terminated")

    report, log = Report.loads(until(ending)["message"]), ns.kubectl("logs", "copy").stdout
    assert ("No space left" in log, "SHELLJOB_CAUSE=Timeout" in log) == (True, True), log
    assert (report.end_hook.result, report.outputs) == ("Succeeded", {"hook": "ran"})
