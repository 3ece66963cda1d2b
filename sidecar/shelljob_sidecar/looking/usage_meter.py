"""Keeps the CPU time and the peak memory of the pod's scripts in the report, so that both outlive an OOM kill."""

import _thread
import os
import resource
import time
from contextlib import suppress

from ..output.reporter import Reporter
from ..protocol.report import Usage
from ..system import safe_files

_SHORTEST_INTERVAL_SECONDS = 1
_LONGEST_INTERVAL_SECONDS = 10
_INTERVALS_IN_AGE = 60  # so the interval starts to grow after a minute, and is at its longest after ten
_CPU_SHARE = 0.004  # of a core; a tree that is slow to measure is sampled less often
_FREE_CPU_SECONDS = 0.03  # may be spent beyond that share, so that one slow sample does not hide a short job's peak
_LARGEST_CODE_BYTES = 128 << 20  # a process that maps more than this of files is taken to map its data
_OWN_MARK_MARGIN = 1.1  # the kernel's counts of pages are not exact


class UsageMeter:
    """Records what the supervisor's descendants have used: from the kernel's totals, and from samples of the living."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._lock = _thread.allocate_lock()
        self._sampled_cpu = 0.0
        self._sampled_peak = self._high_water = self._mapped_files = 0

    def start_sampling(self) -> None:
        """Samples from now on. A thread does that, as measuring much memory takes longer than a stop may wait."""
        with suppress(RuntimeError):  # the script has used up the pod's PIDs, which leaves the kernel's totals
            _thread.start_new_thread(self._keep_sampling, ())

    def record(self) -> None:
        """Writes the usage so far to the report, if it has changed."""
        with self._lock:
            ended = resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu_seconds = round(max(self._sampled_cpu, ended.ru_utime + ended.ru_stime), 3)
            recorded = self._reporter.report.usage
            earlier_peak = (recorded and recorded.peak_memory) or 0
            peak = max(earlier_peak, self._sampled_peak, self._largest_spike(1024 * ended.ru_maxrss))
            if (usage := Usage(cpu_seconds, peak or None)) != recorded:
                self._reporter.record(usage=usage)

    def _largest_spike(self, mark_of_ended: int) -> int:
        """Returns the most memory that one process has had, even between samples, or 0 if that cannot be told.

        The kernel's high-water marks count mapped files, so they say nothing once a process has mapped its data.
        """
        if self._mapped_files > _LARGEST_CODE_BYTES:
            return 0
        # A child begins with the mark of the supervisor that started it.
        own_mark = safe_files.read("/proc/self/status", 4096).partition(b"VmHWM:")[2].partition(b"kB")[0]
        if mark_of_ended <= _OWN_MARK_MARGIN * 1024 * int(own_mark or 0):
            mark_of_ended = 0
        return max(self._high_water, mark_of_ended) - self._mapped_files

    def _keep_sampling(self) -> None:
        """Runs the thread: samples the tree and records the usage, ever less often."""
        from ..system.process_stats import read_tree
        from . import tree_usage

        gauge, start = tree_usage.MemoryGauge(), time.monotonic()
        while True:
            with suppress(OSError, MemoryError):
                tree = read_tree(os.getpid())
                gauge.sample(tree)
                with self._lock:
                    self._sampled_cpu = max(self._sampled_cpu, tree_usage.cpu_seconds(tree))
                    self._sampled_peak, self._high_water = gauge.peak, gauge.high_water
                    self._mapped_files = gauge.mapped_files
                self.record()
            time.sleep(seconds_to_next_sample(time.monotonic() - start, time.thread_time()))


def seconds_to_next_sample(age: float, cpu_spent: float) -> float:
    """Returns how long to wait, when sampling began `age` seconds ago and has taken `cpu_spent` seconds of CPU."""
    usual = min(max(age / _INTERVALS_IN_AGE, _SHORTEST_INTERVAL_SECONDS), _LONGEST_INTERVAL_SECONDS)
    return max(usual, (cpu_spent - _FREE_CPU_SECONDS) / _CPU_SHARE - age)
