"""The decisions for parents: the schedules, tasks and alerts that make jobs. They do no I/O and are given the time.

Start with `decide` in `schedule`, `task` or `alert`. All kinds share:

- `decision`: the jobs that a decision is given, and the actions that it returns.
- `run_tracker`: how a run is queued, started, counted and written to the history.
- `conditions`: a parent's reason, message, stalls and conditions.
- `history_limits`: which finished jobs are deleted.

Only schedules use:

- `due_ticks`: which tick is due, by the cron line or `delayAfterRun`, and the jitter.
- `concurrency`: `concurrencyPolicy`, and which waiting runs may start.
- `disabling`: disabling, enabling and pauses.
- `run_after`: `runAfter`, by which one schedule follows another.
"""
