"""How the supervisor gets into a pod whose image is not ours: as an image volume, or copied by an init container."""

from dataclasses import dataclass
from enum import StrEnum

from shelljob_sidecar.protocol import layout

from ..api import names
from ..api.base import Json

VOLUME = INIT_CONTAINER = "shelljob-runtime"
MOUNT = {"name": VOLUME, "mountPath": layout.ROOT, "readOnly": True}
DELIVERY_ANNOTATION = f"{names.GROUP}/delivery"


class Delivery(StrEnum):
    AUTO = "Auto"  # an image volume, as a guess that may be taken back
    IMAGE_VOLUME = "ImageVolume"
    INIT_CONTAINER = "InitContainer"


@dataclass(frozen=True)
class Sidecar:
    """ShellJob's own images. `image` holds the supervisor and a shell, and `runtime_image` the supervisor alone."""

    image: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()
    delivery: Delivery = Delivery.INIT_CONTAINER
    runtime_image: str = ""
    operator_image: str = ""


def volume(sidecar: Sidecar) -> Json:
    if sidecar.delivery is Delivery.INIT_CONTAINER:
        return {"name": VOLUME, "emptyDir": {}}
    return {"name": VOLUME, "image": {"reference": sidecar.runtime_image, "pullPolicy": sidecar.pull_policy}}


def copier(sidecar: Sidecar) -> Json:
    return {
        "name": INIT_CONTAINER,
        "image": sidecar.image,
        "imagePullPolicy": sidecar.pull_policy,
        "command": ["cp", "-R", f"{layout.ROOT}/.", "/mnt"],
        "volumeMounts": [{"name": VOLUME, "mountPath": "/mnt"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def mounted_image(pod: Json) -> str | None:
    """An API server with the feature off drops the volume without a word, and an older one makes it an emptyDir."""
    volumes = [one for one in pod["spec"].get("volumes", []) if one["name"] == VOLUME and "image" in one]
    return str(volumes[0]["image"]["reference"]) if volumes else None


def is_to_blame(pod: Json, complaint: str) -> bool:
    """Whether this pod's image volume was a guess, and is why the kubelet or the runtime cannot start it."""
    if pod["metadata"].get("annotations", {}).get(DELIVERY_ANNOTATION) != Delivery.AUTO:
        return False
    signs = (
        mounted_image(pod),  # kubelet, pkg/kubelet/images: each error of a pull names the image
        f'volumeSpec for volume "{VOLUME}"',  # a kubelet with the feature off, in a FailedMount Event
        'failed to mkdir ""',  # containerd before 2.1, internal/cri/opts/spec_linux_opts.go
        "HostPath is empty",  # CRI-O before 1.31, server/container_create_linux.go
        "ImageVolumeMountFailed",  # a runtime that knows them, k8s.io/cri-api/pkg/errors
        layout.SUPERVISOR,  # runc and crun, when the mount is missing, empty or noexec
    )
    return any(sign and sign in complaint for sign in signs)
