"""Chooses how to connect to the API server: its URL, the HTTP proxy, and the TLS certificates."""

import os
import ssl
import tempfile
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from ..api.values import Json
from .credentials import Credentials, read_pem
from .kubeconfig import KubeconfigError


def server_url(cluster: Json) -> str:
    """Returns the API server's URL from a kubeconfig's cluster entry, without a trailing slash."""
    server = str(cluster.get("server", ""))
    if urlsplit(server).scheme not in ("http", "https"):
        raise KubeconfigError(f"the kubeconfig cannot be used: its server {server!r} does not start with https://")
    return server.rstrip("/")


def proxy_url(cluster: Json) -> str | None:
    """Returns the URL of the proxy through which to reach the cluster, or None to connect directly.

    The kubeconfig's `proxy-url` takes precedence over the environment variables.
    """
    if not (proxy := cluster.get("proxy-url") or _proxy_from_environment(cluster["server"])):
        return None
    url = proxy if "://" in proxy else f"http://{proxy}"
    if (scheme := urlsplit(url).scheme) not in ("http", "https"):
        raise KubeconfigError(f"a {scheme} proxy is not supported: point a kubeconfig at `kubectl proxy`")
    return str(url)


def _environment_variable(name: str) -> str:
    """Returns the variable's value under its upper-case name, or else under its lower-case name."""
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _proxy_from_environment(server: str) -> str | None:
    """Returns the proxy that HTTPS_PROXY or HTTP_PROXY names, unless the server is loopback or is in NO_PROXY."""
    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    exempt = ["localhost", "127.0.0.0/8", "::1", *_environment_variable("no_proxy").split(",")]
    if any(_no_proxy_entry_matches(entry.strip(), host, port) for entry in exempt):
        return None
    return _environment_variable(f"{url.scheme}_proxy")


def _no_proxy_entry_matches(entry: str, host: str, port: int) -> bool:
    """Returns whether an entry of NO_PROXY exempts this host and port from the proxy.

    Python's own rule knows host names, but neither CIDR ranges nor a leading `*.`, which kubectl accepts.
    """
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return bool(proxy_bypass_environment(f"{host}:{port}", {"no": entry.removeprefix("*.")}))


def tls_context(cluster: Json, credentials: Credentials) -> ssl.SSLContext:
    """Returns the TLS context that trusts the cluster's CA and presents the user's client certificate, if any.

    Python's default context is not used, because from 3.13 it refuses the CA of an older cluster.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    authority = read_pem(cluster, "certificate-authority")
    if cluster.get("insecure-skip-tls-verify") is True:
        if authority:
            raise KubeconfigError(
                "the kubeconfig cannot be used: it has a certificate-authority and insecure-skip-tls-verify"
            )
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        context.load_verify_locations(cadata=authority)
    else:
        context.load_default_certs()
    if credentials.certificate:
        with tempfile.NamedTemporaryFile("w") as file:  # the ssl module loads a key only from a file
            print(credentials.certificate, credentials.key or "", sep="\n", file=file, flush=True)
            context.load_cert_chain(file.name, password="")
    return context
