"""The controller of ShellJobs, which drives the state machine in `core.job` against the API server.

Start with `controller` and `reconcile`.

- `controller`: which changes put a job on the work queue, which jobs go first, and the pods of a job that has gone.
- `reconcile`: the requests that carry out one decision, and their order. It also deletes a job whose TTL has run out.
- `trackers`: gathers a decision's inputs, with the help of the next five modules, and notices a deleted namespace.
- `pods`: finds and creates a job's pods, reads their Events, and removes their finalizer.
- `dependencies`: looks up the jobs and tasks in `spec.after`. `core.job.dependencies` judges their results.
- `locks`: keeps the table of each lock's holders and waiters current. Who acquires a lock next is in `core.locks`.
- `groups`: creates and deletes the jobs of a group's items, and looks up each for the other.
- `quotas`: makes the jobs whose pods do not fit a ResourceQuota wait in order of age.
- `lock_takeover`: makes it safe to grant locks after a change of leader.
- `settled`: the label by which a finished job leaves the operator's memory.
"""
