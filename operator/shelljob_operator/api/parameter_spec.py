"""The entries of a schedule's `spec.parameters`. Their values are checked in `parameters`."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from . import parameters
from .base import SpecModel
from .dates import DATE_PATTERN
from .validation.rules import Rule, cel_matches, must_not_match

ParameterValue = Annotated[str, Field(max_length=parameters.VALUE_BYTES)]
_Name = Annotated[
    str,
    Field(max_length=parameters.LONGEST_NAME, pattern=parameters.NAME_PATTERN),
    must_not_match(parameters.RESERVED_NAME_PATTERN, "is a variable that steers a shell, a loader or ShellJob"),
]
_NO_DEFAULT = "!has(self.default) || self.default == ''"


def _checked_by_validator(message: str, cel: str) -> Rule:
    """Returns a rule for the API server alone. In Python a validator makes the same check, with a closer message."""
    return Rule(message, cel, lambda _: True)


class Parameter(SpecModel):
    """An entry of a schedule's `spec.parameters`: a variable that whoever starts a run may set."""

    RULES = (
        # Either result will do: CEL fails on a pattern that it cannot compile.
        _checked_by_validator(
            "pattern is not a regular expression that RE2 accepts",
            "!has(self.pattern) || ''.matches(self.pattern) in [true, false]",
        ),
        _checked_by_validator(
            "default is not in enum", f"{_NO_DEFAULT} || !has(self.enum) || self.default in self.enum"
        ),
        _checked_by_validator(
            "default does not match pattern",
            f"{_NO_DEFAULT} || !has(self.pattern) || self.default.matches('^(?:' + self.pattern + ')$')",
        ),
        _checked_by_validator(
            "default is not of its type: a whole number, true or false, or a date as YYYY-MM-DD",
            f"{_NO_DEFAULT} || !has(self.type) || self.type == 'string' || "
            "(self.type == 'boolean' && self.default in ['true', 'false']) || "
            f"(self.type == 'integer' && {cel_matches(parameters.INTEGER_PATTERN, 'self.default')}) || "
            f"(self.type == 'date' && {cel_matches(DATE_PATTERN, 'self.default')} && "
            "timestamp(self.default + 'T00:00:00Z') >= timestamp(0))",
        ),
    )

    name: _Name = Field(description="The name of the environment variable in which the script gets the value.")
    type: Literal["string", "integer", "boolean", "date"] = Field(
        default="string", description="What a value must be. A boolean is `true` or `false`, and a date `2027-03-01`."
    )
    enum: Annotated[list[ParameterValue], Field(min_length=1, max_length=100)] | None = Field(
        default=None, description="The only values that are allowed."
    )
    pattern: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        default=None, description="A regular expression, in RE2's syntax, that the whole value must match."
    )
    default: ParameterValue | None = Field(
        default=None,
        description="The value when none is given. An empty default is always valid. Without a default, the parameter "
        "is required.",
    )
    description: Annotated[str, Field(max_length=500)] | None = Field(
        default=None, description="What the parameter means, for those who start a run."
    )

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            parameters.compile_pattern(pattern)
        return pattern

    @model_validator(mode="after")
    def _check_default_and_enum(self) -> Self:
        declared = self.to_json()
        for field, value in (("default", self.default), *(("enum", choice) for choice in self.enum or ())):
            try:
                if value is not None:
                    parameters.check_value(declared, value)
            except ValueError as error:
                raise ValueError(f"{field}: {error}") from error
        return self

    @property
    def takes_any_text(self) -> bool:
        return self.type == "string" and self.enum is None and self.pattern is None
