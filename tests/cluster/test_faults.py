"""The operator, the API server and the node fail in turn."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import urllib3

from shelljob_operator.kube.resources import JOBS, PODS
from tests import chaos
from tests.cluster.harness import (
    AWAIT_GO,
    BLOCK,
    api,
    leader,
    leader_pod,
    node,
    operator_down,
    pid_of,
    request,
    restart_api_server,
    sidecar_image,
    signal_component,
)
from tests.support import SHELLJOB, manifest, summary, until

pytestmark = pytest.mark.disruptive


def test_while_the_operator_is_down(ns):
    ns.apply(manifest("finished", script="true"))
    until(lambda: "labels" in ns.get("finished")["metadata"])
    ns.start(AWAIT_GO, retry={"limit": 3}).ready()
    ns.start(BLOCK, "watchful", hooks={"configMap": None}, interrupt={"operatorTimeout": 6}).ready()
    pod = ns.pod()["metadata"]["name"]
    with operator_down():
        ns.kubectl("delete", "shelljob/finished", "--timeout=20s")
        until(lambda: ns.pod("watchful")["status"]["phase"] == "Failed")
        ns.touch("go")
        until(lambda: ns.pod()["status"]["phase"] == "Succeeded")
        ns.kubectl("delete", "pod", pod, "--force", "--wait=false")
    assert (summary(ns.finished()), ns.ledger()) == (("Succeeded", "Completed", 0), ["start", "end 0 Completed false"])
    assert summary(ns.finished("watchful")) == ("Failed", "OperatorLost", 1)


@pytest.mark.parametrize("way", ["shutdown", "crash"])
def test_another_replica_takes_over(ns, way):
    ns.start(AWAIT_GO).ready()
    old = until(leader_pod)
    if way == "shutdown":
        api("DELETE", PODS.path_of(old))
    else:
        node("kill", "-KILL", pid_of(old))
    ns.touch("go")
    assert (ns.finished()["phase"], ns.ledger()) == ("Succeeded", ["start", "end 0 Completed false"])
    assert way == "crash" or until(lambda: leader() not in ("", old["metadata"]["name"]))


def test_an_outage_of_the_api_server_loses_neither_a_result_nor_a_line(ns, tmp_path):
    script = "until [ -e /shared/go ]; do echo $((n += 1)); sleep 0.02; done; echo $n > /shared/count"
    (tmp_path / "job.json").write_text(json.dumps(manifest(**ns.spec(script))))
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen([SHELLJOB, "run", "-n", ns.name, tmp_path / "job.json"], stdout=log) as run,
    ):
        try:
            until((tmp_path / "log").read_text)
            signal_component("kubelet", "KILL")
            size = len((tmp_path / "log").read_text())
            until(lambda: len((tmp_path / "log").read_text()) > size + 100)
            signal_component("kube-apiserver", "STOP")
            try:
                ns.touch("go")
                until(lambda: "lost the lead" in operator_logs(), 60, every=1)
            finally:
                restart_api_server()
            assert run.wait(150) == 0
        finally:
            run.kill()
    assert (tmp_path / "log").read_text().split() == [str(number + 1) for number in range(int(ns.ledger("count")[0]))]


def operator_logs():
    """From the node's files, as the API server may be away."""
    return node(
        "sh",
        "-c",
        "find pod-logs /var/log/pods -path '*/shelljob_shelljob-*' -name '*.log' -mmin -1 | xargs -r tail -n 3",
        check=False,
    ).stdout


