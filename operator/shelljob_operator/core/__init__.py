"""The rules for what each object does next. They are given the time, and have no client for the API server.

Only `job.config_map_texts` and `revision` fetch anything: ConfigMaps, through a function that their caller passes in.

- `job/`: what a job does next: waiting, starting, stopping, retrying and finishing.
- `parents/`: which jobs a schedule, task or alert makes, and when. An alert's retry delay and rate limit are there.
- `alerts/`: which events an alert reports, and how `minInterval` holds back repeats.
- `locks`: who may acquire a lock next, and the order of its queue.
- `cron_lines`: the syntax of a cron line's five fields. New syntax must also be admitted in `api.validation.cron`.
- `ticks`: the times at which a parsed line or `@every` fires, in a time zone and when the clocks change. Which tick a
  schedule then runs is in `parents.due_ticks`.
- `holidays`: which ticks a holiday skips, and where it moves others.
- `run_dates`: the scheduled date and the original date of a schedule's job.
- `blackouts`: when a blackout opens and ends.
- `revision`: which fields of a task's template make a new revision.
- `notices`: which Kubernetes Events a job gets, and their wording.
- `repeated_signals`: when a repeated Ctrl-C or SIGTERM counts as a request to kill the script.
"""
