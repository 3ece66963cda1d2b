"""The `shelljob` command inside a pod. A script may call it in a loop, so it imports next to nothing."""

import os
import sys

from .protocol import layout, outputs

USAGE = """usage: shelljob interrupt          print the last interrupt; exit 1 if there was none
       shelljob output NAME VALUE  record a value in the job's status
       shelljob done               say that the work is finished, despite a Suspended interrupt
       shelljob --token "$4" trigger|disable|enable
                                   from a hook: act on the job's own ShellCronJob"""


class Refused(Exception):
    pass


def _append(path: str, text: str, flags: int = os.O_CREAT) -> None:
    os.write(os.open(path, os.O_WRONLY | os.O_APPEND | flags, 0o666), os.fsencode(text))


def _interrupt(state: str) -> int:
    try:
        with open(f"{state}/{layout.INTERRUPT}", "rb") as file:
            os.write(1, file.read())
    except FileNotFoundError:
        return 1
    return 0


def _output(state: str, name: str, value: str) -> None:
    line = outputs.render({name: value})
    if not outputs.is_name(name):
        raise Refused(f"{name!r} is not a name: use letters, digits, '_', '-' and '.'")
    if "\n" in value:
        raise Refused(f"the value of {name} has a line break; an output is one line")
    if (size := len(os.fsencode(line))) > outputs.LIMIT_BYTES:
        limit = f"all outputs together may take {outputs.LIMIT_BYTES}"
        print(f"shelljob: {name} is left out: it takes {size} bytes, and {limit}", file=sys.stderr)
        line = outputs.render({name: "x" * outputs.LIMIT_BYTES})  # counted as lost, without filling the file
    _append(f"{state}/{layout.OUTPUTS}", line)


def _call_back(state: str, token: str, action: str) -> None:
    if not os.path.exists(f"{state}/{layout.SCHEDULED}"):
        raise Refused(f"cannot {action}: this job does not belong to a ShellCronJob")
    requests = f"{state}/{layout.CALLBACKS}{token}"
    if not (token.isalnum() and os.path.exists(requests)):
        raise Refused(f'cannot {action}: the token is wrong or has expired; pass "$4" of the hook that is running')
    _append(requests, f"{action}\n", flags=0)


def _run(state: str, args: list[str]) -> int:
    match args:
        case ["interrupt"]:
            return _interrupt(state)
        case ["output", name, value]:
            _output(state, name, value)
        case ["done"]:
            _append(f"{state}/{layout.DONE}", "")
        case ["--token", token, "trigger" | "disable" | "enable" as action] | [
            "trigger" | "disable" | "enable" as action,
            "--token",
            token,
        ]:
            _call_back(state, token, action)
        case ["-h" | "--help" | "help"]:
            print(USAGE)
        case _:
            print(USAGE, file=sys.stderr)
            return 2
    return 0


def main(state: str = layout.STATE) -> None:
    args = [part for word in sys.argv[1:2] for part in word.split("=", 1)] + sys.argv[2:]  # --token=...
    try:
        sys.exit(_run(state, args))
    except (Refused, OSError) as error:
        print(f"shelljob: {error}", file=sys.stderr)
        sys.exit(2)
