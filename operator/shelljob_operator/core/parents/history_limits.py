"""Chooses which finished jobs of a schedule, task or alert to delete, by its history limits."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ...api.job import ShellJob
from ...api.job_status import Phase
from ...api.schedule_spec import ScheduleSpec
from ...api.task_spec import TaskSpec


class HistoryLimits(NamedTuple):
    """The numbers of succeeded jobs, and of failed or cancelled jobs, that a schedule, task or alert keeps."""

    succeeded: int
    failed: int

    @classmethod
    def from_spec(cls, spec: ScheduleSpec | TaskSpec) -> Self:
        return cls(spec.successful_jobs_history_limit, spec.failed_jobs_history_limit)


def jobs_to_prune(jobs: Sequence[ShellJob], limits: HistoryLimits) -> list[ShellJob]:
    """Returns the finished jobs that exceed the history limits. The jobs that finished last are kept.

    Side runs and requested runs are counted apart, so that they cannot delete the evidence of a failed tick.
    """
    own = [job for job in jobs if not _is_extra(job)]
    return _beyond_limits(own, limits) + _beyond_limits(list(filter(_is_extra, jobs)), limits)


def _is_extra(job: ShellJob) -> bool:
    return job.is_side_run or job.request_name is not None


def _beyond_limits(jobs: Sequence[ShellJob], limits: HistoryLimits) -> list[ShellJob]:
    newest_first = sorted((job for job in jobs if job.status.finished), key=lambda job: -(job.status.finish_time or 0))
    succeeded = [job for job in newest_first if job.status.result is Phase.SUCCEEDED]
    others = [job for job in newest_first if job.status.result is not Phase.SUCCEEDED]
    return succeeded[limits.succeeded :] + others[limits.failed :]
