"""The operator with many objects on its hands."""

import os
import time
from functools import partial

from benchmarks.figures import at_most, in_turn, samples, within
from benchmarks.workloads import create, create_all, namespace, shell_job, unique, watching
from shelljob_operator.api.values import time_of
from shelljob_operator.kube.resources import JOBS, PODS, SCHEDULES
from tests.cluster.harness import (
    api,
    kubectl,
    leader,
    leader_pod,
    node,
    operator_down,
    operator_pods,
    operator_writes,
    pid_of,
)
from tests.support import manifest, until


def about_leader(file):
    return node("cat", f"/proc/{pid_of(until(leader_pod))}/{file}").stdout


def resident():
    return samples([int(about_leader("statm").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6], "MB")


def cpu_seconds():
    return sum(map(int, about_leader("stat").split()[13:15])) / os.sysconf("SC_CLK_TCK")


def served(ns, name):
    return time_of(ns.await_fields(name, phase="Suspended")["conditions"][0]["lastTransitionTime"])


def restart(ns):
    """From the scale-up to the first status of a job that was waiting."""
    with operator_down():
        name = create(ns, *shell_job(suspend=True))
        start = time.time()
    return served(ns, name) - start, start, name


def finished(ns, empty):
    """The namespace has 10,000 finished jobs, and a restart with none took `empty` seconds."""
    seconds, began, probe = restart(ns)
    yield within(
        "A restart with 10,000 finished jobs, to the first job served",
        samples([seconds]),
        "with none",
        samples([empty]),
        3,
    )
    time.sleep(8)
    written = [target for target in operator_writes(ns, began) if not target.get("name", "").startswith(probe)]
    yield at_most("Writes to them after the restart", samples([len(written)], ""), 0)
    yield at_most("The operator's memory with them", resident(), 200)


def handover():
    def measure(act):
        kubectl("-n", "shelljob", "rollout", "status", "deployment/shelljob")
        pod = until(lambda: len(operator_pods()) == 2 and leader_pod())
        pid, start = pid_of(pod), time.time()
        act(pod, pid)
        until(lambda: leader() not in ("", pod["metadata"]["name"]))
        return served(ns, create(ns, *shell_job(suspend=True))) - start

    def crash(pod, pid):
        node("kill", "-KILL", pid)
        shut_down(pod, pid)

    def shut_down(pod, _):
        api("DELETE", PODS.path_of(pod))

    with namespace() as ns:
        (clean,), crashed = in_turn(2, partial(measure, shut_down)), samples([measure(crash)])
    yield at_most("The leader shuts down, to the next job served", clean, 2)
    yield at_most("The leader crashes, to the next job served", crashed, 20)


def schedule(line, **more):
    template = {"spec": {"script": "true", "suspend": True}}
    return SCHEDULES, manifest(unique(), kind="ShellCronJob", schedule=line, jobTemplate=template, **more)


def scheduled(ns, bodies):
    create_all(ns, bodies)
    return until(
        lambda: all("nextRunTime" in one["status"] for one in ns.items(SCHEDULES)) and ns.items(SCHEDULES), every=1
    )


def lateness(ns, schedules):
    """How long after its time each schedule's job appears."""
    due = {one["metadata"]["name"]: time_of(one["status"]["nextRunTime"]) for one in schedules}
    seen = {}

    def note(kind, job):
        if kind == "ADDED":
            seen[job["metadata"]["ownerReferences"][0]["name"]] = time.time()

    with watching(ns, JOBS, note):
        due = {name: when for name, when in due.items() if when > time.time()}
        until(lambda: due.keys() <= seen.keys(), 200, every=0.5)
    return [seen[name] - when for name, when in due.items()]


def schedules():
    with namespace() as many, namespace() as few, namespace() as lone:
        minute = time.time() // 60 * 60 + (60 if time.time() % 60 < 35 else 120)  # with time to create them all
        first, second = (f"{time.gmtime(when).tm_min} * * * *" for when in (minute, minute + 60))
        hundred = scheduled(few, [schedule(first) for _ in range(100)])
        nine = scheduled(lone, [schedule(first, jitter="55s") for _ in range(9)])
        thousand = scheduled(many, [schedule(second) for _ in range(1000)])
        few_due = lateness(few, hundred)
        time.sleep(1)  # for the operator's last writes to those
        before, start = cpu_seconds(), time.monotonic()
        ticks = lateness(lone, nine)
        time.sleep(max(0, minute + 58 - time.time()))
        share = (cpu_seconds() - before) / (time.monotonic() - start)
        many_due = lateness(many, thousand)
    assert (len(few_due), len(many_due)) == (100, 1000), "the schedules took too long to create"
    yield at_most("A lone tick to its job, among 1,000 schedules", samples(ticks), 0.1)
    yield at_most("The operator's CPU in that minute", samples([100 * share], "% of a core"), 1)
    yield within(
        "1,000 schedules due at once, to the last job", samples([max(many_due)]), "100", samples([max(few_due)]), 12
    )
