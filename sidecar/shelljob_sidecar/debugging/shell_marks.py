"""The files in the state folder by which a debug pod's supervisor learns of its shells and of the heartbeat."""

import os
from contextlib import suppress
from enum import Enum

from ..protocol import layout
from ..system import safe_files
from ..system.process_stats import read_stat


class ShellState(Enum):
    """What has become of a shell."""

    OPEN = b"open"
    LOST = b"lost"  # its terminal has hung up, or it was killed
    EXITED = b"exited"


def mark(state: str, shell_state: ShellState) -> None:
    """Records the state of the shell that this process runs."""
    safe_files.write(f"{state}/{layout.SHELL}{os.getpid()}", shell_state.value, 0o644)


def states(state: str) -> set[ShellState]:
    """Returns the states of all the shells that there have been."""
    found = set()
    for pid in _shells(state):
        # Asked first, because a shell that exits writes its mark before it ends.
        is_alive = _is_alive(pid)
        with suppress(ValueError):
            marked = ShellState(safe_files.read(f"{state}/{layout.SHELL}{pid}", 16))
            found.add(ShellState.LOST if marked is ShellState.OPEN and not is_alive else marked)
    return found


def living_shells(state: str) -> list[int]:
    """Returns the PID of each `shelljob shell` that is still running."""
    return list(filter(_is_alive, _shells(state)))


def last_heartbeat(state: str) -> int | None:
    """Returns a number that changes with each `shelljob heartbeat`, or None if there has been none."""
    with suppress(OSError):
        return os.stat(f"{state}/{layout.HEARTBEAT}").st_mtime_ns
    return None


def _shells(state: str) -> list[int]:
    numbers = (name.removeprefix(layout.SHELL) for name in os.listdir(state) if name.startswith(layout.SHELL))
    return sorted(int(number) for number in numbers if number.isdecimal())


def _is_alive(pid: int) -> bool:
    process = read_stat(pid)
    return process is not None and not process.has_ended
