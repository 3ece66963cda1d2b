"""Brings the supervisor into a pod that runs a user's image: as an image volume, or copied by an init container.

The runtime, in these names, is the supervisor together with its own Python interpreter.
"""

from dataclasses import dataclass
from enum import StrEnum

from shelljob_sidecar.protocol import layout

from ..api import names
from ..api.values import Json

VOLUME = INIT_CONTAINER = "shelljob-runtime"
MOUNT = {"name": VOLUME, "mountPath": layout.ROOT, "readOnly": True}
METHOD_ANNOTATION = f"{names.GROUP}/delivery"  # on a pod: the method with which the pod was built


class RuntimeMethod(StrEnum):
    """The method by which the supervisor's files get into a pod that runs a user's image."""

    AUTO = "Auto"  # tries an image volume, and falls back to the init container where that fails
    IMAGE_VOLUME = "ImageVolume"
    INIT_CONTAINER = "InitContainer"


@dataclass(frozen=True)
class ImageSettings:
    """The operator's settings for ShellJob's own container images: their names, and how pods pull and use them."""

    image: str  # the default image of jobs, with the supervisor and a shell
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()
    runtime_method: RuntimeMethod = RuntimeMethod.INIT_CONTAINER
    runtime_image: str = ""  # the supervisor alone, to be mounted as an image volume
    operator_image: str = ""  # the image of the jobs that send alerts' messages


def build_volume(images: ImageSettings) -> Json:
    """Returns the volume for the supervisor's files: an image volume, or an emptyDir for the init container to fill."""
    if images.runtime_method is RuntimeMethod.INIT_CONTAINER:
        return {"name": VOLUME, "emptyDir": {}}
    return {"name": VOLUME, "image": {"reference": images.runtime_image, "pullPolicy": images.pull_policy}}


def build_copy_container(images: ImageSettings) -> Json:
    """Returns the init container that copies the supervisor's files from our image into the pod's volume."""
    return {
        "name": INIT_CONTAINER,
        "image": images.image,
        "imagePullPolicy": images.pull_policy,
        "command": ["cp", "-R", f"{layout.ROOT}/.", "/mnt"],
        "volumeMounts": [{"name": VOLUME, "mountPath": "/mnt"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def mounted_image(pod: Json) -> str | None:
    """Returns the image from which the pod mounts the supervisor, or None if the pod has no such image volume.

    An API server with image volumes turned off silently drops the volume, and an older server makes it an emptyDir.
    """
    volumes = [volume for volume in pod["spec"].get("volumes", []) if volume["name"] == VOLUME and "image" in volume]
    return str(volumes[0]["image"]["reference"]) if volumes else None


def is_caused_by_image_volume(pod: Json, error_message: str) -> bool:
    """Returns whether an error from starting the pod is caused by an image volume that the operator chose to try.

    Only a pod that was built with the method `Auto` counts, as no other method has a fallback.
    """
    if pod["metadata"].get("annotations", {}).get(METHOD_ANNOTATION) != RuntimeMethod.AUTO:
        return False
    known_phrases = (
        mounted_image(pod),  # kubelet, pkg/kubelet/images: each error of a pull names the image
        f'volumeSpec for volume "{VOLUME}"',  # a kubelet with the feature off, in a FailedMount Event
        'failed to mkdir ""',  # containerd before 2.1, internal/cri/opts/spec_linux_opts.go
        "HostPath is empty",  # CRI-O before 1.31, server/container_create_linux.go
        "ImageVolumeMountFailed",  # a runtime that supports image volumes, k8s.io/cri-api/pkg/errors
        "failed to mount image volume",  # containerd 2.1, internal/cri/server/container_create.go
        "/image-volumes/",  # runc, which cannot ID-map containerd's folder for a pod with `hostUsers: false`
        layout.SUPERVISOR,  # runc and crun, when the mount is missing, empty or noexec
    )
    return any(phrase and phrase in error_message for phrase in known_phrases)
