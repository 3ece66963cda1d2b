"""Does the work of `shelljob run` on a cluster: creates the job or applies the task, and follows it."""

from ...actions.writes import create_job
from ...api import names
from ...kube.resources import TASKS
from ...views.jobs import exit_code
from ..output.terminal import say
from ..session import Session
from ..watching.following import follow_job
from ..watching.interrupts import Interrupts
from .config_maps import apply, give_hooks_to_job, uploading_config_maps
from .manifests import Workload


async def run_on_cluster(session: Session, workload: Workload, output_format: str | None, detach: bool) -> int:
    """Puts a job or task on the cluster, follows it to its end unless `detach` is set, and returns the exit code."""
    if workload.body["kind"] == TASKS.kind:
        return await _run_task(session, workload, output_format, detach)
    with Interrupts(session) as interrupts:
        async with uploading_config_maps(session, workload) as hooks:
            job = hooks.job = await create_job(session.client, workload.body, dry_run=session.dry_run)
            await give_hooks_to_job(session, hooks)
        if session.dry_run or (detach and not interrupts.count):
            session.print_outcome(job, output_format, "created")
            return 0
        batch = job["metadata"].get("labels", {}).get(names.BATCH_LABEL)
        label = f", labelled {names.BATCH_LABEL}={batch}" if batch else ""
        say(f"created shelljob/{job['metadata']['name']} in namespace {session.namespace}{label}")
        interrupts.cancel_on_interrupt(lambda: [job])
        return exit_code(await follow_job(session, job, interrupts, output_format))


async def _run_task(session: Session, workload: Workload, output_format: str | None, detach: bool) -> int:
    """Applies a task with its ConfigMaps, follows the job for the applied work, and returns the exit code."""
    from .task import run_applied_task

    async with uploading_config_maps(session, workload):
        task = await apply(session, TASKS, workload.body)
    if session.dry_run:
        session.print_outcome(task, output_format, "applied")
        return 0
    say(f"applied shelltask/{task['metadata']['name']} in namespace {session.namespace}")
    return await run_applied_task(session, task, output_format, detach)
