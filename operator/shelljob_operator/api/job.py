"""A whole stored ShellJob: how it is loaded, its kubectl columns, and what its labels and annotations say about it."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from . import facts, inputs, metadata_values, names, stored_spec
from .base import Metadata
from .job_spec import MUTABLE_FIELDS, JobSpec
from .job_status import JobStatus
from .kind import Kind, Resource
from .values import Json

_EMPTY_SCRIPT = {"script": ""}  # makes a partial spec valid, as a spec must have something to run
_OUTLINE_FIELDS = (*MUTABLE_FIELDS, "after", "blackouts")  # the spec fields that `load_outline` keeps


class Owner(NamedTuple):
    """The schedule, task or alert that owns a job, as the job's owner reference names it."""

    kind: str
    name: str
    uid: str


@dataclass(frozen=True)
class ShellJob:
    """A ShellJob object as the API server stores it, parsed into its metadata, spec and status."""

    kind: ClassVar[Kind] = Kind(
        Resource(names.API_VERSION, "shelljobs", "ShellJob"),
        short_name="sj",
        description="A shell script that runs as a job and is stopped properly.",
        spec=JobSpec,
        status=JobStatus,
        columns={
            "Phase": ".status.phase",
            "Reason": ".status.reason",
            "Exit": ".status.exitCode",
            "Attempt": ".status.attempt",
            "Hooks": '.status.conditions[?(@.type=="HooksSucceeded")].reason',
            "Duration": ".status.duration",
            "Items": ".status.group.progress",
        },
        wide_columns={"Pod": ".status.pod", "Message": ".status.message"},
    )

    metadata: Metadata
    spec: JobSpec
    status: JobStatus
    # Why the stored spec is invalid; `spec` then has its valid fields and an empty script.
    spec_error: str | None = None
    unknown_fields_error: str | None = None  # a message that names the spec fields that this operator does not know

    @classmethod
    def load(cls, body: Json) -> Self:
        """Parses a stored job. An invalid spec is reported in `spec_error`, and its valid fields are still loaded."""
        metadata = Metadata.model_validate(body["metadata"])
        status = JobStatus.model_validate(body.get("status") or {})
        given = body.get("spec") or {}
        parsed = stored_spec.read(JobSpec, given)
        return cls(
            metadata, parsed.spec or _spec_from_valid_fields(given), status, parsed.error, parsed.unknown_fields_error
        )

    @classmethod
    def load_outline(cls, body: Json) -> Self:
        """Parses only the parts of a stored job that show its state, which is cheap enough to do for many jobs.

        Of the spec, only the fields that may change, `after` and the blackouts are read: the script is empty, and all
        other fields have their defaults. The status lacks the texts that were read from ConfigMaps.
        """
        spec, status = body.get("spec") or {}, body.get("status") or {}
        outline = {name: spec[name] for name in _OUTLINE_FIELDS if name in spec} | _EMPTY_SCRIPT
        return cls.load(body | {"spec": outline, "status": {name: status[name] for name in status if name != "pinned"}})

    @property
    def parent(self) -> Owner | None:
        """Returns the schedule, task or alert that this job is a run of, or None for a job that stands alone."""
        owners = self.metadata.owner_references if names.TRIGGER_LABEL in self.metadata.labels else []
        for owner in owners:
            if owner.get("apiVersion") == names.API_VERSION and owner["kind"] != "ShellJob":
                return Owner(owner["kind"], owner["name"], owner["uid"])
        return None

    @property
    def schedule_name(self) -> str | None:
        """Returns the name of the ShellCronJob that owns this job, or None if no schedule does."""
        owners = self.metadata.owner_references
        return next((owner["name"] for owner in owners if owner["kind"] == "ShellCronJob"), None)

    @property
    def hook_source(self) -> str:
        """Returns the NAME in `NAME_startofrun.sh`: `hooks.source`, or else the name of the job's owner or the job."""
        if source := self.spec.hooks.source or self.schedule_name:
            return source
        parent = self.parent
        return parent.name if parent else self.metadata.name

    @property
    def trigger(self) -> str:
        """Returns what asked for the job, such as "Schedule" or "Manual", or "Direct" if it has no trigger label."""
        entries = self.metadata.annotations if self.item or self.is_debug else self.metadata.labels
        return metadata_values.parse_trigger(entries) or "Direct"

    @property
    def is_debug(self) -> bool:
        """Returns whether the job's pod is for a person's shell, and runs neither the script nor a hook by itself."""
        return facts.is_debug({"metadata": {"labels": self.metadata.labels}})

    @property
    def item(self) -> metadata_values.ItemReference | None:
        """Returns the group and the index of the item that this job runs, or None if the job is no item."""
        return metadata_values.parse_item_reference(self.metadata.labels, self.metadata.annotations)

    @property
    def continuation(self) -> metadata_values.Continuation | None:
        """Returns the earlier group whose list this group takes, or None if this job is no rerun of a group."""
        return metadata_values.parse_continuation(self.metadata.annotations) if self.spec.for_each else None

    @property
    def scheduled_time(self) -> float | None:
        """Returns the time that the job is for, in Unix seconds, or None if it has no scheduled-time annotation.

        That is the time of a tick or a request, the time that a backfill was asked for, or a followed job's own time.
        """
        return metadata_values.parse_time(self.metadata.annotations.get(names.SCHEDULED_TIME_ANNOTATION))

    def inputs_with(self, status: JobStatus) -> inputs.Inputs:
        """Returns the job's inputs, from its inputs annotation and from `status.after`.

        NUL characters are removed, because inputs become environment variables, which cannot hold them.
        """
        found = inputs.of_job(self.metadata.annotations, [dependency.handed_on for dependency in status.after or ()])
        return {name: None if value is None else value.replace("\0", "") for name, value in found.items()}

    @property
    def handed_on(self) -> inputs.HandedOn:
        """Returns what the job hands on to the jobs after it: its outputs, and as many of its inputs as fit."""
        status = self.status
        return inputs.hand_on(self.inputs_with(status), inputs.from_outputs(status.outputs, status.lost_outputs))

    @property
    def rerun_as(self) -> str | None:
        """Returns the name of this job's latest rerun, or None if the job is unfinished or has not been rerun."""
        name = self.metadata.annotations.get(names.RERUN_AS_ANNOTATION, "")
        return name if self.status.finished and names.OBJECT_NAME.fullmatch(name) else None

    @property
    def is_restored_copy(self) -> bool:
        """Returns whether the job is a copy of another job, as from a backup. The original may well have run."""
        return facts.is_restored_copy(self.metadata.uid, self.metadata.annotations)

    @property
    def is_made_by_a_person(self) -> bool:
        """Returns whether a person created this job as a run of a schedule, directly or by a ShellRequest."""
        return names.REQUESTED_ANNOTATION in self.metadata.annotations

    @property
    def is_side_run(self) -> bool:
        """Returns whether the job's parameters keep it from standing in for its schedule's own runs."""
        return facts.is_side_run(self.metadata.annotations)

    @property
    def request_name(self) -> str | None:
        """Returns the name of the ShellRequest that the job was made for, or None."""
        return facts.request_name({"metadata": {"annotations": self.metadata.annotations}})

    @property
    def is_superseded(self) -> bool:
        """Returns whether the job's task has changed its template, so that the job must end unless it has started."""
        return names.SUPERSEDED_ANNOTATION in self.metadata.annotations

    @property
    def is_unlocked(self) -> bool:
        """Returns whether a person has declared the job's script dead, so that its locks can be freed without proof."""
        return self.metadata.annotations.get(names.UNLOCK_ANNOTATION) == self.metadata.uid

    @property
    def is_abandoned(self) -> bool:
        """Returns whether the job is being deleted without the operator's finalizer, so that it will get no result.

        That happens to a job that was deleted with `--cascade=orphan`, which leaves its pod running, or that never
        started.
        """
        return self.metadata.is_deleting and names.JOB_FINALIZER not in self.metadata.finalizers

    def pod_name(self, number: int, finishing_try: int = 0) -> str:
        """Returns the name of the pod for attempt `number`, or of a finishing pod if `finishing_try` is not 0."""
        return names.pod_name(self.metadata.name, self.metadata.uid, number, finishing_try)


def _spec_from_valid_fields(given: Json) -> JobSpec:
    """Returns a spec with an empty script, made from those fields of an invalid spec that are valid by themselves.

    So an error in one field can neither disable a cancel nor lose the end hook. If the fields are invalid together,
    only the fields that may change, such as `cancel`, are kept.
    """
    valid = {
        name: value for name, value in given.items() if stored_spec.read(JobSpec, {name: value} | _EMPTY_SCRIPT).spec
    }
    mutable = {name: value for name, value in valid.items() if name in MUTABLE_FIELDS}
    return stored_spec.read(JobSpec, valid | _EMPTY_SCRIPT).spec or JobSpec.from_stored(mutable | _EMPTY_SCRIPT)
