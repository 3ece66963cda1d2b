"""A kubelet and the supervisors on it, with a ledger of what really happened."""

from shelljob_operator.api.base import time_text
from shelljob_operator.kube.resources import PODS
from shelljob_sidecar.contract import Control, HookResult, Plan
from shelljob_sidecar.report import HookRun, Report
from shelljob_sidecar.verdict import Reason, judge

ENDINGS = ("succeeds", "fails", "transient", "killed", "forges", "killed in the end hook")
TRANSIENT = 75


class Node:
    def __init__(self, server):
        self.server = server
        self.running = set()
        self.ledger = []  # "start", then how each script ended, and "hook" for each end hook that completed

    def step(self, ending):
        """Moves each pod one state on."""
        for pod in self.server.all(PODS):
            if pod["status"]["phase"] == "Running":
                self._end(pod, ending)
            elif pod["status"]["phase"] == "Pending":
                self._begin(pod)

    def _begin(self, pod):
        if "deletionTimestamp" in pod["metadata"]:
            if "nodeName" in pod["spec"]:
                self._set(pod, "Failed", {"waiting": {}})
        elif "nodeName" not in pod["spec"]:
            pod["spec"]["nodeName"] = "node"
            self.server.store(PODS, pod)
        elif (cause := Control.loads(_file(pod, "control")).cause) and _file(pod, "script") is not None:
            self._conclude(pod, Report(reason=cause), None)
        else:
            assert not self.running, "two pods overlap"
            self.running.add(pod["metadata"]["name"])
            self.ledger += ["start"] * (_file(pod, "script") is not None)
            self._set(pod, "Running", {"running": {"startedAt": time_text(self.server.now)}})

    def _end(self, pod, ending):
        self.running.remove(pod["metadata"]["name"])
        cause = Control.loads(_file(pod, "control")).cause
        cause = cause or (Reason.RECLAIMED if "deletionTimestamp" in pod["metadata"] else None)
        if _file(pod, "script") is None:
            self._run_end_hook(pod, Report(), 0, ending.startswith("killed"))
        elif ending in ("killed", "forges"):
            self.ledger.append("killed" if cause is None else f"killed while {cause}")
            self._exit(pod, 137, Report(True, Reason.COMPLETED, True, 0) if ending == "forges" else Report(True))
        elif cause:
            self.ledger.append(cause)
            self._conclude(pod, Report(True, cause, script_code=0), ending)
        else:
            code = {"succeeds": 0, "transient": TRANSIENT}.get(ending, 1)
            self.ledger.append({0: "succeeded", TRANSIENT: "transient", 1: "failed"}[code])
            self._conclude(pod, Report(True, Reason.SCRIPT_FAILED if code else Reason.COMPLETED, own_code=code), ending)

    def _conclude(self, pod, report, ending):
        plan = Plan.loads(_file(pod, "plan"))
        report = report._replace(final=judge(report.reason, report.own_code, plan.policy).ends_the_run)
        code = 0 if report.reason is Reason.COMPLETED else 1
        if report.final and (report.started or plan.begun) and _file(pod, "end-hook"):
            self._run_end_hook(pod, report, code, ending == "killed in the end hook")
        else:
            self._exit(pod, code, report)

    def _run_end_hook(self, pod, report, code, cut_off):
        now = self.server.now
        self.ledger += [] if cut_off else ["hook"]
        hook = HookRun(now) if cut_off else HookRun(now, now, HookResult.SUCCEEDED, 0)
        self._exit(pod, 137 if cut_off else code, report._replace(end_hook=hook))

    def _exit(self, pod, code, report):
        ended = {"exitCode": code, "message": report.dumps(), "startedAt": time_text(self.server.now)}
        self._set(pod, "Failed" if code else "Succeeded", {"terminated": ended})

    def _set(self, pod, phase, state):
        self.server.store(
            PODS, pod | {"status": {"phase": phase, "containerStatuses": [{"name": "job", "state": state}]}}
        )


def _file(pod, name):
    return pod["metadata"]["annotations"].get(f"shelljob.dev/{name}")
