"""Where things lie in a pod. Imports nothing, so that the in-pod command starts fast."""

ROOT = "/shelljob"
BIN = f"{ROOT}/bin"
PYTHON = f"{ROOT}/runtime/bin/launch"  # not named for what it is, or a script's `pgrep -f python` would find us
SUPERVISOR = f"{ROOT}/supervisor"
REPORT = "/dev/termination-log"

# From the operator, read-only. The file is the pod annotation `shelljob.dev/control`.
INBOX = f"{ROOT}/inbox"
CONTROL = "control"

# The scripts that a pod may be given, and the names of their files.
SCRIPT = "script"
START_HOOK = "start-hook"
END_HOOK = "end-hook"
HANDLER = "handler"
KILL_SCRIPT = "kill-script"

# Shared by the supervisor, the script and the in-pod command.
STATE = f"{ROOT}/state"
FILES = "files"  # the folder of the files and the scripts
INTERRUPT = "interrupt"
OUTPUTS = "outputs"
DONE = "done"
RECLAIMED = "reclaimed"
SCHEDULED = "scheduled"
CALLBACKS = "callbacks-"  # followed by the token of the hook that is running

# Variables.
FILES_VARIABLE = "SHELLJOB_FILES"
PARCEL_PREFIX = "SHELLJOB_PARCEL_"  # the plan and the scripts, for the supervisor alone
SECRET_PREFIX = "SHELLJOB_SECRET_"  # a second copy of each value from a Secret, for the supervisor alone
SECRET_NAME_SEPARATOR = "--"  # in the name of that copy, before its key in the Secret and before its variable
HIDDEN_FROM_LOADER = "LD-"  # what launch.c makes of "LD_"
