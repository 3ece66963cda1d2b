"""Groups: many items, beside an Indexed Job and beside a shorter list."""

import random
import time

from benchmarks.figures import at_most, in_turn, samples, sooner, within
from benchmarks.holding import resident, restart
from benchmarks.workloads import (
    UNSCHEDULED,
    completions,
    create,
    namespace,
    native_job,
    shell_job,
    stub_kubelet,
    time_to_complete,
)
from shelljob_operator.kube.resources import JOBS
from tests.cluster.harness import DEBIAN
from tests.support import ROOT, until


def items():
    def ours():
        with namespace() as ns:
            return time_to_complete(ns, [shell_job(forEach={"items": _tenants(200), "parallelism": 4}, **DEBIAN)])

    def native():
        resource, body = native_job()
        body["spec"] |= {"completionMode": "Indexed", "completions": 200, "parallelism": 4}
        with namespace() as ns:
            return time_to_complete(ns, [(resource, body)])

    group, indexed = in_turn(1, ours, native)
    yield sooner("200 items, 4 at a time, in a user's image", group, "An Indexed Job", indexed, 2.8)


def _tenants(count):
    return [f"tenant-{random.getrandbits(32):08x}" for _ in range(count)]


def _source_files(total_bytes):
    """Real source code, since how well a job's files compress decides the size of its pods."""
    text = "".join(path.read_text() for path in sorted((ROOT / "operator").rglob("*.py"))).encode("ascii", "ignore")
    return {f"part-{start}.py": text[start : start + 10240].decode() for start in range(0, total_bytes, 10240)}


def _run_with_a_stub(count):
    """The seconds that a group takes, the most jobs that exist at once, and the operator's highest memory."""
    for_each, existing, most_jobs, memory = {"items": _tenants(count), "parallelism": 50}, set(), 0, []

    def on_job(kind, job):
        nonlocal most_jobs
        (existing.discard if kind == "DELETED" else existing.add)(job["metadata"]["name"])
        most_jobs = max(most_jobs, len(existing))

    def has_ended():
        memory.append(resident().median)
        return name in seen

    with namespace() as ns:
        restart(ns)
        resource, body = shell_job(pod=UNSCHEDULED, forEach=for_each, files=_source_files(200 * 1024))
        with stub_kubelet(ns), completions(ns, JOBS, on_job) as seen:
            start, name = time.perf_counter(), create(ns, resource, body)
            until(has_ended, 1200, every=2)
        return samples([seen[name] - start]), most_jobs, max(memory)


def many_items():
    few, *_ = _run_with_a_stub(1000)
    many, most_jobs, memory = _run_with_a_stub(10_000)
    measure = "10,000 items with 200 KiB of files, 50 at a time, pods completed by a stub"
    yield within(measure, many, "1,000 of them", few, 12)
    yield at_most("The most jobs at any time", samples([most_jobs], ""), 300)
    yield at_most("The operator's highest memory", samples([memory], "MB"), 200)
