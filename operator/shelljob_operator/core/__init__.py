"""The operator's decisions, as functions that do no I/O and are given the time.

`job` decides what a job does next, `parents` which jobs a schedule, task or alert makes, and `alerts` which alert
events are reported. The modules beside them serve several of these, and the command line: lock queues, blackouts,
cron ticks, a task's revision, and the notices that become Kubernetes Events.
"""
