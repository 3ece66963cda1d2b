"""The code that runs inside a job's pod: the supervisor, and the `shelljob` command that a script can call.

The supervisor is the container's first process. It works by a plan, the settings that the operator fixes when it
creates the pod, and by a control, the operator's later instructions. It answers with a report of how the attempt went.

- `supervisor`: the order of start hook, script and end hook, and the reason that an attempt ends with. Start here.
- `main`: the process's entry point, which builds the supervisor's parts.
- `messages`: the wording of how a script or hook ended. The operator's `kube/pod_exit` words OOM kills and evictions.
- `in_pod_command`: `shelljob output`, `interrupt`, `done`, `skip` and a hook's callbacks. The `shelljob` that a person
  runs on their own machine is the operator's package `cli`.

Each folder imports only the folders below it:

- `debugging`: the in-pod command's `ps`, `shell` and `script`, and the supervisor's work in a debug pod.
- `looking`: says where a script is, and measures its CPU time and memory.
- `stopping`: notices interrupts, and decides which process gets which signal and when.
- `launch`: starts scripts, sets up their shells and traps, and finds the line that failed.
- `output`: relays standard output and error, keeps the log tail, masks Secrets, collects a group's list of items and
  writes the report's file.
- `system`: Linux's signals, processes and files.
- `protocol`: the formats and rules that the operator shares, among them the report and the `NAME=VALUE` outputs.

Beside this package, `bundle.py` and `launch.c` build the Python runtime that is mounted into each pod.
"""
