"""Validation rules for specs. Each is written twice: in Python for the models, and in CEL for the API server."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from ..values import Json

CEL_RULES = "x-kubernetes-validations"  # the key under which a schema lists its CEL rules
STORED = "stored"  # the pydantic validation context for an object that the API server already holds
# CEL for "this write leaves the value as it was". Before Kubernetes 1.33 the API server checks even an unchanged value
# when the status is written, so a rule has to exempt such a value itself.
CEL_UNCHANGED = "oldSelf.hasValue() && oldSelf.value() == self"


@dataclass(frozen=True)
class Rule:
    """A validation rule: its error message, and the same check as a CEL expression and as a Python function.

    Put a rule on one field in that field's `Annotated`, and a rule on several fields in their model's `RULES`.
    """

    message: str
    cel: str
    accepts: Callable[[Any], object]  # returns something true for a valid value
    exempts_stored: bool = False  # a value that is already stored is not checked again

    def check(self, value: Any, context: object) -> Any:
        """Returns the value, or raises ValueError with the rule's message if the value breaks the rule."""
        is_exempt = self.exempts_stored and context == STORED
        if not is_exempt and not self.accepts(value):
            raise ValueError(self.message)
        return value

    def added_to(self, schema: Json) -> Json:
        """Returns a copy of a JSON schema with this rule appended to its CEL rules."""
        rule: Json = {"rule": self.cel, "message": self.message}
        if self.exempts_stored:
            rule |= {"rule": f"{CEL_UNCHANGED} || ({self.cel})", "optionalOldSelf": True}
        return schema | {CEL_RULES: [*schema.get(CEL_RULES, []), rule]}

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """Makes pydantic run the Python check on a field that has this rule in its `Annotated`."""
        return core_schema.with_info_after_validator_function(
            lambda value, info: self.check(value, info.context), handler(source)
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        """Makes pydantic put the CEL check into the schema of a field that has this rule in its `Annotated`."""
        return self.added_to(handler(schema))


def exempting_stored(*rules: Rule) -> tuple[Rule, ...]:
    """Returns copies of the rules that check only new and changed values, and not values that are already stored.

    Use this where a stored value may be older than the rules, or is costly to check. It cannot be used inside a list,
    where CEL has no old value to compare with.
    """
    return tuple(replace(rule, exempts_stored=True) for rule in rules)


def matches(pattern: str, text: str) -> bool:
    """Returns whether the regular expression is found in the text, as CEL's `matches` would judge it.

    Every `$` in the pattern must be an anchor. It is replaced, because Python's `$` also matches before a last newline.
    """
    return re.search(pattern.replace("$", r"\Z"), text, re.ASCII) is not None


def cel_matches(pattern: str, text: str = "self") -> str:
    """Returns CEL that is true if the regular expression is found in the value of the CEL expression `text`."""
    return f"{text}.matches(r'{pattern}')"


def must_match(pattern: str, message: str) -> Rule:
    """Returns a rule that refuses a text, with `message`, unless the regular expression is found in it."""
    return Rule(message, cel_matches(pattern), lambda text: matches(pattern, text))


def must_not_match(pattern: str, message: str) -> Rule:
    """Returns a rule that refuses a text, with `message`, if the regular expression is found in it."""
    return Rule(message, f"!{cel_matches(pattern)}", lambda text: not matches(pattern, text))


def only_if(pattern: str, rule: Rule) -> Rule:
    """Returns a rule that applies `rule` to texts that match the regular expression, and accepts all other texts.

    The API server reports every rule that fails, so this keeps one mistake from getting several messages.
    """
    cel = f"!{cel_matches(pattern)} || {rule.cel}"
    return Rule(rule.message, cel, lambda text: not matches(pattern, text) or rule.accepts(text))


def cel_count(*conditions: str) -> str:
    """Returns CEL that counts how many of the CEL conditions are true."""
    return " + ".join(f"({condition} ? 1 : 0)" for condition in conditions)
