"""How big a job may be. Its texts travel in each of its pods, and the operator holds every unfinished job."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .rules import Rule

if TYPE_CHECKING:
    from .job_spec import JobFields

TEXT_BYTES = 256 * 1024
REST_BYTES = 128 * 1024
# In memory each value takes a hundred bytes or so, however short it is.
MOST_ARGS = 2000
MOST_VALUES = 2000
_TEXTS = "the script, files, command, args, handler and kill script"
_ADVICE = "Put the bulk in the image, or mount a volume"


def too_big(spec: "JobFields", pinned: Iterable[str] = ()) -> str | None:
    """The exact check, which CEL cannot make. `pinned` is the texts that came from ConfigMaps."""
    if len(spec.args) > MOST_ARGS:
        return f"there are {len(spec.args)} args; the limit is {MOST_ARGS}. Put the list in a file"
    if (size := sum(map(_bytes, [*_texts(spec), *pinned]))) > TEXT_BYTES:
        return f"{_TEXTS} come to {size} bytes; the limit is {TEXT_BYTES} (256 KiB) for all texts. {_ADVICE}"
    rest = spec.model_dump(
        by_alias=True,
        exclude_defaults=True,
        exclude={"script": True, "files": True, "command": True, "args": True, "interrupt": {"handler", "kill_script"}},
    )
    if (size := _bytes(json.dumps(rest, ensure_ascii=False, separators=(",", ":"), default=str))) > REST_BYTES:
        return (
            f"env, pod and the other fields beside the texts come to {size} bytes as JSON; the limit is {REST_BYTES} "
            "(128 KiB). Use envFrom, or mount a volume"
        )
    if (count := _values_in(rest)) > MOST_VALUES:
        return (
            f"env, pod and the other fields beside the texts hold {count} values; the limit is {MOST_VALUES}. "
            "Use envFrom, or mount a volume"
        )
    return None


def _values_in(tree: object) -> int:
    waiting, count = [tree], 0
    while waiting:
        node = waiting.pop()
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        waiting += children
        count += not children
    return count


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def _texts(spec: "JobFields") -> list[str]:
    single = (spec.script, spec.interrupt.handler, spec.interrupt.kill_script)
    return [*filter(None, single), *spec.files.values(), *(spec.command or ()), *spec.args]


_CEL_SIZES = (
    "has(self.script) ? size(self.script) : 0",
    "has(self.files) ? self.files.map(p, size(self.files[p])).sum() : 0",
    *(f"has(self.{name}) ? self.{name}.map(a, size(a)).sum() : 0" for name in ("command", "args")),
    *(
        f"has(self.interrupt) && has(self.interrupt.{name}) ? size(self.interrupt.{name}) : 0"
        for name in ("handler", "killScript")
    ),
)
# In characters, of which there are never more than bytes: CEL's budget cannot pay for encoding each text.
TEXTS_FIT = Rule(
    f"{_TEXTS} are too big; the limit is {TEXT_BYTES} bytes (256 KiB) for all texts. {_ADVICE}",
    f"{' + '.join(f'({size})' for size in _CEL_SIZES)} <= {TEXT_BYTES}",
    lambda spec: sum(map(len, _texts(spec))) <= TEXT_BYTES,
    spares_stored=True,
)
