"""Converts a Job's pod template into the fields of a ShellJob."""

from pathlib import PurePosixPath
from typing import get_args

from pydantic import ValidationError

from shelljob_sidecar.protocol import layout

from ...api import names
from ...api.base import validation_message
from ...api.job_spec import Signal
from ...api.values import Json
from . import references
from .conversion import CannotConvert, Conversion, without_empty
from .originals import Container, NamedEntry, PodSpec, PodTemplate
from .programs import script_that_runs, traps_sigterm

# The fields of the main container that a ShellJob's spec has under the same names.
_COPIED_CONTAINER_FIELDS = (
    "imagePullPolicy",
    "env",
    "envFrom",
    "resources",
    "volumeMounts",
    "workingDir",
    "securityContext",
)
# The fields of a pod that become a ShellJob's `retry`, `timeout` and `graceTimeout`.
_CONVERTED_POD_FIELDS = ("restartPolicy", "activeDeadlineSeconds", "terminationGracePeriodSeconds")
# The defaults that the API server fills in and `kubectl get` then shows, which the result leaves out.
_DEFAULTS = {"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler"}


def _as_written(part: Container | NamedEntry | PodSpec) -> Json:
    """Returns a model as plain JSON, with only the fields that the manifest set."""
    return part.model_dump(by_alias=True, exclude_unset=True)


def main_container(pod: PodSpec, conversion: Conversion) -> Container:
    """Returns the container that does a pod's work: its only container, or the one that --container names."""
    chosen = pod.containers
    if len(chosen) > 1:
        chosen = [container for container in pod.containers if container.name in conversion.choices.containers]
        if len(chosen) != 1:
            all_names = ", ".join(container.name for container in pod.containers)
            no_command = " or ".join(one.name for one in pod.containers if not getattr(one, "command", None))
            raise CannotConvert(
                f"it has several containers ({all_names}), and a ShellJob's result is that of one. Name the one that "
                "does the work with --container, and the others end when it does. Make any that must finish an init "
                "container" + (f". If you name {no_command}, pass --entrypoint too" if no_command else "")
            )
        conversion.note(
            f"the result is now that of {chosen[0].name} alone; the other containers are never restarted, and are "
            "ended when it ends"
        )
    conversion.container = chosen[0].name
    try:
        return Container.model_validate(_as_written(chosen[0]))
    except ValidationError as error:
        raise CannotConvert(f"container {chosen[0].name}: {validation_message(error, '')}") from error


def convert_pod_template(template: PodTemplate, container: Container, conversion: Conversion) -> Json:
    """Returns the fields of a ShellJob's spec that come from a pod template, except its image and program."""
    _refuse_unsupported(template.spec, container, conversion)
    _refuse_references_in_commands(template.spec, container, conversion)
    _note_what_is_dropped(container, conversion)
    written = _as_written(container)
    spec = without_empty(
        **{name: written.get(name) for name in _COPIED_CONTAINER_FIELDS},
        interrupt=_interrupt_settings(container, conversion),
        pod=without_empty(
            metadata=_pod_metadata(template, container), spec=_remaining_pod_spec(template.spec, container, conversion)
        ),
    )
    renamed: Json = references.rename_in_fields(spec, container.name)
    return renamed


def _refuse_unsupported(pod: PodSpec, container: Container, conversion: Conversion) -> None:
    """Records an error for each feature of the pod or its main container that a ShellJob does not support."""
    if "windows" in (pod.os.get("name"), pod.node_selector.get("kubernetes.io/os")):
        conversion.refuse("it runs on Windows, and ShellJob only on Linux. Keep it as it is, with --keep")
    if container.volume_devices:
        conversion.refuse("a ShellJob has no volumeDevices. Mount the claim as a file system, or use --keep")
    if container.restart_policy or container.restart_policy_rules:
        conversion.refuse(f"container {container.name} has its own restartPolicy. Remove it, and use backoffLimit")
    if container.lifecycle.post_start:
        conversion.refuse("a ShellJob has no postStart hook. Move its work to the start of the command")
    if any(port.get("hostPort") for port in container.ports):
        conversion.refuse("a ShellJob has no hostPort. Use hostNetwork or a Service, or use --keep")
    for mount in container.volume_mounts:
        if PurePosixPath(mount.mount_path).is_relative_to(layout.ROOT):
            conversion.refuse(f"{layout.ROOT} is where the supervisor lies. Mount the volume {mount.name} elsewhere")
    others = [other.name for other in (*pod.containers, *pod.init_containers) if other.name != container.name]
    if names.CONTAINER in others:
        conversion.refuse(
            f"the script's container is always named {names.CONTAINER}. Rename the other one of that name"
        )
    for name in (*others, *(volume.name for volume in pod.volumes)):
        if name.startswith("shelljob-"):
            conversion.refuse(f"names that start with shelljob- are the supervisor's. Rename {name}")


