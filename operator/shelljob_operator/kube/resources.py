"""Names the Kubernetes kinds that ShellJob reads and writes, and builds references to their objects."""

from ..api import names
from ..api.kind import Resource as Resource
from ..api.values import Json

JOBS = Resource(names.API_VERSION, "shelljobs", "ShellJob")
SCHEDULES = Resource(names.API_VERSION, "shellcronjobs", "ShellCronJob")
TASKS = Resource(names.API_VERSION, "shelltasks", "ShellTask")
ALERTS = Resource(names.API_VERSION, "shellalerts", "ShellAlert")
REQUESTS = Resource(names.API_VERSION, "shellrequests", "ShellRequest")
PODS = Resource("v1", "pods", "Pod")
CONFIG_MAPS = Resource("v1", "configmaps", "ConfigMap")
SERVICE_ACCOUNTS = Resource("v1", "serviceaccounts", "ServiceAccount")
NAMESPACES = Resource("v1", "namespaces", "Namespace")
EVENTS = Resource("v1", "events", "Event")
LEASES = Resource("coordination.k8s.io/v1", "leases", "Lease")


def object_reference(resource: Resource, body: Json) -> Json:
    """Returns the API version, kind, name and UID by which an Event or an owner reference points to an object."""
    metadata = body["metadata"]
    return {"apiVersion": resource.api_version, "kind": resource.kind, "name": metadata["name"], "uid": metadata["uid"]}


def owner_reference(resource: Resource, body: Json) -> Json:
    """Returns an entry for `ownerReferences` that names the given object as the controller.

    The entry leaves `blockOwnerDeletion` unset, or a foreground deletion of a job would delete its finishing pod too.
    """
    return {**object_reference(resource, body), "controller": True}
