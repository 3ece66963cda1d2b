"""A supervisor on this machine, in a folder laid out as in a pod."""

import os
import shlex
import signal
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from shelljob_sidecar.protocol import layout, packed_plan
from shelljob_sidecar.protocol.contract import Control
from shelljob_sidecar.protocol.report import REPORT_BYTES
from shelljob_sidecar.system.events import signal_when_parent_dies
from shelljob_sidecar.system.reaper import Reaper

from ..api.job_spec import JobSpec
from ..core.job.attempt import Attempt, Exit, Start
from .environment import command_of, environment_of


def sidecar_command(module: str, *args: str) -> list[str]:
    """As in a pod, the interpreter heeds nothing in the script's environment."""
    specs = [find_spec(package) for package in ("shelljob_sidecar", "psutil")]
    folders = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    code = f"import sys; sys.path += {folders!r}; from shelljob_sidecar.{module} import main; main(*{args!r})"
    return [sys.executable, "-ISXutf8", "-c", code]


class Process:
    def __init__(self, start: Start, root: Path, spec: JobSpec, output: int, reaper: Reaper) -> None:
        self._start = start
        self._reaper = reaper
        self._report = root / "report"
        self._inbox, state, commands = (root / Path(path).name for path in (layout.INBOX, layout.STATE, layout.BIN))
        for folder in (self._inbox, state, commands):
            folder.mkdir(parents=True)
        self._report.touch()
        self.tell(start.control)
        helper = commands / "shelljob"
        helper.write_text(f'#!/bin/sh\nexec {shlex.join(sidecar_command("in_pod_command", str(state)))} "$@"\n')
        helper.chmod(0o755)
        self._started = round(time.time(), 3)
        environment = environment_of(spec) | packed_plan.pack(start.plan, start.programs)
        self._process = subprocess.Popen(
            [*sidecar_command("main", str(root), str(self._report)), *command_of(spec, state / layout.FILES)],
            # First on the PATH, or the command line of the same name would hide it.
            env=environment | {"PATH": f"{commands}:{environment.get('PATH', os.defpath)}"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            close_fds=False,  # what we inherited, such as the pipe behind an argument `<(...)`
            start_new_session=True,
            preexec_fn=partial(signal_when_parent_dies, signal.SIGTERM),
        )
        reaper.follow(self._process.pid)

    def tell(self, control: Control) -> None:
        self._control = control
        draft = self._inbox.parent / layout.CONTROL
        draft.write_text(control.dumps())
        draft.rename(self._inbox / layout.CONTROL)

    def kill(self) -> None:
        if self._reaper.exit_code(self._process.pid) is None:
            os.kill(self._process.pid, signal.SIGKILL)

    def observe(self) -> Attempt:
        exit = None
        if (code := self._reaper.exit_code(self._process.pid)) is not None:
            self._process.returncode = code
            self._reaper.kill_all()  # as the end of a container would
            with self._report.open("rb") as report:
                report.seek(max(0, self._report.stat().st_size - REPORT_BYTES))  # as a kubelet does
                exit = Exit(code, report.read(REPORT_BYTES).decode(errors="replace"))
        start = self._start
        return Attempt(
            start.name, start.number, start.finishing_try, self._control, start_time=self._started, exit=exit
        )
