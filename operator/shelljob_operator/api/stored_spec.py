"""Parses the spec of a stored object, which may be invalid, oversized, or newer than this operator."""

from typing import Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from . import field_size
from .base import Written, explain
from .values import Json

Spec = TypeVar("Spec", bound=Written)


class StoredSpec(NamedTuple, Generic[Spec]):
    """The result of parsing a stored spec: the model if there is one, and what was wrong with the spec."""

    spec: Spec | None
    fault: str | None = None  # why the spec could not be parsed, in which case `spec` is None
    # A message that names the fields left out of `spec` as unknown. In an upgrade the CRD is newer than the operator.
    unknown: str | None = None


def read(model: type[Spec], given: Json) -> StoredSpec[Spec]:
    """Parses a stored spec as `model`. An invalid spec or an unknown field is reported in the result, not raised."""
    given = dict(given)
    if field := next((name for name, value in given.items() if field_size.is_too_big(value)), None):
        return StoredSpec(None, fault=field_size.too_big_message(field))
    try:
        return StoredSpec(model.from_stored(given))
    except ValidationError as error:
        unknown_fields_error = f"{explain(error, 'spec')} to this operator; upgrade it"
    # If the spec parses once unknown fields are ignored, they were its only problem.
    try:
        return StoredSpec(model.from_stored(given, extra="ignore"), unknown=unknown_fields_error)
    except ValidationError as error:
        return StoredSpec(None, fault=explain(error, "spec"))
