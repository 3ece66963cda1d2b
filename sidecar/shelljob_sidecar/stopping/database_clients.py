"""Decides whether psql or mysql can safely be stopped with INT, the only signal on which they cancel their query.

A client that could go on to its next statement after the cancel must not get INT.
"""

import os
import re
import signal
import stat
from contextlib import suppress

import psutil

from ..system import command_lines, procfs
from ..system.procfs import PROCESS_ERRORS

_MAX_SQL_BYTES = 1 << 20  # a longer SQL file is not read, and so counts as unsafe
# The setting that makes psql exit after an error, such as `ON_ERROR_STOP=1`.
_ERRORS_STOP = re.compile(r"ON_ERROR_STOP=(1|on|true|yes)", re.IGNORECASE)
# For psql: a line that goes on after a `;`, or an included file, which may have such a line. Examples are `\i more.sql`
# and `SELECT 1; SELECT 2`.
_MORE_ON_THE_LINE = re.compile(r";[ \t]*(?!--)\S|\\i")
# For mysql: a second statement, an included file, or a changed delimiter. Examples are `source more.sql` and `SELECT 1;
# SELECT 2`.
_MORE_STATEMENTS = re.compile(r"(;|\\[gG])\s*\S|\\\.|^\s*(source|delimiter)\b", re.IGNORECASE | re.MULTILINE)
# The major version of psql, such as 17 in `/usr/lib/postgresql/17/bin/psql`.
_PSQL_VERSION = re.compile(r"/(?:postgresql|pgsql)[-/]?(\d+)")  # in the executable's path


def ends_on_interrupt(client: psutil.Process) -> bool:
    """Returns whether the database client, on INT, will cancel its query and exit without running another."""
    with suppress(*PROCESS_ERRORS), procfs.as_owner_of(client):
        # A client has no handler until it has connected, and under `&` it would then ignore the signal.
        if procfs.catches(client, signal.SIGINT):
            return _psql_ends(client) if client.name() == "psql" else _mysql_ends(client)
    return False


def _psql_ends(client: psutil.Process) -> bool:
    """Returns whether this psql will exit after a cancelled query, going by its options and its SQL file.

    After a cancel, psql goes on to its next -c or -f, and to any further statement on the same line of a file. With -1
    psql then commits.
    """
    options = command_lines.parse(
        client.cmdline()[1:], "cdfvLoFPRThpU", {"command": "c", "file": "f", "set": "v", "variable": "v"}
    )
    sources = [(name, value) for name, value in options if name in ("c", "f")] or [("f", "-")]
    if len(sources) > 1:
        return False
    name, path = sources[0]
    if name == "c":  # the server gets the text as one query, however many statements it has
        return True
    errors_stop = any(name == "v" and _ERRORS_STOP.fullmatch(value) for name, value in options)
    if any(name == "1" or name.startswith("single-t") for name, _ in options):
        version = _PSQL_VERSION.search(client.exe())
        return errors_stop and bool(version and int(version[1]) >= 15)  # from version 15 on, psql rolls back
    if errors_stop:
        return True
    sql = _read_sql(client, path)
    return sql is not None and not _MORE_ON_THE_LINE.search(sql)


def _mysql_ends(client: psutil.Process) -> bool:
    """Returns whether this mysql will exit after a cancelled query, which is sure only if it has a single statement.

    mysql goes on if the signal comes between two statements, or if the cancelled statement reports no error.
    """
    options = command_lines.parse(client.cmdline()[1:], "eDhPSup", {"execute": "e"})
    sql = " ".join(value for name, value in options if name == "e") or _read_sql(client, "-")
    return sql is not None and not _MORE_STATEMENTS.search(sql)


def _read_sql(client: psutil.Process, path: str) -> str | None:
    """Returns the SQL in the file that the client reads, where "-" is its standard input.

    The result is None unless the file is short and regular, since what was read from a pipe is gone.
    """
    path = f"/proc/{client.pid}/fd/0" if path == "-" else os.path.join(f"/proc/{client.pid}/cwd", path)
    file_stat = os.stat(path)
    if not stat.S_ISREG(file_stat.st_mode) or file_stat.st_size > _MAX_SQL_BYTES:
        return None
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()
