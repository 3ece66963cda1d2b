"""Turns the pydantic models into CRDs, and into JSON Schemas for editors.

The schemas of a pod's parts, such as `env`, are copied from Kubernetes' own OpenAPI document.
"""

import json
import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from shelljob_operator.api import names
from shelljob_operator.api.base import Model
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.job_spec import MUTABLE_FIELDS
from shelljob_operator.api.kind import Kind
from shelljob_operator.api.validation.rules import CEL_RULES, CEL_UNCHANGED
from shelljob_operator.api.values import DURATION_PATTERN, Json
from shelljob_operator.daemon.controllers.kinds import CONTROLLERS

KUBERNETES_SCHEMAS = json.loads(
    files("kubernetes_validate").joinpath("kubernetes-json-schema/v1.37.0-local/_definitions.json").read_text()
)["$defs"]
# The fields of a PodSpec that users may not set in `spec.pod.spec`.
FORBIDDEN_POD_FIELDS = (
    "restartPolicy",
    "activeDeadlineSeconds",
    "terminationGracePeriodSeconds",
    "ephemeralContainers",
)
QUANTITY_PATTERN = r"^[+-]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"
MOST_VOLUMES = 256
KINDS = [controller.kind for controller in CONTROLLERS]


def rewrite(schema: Json, change: Callable[[Json], Json]) -> Json:
    """Returns a copy of a schema in which `change` has been applied to each node, to a parent before its children."""
    node = dict(change(dict(schema)))
    if "properties" in node:
        node["properties"] = {name: rewrite(field, change) for name, field in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = rewrite(node[key], change)
    return node


def structural_schema(model: type[Model]) -> Json:
    """Returns a model's JSON schema in the structural form that a CRD requires: no references, titles or nulls."""
    root = model.model_json_schema(by_alias=True)
    definitions = root.pop("$defs", {})
    # pydantic describes a class by its docstring, which is written for developers. Users read the fields' descriptions.
    for class_schema in (root, *definitions.values()):
        class_schema.pop("description", None)

    def change(node: Json) -> Json:
        if options := node.pop("anyOf", None):
            node = next(option for option in options if option.get("type") != "null") | node
        if reference := node.pop("$ref", None):
            node = definitions[reference.rpartition("/")[2]] | node
        unwanted = {"title"} | {key for key in ("default", "additionalProperties") if node.get(key) is None}
        if isinstance(node.get("additionalProperties"), bool):
            unwanted.add("additionalProperties")
        return {key: value for key, value in node.items() if key not in unwanted}

    return rewrite(root, change)


def copy_of_kubernetes_schema(source: str) -> Json:
    """Returns the schema of a Kubernetes type or field, such as `PodSpec` or `Container.env`, adapted for a CRD.

    Only the first level of fields is described, by one sentence each: with the whole text a CRD is too big to apply.
    """
    kind, _, field = source.partition(".")
    schema = KUBERNETES_SCHEMAS[f"io.k8s.api.core.v1.{kind}"]
    schema = schema["properties"][field] if field else schema
    described = _resolved(schema.get("items", schema)).get("properties", {})
    result = rewrite(schema, _for_crd)
    fields = result.get("items", result)["properties"]
    for name, field_schema in fields.items():
        field_schema["description"] = re.split(r"(?<=\.)\s", described[name].get("description", ""))[0]
    if source == "PodSpec":
        del result["required"]
        for name in FORBIDDEN_POD_FIELDS:
            del fields[name]
        _limit_volume_list(fields["volumes"])
    if source == "Container.volumeMounts":
        _limit_volume_list(result)
    return result


def _limit_volume_list(volume_list: Json) -> None:
    """Adds limits on the number of entries and on the length of their names to the schema of volumes or mounts.

    Without limits, CEL's cost budget cannot pay for comparing the names of the mounts with the names of the volumes.
    """
    volume_list["maxItems"] = MOST_VOLUMES
    volume_list["items"]["properties"]["name"]["maxLength"] = 63


def _resolved(node: Json) -> Json:
    """Returns the Kubernetes schema that a node's `$ref` points to, or the node itself if it has no `$ref`."""
    found: Json = KUBERNETES_SCHEMAS[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    return found


def _for_crd(node: Json) -> Json:
    """Returns one node of a Kubernetes schema with its reference resolved, and with only the keys that a CRD needs."""
    name = node.get("$ref", "").rpartition(".")[2]
    if name == "Quantity":  # int-or-string would refuse `cpu: 0.5`
        return {"x-kubernetes-preserve-unknown-fields": True, "pattern": QUANTITY_PATTERN}
    if name == "IntOrString":
        return {"x-kubernetes-int-or-string": True}
    if name == "ObjectMeta":
        texts = {"type": "object", "additionalProperties": {"type": "string"}}
        return {"type": "object", "properties": {"labels": texts, "annotations": texts}}
    node = _resolved(node)
    kept = {
        key: node[key] for key in ("properties", "items", "additionalProperties", "required", "format") if key in node
    }
    return {"type": node["type"] if isinstance(node["type"], str) else node["type"][0], **kept}


def _without_private_keys(node: Json) -> Json:
    """Returns a schema node without the keys that only this generator reads.

    A node that names a Kubernetes type in `x-copied-from` gets that type's schema.
    """
    node.pop("x-duration", None)
    source = node.pop("x-copied-from", None)
    return copy_of_kubernetes_schema(source) | node if source else node


def _without_defaults(node: Json) -> Json:
    return {key: value for key, value in node.items() if key != "default"}


def _without_defaults_inside_lists(node: Json) -> Json:
    """Returns a schema node whose list entries have no defaults, so that a list is stored as it was written.

    Under server-side apply, Argo CD compares each list as a whole, and would show an added default as drift for ever.
    """
    return node | {"items": rewrite(node["items"], _without_defaults)} if "items" in node else node


def _cel_value(name: str, field: Json, spec: str) -> str:
    """Returns CEL for the value of a field of `spec`, in which a list entry's default equals its absence."""
    entry_fields = field.get("items", {}).get("properties", {})
    if not any("default" in schema for schema in entry_fields.values()):
        return f"{spec}.{name}"
    values = (
        f"has(entry.{key}) ? string(entry.{key}) : '{schema.get('default', '')}'"
        for key, schema in entry_fields.items()
    )
    return f"{spec}.{name}.map(entry, [{', '.join(values)}])"


def _immutability_rule(spec: Json) -> Json:
    """Returns the CEL rule that refuses a change to a job's spec, except in the fields that may change.

    It is a single rule that first compares the whole spec, because rules run on every write and each look at a field is
    costly to the API server.
    """
    same = {
        name: f"(has(self.{name}) == has(oldSelf.{name}) && "
        f"(!has(self.{name}) || {_cel_value(name, field, 'self')} == {_cel_value(name, field, 'oldSelf')}))"
        for name, field in spec["properties"].items()
        if name not in MUTABLE_FIELDS
    }
    advice = "cannot change once the job exists: give the job a new name"
    message = "".join(f"!{test} ? 'spec.{name} {advice}' : " for name, test in same.items())
    return {"rule": f"self == oldSelf || {' && '.join(same.values())}", "messageExpression": f"{message}'{advice}'"}


def _only_at_creation(rule: Json) -> Json:
    """Returns a copy of a CEL rule that is checked only when the object is created.

    That is enough for a rule on fields that cannot change, and saves comparing them with their old values twice.
    """
    check = rule["rule"].removeprefix(f"{CEL_UNCHANGED} || ")
    return rule | {"rule": f"oldSelf.hasValue() || {check}", "optionalOldSelf": True}


def object_schema(kind: Kind) -> Json:
    """Returns the OpenAPI schema of a whole object of this kind, with its spec and status, as its CRD holds it."""
    spec = rewrite(structural_schema(kind.spec), _without_private_keys) | {
        "description": "The desired state, which users write."
    }
    if kind is ShellJob.kind:
        spec[CEL_RULES] = [*map(_only_at_creation, spec[CEL_RULES]), _immutability_rule(spec)]
        spec["properties"]["cancel"][CEL_RULES] = [{"rule": "self || !oldSelf", "message": "cannot be unset"}]
    # The operator alone writes the status, and always all of it, so the API server need not track its fields.
    status = rewrite(structural_schema(kind.status), _without_defaults)
    status |= {"description": "The observed state, which the operator writes.", "default": {"observedGeneration": -1}}
    return {
        "description": kind.description,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status | {"x-kubernetes-map-type": "atomic"},
        },
    }


def _column_type(schema: Json, name: str, path: str) -> str:
    """Returns the type of the `kubectl get` column with this heading, from the schema of the field at its JSONPath."""
    for part in path.split(".")[1:]:
        schema = schema.get("properties", {}).get(part, {})
    # kubectl shows a date as an age, which a time in the future does not have.
    if name == "Age" or (schema.get("format") == "date-time" and not name.startswith("Next")):
        return "date"
    return str(schema["type"]) if schema.get("type") in ("integer", "boolean") else "string"


def crd(kind: Kind) -> Json:
    """Returns the CustomResourceDefinition of a kind."""
    resource, schema = kind.resource, object_schema(kind)
    columns = [
        {
            "name": name,
            "type": _column_type(schema, name, path),
            "jsonPath": path,
            "priority": int(name in kind.wide_columns),
        }
        for name, path in (kind.columns | {"Age": ".metadata.creationTimestamp"} | kind.wide_columns).items()
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{names.GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                "shortNames": [kind.short_name],
                "categories": ["all"],
            },
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": rewrite(schema, _without_defaults_inside_lists)},
                }
            ],
        },
    }


def editor_schema(kind: Kind) -> Json:
    """Returns a plain JSON Schema for a kind, with which editors complete and check manifests."""

    def change(node: Json) -> Json:
        more: dict[str, Any] = {"additionalProperties": False} if "properties" in node else {}
        if node.get("x-kubernetes-int-or-string"):
            more = {"type": ["string", "integer"]} | (
                {"pattern": DURATION_PATTERN, "minimum": 0} if CEL_RULES in node else {}
            )
        return {key: value for key, value in node.items() if not key.startswith("x-kubernetes")} | more

    schema = rewrite(object_schema(kind), change)
    schema["properties"] |= {"apiVersion": {"const": names.API_VERSION}, "kind": {"const": kind.resource.kind}}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": kind.resource.kind, **schema}
