"""Runs a job as processes on this machine, with no cluster, for `shelljob run --local`.

- `driver`: the loop that runs the job to its end, and what each signal does to the job. Start here.
- `local_job`: carries out the decisions of `core.job` for one job.
- `local_group`: does so for a group, and for the jobs of its items.
- `supervisor_process`: the child process and temporary folder that take the place of a pod.
- `environment`: the job's variables and command, and which fields of its spec are ignored without a cluster.
- `variable_references`: the expansion of `$(NAME)`.
- `signal_relay`: how Ctrl-C and other signals reach the driver. `core.repeated_signals` recognises a second Ctrl-C.
"""
