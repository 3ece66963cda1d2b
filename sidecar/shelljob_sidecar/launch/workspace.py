"""The files and variables that the supervisor shares with the script and the in-pod command."""

import os
import time

from ..output.secret_values import SecretValues
from ..protocol import layout, outputs, packed_plan
from ..protocol.contract import Control
from ..protocol.report import CALLBACKS
from ..system import storage
from ..system.log import log
from .scripts import Scripts
from .spawn import container_environment

_SUPERVISORS_OWN = (layout.PARCEL_PREFIX, layout.SECRET_PREFIX)


class Workspace:
    def __init__(self, inbox: str, state: str, commands: str, command: list[str]) -> None:
        given = container_environment()
        self.plan, programs = packed_plan.unpack(given)
        self._state = state
        self._inbox = inbox
        self.secret_values = SecretValues(given, self.plan.secret_paths)
        environment = {
            **{name: value for name, value in given.items() if not name.startswith(_SUPERVISORS_OWN)},
            **self.plan.variables,
            "PATH": f"{given.get('PATH', os.defpath)}:{commands}",
            "SHELLJOB_OUTPUT": self._path(layout.OUTPUTS),
            "SHELLJOB_INTERRUPT_FILE": self._path(layout.INTERRUPT),
            layout.FILES_VARIABLE: self._path(layout.FILES),
        }
        self.scripts = Scripts(self.plan, programs, command, environment, commands)
        self._write(layout.OUTPUTS, outputs.render(self.plan.outputs))
        if self.plan.scheduled:
            self._write(layout.SCHEDULED, "")

    def _path(self, name: str) -> str:
        return f"{self._state}/{name}"

    def _write(self, name: str, text: str) -> None:
        """A child that runs as another user can add to the file."""
        try:
            storage.write(self._path(name), text.encode(), 0o666)
        except OSError as error:
            log(f"cannot write to {self._state}: {error.strerror}")

    def is_too_late(self) -> bool:
        control = Control.loads(storage.read(f"{self._inbox}/{layout.CONTROL}", 4096).decode(errors="replace"))
        return control.start_by is not None and time.time() >= control.start_by

    def has(self, program: str) -> bool:
        return self.scripts.has(program)

    def start(self, program: str, args: list[str], variables: dict[str, str] | None = None) -> int:
        return self.scripts.start(program, args, variables or {})

    def announce(self, variables: dict[str, str]) -> None:
        """The values are our own words and numbers, so the file can be sourced without quoting."""
        self._write(layout.INTERRUPT, outputs.render(variables))

    def take_done_mark(self) -> bool:
        marked = os.path.exists(self._path(layout.DONE))
        storage.remove(self._path(layout.DONE))
        return marked

    def read_outputs(self) -> tuple[dict[str, str], int, list[str]]:
        data = storage.read(self._path(layout.OUTPUTS), outputs.FILE_LIMIT_BYTES + 1)
        if len(data) > outputs.FILE_LIMIT_BYTES:  # what is unread may hold later values, so none is sure
            return {}, data.count(b"\n") + 1, [outputs.ANY_NAME]
        return outputs.parse(data)

    def issue_token(self) -> str:
        token = os.urandom(16).hex()
        self._write(layout.CALLBACKS + token, "")
        return token

    def revoke_token(self, token: str) -> tuple[str, ...]:
        """The callbacks that were asked for with it: each once, in the order of its last request."""
        path = self._path(layout.CALLBACKS + token)
        asked = storage.read(path, outputs.FILE_LIMIT_BYTES).decode(errors="replace").split()
        storage.remove(path)
        return tuple(reversed([name for name in dict.fromkeys(reversed(asked)) if name in CALLBACKS]))
