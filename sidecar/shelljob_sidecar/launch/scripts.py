"""What a pod may run: the script or command, the hooks, the handler and the kill script, and the files beside them."""

import os

from ..protocol import layout
from ..protocol.contract import Plan
from ..system import storage
from . import script_text
from .failing_line import Failure, Tracer
from .shell_code import ShellCode
from .shells import Shells
from .spawn import CannotStart, Launch, launch_of_command, spawn


class Scripts:
    def __init__(
        self, plan: Plan, programs: dict[str, str], command: list[str], environment: dict[str, str], commands: str
    ) -> None:
        self._original = plan.script_path
        self._command = command
        self._environment = environment
        self._folder = environment[layout.FILES_VARIABLE]
        self._shells = Shells(plan, environment, commands)
        self._texts = {name: script_text.of_script(text.encode()) for name, text in programs.items()}
        self._files = {path: script_text.of_file(path, text.encode()) for path, text in plan.files.items()}
        self._unlaid = dict(self._files)
        self._copy_beside_original: str | None = None
        self._launches: dict[int, Launch] = {}
        self._started: dict[str, tuple[str, Tracer]] = {}

    @property
    def public_texts(self) -> list[bytes]:
        """The scripts and the files named like one. Whoever can read the job can read them."""
        return [
            *self._texts.values(),
            *(text for path, text in self._files.items() if script_text.is_script(path, text)),
        ]

    def is_public(self, line: str) -> bool:
        """Whether a line stands in the job's own texts. Bash respaces a line, and joins those that are continued."""
        wanted = script_text.squeezed(line.removesuffix("...").encode())
        return any(wanted in script_text.squeezed(text) for text in (*self._texts.values(), *self._files.values()))

    def has(self, program: str) -> bool:
        return program in self._texts

    def start(self, program: str, args: list[str], variables: dict[str, str]) -> int:
        self._lay_files()
        if program == layout.SCRIPT and self._command:
            launch = launch_of_command(self._command, self._environment["PATH"].split(":"))
        else:
            code = ShellCode(self._texts[program], self._files, has_bash_env="BASH_ENV" in self._environment)
            text = self._shells.keep_strict(self._texts[program], code)
            path = (program == layout.SCRIPT and self._in_real_folder(text)) or self._lay(program, text)
            tracer = Tracer(code)
            self._started[program] = path, tracer
            launch = self._shells.launch(text, code, path, args, tracer.command)
        pid = spawn(launch, self._environment | variables)
        self._launches[pid] = launch
        return pid

    def launch_of(self, pid: int) -> Launch:
        return self._launches[pid]

    def failure(self, program: str, last_errors: list[str]) -> Failure | None:
        """Returns where it failed. The file is empty if that was in the program's own text."""
        if program not in self._started:
            return None
        path, tracer = self._started[program]
        failure = tracer.failure(path, self._texts[program], last_errors)
        return failure and failure._replace(file="" if failure.file == path else os.path.basename(failure.file))

    def clear_away(self) -> None:
        if self._copy_beside_original:
            storage.remove(self._copy_beside_original)

    def _lay_files(self) -> None:
        for path, text in list(self._unlaid.items()):
            try:
                storage.write(f"{self._folder}/{path}", text, 0o755 if text.startswith(b"#!") else 0o644)
            except OSError as error:
                raise CannotStart(f"its file {path} cannot be written: {error.strerror}") from error
            del self._unlaid[path]

    def _lay(self, name: str, text: bytes) -> str:
        while any(path.partition("/")[0] == name for path in self._files):
            name = f"_{name}"
        try:
            storage.write(f"{self._folder}/{name}", text, 0o755)
        except OSError:
            return storage.in_memory(text)
        return f"{self._folder}/{name}"

    def _in_real_folder(self, text: bytes) -> str | None:
        """Without a cluster: the script's own file if that can be run as it is, or else a hidden copy beside it."""
        if not self._original:
            return None
        unchanged = storage.read(self._original, len(text) + 1) == text
        if unchanged and (os.access(self._original, os.X_OK) or not script_text.runs_itself(text)):
            return self._original
        folder, name = os.path.split(self._original)
        self._copy_beside_original = f"{folder}/.shelljob-{os.getpid()}-{name}"
        try:
            storage.write(self._copy_beside_original, text, 0o700)
        except OSError:
            return None
        return self._copy_beside_original