def _refuse_references_in_commands(pod: PodSpec, container: Container, conversion: Conversion) -> None:
    """Records an error if another container refers to the main container by name, since the conversion renames it."""
    if container.name == names.CONTAINER:
        return
    sidecars = [one for one in pod.init_containers if getattr(one, "restartPolicy", None) == "Always"]
    for other in (*pod.containers, *sidecars):
        if other.name != container.name and references.names_container(_as_written(other), container.name):
            conversion.refuse(
                f"container {other.name} refers to container {container.name}, which will be named {names.CONTAINER}, "
                f"and is ended when that one ends. If {other.name} works after {container.name}, move {container.name} "
                f"to initContainers and remove the wait. Otherwise rename {container.name} to {names.CONTAINER} in "
                f"both containers, and pass --container {names.CONTAINER}"
            )


def _note_what_is_dropped(container: Container, conversion: Conversion) -> None:
    """Adds a note for each setting of the main container that the conversion drops, such as a probe."""
    if container.liveness_probe or container.startup_probe:
        conversion.note("the liveness or startup probe is dropped; set `timeout` to end an attempt that hangs")
    if container.readiness_probe:
        conversion.note("the readiness probe is dropped: the pod is ready as soon as it runs")
    if container.ports:
        conversion.note("ports are dropped: they stay reachable by number, but not by name")
    if container.stdin or container.tty:
        conversion.note("stdin and tty are dropped: the input is empty, and there is no terminal to attach to")
    if container.termination_message_path != layout.REPORT:
        conversion.note(f"terminationMessagePath is dropped: write the message to {layout.REPORT}")
    if container.resize_policy:
        conversion.note("resizePolicy is dropped")


def _interrupt_settings(container: Container, conversion: Conversion) -> Json:
    """Returns the ShellJob's `interrupt`, from the container's stop signal, preStop handler and trap on TERM."""
    lifecycle, target = container.lifecycle, None
    if traps_sigterm(container, conversion):
        target = "Shell"
        conversion.advise("it traps TERM, so `interrupt.target: Shell` has a stop signal only the shell, as before")
    if (signal := lifecycle.stop_signal) not in (None, *get_args(Signal)):
        conversion.refuse(f"interrupt.signal cannot be {signal}. Remove stopSignal, or choose another")
        signal = None
    handler = None
    if (action := lifecycle.pre_stop) and action.exec:
        handler = script_that_runs(action.exec.command)
        conversion.note("preStop is now interrupt.handler, which needs `sh` and runs beside the signal, not before it")
    elif action and action.sleep:
        conversion.note("the preStop sleep is dropped: the signal comes at once")
    elif action:
        conversion.refuse("a ShellJob can run a preStop command, but sends no request. Make it an `exec`")
    return without_empty(signal=signal, target=target, handler=handler)


def _pod_metadata(template: PodTemplate, container: Container) -> Json:
    """Returns the labels and annotations for the ShellJob's pods, without the Job controller's labels."""
    return without_empty(
        labels={key: value for key, value in template.metadata.labels.items() if key not in references.POD_LABELS},
        annotations=references.rename_in_annotations(template.metadata.annotations, container.name),
    )


def _remaining_pod_spec(pod: PodSpec, container: Container, conversion: Conversion) -> Json:
    """Returns the ShellJob's `pod.spec`: the pod's spec without the main container, converted fields and defaults."""
    rest = {name: value for name, value in _as_written(pod).items() if name not in _CONVERTED_POD_FIELDS}
    rest["containers"] = [other for other in rest["containers"] if other["name"] != container.name]
    older_name = rest.pop("serviceAccount", None)
    account = rest.pop("serviceAccountName", None) or older_name
    if not account and "automountServiceAccountToken" not in rest:
        account = "default"  # a ShellJob that names no account gets no token
    kept = {name: value for name, value in rest.items() if value != _DEFAULTS.get(name) and value not in ({}, [])}
    return without_empty(serviceAccountName=account) | kept
