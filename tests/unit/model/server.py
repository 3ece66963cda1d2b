"""An API server in memory, for one namespace, with its garbage collector. A stored body is never changed in place."""

import hashlib
import json
import re
from typing import NamedTuple

from shelljob_operator.api.values import time_of, time_text
from shelljob_operator.kube.errors import ApiError
from shelljob_operator.kube.resources import PODS
from shelljob_sidecar.protocol import packed_plan

START = 1_800_000_000.0  # on the hour
NAMESPACE = "ns"
_ONE_OF = r"([^,]+) in \((.*?)\)"  # a term of a label selector


class Change(NamedTuple):
    resource: object
    old: dict | None
    body: dict
    exists: bool


def clone(body):
    return json.loads(json.dumps(body, allow_nan=False))


def name(body):
    return body["metadata"]["name"]


def uid(body):
    return body["metadata"]["uid"]


def parcel_of(pod):
    """The pod's plan, and its scripts by name."""
    return packed_plan.unpack({one["name"]: one.get("value") for one in pod["spec"]["containers"][0]["env"]})


def annotation(body, key):
    return body["metadata"].get("annotations", {}).get(f"shelljob.dev/{key}")


def is_deleted(body):
    return "deletionTimestamp" in body["metadata"]


def merge(target, patch):
    for key, value in patch.items():
        if key.startswith("$deleteFromPrimitiveList/"):
            field = key.partition("/")[2]
            target[field] = [item for item in target.get(field, []) if item not in value]
        elif value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            target[key] = merge(target[key] if isinstance(target.get(key), dict) else {}, value)
        else:
            target[key] = value
    return target


def matches(body, selector):
    labels = body["metadata"].get("labels", {})
    for key, values in re.findall(_ONE_OF, selector or ""):
        if labels.get(key) not in values.split(","):
            return False
    for term in filter(None, re.sub(_ONE_OF, "", selector or "").split(",")):
        key, equals, value = term.lstrip("!").partition("=")
        if (key in labels and (not equals or labels[key] == value)) == term.startswith("!"):
            return False
    return True


class Server:
    def __init__(self):
        self.now = START
        self.objects = {}
        self.history = []
        self.observers = []  # each is shown every change
        self.logs = {}  # by the pod's name
        self._made = 0

    def find(self, resource, name):
        return self.objects.get((resource, name))

    def all(self, resource, selector=None):
        return [body for (kind, _), body in self.objects.items() if kind == resource and matches(body, selector)]

    def log_of(self, pod):
        self._current(PODS, pod, {})
        return self.logs.get(pod, "")

    def store(self, resource, body):
        old, metadata = self.find(resource, name(body)), dict(body["metadata"])
        for field in ("labels", "annotations", "finalizers", "ownerReferences"):
            if not metadata.get(field):
                metadata.pop(field, None)
        body = body | {"metadata": metadata}
        if body == old:  # it gets no new resourceVersion, so such a write rules out no other
            return old
        metadata["resourceVersion"] = str(len(self.history) + 1)
        exists = bool(not is_deleted(body) or "finalizers" in metadata or metadata["deletionGracePeriodSeconds"])
        self.objects[resource, name(body)] = body
        if not exists:
            del self.objects[resource, name(body)]
        self.history.append(Change(resource, old, body, exists))
        for observer in self.observers:
            observer(self.history[-1])
        return body

    def _current(self, resource, name, preconditions):
        if not (body := self.find(resource, name)):
            raise ApiError(404, "NotFound", f"{name} not found", {"name": name})
        for field in ("uid", "resourceVersion"):
            if preconditions.get(field) not in (None, body["metadata"][field]):
                raise ApiError(409, "Conflict", f"{name} has another {field}")
        return body

    def create(self, resource, body, dry_run=False):
        body = clone(body)
        self._made += 1
        metadata, new_uid = body["metadata"], hashlib.sha256(str(self._made).encode()).hexdigest()[:32]
        metadata.setdefault("name", metadata.get("generateName", "") + new_uid[:5])
        if self.find(resource, name(body)):
            raise ApiError(409, "AlreadyExists", f"{name(body)} already exists")
        created = time_text(int(self.now), "seconds")
        metadata |= {"namespace": NAMESPACE, "uid": new_uid, "generation": 1, "creationTimestamp": created}
        body.pop("status", None)
        if resource == PODS:
            body["status"] = {"phase": "Pending"}
        return body if dry_run else self.store(resource, body)

    def patch(self, resource, name, patch, dry_run=False):
        old = self._current(resource, name, patch.get("metadata", {}))
        body = merge(clone(old), {key: value for key, value in clone(patch).items() if key != "status"})
        if is_deleted(old) and set(body["metadata"].get("finalizers", [])) - set(old["metadata"].get("finalizers", [])):
            raise ApiError(422, "Invalid", "no new finalizers can be added if the object is being deleted")
        body["metadata"]["generation"] += body.get("spec") != old.get("spec")
        return body if dry_run else self.store(resource, body)

    def put_status(self, resource, target, status):
        return self.store(resource, self._current(resource, name(target), target["metadata"]) | {"status": status})

    def delete(self, resource, name, grace=None, propagation=None, **preconditions):
        if not self.find(resource, name):
            return
        body = self._current(resource, name, preconditions)
        metadata, seconds = dict(body["metadata"]), 0
        if resource == PODS and "nodeName" in body["spec"] and body["status"]["phase"] in ("Pending", "Running"):
            seconds = body["spec"].get("terminationGracePeriodSeconds", 30) if grace is None else grace
        if is_deleted(body):
            if seconds >= metadata["deletionGracePeriodSeconds"]:
                return
            asked = time_of(metadata["deletionTimestamp"]) - metadata["deletionGracePeriodSeconds"]
        else:
            asked = int(self.now)
            metadata["generation"] += 1
            if finalizer := {"Orphan": "orphan", "Foreground": "foregroundDeletion"}.get(propagation):
                metadata["finalizers"] = [*metadata.get("finalizers", []), finalizer]
        metadata |= {"deletionTimestamp": time_text(asked + seconds, "seconds"), "deletionGracePeriodSeconds": seconds}
        self.store(resource, body | {"metadata": metadata})

    def collect_garbage(self):
        """One pass of the collector. None of our owner references blocks a deletion."""
        owners = {uid(body): body["metadata"].get("finalizers", []) for body in self.objects.values()}
        for (resource, key), body in list(self.objects.items()):
            if not (references := body["metadata"].get("ownerReferences")):
                continue
            kept = [one for one in references if "orphan" not in owners.get(one["uid"], ())]
            if kept != references:
                self.patch(resource, key, {"metadata": {"ownerReferences": kept}})
            elif all("foregroundDeletion" in owners.get(one["uid"], ["foregroundDeletion"]) for one in references):
                self.delete(resource, key)
        for (resource, key), body in list(self.objects.items()):
            if is_deleted(body):
                done = {"$deleteFromPrimitiveList/finalizers": ["orphan", "foregroundDeletion"]}
                if {"orphan", "foregroundDeletion"} & set(body["metadata"].get("finalizers", [])):
                    self.patch(resource, key, {"metadata": done})
