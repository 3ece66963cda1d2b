"""A Job's pod template as the fields of a ShellJob."""

from pathlib import PurePosixPath
from typing import get_args

from pydantic import ValidationError

from shelljob_sidecar.protocol import layout

from ...api import names
from ...api.base import Json, explain
from ...api.job_spec import Signal
from . import references
from .context import Conversion, Refusal, present
from .originals import Container, Named, PodSpec, PodTemplate
from .programs import script_that_runs, traps_the_stop

_CARRIED = ("imagePullPolicy", "env", "envFrom", "resources", "volumeMounts", "workingDir", "securityContext")
_MOVED = ("restartPolicy", "activeDeadlineSeconds", "terminationGracePeriodSeconds")
# What the API server fills in, and `kubectl get` then shows.
_DEFAULTS = {"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler"}


def as_written(part: Container | Named | PodSpec) -> Json:
    return part.model_dump(by_alias=True, exclude_unset=True)


def main_container(pod: PodSpec, conversion: Conversion) -> Container:
    chosen = pod.containers
    if len(chosen) > 1:
        chosen = [one for one in pod.containers if one.name in conversion.choices.containers]
        if len(chosen) != 1:
            raise Refusal(
                f"it has several containers ({', '.join(one.name for one in pod.containers)}), and a ShellJob's result "
                "is that of one. Name the one that does the work with --container, and the others end when it "
                "does. Make any that must finish an init container"
            )
        conversion.note(
            f"the result is now that of {chosen[0].name} alone; the other containers are never restarted, and are "
            "ended when it ends"
        )
    try:
        return Container.model_validate(as_written(chosen[0]))
    except ValidationError as error:
        raise Refusal(f"container {chosen[0].name}: {explain(error, '')}") from error


def fields(template: PodTemplate, container: Container, conversion: Conversion) -> Json:
    _check(template.spec, container)
    _note_what_is_dropped(container, conversion)
    written = as_written(container)
    spec = present(
        **{name: written.get(name) for name in _CARRIED},
        interrupt=_interrupt(container, conversion),
        pod=present(metadata=_metadata(template, container), spec=_rest(template.spec, container, conversion)),
    )
    renamed: Json = references.in_fields(spec, container.name)
    return renamed


def _check(pod: PodSpec, container: Container) -> None:
    if "windows" in (pod.os.get("name"), pod.node_selector.get("kubernetes.io/os")):
        raise Refusal("it runs on Windows, and ShellJob only on Linux. Keep it as it is")
    if container.volume_devices:
        raise Refusal("a ShellJob has no volumeDevices. Mount the claim as a file system, or keep it as it is")
    if container.restart_policy or container.restart_policy_rules:
        raise Refusal(f"container {container.name} has its own restartPolicy. Remove it, and use backoffLimit")
    if container.lifecycle.post_start:
        raise Refusal("a ShellJob has no postStart hook. Move its work to the start of the command")
    if any(port.get("hostPort") for port in container.ports):
        raise Refusal("a ShellJob has no hostPort. Use hostNetwork or a Service, or keep it as it is")
    for mount in container.volume_mounts:
        if PurePosixPath(mount.mount_path).is_relative_to(layout.ROOT):
            raise Refusal(f"{layout.ROOT} is where the supervisor lies. Mount the volume {mount.name} elsewhere")
    others = [one.name for one in (*pod.containers, *pod.init_containers) if one.name != container.name]
    if names.CONTAINER in others:
        raise Refusal(f"the script's container is always named {names.CONTAINER}. Rename the other one of that name")
    for name in (*others, *(volume.name for volume in pod.volumes)):
        if name.startswith("shelljob-"):
            raise Refusal(f"names that start with shelljob- are the supervisor's. Rename {name}")


def _note_what_is_dropped(container: Container, conversion: Conversion) -> None:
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


def _interrupt(container: Container, conversion: Conversion) -> Json:
    lifecycle, target = container.lifecycle, None
    if traps_the_stop(container, conversion):
        target = "Shell"
        conversion.note("it traps TERM, so `interrupt.target: Shell` has a stop signal only the shell, as before")
    if lifecycle.stop_signal not in (None, *get_args(Signal)):
        raise Refusal(f"interrupt.signal cannot be {lifecycle.stop_signal}. Remove stopSignal, or choose another")
    handler = None
    if (action := lifecycle.pre_stop) and action.exec:
        handler = script_that_runs(action.exec.command)
        conversion.note("preStop is now interrupt.handler, which needs `sh` and runs beside the signal, not before it")
    elif action and action.sleep:
        conversion.note("the preStop sleep is dropped: the signal comes at once")
    elif action:
        raise Refusal("a ShellJob can run a preStop command, but sends no request. Make it an `exec`")
    return present(signal=lifecycle.stop_signal, target=target, handler=handler)


def _metadata(template: PodTemplate, container: Container) -> Json:
    return present(
        labels={key: value for key, value in template.metadata.labels.items() if key not in references.POD_LABELS},
        annotations=references.in_annotations(template.metadata.annotations, container.name),
    )


def _rest(pod: PodSpec, container: Container, conversion: Conversion) -> Json:
    rest = {name: value for name, value in as_written(pod).items() if name not in _MOVED}
    rest["containers"] = [one for one in rest["containers"] if one["name"] != container.name]
    older_name = rest.pop("serviceAccount", None)
    account = rest.pop("serviceAccountName", None) or older_name
    if not account and "automountServiceAccountToken" not in rest:
        account = "default"  # a ShellJob that names no account gets no token
        conversion.note("advice: `serviceAccountName: default` keeps the API token; remove it if the job needs none")
    kept = {name: value for name, value in rest.items() if value != _DEFAULTS.get(name) and value not in ({}, [])}
    return present(serviceAccountName=account) | kept
