"""What a person runs in a pod through `kubectl exec`, and the supervisor's part in a debug pod.

- `commands`: `shelljob ps`, `shell` and `script`, as the in-pod command calls them. Start here.
- `process_list`: the text that `shelljob ps` prints.
- `debug_pod`: what the supervisor does in place of running the script, and when it ends.
- `debug_shell`: runs a shell in a debug pod, and stops all that the shell has started.
- `shell_marks`: the files by which those two tell each other of shells and heartbeats.

An ordinary job's supervisor imports none of these.
"""
