"""Starts a child process for a script or command, and reads the environment and arguments that it inherits."""

import ctypes
import os
import sys
from typing import NamedTuple

from ..protocol import layout
from ..system.command_lines import names_a_shell
from .stop_traps import StopTraps


class CannotStart(Exception):
    """The error for a script or command that cannot be started. Its text goes into the job's status."""


class Launch(NamedTuple):
    """How to start a script or command: the executable, its command line, and what was set up for its shell."""

    executable: str
    words: list[str]  # the whole command line
    variables: dict[str, str]  # added to the environment
    script: str | None = None  # the file that the shell runs; None unless the shell could be set up
    traps: StopTraps | None = None  # None if the shell gets no stop traps

    @property
    def is_shell(self) -> bool:
        return names_a_shell(self.words)


def container_environment(pid: int | None = None) -> dict[str, str]:
    """Returns the environment as the container gave it to this process, or to the one with this PID.

    `os.environ` differs from that: Python adds LC_CTYPE, and a pod's launcher renames the LD_* variables.
    """
    with open(f"/proc/{pid or 'self'}/environ", "rb") as file:
        entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    return {
        "LD_" + name[3:] if name.startswith(layout.HIDDEN_FROM_LOADER) else name: value
        for name, equals, value in entries
        if name and equals
    }


def take_arguments() -> list[str]:
    """Returns this process's arguments, which are the job's command, and erases them from its command line in /proc.

    Otherwise a script's `pgrep -f` would find the command twice.
    """
    if size := sum(len(os.fsencode(word)) + 1 for word in sys.argv[1:]):
        with open("/proc/self/stat", "rb") as file:
            start, end = map(int, file.read().rpartition(b")")[2].split()[45:47])  # arg_start and arg_end
        if end - start > size:
            ctypes.memset(end - size, 0, size)
    return sys.argv[1:]


def find_executable(command: str, search: list[str]) -> str | None:
    """Returns the path of a command's executable, looking in the `search` folders unless the command has a slash."""
    paths = [command] if "/" in command else [f"{directory}/{command}" for directory in search if directory]
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def launch_of_command(words: list[str], search: list[str]) -> Launch:
    """Returns how to start a job's command, or raises CannotStart with the reason why it cannot be run."""
    if executable := find_executable(words[0], search):
        return Launch(executable, words, {})
    if "/" in words[0]:
        raise CannotStart(f"{words[0]} " + ("is not executable" if os.path.exists(words[0]) else "does not exist"))
    advice = "; give each word as an item of its own" if " " in words[0] else ""
    raise CannotStart(f"'{words[0]}' is not on the PATH{advice}")


def spawn(launch: Launch, environment: dict[str, str], *, new_session: bool = True) -> int:
    """Starts the process and returns its PID, or raises CannotStart.

    The process gets default signal handling, /dev/null as its input and, with `new_session`, a session of its own.
    """
    try:
        return os.posix_spawn(
            launch.executable,
            launch.words,
            environment | launch.variables,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setsid=new_session,
            setsigmask=(),
            setsigdef=range(1, 32),
        )
    except (OSError, ValueError) as error:
        raise CannotStart(str(error)) from error
