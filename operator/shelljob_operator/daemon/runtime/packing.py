"""Makes an object small enough to keep, whatever its author has put in it.

As Python objects, a list of `{}` takes 25 times its size in JSON, and a text with one emoji 4 times. So a large field
is kept as bytes, and is unpacked each time that it is read.
"""

import marshal
from collections.abc import Iterator, Mapping
from typing import Any

from ...api import field_size, names
from ...api.base import Json

# From this size a field is packed. A spec's are read once in a turn, and the others by every listener.
_LARGE_BYTES = {"spec": 4 * 1024, "metadata": 32 * 1024, "status": 32 * 1024}


class Packed(Mapping[str, Any]):
    def __init__(self, fields: Json, large_bytes: int) -> None:
        self._fields = {name: _packed(value, large_bytes) for name, value in fields.items()}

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
    """Changes the body in place, so that whoever else holds it holds no more either. Returns it."""
    if isinstance(metadata := body["metadata"], dict):
        if body.get("status", {}).get("phase") != "Failed" or "containers" not in body.get("spec", {}):
            metadata.pop("managedFields", None)  # but for a failed pod's, which date its failure
        if "containers" not in body.get("spec", {}) and (annotations := metadata.get("annotations")):
            metadata["annotations"] = {name: one for name, one in annotations.items() if name.startswith(names.GROUP)}
    for part, large_bytes in _LARGE_BYTES.items():
        fields = body.get(part)
        if isinstance(fields, dict) and len(marshal.dumps(fields)) >= large_bytes:
            if part == "spec":
                fields = {
                    name: field_size.TooBig() if field_size.is_too_big(one) else one for name, one in fields.items()
                }
            body[part] = Packed(fields, large_bytes)
    return body


def _packed(value: Any, large_bytes: int) -> object:
    is_large = not isinstance(value, field_size.TooBig) and len(data := marshal.dumps(value)) >= large_bytes
    return data if is_large else value
