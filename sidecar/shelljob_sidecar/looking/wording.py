"""Words a snapshot: as a phrase that names the chief process, and as a table of the whole tree."""

from collections.abc import Callable

from ..protocol.report import as_printable
from ..system.process_stats import ProcessStat
from .activity import Activity
from .durations import age_text
from .snapshot import Snapshot

Label = Callable[[ProcessStat], str]  # returns what to call a process
Mask = Callable[[str], str]

_DEEPEST_INDENT = 12


def place(snapshot: Snapshot, label: Label, mask: Mask) -> str:
    """Returns a phrase such as "at line 12, in psql (58m, waiting on 10.0.3.7:5432)", with the parts that are known."""
    parts = [f"at line {snapshot.line}"] if snapshot.line else []
    if chief := snapshot.chief:
        parts.append(f"in {label(chief.stat)} ({age_text(chief.age)}, {_describe(chief.activity, mask)})")
    return as_printable(", ".join(parts))


def table(snapshot: Snapshot, label: Label, mask: Mask) -> list[str]:
    """Returns the printable lines of a table with a row for each process, in which a child is indented."""
    rows = [("PID", "AGE", "CPU", "STATE", "PROCESS")]
    for process in snapshot.processes:
        stat, state = process.stat, _describe(process.activity, mask)
        name = "  " * min(process.depth, _DEEPEST_INDENT) + as_printable(label(stat))
        rows.append((str(stat.pid), age_text(process.age), cpu_text(stat.cpu_seconds), state, name))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [*lines, f"and {snapshot.left_out} more"] if snapshot.left_out else lines


def cpu_text(seconds: float) -> str:
    """Returns a CPU time, which has tenths of a second while it is under a minute."""
    return f"{seconds:.1f}s" if seconds < 60 else age_text(seconds)


def _describe(activity: Activity, mask: Mask) -> str:
    """Returns what a process is doing, such as "computing" or "waiting on 10.0.3.7:5432 or 2 more"."""
    if not activity.peers:
        return activity.doing.value
    latest, *others = activity.peers
    return f"{activity.doing.value} {mask(latest)}" + (f" or {len(others)} more" if others else "")
