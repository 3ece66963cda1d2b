"""The controller of ShellJobs, which drives the state machine in `core.job` against the API server.

Start with `controller`, which watches jobs and pods, and `reconcile`, which makes one job's writes.

- `trackers`: gathers the facts for a decision, with the help of the next four modules.
- `pods`: finds, creates and releases a job's pods.
- `dependencies`: looks up the jobs and tasks in `spec.after`, and wakes the jobs that wait for them.
- `locks`: tracks each lock's holders and waiters. `lock_takeover` makes granting safe after a change of leader.
- `quotas`: queues the jobs whose pods do not fit a ResourceQuota.
- `settled`: the label by which a finished job leaves the operator's memory.
"""
