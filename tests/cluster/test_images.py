"""Any image with a shell will do."""

import pytest

from shelljob_operator.kube.resources import EVENTS, PODS
from tests.cluster.harness import BLOCK, BUSYBOX, DEBIAN, operator_image
from tests.support import config_map, manifest, summary, until

IMAGES = pytest.mark.parametrize("image", [{}, DEBIAN, BUSYBOX], ids=["default", "debian", "busybox"])
AWKWARD = """$$ $(HOME) $$(x) "double" 'single' 🐚"""


@IMAGES
def test_apply_runs_both_hooks_and_the_script(ns, image):
    ns.start("echo script; shelljob output rows 5", start="echo start $1 $2 $3", end="echo end $2", **image)
    ns.kubectl("wait", "--for=condition=Finished", "shelljob/job", "--timeout=90s")
    assert (summary(ns.status()), ns.status()["outputs"]) == (("Succeeded", "Completed", 0), {"rows": "5"})
    assert ns.logs().splitlines() == ["start job 0 1", "script", "end 0"]
    row = ns.kubectl("get", "sj", "--no-headers").stdout.split()
    assert " ".join(row[:6]) == "job Succeeded Completed 0 1 Succeeded"
    until(lambda: ns.items(EVENTS, fieldSelector="involvedObject.name=job,reason=Completed"))
    until(lambda: not ns.get()["metadata"].get("finalizers"))


@IMAGES
def test_delete_returns_after_the_trap_the_grace_the_kill_and_the_end_hook(ns, image):
    script = f"""
        trap 'echo trap >> /shared/ledger; exit' TERM
        sh -c 'trap "sleep 1; echo child >> /shared/ledger; exit" TERM; touch /shared/child; sleep 999 & wait' &
        sh -c 'trap "" TERM; echo $$ > /tmp/pid; touch /shared/stubborn; exec sleep 999' &
        {BLOCK}"""
    end = 'test -e /proc/$(cat /tmp/pid) || echo "end $2" >> /shared/ledger'
    ns.start(script, end=end, graceTimeout=4, **image).ready().ready("child").ready("stubborn")
    ns.kubectl("delete", "shelljob/job")
    assert ns.ledger() == ["trap", "child", "end 1"]


def test_text_arrives_byte_for_byte(ns):
    quoted = f"cat <<'END'\n{AWKWARD}\nEND\n"
    env = [{"name": "A", "value": "a"}, {"name": "B", "value": "$(A) $$(A)"}]
    script = f'\ufeff{quoted}echo "$1"; echo "$B"\n'.replace("\n", "\r\n")
    ns.start(script, args=[AWKWARD], end=quoted, env=env).finished()
    assert ns.logs().splitlines() == [AWKWARD, AWKWARD, "a $(A)", AWKWARD]


def test_the_largest_script_and_hooks_fit(ns):
    def padded(text, size):
        return f"{text}\n#".ljust(size, "x")

    small = padded("true", 16384)
    ns.start(padded("echo ran", 131072), start=small, end=small, interrupt={"handler": small, "killScript": small})
    assert (ns.finished()["phase"], ns.logs()) == ("Succeeded", "ran\n")


def test_an_image_that_would_mislead_python(ns):
    """It has dash alone and no /tmp, sets PYTHONHOME, PYTHONPATH and LD_LIBRARY_PATH, and stops with SIGINT."""
    script = f"""echo "$PYTHONHOME $PYTHONPATH $LD_LIBRARY_PATH [$LC_CTYPE] [$BASH]" >> /shared/ledger
        shelljob output a b
        trap 'echo unlock >> /shared/ledger' EXIT
        sh -c "trap 'sleep 1; echo child >> /shared/ledger; exit' TERM; {BLOCK}"
        true"""
    ns.start(script, image="localhost/odd:1").ready()
    ns.evict(ns.pod()["metadata"]["name"])
    assert (summary(status := ns.finished()), status["outputs"]) == (("Failed", "Reclaimed", 1), {"a": "b"})
    assert ns.ledger() == ["/odd /odd /odd [] []", "child", "unlock", "end 1 Reclaimed false"]


def test_the_images_hold_nothing_of_the_machine_that_built_them(ns):
    """Or a test could pass on what the real debian:bookworm-slim lacks, such as `ps` or a company's CA."""
    script = "env | grep -E 'CERT|_CA_' || :; command -v ps || :; cat /etc/pip.conf /run/build/* 2>/dev/null || :"
    images = {"default": {}, "operator": {"image": operator_image()}}
    ns.apply(*(manifest(name, script=script, **image) for name, image in images.items()))
    assert [(ns.finished(name)["phase"], ns.logs(name)) for name in images] == [("Succeeded", "")] * 2


def test_busybox_gets_pipefail(ns):
    assert ns.start("false | gzip > /dev/null", **BUSYBOX).finished()["reason"] == "ScriptFailed"


