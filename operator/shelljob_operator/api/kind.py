"""Describes a kind of Kubernetes object: its URL paths and, for a custom resource, what its CRD is generated from.

Commands such as `shelljob cancel` build URL paths and must start quickly, so nothing here imports pydantic at run time.
"""

from typing import TYPE_CHECKING, NamedTuple

from .values import Json

if TYPE_CHECKING:
    from .base import Model


class Resource(NamedTuple):
    """The names under which the API server serves a kind, such as `("v1", "pods", "Pod")`."""

    api_version: str
    plural: str
    kind: str

    def path(self, namespace: str | None, name: str = "") -> str:
        """Returns the URL path of one object, or of the list if there is no name. No namespace means the cluster."""
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}{'/' + name if name else ''}"

    def path_of(self, body: Json) -> str:
        """Returns the URL path of an object, from the namespace and name in its metadata."""
        return self.path(body["metadata"]["namespace"], body["metadata"]["name"])


class Kind(NamedTuple):
    """The definition of one of ShellJob's custom resources, from which its CRD is generated."""

    resource: Resource
    short_name: str  # for kubectl, as in `kubectl get sj`
    description: str
    spec: "type[Model]"
    status: "type[Model]"
    columns: dict[str, str]  # the JSONPath of each column of `kubectl get`, by heading
    wide_columns: dict[str, str]  # the further columns of `kubectl get -o wide`
