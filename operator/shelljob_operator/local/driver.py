"""This machine's driver of the job decisions."""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shelljob_sidecar.protocol.verdict import Reason
from shelljob_sidecar.system.reaper import Reaper

from ..api.job import ShellJob
from ..api.job_status import JobStatus, Phase
from ..core.job.attempt import Obstacle
from ..core.job.decision import Facts
from ..core.job.machine import decide
from ..core.sources import ConfigMaps
from .environment import GATES
from .front import ABANDONED, CANCELS, fork_behind_front
from .process import Process


def run(
    job: ShellJob,
    config_maps: ConfigMaps,
    output: int,
    on_change: Callable[[JobStatus, JobStatus], None],
    script_path: Path | None = None,
) -> ShellJob:
    """Runs the job to its end, with the script's standard output on the descriptor `output`. Returns in a fork.

    `script_path` is the file that the script was read from, if any.
    """
    job = replace(job, spec=job.spec.model_copy(update={gate: [] for gate in GATES}))
    events, front = fork_behind_front()
    reaper, facts = Reaper(), Facts(config_maps)
    processes: dict[str, Process] = {}
    with tempfile.TemporaryDirectory(prefix="shelljob-", ignore_cleanup_errors=True) as folder:
        while True:
            decision = decide(job, [process.observe() for process in processes.values()], time.time(), facts)
            if decision.tell:
                processes[decision.tell.name].tell(decision.tell.control)
            old, job = job.status, replace(job, status=decision.status)
            on_change(old, job.status)
            for name in processes.keys() & decision.remove:
                processes[name].kill()
            for name in decision.release:
                del processes[name]
            if job.status.finished:
                return job
            if start := decision.start:
                if script_path:
                    start = replace(start, plan=start.plan._replace(script_path=str(script_path)))
                try:
                    root = Path(folder, start.name)
                    processes[start.name] = Process(start, root, job.spec, output, reaper)
                except (OSError, ValueError) as error:
                    facts = replace(facts, refusal=Obstacle(Reason.INVALID, f"the supervisor cannot start: {error}"))
                continue
            if job.status.phase is Phase.SUSPENDED and old.phase is not Phase.SUSPENDED and os.getppid() == front:
                os.kill(front, signal.SIGSTOP)  # now the user's shell takes over, and `fg` resumes
            for number, _ in events.wait((decision.wake or float("inf")) - time.time()):
                job = replace(job, spec=job.spec.model_copy(update=_asked_by(number, job)))
            reaper.reap()


def _asked_by(number: int, job: ShellJob) -> dict[str, object]:
    if number in CANCELS and job.spec.cancel:
        return {"grace_timeout": 0}
    if number in CANCELS or number == ABANDONED:
        return {"cancel": True}
    return {"suspend": number == signal.SIGTSTP} if number in (signal.SIGTSTP, signal.SIGCONT) else {}
