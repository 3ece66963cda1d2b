"""Finds the line that bash is on, from how far it has read its script. That costs the script nothing.

Bash reads ahead, but before it forks, it moves back to the end of the top-level command that it is running. So the line
is that command's last: the call of a function, or the `done` of a loop. Other shells never move back.
"""

import os
import re
from contextlib import suppress

import psutil

from ..system import safe_files
from ..system.process_stats import read_file
from ..system.procfs import PROCESS_ERRORS, as_owner_of
from .activity import Doing

_SCRIPT_DESCRIPTOR = 255
_MAX_SCRIPT_BYTES = 1 << 20
# The lines at which bash can stay for long without a fork: the end of a loop of builtins, and `wait`.
_LINES_WITHOUT_FORK = {Doing.COMPUTING: rb"(?:^|;)\s*done\b", Doing.CHILD: rb"(?:^|[;&|{]|then|do)\s*wait\b"}


def line_of(pid: int, doing: Doing, script: str, *, has_foreground_command: bool) -> int | None:
    """Returns the line of the file `script` that the process is on, or None if that is not certain.

    The result is also None for any process but a bash that runs this file.
    """
    offset = _read_offset(pid, script)
    if not offset:
        return None
    text = safe_files.read(script, _MAX_SCRIPT_BYTES)
    lines = text[:offset].removesuffix(b"\n").split(b"\n")
    has_forked = has_foreground_command and doing in (Doing.CHILD, Doing.READING_PIPE)  # the pipe of a `$(...)`
    has_moved_back = offset < len(text) and text[offset - 1 : offset] == b"\n"
    if has_forked or has_moved_back:
        return len(lines)
    pattern = _LINES_WITHOUT_FORK.get(doing)
    candidates = [number for number, line in enumerate(lines, 1) if pattern and re.search(pattern, line)]
    return candidates[0] if len(candidates) == 1 else None


def _read_offset(pid: int, script: str) -> int | None:
    """Returns how far a bash has read the script, or None if the process does not have that file open as bash does."""
    path = os.path.realpath(script)
    with suppress(*PROCESS_ERRORS), as_owner_of(psutil.Process(pid)):
        if os.readlink(f"/proc/{pid}/fd/{_SCRIPT_DESCRIPTOR}") == path:
            return int(read_file(f"/proc/{pid}/fdinfo/{_SCRIPT_DESCRIPTOR}").split()[1])
    return None
