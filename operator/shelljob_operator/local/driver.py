"""Runs a job on this machine to its end, and turns the user's signals into changes of the job's spec."""

import os
import signal
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from shelljob_sidecar.system.reaper import Reaper

from ..api.job import ShellJob
from ..api.job_status import Phase
from ..core.job.config_map_texts import ConfigMaps
from ..core.job.decision import JobFacts
from .environment import GATE_FIELDS
from .local_group import LocalGroup
from .local_job import LocalJob, OnChange
from .signal_relay import ABANDONED_SIGNAL, CANCEL_SIGNALS, fork_behind_relay
from .supervisor_process import Host


def run(
    job: ShellJob,
    config_maps: ConfigMaps,
    output: int,
    on_change: OnChange,
    script_path: Path | None = None,
) -> ShellJob:
    """Runs the job on this machine until it has finished, and returns the job with its final status.

    The call forks, and returns only in the child (see `signal_relay`). The script's standard output goes to the
    descriptor `output`. `on_change` gets the old and the new status after each decision, for a group also those of
    its items, which run one at a time. `script_path` is the file that the script was read from, if any.
    """
    job = replace(job, spec=job.spec.model_copy(update={gate: [] for gate in GATE_FIELDS}))
    relay = fork_behind_relay()
    with tempfile.TemporaryDirectory(prefix="shelljob-", ignore_cleanup_errors=True) as folder:
        host = Host(Path(folder), Reaper(), output, script_path)
        local = (LocalGroup if job.spec.for_each else LocalJob)(job, JobFacts(config_maps), host, on_change)
        while True:
            old_phase = local.job.status.phase
            wake_time = local.step()
            if local.job.status.finished:
                return local.job
            is_newly_suspended = local.job.status.phase is Phase.SUSPENDED and old_phase is not Phase.SUSPENDED
            if is_newly_suspended and os.getppid() == relay.pid:
                os.kill(relay.pid, signal.SIGSTOP)  # the user's shell takes over, and `fg` resumes the job
            for number, _ in relay.events.wait(wake_time - time.time()):
                spec = local.job.spec.model_copy(update=_spec_changes_for_signal(number, local.job))
                local.job = replace(local.job, spec=spec)
            host.reaper.reap()


def _spec_changes_for_signal(number: int, job: ShellJob) -> dict[str, object]:
    """Returns the changes to the job's spec that a signal asks for: cancel, kill at once, suspend or resume."""
    if number in CANCEL_SIGNALS and job.spec.cancel:
        return {"grace_timeout": 0}
    if number in CANCEL_SIGNALS or number == ABANDONED_SIGNAL:
        return {"cancel": True}
    if number in (signal.SIGTSTP, signal.SIGCONT):
        return {"suspend": number == signal.SIGTSTP}
    return {}
