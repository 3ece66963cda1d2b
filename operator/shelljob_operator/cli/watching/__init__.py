"""Stays with jobs and tasks on a cluster while they run. Start at `following`, which follows one job to its end.

`job_log` and `log_position` stream a job's log, and `interrupts` turns Ctrl-C into a cancel. `tasks` finds and follows
the job of a task's current revision. `selected_jobs` watches all the jobs that match a label selector.
"""
