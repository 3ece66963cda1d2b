"""Starting a script, a hook or a handler."""

import os
import signal

from .contract import Plan

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class CannotStart(Exception):
    pass


def container_environment() -> dict[str, str]:
    """As the container gave it: Python adds LC_CTYPE to its own copy."""
    with open("/proc/self/environ", "rb") as file:
        entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    return {name: value for name, equals, value in entries if name and equals}


def as_saved_on_linux(text: bytes) -> bytes:
    text = text.removeprefix(_BYTE_ORDER_MARK)
    if b"\n" not in text:  # with CR alone the file is one line, and under a first comment it would succeed at nothing
        return text.replace(b"\r", b"\n")
    return text.replace(b"\r\n", b"\n") if text.partition(b"\n")[0].endswith(b"\r") else text


def spawn(text: bytes, path: str, args: list[str], environment: dict[str, str], plan: Plan) -> int:
    """Write the text to `path` and run it in a session of its own, with default signals and no input."""
    text = as_saved_on_linux(text)
    search = [*environment.get("PATH", "").split(":"), "/bin"]
    interpreter = _named_interpreter(text, search) if text.startswith(b"#!") else _default_shell(plan, search)
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o755)) as file:
            file.write(text)
        return os.posix_spawn(
            interpreter[0],
            [*interpreter, path, *args],
            environment,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setsid=True,
            setsigmask=(),
            setsigdef=range(1, 32),
        )
    except (OSError, ValueError) as error:
        raise CannotStart(str(error)) from error


def _find(command: str, search: list[str]) -> str | None:
    paths = [command] if "/" in command else [f"{directory}/{command}" for directory in search if directory]
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def _named_interpreter(text: bytes, search: list[str]) -> list[str]:
    """The `#!` line, split as the kernel splits it."""
    words = os.fsdecode(text[2:].partition(b"\n")[0]).strip().split(None, 1)
    if not words:
        raise CannotStart("its #! line names no interpreter")
    through_env = os.path.basename(words[0]) == "env" and len(words) == 2 and words[1].isalnum()
    for needed in words if through_env else words[:1]:
        if not _find(needed, search):
            raise CannotStart(f"its #! line needs {needed}, which is not in this image")
    return words


def _default_shell(plan: Plan, search: list[str]) -> list[str]:
    # With a trap in place the shell waits for its foreground command, and dash runs an EXIT trap too.
    trap = f"trap 'exit {128 + signal.Signals[f'SIG{plan.signal}']}' {plan.signal}; " if plan.whole_tree else ""
    if bash := _find("bash", search):
        return [bash, "-eo", "pipefail", "-c", f'{trap}. "$0"']
    if sh := _find("sh", search):
        return [sh, "-ec", f'(set -o pipefail) 2>/dev/null && set -o pipefail; {trap}. "$0"']
    raise CannotStart("this image has no shell: neither bash nor sh is on its PATH")
