"""The signal that means "stop" to each program, and the programs that get it last."""

import signal
from contextlib import suppress

import psutil

from ..system import command_lines, procfs
from ..system.procfs import GONE
from .database_clients import ends_on_interrupt

# On a signal each passes it on, kills its child, or leaves before the child's clean-up is over.
WRAPPERS = ("timeout", "su", "runuser", "sudo", "flock", "tini", "tini-static", "docker-init", "dumb-init", "npm")
# A clean-up may need these. So it may `ssh -N` and `kubectl port-forward`, which are known by their arguments.
HELPERS = ("cloud-sql-proxy", "cloud_sql_proxy", "ssh-agent", "gpg-agent")
# These cancel their query on INT alone.
DATABASE_CLIENTS = ("psql", "mysql", "mariadb")
_TABLE = {
    **dict.fromkeys(WRAPPERS, "None"),
    **dict.fromkeys(HELPERS, "Last"),
    "restic": "INT",  # before 0.17 it leaves its lock behind on TERM
}

_NAME_LETTERS = 15  # the kernel keeps no more of a process's name
_SSH_OPTIONS_WITH_VALUE = "BbcDEeFIiJLlmOoPpQRSWw"


class Programs:
    def __init__(self, default: str, overrides: dict[str, str]) -> None:
        self.default = signal.Signals[f"SIG{default}"]
        self._table = {name[:_NAME_LETTERS]: value for name, value in (_TABLE | overrides).items()}

    def _entry(self, process: psutil.Process) -> str | None:
        """Some programs put their arguments into their name, as in `npm run job`."""
        name = procfs.name_of(process)
        return self._table.get(name[:_NAME_LETTERS]) or self._table.get(name.partition(" ")[0])

    def is_wrapper(self, process: psutil.Process) -> bool:
        """It needs no signal, as long as its children get theirs."""
        return self._entry(process) == "None"

    def goes_last(self, process: psutil.Process) -> bool:
        return entry == "Last" if (entry := self._entry(process)) else _is_tunnel(process)

    def is_database_client(self, process: psutil.Process) -> bool:
        return procfs.name_of(process) in DATABASE_CLIENTS

    def signal_for(self, process: psutil.Process) -> signal.Signals:
        if (entry := self._entry(process)) not in (None, "None", "Last"):
            return signal.Signals[f"SIG{entry}"]
        if self.is_database_client(process):
            return signal.SIGINT if ends_on_interrupt(process) else signal.SIGTERM
        return self.default


def _is_tunnel(process: psutil.Process) -> bool:
    with suppress(*GONE):
        if (name := process.name()) == "kubectl":
            return "port-forward" in process.cmdline()[1:] and "--" not in process.cmdline()
        if name == "ssh":
            given = [name for name, _ in command_lines.parse(process.cmdline()[1:], _SSH_OPTIONS_WITH_VALUE, {})]
            # After the host and the first word of a command, a -N is that command's.
            return "N" in given and given[: given.index("N")].count(command_lines.OPERAND) < 2
    return False
