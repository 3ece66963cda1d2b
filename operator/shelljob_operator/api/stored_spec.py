"""Parses the spec of a stored object, which may be invalid, oversized, or newer than this operator."""

from typing import Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from .base import SpecModel, validation_message
from .validation import field_size
from .values import Json

Spec = TypeVar("Spec", bound=SpecModel)


class StoredSpec(NamedTuple, Generic[Spec]):
    """The result of parsing a stored spec: the model if there is one, and what was wrong with the spec."""

    spec: Spec | None
    error: str | None = None  # why the spec could not be parsed, in which case `spec` is None
    # A message that names the fields left out of `spec` as unknown. In an upgrade the CRD is newer than the operator.
    unknown_fields_error: str | None = None


def read(model: type[Spec], given: Json) -> StoredSpec[Spec]:
    """Parses a stored spec as `model`, and returns any validation error in the result instead of raising it."""
    given = dict(given)
    if field := next((name for name, value in given.items() if field_size.is_too_big(value)), None):
        return StoredSpec(None, error=field_size.too_big_message(field))
    try:
        return StoredSpec(model.from_stored(given))
    except ValidationError as error:
        unknown_fields_error = f"{validation_message(error, 'spec')} to this operator; upgrade it"
    # If the spec parses once unknown fields are ignored, they were its only problem.
    try:
        return StoredSpec(model.from_stored(given, extra="ignore"), unknown_fields_error=unknown_fields_error)
    except ValidationError as error:
        return StoredSpec(None, error=validation_message(error, "spec"))
