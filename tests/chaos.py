"""Mixed jobs, groups, schedules, followers, a task and reruns under random faults, on two nodes.

The ledgers that their scripts write are the judge. Both nodes write to the same files, even during a partition.
The seed fixes the jobs and the order of the faults; their timing is the machine's.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field

import urllib3

from shelljob_operator.core.job.endings import REPORT_LOST
from shelljob_operator.kube import job_builder
from shelljob_operator.kube.resources import JOBS, PODS, SCHEDULES, TASKS
from tests import chaos_judge
from tests.cluster import second_node
from tests.cluster.harness import (
    DEBIAN,
    KIND,
    Namespace,
    api,
    leader_pod,
    node,
    pid_of,
    request,
    restart_api_server,
    signal_component,
)
from tests.support import config_map, manifest, until

PROMISES = (
    "doubled starts",
    "overlaps",
    "wrong results",
    "lost end hooks",
    "stuck objects",
    "locks left held",
    "untold failures",
    "lost followers",
    "items left out",
)
KEEP = "test.shelljob.dev/keep"  # so that a deleted job's last status can be read
AT_ONCE = 40
POLICIES = ("forbid", "queue", "replace")  # each is also the name of a schedule
FOLLOWERS = {"next": "queue", "final": "next"}  # each with the schedule that it follows
LOCKS = ("db", "pool")
# By a job's number, modulo 24. An exclusive lock sets the pace, so few jobs take one.
CLAIMS = {1: {"db": 1}, 2: {"db": 1}, 5: {"db": 1, "pool": 1}} | {number: {"pool": 3} for number in (3, 4, 6, 7, 8, 9)}
GROUP_EVERY = 7  # of the jobs; so groups take each kind of lock, and none
ITEMS = ("item-0", "item-1", "item-2")
LAST = "quick-last"  # stands last in line for every lock
NODE_FAULTS = () if KIND else ("partition", "power cut", "reboot")  # of the second node, each once in a run
AWAY = (AssertionError, urllib3.exceptions.HTTPError, TypeError, KeyError)  # what talking to a dead API server raises

# The whole tree inherits the file locks, so a survivor or a second pod shows as an overlap.
PRELUDE = """holder=$SHELLJOB_NAME
[ -z "$SHELLJOB_ITEM_INDEX" ] || holder=$SHELLJOB_SOURCE
note() {
  echo "$*" >> "/shared/$SHELLJOB_NAME"
  for lock in $LOCKS; do echo "$holder" >> "/shared/lock-${lock%:*}"; done
}
exec 9>> "/shared/$SHELLJOB_SOURCE${SHELLJOB_ITEM_INDEX:+-item-$SHELLJOB_ITEM_INDEX}.lock"
flock -n 9 || note overlap
for lock in $LOCKS; do
  exec {fd}< "/shared/lock-${lock%:*}"
  flock -n "--${lock#*:}" "$fd" || note overlap "$lock"
