"""The CPU time and the peak memory that an attempt records, against what its processes are known to use."""

import os
import sys

import psutil
import pytest

from shelljob_sidecar.looking.usage_meter import seconds_to_next_sample
from shelljob_sidecar.protocol.report import Report, Usage
from tests.support import unavailable, until

MB = 1_000_000
PYTHON = f"{sys.executable} -IS"
# Holds so many MB, forks so many workers that each add so many MB, and waits until the file `go` is closed.
HOLD = """
import mmap, os, sys
size, workers, own = map(int, sys.argv[1:4])
if "shared" in sys.argv:
    held = mmap.mmap(-1, size * 1_000_000)
    held[::4096] = b"x" * len(held[::4096])
else:
    held = b"x" * (size * 1_000_000)
if "hidden" in sys.argv:
    os.setuid(65534)
for _ in range(workers):
    if not os.fork():
        held[::4096]
        more = b"y" * (own * 1_000_000)
        break
os.write(1, b".")
os.read(0, 1)
"""
BURN = f"""{PYTHON} -c 'import time
while time.process_time() < %s: pass
print(time.process_time(), flush=True)
%s' >> burnt"""


def usage_of(supervisor):
    return (supervisor.report() or Report()).usage or Usage(0, None)


def peak_while_held(supervise, tmp_path, script, processes, **options):
    """Runs the script until all its processes hold their memory and have been sampled, and returns the final peak."""
    (tmp_path / "hold.py").write_text(HOLD)
    os.mkfifo(tmp_path / "go")
    # The loop keeps the CPU time rising, which shows each sample.
    supervisor = supervise(f"exec <> go; while :; do sleep 0.01; done &\n{script}", **options)
    until(lambda: (tmp_path / "stdout").read_text().count(".") == processes, what=lambda: supervisor.log)
    for _ in range(2):  # the first sample may have begun too early
        before = usage_of(supervisor)
        until(lambda before=before: usage_of(supervisor) != before)
    return supervisor.cancel().finish().usage.peak_memory


@pytest.mark.parametrize(
    ("script", "processes", "megabytes"),
    [
        (f"{PYTHON} hold.py 100 0 0", 1, 100),
        (f"for n in 1 2 3 4; do {PYTHON} hold.py 60 0 0 <&0 & done; wait", 4, 240),
        (f"{PYTHON} hold.py 100 4 20", 5, 180),
        (f"{PYTHON} hold.py 100 4 20 shared", 5, 180),
    ],
    ids=["one process", "four at once", "forked workers", "workers with shared memory"],
)
def test_peak_memory_counts_each_page_once(supervise, tmp_path, script, processes, megabytes):
    assert peak_while_held(supervise, tmp_path, script, processes) == pytest.approx(megabytes * MB, rel=0.15)


def test_peak_memory_of_another_users_workers_is_estimated(supervise, tmp_path):
    if os.geteuid():
        unavailable("only root can switch users")
    wrapper = ["setpriv", "--bounding-set=-sys_ptrace"]
    peak = peak_while_held(supervise, tmp_path, f"{PYTHON} hold.py 100 4 20 hidden", 5, wrapper=wrapper)
    assert peak == pytest.approx(180 * MB, rel=0.15)


def test_a_spike_between_samples_is_caught(supervise):
    peak = supervise(f"""{PYTHON} -c 'b"x" * 150_000_000'""").finish().usage.peak_memory
    assert peak == pytest.approx(150 * MB, rel=0.15)


def test_neither_a_written_nor_a_mapped_file_counts(supervise, tmp_path):
    code = "import mmap, os; m = mmap.mmap(3, 300_000_000); m[::4096]; os.write(1, b'.'); os.read(0, 1)"
    script = f'head -c 1000000000 /dev/zero > big; exec 3<> big; rm big; {PYTHON} -c "{code}"'
    assert peak_while_held(supervise, tmp_path, script, 1) < 15 * MB


def test_the_supervisors_own_memory_does_not_count(supervise):
    assert (supervise("true").finish().usage.peak_memory or 0) < 5 * MB


def test_cpu_time_includes_short_lived_children_and_orphans(supervise, tmp_path):
    script = f"for n in $(seq 5); do {BURN % (0.2, '')}; done\n({BURN % (0.8, '')} &) 3>&1 | cat"
    usage = supervise(script).finish().usage
    assert usage.cpu_seconds == pytest.approx(sum(map(float, (tmp_path / "burnt").read_text().split())), rel=0.05)


def test_usage_outlives_a_kill_beside_the_scripts_own_message(supervise, tmp_path):
    hold = 'held = b"x" * 100_000_000; open("ready", "w"); time.sleep(999)'
    supervisor = supervise(f"echo mine > report\n{BURN % (0.3, '')}\n{BURN % (0.3, hold)}").await_ready()
    until(lambda: usage_of(supervisor).cpu_seconds > 0.55 and usage_of(supervisor).peak_memory > 95 * MB)
    descendants = psutil.Process(supervisor.process.pid).children(recursive=True)
    supervisor.process.kill()
    for process in descendants:
        process.kill()
    report = supervisor.finish()
    assert (report.reason, report.usage.peak_memory) == (None, pytest.approx(100 * MB, rel=0.15))
    assert (tmp_path / "report").read_bytes().startswith(b"mine\n")


def test_a_jobs_usage_is_the_sum_and_the_highest_of_its_attempts(run):
    script = f"""{PYTHON} -c "b'x' * (150_000_000 // $SHELLJOB_ATTEMPT)"; [ $SHELLJOB_ATTEMPT = 2 ]"""
    status = run(script, retry={"limit": 1, "delay": "1ms"}).finish()
    first, second = status["attempts"]
    assert first["peakMemoryBytes"] > second["peakMemoryBytes"]
    assert status["usage"] == {
        "cpuSeconds": pytest.approx(first["cpuSeconds"] + second["cpuSeconds"]),
        "peakMemoryBytes": first["peakMemoryBytes"],
    }


def test_a_groups_usage_covers_its_listing_and_its_items(run):
    script = f"""{BURN % (0.2, "")}; {PYTHON} -c "b'x' * $SHELLJOB_ITEM"; [ $SHELLJOB_ITEM = 1 ]"""
    status = run(script, forEach={"itemsScript": f"{BURN % (0.2, '')}; echo 100000000; echo 1"}).finish()
    assert status["usage"]["cpuSeconds"] > 0.6
    assert status["usage"]["peakMemoryBytes"] == pytest.approx(100 * MB, rel=0.15)


def test_a_killed_supervisors_usage_reaches_the_status(run):
    job = run(f"""{PYTHON} -c "import time; held = b'x' * 100_000_000; open('ready', 'w'); time.sleep(999)" """)
    job.await_file("ready")
    supervisor = job.supervisor()
    (file,) = (opened.path for opened in supervisor.open_files() if opened.path.endswith("/report"))

    def recorded_peak():
        with open(file, "rb") as report:
            return (Report.loads(report.read()[-4096:].decode()).usage or Usage(0, None)).peak_memory or 0

    until(lambda: recorded_peak() > 90 * MB)
    supervisor.kill()
    assert job.finish()["attempts"][0]["peakMemoryBytes"] > 90 * MB


@pytest.mark.parametrize(
    ("age", "cpu_spent", "seconds"), [(0, 0.01, 1), (60, 0.1, 1), (300, 0.1, 5), (9999, 1, 10), (10, 0.43, 90)]
)
def test_samples_grow_rarer_with_age_and_with_their_cost(age, cpu_spent, seconds):
    assert seconds_to_next_sample(age, cpu_spent) == pytest.approx(seconds)
