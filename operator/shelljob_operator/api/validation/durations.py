"""The types of the spec fields that are durations: seconds in Python, and text or a whole number in a manifest."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from ..values import DURATION_HINT, DURATION_PATTERN, LONGEST_DURATION_TEXT, YEAR, Json, seconds_of
from .rules import CEL_RULES, Rule, cel_matches, exempting_stored, matches

_SHORTEST_SECONDS = 0.001
_NEEDS_UNIT = "must be a duration with its unit, such as 30m, 10h or 2d"
# Whole numbers with units, of which the first is not 0.
_PERIOD_PATTERN = r"^[1-9][0-9]{0,7}[smhd]([0-9]{1,8}[smhd]){0,3}$"
_CEL_AS_TEXT = "string(self)"  # the value of an int-or-string field, as text


def default_duration(text: str) -> Any:
    """Returns the text unchanged, typed so that it can be the default of a duration field, which is a float.

    A default is given as a user would write it, such as "30s", because the CRD shows it that way.
    """
    return text


def cel_seconds(text: str) -> str:
    """Returns CEL for the whole seconds in a duration with units, which is given as the CEL expression `text`.

    CEL has no unit for days. So the text is read once with days as hours and once with days as nanoseconds, which is
    next to nothing. The difference is the days in hours, and it is added another 23 times.
    """
    days_as_hours, without_days = (f"duration({text}.replace('d', '{unit}')).getSeconds()" for unit in ("h", "ns"))
    return f"24 * {days_as_hours} - 23 * {without_days}"


def _cel_has_unit(text: str) -> str:
    return cel_matches("[a-z]", text)


def cel_is_duration_with_unit(text: str) -> str:
    """Returns CEL that is true if the CEL expression `text` is a duration with a unit, and not a bare number."""
    return f"({cel_matches(DURATION_PATTERN, text)} && {_cel_has_unit(text)})"


def _positive_rule(text: str) -> Rule:
    """Returns the rule that a duration is at least 1ms. `text` is the CEL expression for the duration as text."""
    with_unit = f"duration({text}.replace('d', 'h')) >= duration('1ms')"
    return Rule(
        "must be more than 0, and at least 1ms",
        f"!{text}.startsWith('0') || ({_cel_has_unit(text)} ? {with_unit} : double({text}) >= {_SHORTEST_SECONDS})",
        lambda seconds: seconds >= _SHORTEST_SECONDS,
    )


def _within_a_year_rule(text: str) -> Rule:
    """Returns the rule that a duration is at most 365d. `text` is the CEL expression for the duration as text."""
    not_a_duration = cel_matches(r"[^\d.smhd]", text)  # the rule on the syntax reports that, in a message of its own
    seconds = f"{_cel_has_unit(text)} ? {cel_seconds(text)} : int(double({text}))"
    return Rule(
        "must be at most 365d",
        f"{not_a_duration} || ({seconds}) <= {YEAR}",
        lambda seconds: int(seconds) <= YEAR,
    )


def _duration_schema(json_type: Json, cel_syntax_check: str, message: str) -> WithJsonSchema:
    """Returns an annotation that gives a duration field its CRD schema: a type, a length limit and a syntax rule.

    The key `x-duration` tells the generator of the field reference to call the type "duration".
    """
    rules = [{"rule": cel_syntax_check, "message": message}]
    return WithJsonSchema({**json_type, "maxLength": LONGEST_DURATION_TEXT, "x-duration": True, CEL_RULES: rules})


def _seconds_with_unit(value: Any) -> float:
    """Returns the seconds in a duration such as "30m". Raises ValueError for a bare number or anything else."""
    if not (isinstance(value, str) and value[-1:].isalpha()):
        raise ValueError(_NEEDS_UNIT)
    return seconds_of(value)


def _seconds_of_period(value: Any) -> float:
    """Returns the seconds in a text such as "12h" or "1d6h". Raises ValueError for 0, a fraction or a bare number."""
    if not (isinstance(value, str) and matches(_PERIOD_PATTERN, value)):
        raise ValueError("must be more than 0, in whole numbers with units, such as 90m, 12h or 1d6h")
    return seconds_of(value)


# A stored value is exempt from these two limits, and is clamped to them instead.
_AT_LEAST_1MS = (
    *exempting_stored(_positive_rule(_CEL_AS_TEXT)),
    AfterValidator(lambda seconds: max(seconds, _SHORTEST_SECONDS)),
)
_AT_MOST_A_YEAR = (
    *exempting_stored(_within_a_year_rule(_CEL_AS_TEXT)),
    AfterValidator(lambda seconds: min(seconds, YEAR)),
)

Duration = Annotated[
    float,
    BeforeValidator(seconds_of),
    _duration_schema(
        {"x-kubernetes-int-or-string": True},
        cel_matches(DURATION_PATTERN, _CEL_AS_TEXT),
        f"must be a duration {DURATION_HINT}",
    ),
]
PositiveDuration = Annotated[Duration, *_AT_LEAST_1MS]
# These two are added into the pod's termination grace period. If that is a century, the script of a deleted pod gets no
# signal, so they have a limit.
GracePeriod = Annotated[Duration, *_AT_MOST_A_YEAR]
HookTimeout = Annotated[PositiveDuration, *_AT_MOST_A_YEAR]
# This type takes only text. CEL's cost estimate assumes that every int-or-string is megabytes long, and inside a list
# that is over the budget.
BlackoutDuration = Annotated[
    float,
    BeforeValidator(_seconds_with_unit),
    _duration_schema({"type": "string"}, cel_is_duration_with_unit("self"), _NEEDS_UNIT),
    _positive_rule("self"),
    _within_a_year_rule("self"),
]
# A pattern alone checks this type, so it takes nothing from CEL's cost budget.
Period = Annotated[
    float,
    BeforeValidator(_seconds_of_period),
    WithJsonSchema(
        {"type": "string", "maxLength": LONGEST_DURATION_TEXT, "pattern": _PERIOD_PATTERN, "x-duration": True}
    ),
]
