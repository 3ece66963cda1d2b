"""What users write in a ShellJob: the one source of the CRD, the field reference and local validation."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, StrictBool, StrictFloat, StrictInt, ValidationInfo, model_validator

from .base import Json, Map, Written, at_most_bytes, copied
from .base import ObjectName as ObjectName
from .durations import Duration, Grace, HookTimeout, PositiveDuration, written
from .gate_spec import Blackout, Dependency, Locks
from .job_size import MOST_ARGS, TEXTS_FIT, too_big
from .job_size import TEXT_BYTES as TEXT_BYTES
from .paths import Files, Folder
from .rules import STORED, Rule, cel_count

SCRIPT_BYTES = 128 * 1024
HOOK_BYTES = 16 * 1024
MUTABLE = ("suspend", "cancel", "graceTimeout", "totalTimeout", "ttlAfterFinished")
THINGS_TO_RUN = ("script", "scriptFrom", "command")

Script = Annotated[str, *at_most_bytes(SCRIPT_BYTES)]
SmallScript = Annotated[str, *at_most_bytes(HOOK_BYTES)]
Count = Annotated[StrictInt, Field(ge=0, le=1_000_000)]
ExitCodes = Annotated[list[Annotated[StrictInt, Field(ge=0, le=255)]], Field(max_length=256)]
Command = Annotated[
    list[str],
    Field(min_length=1, max_length=MOST_ARGS),
    Rule("must begin with a program", "size(self) > 0 && self[0] != ''", lambda command: command[0]),
]
Key = Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
Signal = Literal[
    "TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"
]


class ConfigMapKey(Written):
    name: ObjectName = Field(description="The ConfigMap, in the job's namespace.")
    key: Key = Field(description="The key that holds the script.")


class ScriptSource(Written):
    config_map_key_ref: ConfigMapKey = Field(description="A key of a ConfigMap.")


class ConfigMapName(Written):
    name: ObjectName = Field(description="The ConfigMap, in the job's namespace.")


class FilesSource(Written):
    config_map_ref: ConfigMapName = Field(description="A ConfigMap, each of whose keys becomes a file.")
    path: Folder = Field(default_factory=str, description="The folder for them. Default: the script's own.")


class Labelling(Written):
    labels: Map[str] = Field(default_factory=dict, description="Labels to add.")
    annotations: Map[str] = Field(default_factory=dict, description="Annotations to add.")


class Pod(Written):
    metadata: Labelling = Field(default_factory=Labelling, description="Labels and annotations for each pod.")
    spec: Annotated[Json, copied("PodSpec")] = Field(
        default_factory=dict,
        description="A PodSpec, without `restartPolicy`, `activeDeadlineSeconds` and `terminationGracePeriodSeconds`. "
        "Its `containers` are extra ones, ended when the script's container ends.",
    )


class Interrupt(Written):
    signal: Signal = Field(default="TERM", description="The signal that asks the script to stop.")
    target: Literal["Tree", "Shell"] = Field(
        default="Tree",
        description="`Tree` signals every process once. `Shell` signals only the shell, for a script that forwards "
        "signals itself; what is left when it exits is signalled then.",
    )
    programs: Map[Literal[Signal, "None", "Last"]] = Field(
        default_factory=dict,
        description="Under `Tree`, the signal for each process of that name; `None` for a wrapper that forwards "
        "signals itself; or `Last` for a helper that the clean-up needs. It extends and overrides the built-in table.",
    )
    handler: SmallScript | None = Field(
        default=None, description="A script run beside the job's as soon as an interrupt arrives. At most 16 KiB."
    )
    kill_script: SmallScript | None = Field(
        default=None,
        description="A script run for up to 5 s when the grace is over, before SIGKILL. `$1` is the shell's PID, "
        "empty if it has gone. At most 16 KiB.",
    )
    finish_on_suspend: StrictBool = Field(
        default=False, description="A Suspended interrupt sends no signal: the script has the grace to finish."
    )
    operator_timeout: PositiveDuration | None = Field(
        default=None, description="Stop the script if the operator is silent for this long. Default: never."
    )


class Retry(Written):
    limit: Count = Field(default=0, description="Further attempts after counted failures.")
    delay: Duration = Field(default=written("10s"), description="The wait before the first retry.")
    factor: StrictFloat = Field(
        default=1, ge=1, le=100, description="The growth of the delay after each counted failure."
    )
    max_delay: Duration = Field(default=written("5m"), description="The delay grows no further than this.")
    transient_exit_codes: ExitCodes = Field(
        default_factory=list, description="Retried without limit and uncounted. The delay doubles each time."
    )
    fatal_exit_codes: ExitCodes = Field(default_factory=list, description="Never retried.")
    reclaims: Count = Field(
        default=0, description="So many reclaims are requeued at once, uncounted. Any more are counted failures."
    )


class Hooks(Written):
    config_map: ObjectName | None = Field(
        default=None, description="The ConfigMap that holds the hooks. It is read once, when the run begins."
    )
    source: Key | None = Field(
        default=None, description="The name that hooks are found by. Default: the job's name, or its schedule's."
    )
    timeout: HookTimeout = Field(
        default=written("60s"), description="For each hook, on top of `graceTimeout`. At most 365d."
    )
    start_on_manual: StrictBool = Field(default=False, description="Run the start hook for manual runs too.")


class JobFields(Written):
    """A job's spec that may lack something to run."""

    RULES: ClassVar[tuple[Rule, ...]] = (TEXTS_FIT,)

    script: Script | None = Field(
        default=None,
        description="The script, at most 128 KiB. A `#!` line is obeyed; without one it runs under "
        "`bash -eo pipefail`, or `sh -e` where there is no bash.",
    )
    script_from: ScriptSource | None = Field(
        default=None, description="Take the script from a ConfigMap, read once when the run begins."
    )
    command: Command | None = Field(
        default=None,
        description="In place of `script`: a program and its arguments, which need no shell. In it and in `args`, "
        "`$(VAR)` expands as on a container.",
    )
    args: list[str] = Field(
        default_factory=list,
        json_schema_extra={"maxItems": MOST_ARGS},
        description="The arguments. A script gets them as they are written.",
    )
    files: Files = Field(
        default_factory=dict,
        description="Texts by path, laid beside the script. Those that start with `#!` are executable. "
        "At most 500, and 256 KiB with all other texts.",
    )
    files_from: list[FilesSource] = Field(
        default_factory=list,
        max_length=32,
        description="More files, from ConfigMaps that are read once when the run begins.",
    )
    image: str | None = Field(
        default=None,
        description="Any Linux image; a script needs a shell in it. "
        "Default: the sidecar image (Debian, bash, non-root).",
    )
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = Field(
        default=None, description="As on a container."
    )
    env: Annotated[list[Json], copied("Container.env")] | None = Field(default=None, description="As on a container.")
    env_from: Annotated[list[Json], copied("Container.envFrom")] | None = Field(
        default=None, description="As on a container."
    )
    resources: Annotated[Json, copied("Container.resources")] | None = Field(
        default=None, description="As on a container."
    )
    volume_mounts: Annotated[list[Json], copied("Container.volumeMounts")] | None = Field(
        default=None, description="As on a container. The volumes go in `pod.spec.volumes`."
    )
    working_dir: str | None = Field(default=None, description="As on a container.")
    security_context: Annotated[Json, copied("Container.securityContext")] | None = Field(
        default=None, description="As on a container."
    )
    pod: Pod = Field(default_factory=Pod, description="The rest of the pod.")
    after: list[Dependency] = Field(
        default_factory=list, max_length=100, description="Up to 100 jobs and tasks that must be over first."
    )
    blackouts: list[Blackout] = Field(
        default_factory=list, max_length=32, description="Up to 32 windows in which no attempt starts."
    )
    locks: Locks = Field(
        default_factory=list,
        description="Up to 32, taken all at once before the start hook, and held until the end hook is over.",
    )
    grace_timeout: Grace = Field(
        default=written("30s"),
        description="From the signal to SIGKILL; 0 kills at once. Lowering it shortens a stop that is under way; "
        "raising it applies from the next attempt. At most 365d.",
    )
    timeout: PositiveDuration | None = Field(
        default=None, description="For each attempt, from the script's start. Default: none."
    )
    total_timeout: PositiveDuration | None = Field(
        default=None, description="For the whole run, from its creation, waiting included. Default: none."
    )
    start_timeout: PositiveDuration = Field(
        default=written("10m"),
        description="For a pod that is unable to start. Waiting for room does not count.",
    )
    warn_after: PositiveDuration | None = Field(
        default=None,
        description="Set the condition `Late` if the job is unfinished so long after its creation. It stops nothing.",
    )
    keep_log_tail: StrictBool = Field(
        default_factory=lambda: True,
        description="Keep the last lines of an attempt that did not succeed in the status. Default: true.",
    )
    success_exit_codes: ExitCodes = Field(default=[0], min_length=1, description="The exit codes that mean success.")
    interrupt: Interrupt = Field(default_factory=Interrupt, description="How the script is stopped.")
    retry: Retry = Field(default_factory=Retry, description="When the script may start again. Default: never.")
    hooks: Hooks = Field(default_factory=Hooks, description="Scripts run at the start and at the end of the run.")
    run_type: Count = Field(
        default=1,
        description="Passed to hooks as `$3`; only 1 runs the start hook. 1 is process; by convention 2 is clone, "
        "4 configure, 7 redefine and 8 generate.",
    )
    suspend: StrictBool = Field(default=False, description="Stop the script and start none until this is unset.")
    cancel: StrictBool = Field(
        default=False, description="Stop for good, but keep the object and the logs. Cannot be unset."
    )
    ttl_after_finished: Duration | None = Field(
        default=None, description="Delete the job and its pods so long after it has finished. Default: keep."
    )

    @property
    def things_to_run(self) -> int:
        return sum(one is not None for one in (self.script, self.script_from, self.command))

    @model_validator(mode="after")
    def _fit(self, info: ValidationInfo) -> Self:
        if info.context != STORED and (problem := too_big(self)):
            raise ValueError(problem)
        return self


class JobSpec(JobFields):
    RULES = (
        *JobFields.RULES,
        Rule(
            "set either script or scriptFrom or command, and only one",
            f"{cel_count(*(f'has(self.{name})' for name in THINGS_TO_RUN))} == 1",
            lambda spec: spec.things_to_run == 1,
        ),
    )
