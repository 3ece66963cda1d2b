"""Models Kubernetes' Job and CronJob, as far as a conversion looks into them.

A field that is not named here is refused, unless its model says otherwise.
"""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictBool, StrictInt

from ...api.base import SpecModel
from ...api.job_spec import TemplateMetadata
from ...api.values import Json

Natural = Annotated[StrictInt, Field(ge=0)]
Positive = Annotated[StrictInt, Field(gt=0)]


class OpenModel(SpecModel):
    """The base class of the models that accept unknown fields, which are copied to the converted object unchecked."""

    model_config = ConfigDict(extra="allow")


class Metadata(TemplateMetadata):
    """The fields of an object's metadata that a conversion reads. Other fields are dropped."""

    model_config = ConfigDict(extra="ignore")

    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[Json] = Field(default_factory=list)


class NamedEntry(OpenModel):
    """An entry of a list, such as a container or a volume, of which only the name is read."""

    name: str


class Variable(NamedEntry):
    """An entry of a container's `env`."""

    value: str = ""


class EnvSource(OpenModel):
    """An entry of a container's `envFrom`."""

    prefix: str = ""


class Mount(NamedEntry):
    """An entry of a container's `volumeMounts`."""

    mount_path: str


class ExecAction(SpecModel):
    """The command of a lifecycle handler."""

    command: list[str]


class LifecycleHandler(OpenModel):
    """A container's `preStop` handler."""

    exec: ExecAction | None = None
    sleep: Json | None = None


class Lifecycle(SpecModel):
    """A container's `lifecycle`: its handlers and its stop signal."""

    post_start: Json | None = None
    pre_stop: LifecycleHandler | None = None
    stop_signal: str | None = None


class Container(SpecModel):
    """The container that does a Job's work, with every field that a conversion keeps, drops or refuses."""

    name: str
    image: str
    command: list[str] = Field(default_factory=list)
    args: list[str] = Field(default_factory=list)
    image_pull_policy: str | None = None
    env: list[Variable] = Field(default_factory=list)
    env_from: list[EnvSource] = Field(default_factory=list)
    resources: Json | None = None
    volume_mounts: list[Mount] = Field(default_factory=list)
    working_dir: str | None = None
    security_context: Json | None = None
    lifecycle: Lifecycle = Field(default_factory=Lifecycle)
    ports: list[Json] = Field(default_factory=list)
    liveness_probe: Json | None = None
    readiness_probe: Json | None = None
    startup_probe: Json | None = None
    stdin: StrictBool = False
    stdin_once: StrictBool = False
    tty: StrictBool = False
    termination_message_path: str = "/dev/termination-log"
    termination_message_policy: str | None = None
    resize_policy: list[Json] = Field(default_factory=list)
    volume_devices: list[Json] = Field(default_factory=list)
    restart_policy: str | None = None
    restart_policy_rules: list[Json] = Field(default_factory=list)


class PodSpec(OpenModel):
    """The spec of a Job's pods. The fields that are not named here pass into the ShellJob's `pod.spec`."""

    containers: list[NamedEntry] = Field(min_length=1)
    init_containers: list[NamedEntry] = Field(default_factory=list)
    volumes: list[NamedEntry] = Field(default_factory=list)
    restart_policy: Literal["Never", "OnFailure"] = "Never"
    active_deadline_seconds: Positive | None = None
    termination_grace_period_seconds: Natural = 30
    node_selector: dict[str, str] = Field(default_factory=dict)
    os: dict[str, str] = Field(default_factory=dict)
    share_process_namespace: StrictBool = False
    host_pid: StrictBool = Field(default=False, alias="hostPID")


class PodTemplate(SpecModel):
    """The template of a Job's pods."""

    metadata: Metadata = Field(default_factory=Metadata)
    spec: PodSpec


class ExitCodes(SpecModel):
    """The `onExitCodes` of a rule in a Job's `podFailurePolicy`."""

    container_name: str | None = None
    operator: Literal["In", "NotIn"]
    values: list[StrictInt]


class PodCondition(SpecModel):
    """An entry of `onPodConditions` in a rule of a Job's `podFailurePolicy`."""

    type: str
    status: str = "True"


class FailureRule(SpecModel):
    """A rule of a Job's `podFailurePolicy`."""

    action: Literal["FailJob", "FailIndex", "Ignore", "Count"]
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: list[PodCondition] = Field(default_factory=list)


class FailurePolicy(SpecModel):
    """A Job's `podFailurePolicy`."""

    rules: list[FailureRule] = Field(default_factory=list, max_length=20)


class JobSpec(SpecModel):
    """The spec of a Kubernetes Job, with Kubernetes' defaults."""

    template: PodTemplate
    backoff_limit: Natural = 6
    pod_failure_policy: FailurePolicy = Field(default_factory=FailurePolicy)
    active_deadline_seconds: Positive | None = None
    ttl_seconds_after_finished: Natural | None = None
    suspend: StrictBool = False
    parallelism: Natural = 1
    completions: Natural | None = None
    completion_mode: Literal["NonIndexed", "Indexed"] = "NonIndexed"
    managed_by: str = "kubernetes.io/job-controller"
    # Only an Indexed Job may have these.
    backoff_limit_per_index: Natural | None = None
    max_failed_indexes: Natural | None = None
    success_policy: Any = None
    # These fields are dropped: the operator finds a job's pods itself, and replaces a pod only once it has ended.
    selector: Any = None
    manual_selector: Any = None
    pod_replacement_policy: Any = None

    @property
    def is_indexed(self) -> bool:
        return self.completion_mode == "Indexed"

    @property
    def retry_limit(self) -> int:
        """Returns how often the work of one pod may be repeated after a failure."""
        return self.backoff_limit if self.backoff_limit_per_index is None else self.backoff_limit_per_index


class JobTemplate(SpecModel):
    """The template of a CronJob's Jobs."""

    metadata: Metadata = Field(default_factory=Metadata)
    spec: JobSpec


class CronJobSpec(SpecModel):
    """The spec of a Kubernetes CronJob, with Kubernetes' defaults."""

    schedule: str
    job_template: JobTemplate
    time_zone: str | None = None
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    starting_deadline_seconds: Natural | None = None
    suspend: StrictBool = False
    successful_jobs_history_limit: Natural = 3
    failed_jobs_history_limit: Natural = 1


class Original(SpecModel):
    """The fields that a Job and a CronJob have in common."""

    api_version: str
    kind: str
    metadata: Metadata
    status: Json | None = None


class Job(Original):
    """A Kubernetes Job that is to be converted."""

    spec: JobSpec


class CronJob(Original):
    """A Kubernetes CronJob that is to be converted."""

    spec: CronJobSpec
