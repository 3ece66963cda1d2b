"""The table of programs that need special treatment in a stop: another signal, a late signal, or none at all.

A job's `interrupt.programs` adds to this table and overrides it.
"""

import signal
from contextlib import suppress

import psutil

from ..system import command_lines, procfs
from ..system.procfs import PROCESS_ERRORS
from .database_clients import ends_on_interrupt

# The entries of the table that are not names of signals.
_NO_SIGNAL = "None"
_SIGNAL_LAST = "Last"

# On a signal, a wrapper would pass on a second one, kill its child, or exit before the child's clean-up is over.
WRAPPERS = ("timeout", "su", "runuser", "sudo", "flock", "tini", "tini-static", "docker-init", "dumb-init", "npm")
# A clean-up may need these helpers. It may also need `ssh -N` and `kubectl port-forward`, known by their arguments.
HELPERS = ("cloud-sql-proxy", "cloud_sql_proxy", "ssh-agent", "gpg-agent")
# These clients cancel their query only on INT.
DATABASE_CLIENTS = ("psql", "mysql", "mariadb")
_TABLE = {
    **dict.fromkeys(WRAPPERS, _NO_SIGNAL),
    **dict.fromkeys(HELPERS, _SIGNAL_LAST),
    "restic": "INT",  # before 0.17 it leaves its lock behind on TERM
}

_MAX_NAME_LENGTH = 15  # the kernel keeps no more of a process's name
_SSH_OPTIONS_WITH_VALUE = "BbcDEeFIiJLlmOoPpQRSWw"


class ProgramSignals:
    """Looks up by a process's name which signal stops it, and whether it is signalled late or not at all."""

    def __init__(self, default: str, overrides: dict[str, str]) -> None:
        self.default = signal.Signals[f"SIG{default}"]
        self._table = {name[:_MAX_NAME_LENGTH]: value for name, value in (_TABLE | overrides).items()}

    def _entry(self, process: psutil.Process) -> str | None:
        """Returns the table's entry for the process's name, or else for the first word of the name.

        Some programs put their arguments into their name, as in `npm run job`.
        """
        name = procfs.name_of(process)
        return self._table.get(name[:_MAX_NAME_LENGTH]) or self._table.get(name.partition(" ")[0])

    def is_wrapper(self, process: psutil.Process) -> bool:
        """Returns whether the process is a wrapper such as `sudo`, which needs no signal if its children get theirs."""
        return self._entry(process) == _NO_SIGNAL

    def is_helper(self, process: psutil.Process) -> bool:
        """Returns whether the process is a helper such as a tunnel, which is signalled after the clean-up."""
        if entry := self._entry(process):
            return entry == _SIGNAL_LAST
        return _is_tunnel(process)

    def is_database_client(self, process: psutil.Process) -> bool:
        return procfs.name_of(process) in DATABASE_CLIENTS

    def signal_for(self, process: psutil.Process) -> signal.Signals:
        """Returns the signal that stops this particular program, which for most is the job's stop signal."""
        entry = self._entry(process)
        if entry not in (None, _NO_SIGNAL, _SIGNAL_LAST):
            return signal.Signals[f"SIG{entry}"]
        if self.is_database_client(process):
            return signal.SIGINT if ends_on_interrupt(process) else signal.SIGTERM
        return self.default


def _is_tunnel(process: psutil.Process) -> bool:
    """Returns whether the process is `kubectl port-forward` or `ssh -N`."""
    with suppress(*PROCESS_ERRORS):
        name = process.name()
        if name == "kubectl":
            return "port-forward" in process.cmdline()[1:] and "--" not in process.cmdline()
        if name == "ssh":
            given = [option for option, _ in command_lines.parse(process.cmdline()[1:], _SSH_OPTIONS_WITH_VALUE, {})]
            # After the host and the first word of a command, a -N is that command's.
            return "N" in given and given[: given.index("N")].count(command_lines.OPERAND) < 2
    return False
