"""The size limits of a job: on each script, on all its texts together, and on the rest of its spec.

A job's texts (script, files, command, args and the like) travel in each of its pods, and the operator keeps every
unfinished job in memory.
"""

import json
from collections.abc import Iterable
from typing import Protocol

from pydantic import AfterValidator, WithJsonSchema

from shelljob_sidecar.protocol import item_list

from ..values import Json
from .rules import CEL_RULES, Rule

TEXT_BYTES = 256 * 1024  # for all of a job's texts together
SMALL_SCRIPT_BYTES = 16 * 1024  # for each hook, the interrupt handler, the kill script and `itemsScript`
REST_BYTES = 128 * 1024  # for the rest of its spec, as JSON
# Counts are limited too, because in memory each value takes a hundred bytes or so, however short it is.
MOST_ARGS = 2000
MOST_VALUES = 2000
_TEXTS = "the script, files, command, args, handler and kill script"
_ADVICE = "Put the bulk in the image, or mount a volume"


class MeasurableSpec(Protocol):
    """The parts of a job's spec that the size limits measure."""

    args: list[str]

    def texts(self) -> list[str]: ...

    def own_items(self) -> list[str]: ...

    def fields_beside_texts(self) -> Json: ...


def job_size_problem(spec: MeasurableSpec, config_map_texts: Iterable[str] = ()) -> str | None:
    """Returns a message that says which size limit a job's spec exceeds, or None if it fits.

    The texts that the job has read from ConfigMaps count too. This is the exact check, which CEL cannot make.
    """
    if len(spec.args) > MOST_ARGS:
        return f"there are {len(spec.args)} args; the limit is {MOST_ARGS}. Put the list in a file"
    if problem := item_list.size_problem(spec.own_items()):
        return f"spec.forEach.items: {problem}"
    size = sum(map(_utf8_size, [*spec.texts(), *config_map_texts]))
    if size > TEXT_BYTES:
        return f"{_TEXTS} come to {size} bytes; the limit is {TEXT_BYTES} (256 KiB) for all texts. {_ADVICE}"
    rest = spec.fields_beside_texts()
    size = _utf8_size(json.dumps(rest, ensure_ascii=False, separators=(",", ":"), default=str))
    if size > REST_BYTES:
        return (
            f"env, pod and the other fields beside the texts come to {size} bytes as JSON; the limit is {REST_BYTES} "
            "(128 KiB). Use envFrom, or mount a volume"
        )
    if (count := _count_leaves(rest)) > MOST_VALUES:
        return (
            f"env, pod and the other fields beside the texts hold {count} values; the limit is {MOST_VALUES}. "
            "Use envFrom, or mount a volume"
        )
    return None


def text_size_problem(text: str, limit: int) -> str | None:
    """Returns an error message if the text takes more than `limit` bytes as UTF-8, and otherwise None."""
    size = _utf8_size(text)
    return f"is {size} bytes; {_limit_hint(limit)}" if size > limit else None


def _limit_hint(limit: int) -> str:
    """Returns the end of the error message for a script that is too long: the limit, and what to do instead."""
    return f"the limit is {limit}. Put the bulk in the image or a volume and call it from here"


def at_most_bytes(limit: int) -> tuple[AfterValidator, WithJsonSchema]:
    """Returns the annotations that limit a text field to `limit` bytes, in the model and in the CRD."""

    def check(text: str) -> str:
        if problem := text_size_problem(text, limit):
            raise ValueError(problem)
        return text

    rule = {
        "rule": f"size(bytes(self)) <= {limit}",
        "messageExpression": f"'is %d bytes; {_limit_hint(limit)}'.format([size(bytes(self))])",
    }
    return AfterValidator(check), WithJsonSchema({"type": "string", CEL_RULES: [rule]})


def _count_leaves(tree: object) -> int:
    """Returns how many scalars, empty lists and empty dicts a JSON value holds at all depths."""
    unvisited, count = [tree], 0
    while unvisited:
        node = unvisited.pop()
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        unvisited += children
        if not children:
            count += 1
    return count


def _utf8_size(text: str) -> int:
    return len(text.encode(errors="replace"))


_CEL_TEXT_SIZES = (
    "has(self.script) ? size(self.script) : 0",
    "has(self.files) ? self.files.map(p, size(self.files[p])).sum() : 0",
    *(f"has(self.{name}) ? self.{name}.map(a, size(a)).sum() : 0" for name in ("command", "args")),
    *(
        f"has(self.interrupt) && has(self.interrupt.{name}) ? size(self.interrupt.{name}) : 0"
        for name in ("handler", "killScript")
    ),
)
# The API server's looser form of the limit on all texts. It counts characters, of which there are never more than
# bytes, because CEL's cost budget cannot pay for encoding each text.
TEXTS_FIT = Rule(
    f"{_TEXTS} are too big; the limit is {TEXT_BYTES} bytes (256 KiB) for all texts. {_ADVICE}",
    f"{' + '.join(f'({size})' for size in _CEL_TEXT_SIZES)} <= {TEXT_BYTES}",
    lambda spec: sum(map(len, spec.texts())) <= TEXT_BYTES,
    exempts_stored=True,
)
