"""Whether a database client, on INT, cancels its query and then ends. If it could go on, it must not get INT."""

import os
import re
import signal
import stat
from contextlib import suppress

import psutil

from ..system import command_lines, procfs
from ..system.procfs import GONE

_SCRIPT_BYTES = 1 << 20  # of a longer one nothing is assumed
_ERRORS_STOP = re.compile(r"ON_ERROR_STOP=(1|on|true|yes)", re.IGNORECASE)
_MORE_ON_THE_LINE = re.compile(r";[ \t]*(?!--)\S|\\i")  # an included file may have such a line
_MORE_STATEMENTS = re.compile(r"(;|\\[gG])\s*\S|\\\.|^\s*(source|delimiter)\b", re.IGNORECASE | re.MULTILINE)
_PSQL_VERSION = re.compile(r"/(?:postgresql|pgsql)[-/]?(\d+)")


def ends_on_interrupt(client: psutil.Process) -> bool:
    with suppress(*GONE), procfs.as_owner_of(client):
        # Until it has connected it has no handler, and under `&` it would not even hear the signal.
        if procfs.catches(client, signal.SIGINT):
            return _psql_ends(client) if client.name() == "psql" else _mysql_ends(client)
    return False


def _psql_ends(client: psutil.Process) -> bool:
    """It goes on to its next -c or -f, and through the rest of a script's line. Under -1 it then commits."""
    given = command_lines.parse(
        client.cmdline()[1:], "cdfvLoFPRThpU", {"command": "c", "file": "f", "set": "v", "variable": "v"}
    )
    sources = [(name, value) for name, value in given if name in ("c", "f")] or [("f", "-")]
    if len(sources) > 1:
        return False
    name, path = sources[0]
    if name == "c":  # the server gets it whole, however many statements it has
        return True
    errors_stop = any(name == "v" and _ERRORS_STOP.fullmatch(value) for name, value in given)
    if any(name == "1" or name.startswith("single-t") for name, _ in given):
        version = _PSQL_VERSION.search(client.exe())
        return errors_stop and bool(version and int(version[1]) >= 15)  # which rolls back
    return errors_stop or ((script := _script(client, path)) is not None and not _MORE_ON_THE_LINE.search(script))


def _mysql_ends(client: psutil.Process) -> bool:
    """It goes on if the signal comes between two statements, or if the one that is cut short reports no error."""
    given = command_lines.parse(client.cmdline()[1:], "eDhPSup", {"execute": "e"})
    script = " ".join(value for name, value in given if name == "e") or _script(client, "-")
    return script is not None and not _MORE_STATEMENTS.search(script)


def _script(client: psutil.Process, path: str) -> str | None:
    """None unless it is a short, regular file: what has been read from a pipe is gone."""
    path = f"/proc/{client.pid}/fd/0" if path == "-" else os.path.join(f"/proc/{client.pid}/cwd", path)
    facts = os.stat(path)
    if not stat.S_ISREG(facts.st_mode) or facts.st_size > _SCRIPT_BYTES:
        return None
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()
