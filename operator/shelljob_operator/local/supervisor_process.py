"""Runs the supervisor of one attempt as a child process, in a temporary folder that is laid out like a pod."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from shelljob_sidecar.protocol import layout, packed_plan
from shelljob_sidecar.protocol.plan_and_control import Control
from shelljob_sidecar.protocol.report import REPORT_BYTES
from shelljob_sidecar.system.event_loop import signal_when_parent_dies
from shelljob_sidecar.system.reaper import Reaper

from ..api.job_spec import JobSpec
from ..core.job.attempt import Attempt, Exit, StartRequest
from .environment import command_of, environment_of


def sidecar_command(module: str, *args: str) -> list[str]:
    """Returns the command line that calls `main(*args)` of a module of `shelljob_sidecar` in a new interpreter.

    As in a pod, the interpreter is isolated, so that the script's environment, such as PYTHONPATH, cannot affect it.
    """
    specs = [find_spec(package) for package in ("shelljob_sidecar", "psutil")]
    folders = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    code = f"import sys; sys.path += {folders!r}; from shelljob_sidecar.{module} import main; main(*{args!r})"
    return [sys.executable, "-ISXutf8", "-c", code]


class Host(NamedTuple):
    """What all the supervisors of one local run share."""

    folder: Path  # a temporary folder, in which each supervisor gets its own
    reaper: Reaper
    output: int  # the descriptor for the script's standard output
    script_path: Path | None  # the file that the job's script was read from


class SupervisorProcess:
    """A supervisor that runs on this machine in place of a pod. Creating the object starts the process."""

    def __init__(self, start: StartRequest, spec: JobSpec, host: Host) -> None:
        self._start = start
        self._reaper = host.reaper
        self._root = root = host.folder / start.name
        # The standard output of an `itemsScript` ends with the packed list, which is for the driver and not the user.
        self._log_file = root / "log" if start.plan.lists_items else None
        self._report_file = root / "report"
        self._inbox, state, commands = (root / Path(path).name for path in (layout.INBOX, layout.STATE, layout.BIN))
        for folder in (self._inbox, state, commands):
            folder.mkdir(parents=True)
        self._report_file.touch()
        self.set_control(start.control)
        in_pod_command = commands / "shelljob"
        in_pod_command.write_text(f'#!/bin/sh\nexec {shlex.join(sidecar_command("in_pod_command", str(state)))} "$@"\n')
        in_pod_command.chmod(0o755)
        self._start_time = round(time.time(), 3)
        plan = start.plan._replace(is_local=True)
        if host.script_path and not plan.lists_items:
            plan = plan._replace(script_path=str(host.script_path))
        command = [] if plan.lists_items else command_of(spec, state / layout.FILES)
        environment = environment_of(spec) | packed_plan.pack(plan, start.programs)
        with self._log_file.open("wb") if self._log_file else nullcontext(host.output) as output:
            self._process = subprocess.Popen(
                [*sidecar_command("main", str(root), str(self._report_file)), *command],
                # The in-pod `shelljob` comes first on the PATH, or the command line of the same name would hide it.
                env=environment | {"PATH": f"{commands}:{environment.get('PATH', os.defpath)}"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                close_fds=False,  # passes on inherited descriptors, such as the pipe behind an argument `<(...)`
                start_new_session=True,
                preexec_fn=partial(signal_when_parent_dies, signal.SIGTERM),
            )
        host.reaper.track(self._process.pid)

    def set_control(self, control: Control) -> None:
        """Sends the supervisor a stop request or a lower grace period, by atomically replacing its control file."""
        self._control = control
        draft = self._inbox.parent / layout.CONTROL
        draft.write_text(control.dumps())
        draft.rename(self._inbox / layout.CONTROL)

    def kill(self) -> None:
        """Sends SIGKILL to the supervisor, unless it has already exited."""
        if self._reaper.exit_code(self._process.pid) is None:
            os.kill(self._process.pid, signal.SIGKILL)

    def remove_folder(self) -> None:
        """Deletes the supervisor's folder, so that a group does not keep a copy of its files for each item."""
        shutil.rmtree(self._root, ignore_errors=True)

    def read_attempt(self) -> Attempt:
        """Returns the supervisor's state as an `Attempt`, with its exit code and report once it has exited.

        If the supervisor has exited, any processes that it left behind are killed first.
        """
        exit = None
        if (code := self._reaper.exit_code(self._process.pid)) is not None:
            self._process.returncode = code
            self._reaper.kill_all()  # leftover processes die, as they would at the end of a container
            log = self._log_file.read_bytes().decode(errors="replace") if self._log_file else ""
            with self._report_file.open("rb") as report:
                report.seek(max(0, self._report_file.stat().st_size - REPORT_BYTES))  # a kubelet keeps only the end
                exit = Exit(code, report.read(REPORT_BYTES).decode(errors="replace"), log_end=log)
        start = self._start
        return Attempt(
            start.name, start.number, start.finishing_try, self._control, start_time=self._start_time, exit=exit
        )
