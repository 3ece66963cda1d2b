"""The state machine of a job, which the operator and `shelljob run --local` both drive.

A driver gathers the facts, calls `decide`, and carries out the `Decision` that it returns. Start with `states`.
A pod has a finalizer until its result is in the job's status. To release a pod is to remove that finalizer.

- `decide`: the entry point. `decision` has its input and output, and `context` its working state.
- `attempt`: a pod as the state machine sees it.
- `states`: how each state is recognised, what is done in it, and where it leads.
- `gates`: what a job waits for before each pod. `dependencies` is the part about `spec.after`.
- `config_map_texts`: the script, files and hooks that come from ConfigMaps.
- `plans`: what a new pod's supervisor is given to run, with the script's environment variables.
- `deadlines`: when a pod is interrupted or deleted, and when a job is late.
- `endings`: why an attempt ended. `attempt_records` writes that into the status.
- `retries`: whether another attempt follows, and after what delay.
- `finishing`: the job's result, and the finishing pod that runs an end hook.
- `display`: the phase, reason, message and conditions.
"""
