"""The environment variables and the state folder that the supervisor shares with scripts and the in-pod command."""

import os
import time

from ..output.secret_values import SecretValues
from ..protocol import layout, outputs, packed_plan
from ..protocol.plan_and_control import Control
from ..protocol.report import CALLBACKS, REPORT_BYTES
from ..system import safe_files
from ..system.log import log
from .run_context import Folders, RunContext
from .scripts import Scripts

_PRIVATE_PREFIXES = (layout.PACKED_PLAN_PREFIX, layout.SECRET_PREFIX)  # variables that no script gets


class Workspace:
    """The job's settings, the environment variables of its scripts, and the files they share with the supervisor."""

    def __init__(self, folders: Folders, command: list[str], given: dict[str, str]) -> None:
        """Unpacks the job's settings and scripts from `given`, the container's environment.

        `command` is the job's command, which is empty if the job has a script.
        """
        self.plan, script_texts = packed_plan.unpack(given)
        self.folders = folders
        self.secret_values = SecretValues(given, self.plan.secret_paths)
        environment = {
            **{name: value for name, value in given.items() if not name.startswith(_PRIVATE_PREFIXES)},
            **self.plan.variables,
            "PATH": f"{given.get('PATH', os.defpath)}:{folders.bin}",
            "SHELLJOB_OUTPUT": self._path(layout.OUTPUTS),
            "SHELLJOB_INTERRUPT_FILE": self._path(layout.INTERRUPT),
            layout.FILES_VARIABLE: self._path(layout.FILES),
        }
        self.scripts = Scripts(self.plan, script_texts, command, environment, folders.bin)
        self._context = RunContext(os.getpid(), folders, environment, command, None, self.plan.debug)

    def create_state_files(self) -> None:
        """Creates the first files of the state folder."""
        self._write(layout.OUTPUTS, outputs.render(self.plan.outputs))
        if self.plan.scheduled:
            self._write(layout.SCHEDULED, "")

    def _path(self, name: str) -> str:
        return f"{self.folders.state}/{name}"

    def _write(self, name: str, text: str) -> None:
        """Writes a file in the state folder, and logs any failure.

        The file is writable by all, so that a child that runs as another user can add to it.
        """
        try:
            safe_files.write(self._path(name), text.encode(), 0o666)
        except OSError as error:
            log(f"cannot write to {self.folders.state}: {error.strerror}")

    def is_too_late(self) -> bool:
        """Returns whether the operator's `start_by` deadline has passed, after which the pod must start nothing."""
        control = Control.loads(
            safe_files.read(f"{self.folders.inbox}/{layout.CONTROL}", 4096).decode(errors="replace")
        )
        return control.start_by is not None and time.time() >= control.start_by

    def has_script(self, script_name: str) -> bool:
        """Returns whether the pod was given the script with this name."""
        return self.scripts.has_script(script_name)

    def start(self, script_name: str, args: list[str], variables: dict[str, str] | None = None) -> int:
        """Starts the named script with these arguments and extra variables, and returns its PID."""
        launch = self.scripts.prepare(script_name, args)
        if script_name not in (layout.HANDLER, layout.KILL_SCRIPT):  # these run beside the script
            self.publish_context(script_name)
        return self.scripts.start(launch, variables or {})

    def publish_context(self, script_name: str) -> None:
        """Lets `shelljob ps` and `shelljob shell` find the supervisor, the variables and the named script's file."""
        self._context._replace(script=self.scripts.path_of(script_name)).publish()

    def write_interrupt_file(self, variables: dict[str, str]) -> None:
        """Writes the interrupt file, from which a script learns why it is being stopped.

        The values are fixed words and numbers, so the file can be sourced without quoting.
        """
        self._write(layout.INTERRUPT, outputs.render(variables))

    def take_done_mark(self) -> bool:
        """Returns whether a script has run `shelljob done` since the last call, and removes that call's file."""
        marked = os.path.exists(self._path(layout.DONE))
        safe_files.remove(self._path(layout.DONE))
        return marked

    def allow_skip(self) -> None:
        """Creates the file without which `shelljob skip` is refused, as it is in a hook."""
        self._write(layout.SKIP, "")

    def take_skip_mark(self) -> bytes:
        """Returns the line that `shelljob skip` wrote, or nothing if it has not run, and refuses it from now on."""
        line = safe_files.read(self._path(layout.SKIP), REPORT_BYTES)
        safe_files.remove(self._path(layout.SKIP))
        return line

    def read_outputs(self) -> tuple[dict[str, str], int, list[str]]:
        """Reads the outputs file, and returns the outputs that fit, how many were lost, and the lost outputs' names."""
        data = safe_files.read(self._path(layout.OUTPUTS), outputs.FILE_LIMIT_BYTES + 1)
        # The unread part may hold a later value for any name, so every output counts as lost.
        if len(data) > outputs.FILE_LIMIT_BYTES:
            return {}, data.count(b"\n") + 1, [outputs.ANY_NAME]
        return outputs.parse(data)

    def issue_token(self) -> str:
        """Returns a new token, with which a hook can ask to trigger, disable or enable the job's schedule."""
        token = os.urandom(16).hex()
        self._write(layout.CALLBACKS + token, "")
        return token

    def revoke_token(self, token: str) -> tuple[str, ...]:
        """Makes a hook's token invalid, and returns what the hook asked of its schedule: trigger, disable or enable.

        Each of these callbacks is listed once, in the order of its last request.
        """
        path = self._path(layout.CALLBACKS + token)
        asked = safe_files.read(path, outputs.FILE_LIMIT_BYTES).decode(errors="replace").split()
        safe_files.remove(path)
        latest_first = [name for name in dict.fromkeys(reversed(asked)) if name in CALLBACKS]
        return tuple(reversed(latest_first))
