"""The `shelljob` command that a script calls inside its pod.

The command records an output, prints the interrupt, declares the work done or skipped, or passes on a hook's request to
the job's schedule. It talks to the supervisor through files in the state folder. A script may call the command in a
loop, so this module imports next to nothing. The subcommands for a person are in `debugging`.
"""

import os
import sys

from .protocol import layout, outputs

USAGE = """usage: shelljob interrupt          print the last interrupt; exit 1 if there was none
       shelljob output NAME VALUE  record a value in the job's status
       shelljob done               say that the work is finished, despite a Suspended interrupt
       shelljob skip [WHY]         say that there is nothing to do; then exit 0
       shelljob --token "$4" trigger|disable|enable
                                   from a hook: act on the job's own ShellCronJob
       shelljob ps                 show the job's processes, its line and its usage
       shelljob shell [COMMAND...] open a shell, or run a command, with the script's variables
       shelljob script             in a debug pod: run the script as the job would
       shelljob heartbeat          in a debug pod: say that the shell's terminal is still there"""


class RefusedError(Exception):
    """The error for a request that the command cannot carry out. Its text is shown to the user."""


def _append(path: str, text: str, flags: int = os.O_CREAT) -> None:
    """Appends the text to a file in a single write, so that concurrent calls do not mix their lines."""
    os.write(os.open(path, os.O_WRONLY | os.O_APPEND | flags, 0o666), os.fsencode(text))


def _print_interrupt(state_dir: str) -> int:
    """Prints the file that says why the script is being stopped. Returns 0, or 1 if it has not been interrupted."""
    try:
        with open(f"{state_dir}/{layout.INTERRUPT}", "rb") as file:
            os.write(1, file.read())
    except FileNotFoundError:
        return 1
    return 0


def _record_output(state_dir: str, name: str, value: str) -> None:
    """Adds a NAME=VALUE line to the outputs file, from which the supervisor takes the job's outputs.

    Raises RefusedError for a bad name or a line break. A value that is too large is dropped with a warning.
    """
    line = outputs.render({name: value})
    if not outputs.is_valid_name(name):
        raise RefusedError(f"{name!r} is not a name: use letters, digits, '_', '-' and '.'")
    if "\n" in value:
        raise RefusedError(f"the value of {name} has a line break; an output is one line")
    if (size := len(os.fsencode(line))) > outputs.LIMIT_BYTES:
        limit = f"all outputs together may take {outputs.LIMIT_BYTES}"
        print(f"shelljob: {name} is left out: it takes {size} bytes, and {limit}", file=sys.stderr)
        # The supervisor still counts this shorter value as too large, and it does not fill the file.
        line = outputs.render({name: "x" * outputs.LIMIT_BYTES})
    _append(f"{state_dir}/{layout.OUTPUTS}", line)


def _record_skip(state_dir: str, why: str) -> None:
    """Writes why the script skips its work, in place of any earlier reason. Raises RefusedError in a hook."""
    path = f"{state_dir}/{layout.SKIP}"
    if not os.path.exists(path):
        raise RefusedError("cannot skip: only the job's script can skip, and a hook cannot")
    _append(path, f"{why}\n", flags=os.O_TRUNC)


def _request_callback(state_dir: str, token: str, action: str) -> None:
    """Records a hook's request to trigger, disable or enable the job's schedule.

    The supervisor keeps a file named after the token while the hook runs, so a token without a file is invalid.
    """
    if not os.path.exists(f"{state_dir}/{layout.SCHEDULED}"):
        raise RefusedError(f"cannot {action}: this job does not belong to a ShellCronJob")
    requests = f"{state_dir}/{layout.CALLBACKS}{token}"
    if not (token.isalnum() and os.path.exists(requests)):
        raise RefusedError(f'cannot {action}: the token is wrong or has expired; pass "$4" of the hook that is running')
    _append(requests, f"{action}\n", flags=0)


def _run(state_dir: str, args: list[str]) -> int:
    """Runs the subcommand that `args` name, and returns its exit code."""
    match args:
        case ["interrupt"]:
            return _print_interrupt(state_dir)
        case ["output", name, value]:
            _record_output(state_dir, name, value)
        case ["done"]:
            _append(f"{state_dir}/{layout.DONE}", "")
        case ["--token", token, "trigger" | "disable" | "enable" as action] | [
            "trigger" | "disable" | "enable" as action,
            "--token",
            token,
        ]:
            _request_callback(state_dir, token, action)
        case ["-h" | "--help" | "help"] | ["skip" | "shell", "-h" | "--help"]:
            print(USAGE)
        case ["ps"] | ["script"] | ["shell", *_]:
            from .debugging import commands  # a script's own subcommands never pay for this import

            return commands.run(state_dir, args)
        case ["heartbeat"]:
            _append(f"{state_dir}/{layout.HEARTBEAT}", "")
            os.utime(f"{state_dir}/{layout.HEARTBEAT}")
        case ["skip", *words]:
            _record_skip(state_dir, " ".join(words))
        case _:
            print(USAGE, file=sys.stderr)
            return 2
    return 0


def main(state_dir: str = layout.STATE) -> None:
    """Runs the command line and exits. `state_dir` is the folder that is shared with the supervisor."""
    # Split a leading `--token=VALUE` into two words.
    args = [part for word in sys.argv[1:2] for part in word.split("=", 1)] + sys.argv[2:]
    try:
        sys.exit(_run(state_dir, args))
    except (RefusedError, OSError) as error:
        print(f"shelljob: {error}", file=sys.stderr)
        sys.exit(2)
