"""The base classes of the pydantic models, and the parts that every kind has: times, conditions and metadata."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from .validation.field_types import without_nulls
from .validation.rules import STORED, Rule
from .values import Json, time_of, time_text

_MOST_ERRORS_SHOWN = 5


class Model(BaseModel):
    """The base class of all models. Their fields are snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", defer_build=True)

    def to_json(self) -> Json:
        """Returns the model as the API server stores it: plain JSON with camelCase keys and no nulls."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class StatusModel(Model):
    """The base class of the models for a status and its parts, which the operator writes.

    These models are built in Python as well as parsed, so they also take their snake_case names. They ignore unknown
    fields, which a later version of the operator may have written.
    """

    model_config = ConfigDict(validate_by_name=True, extra="ignore")


class SpecModel(Model):
    """The base class of the models for a spec and its parts, which users write.

    These models validate as the API server does: nulls are dropped, defaults are filled in, and `RULES` are checked.
    """

    model_config = ConfigDict(validate_default=True)
    RULES: ClassVar[tuple[Rule, ...]] = ()  # the rules that involve more than one field

    @classmethod
    def from_stored(cls, data: Any, extra: Literal["forbid", "ignore"] = "forbid") -> Self:
        """Parses a spec that the API server already holds, without the rules that exempt stored values.

        A stored spec may be older than such a rule. `extra` says whether an unknown field is an error.
        """
        return cls.model_validate(data, extra=extra, context=STORED)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return without_nulls(data)

    @model_validator(mode="after")
    def _check_rules(self, info: ValidationInfo) -> Self:
        for rule in self.RULES:
            rule.check(self, info.context)
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        """Returns the model's JSON schema with the CEL of its `RULES` added, for the CRD."""
        schema = handler.resolve_ref_schema(handler(core))
        for rule in cls.RULES:
            schema.update(rule.added_to(schema))
        return schema


def validation_message(error: ValidationError, root: str) -> str:
    """Returns a pydantic validation error as one line for the user, with the path and problem of each bad field.

    `root` is the path of the object that was validated, such as "spec". Only the first five problems are named.
    """

    def describe(problem: Any) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        plainer_messages = {
            "extra_forbidden": "unknown field",
            "model_type": "must be a mapping of fields",
            "string_pattern_mismatch": f"{problem['input']!r:.80} has characters that are not allowed here",
        }
        message = plainer_messages.get(problem["type"], problem["msg"])
        return f"{(root + path).lstrip('.')}: {message.removeprefix('Value error, ')}"

    return "; ".join(map(describe, error.errors()[:_MOST_ERRORS_SHOWN]))


# A point in time: Unix seconds in Python, and RFC 3339 when stored.
Time = Annotated[
    float,
    BeforeValidator(time_of),
    PlainSerializer(lambda seconds: time_text(seconds)),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]


class Condition(StatusModel):
    """An entry of `status.conditions`, in the form that `kubectl wait` and other Kubernetes tools read."""

    type: str = Field(description="The name of the condition.")
    status: Literal["True", "False"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="Why the condition has this status, in one word.")
    message: str | None = Field(description="Why the condition has this status, in a sentence.", default=None)
    last_transition_time: Time = Field(description="When the condition's `status` last changed.")


def make_condition(
    old: list[Condition], now: float, condition_type: str, is_true: bool, reason: str, message: str | None
) -> Condition:
    """Returns an entry for `status.conditions`, of this type and with the status "True" or "False".

    Its transition time is `now`, unless the `old` conditions already have that type with that status.
    """
    status: Literal["True", "False"] = "True" if is_true else "False"
    unchanged = (earlier for earlier in old if (earlier.type, earlier.status) == (condition_type, status))
    since = next((earlier.last_transition_time for earlier in unchanged), now)
    return Condition(type=condition_type, status=status, reason=reason, message=message, last_transition_time=since)


class Metadata(StatusModel):
    """The fields of a Kubernetes object's `metadata` that the operator reads."""

    name: str
    namespace: str = "default"
    uid: str
    generation: int = 1
    creation_timestamp: Time
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    finalizers: list[str] = Field(default_factory=list)
    owner_references: list[Json] = Field(default_factory=list)

    @property
    def is_deleting(self) -> bool:
        return self.deletion_timestamp is not None
