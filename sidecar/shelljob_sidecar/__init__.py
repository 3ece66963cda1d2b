"""The code that runs inside a job's pod: the supervisor, and the `shelljob` command that a script can call.

Start with `supervisor`, which runs the start hook, the script and the end hook. `main` sets it up, `messages` words the
status messages, and `in_pod_command` is the `shelljob` command. Each folder imports only the folders below it:

- `stopping`: notices interrupts and ends the process tree
- `launch`: starts scripts, and sets up their shells
- `output`: relays the output, masks Secrets and writes the report
- `system`: Linux's signals, processes and files
- `protocol`: the formats and rules that the operator shares
"""
