"""Does the work of `shelljob cancel`, `suspend` and `resume`."""

from collections.abc import Sequence

from ...actions.cancel import TASK_MAY_TRY_AGAIN, cancel_job, set_suspended
from ...api import facts, names
from ...api.values import Json
from ...kube.resources import JOBS
from ...views.groups import covered_item_uids
from ...views.objects import bare_name
from ..bulk import Outcome, act_on_each
from ..output.terminal import CommandError
from ..session import Session


async def cancel(
    session: Session, given: Sequence[str], selector: str | None, output_format: str | None, force: bool
) -> int:
    """Cancels the named jobs, or the jobs that match the selector, and returns the exit code.

    The selector skips the finished jobs that the operator has labelled as settled.
    """

    async def act(name: str) -> Outcome:
        result = await cancel_job(session.client, session.namespace, name, force=force, dry_run=session.dry_run)
        return _outcome(result.job, f"cancelled; {TASK_MAY_TRY_AGAIN}" if result.task_may_try_again else "cancelled")

    return await act_on_each(session, await _job_names(session, given, selector), output_format, act)


async def suspend_or_resume(
    session: Session, given: Sequence[str], selector: str | None, output_format: str | None, suspend: bool
) -> int:
    """Suspends or resumes the named jobs, or the jobs that match the selector, and returns the exit code.

    The selector skips the finished jobs that the operator has labelled as settled.
    """

    async def act(name: str) -> Outcome:
        job = await set_suspended(session.client, session.namespace, name, suspend, dry_run=session.dry_run)
        return _outcome(job, "suspended" if suspend else "resumed")

    return await act_on_each(session, await _job_names(session, given, selector), output_format, act)


async def _job_names(session: Session, given: Sequence[str], selector: str | None) -> list[str]:
    """Returns the given job names, or else the names of the jobs that match the selector and are not yet settled.

    The operator labels a finished job as settled once it needs no more work, so a job that has just finished may be
    included. An item whose group matches too is left out, as it obeys its group.
    """
    if given:
        return [bare_name(JOBS, name) for name in given]
    unfinished = f"{selector},!{names.SETTLED_LABEL}"
    jobs = await session.client.items(JOBS, session.namespace, metadata_only=True, labelSelector=unfinished)
    if not jobs:
        raise CommandError(f"no unfinished ShellJob in namespace {session.namespace} matches {selector}")
    covered = covered_item_uids(jobs)
    return [job["metadata"]["name"] for job in jobs if job["metadata"]["uid"] not in covered]


def _outcome(job: Json, text: str) -> Outcome:
    """Returns the job with the text to print for it: `text`, or a note that the job had already finished."""
    return Outcome(job, f"had already finished: {job['status']['phase']}" if facts.is_finished(job) else text)
