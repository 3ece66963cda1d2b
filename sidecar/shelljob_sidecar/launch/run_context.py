"""Tells `shelljob ps` and `shelljob shell`, which inherit nothing from the supervisor, how the job is run.

The context has the values of Secrets, so it is kept in memory, where only the supervisor's own user can read it. The
state folder has a link to it.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple, Self

from ..protocol import layout
from ..system import safe_files


class Folders(NamedTuple):
    """The paths that a supervisor works with."""

    inbox: str
    state: str
    bin: str  # holds the in-pod command
    report: str


class RunContext(NamedTuple):
    """The supervisor's PID, and what it gives the script."""

    supervisor: int
    folders: Folders
    environment: dict[str, str]
    command: list[str]  # empty if the job has a script
    script: str | None  # the file of the script or hook that runs; None for a command
    debug: bool

    @property
    def directory(self) -> str:
        """Returns a path to the directory in which the script starts."""
        return f"/proc/{self.supervisor}/cwd"

    def publish(self) -> None:
        """Replaces the link in the state folder. A failure is ignored, as the job itself does not need the link."""
        path = f"{self.folders.state}/{layout.CONTEXT}"
        with suppress(OSError):
            os.symlink(safe_files.in_memory(json.dumps(self).encode()), f"{path}.new")
            os.rename(f"{path}.new", path)

    @classmethod
    def load(cls, state: str) -> Self:
        """Reads the context that the state folder links to. Raises OSError."""
        with open(f"{state}/{layout.CONTEXT}", "rb") as file:
            supervisor, folders, *rest = json.load(file)
        return cls(supervisor, Folders(*folders), *rest)
