"""Looking into a pod: what depends on the bundled runtime, on a container's rights, and on a real `kubectl exec`."""

import re

from shelljob_sidecar.protocol import layout
from tests.cluster.harness import BLOCK, BUSYBOX, DEBIAN
from tests.support import manifest, until

IN_POD = f"{layout.BIN}/shelljob"


def test_a_job_says_where_it_is_and_what_it_used(ns):
    ns.start(f"cd /\nheld=$(head -c 20000000 /dev/zero | tr '\\0' x)\n{BLOCK}\ntrue", end=None).ready()
    pod = ns.pod()["metadata"]["name"]
    until(lambda: re.search("sleeping +sleep 999", ns.kubectl("exec", pod, "--", IN_POD, "ps").stdout))
    shown = ns.kubectl("exec", pod, "--", IN_POD, "shell", "sh", "-c", "echo $SHELLJOB_NAME $PWD").stdout
    assert shown == "job /work\n"
    ns.patch(cancel=True)
    status = ns.finished()
    assert re.match(r"stopped at line 3, in sleep \(\w+, sleeping\); ended", status["message"])
    assert status["usage"]["peakMemoryBytes"] == status["attempts"][0]["peakMemoryBytes"] > 20_000_000


def test_root_sees_what_another_users_process_waits_for(ns):
    script = "setpriv --reuid=1000 --regid=1000 --clear-groups bash -c 'flock /tmp flock /tmp true'"
    ns.start(f"touch /shared/ready\n{script}", end=None, **DEBIAN).ready()
    pod = ns.pod()["metadata"]["name"]
    until(lambda: "file lock" in ns.kubectl("exec", pod, "--", IN_POD, "ps").stdout)
    ns.patch(cancel=True)
    assert re.match(r"stopped at line 2, in flock \(\w+, waiting for a file lock\)", ns.finished()["message"])


def test_an_image_without_bash_gets_sh(ns):
    ns.start(BLOCK, end=None, **BUSYBOX).ready()
    pod = ns.pod()["metadata"]["name"]
    assert ns.kubectl("exec", "-i", pod, "--", IN_POD, "shell", stdin="echo $SHELLJOB_ATTEMPT").stdout == "1\n"


def test_an_image_without_a_shell_says_so_and_still_has_ps(ns):
    ns.apply(manifest(command=["/pause"], image="localhost/pause:latest", imagePullPolicy="Never"))
    ns.await_fields(phase="Running")
    pod = ns.pod()["metadata"]["name"]
    until(lambda: ns.kubectl("exec", pod, "--", IN_POD, "ps", check=False).stdout.startswith("in pause ("))
    done = ns.kubectl("exec", pod, "--", IN_POD, "shell", check=False)
    assert (done.returncode, "this image has no shell" in done.stderr) == (127, True)
