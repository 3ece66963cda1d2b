"""Reads the kubeconfig by kubectl's rules, to find the cluster, the user and the namespace.

The `kubernetes` package has other rules: the last file's context wins, and impersonation (`as`) is dropped. A
command would then act on the wrong cluster or as the wrong user.
"""

import os
from pathlib import Path
from typing import NamedTuple

from ..api.values import Json

_SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class KubeconfigError(Exception):
    """The error for a kubeconfig that is missing or unusable, or whose login fails. The message is for the user."""


class Context(NamedTuple):
    """A kubeconfig context, with its cluster and user looked up.

    `cluster` and `user` have the fields of a kubeconfig's entries, with file paths made absolute. `name` and `files`
    say where the context came from, and are empty for a pod's service account.
    """

    cluster: Json
    user: Json
    namespace: str
    name: str = ""
    files: tuple[str, ...] = ()


def find_context(kubeconfig: str | None, name: str | None) -> Context:
    """Returns the named context, or the current context if no name is given.

    The context comes from the file `kubeconfig`, or else from $KUBECONFIG or ~/.kube/config. If neither of those two
    selects a context and this process runs in a pod, the pod's service account is used.
    """
    search_path = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    files = (kubeconfig,) if kubeconfig else tuple(filter(os.path.exists, search_path.split(os.pathsep)))
    entries: dict[tuple[str, str], Json] = {}
    for file in files:
        current_context, file_entries = _read_file(file)
        name = name or current_context
        entries = file_entries | entries  # the first file that defines an entry wins
    if not name:
        if _is_in_pod() and not kubeconfig:
            return _in_cluster_context()
        raise KubeconfigError(
            "the kubeconfig has no current-context" if files else f"there is no kubeconfig at {search_path}"
        )

    def entry(kind: str, wanted: str) -> Json:
        if (kind, wanted) not in entries:
            raise KubeconfigError(f"the kubeconfig cannot be used: it has no {kind} {wanted!r}")
        return entries[kind, wanted]

    context = entry("context", name)
    user = entry("user", str(context["user"])) if context.get("user") else {}
    namespace = str(context.get("namespace") or _default_namespace())
    return Context(entry("cluster", str(context.get("cluster"))), user, namespace, name, files)


def _read_file(file: str) -> tuple[str | None, dict[tuple[str, str], Json]]:
    """Returns a kubeconfig file's current context, and its clusters, users and contexts keyed by kind and name."""
    import yaml  # imported here, as the operator's pod has no kubeconfig to parse

    try:
        config = yaml.load(Path(file).read_bytes(), yaml.CSafeLoader) or {}
        entries = {
            (kind, str(entry["name"])): _with_absolute_paths(entry.get(kind) or {}, Path(file).absolute().parent)
            for kind in ("cluster", "user", "context")
            for entry in config.get(f"{kind}s") or ()
        }
        return str(config.get("current-context") or ""), entries
    except OSError as error:
        raise KubeconfigError(f"the kubeconfig {file} cannot be read: {error.strerror}") from error
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise KubeconfigError(f"{file} is not a kubeconfig: {' '.join(str(error).split())}") from error


def _with_absolute_paths(entry: Json, folder: Path) -> Json:
    """Returns a kubeconfig entry with its relative file paths resolved against `folder`, where the kubeconfig is."""
    entry = entry | {key: str(folder / entry[key]) for key in _PATH_FIELDS if entry.get(key)}
    if (plugin := entry.get("exec")) and "/" in plugin["command"]:  # a bare name is looked for on the PATH
        entry["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return entry


def _is_in_pod() -> bool:
    """Returns whether this process runs in a pod that has a service account token."""
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and os.path.exists(_SERVICE_ACCOUNT_FOLDER / "token")


def _default_namespace() -> str:
    """Returns the namespace to use when the context names none: the pod's own in a pod, and otherwise `default`."""
    if not _is_in_pod():
        return "default"
    return os.environ.get("POD_NAMESPACE") or (_SERVICE_ACCOUNT_FOLDER / "namespace").read_text().strip()


def _in_cluster_context() -> Context:
    """Returns a context that reaches the API server from inside a pod, as the pod's service account."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(_SERVICE_ACCOUNT_FOLDER / "ca.crt")}
    return Context(cluster, {"tokenFile": str(_SERVICE_ACCOUNT_FOLDER / "token")}, _default_namespace())
