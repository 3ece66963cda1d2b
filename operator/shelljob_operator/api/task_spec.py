"""The spec of a ShellTask: the fields that users write."""

from typing import Literal

from pydantic import Field, StrictBool

from .base import SpecModel
from .template_spec import JobTemplate
from .validation.field_types import Count


class TaskSpec(SpecModel):
    """The spec of a ShellTask, which runs a job once for each revision of its template."""

    job_template: JobTemplate = Field(
        description="The job to run, once for each revision of its script, image and other work."
    )
    run_policy: Literal["OncePerRevision", "OnEveryChange"] = Field(
        default="OncePerRevision",
        description="What a rollback does. `OncePerRevision` does not run a revision again that has succeeded before. "
        "`OnEveryChange` runs it again.",
    )
    suspend: StrictBool = Field(
        default=False,
        description="While true, the task starts only manual runs. A job that is already running goes on.",
    )
    successful_jobs_history_limit: Count = Field(
        default=3, description="How many of the task's succeeded jobs to keep."
    )
    failed_jobs_history_limit: Count = Field(
        default=3, description="How many of the task's failed or cancelled jobs to keep."
    )
