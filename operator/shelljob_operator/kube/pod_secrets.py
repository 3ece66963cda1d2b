"""Finds the variables and files of a container that hold secrets, so that the supervisor can mask their values.

Only the pod's spec is examined. The operator never reads a Secret.
"""

import re

from shelljob_sidecar.protocol import layout

from ..api.job_spec import JobSpec
from ..api.values import Json

_ANY_NAME = ""  # as a value of `Plan.secret_paths`: every file under the path is secret
# The service account's token, and the tokens that cloud providers' webhooks add to a pod after we have built it.
_TOKEN_PATHS = {"/var/run/secrets": "token"}
# CSI drivers that mount ordinary files, such as `nfs.csi.k8s.io`. An inline volume of any other driver is taken to hold
# keys or certificates.
_FILE_STORE_DRIVER = re.compile(r"fuse|file|blob|smb|nfs|s3|image|lvm")


def can_read_secret(container: Json, pod_spec: Json) -> bool:
    """Returns whether a container can read a secret, other than a service account's token, from `env` or a volume."""
    mounted = {mount.get("name") for mount in container.get("volumeMounts", [])}
    return (
        any(map(_secret_key_ref, container.get("env", [])))
        or any(source.get("secretRef") for source in container.get("envFrom", []))
        or any(_secret_files(volume) != [] for volume in pod_spec.get("volumes", []) if volume.get("name") in mounted)
    )


def env_copies(spec: JobSpec) -> list[Json]:
    """Returns extra `env` entries that give the supervisor its own copy of each variable that comes from a Secret.

    The supervisor needs the copy to mask the value, since a later entry of `env` may override the original.
    """
    return [
        {"name": _name_of_copy(index, key.get("key", ""), entry.get("name", "")), "valueFrom": entry["valueFrom"]}
        for index, entry in enumerate(spec.env or ())
        if (key := _secret_key_ref(entry))
    ]


def env_from_copies(spec: JobSpec) -> list[Json]:
    """Returns extra `envFrom` entries that give the supervisor its own copy of each Secret in the job's `envFrom`."""
    return [
        {"prefix": _name_of_copy(index, source.get("prefix", "")), "secretRef": source["secretRef"]}
        for index, source in enumerate(spec.env_from or ())
        if source.get("secretRef")
    ]


def secret_paths(spec: JobSpec) -> dict[str, str]:
    """Returns the mounted files and folders whose contents the supervisor must mask, for `Plan.secret_paths`.

    Each path maps to a text that the name of a secret file under that path contains.
    """
    volumes = {volume.get("name"): volume for volume in spec.pod.spec.get("volumes") or ()}
    patterns = dict(_TOKEN_PATHS)
    for mount in spec.volume_mounts or ():
        root, volume = f"/{mount.get('mountPath', '').strip('/')}", volumes.get(mount.get("name"), {})
        files = _secret_files(volume)
        known_files = [*(files or ()), *_token_files(volume)]
        has_sub_path = mount.get("subPath") or mount.get("subPathExpr")
        if files is None or (known_files and has_sub_path):
            patterns[root] = _ANY_NAME
        else:
            patterns |= {f"{root}/{path}": _ANY_NAME for path in known_files}
    return patterns


def _name_of_copy(index: int, *names: str) -> str:
    """Returns the variable name, or the `envFrom` prefix, under which the supervisor gets its copy of a secret.

    The result includes the original `names`, from which the supervisor judges whether the value is a credential.
    """
    safe_names = (re.sub(r"[^\w.-]", "_", name, flags=re.ASCII) for name in names)
    return layout.SECRET_NAME_SEPARATOR.join([f"{layout.SECRET_PREFIX}{index}", *safe_names])


def _secret_key_ref(variable: Json) -> Json | None:
    """Returns the `secretKeyRef` or `fileKeyRef` of an entry of `env`, or None if the entry has neither."""
    source: dict[str, Json] = variable.get("valueFrom") or {}
    return source.get("secretKeyRef") or source.get("fileKeyRef")


def _projected_sources(volume: Json) -> list[Json]:
    return (volume.get("projected") or {}).get("sources") or []


def _secret_files(volume: Json) -> list[str] | None:
    """Returns the paths of the secret files in a volume, or None if any file in the volume may be secret."""
    if volume.get("secret") or (volume.get("csi") and not _FILE_STORE_DRIVER.search(volume["csi"].get("driver", ""))):
        return None
    files = []
    for source in _projected_sources(volume):
        if source.get("podCertificate") or (source.get("secret") and not source["secret"].get("items")):
            return None
        files += [item.get("path", "") for item in (source.get("secret") or {}).get("items", ())]
    return files


def _token_files(volume: Json) -> list[str]:
    """Returns the paths of the service account tokens in a projected volume."""
    return [
        token.get("path", "") for source in _projected_sources(volume) if (token := source.get("serviceAccountToken"))
    ]
