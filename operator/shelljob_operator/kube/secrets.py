"""Says which of the things that a container can see are secret. The operator reads none of them."""

import re

from shelljob_sidecar.protocol import layout

from ..api.base import Json
from ..api.job_spec import JobSpec

_ANY_NAME = ""
# The API's token, and those that cloud providers add to a pod after it has left our hands.
_TOKENS = {"/var/run/secrets": "token"}
# Any other CSI driver of an inline volume is taken to bring keys or certificates.
_FILE_STORE = re.compile(r"fuse|file|blob|smb|nfs|s3|image|lvm")


def are_seen_by(container: Json, pod_spec: Json) -> bool:
    """Whether a container can read a secret other than a service account's token."""
    mounted = {mount.get("name") for mount in container.get("volumeMounts", [])}
    return (
        any(map(_secret_key, container.get("env", [])))
        or any(source.get("secretRef") for source in container.get("envFrom", []))
        or any(_secret_files(volume) != [] for volume in pod_spec.get("volumes", []) if volume.get("name") in mounted)
    )


def second_env(spec: JobSpec) -> list[Json]:
    """Returns a copy of each secret variable for the supervisor, since a later entry may override the first."""
    return [
        {"name": _name_of_copy(index, key.get("key", ""), entry.get("name", "")), "valueFrom": entry["valueFrom"]}
        for index, entry in enumerate(spec.env or ())
        if (key := _secret_key(entry))
    ]


def second_env_from(spec: JobSpec) -> list[Json]:
    return [
        {"prefix": _name_of_copy(index, source.get("prefix", "")), "secretRef": source["secretRef"]}
        for index, source in enumerate(spec.env_from or ())
        if source.get("secretRef")
    ]


def paths(spec: JobSpec) -> dict[str, str]:
    """Returns the value for `Plan.secret_paths`."""
    volumes = {volume.get("name"): volume for volume in spec.pod.spec.get("volumes") or ()}
    found = dict(_TOKENS)
    for mount in spec.volume_mounts or ():
        root, volume = f"/{mount.get('mountPath', '').strip('/')}", volumes.get(mount.get("name"), {})
        files = _secret_files(volume)
        inside = [*(files or ()), *_token_files(volume)]
        if files is None or (inside and (mount.get("subPath") or mount.get("subPathExpr"))):
            found[root] = _ANY_NAME
        else:
            found |= {f"{root}/{path}": _ANY_NAME for path in inside}
    return found


def _name_of_copy(index: int, *names: str) -> str:
    """The names tell the supervisor whether the value is a credential."""
    plain = (re.sub(r"[^\w.-]", "_", name, flags=re.ASCII) for name in names)
    return layout.SECRET_NAME_SEPARATOR.join([f"{layout.SECRET_PREFIX}{index}", *plain])


def _secret_key(variable: Json) -> Json | None:
    source: dict[str, Json] = variable.get("valueFrom") or {}
    return source.get("secretKeyRef") or source.get("fileKeyRef")


def _projected(volume: Json) -> list[Json]:
    return (volume.get("projected") or {}).get("sources") or []


def _secret_files(volume: Json) -> list[str] | None:
    """Returns the paths of the secret files in a volume, or None if any file there may be one."""
    if volume.get("secret") or (volume.get("csi") and not _FILE_STORE.search(volume["csi"].get("driver", ""))):
        return None
    files = []
    for source in _projected(volume):
        if source.get("podCertificate") or (source.get("secret") and not source["secret"].get("items")):
            return None
        files += [item.get("path", "") for item in (source.get("secret") or {}).get("items", ())]
    return files


def _token_files(volume: Json) -> list[str]:
    return [token.get("path", "") for source in _projected(volume) if (token := source.get("serviceAccountToken"))]
