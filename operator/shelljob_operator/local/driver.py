"""Runs a job on this machine: asks for the decisions that the operator uses too, and applies them to processes."""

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
from ..core.job.attempt import StartProblem
from ..core.job.config_map_texts import ConfigMaps
from ..core.job.decide import decide
from ..core.job.decision import JobFacts
from .environment import GATE_FIELDS
from .signal_relay import ABANDONED_SIGNAL, CANCEL_SIGNALS, fork_behind_relay
from .supervisor_process import SupervisorProcess


def run(
    job: ShellJob,
    config_maps: ConfigMaps,
    output: int,
    on_change: Callable[[JobStatus, JobStatus], None],
    script_path: Path | None = None,
) -> ShellJob:
    """Runs the job on this machine until it has finished, and returns the job with its final status.

    The call forks, and returns only in the child (see `signal_relay`). The script's standard output goes to the
    descriptor `output`. `on_change` gets the old and the new status after each decision. `script_path` is the file
    that the script was read from, if any.
    """
    job = replace(job, spec=job.spec.model_copy(update={gate: [] for gate in GATE_FIELDS}))
    relay = fork_behind_relay()
    reaper, facts = Reaper(), JobFacts(config_maps)
    processes: dict[str, SupervisorProcess] = {}
    with tempfile.TemporaryDirectory(prefix="shelljob-", ignore_cleanup_errors=True) as folder:
        while True:
            decision = decide(job, [process.read_attempt() for process in processes.values()], time.time(), facts)
            if decision.control_update:
                processes[decision.control_update.name].set_control(decision.control_update.control)
            old_status, job = job.status, replace(job, status=decision.status)
            on_change(old_status, job.status)
            for name in processes.keys() & decision.pods_to_delete:
                processes[name].kill()
            for name in decision.pods_to_release:
                del processes[name]
            if job.status.finished:
                return job
            if start := decision.start:
                if script_path:
                    start = replace(start, plan=start.plan._replace(script_path=str(script_path)))
                try:
                    root = Path(folder, start.name)
                    processes[start.name] = SupervisorProcess(start, root, job.spec, output, reaper)
                except (OSError, ValueError) as error:
                    facts = replace(
                        facts, refusal=StartProblem(Reason.INVALID, f"the supervisor cannot start: {error}")
                    )
                continue
            is_newly_suspended = job.status.phase is Phase.SUSPENDED and old_status.phase is not Phase.SUSPENDED
            if is_newly_suspended and os.getppid() == relay.pid:
                os.kill(relay.pid, signal.SIGSTOP)  # the user's shell takes over, and `fg` resumes the job
            for number, _ in relay.events.wait((decision.wake or float("inf")) - time.time()):
                job = replace(job, spec=job.spec.model_copy(update=_spec_changes_for_signal(number, job)))
            reaper.reap()


def _spec_changes_for_signal(number: int, job: ShellJob) -> dict[str, object]:
    """Returns the changes to the job's spec that a signal asks for: cancel, kill at once, suspend or resume."""
    if number in CANCEL_SIGNALS and job.spec.cancel:
        return {"grace_timeout": 0}
    if number in CANCEL_SIGNALS or number == ABANDONED_SIGNAL:
        return {"cancel": True}
    if number in (signal.SIGTSTP, signal.SIGCONT):
        return {"suspend": number == signal.SIGTSTP}
    return {}
