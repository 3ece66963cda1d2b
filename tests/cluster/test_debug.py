"""`shelljob ps`, `exec` and `debug`, with a real terminal, kubectl and pod."""

import json

import psutil

from shelljob_operator.kube.resources import JOBS, PODS
from tests.cluster.harness import BLOCK, BUSYBOX, kubectl
from tests.cluster.tmux import window
from tests.support import SHELLJOB, manifest, until

DEBUG_JOBS = "shelljob.dev/debug"
PROMPT = "type: shelljob script"


def nothing_is_left(ns, *kept):
    def left():
        jobs = {job["metadata"]["name"] for job in ns.items(JOBS)}
        return (jobs | {pod["metadata"]["labels"]["shelljob.dev/job"] for pod in ns.items(PODS)}) - set(kept)

    until(lambda: not left(), what=left)
    assert json.loads(ns.shelljob("locks", "-o", "json").stdout) == []


def test_a_failed_job_of_a_chain_fails_again_in_its_debug_shell(ns):
    ns.apply(manifest("dump", script="shelljob output file a.sql"))
    script = 'source "$SHELLJOB_FILES/lib.sh"\ncheck "/shared/$SHELLJOB_INPUT_file"'
    files = {"lib.sh": 'check() { ls "$1"; }'}
    ns.start(script, "load", after=[{"jobName": "dump"}], files=files, locks=[{"name": "db"}])
    message = ns.finished("load")["message"]
    assert "line" in message
    with window() as terminal:
        terminal.enter(f"{SHELLJOB} -n {ns.name} debug load; echo left with $?")
        terminal.shows(PROMPT)
        assert "holds db" in terminal.screen
        terminal.enter("shelljob script")
        terminal.shows(f"shelljob: {message}")
        assert "cannot access '/shared/a.sql'" in terminal.screen

        terminal.tmux("resize-window", "-x", "131", "-y", "41")
        terminal.enter("until [ \"$(stty size)\" = '41 131' ]; do sleep 0.1; done; echo resized $((6 * 7))")
        terminal.shows("resized 42")

        terminal.enter(BLOCK)
        ns.ready()
        terminal.tmux("send-keys", "C-c")
        terminal.shows("^C")
        terminal.enter("echo sleep ended with $?; exit 3")
        terminal.shows("left with 3")
        assert "sleep ended with 130" in terminal.screen
    nothing_is_left(ns, "dump", "load")
    assert len(ns.ledger()) == 1  # from the end hook of `load` itself


def test_a_lost_terminal_ends_the_heartbeats_and_leaves_time_to_come_back(ns):
    """The pod's own tests show that it ends a minute later."""
    ns.apply(manifest(script="true", suspend=True, locks=[{"name": "db"}]))
    with window() as terminal:
        terminal.enter(f"{SHELLJOB} -n {ns.name} debug job")
        terminal.shows(PROMPT)
        terminal.enter("echo $((6 * 7)) in the pod; sleep 999")
        terminal.shows("42 in the pod")
        on_this_machine = psutil.Process(terminal.shell_pid).children(recursive=True)
        assert "kubectl" in [process.name() for process in on_this_machine]
    until(lambda: not any(map(is_alive, on_this_machine)))
    (name,) = [job["metadata"]["name"] for job in ns.items(JOBS, labelSelector=DEBUG_JOBS)]
    assert "sleep 999" in ns.shelljob("ps", name).stdout
    assert not ns.get(name)["spec"]["cancel"]
    ns.shelljob("cancel", name)
    nothing_is_left(ns, "job")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_ps_and_exec_reach_a_running_job_only_with_the_right_to(ns, tmp_path):
    ns.start(BLOCK, end=None, env=[{"name": "TABLE", "value": "orders"}], **BUSYBOX).ready()
    ns.await_fields(phase="Running")
    until(lambda: "sleep 999" in ns.shelljob("ps", "job").stdout)
    done = ns.shelljob("exec", "job", "--", "sh", "-c", "cat; echo $TABLE; exit 7", stdin="in\n", check=False)
    assert (done.returncode, done.stdout) == (7, "in\norders\n")

    ns.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
    config = json.loads(kubectl("config", "view", "--raw", "--minify", "--flatten", "-o", "json").stdout)
    config["users"][0]["user"]["as"] = "viewer"
    (tmp_path / "config").write_text(json.dumps(config))

    def refusal():
        return ns.shelljob("--kubeconfig", str(tmp_path / "config"), "debug", "job", check=False).stderr

    until(lambda: "--verb=create --resource=pods/exec" in refusal(), what=refusal)
