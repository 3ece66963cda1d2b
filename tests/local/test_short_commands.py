"""What the short commands load, print and send, against a mock on loopback."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.mock_cluster import kubeconfig, plain_environment, serving
from tests.support import ROOT, SHELLJOB, manifest


def stored(name):
    return json.loads((ROOT / f"tests/unit/stored/v1/{name}.json").read_text())


@pytest.fixture
def objects():
    """By kind, for any name."""
    return {"shelljobs": stored("job-finished"), "shellcronjobs": stored("schedule-active")}


@pytest.fixture
def shelljob(tmp_path, objects):
    def handle(request):
        kind, *name = urlsplit(request.path).path.split("/")[6:]
        if request.command == "PATCH" and "on patch" in objects:
            objects["on patch"](request.body)
        if request.command == "POST":
            request.reply(request.body)
        elif "watch=" in request.path:
            request.reply({"type": "MODIFIED", "object": objects["changed"]})
        elif name:
            request.reply(objects[kind])
        else:
            request.reply({"items": objects.get(f"all {kind}", []), "metadata": {"resourceVersion": "1"}})

    def run(*words, code=0, before=()):
        variables = plain_environment(KUBECONFIG=str(tmp_path / "config"), TZ="Asia/Tokyo")
        done = subprocess.run([*before, SHELLJOB, *words], env=variables, capture_output=True, text=True, timeout=60)
        assert done.returncode == code, done.stderr
        return done

    with serving(handle) as port:
        (tmp_path / "config").write_text(json.dumps(kubeconfig(f"http://127.0.0.1:{port}")))
        yield run


@pytest.mark.parametrize("command", ["cancel", "describe", "trigger", "history", "locks"])
def test_a_short_command_loads_nothing_heavy(shelljob, command):
    said = shelljob(command, "name", before=[sys.executable, "-X", "importtime"]).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert imported & {"aiohttp", "pydantic", "kubernetes", "kopf", "re2"} == {"aiohttp"}


def test_describe_of_an_evicted_job_does_not_contradict_itself_and_its_tail_stays_text(shelljob, objects):
    status = objects["shelljobs"]["status"]
    status |= {"phase": "Failed", "reason": "Reclaimed", "attempt": 1, "failures": 1, "reclaims": 0}
    status["attempts"][-1]["logTail"] = "a\tb\n\x1b[2Jc\n"
    described = shelljob("describe", "name").stdout
    assert ("Failed (Reclaimed)" in described, "0 reclaimed" in described) == (True, False)
    assert described.endswith("\n  a       b\n  \\x1b[2Jc\n")


def test_history_is_a_table_in_this_machines_zone(shelljob, objects):
    objects["shellcronjobs"]["status"] = {
        "history": [
            "2026-01-01T00:00:00Z Succeeded Completed a-1 Schedule 2026-01-01T00:00:00Z 3s 0 fine",
            "2026-01-02T00:00:00Z Missed Blocked - Schedule 2026-01-02T00:00:00Z - - 100% \x1b[2J",
        ]
    }
    objects["shellcronjobs"]["metadata"]["name"] = "a"
    assert shelljob("history", "a", "--since", "2026-01-01 09:01").stdout.splitlines() == [
        "TIME                 NAME        RESULT  REASON   JOB  TRIGGER   DURATION  EXIT  MESSAGE",
        "2026-01-02 09:00:00  schedule/a  Missed  Blocked  -    Schedule  -         -     100% \\x1b[2J",
    ]


@pytest.mark.parametrize(("delivered", "code", "said"), [(True, 0, "delivered"), (False, 1, "did not arrive: why")])
def test_trigger_says_whether_an_alerts_test_message_arrived(shelljob, objects, delivered, code, said):
    def answer(patch):
        (request,) = patch["metadata"]["annotations"].values()
        alert = manifest("ops", {"namespace": "default", "uid": "u", "resourceVersion": "1"}, "ShellAlert")
        status = {"requests": patch["metadata"]["annotations"], "test": {"request": "older", "delivered": True}}
        test = {"request": request, "delivered": delivered, "message": "why"}
        objects["shellalerts"], objects["changed"] = (
            alert | {"status": status},
            alert | {"status": status | {"test": test}},
        )

    objects["on patch"] = answer
    done = shelljob("trigger", "alert/ops", code=code)
    assert said in done.stdout + done.stderr


def test_wait_goes_by_the_latest_rerun_though_the_one_between_is_gone(shelljob, objects):
    def job(name, second, phase, rerun_of=None):
        annotations = {"shelljob.dev/rerun-of": rerun_of} if rerun_of else {}
        metadata = {"namespace": "default", "uid": name, "resourceVersion": "2", "annotations": annotations}
        body = manifest(name, metadata | {"creationTimestamp": f"2026-01-01T00:00:0{second}Z"})
        return body | {"status": {"phase": phase} | ({} if phase == "Running" else {"finishTime": "2026-01-02"})}

    objects["all shelljobs"] = [job("third", 1, "Running", "first,2"), job("first", 1, "Failed")]
    objects["changed"] = job("third", 1, "Succeeded", "first,2")
    assert shelljob("wait", "-l", "a=b", "-o", "name").stdout == "shelljob/third\n"
    objects["all shelljobs"].append(job("other", 0, "Failed"))
    shelljob("wait", "-l", "a=b", code=1)