@contextmanager
def proxy(on_watch, status_of=lambda _: None):
    """The API server over plain HTTP, with `on_watch(handler)` asked first about each watch."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            if status := status_of(self.path):
                return self.begin(status)
            if "watch=true" in self.path and on_watch(self):
                return None
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            answer = request(self.command, self.path, body, self.headers.get("Content-Type", ""), stream=True)
            self.begin(answer.status)
            with suppress(OSError, urllib3.exceptions.HTTPError):
                for chunk in answer.stream():
                    self.wfile.write(chunk)
            return None

        def begin(self, status):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()

        def log_message(self, *_):
            pass

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def own_operator(ns, port, folder, *options):
    """An operator for one namespace, here rather than in a pod. Yields a function that gets one of its pages."""
    sidecar = f"--sidecar-image={sidecar_image()}"
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": ns.name}}],
        "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "u", "user": {"token": "any"}}],
    }
    (folder / "config").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        own_port = free.getsockname()[1]
    words = [
        Path(sys.executable).with_name("shelljob-operator"),
        sidecar,
        f"--namespace={ns.name}",
        f"--port={own_port}",
        *options,
    ]
    with operator_down(), subprocess.Popen(words, env={"KUBECONFIG": str(folder / "config")}) as process:
        try:
            yield lambda page: urllib3.request("GET", f"http://127.0.0.1:{own_port}/{page}")
        finally:
            process.terminate()


def test_silent_watches_are_made_up_for_and_fail_the_liveness_probe(ns, tmp_path):
    over = threading.Event()

    def say_nothing(handler):
        handler.begin(200)
        return over.wait(200) or True

    with proxy(say_nothing) as port, own_operator(ns, port, tmp_path, "--resync-seconds=2") as page:
        ns.start("echo start >> /shared/ledger")
        assert (ns.finished()["phase"], ns.ledger()) == ("Succeeded", ["start", "end 0 Completed false"])
        for name in ("second", "third"):
            ns.start("true", name).finished(name)
        assert page("healthz").status == 500
        over.set()


def test_after_a_410_the_watches_start_again_and_the_metrics_tell_the_story(ns, tmp_path):
    seen = set()

    def gone_once(handler):
        if (kind := (handler.path.partition("?")[0], "%21" in handler.path or "!" in handler.path)) in seen:
            return False
        seen.add(kind)
        handler.begin(200)
        return handler.wfile.write(b'{"type": "ERROR", "object": {"code": 410, "message": "too old"}}\n')

    with proxy(gone_once) as port, own_operator(ns, port, tmp_path, "--resync-seconds=3600") as page:
        until(lambda: sum(path.endswith(("/pods", "/shelljobs", "/shellcronjobs")) for path, _ in list(seen)) == 5)
        ns.start(f"trap '' TERM; {BLOCK}", graceTimeout=1).ready().patch(cancel=True)
        ns.finished()
        metrics = page("metrics").data.decode()
        assert page("healthz").status == 200
    for line in (
        f'shelljob_runs_total{{namespace="{ns.name}",reason="Cancelled",result="Cancelled"}} 1.0',
        f'shelljob_forced_kills_total{{cause="Cancelled",namespace="{ns.name}"}} 1.0',
        f'shelljob_hooks_total{{hook="end",namespace="{ns.name}",result="Succeeded"}} 1.0',
        f'shelljob_grace_used_ratio_sum{{namespace="{ns.name}"}} 1.0',
        "shelljob_leader 1.0",
    ):
        assert line in metrics
    assert ns.items(JOBS)[0]["status"]["attempt"] == 1


def test_a_deleted_namespace_or_crd_leaves_the_rest_served(ns, tmp_path):
    def is_gone(path):
        return "/namespaces/deleted/" in path or "/shelltasks" in path

    def status_of(path):
        return (404 if "/shelltasks" in path else 403) if is_gone(path) else None

    with proxy(lambda _: False, status_of) as port, own_operator(ns, port, tmp_path, "--namespace=deleted") as page:
        assert ns.start("true").finished()["phase"] == "Succeeded"
        metrics = page("metrics").data.decode()
    for kind, namespace in (("ShellJob", "deleted"), ("ShellTask", ns.name)):
        assert f'shelljob_unserved{{kind="{kind}",namespace="{namespace}"}} 1.0' in metrics


def test_a_short_chaos_run():
    assert chaos.run(seed=1, count=40).broken == {}
