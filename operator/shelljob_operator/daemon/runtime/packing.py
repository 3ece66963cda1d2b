"""Shrinks each object before it is cached, so that no author's large object can exhaust the operator's memory.

As Python objects, a list of `{}` takes 25 times its size in JSON, and a text with one emoji 4 times. So a large
field is kept as bytes, and is unpacked each time that it is read.
"""

import marshal
from collections.abc import Iterator, Mapping
from typing import Any

from ...api import names
from ...api.validation import field_size
from ...api.values import Json

# A field is packed from this size up. A spec is read once in a reconcile, but metadata and status by every listener.
_LARGE_BYTES = {"spec": 4 * 1024, "metadata": 32 * 1024, "status": 32 * 1024}


class PackedFields(Mapping[str, Any]):
    """A read-only mapping for an object's spec, status or metadata, which keeps its large values as bytes."""

    def __init__(self, fields: Json, large_bytes: int) -> None:
        self._fields = {name: _pack_if_large(value, large_bytes) for name, value in fields.items()}

    def __getitem__(self, name: str) -> Any:
        value = self._fields[name]
        return marshal.loads(value) if isinstance(value, bytes) else value

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def pack(body: Json) -> Json:
    """Shrinks an object's body for the cache, and returns that body.

    Unused metadata is dropped, large fields become bytes, and a spec field past the size limit becomes a
    placeholder. The body is changed in place, so that other references to it, such as kopf's, do not keep the large
    form alive.
    """
    if isinstance(body["metadata"], dict):  # otherwise the metadata is packed already
        _drop_unused_metadata(body)
    for part, large_bytes in _LARGE_BYTES.items():
        fields = body.get(part)
        if isinstance(fields, dict) and len(marshal.dumps(fields)) >= large_bytes:
            if part == "spec":
                fields = {
                    name: field_size.TooBig() if field_size.is_too_big(value) else value
                    for name, value in fields.items()
                }
            body[part] = PackedFields(fields, large_bytes)
    return body


def _drop_unused_metadata(body: Json) -> None:
    """Removes `managedFields` and other tools' annotations from the body, where the operator does not read them.

    A failed pod keeps its `managedFields`, which show when it failed. Every pod keeps its annotations, which count
    towards its size on its node.
    """
    metadata, is_pod = body["metadata"], "containers" in body.get("spec", {})
    if not (is_pod and body.get("status", {}).get("phase") == "Failed"):
        metadata.pop("managedFields", None)
    if not is_pod and (annotations := metadata.get("annotations")):
        metadata["annotations"] = {name: value for name, value in annotations.items() if name.startswith(names.GROUP)}


def _pack_if_large(value: Any, large_bytes: int) -> object:
    """Returns the value as marshalled bytes if those reach `large_bytes`, and otherwise the value itself."""
    if isinstance(value, field_size.TooBig):
        return value
    data = marshal.dumps(value)
    return data if len(data) >= large_bytes else value
