"""A stored ShellJob, and what follows from its metadata."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from . import inputs, marks, names, stored_spec
from .base import Json, Metadata
from .job_spec import MUTABLE, JobSpec
from .job_status import JobStatus
from .kind import Kind
from .resource import Resource

_NO_WORK = {"script": ""}
_OUTLINE = (*MUTABLE, "blackouts")


class Owner(NamedTuple):
    kind: str
    name: str
    uid: str


@dataclass(frozen=True)
class ShellJob:
    kind: ClassVar[Kind] = Kind(
        Resource(names.API_VERSION, "shelljobs", "ShellJob"),
        "sj",
        "A shell script that runs as a job and is stopped properly.",
        JobSpec,
        JobStatus,
        {
            "Phase": ".status.phase",
            "Reason": ".status.reason",
            "Exit": ".status.exitCode",
            "Attempt": ".status.attempt",
            "Hooks": '.status.conditions[?(@.type=="HooksSucceeded")].reason',
            "Duration": ".status.duration",
        },
        {"Pod": ".status.pod", "Message": ".status.message"},
    )

    metadata: Metadata
    spec: JobSpec
    status: JobStatus
    fault: str | None = None  # why the spec could not be read; `spec` is then what could, with no work
    unknown: str | None = None  # the fields that this operator does not know

    @classmethod
    def load(cls, body: Json) -> Self:
        metadata = Metadata.model_validate(body["metadata"])
        status = JobStatus.model_validate(body.get("status") or {})
        given = body.get("spec") or {}
        spec, fault, unknown = stored_spec.read(JobSpec, given)
        return cls(metadata, spec or _salvaged(given), status, fault, unknown)

    @classmethod
    def load_outline(cls, body: Json) -> Self:
        """Reads a job without its work and its pod, for those who look at many and only at how they stand."""
        spec, status = body.get("spec") or {}, body.get("status") or {}
        outline = {name: spec[name] for name in _OUTLINE if name in spec} | _NO_WORK
        return cls.load(body | {"spec": outline, "status": {name: status[name] for name in status if name != "pinned"}})

    @property
    def parent(self) -> Owner | None:
        """The schedule, task or alert that it is a run of."""
        owners = self.metadata.owner_references if names.TRIGGER_LABEL in self.metadata.labels else []
        ours = [one for one in owners if one.get("apiVersion") == names.API_VERSION and one["kind"] != "ShellJob"]
        return Owner(ours[0]["kind"], ours[0]["name"], ours[0]["uid"]) if ours else None

    @property
    def schedule(self) -> str | None:
        owners = self.metadata.owner_references
        return next((owner["name"] for owner in owners if owner["kind"] == "ShellCronJob"), None)

    @property
    def source(self) -> str:
        return self.spec.hooks.source or self.schedule or (self.parent and self.parent.name) or self.metadata.name

    @property
    def trigger(self) -> str:
        return marks.trigger(self.metadata.labels) or "Direct"

    @property
    def scheduled_time(self) -> float | None:
        return marks.time(self.metadata.annotations.get(names.SCHEDULED_TIME_ANNOTATION))

    def inputs_with(self, status: JobStatus) -> inputs.Inputs:
        """Returns the outputs that were handed on to it. No variable can hold a NUL."""
        found = inputs.read(self.metadata.annotations)
        for dependency in status.after or ():
            found = inputs.laid_over(found, inputs.of(dependency.outputs, dependency.lost_outputs))
        return {name: value and value.replace("\0", "") for name, value in found.items()}

    @property
    def rerun_as(self) -> str | None:
        name = self.metadata.annotations.get(names.RERUN_AS_ANNOTATION, "")
        return name if self.status.finished and names.OBJECT_NAME.fullmatch(name) else None

    @property
    def restored(self) -> bool:
        """A copy of another object, which may well have run."""
        return self.metadata.annotations.get(names.UID_ANNOTATION, self.metadata.uid) != self.metadata.uid

    @property
    def requested(self) -> bool:
        """A person has made it as a run of its schedule."""
        return names.REQUESTED_ANNOTATION in self.metadata.annotations

    @property
    def superseded(self) -> bool:
        return names.SUPERSEDED_ANNOTATION in self.metadata.annotations

    @property
    def unlocked(self) -> bool:
        return self.metadata.annotations.get(names.UNLOCK_ANNOTATION) == self.metadata.uid

    @property
    def abandoned(self) -> bool:
        """It is deleted and not held, so it gets no result: it was orphaned, or never began."""
        return self.metadata.deleting and names.JOB_FINALIZER not in self.metadata.finalizers

    def pod_name(self, number: int, finishing_try: int = 0) -> str:
        return names.pod_name(self.metadata.name, self.metadata.uid, number, finishing_try)


def _salvaged(given: Json) -> JobSpec:
    """Each field is read by itself, so that no fault elsewhere can disable a cancel or lose the end hook."""
    readable = {
        name: value for name, value in given.items() if stored_spec.read(JobSpec, {name: value} | _NO_WORK).spec
    }
    controls = {name: value for name, value in readable.items() if name in MUTABLE}
    return stored_spec.read(JobSpec, readable | _NO_WORK).spec or JobSpec.from_stored(controls | _NO_WORK)
