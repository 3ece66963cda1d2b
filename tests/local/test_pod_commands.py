"""What `ps`, `exec` and `debug` ask of kubectl and of the cluster, with a mock on loopback and a stand-in kubectl."""

import asyncio
import json
import os
from types import SimpleNamespace

import pytest

from shelljob_operator.actions import pod_exec
from shelljob_operator.api import names
from tests.local.stored_objects import job, schedule, storing_cluster
from tests.support import until

# What the in-pod command of commit 5438b75 says to a word that it does not know.
OLD_USAGE = "usage: shelljob interrupt          print the last interrupt; exit 1 if there was none"


class Kubectl:
    """A program named kubectl, which records its arguments and then runs a test's lines."""

    def __init__(self, folder):
        self.path, self.log = folder / "kubectl", folder / "calls"
        self.log.touch()
        self.does("")

    def does(self, lines):
        self.path.write_text(f'#!/bin/sh\necho "$*" >> {self.log}\n{lines}\n')
        self.path.chmod(0o755)

    @property
    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def kubectl(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return Kubectl(tmp_path)


@pytest.fixture
def cluster(tmp_path, kubectl):
    with storing_cluster(tmp_path) as cluster:
        cluster.objects = [job("busy", "Running", pod="busy-1"), job("over", reason="ScriptFailed")]
        yield cluster


def test_ps_goes_to_the_same_cluster_and_its_text_stays_text(cluster, kubectl):
    kubectl.does(r"printf 'at line 2\n\n\033[2J\302\233x\r\n'")
    assert cluster.run("ps", "busy", "--kubeconfig", str(cluster.config)).stdout == "at line 2\n\n\\x1b[2J\\x9bx\\r\n"
    chosen = f"--kubeconfig={cluster.config} --context=mock --namespace=default"
    assert kubectl.calls == [f"exec {chosen} --container=job busy-1 -- /shelljob/bin/shelljob ps"]


def test_exec_passes_on_the_command_and_its_exit_code(cluster, kubectl):
    kubectl.does('case "$*" in *--stdin*) cat; exit 7; esac')
    assert cluster.run("exec", "busy", "--", "ls", "-n", "--help", stdin="typed", code=7).stdout == "typed"
    assert kubectl.calls[-1].endswith("shelljob shell -- ls -n --help")
    assert "--tty" not in kubectl.calls[-1]


@pytest.mark.parametrize("command", ["ps", "exec"])
@pytest.mark.parametrize(
    ("name", "kubectl_does", "said"),
    [
        ("over", "", "over is not running: it is Failed (ScriptFailed); `shelljob debug over`"),
        ("schedule/s", "", "no job of schedule/s is running"),
        ("export", "", "export is a group; name the job of one of its items: export-0 (acme)"),
        ("busy", f"echo '{OLD_USAGE}' >&2; exit 2", "busy-1 was started by an older ShellJob"),
        ("busy", "echo 'error: no such container' >&2; exit 1", "cannot look into pod busy-1: error: no such"),
    ],
)
def test_what_cannot_be_looked_into_says_why(cluster, kubectl, command, name, kubectl_does, said):
    of_item = {names.GROUP_UID_LABEL: "export", names.ITEM_INDEX_LABEL: "0"}
    texts = {names.GROUP_ANNOTATION: "export", names.ITEM_ANNOTATION: "acme"}
    cluster.objects += [
        schedule(),
        job("export", "Running", spec={"forEach": {"items": ["acme"]}}, group={"total": 1}),
        job("export-0", "Running", labels=of_item, annotations=texts, pod="export-0-1"),
    ]
    kubectl.does(kubectl_does)
    assert said in cluster.run(command, name, code=125).stderr


def test_debug_creates_nothing_without_kubectl_or_the_right_to_exec(cluster, monkeypatch):
    cluster.refused = {"pods/exec"}
    assert "--verb=create --resource=pods/exec" in cluster.run("debug", "over", code=125).stderr
    monkeypatch.setenv("PATH", "/nowhere")
    assert "needs kubectl" in cluster.run("debug", "over", code=125).stderr
    assert cluster.created == []


def test_debug_of_a_schedule_is_refused_by_a_release_that_would_run_its_script(cluster):
    cluster.objects.append(schedule())
    cluster.unknown_field = "requiredInputs"  # as in the CRDs of commit 5438b75
    assert "too old for debug jobs" in cluster.run("debug", "s", code=125).stderr
    assert "no parameter 'X'" in cluster.run("debug", "s", "-p", "X=1", code=125).stderr
    assert "-p is for a schedule" in cluster.run("debug", "over", "-p", "X=1", code=2).stderr
    assert cluster.created == []


def test_heartbeats_go_on_through_failures_and_end_with_the_shell(kubectl, monkeypatch, tmp_path):
    monkeypatch.setattr(pod_exec, "HEARTBEAT_SECONDS", 0.5)
    kubectl.does(f'case "$*" in *--stdin*) touch {tmp_path}/open; exec sleep 999; esac; ! test -e {tmp_path}/open')
    pod = pod_exec.PodExec(SimpleNamespace(kubectl_options=[]), "default", "pod")

    async def sit_in_a_shell():
        async with pod.shell([], has_terminal=True, is_debug=True) as process:
            await asyncio.to_thread(until, lambda: len(kubectl.calls) >= 4)
        return process.returncode, len(asyncio.all_tasks())

    assert asyncio.run(sit_in_a_shell()) == (-15, 1)
    subcommands = [call.partition("/shelljob/bin/shelljob ")[2] for call in kubectl.calls]
    assert subcommands[:4] == ["heartbeat", "shell --", "heartbeat", "heartbeat"]


def test_a_debug_job_is_in_no_history_and_is_not_waited_for_or_rerun(cluster):
    cluster.objects = [job("fine", "Succeeded"), job("shell", labels={names.DEBUG_LABEL: "fine"})]
    assert [row["job"] for row in json.loads(cluster.run("history", "-o", "json").stdout)] == ["fine"]
    assert cluster.run("wait", "-l", "team=x", "-o", "name").stdout == "shelljob/fine\n"
    assert "is a debug job" in cluster.run("rerun", "shell", code=125).stderr
