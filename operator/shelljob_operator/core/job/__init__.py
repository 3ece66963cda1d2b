"""The state machine of a job, which the operator and `shelljob run --local` both drive.

Each of these two drivers gathers the inputs (`JobFacts`), calls `decide`, and carries out the `Decision` that it
returns. A pod has a finalizer until its result is in the job's status. To release a pod is to remove that finalizer.
Start with `states`.

- `states`: how each state is recognised, what is done in it, and where it leads.
- `decide`: the entry point, and how many old pods are kept.
- `decision`: the input and the output of `decide`.
- `context`: the working state of one call of `decide`.
- `attempt`: a pod as the state machine sees it. `kube.pod_status` fills it in from a real pod.
- `gates`: what a job waits for before each pod, in which order, and `startTimeout`.
- `dependencies`: how the results of the jobs and tasks in `spec.after` are recorded and judged.
- `config_map_texts`: the script, files and hooks that come from ConfigMaps, and the keys of the hooks.
- `plans`: the settings and scripts that a new pod's supervisor is given, and most `SHELLJOB_*` variables. A variable
  whose value only the pod knows (the downward API) belongs in `kube/pod_supervisor`, and the sidecar's
  `launch/workspace` sets the variables that hold paths. The end hook's own are in the sidecar's `supervisor`, and
  those of a stop in its `stopping/stop`.
- `deadlines`: `totalTimeout`, heartbeats, when a pod that does not stop is deleted, and when a job is late. The
  supervisor itself enforces `timeout` and the grace period.
- `endings`: why an attempt ended, and whether its report is believed. `kube.pod_exit` reads Kubernetes' reasons.
- `attempt_records`: what the status keeps of each attempt, and of how many attempts.
- `retries`: the delay before a retry, and the counters. Which endings are retried at all is in the sidecar's
  `protocol.verdict`.
- `finishing`: the job's result, and the finishing pod that runs an end hook.
- `group`: the steps of a job with `forEach`: which items have their turn, and how the group ends. `group_lists` fixes
  its list, `group_results` counts its items' results, and `group_facts` has what it is told about them.
- `item_jobs`: the manifest of an item's job. `item` is how that job obeys its group.
- `display`: the phase, reason, message and conditions.
"""
