"""The ShellJob operator and the `shelljob` command, which run shell scripts as jobs on Kubernetes.

- `api`: the fields of each kind, their validation, and our labels and annotations.
- `core`: the decisions, as pure functions. Start here to change what a job, schedule, task or alert does.
- `kube`: the API client, the builders of pods and jobs, and the readers of a pod's status.
- `local`: runs a job as processes on this machine, for `shelljob run --local`.
- `daemon`: the operator's process, whose controllers apply the decisions to the cluster.
- `cli`: the `shelljob` command.
- `delivery`: the program that sends an alert's messages.

The supervisor, which runs the script inside the pod, is in the package `shelljob_sidecar`.
"""
