"""The simple field types that all specs use: names, keys, counts, maps, and fields with Kubernetes' own schema."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, StrictInt, WithJsonSchema

from ..names import OBJECT_NAME

_Value = TypeVar("_Value")


def without_nulls(data: Any) -> Any:
    """Returns a mapping without its null values, which the API server drops too. Other data is returned as it is."""
    return {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data


ObjectName = Annotated[str, Field(max_length=253, pattern=OBJECT_NAME.pattern)]  # the name of a Kubernetes object
DataKey = Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]  # a key of a ConfigMap or Secret
InputName = DataKey  # an output's name takes the same characters
Count = Annotated[StrictInt, Field(ge=0, le=1_000_000)]
Map = Annotated[dict[str, _Value], BeforeValidator(without_nulls)]


def kubernetes_schema(source: str) -> WithJsonSchema:
    """Returns an annotation that gives a field the schema of one of Kubernetes' own types, such as `Container.env`.

    Only the name is recorded here. `hack/schemas.py` copies the schema into the CRD, so only the API server checks it.
    """
    return WithJsonSchema({"x-copied-from": source})
