"""What a pod tells the operator, in its termination message.

The kubelet cuts that message without notice, so the parts come in order of importance, a line each:
the facts as JSON, the message, the end hook's message, then the outputs.
"""

import json
from typing import Any, NamedTuple, Self

from . import outputs
from .contract import VERSION, HookResult
from .verdict import Reason

REPORT_START = '{"version":'
CALLBACKS = ("trigger", "disable", "enable")
MESSAGE_BYTES = 600  # two messages, the facts and the outputs stay below the kubelet's 4,096
_YEAR_2500 = 16_725_225_600


class HookRun(NamedTuple):
    start: float
    end: float | None = None
    result: HookResult | None = None  # None while it runs
    code: int | None = None


class Interrupt(NamedTuple):
    cause: Reason
    time: float
    grace: float
    used: float
    killed: bool


class Report(NamedTuple):
    started: bool = False  # a hook or the script may have started in this pod
    reason: Reason | None = None
    final: bool = False
    own_code: int | None = None
    script_code: int | None = None
    script_start: float | None = None
    script_end: float | None = None
    interrupt: Interrupt | None = None
    start_hook: HookRun | None = None
    end_hook: HookRun | None = None
    callbacks: tuple[str, ...] = ()
    outputs_lost: int = 0
    message: str = ""
    end_hook_message: str = ""
    outputs: dict[str, str] | None = None

    def dumps(self) -> str:
        facts = {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}
        messages = [one_line(facts.pop(name, "")) for name in ("message", "end_hook_message")]
        if self.outputs is not None:
            facts["outputs"] = len(self.outputs)
        head = json.dumps({"version": VERSION, **facts}, separators=(",", ":"))
        return "\n".join([head, *messages, outputs.render(self.outputs or {})])

    @classmethod
    def loads(cls, text: str) -> Self | None:
        """None unless the text is a sound report: the script can write to the same file."""
        head, *lines = text.split("\n")
        message, end_hook_message, *output_lines = [*lines[:-1], "", ""]  # the last piece was cut, or is empty
        try:
            facts = json.loads(head)
            if facts["version"] != VERSION:
                return None
            sent = _count(facts.get("outputs", 0))
            arrived, _ = outputs.parse("\n".join(output_lines[:sent]).encode(errors="replace"))
            return cls(
                started=facts.get("started") is True,
                reason=Reason(facts["reason"]) if "reason" in facts else None,
                final=facts.get("final") is True,
                own_code=_code(facts.get("own_code")),
                script_code=_code(facts.get("script_code")),
                script_start=_maybe_seconds(facts.get("script_start")),
                script_end=_maybe_seconds(facts.get("script_end")),
                interrupt=_interrupt(*facts["interrupt"]) if "interrupt" in facts else None,
                start_hook=_hook(*facts["start_hook"]) if "start_hook" in facts else None,
                end_hook=_hook(*facts["end_hook"]) if "end_hook" in facts else None,
                callbacks=tuple(name for name in facts.get("callbacks", ()) if name in CALLBACKS),
                outputs_lost=_count(facts.get("outputs_lost", 0)) + sent - len(arrived),
                message=one_line(message),
                end_hook_message=one_line(end_hook_message),
                outputs=arrived if "outputs" in facts else None,
            )
        except (ValueError, TypeError, KeyError, RecursionError):
            return None


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it stays text on a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def one_line(text: str) -> str:
    return printable(text[:MESSAGE_BYTES]).encode()[:MESSAGE_BYTES].decode(errors="ignore")


def _count(value: Any, most: int = 1 << 30) -> int:
    if type(value) is not int or not 0 <= value <= most:
        raise ValueError(value)
    return value


def _code(value: Any) -> int | None:
    return None if value is None else _count(value, 255)


def _seconds(value: Any) -> float:
    if not 0 <= value < _YEAR_2500:
        raise ValueError(value)
    return round(float(value), 3)


def _maybe_seconds(value: Any) -> float | None:
    return None if value is None else _seconds(value)


def _hook(start: Any, end: Any, result: Any, code: Any) -> HookRun:
    return HookRun(_seconds(start), _maybe_seconds(end), None if result is None else HookResult(result), _code(code))


def _interrupt(cause: Any, time: Any, grace: Any, used: Any, killed: Any) -> Interrupt:
    return Interrupt(Reason(cause), _seconds(time), _seconds(grace), _seconds(used), killed is True)
