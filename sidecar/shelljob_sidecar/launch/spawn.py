"""Starting a process: a script's interpreter, or a command."""

import ctypes
import os
import sys
from typing import NamedTuple

from ..protocol import layout
from .stop_traps import StopTraps

_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"})


class CannotStart(Exception):
    pass


class Launch(NamedTuple):
    executable: str
    words: list[str]  # its whole command line
    variables: dict[str, str]
    script: str | None = None  # the file that the interpreter runs
    traps: StopTraps | None = None

    @property
    def is_shell(self) -> bool:
        return names_a_shell(self.words)


def names_a_shell(words: list[str]) -> bool:
    """Whether this is a shell's command line."""
    names = [os.path.basename(word).lstrip("-") for word in words[:2]]
    return next((name for name in names if name != "busybox"), "") in _SHELLS


def container_environment() -> dict[str, str]:
    """As this process was given it: Python adds LC_CTYPE to its own copy, and a pod's launcher renames LD_*."""
    with open("/proc/self/environ", "rb") as file:
        entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    return {
        "LD_" + name[3:] if name.startswith(layout.HIDDEN_FROM_LOADER) else name: value
        for name, equals, value in entries
        if name and equals
    }


def take_arguments() -> list[str]:
    """This process's arguments. They are wiped from its command line, or `pgrep -f` would find the command twice."""
    if size := sum(len(os.fsencode(word)) + 1 for word in sys.argv[1:]):
        with open("/proc/self/stat", "rb") as file:
            start, end = map(int, file.read().rpartition(b")")[2].split()[45:47])  # arg_start and arg_end
        if end - start > size:
            ctypes.memset(end - size, 0, size)
    return sys.argv[1:]


def find(command: str, search: list[str]) -> str | None:
    paths = [command] if "/" in command else [f"{directory}/{command}" for directory in search if directory]
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def launch_of_command(words: list[str], search: list[str]) -> Launch:
    if executable := find(words[0], search):
        return Launch(executable, words, {})
    if "/" in words[0]:
        raise CannotStart(f"{words[0]} " + ("is not executable" if os.path.exists(words[0]) else "does not exist"))
    advice = "; give each word as an item of its own" if " " in words[0] else ""
    raise CannotStart(f"'{words[0]}' is not on the PATH{advice}")


def spawn(launch: Launch, environment: dict[str, str]) -> int:
    """In a session of its own, with default signals and no input."""
    try:
        return os.posix_spawn(
            launch.executable,
            launch.words,
            environment | launch.variables,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setsid=True,
            setsigmask=(),
            setsigdef=range(1, 32),
        )
    except (OSError, ValueError) as error:
        raise CannotStart(str(error)) from error
