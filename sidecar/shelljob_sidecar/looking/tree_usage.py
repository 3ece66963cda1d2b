"""Measures the CPU time and the memory of a process tree in procfs.

Memory means anonymous and shared memory, with each page counted once. The page cache is left out, as the kernel takes
it back before it kills anything. A cgroup is not asked: its own peak counts the page cache, and outside a pod it is not
the job's.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from ..system.process_stats import ProcessStat, read_sizes

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
# Between vfork and exec a child shows all of its parent's memory as its own, so a fork counts only from this age.
_YOUNG_FORK_SECONDS = 0.25


class _Resident(NamedTuple):
    """The bytes that one process has in memory, whoever else has the same pages."""

    anonymous: int = 0
    shared: int = 0
    files: int = 0  # its code, and any other file that it has mapped
    high_water: int = 0  # the most that the three have ever been together


def cpu_seconds(tree: list[ProcessStat]) -> float:
    """Returns the CPU time of all that the tree's root has started, living or ended, without the root's own."""
    return sum(process.cpu_seconds for process in tree[1:]) + sum(process.reaped_cpu_seconds for process in tree)


class MemoryGauge:
    """Finds the most memory that a tree's processes have held together, from repeated samples."""

    def __init__(self) -> None:
        self.peak = 0
        self.high_water = 0  # the highest mark of any one process, which counts its mapped files
        self.mapped_files = 0  # the most bytes of files that any one process was seen to have mapped
        self._known: dict[tuple[int, int, int], _Resident] = {}

    def sample(self, tree: list[ProcessStat]) -> None:
        """Measures the descendants of the tree's root. One that has touched no new page is not read again."""
        processes = [each for each in tree[1:] if not (each.is_fork and each.age < _YOUNG_FORK_SECONDS)]
        keys = [(process.pid, process.page_faults, process.resident_pages) for process in processes]
        if keys == list(self._known):
            return
        self._known = {key: self._known.get(key) or _read_resident(key[0]) for key in keys}
        resident = {key[0]: sizes for key, sizes in self._known.items()}
        self.high_water = max([self.high_water, *(sizes.high_water for sizes in resident.values())])
        self.mapped_files = max([self.mapped_files, *(sizes.files for sizes in resident.values())])
        # The sum is too high if pages are shared, but finding those is slow, so that is done only for a possible peak.
        if sum(sizes.anonymous + sizes.shared for sizes in resident.values()) > self.peak:
            self.peak = max(self.peak, _count_pages_once(processes, resident))


def _read_resident(pid: int) -> _Resident:
    """Returns what a process has in memory, which is nothing if it has ended."""
    with suppress(OSError):
        sizes = read_sizes(f"/proc/{pid}/status")
        anonymous = sizes.get(b"RssAnon", sizes.get(b"VmRSS", 0))  # a sandbox's /proc has only the total
        return _Resident(anonymous, *(sizes.get(name, 0) for name in (b"RssShmem", b"RssFile", b"VmHWM")))
    return _Resident()


def _count_pages_once(processes: list[ProcessStat], resident: dict[int, _Resident]) -> int:
    """Returns the memory of the processes, in which a page that several of them have counts once."""
    forked_from = {process.parent for process in processes if process.is_fork}
    total = 0
    for process in processes:
        if not (process.is_fork or process.pid in forked_from or resident[process.pid].shared):
            total += resident[process.pid].anonymous
            continue
        try:
            sizes = read_sizes(f"/proc/{process.pid}/smaps_rollup")
            total += sizes[b"Pss_Anon"] + sizes[b"Pss_Shmem"]
        except ProcessLookupError:
            continue
        except (OSError, KeyError):
            if os.path.exists(f"/proc/{process.pid}"):
                return _estimate(processes, resident)
    return total


def _estimate(processes: list[ProcessStat], resident: dict[int, _Resident]) -> int:
    """Returns the likely memory of processes whose pages cannot be inspected, such as those of another user.

    A fork starts with its parent's pages, and each page that it makes its own costs it a fault. Taking the other user's
    ids instead, as a stop does, would close /proc/1/fd to the script for a moment at every sample.
    """
    total = max(sizes.shared for sizes in resident.values())
    for process in processes:
        own = resident[process.pid].anonymous
        if process.is_fork and (parent := resident.get(process.parent)):
            own = max(own - parent.anonymous, min(own, process.page_faults * _PAGE_BYTES))
        total += own
    return total
