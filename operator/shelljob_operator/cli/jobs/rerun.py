"""Does the work of `shelljob rerun`: chooses the jobs, and runs them again in a fitting order."""

from collections.abc import Sequence

from ...actions.continuing import read_reruns
from ...actions.rerun import rerun_job
from ...api import facts, names
from ...api.values import Json
from ...kube.resources import JOBS
from ...views.objects import job_with_spec, stub
from ..bulk import Outcome, act_on_each
from ..output.terminal import say
from ..session import Session, report_disconnect
from ..watching.selected_jobs import SelectedJobs


async def rerun(
    session: Session,
    given: Sequence[str],
    selector: str | None,
    only_failed: bool,
    all_items: bool,
    output_format: str | None,
) -> int:
    """Reruns the named jobs, or the jobs that match the selector, and returns the exit code."""
    client, namespace = session.client, session.namespace

    async def act(target: Json) -> Outcome:
        job = await job_with_spec(client, namespace, target)
        name = job["metadata"]["name"]
        result = await rerun_job(
            client, namespace, job, all_items=all_items, dry_run=session.dry_run, on_disconnect=report_disconnect
        )
        if result.link_error:
            say(f"a job that waits for {name} will not see its rerun: {session.explain(result.link_error)}", "yellow")
        return Outcome(result.job, f"created from {result.source}")

    if selector:
        selected = SelectedJobs(session, selector)
        await selected.read()
        jobs = sorted(selected.latest.values(), key=_scheduled_time_and_name)
    else:
        # A job that does not exist keeps its stub, so that its error is printed in order and the others are rerun.
        stubs = [stub(namespace, JOBS, name) for name in given]
        jobs = [await client.get(JOBS, namespace, job["metadata"]["name"]) or job for job in stubs]
    jobs.sort(key=_dependencies_first)
    if only_failed:
        if not selector:
            jobs = [await job_with_spec(client, namespace, job) for job in jobs]
        jobs = [job for job in jobs if await _has_failed(session, job)]
        if not jobs:
            say("none has failed")
    # One at a time, because jobs that may not overlap start in the order of their creation.
    return await act_on_each(session, jobs, output_format, act, concurrency=1)


async def _has_failed(session: Session, job: Json) -> bool:
    """Returns whether a job has failed or was cancelled. For a group, its latest rerun counts."""
    if facts.is_group(job):
        *_, job = await read_reruns(session.client, session.namespace, job)
    return facts.is_finished(job) and job["status"]["phase"] != "Succeeded"


def _scheduled_time_and_name(job: Json) -> tuple[str, str]:
    return job["metadata"]["annotations"].get(names.SCHEDULED_TIME_ANNOTATION, ""), job["metadata"]["name"]


def _dependencies_first(job: Json) -> float:
    """Returns a sort key that puts a job which ended as DependencyNotMet after the jobs that it waited for.

    Such a job finished after its dependency did, so the key is its finish time. Every other job has the key 0.
    """
    failed_for_dependency = job.get("status", {}).get("reason") == "DependencyNotMet"
    return (facts.finish_time(job) or 0) if failed_for_dependency else 0
