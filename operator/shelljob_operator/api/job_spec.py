"""What users write in a ShellJob: the one source of the CRD, the field reference and local validation."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, StrictInt, model_validator

from .base import Duration, Json, PositiveDuration, Written, at_most_bytes, copied, rules, written
from .names import OBJECT_NAME

SCRIPT_BYTES = 128 * 1024
HOOK_BYTES = 16 * 1024
MUTABLE = ("suspend", "cancel", "graceTimeout", "totalTimeout", "ttlAfterFinished")
_ONE_SCRIPT = "set either script or scriptFrom, not both"

Script = Annotated[str, *at_most_bytes(SCRIPT_BYTES)]
SmallScript = Annotated[str, *at_most_bytes(HOOK_BYTES)]
Count = Annotated[StrictInt, Field(ge=0, le=1_000_000)]
ExitCodes = Annotated[list[Annotated[StrictInt, Field(ge=0, le=255)]], Field(max_length=256)]
ObjectName = Annotated[str, Field(pattern=OBJECT_NAME.pattern)]
Key = Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
Signal = Literal[
    "TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"
]


class ConfigMapKey(Written):
    name: ObjectName = Field(description="The ConfigMap, in the job's namespace.")
    key: Key = Field(description="The key that holds the script.")


class ScriptSource(Written):
    config_map_key_ref: ConfigMapKey = Field(description="A key of a ConfigMap.")


class Labelling(Written):
    labels: dict[str, str] = Field(default_factory=dict, description="Labels to add.")
    annotations: dict[str, str] = Field(default_factory=dict, description="Annotations to add.")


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
    factor: float = Field(default=1, ge=1, le=100, description="The growth of the delay after each counted failure.")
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
    timeout: PositiveDuration = Field(default=written("60s"), description="For each hook, on top of `graceTimeout`.")
    start_on_manual: StrictBool = Field(default=False, description="Run the start hook for manual runs too.")


class JobSpec(Written):
    model_config = ConfigDict(json_schema_extra=rules(("has(self.script) != has(self.scriptFrom)", _ONE_SCRIPT)))

    script: Script | None = Field(
        default=None,
        description="The script, at most 128 KiB. A `#!` line is obeyed; without one it runs under "
        "`bash -eo pipefail`, or `sh -e` where there is no bash.",
    )
    script_from: ScriptSource | None = Field(
        default=None, description="Take the script from a ConfigMap, read once when the run begins."
    )
    args: list[str] = Field(default_factory=list, description="The script's arguments, passed as they are written.")
    image: str | None = Field(
        default=None, description="Any Linux image with a shell. Default: the sidecar image (Debian, bash, non-root)."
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
    grace_timeout: Duration = Field(
        default=written("30s"),
        description="From the signal to SIGKILL; 0 kills at once. Lowering it shortens a stop that is under way; "
        "raising it applies from the next attempt.",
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

    @model_validator(mode="after")
    def _one_script(self) -> Self:
        if (self.script is None) == (self.script_from is None):
            raise ValueError(_ONE_SCRIPT)
        return self
