"""Logs in as a kubeconfig's user: by client certificate, token, password, OIDC or exec plugin."""

import json
import math
import os
import subprocess
import time
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ..api.values import Json, time_of
from .kubeconfig import Context, KubeconfigError

_TOKEN_REREAD_SECONDS = 60  # the kubelet rotates a token long before it expires
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


class Credentials(NamedTuple):
    """The token or client certificate that is presented to the API server, with its expiry."""

    authorization: str | None = None  # the value of the Authorization header
    certificate: str | None = None  # PEM, as is the key
    key: str | None = None
    expiry: float = math.inf  # the Unix time at which to log in again


def read_pem(entry: Json, key: str) -> str | None:
    """Returns a certificate or key from a kubeconfig entry: from its field `KEY-data`, or the file that `KEY` names."""
    if data := entry.get(f"{key}-data"):
        return b64decode(data).decode("ascii", "ignore")
    return Path(entry[key]).read_text("ascii", "ignore") if entry.get(key) else None


def impersonation_headers(user: Json) -> list[tuple[str, str]]:
    """Returns the `Impersonate-*` HTTP headers for a kubeconfig user's `as`, `as-groups` and related fields."""
    values_by_header = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups") or []}
    values_by_header |= {
        f"Extra-{quote(name, safe='')}": values for name, values in (user.get("as-user-extra") or {}).items()
    }
    return [
        (f"Impersonate-{name}", str(value)) for name, values in values_by_header.items() for value in values if value
    ]


def log_in(context: Context) -> Credentials:
    """Returns fresh credentials for the context's user.

    This call can block for a long time, as an exec plugin may wait for a person to sign in.
    """
    user = context.user
    if not context.cluster["server"].startswith("https:"):
        return Credentials()  # like kubectl, we send no secret in the clear
    credentials = Credentials(None, read_pem(user, "client-certificate"), read_pem(user, "client-key"))
    if user.get("tokenFile"):
        token = Path(user["tokenFile"]).read_text().strip()
        return credentials._replace(authorization=f"Bearer {token}", expiry=time.time() + _TOKEN_REREAD_SECONDS)
    if user.get("token"):
        return credentials._replace(authorization=f"Bearer {user['token']}")
    if user.get("username"):
        pair = f"{user['username']}:{user.get('password', '')}"
        return credentials._replace(authorization=f"Basic {b64encode(pair.encode()).decode()}")
    if user.get("auth-provider"):
        return credentials._replace(
            authorization=_log_in_with_oidc(context), expiry=time.time() + _TOKEN_REREAD_SECONDS
        )
    if user.get("exec") and not credentials.certificate:
        return _run_exec_plugin(user["exec"], context.cluster)
    return credentials


def _log_in_with_oidc(context: Context) -> str:
    """Returns the Authorization header for a user with an OIDC `auth-provider`, through the `kubernetes` package."""
    if (name := context.user["auth-provider"].get("name")) != "oidc":
        raise KubeconfigError(f"the kubeconfig's auth-provider {name} is gone from Kubernetes: use its exec plugin")
    from kubernetes import client, config  # imported here, as it is slow to import and only OIDC needs it

    settings = client.Configuration()
    try:
        config.load_kube_config(os.pathsep.join(context.files), context.name, settings)
    except Exception as error:  # the package lets through whatever its own libraries raise
        raise KubeconfigError(f"the kubeconfig's OIDC login failed: {error}") from error
    if not (header := settings.get_api_key_with_prefix("BearerToken")):
        raise KubeconfigError("the kubeconfig's OIDC login gave no token")
    return str(header)


def _run_exec_plugin(plugin: Json, cluster: Json) -> Credentials:
    """Runs a kubeconfig's exec credential plugin, and returns the credentials that the plugin prints.

    The plugin inherits our standard error, since that is where it tells people how to sign in.
    """

    def plugin_error(why: str) -> KubeconfigError:
        return KubeconfigError(f"the kubeconfig's credential plugin failed: {plugin['command']} {why}")

    interactive = plugin.get("interactiveMode") != "Never" and os.isatty(0)
    if plugin.get("interactiveMode") == "Always" and not interactive:
        raise plugin_error("needs a terminal as standard input")
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {entry["name"]: entry["value"] for entry in plugin.get("env") or ()}
    try:
        result = subprocess.run(
            [plugin["command"], *(plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise plugin_error(
            " ".join(f"cannot be run: {error.strerror} {plugin.get('installHint') or ''}".split())
        ) from error
    if result.returncode:
        raise plugin_error(f"exited with code {result.returncode}")
    try:
        status = json.loads(result.stdout)["status"]
        token, expiry = status.get("token"), status.get("expirationTimestamp")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise plugin_error("printed no ExecCredential") from error
    if not (token or status.get("clientCertificateData")):
        raise plugin_error("gave neither a token nor a certificate")
    return Credentials(
        f"Bearer {token}" if token else None,
        status.get("clientCertificateData"),
        status.get("clientKeyData"),
        time_of(expiry) if expiry else math.inf,
    )


def _cluster_info(cluster: Json) -> Json:
    """Returns the description of the cluster that an exec plugin gets if it sets `provideClusterInfo`."""
    passed_keys = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster[key] for key in passed_keys if cluster.get(key)}
    if authority := read_pem(cluster, "certificate-authority"):
        info["certificate-authority-data"] = b64encode(authority.encode()).decode()
    extensions = {entry["name"]: entry["extension"] for entry in cluster.get("extensions") or ()}
    return info | {"config": extensions.get(_PLUGIN_EXTENSION)}
