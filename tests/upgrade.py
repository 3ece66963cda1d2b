"""Installs an earlier commit, upgrades it to this checkout with work in every phase, and checks how all of it ends."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from shelljob_operator.api.values import time_of
from shelljob_operator.kube.resources import JOBS, PODS, SCHEDULES
from tests.cluster.harness import BUSYBOX, KIND, Namespace, api, command, kubectl
from tests.support import ROOT, conditions, config_map, manifest, until

NEVER = "0 0 29 2 *"
NOTE = 'echo "{}" >> "/shared/$LEDGER"'
RAN, AWAIT_GO = NOTE.format("ran"), "until [ -e /shared/go ]; do sleep 0.5; done"
RUNS = f"{RAN}; {AWAIT_GO}"
FAILS_ONCE = f'{RAN}; [ "$SHELLJOB_ATTEMPT" != 1 ]'
CLEANS_UP = f"trap '{AWAIT_GO}; {NOTE.format('trap')}; exit' TERM; {RAN}; sleep 999"
HOOKS = config_map(
    start=NOTE.format("start"),
    end=NOTE.format("end $SHELLJOB_REASON"),
    data={"finishing_endofrun.sh": f"{NOTE.format('end begins')}; {AWAIT_GO}; {NOTE.format('end $SHELLJOB_REASON')}"},
)
LATE_SCRIPT = {"configMapKeyRef": {"name": "late", "key": "script"}}
ONCE = "start, ran, end Completed"
TWICE = "start, ran, ran, end Completed"


class Case(NamedTuple):
    script: str | None
    spec: dict
    phase: str  # at the upgrade
    result: str
    ledger: str


CASES = {
    "gated": Case(RAN, {"pod": {"schedulingGates": [{"name": "test"}]}, **BUSYBOX}, "Pending", "Succeeded", ONCE),
    "scriptless": Case(None, {"scriptFrom": LATE_SCRIPT}, "Pending", "Succeeded", ONCE),
    "running": Case(RUNS, {}, "Running", "Succeeded", ONCE),
    "own-image": Case(f"{RUNS}; exit 3", BUSYBOX, "Running", "Failed", "start, ran, end ScriptFailed"),
    "to-cancel": Case(CLEANS_UP, {}, "Running", "Cancelled", "start, ran, trap, end Cancelled"),
    "to-evict": Case(RUNS, {"retry": {"reclaims": 1}, **BUSYBOX}, "Running", "Succeeded", TWICE),
    "stopping": Case(CLEANS_UP, {}, "Stopping", "Cancelled", "start, ran, trap, end Cancelled"),
    "waiting": Case(FAILS_ONCE, {"retry": {"limit": 1, "delay": "60s"}}, "Waiting", "Succeeded", TWICE),
    "long-wait": Case(
        FAILS_ONCE, {"retry": {"limit": 1, "delay": "1h"}}, "Waiting", "Cancelled", "start, ran, end Cancelled"
    ),
    "suspended": Case(RUNS, {}, "Suspended", "Succeeded", TWICE),
    "finishing": Case(
        FAILS_ONCE,
        {"retry": {"limit": 1, "delay": "1h"}},
        "Finishing",
        "Cancelled",
        "start, ran, end begins, end Cancelled",
    ),
    "succeeded": Case(RAN, {}, "Succeeded", "Succeeded", ONCE),
    "failed": Case(f"{RAN}; exit 3", {}, "Failed", "Failed", "start, ran, end ScriptFailed"),
}
# Each schedule's script and fields, and its ledger at the end. A manual run has no start hook.
SCHEDULE_CASES = {
    "busy": (RUNS, {"schedule": NEVER, "runAtStartup": "OnCreate"}, f"{ONCE}, ran, end Completed"),
    "idle": (RAN, {"schedule": NEVER, "runAtStartup": "OnCreate"}, f"{ONCE}, ran, end Completed"),
    "disabled": (RAN, {"schedule": "* * * * *"}, ""),
    "worn-out": (f"{RAN}; exit 3", {"delayAfterRun": 1, "disableAfterFailures": 1}, "start, ran, end ScriptFailed"),
    "ticking": ("true", {"schedule": "* * * * *", "successfulJobsHistoryLimit": 20}, None),
}
DISABLED = {"disabled": "1", "paused": "until=2099-01-01T00:00:00Z"}
FORMAT_1 = "a48c7c7"


def add_cases_of(commit):
    """What only that commit could store."""
    if commit.startswith(FORMAT_1):
        SCHEDULE_CASES["odd-line"] = (RAN, {"schedule": "*/90 0 29 2 *"}, "ran, end Completed")
        return
    SCHEDULE_CASES["paused"] = (RAN, {"schedule": "* * * * *"}, "")
    CASES["holder"] = Case(RUNS, {"locks": [{"name": "db"}]}, "Running", "Succeeded", ONCE)
    CASES["in-line"] = Case(f"[ -e /shared/go ]; {RAN}", {"locks": [{"name": "db"}]}, "Pending", "Succeeded", ONCE)
    CASES["follows"] = Case(RAN, {"after": [{"jobName": "holder"}]}, "Pending", "Succeeded", ONCE)


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


def helm(*words, **options):
    return command("helm", "-n", "shelljob", *words, **options)


def install_afresh(commit):
    """With none of this checkout's CRDs left, as on a cluster that has never seen it."""
    for plural in ("shellalerts", "shelltasks", "shellcronjobs", "shelljobs"):
        kubectl("delete", plural, "--all", "--all-namespaces", "--timeout=60s", check=False)
    helm("uninstall", "shelljob", "--wait")
    kubectl("delete", "-f", "deploy/crds", "--ignore-not-found", "--timeout=60s")
    with tempfile.TemporaryDirectory() as folder:
        command("bash", "-c", 'set -o pipefail; git archive "$0" | tar -x -C "$1"', commit, folder)
        if not KIND:  # the cluster that runs is this checkout's
            for tool in ("cluster", "images", "pause.c", "second-node"):
                shutil.copy(ROOT / "hack" / tool, Path(folder, "hack"))
        command(Path(folder, "hack/deploy"), timeout=900)


