"""The paths, file names and variable names in a job's pod.

This module imports nothing, so that the in-pod command starts fast.
"""

ROOT = "/shelljob"  # where the runtime is mounted
BIN = f"{ROOT}/bin"  # holds the in-pod command, and is added to the script's PATH
# Starts the runtime's interpreter. With "python" in its name, a script's `pgrep -f python` would find the supervisor.
PYTHON = f"{ROOT}/runtime/bin/launch"
SUPERVISOR = f"{ROOT}/supervisor"
REPORT = "/dev/termination-log"

# The read-only folder from the operator. Its one file shows the pod annotation `shelljob.dev/control`.
INBOX = f"{ROOT}/inbox"
CONTROL = "control"

# The scripts that a pod may be given, and the names of their files.
SCRIPT = "script"
START_HOOK = "start-hook"
END_HOOK = "end-hook"
HANDLER = "handler"
KILL_SCRIPT = "kill-script"

# The state folder, which the supervisor, the script and the in-pod command share, and the names in it.
STATE = f"{ROOT}/state"
FILES = "files"  # the folder of the job's files and scripts
INTERRUPT = "interrupt"  # says why the script is being stopped
OUTPUTS = "outputs"  # the script's NAME=VALUE lines
DONE = "done"  # made by `shelljob done`
SKIP = "skip"  # exists while the script runs; `shelljob skip` writes its reason there
RECLAIMED = "reclaimed"  # made by the pod's preStop hook
SCHEDULED = "scheduled"  # exists if the job belongs to a schedule
CALLBACKS = "callbacks-"  # followed by the running hook's token; lists the hook's requests to its schedule
CONTEXT = "context"  # a link to what `shelljob ps` and `shelljob shell` need to know
SHELL = "shell-"  # in a debug pod; followed by the PID of a `shelljob shell`, whose state it holds
HEARTBEAT = "heartbeat"  # in a debug pod; touched by `shelljob heartbeat`

# Environment variables. Those with one of the two prefixes are for the supervisor, and hidden from the script.
FILES_VARIABLE = "SHELLJOB_FILES"
PACKED_PLAN_PREFIX = "SHELLJOB_PARCEL_"  # the numbered parts of the packed plan and scripts
SECRET_PREFIX = "SHELLJOB_SECRET_"  # a second copy of each value from a Secret, so that it can be masked
SECRET_NAME_SEPARATOR = "--"  # in the name of such a copy, before the Secret's key and before the variable's name
HIDDEN_FROM_LOADER = "LD-"  # launch.c puts this in place of the "LD_" of a variable's name
