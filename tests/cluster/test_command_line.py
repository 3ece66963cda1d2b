import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import yaml

from shelljob_operator.kube.resources import CONFIG_MAPS, JOBS
from tests.cluster.harness import BLOCK, BUSYBOX, command, kubectl
from tests.support import SHELLJOB, manifest, summary, until


def error(done):
    assert (done.returncode, len(done.stderr.splitlines())) == (125, 1), done.stderr
    return done.stderr


def test_run_follows_every_attempt_and_exits_with_the_jobs_code(ns):
    job = manifest(script='echo "$SHELLJOB_ATTEMPT $A $1"; printf partial; exit 3', retry={"delay": 0})
    options = ["--retries", "1", "-e", "A=$(B)", "--image", BUSYBOX["image"], "--image-pull-policy", "Never"]
    done = ns.shelljob("run", "-", "arg", *options, stdin=json.dumps(job), check=False)
    assert (done.returncode, done.stdout) == (3, "1 $(B) arg\npartial2 $(B) arg\npartial")
    assert done.stderr.splitlines()[-1] == "shelljob: Failed (ScriptFailed): the script exited with code 3"
    assert ns.shelljob("logs", "job").stdout == done.stdout
    assert ns.shelljob("logs", "sj/job", "--attempt", "2", "-f").stdout == "2 $(B) arg\npartial"
    assert "rerun job" in error(ns.shelljob("run", "-", stdin=json.dumps(job), check=False))


def test_run_with_json_and_hooks_from_a_folder(ns):
    done = ns.shelljob("run", "examples/checksum.sh", "--hooks", "examples/hooks", "-o", "json")
    job = json.loads(done.stdout)
    assert f"checksum ended: Succeeded, exit code 0\nsha256={job['status']['outputs']['sha256']}\n" in done.stderr
    ns.kubectl("delete", "shelljob", job["metadata"]["name"])
    until(lambda: not ns.get(job["spec"]["hooks"]["configMap"], CONFIG_MAPS))


def test_binary_output_and_a_long_line_pass_through(ns):
    script = "printf '\\0\\377\\n'; head -c 3000000 /dev/zero | tr '\\0' x; echo"
    done = subprocess.run(
        [SHELLJOB, "run", "-n", ns.name, "-"], input=script.encode(), capture_output=True, timeout=120
    )
    assert (done.returncode, done.stdout == b"\0\xff\n" + b"x" * 3_000_000 + b"\n") == (0, True)


def test_ctrl_c_cancels_and_a_second_one_kills(ns, tmp_path):
    script = "#!/bin/sh\ntrap 'touch /shared/trapped' TERM; touch /shared/ready; while :; do sleep 1; done"
    (tmp_path / "job.yaml").write_text(yaml.safe_dump_all(ns.objects(script, graceTimeout="1h")))
    with subprocess.Popen([SHELLJOB, "run", "-n", ns.name, tmp_path / "job.yaml"]) as run:
        try:
            for file in ("ready", "trapped"):
                ns.ready(file)
                run.send_signal(signal.SIGINT)
            assert run.wait(90) == 1
        finally:
            run.kill()
    assert (ns.status()["scriptExitCode"], ns.ledger()) == (137, ["end 1 Cancelled false"])
    timeline = ns.shelljob("describe", "job").stdout.partition("Timeline")[2]
    for moment in ("created", "attempt 1 started", "interrupted: Cancelled [", "then SIGKILL", "end hook: Succeeded"):
        assert moment in timeline
    again = json.loads(ns.shelljob("rerun", "job", "--dry-run=server", "-o", "json").stdout)["spec"]
    assert (again["graceTimeout"], again["cancel"], again["hooks"]["source"]) == ("1h", False, "job")


def test_run_says_what_it_waits_for(ns):
    job = manifest(script="", envFrom=[{"secretRef": {"name": "absent"}}], startTimeout=3)
    said = ns.shelljob("run", "-", stdin=json.dumps(job), check=False).stderr
    assert 'shelljob: CreateContainerConfigError: secret "absent" not found' in said
    assert "nothing has started" in error(ns.shelljob("logs", "job", check=False))


