"""Where things lie in a pod. Imports nothing, so that the in-pod command starts fast."""

ROOT = "/shelljob"
BIN = f"{ROOT}/bin"
PYTHON = f"{ROOT}/runtime/bin/python"
SUPERVISOR = f"{ROOT}/supervisor"
REPORT = "/dev/termination-log"

# From the operator, read-only. Each file is the pod annotation `shelljob.dev/<name>`.
INBOX = f"{ROOT}/inbox"
PLAN = "plan"
CONTROL = "control"
SCRIPT = "script"
START_HOOK = "start-hook"
END_HOOK = "end-hook"
HANDLER = "handler"
KILL_SCRIPT = "kill-script"

# Shared by the supervisor, the script and the in-pod command.
STATE = f"{ROOT}/state"
INTERRUPT = "interrupt"
OUTPUTS = "outputs"
DONE = "done"
RECLAIMED = "reclaimed"
SCHEDULED = "scheduled"
CALLBACKS = "callbacks-"  # followed by the token of the hook that is running
