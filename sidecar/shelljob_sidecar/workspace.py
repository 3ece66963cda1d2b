"""The files that the supervisor shares with the script and the in-pod command."""

import os
from contextlib import suppress

from . import layout, outputs
from .contract import Plan
from .log import log
from .report import CALLBACKS
from .spawn import container_environment, spawn

_PROGRAMS = (layout.SCRIPT, layout.START_HOOK, layout.END_HOOK, layout.HANDLER, layout.KILL_SCRIPT)


def _read(path: str, most: int) -> bytes:
    """The script may have removed the file, or put a pipe in its place."""
    with suppress(OSError), open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        return file.read(most) or b""
    return b""


class Workspace:
    def __init__(self, inbox: str, state: str, commands: str) -> None:
        with open(f"{inbox}/{layout.PLAN}", encoding="utf-8") as plan:
            self.plan = Plan.loads(plan.read())
        self._state = state
        self._programs = {}
        for name in _PROGRAMS:
            with suppress(FileNotFoundError), open(f"{inbox}/{name}", "rb") as program:
                self._programs[name] = program.read()
        inherited = container_environment()
        self._environment = {
            **inherited,
            **self.plan.variables,
            "PATH": f"{inherited.get('PATH', os.defpath)}:{commands}",
            "SHELLJOB_OUTPUT": self._path(layout.OUTPUTS),
            "SHELLJOB_INTERRUPT_FILE": self._path(layout.INTERRUPT),
        }
        self._write(layout.OUTPUTS, outputs.render(self.plan.outputs))
        if self.plan.scheduled:
            self._write(layout.SCHEDULED, "")

    def _path(self, name: str) -> str:
        return f"{self._state}/{name}"

    def _write(self, name: str, text: str) -> None:
        """The file appears whole, and a child that runs as another user can add to it. A full disk stops no stop."""
        draft = self._path(f".{name}")
        try:
            with open(draft, "w", encoding="utf-8") as file:
                file.write(text)
            os.chmod(draft, 0o666)
            os.rename(draft, self._path(name))
        except OSError as error:
            log(f"cannot write to {self._state}: {error.strerror}")

    def _remove(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(self._path(name))

    def has(self, program: str) -> bool:
        return program in self._programs

    def start(self, program: str, args: list[str], variables: dict[str, str] | None = None) -> int:
        environment = self._environment | (variables or {})
        return spawn(self._programs[program], self._path(program), args, environment, self.plan)

    def announce(self, variables: dict[str, str]) -> None:
        """The values are our own words and numbers, so the file can be sourced without quoting."""
        self._write(layout.INTERRUPT, outputs.render(variables))

    def take_done_mark(self) -> bool:
        marked = os.path.exists(self._path(layout.DONE))
        self._remove(layout.DONE)
        return marked

    def read_outputs(self) -> tuple[dict[str, str], int]:
        data = _read(self._path(layout.OUTPUTS), outputs.FILE_LIMIT_BYTES + 1)
        if len(data) > outputs.FILE_LIMIT_BYTES:  # what is unread may hold later values, so none is sure
            return {}, data.count(b"\n") + 1
        return outputs.parse(data)

    def issue_token(self) -> str:
        token = os.urandom(16).hex()
        self._write(layout.CALLBACKS + token, "")
        return token

    def revoke_token(self, token: str) -> tuple[str, ...]:
        """The callbacks that were asked for with it: each once, in the order of its last request."""
        asked = _read(self._path(layout.CALLBACKS + token), outputs.FILE_LIMIT_BYTES).decode(errors="replace").split()
        self._remove(layout.CALLBACKS + token)
        return tuple(reversed([name for name in dict.fromkeys(reversed(asked)) if name in CALLBACKS]))
