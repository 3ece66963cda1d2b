"""Kubelets and their supervisors, with ledgers of what really happened. Each pod has a node of its own."""

from collections import defaultdict

from shelljob_operator.api.values import time_of, time_text
from shelljob_operator.kube.resources import PODS
from shelljob_sidecar.protocol import item_list
from shelljob_sidecar.protocol.plan_and_control import Control, HookResult
from shelljob_sidecar.protocol.report import HookRun, Report
from shelljob_sidecar.protocol.verdict import SUCCESS_REASONS, Reason, verdict_for
from tests.unit.model.server import annotation, is_deleted, name, parcel_of, uid

ENDINGS = ("succeeds", "fails", "transient", "killed", "forges", "killed in the end hook")
SKIPS = "skips"  # a further ending, for the stories that ask for it: the script runs `shelljob skip`
TRANSIENT = 75


class Nodes:
    def __init__(self, server):
        self.server = server
        self.job_of = {}  # by each pod's UID, the UID of the job that it was made for
        self.alive = {}  # by UID, the pods that have processes, whatever the API server says
        self.lingering = set()  # pods whose job container has ended, and whose others run on until they are ended
        self.cut_off = set()
        self.held_back = set()  # pods that no kubelet gets to before the operator has dealt with them
        self._switched_off = set()
        # By job: "start", then how each script ended, and "hook" for each end hook that completed.
        self.ledgers = defaultdict(list)
        self.observers = []  # each is shown every pod in which something is about to run
        self._deadlines = {}
        server.observers.append(self._follow)

    def _follow(self, change):
        pod = change.body
        if change.resource != PODS:
            return
        if not change.old:
            self.job_of[uid(pod)] = next((one["uid"] for one in pod["metadata"].get("ownerReferences", [])), None)
        if uid(pod) in self.alive:
            self.alive[uid(pod)] = pod
            if is_deleted(pod):
                latest = self.server.now + pod["spec"]["terminationGracePeriodSeconds"]
                deadline = time_of(pod["metadata"]["deletionTimestamp"]) if change.exists else latest
                self._deadlines.setdefault(uid(pod), deadline)

    def pods(self):
        """Those that a kubelet can move on."""
        known = {uid(pod): pod for pod in self.server.all(PODS) if self._awaits_its_kubelet(pod)} | self.alive
        return [pod for key, pod in known.items() if key not in self.cut_off and key not in self.held_back]

    def _awaits_its_kubelet(self, pod):
        is_to_end = is_deleted(pod) or "activeDeadlineSeconds" in pod["spec"]
        return is_to_end if uid(pod) in self.lingering else pod["status"]["phase"] == "Pending"

    def step(self, ending="succeeds"):
        for pod in self.pods():
            self.move(pod, ending)

    def start_all(self):
        for _ in ("placed", "running"):
            for pod in self.pods():
                if uid(pod) not in self.alive:
                    self.move(pod)

    def move(self, pod, ending="succeeds"):
        """To its next state: placed, running, ended."""
        if uid(pod) in self.alive:
            self._end(pod, ending)
        elif uid(pod) in self.lingering:
            self.lingering.remove(uid(pod))
            self._set(pod, "Failed", pod["status"]["containerStatuses"][0]["state"])
        elif "nodeName" in pod["spec"]:
            self._begin(pod)
        elif not is_deleted(pod):
            self.server.store(PODS, pod | {"spec": pod["spec"] | {"nodeName": "node"}})

    def keep_deadlines(self, until):
        """A kubelet that is in touch ends what is overdue by then."""
        for pod in self.pods():
            if uid(pod) in self.alive:
                if self._deadlines.get(uid(pod), until + 1) <= until:
                    self._end(pod, "succeeds")
            elif is_deleted(pod):
                self.move(pod)

    def lose_touch(self, pod):
        if "nodeName" in pod["spec"]:
            self.cut_off.add(uid(pod))
            self.ledgers[self.job_of[uid(pod)]].append("cut off")
            self._write(pod, pod["status"] | {"conditions": [{"type": "Ready", "status": "False"}]})

    def come_back(self):
        for pod in self.server.all(PODS):
            if uid(pod) in self.cut_off & self._switched_off:
                self._set(pod, "Failed", {"terminated": {"exitCode": 255, "reason": "Unknown"}})
            elif uid(pod) in self.cut_off:
                self._write(pod, pod["status"] | {"conditions": []})
        self.cut_off.clear()

    def switch_off(self, pod):
        """For a node that is cut off: nobody tells the control plane."""
        self._switched_off.add(uid(pod))
        self.lingering.discard(uid(pod))
        if self.alive.pop(uid(pod), None):
            ending = _control(pod).cause or Reason.RECLAIMED
            self.ledgers[self.job_of[uid(pod)]].append(ending if self._is_attempt(pod) else "hook cut off")

    def delete_node(self, pod):
        self.switch_off(pod)
        self.cut_off.discard(uid(pod))
        disruption = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
        self._write(pod, pod["status"] | {"phase": "Failed", "conditions": [disruption]})
        self.server.delete(PODS, name(pod), grace=0)

    def _begin(self, pod):
        control, is_attempt = _control(pod), self._is_attempt(pod)
        if is_deleted(pod):
            self._set(pod, "Failed", {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}})
        elif is_attempt and control.cause:
            self._conclude(pod, Report(reason=control.cause), None)
        elif is_attempt and control.start_by is not None and self.server.now >= control.start_by:
            self._exit(pod, 1, Report(reason=Reason.WITHDRAWN))
        else:
            self._start(pod)
            self.ledgers[self.job_of[uid(pod)]] += ["start"] * is_attempt
            self.alive[uid(pod)] = pod
            if not is_attempt:
                self._deadlines[uid(pod)] = self.server.now + self._plan(pod).hook_timeout
            self._set(pod, "Running", {"running": {"startedAt": time_text(self.server.now)}})

    def _plan(self, pod):
        return parcel_of(pod)[0]

    def _is_attempt(self, pod):
        return self._plan(pod).outcome is None

    def _start(self, pod):
        for observer in self.observers:
            observer(pod)

    def _end(self, pod, ending):
        del self.alive[uid(pod)]
        ledger = self.ledgers[self.job_of[uid(pod)]]
        cause = _control(pod).cause or (Reason.RECLAIMED if is_deleted(pod) else None)
        if not self._is_attempt(pod):
            self._run_end_hook(pod, Report(), 0, ending.startswith("killed"))
        elif ending in ("killed", "forges"):
            ledger.append("killed" if cause is None else f"killed while {cause}")
            self._exit(pod, 137, Report(True, Reason.COMPLETED, True, 0) if ending == "forges" else Report(True))
        elif cause:
            ledger.append(cause)
            self._conclude(pod, Report(True, cause, script_code=0), ending)
        else:
            code = {"fails": 1, "transient": TRANSIENT}.get(ending, 0)
            ledger.append({0: "succeeded", TRANSIENT: "transient", 1: "failed"}[code])
            reason = Reason.SCRIPT_FAILED if code else Reason.SKIPPED if ending == SKIPS else Reason.COMPLETED
            self._conclude(pod, Report(True, reason, own_code=code, outputs={"from": name(pod)}), ending)

    def _conclude(self, pod, report, ending):
        plan = self._plan(pod)
        if plan.lists_items and report.reason is Reason.COMPLETED:
            packed = item_list.pack([f"{name(pod)}/{index}" for index in range(3)])  # each listing gives other items
            self.server.logs[name(pod)] = item_list.as_log_lines(packed)
            report = report._replace(listed=item_list.ListSummary.of(packed))
        report = report._replace(final=verdict_for(report.reason, report.own_code, plan.policy).ends_the_job)
        code = 0 if report.reason in SUCCESS_REASONS else 1
        if report.final and (report.started or plan.begun) and "end-hook" in parcel_of(pod)[1]:
            if not report.started:
                self._start(pod)
            self._run_end_hook(pod, report, code, ending == "killed in the end hook")
        else:
            self._exit(pod, code, report)

    def _run_end_hook(self, pod, report, code, cut_off):
        now = self.server.now
        self.ledgers[self.job_of[uid(pod)]].append("hook cut off" if cut_off else "hook")
        hook = HookRun(now) if cut_off else HookRun(now, now, HookResult.SUCCEEDED, 0)
        self._exit(pod, 137 if cut_off else code, report._replace(end_hook=hook))

    def _exit(self, pod, code, report):
        self.exit_with(pod, code, report.dumps())

    def exit_with(self, pod, code, message):
        self.alive.pop(uid(pod), None)
        now = time_text(self.server.now)
        ended = {"exitCode": code, "message": message, "startedAt": now, "finishedAt": now}
        if pod["spec"]["containers"][1:]:
            self.lingering.add(uid(pod))
        phase = "Running" if uid(pod) in self.lingering else "Failed" if code else "Succeeded"
        self._set(pod, phase, {"terminated": ended})

    def _set(self, pod, phase, state):
        theirs = {"running": {}} if phase == "Running" else {"terminated": {"exitCode": 137}}
        others = [{"name": one["name"], "state": theirs} for one in pod["spec"]["containers"][1:]]
        self._write(pod, {"phase": phase, "containerStatuses": [{"name": "job", "state": state}, *others]})

    def _write(self, pod, status):
        stored = self.server.find(PODS, name(pod))
        if not stored or uid(stored) != uid(pod):
            self.ledgers[self.job_of[uid(pod)]].append("report lost")
            return
        self.server.store(PODS, stored | {"status": status})
        if is_deleted(stored) and status["phase"] in ("Failed", "Succeeded"):
            self.server.delete(PODS, name(pod), grace=0)


def _control(pod):
    return Control.loads(annotation(pod, "control") or "")
