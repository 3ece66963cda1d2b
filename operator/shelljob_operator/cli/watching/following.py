"""Follows one job on the cluster to its end, and prints its log and its progress."""

import asyncio
import os
import sys
from functools import partial

from ...api import facts
from ...api.job_status import JobStatus
from ...api.values import Json
from ...kube.errors import ApiError
from ...kube.resources import JOBS
from ...views.jobs import exit_code
from ...views.watch import ObjectWatch
from ..output.progress import print_progress
from ..output.terminal import CommandError, print_object, say
from ..output.writer_thread import WriterThread
from ..session import Session
from .group_progress import keep_printing_progress, print_items_and_remedy
from .interrupts import Interrupts
from .job_log import JobLog

_SLOW_START_SECONDS = 5  # after so long a person wonders why nothing is printed
_BLOCKED_CHECK_SECONDS = 0.5  # between checks for output that nobody reads


async def follow_job(session: Session, job: Json, interrupts: Interrupts, output_format: str | None) -> Json:
    """Prints a job's log and progress until the job has finished, and returns the finished job.

    With `-o` the log goes to standard error, and the finished job is printed on standard output. Of a group this prints
    the log of its listing, its counts and its failed items, and not the logs of its items.
    """
    reported_status, name = JobStatus(), job["metadata"]["name"]
    log_stream = (sys.stderr if output_format else sys.stdout).buffer

    def report_progress(body: Json) -> None:
        nonlocal reported_status
        if not facts.is_finished(body):  # the result is printed after the log's last line
            status = JobStatus.model_validate(body.get("status", {}))
            print_progress(reported_status, status)
            reported_status = status

    async def print_log_and_result() -> None:
        """Prints the job's log to its end, waits until the job has finished, and prints its result."""
        try:
            await JobLog(session, watch, partial(writer.write, log_stream), follow=True).print()
        except ApiError as error:
            if not (error.status == 403 and error.is_access_denied):
                raise
            say("you may not read logs here (the role shelljob-logs allows it); waiting for the result", "yellow")
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), log_stream.fileno())  # so that no later write fails
            if not isinstance(error, BrokenPipeError):
                raise CommandError(f"cannot write the log: {error.strerror}; {name} is left to run") from error
            if not interrupts.count:
                interrupts.interrupt()  # as the script itself would have been stopped by `| head`
        if not await watch.until(lambda: facts.is_finished(watch.body)):
            raise CommandError("the job was deleted before its result could be read")
        print_progress(reported_status, JobStatus.model_validate(watch.body["status"]))
        await writer.write(log_stream, b"")  # waits for the messages that are still queued

    with WriterThread() as writer:
        async with session.watch(JOBS, job, report_progress) as watch:
            explaining = asyncio.create_task(_explain_slow_start(watch))
            counting = asyncio.create_task(keep_printing_progress(watch))
            printing = asyncio.create_task(print_log_and_result())
            while True:
                done, _ = await asyncio.wait([printing], timeout=_BLOCKED_CHECK_SECONDS)
                if done:
                    break
                job_is_over = facts.is_finished(watch.body) or watch.is_deleted
                if interrupts.count and writer.is_blocked and job_is_over:
                    os._exit(exit_code(watch.body))  # any other way out would wait until the output is read
            explaining.cancel()
            counting.cancel()
            printing.result()
    print_items_and_remedy(watch.body, output_format)
    if output_format:
        print_object(watch.body, output_format)
    return watch.body


async def _explain_slow_start(watch: ObjectWatch) -> None:
    """Waits a few seconds, and then says so if no operator has seen the job, or if its pod is still starting."""
    await asyncio.sleep(_SLOW_START_SECONDS)
    status = watch.status
    if "phase" not in status:
        say("no operator has taken the job up; check that one runs and serves this namespace", "yellow")
    elif status.get("reason") == "Starting" and "group" not in status:
        say(f"waiting for pod {status.get('pod')} to start; its image may still be on its way")