def job_spec(ns, name, script, **spec):
    hooks = {"configMap": "hooks", "timeout": "10m"}
    patient = {"graceTimeout": "10m", "startTimeout": "10m"}
    fields = ns.spec(script, hooks=hooks, env=[{"name": "LEDGER", "value": name}], **patient | spec)
    return {key: value for key, value in fields.items() if value is not None}


def annotate(ns, schedule, key, value):
    api("PATCH", SCHEDULES.path(ns.name, schedule), {"metadata": {"annotations": {f"shelljob.dev/{key}": value}}})


def start_work(ns):
    ns.apply(HOOKS)
    for name, case in CASES.items():
        api("POST", JOBS.path(ns.name), manifest(name, **job_spec(ns, name, case.script, **case.spec)))
    for name, (script, spec, _) in SCHEDULE_CASES.items():
        metadata = {"annotations": {"shelljob.dev/disable": DISABLED[name]}} if name in DISABLED else {}
        template = {"spec": job_spec(ns, name, script)}
        api("POST", SCHEDULES.path(ns.name), manifest(name, metadata, "ShellCronJob", jobTemplate=template, **spec))

    for name in ("busy", "idle", *(name for name, case in CASES.items() if case.script in (RUNS, CLEANS_UP))):
        until(lambda name=name: "ran" in ns.ledger(name), 120)
    ns.patch("stopping", cancel=True)
    ns.patch("suspended", suspend=True)
    ns.await_fields("finishing", phase="Waiting")
    ns.patch("finishing", cancel=True)
    until(lambda: "end begins" in ns.ledger("finishing"))
    for name in ("busy", "idle"):
        annotate(ns, name, "run-now", "before")
    ns.await_status(lambda status: status.get("waiting") and status.get("active"), "busy", SCHEDULES)
    ns.await_fields("idle", SCHEDULES, runs=2, activeCount=0)
    for name in SCHEDULE_CASES.keys() & {*DISABLED, "worn-out", "odd-line"}:
        ns.await_fields(name, SCHEDULES, reason="Scheduled" if name == "odd-line" else "Disabled")
    for name, case in CASES.items():
        ns.await_fields(name, phase=case.phase)