done
"""
START = f"""{PRELUDE}shelljob output job "$SHELLJOB_NAME"
note start "$SHELLJOB_ATTEMPT" "$SHELLJOB_TRIGGER" "$SHELLJOB_SCHEDULED_TIME"
[ -z "$SHELLJOB_ITEM_INDEX" ] || note item "$SHELLJOB_ITEM_INDEX" "$1"
"""
END_HOOK = PRELUDE + 'sleep 0.2; note hook "$2"'
DELIVER = 'file="/shared/message-$SHELLJOB_NAME"; cp "$SHELLJOB_EVENTS" "$file"; mv "$file" "$file.json"'
# The script, the rest of its spec, and the reason that it ends with if it is left alone.
KINDS = {
    "quick": ("note done", {}, "Completed"),
    "slow": ("sleep 8; note done", {}, "Completed"),
    "tidy": ("trap 'sleep 1; exit 0' TERM; sleep 8; note done", {"retry": {"reclaims": 2}}, "Completed"),
    "stubborn": (
        "trap '' TERM; setsid sleep 6 & wait; note done",
        {"graceTimeout": 1, "retry": {"limit": 1, "delay": 0}},
        "Completed",
    ),
    "failing": ("sleep 1; exit 3", {"retry": {"limit": 2, "delay": 1}}, "ScriptFailed"),
    "flaky": (
        '[ "$SHELLJOB_ATTEMPT" -ge 3 ] || { note transient; exit 75; }; note done',
        {"retry": {"transientExitCodes": [75], "delay": 1}},
        "Completed",
    ),
    "late": ("trap 'exit 0' TERM; sleep 99; note done", {"timeout": 3}, "Timeout"),
}


@dataclass
class Findings:
    broken: dict = field(default_factory=lambda: defaultdict(list))
    counts: Counter = field(default_factory=Counter)

    def add(self, promise, cases):
        if cases:
            self.broken[promise] += cases


class Chaos:
    def __init__(self, seed, count):
        self.random = random.Random(seed)
        self.ns = Namespace()
        self.to_create = {}
        for number in range(count):
            kind, own_image = self.random.choice(list(KINDS)), self.random.random() < 0.2
            claims = CLAIMS.get(number % 24, {})
            spec = self.to_create[f"{kind}-{number}"] = self.spec(kind, claims, own_image)
            if number % GROUP_EVERY == 1:
                source = self.random.choice([{"items": ITEMS}, {"itemsScript": f"printf '%s\\n' {' '.join(ITEMS)}"}])
                # The items of one group would take the file lock for an exclusive lock from each other.
                spec["forEach"] = source | {"parallelism": 1 if 1 in claims.values() else 2}
        self.big_faults = random.Random(seed)
        self.node_faults = self.big_faults.sample(NODE_FAULTS, len(NODE_FAULTS))
        # With the default count an outage is longer than the 50 s after which a node counts as unreachable.
        self.outage_seconds = self.big_faults.uniform(0.45, 0.6) * count
        self.node_is_broken, self.next_node_change = False, time.monotonic() + 15
        self.disturbed, self.suspends = set(), Counter()
        self.findings = Findings()
        self.rerun = set()

    def spec(self, kind, claims, own_image=False):
        script, spec, _ = KINDS[kind]
        modes = " ".join(f"{lock}:{'exclusive' if limit == 1 else 'shared'}" for lock, limit in claims.items())
        locks = [{"name": lock, "limit": limit} for lock, limit in claims.items()]
        spec = spec | {"locks": locks, "env": [{"name": "LOCKS", "value": modes}]}
        pod = second_node.PREFERRED if self.random.random() < 0.4 else {}
        image = DEBIAN if own_image else {}
        return self.ns.spec(START + script, hooks={"configMap": "hooks"}, pod=pod, **spec, **image)

    def set_up(self):
        for lock in LOCKS:
            self.ns.touch(f"lock-{lock}")
            (self.ns.shared / f"lock-{lock}").chmod(0o666)
        alert = manifest("alert", kind="ShellAlert", minInterval=0, jobTemplate={"spec": self.ns.spec(DELIVER)})
        self.ns.apply(config_map(end=END_HOOK), alert)
        history = {"successfulJobsHistoryLimit": 1000, "failedJobsHistoryLimit": 1000}
        for name, upstream in FOLLOWERS.items():
            spec = {"runAfter": {"cronJobName": upstream}, "jobTemplate": {"spec": self.spec("quick", {})}}
            self.ns.apply(manifest(name, kind="ShellCronJob", **spec, **history))
        for policy, clock in (
            ("Forbid", {"delayAfterRun": 3}),
            ("Queue", {"schedule": "* * * * *"}),
            ("Replace", {"schedule": "* * * * *"}),
        ):
            template = {"spec": self.spec("tidy", {"pool": 3} if policy == "Replace" else {})}
            spec = {"concurrencyPolicy": policy, "runAtStartup": "OnCreate", "jobTemplate": template} | clock | history
            self.ns.apply(manifest(policy.lower(), kind="ShellCronJob", **spec))
        quick = {"jobTemplate": {"spec": self.spec("quick", {})}} | history
        self.ns.apply(manifest("task", kind="ShellTask", **quick))

    def runs(self):
        """All jobs but the alert's."""
        return self.ns.items(JOBS, labelSelector="!shelljob.dev/alert")

    def unfinished(self):
        return [
            job
            for job in self.ns.items(JOBS, labelSelector="!shelljob.dev/settled")
            if "finishTime" not in job["status"]
        ]

    def feed(self, active):
        for name in list(self.to_create)[: max(0, AT_ONCE - len(active))]:
            body = manifest(name, {"finalizers": [KEEP]}, **self.to_create[name])
            assert request("POST", JOBS.path(self.ns.name), body).status in (201, 409)
            del self.to_create[name]

    def disturb_a_job(self, active):
        job = self.random.choice(active)
        name, pod = job["metadata"]["name"], job["status"].get("pod")
        act = self.random.choice(["eviction", "eviction", "job deletion", "suspend", "supervisor kill"])
        self.disturbed.add(name)
        if act == "job deletion" and KEEP in job["metadata"]["finalizers"]:
            api("DELETE", JOBS.path_of(job))
        elif act == "suspend":
            self.suspends[name] += 1
            self.ns.patch(name, suspend=True)
        elif act == "eviction" and pod:
            self.ns.evict(pod)
        elif act == "supervisor kill" and pod and (pid := pid_of(self.ns.get(pod, PODS))):
            node("kill", "-KILL", pid, check=False)
        else:
            return
        self.findings.counts[act] += 1

    def trigger_a_schedule(self):
        schedule = self.ns.get(self.random.choice(POLICIES), SCHEDULES)
        api("POST", JOBS.path(self.ns.name), job_builder.build_requested_job(schedule, "Manual", time.time()))
        self.findings.counts["manual run"] += 1

    def change_the_task(self):
        script = f"{START}note done # {self.random.choice('abcdef')}"  # so some changes are rollbacks
        self.ns.patch("task", TASKS, jobTemplate={"spec": {"script": script}})
        self.findings.counts["task change"] += 1

    def rerun_a_job(self):
        """Once for each job that the chaos has spoilt, be it a schedule's or not, and for each group that failed."""
        for job in self.ns.items(JOBS, labelSelector="!shelljob.dev/alert,!shelljob.dev/task,!shelljob.dev/group"):
            name, status = job["metadata"]["name"], job["status"]
            is_rerun = "shelljob.dev/continues" in job["metadata"].get("annotations", {})
            is_first_failure = status.get("reason") == "ItemsFailed" and not is_rerun
            is_spoilt = status.get("reason") in ("Reclaimed", "SupervisorFailed") or is_first_failure
            if is_spoilt and "finishTime" in job["status"] and name not in self.rerun and not job["spec"]["locks"]:
                self.rerun.add(name)
                self.findings.counts["rerun"] += self.ns.shelljob("rerun", name, check=False).returncode == 0

    def resume(self, active):
        for job in active:
            if job["spec"]["suspend"]:
                self.ns.patch(job["metadata"]["name"], suspend=False)

    def break_the_cluster(self, act):
        if act == "leader kill":
            pod = leader_pod()
            node("kill", "-KILL", pid_of(pod))
            api("DELETE", PODS.path_of(pod))  # or the kubelet's back-off, minutes long, would set the pace
        elif act == "kubelet kill":
            signal_component("kubelet", "KILL")
        else:
            restart_api_server()
        self.findings.counts[act] += 1

    def break_or_mend_the_second_node(self):
        if self.node_is_broken:
            self.mend_the_second_node()
            self.next_node_change = time.monotonic() + self.big_faults.uniform(10, 20)
        elif self.node_faults:
            fault = self.node_faults.pop()
            (second_node.cut_network if fault == "partition" else second_node.power_off)()
            self.node_is_broken = True
            self.next_node_change = time.monotonic() + (0 if fault == "reboot" else self.outage_seconds)
            self.findings.counts[fault] += 1
            if fault != "partition":  # which must change no job's result
                self.disturbed |= self.jobs_on_the_second_node()

    def jobs_on_the_second_node(self):
        pods = self.ns.items(PODS, labelSelector="shelljob.dev/held", fieldSelector=f"spec.nodeName={second_node.NAME}")
        self.findings.counts["pod in a power cut"] += len(pods)
        return {pod["metadata"]["labels"]["shelljob.dev/job"] for pod in pods}

    def mend_the_second_node(self):
        if self.node_is_broken:
            second_node.power_on()
            self.node_is_broken = False

    def storm(self, deadline):
        next_fault, faults = time.monotonic() + 5, []
        while time.monotonic() < deadline:
            with suppress(*AWAY):
                active = self.unfinished()
                if not (self.to_create or self.node_faults or self.node_is_broken) and len(active) < AT_ONCE / 2:
                    return
                if time.monotonic() > self.next_node_change:
                    self.break_or_mend_the_second_node()
                self.feed(active)
                self.resume(active)
                if running := [job for job in active if job["status"].get("phase") in ("Pending", "Running")]:
                    self.disturb_a_job(running)
                for act in (self.trigger_a_schedule, self.change_the_task, self.rerun_a_job):
                    if self.random.random() < 0.08:
                        act()
                if time.monotonic() > next_fault:
                    faults = faults or self.big_faults.sample(["leader kill", "kube-apiserver kill", "kubelet kill"], 3)
                    self.break_the_cluster(faults[-1])
                    faults.pop()
                    next_fault = time.monotonic() + self.big_faults.uniform(15, 35)
            time.sleep(1)

    def held(self):
        with suppress(*AWAY):
            self.resume(self.unfinished())
            objects = self.ns.items(JOBS) + self.ns.items(PODS)
            finalized = [one for one in objects if set(one["metadata"].get("finalizers", [])) - {KEEP}]
            return [one["metadata"]["name"] for one in finalized + self.unfinished()]
        return ["the API server"]

    def calm(self):
        self.mend_the_second_node()
        for name in POLICIES:
            self.ns.patch(name, SCHEDULES, suspend=True)
        self.ns.apply(manifest(LAST, **self.spec("quick", dict.fromkeys(LOCKS, 1))))
        with suppress(AssertionError):
            until(lambda: not self.held(), 240, every=1)
        self.findings.add("stuck objects", [*self.held(), *self.to_create])

    def judge_jobs(self):
        ticks = Counter()
        for job in (job for job in self.runs() if "forEach" not in job["spec"]):
            name, group = job["metadata"]["name"], job["metadata"].get("labels", {}).get("shelljob.dev/group")
            ledger, suspends = self.ledger_of(job), self.suspends[name] + self.suspends[group]
            kind = None if {name, group} & self.disturbed else KINDS.get(name.partition("-")[0])
            for promise in chaos_judge.broken_by(job, ledger, suspends, kind and kind[2]):
                self.findings.broken[promise].append({"name": name, "ledger": ledger, "status": job["status"]})
            ticks.update(
                {(name.partition("-")[0], line[3]) for line in ledger if line[0] == "start" and line[2] == "Schedule"}
            )
            self.findings.counts.update(
                [f"job {job['status'].get('phase')}", *(line[0] for line in ledger if line[0] in ("start", "hook"))]
            )
            self.findings.counts["end hook NotRun"] += (
                job["status"]["hooks"].get("endOfRun", {}).get("result") == "NotRun"
            )
            self.findings.counts["report lost"] += REPORT_LOST in chaos_judge.attempt_messages(job)
        self.findings.add("doubled starts", [tick for tick, jobs in ticks.items() if jobs > 1])

    def ledger_of(self, job):
        return [line.split() for line in self.ns.ledger(job["metadata"]["name"])]

    def judge_groups(self):
        """Oldest first, so that each rerun is judged after the group that it continues."""
        groups, done = [job for job in self.runs() if "forEach" in job["spec"]], defaultdict(set)
        for group in sorted(groups, key=lambda group: group["metadata"]["creationTimestamp"]):
            name = group["metadata"]["name"]
            items = [(job, self.ledger_of(job)) for job in self.runs_of(f"group={name}")]
            earlier = done[group["metadata"]["annotations"].get("shelljob.dev/continues", "").partition(",")[0]]
            for promise in chaos_judge.broken_by_group(group, items, earlier, ITEMS):
                self.findings.broken[promise].append({"name": name, "items": items, "status": group["status"]})
            done[name] = earlier | chaos_judge.succeeded_indexes(items)
            self.findings.counts.update({"group": 1, "item": len(items), "item that a rerun left alone": len(earlier)})

    def runs_of(self, label):
        return self.ns.items(JOBS, labelSelector=f"shelljob.dev/{label}")

    def judge_followers(self):
        for name, upstream in FOLLOWERS.items():
            runs = self.runs_of(f"schedule={name}")
            owed, made = chaos_judge.followed(self.runs_of(f"schedule={upstream}"), runs)
            self.findings.add("lost followers", list(owed - made))
            self.findings.add("doubled starts", list(made - owed))
            self.findings.counts["follower's run"] += len(runs)

    def judge_the_task(self):
        runs, script = self.runs_of("task"), self.ns.get("task", TASKS)["spec"]["jobTemplate"]["spec"]["script"]
        successes = Counter(job["spec"]["script"] for job in runs if job["status"]["phase"] == "Succeeded")
        self.findings.add("doubled starts", [one[-1] for one, count in successes.items() if count > 1])
        status = self.ns.status("task", TASKS)
        self.findings.add("wrong results", [status] * ((status.get("result") == "Succeeded") != (script in successes)))
        self.findings.counts["task's run"] += len(runs)

    def judge_locks(self):
        jobs = {job["metadata"]["name"]: job for job in self.runs()}
        for lock in LOCKS:
            ledger = self.ns.ledger(f"lock-{lock}")
            limits = {
                name: one["limit"] for name in ledger for one in jobs[name]["spec"]["locks"] if one["name"] == lock
            }
            self.findings.add("overlaps", [{lock: crowd} for crowd in chaos_judge.crowds(ledger, limits)])
            self.findings.counts["lock holder"] += len(limits)
        held = [name for name, job in jobs.items() if job["status"].get("locks")]
        never_free = [lock for lock in LOCKS if LAST not in self.ns.ledger(f"lock-{lock}")]
        self.findings.add("locks left held", held + never_free)

    def untold(self):
        jobs = self.ns.items(JOBS, labelSelector="!shelljob.dev/alert,!shelljob.dev/group")
        failed = [job["metadata"]["name"] for job in jobs if job["status"]["phase"] == "Failed"]
        messages = [json.loads(file.read_text()) for file in self.ns.shared.glob("message-*.json")]
        self.findings.counts["message"] = len(messages)
        return chaos_judge.untold(failed, [event for message in messages for event in message["events"]])

    def judge_alerts(self):
        """A test message takes along what is waiting out the pause between deliveries."""
        self.ns.kubectl("annotate", "shellalert/alert", "shelljob.dev/run-now=1")
        with suppress(AssertionError):
            until(lambda: not self.untold(), 180, every=1)
        self.findings.add("untold failures", self.untold())

    def clean_up(self):
        for job in self.ns.items(JOBS):
            if KEEP in (finalizers := job["metadata"].get("finalizers", [])):
                api(
                    "PATCH", JOBS.path_of(job), {"metadata": {"finalizers": [one for one in finalizers if one != KEEP]}}
                )
        self.ns.remove()


def run(seed, count):
    with second_node.added() if NODE_FAULTS else nullcontext():
        chaos = Chaos(seed, count)
        try:
            chaos.set_up()
            chaos.storm(time.monotonic() + 60 + 3 * count)
            chaos.calm()
            chaos.judge_jobs()
            chaos.judge_groups()
            chaos.judge_followers()
            chaos.judge_the_task()
            chaos.judge_locks()
            chaos.judge_alerts()
        finally:
            chaos.clean_up()
    return chaos.findings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=120)
    options, began = parser.parse_args(), time.monotonic()
    findings = run(options.seed, options.jobs)
    for promise, cases in findings.broken.items():
        print(*(f"{promise}: {case}" for case in cases), sep="\n")
    print(f"seed {options.seed}, {time.monotonic() - began:.0f} s:", dict(sorted(findings.counts.items())))
    print(", ".join(f"{len(findings.broken.get(promise, []))} {promise}" for promise in PROMISES))
    sys.exit(bool(findings.broken))