def test_a_group_is_suspended_resumed_cancelled_waited_for_and_rerun(ns):
    names = ["a", "b"]
    ns.apply(
        *(manifest(name, {"labels": {"batch": "1"}}, **ns.spec(BLOCK)) for name in names),
        manifest("c", script="", suspend=True),
    )

    def all_reach(**fields):
        for name in names:
            ns.await_fields(name, **fields)

    all_reach(phase="Running")
    assert "has not finished" in error(ns.shelljob("rerun", "a", check=False))
    assert ns.shelljob("wait", "a", "--timeout", "1s", check=False).returncode == 124
    assert ns.shelljob("cancel", "a", "--dry-run").stdout == "shelljob/a cancelled (dry run)\n"
    assert ns.shelljob("suspend", "-l", "batch=1").stdout == "shelljob/a suspended\nshelljob/b suspended\n"
    all_reach(phase="Suspended")
    ns.shelljob("resume", *names)
    all_reach(phase="Running", attempt=2)
    ns.shelljob("cancel", "-l", "batch=1", "--force")
    waited = ns.shelljob("wait", "-l", "batch=1", check=False)
    assert (waited.returncode, waited.stdout.count("Cancelled (Cancelled)"), ns.status("c")["phase"]) == (
        1,
        2,
        "Suspended",
    )
    assert "had already finished" in ns.shelljob("cancel", "a").stdout
    copy = ns.shelljob("rerun", "a", "-o", "name").stdout.strip().partition("/")[2]
    assert summary(ns.await_fields(copy, phase="Running")) == ("Running", "Running", None)


def test_detach_and_dry_run(ns):
    assert yaml.safe_load(ns.shelljob("run", "examples/hello.yaml", "--dry-run=server", "-o", "yaml").stdout)[
        "metadata"
    ]["uid"]
    assert ns.items(JOBS) == []
    name = ns.shelljob("run", "-", "--detach", "-o", "name", stdin="echo hello").stdout.strip()
    assert (ns.shelljob("logs", "-f", name).stdout, ns.shelljob("wait", name).returncode) == ("hello\n", 0)
    assert (
        "Succeeded"
        in command(
            "env", f"PATH={sys.prefix}/bin:{os.environ['PATH']}", "kubectl", "shelljob", "describe", name, "-n", ns.name
        ).stdout
    )


@pytest.fixture
def kubeconfig(tmp_path):
    """Writes a copy of the test cluster's kubeconfig with another user or server."""

    def write(user=None, **cluster):
        config = json.loads(kubectl("config", "view", "--minify", "--flatten", "-o", "json").stdout)
        config["users"][0]["user"] = user or config["users"][0]["user"]
        config["clusters"][0]["cluster"] |= cluster
        (tmp_path / "config").write_text(json.dumps(config))
        return f"--kubeconfig={tmp_path / 'config'}"

    return write


def plugin(script):
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "sh",
            "args": ["-c", script],
            "interactiveMode": "Never",
        }
    }


def test_an_exec_plugin_and_the_aggregated_roles(ns, kubeconfig):
    token = ns.kubectl("create", "token", "default").stdout.strip()
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}
    as_user = kubeconfig(plugin(f"echo '{json.dumps(credential)}'"))
    assert "--verb=create --resource=shelljobs.shelljob.dev" in error(
        ns.shelljob("run", "-", as_user, stdin="", check=False)
    )
    ns.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", f"--serviceaccount={ns.name}:default")
    until(lambda: ns.kubectl("auth", "can-i", "create", "shelljobs", as_user, check=False).returncode == 0)
    assert ns.shelljob("run", "-", as_user, stdin="echo allowed").stdout == "allowed\n"


def test_errors_are_one_line_with_the_remedy(ns, kubeconfig):
    def fails(*words):
        return error(ns.shelljob(*words, check=False))

    assert "kubectl get shelljobs -A" in fails("describe", "absent")
    assert "kubectl get shellcronjobs -A" in fails("trigger", "absent")
    assert "is not the name of" in fails("cancel", "../pods/x")
    assert "matches a=b" in fails("cancel", "-l", "a=b")
    assert "kubeconfig cannot be used" in fails("logs", "job", "--context", "absent")
    assert "log in again" in fails("logs", "job", kubeconfig({"token": "wrong"}))
    assert "credential plugin failed" in fails("logs", "job", kubeconfig(plugin("exit 1")))
    server = kubectl("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}").stdout
    assert "install the Helm chart" in fails("logs", "job", kubeconfig(server=f"{server}/apis/absent.shelljob.dev/v1"))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "cannot reach the cluster" in fails(
            "logs", "job", kubeconfig(server=f"https://127.0.0.1:{unheard.getsockname()[1]}")
        )
