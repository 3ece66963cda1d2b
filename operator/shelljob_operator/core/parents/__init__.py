"""The decisions for parents: the schedules, tasks and alerts that make jobs. They do no I/O and are given the time.

Start with `decide` in the kind's own file:

- `schedule`: `suspend`, `runAtStartup`, the limit `disableAfterFailures`, and due ticks.
- `task`: whether a revision needs a run, rollbacks, and a task's outputs. `core.revision` computes the revision.
- `alert`: when an alert starts a delivery, its rate limit, and the delay before a failed delivery is retried.
  `minInterval` and the choice of events are in `core.alerts`.

All kinds share:

- `decision`: the jobs that a decision is given, and the actions that it returns.
- `run_tracker`: how a run is queued, named, started and written to the history, and which runs count as failures.
- `conditions`: the reason, message and conditions, and what counts as stalled.
- `history_limits`: which finished jobs are deleted.

Only schedules use:

- `due_ticks`: which tick is due or missed, `delayAfterRun` and `jitter`. `core.ticks` gives a cron line's times.
- `concurrency`: `concurrencyPolicy`, `startingDeadline` for waiting ticks, backfills, and the limit on active runs.
- `holiday_lists`: reading `holidays`, and what an edit does to ticks. `core.holidays` skips and moves them.
- `manual_runs`: the run-now annotation, and hooks' callbacks.
- `requests`: whether a ShellRequest gets a run.
- `disabling`: `shelljob disable` and `shelljob enable`, at once or for a period.
- `run_after`: `runAfter`, by which one schedule follows another.
- `awaited_runs`: which run of a schedule counts for a job that names the schedule in `after`.
- `expected_success`: `expectSuccessEvery`.
"""
