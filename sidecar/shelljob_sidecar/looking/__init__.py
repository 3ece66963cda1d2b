"""What a job's processes are doing, and what they have used. Nothing here signals or slows a process.

- `lookout`: decides when to look: before a stop, and when the script has long printed nothing. Start here.
- `snapshot`: the processes at one moment, and the choice of the chief one.
- `activity`: whether one process computes, sleeps or waits, and for what.
- `connections`: the addresses behind a process's sockets.
- `script_line`: the line that bash is on.
- `wording`: a snapshot as a phrase for a message, and as a tree for the log.
- `usage_meter`: keeps the attempt's CPU time and peak memory in the report.
- `tree_usage`: measures the CPU time and memory of the living processes.

Only `lookout`, `usage_meter` and `durations` are imported at the supervisor's start.
"""
