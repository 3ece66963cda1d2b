"""Builds what `shelljob ps` prints: where the job is, its processes with their arguments, and its usage so far.

Nothing here is masked. Whoever may run a command in the pod can read its Secrets anyway.
"""

import os

from ..launch.run_context import RunContext
from ..looking import snapshot, tree_usage, wording
from ..protocol.report import REPORT_BYTES, Report
from ..system import safe_files
from ..system.process_stats import ProcessStat, read_tree
from . import shell_marks

_ARGUMENT_BYTES = 1000  # the most that is shown of a command line


def lines(context: RunContext) -> list[str]:
    """Returns the printable lines. In a debug pod, they show what runs under each shell."""
    roots = shell_marks.living_shells(context.folders.state) if context.debug else [context.supervisor]
    found = []
    for root in roots:
        seen = snapshot.take(root, context.script)
        # The script itself may have run this command.
        seen = seen._replace(processes=[process for process in seen.processes if process.stat.pid != os.getpid()])
        if seen.processes:
            found += [wording.place(seen, _name, str), "", *wording.table(seen, _command_line, str), ""]
    return [*(found or ["no process is running", ""]), _describe_usage(context, roots)]


def _name(process: ProcessStat) -> str:
    return os.fsdecode(process.name)


def _command_line(process: ProcessStat) -> str:
    """Returns the start of a process's command line, or its name if it has none."""
    words = safe_files.read(f"/proc/{process.pid}/cmdline", _ARGUMENT_BYTES + 1).rstrip(b"\0").replace(b"\0", b" ")
    return os.fsdecode(words[:_ARGUMENT_BYTES] or process.name) + ("..." if len(words) > _ARGUMENT_BYTES else "")


def _describe_usage(context: RunContext, roots: list[int]) -> str:
    """Returns the CPU time and the memory now, and the peak that the supervisor has recorded."""
    cpu_seconds, memory = 0.0, 0
    for tree in map(read_tree, roots):
        gauge = tree_usage.MemoryGauge()
        gauge.sample([process for process in tree if process.pid != os.getpid()])
        cpu_seconds, memory = cpu_seconds + tree_usage.cpu_seconds(tree), memory + gauge.peak
    with open(context.folders.report, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - REPORT_BYTES))
        usage = (Report.loads(file.read().decode(errors="replace")) or Report()).usage
    peak = max(memory, (usage and usage.peak_memory) or 0)
    return f"CPU time {wording.cpu_text(cpu_seconds)}, memory {memory / 2**20:.1f}Mi, peak memory {peak / 2**20:.1f}Mi"