@pytest.mark.parametrize(
    ("script", "image", "said"),
    [("#!/bin/bash\ntrue", BUSYBOX["image"], "needs /bin/bash"), ("true", "localhost/pause:latest", "has no shell")],
)
def test_a_script_that_cannot_start_says_why(ns, script, image, said):
    ns.apply(manifest(script=script, image=image, imagePullPolicy="Never"))
    assert summary(status := ns.finished()) == ("Failed", "StartFailed", 1)
    assert said in status["message"]


def test_a_restricted_namespace_with_a_quota(make_namespace):
    ns = make_namespace(**{"pod-security.kubernetes.io/enforce": "restricted"})
    ns.kubectl("create", "quota", "compute", "--hard=requests.cpu=1,limits.memory=1Gi")
    resources = {"limits": {"cpu": 0.05, "memory": "64Mi"}}
    locked = {
        "runAsUser": 4711,
        "runAsNonRoot": True,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    ns.apply(
        manifest("default", script="id -u; touch here; ! ls /run/secrets 2>/dev/null", resources=resources),
        manifest("own", script="id -u", resources=resources, securityContext=locked, **BUSYBOX),
    )
    assert [(ns.finished(name)["phase"], ns.logs(name)) for name in ("default", "own")] == [
        ("Succeeded", "65532\n"),
        ("Succeeded", "4711\n"),
    ]
    assert ns.pod("own")["status"]["qosClass"] == "Guaranteed"


@pytest.mark.parametrize("image", [{}, BUSYBOX], ids=["default", "busybox"])
def test_one_who_asks_for_root_gets_it(ns, image):
    ns.apply(manifest(script="id -u", pod={"spec": {"securityContext": {"runAsUser": 0}}}, **image))
    assert (ns.finished()["phase"], ns.logs()) == ("Succeeded", "0\n")


def test_awkward_names(ns):
    names = ["a" * 252 + "1", "a" * 252 + "2", "v1.2.3", "12345", "a" * 51 + ".b" * 20]
    ns.apply(*(manifest(name, script='echo "$SHELLJOB_NAME"') for name in names))
    for name in names:
        assert ns.kubectl("logs", ns.finished(name)["pod"]).stdout == f"{name}\n"
    assert len({pod["metadata"]["labels"]["shelljob.dev/job"] for pod in ns.items(PODS)}) == len(names)


def test_script_from_waits_for_its_config_map_and_is_then_pinned(ns):
    source = {"configMapKeyRef": {"name": "scripts", "key": "run.sh"}}
    ns.apply(manifest(scriptFrom=source, retry={"limit": 1, "delay": "3s"}))
    assert "ConfigMap scripts does not exist" in ns.await_fields(reason="ConfigMapMissing")["message"]
    ns.apply(config_map("scripts", data={"run.sh": "echo first; exit 1"}))
    ns.await_fields(attempt=1)
    ns.kubectl("delete", "configmap/scripts")
    assert ("pinned" in ns.finished(), ns.logs()) == (False, "first\nfirst\n")


def test_strangers_in_a_shared_process_namespace_are_left_alone(ns):
    other = {"name": "other", **BUSYBOX, "command": ["sh", "-c", "trap 'exit 0' TERM; sleep 777 & wait"]}
    script = f"until grep -qa 777 /proc/[0-9]*/cmdline; do sleep 0.1; done; trap '' TERM; {BLOCK}".replace(
        "777", "'7\\{3\\}'"
    )
    end = "grep -la 'sleep.7\\{3\\}.$' /proc/[0-9]*/cmdline | wc -l >> /shared/ledger"
    ns.start(
        script, end=end, graceTimeout=1, pod={"shareProcessNamespace": True, "containers": [other]}, **BUSYBOX
    ).ready()
    ns.patch(cancel=True)
    assert ns.finished()["attempts"][0]["interrupt"]["killed"]
    assert ns.ledger() != ["0"]


def test_the_runtime_has_every_module_that_a_complicated_stop_needs(ns):
    """It holds only the modules that the build saw in use, so each branch of the supervisor is taken here."""
    start = "sleep 999 & echo | tee >(sleep 0.5; cat) > /dev/null; printf 'a=\\377\\nbad' > $SHELLJOB_OUTPUT"
    script = f"exec > >(cat); trap '' TERM; kill -WINCH $PPID; {BLOCK}"
    interrupt = {"handler": "#!/no/such", "killScript": "exit 3"}
    ns.start(script, "signals", start=start, interrupt=interrupt, graceTimeout=1, end="sleep 999", hooks={"timeout": 2})
    status = ns.finished("signals")
    assert (status["reason"], status["hooks"]["endOfRun"]["result"]) == ("ScriptFailed", "TimedOut")
    assert "left running" in ns.logs("signals")
    ns.start(f"trap '' TERM; {BLOCK}", interrupt=interrupt, graceTimeout=1, timeout=1)
    assert "needs /no/such, which is not in this image; the kill script exited with code 3" in ns.finished()["message"]
