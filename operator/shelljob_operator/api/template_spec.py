"""The `jobTemplate` field of a schedule, task or alert, which describes the jobs that it makes."""

from typing import Any

from pydantic import Field

from .base import SpecModel
from .job_spec import JobFields, JobSpec, TemplateMetadata
from .validation.rules import Rule


def _mounts_have_volumes(template: Any) -> bool:
    """Returns whether each of a job template's `volumeMounts` names a volume in its `pod.spec.volumes`."""

    def names(entries: object) -> list[object]:
        if not isinstance(entries, list):
            return []
        return [entry.get("name") for entry in entries if isinstance(entry, dict)]

    volumes = names(template.spec.pod.spec.get("volumes"))
    return all(name in volumes for name in names(template.spec.volume_mounts))


# A plain job needs no such rule, as its pod is refused at once. A template might not be used for months.
_MOUNTS_HAVE_VOLUMES = Rule(
    "spec.volumeMounts names a volume that is not in spec.pod.spec.volumes",
    "!has(self.spec) || !has(self.spec.volumeMounts) || self.spec.volumeMounts.all(m, has(self.spec.pod) && "
    "has(self.spec.pod.spec) && has(self.spec.pod.spec.volumes) && "
    "self.spec.pod.spec.volumes.exists(v, v.name == m.name))",
    _mounts_have_volumes,
    exempts_stored=True,
)


class JobTemplate(SpecModel):
    """The `jobTemplate` of a schedule or task: the metadata and spec of each job that it makes."""

    RULES = (_MOUNTS_HAVE_VOLUMES,)

    metadata: TemplateMetadata = Field(
        default_factory=TemplateMetadata, description="Labels and annotations to put on each job."
    )
    spec: JobSpec = Field(description="The spec of each job, as in a ShellJob.")


class DeliveryTemplate(SpecModel):
    """The `jobTemplate` of an alert: the metadata and spec of each job that sends its messages."""

    RULES = (
        _MOUNTS_HAVE_VOLUMES,
        Rule(
            "spec.forEach is not for an alert: each delivery is one job",
            "!has(self.spec) || !has(self.spec.forEach)",
            lambda template: template.spec.for_each is None,
        ),
    )

    metadata: TemplateMetadata = Field(
        default_factory=TemplateMetadata, description="Labels and annotations to put on each delivery job."
    )
    spec: JobFields = Field(
        default_factory=JobFields,
        description="The spec of each delivery job, as in a ShellJob, except that it need not have a script.",
    )
