"""Reads a stored spec, which may be newer than this operator or unfit for it."""

from typing import Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from . import field_size
from .base import Json, Written, explain

Spec = TypeVar("Spec", bound=Written)


class StoredSpec(NamedTuple, Generic[Spec]):
    spec: Spec | None
    fault: str | None = None  # why there is no `spec`
    unknown: str | None = None  # the fields that `spec` lacks: during an upgrade the CRD is newer than the operator


def read(model: type[Spec], given: Json) -> StoredSpec[Spec]:
    given = dict(given)
    if field := next((name for name, value in given.items() if field_size.is_too_big(value)), None):
        return StoredSpec(None, fault=field_size.fault(field))
    try:
        return StoredSpec(model.from_stored(given))
    except ValidationError as error:
        unknown = f"{explain(error, 'spec')} to this operator; upgrade it"
    try:
        return StoredSpec(model.from_stored(given, "ignore"), unknown=unknown)
    except ValidationError as error:
        return StoredSpec(None, fault=explain(error, "spec"))