def let_all_end(ns):
    for name in ("to-cancel", "long-wait"):
        ns.patch(name, cancel=True)
    ns.patch("suspended", suspend=False)
    ns.evict(ns.status("to-evict")["pod"])
    api("PATCH", PODS.path_of(ns.pod("gated")), {"spec": {"schedulingGates": []}})
    ns.apply(config_map("late", data={"script": RAN}))
    if "odd-line" in SCHEDULE_CASES:
        annotate(ns, "odd-line", "run-now", "after")
    for name in ("to-evict", "suspended"):
        until(lambda name=name: ns.ledger(name).count("ran") == 2, 120, partial(ns.status, name))
    ns.touch("go")
    for name in CASES:
        ns.finished(name, 120)
    for name in SCHEDULE_CASES.keys() & {"busy", "odd-line"}:
        ns.await_fields(name, SCHEDULES, activeCount=0, lastResult="Succeeded", runs=2 if name == "busy" else 1)
    ns.await_status(lambda status: status.get("runs", 0) > 1, "ticking", SCHEDULES, 130)


def faults(ns, before):
    def differs(what, found, wanted):
        return [] if found == wanted else [f"{what}: {found!r}, not {wanted!r}"]

    for name, case in CASES.items():
        status = ns.status(name)
        yield from differs(f"the result of {name}", status["phase"], case.result)
        yield from differs(f"the ledger of {name}", ", ".join(ns.ledger(name)), case.ledger)
        yield from differs(f"the end hook of {name}", status["hooks"]["endOfRun"]["result"], "Succeeded")
        if case.phase == case.result:
            yield from differs(f"the status of {name}", status, before[name])
    if ns.status("waiting")["attempts"][1]["startTime"] < before["waiting"]["nextAttemptTime"]:
        yield "the retry of waiting came early"

    for name, (_, _, ledger) in SCHEDULE_CASES.items():
        status = ns.status(name, SCHEDULES)
        yield from differs(f"whether {name} is stalled", conditions(status).get("Stalled", False), False)
        if ledger is not None:
            yield from differs(f"the ledger of {name}", ", ".join(ns.ledger(name)), ledger)
            for field in ("nextRunTime", "disabled"):
                yield from differs(f"{field} of {name}", status.get(field), before[name].get(field))
    runs = ns.items(JOBS, labelSelector="shelljob.dev/schedule=ticking")
    ticks = sorted(time_of(run["metadata"]["annotations"]["shelljob.dev/scheduled-time"]) for run in runs)
    yield from differs("the seconds between ticks", {late - early for early, late in pairwise(ticks)}, {60})


def upgrade_with_work(tag):
    ns = Namespace()
    try:
        start_work(ns)
        before = {one["metadata"]["name"]: one.get("status") for one in ns.items(JOBS) + ns.items(SCHEDULES)}
        say("Upgrading")
        helm("upgrade", "shelljob", "charts/shelljob", "--reset-then-reuse-values", "--wait", f"--set=image.tag={tag}")
        kubectl("-n", "shelljob", "rollout", "status", "deployment/shelljob")
        say("Letting everything end")
        let_all_end(ns)
        found = list(faults(ns, before))
    finally:
        ns.remove()
    until(lambda: not ns.items(JOBS) and not ns.items(PODS), 120)  # no finalizer of the old version is left behind
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    commit = command("git", "rev-parse", "--verify", f"{parser.parse_args().commit}^{{commit}}").stdout.strip()
    tag = json.loads(helm("get", "values", "shelljob", "-o", "json").stdout)["image"]["tag"]
    add_cases_of(commit)
    try:
        say(f"Installing {commit[:7]}")
        install_afresh(commit)
        say("Starting work")
        found = upgrade_with_work(tag)
    finally:
        command(ROOT / "hack/deploy", timeout=900)
    say("\n".join(found) or f"{len(CASES)} jobs and {len(SCHEDULE_CASES)} schedules came through as they should")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
