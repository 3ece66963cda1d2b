"""What a pod tells the operator, in its termination message.

The kubelet cuts that message without notice, so the parts come in order of importance, a line each:
the facts as JSON, the message, the end hook's message, the outputs, then the log tail, last line first.
"""

import json
import re
from typing import Any, NamedTuple, Self

from . import bounds, outputs
from .contract import HookResult
from .verdict import Reason

VERSION = 2
READABLE_VERSIONS = (1, 2)
REPORT_START = '{"version":'
CALLBACKS = ("trigger", "disable", "enable")
REPORT_BYTES = 4096  # as much as a kubelet reads
MESSAGE_BYTES = 600  # two messages, the facts and the outputs always fit
NAMED_MASKED_OUTPUTS = 10
TAIL_LINES = 20
TAIL_BYTES = 1536
# A control sequence; a title or a link; any other escape; and the shift that `tput sgr0` adds on some terminals.
_TERMINAL_ESCAPE = rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x0e\x0f]"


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
    log_tail: str = ""  # masked, printable lines
    failed_line: int | None = None
    lost_outputs: tuple[str, ...] = ()  # the names of those that did not fit
    masked_outputs: tuple[int, ...] = ()  # the places of the first few that held a credential

    def dumps(self) -> str:
        text = self._before_tail()
        tail = last_lines(self.log_tail, REPORT_BYTES - len(text.encode()) - 1)
        return text + "".join(f"{line}\n" for line in reversed(tail.splitlines()))

    def room_for_tail(self) -> int:
        return REPORT_BYTES - len(self._before_tail().encode()) - 1

    def _before_tail(self) -> str:
        facts = {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}
        messages = [one_line(facts.pop(name, "")) for name in ("message", "end_hook_message")]
        facts.pop("log_tail", None)
        if self.outputs is not None:
            facts["outputs"] = len(self.outputs)
        head = json.dumps({"version": VERSION, **facts}, separators=(",", ":"))
        return "\n".join([head, *messages, outputs.render(self.outputs or {})])

    @classmethod
    def loads(cls, text: str) -> Self | None:
        """None unless the text is a sound report: the script can write to the same file."""
        head, *lines = text[:REPORT_BYTES].split("\n")
        lines = lines[:-1]  # the last piece was cut, or is empty
        message, end_hook_message, *_ = [*lines, "", ""]
        try:
            facts = json.loads(head)
            if bounds.count(facts["version"]) not in READABLE_VERSIONS:
                return None
            sent = bounds.count(facts.get("outputs", 0))
            arrived, *_ = outputs.parse("\n".join(lines[2 : 2 + sent]).encode(errors="replace"))
            lost = [*_names(facts.get("lost_outputs", [])), *([outputs.ANY_NAME] if len(arrived) < sent else [])]
            tail = lines[2 + sent :] if facts["version"] > 1 else []
            return cls(
                started=_flag(facts.get("started", False)),
                reason=Reason(facts["reason"]) if "reason" in facts else None,
                final=_flag(facts.get("final", False)),
                own_code=_code(facts.get("own_code")),
                script_code=_code(facts.get("script_code")),
                script_start=_maybe_seconds(facts.get("script_start")),
                script_end=_maybe_seconds(facts.get("script_end")),
                interrupt=_interrupt(*facts["interrupt"]) if "interrupt" in facts else None,
                start_hook=_hook(*facts["start_hook"]) if "start_hook" in facts else None,
                end_hook=_hook(*facts["end_hook"]) if "end_hook" in facts else None,
                callbacks=_callbacks(facts.get("callbacks", [])),
                outputs_lost=bounds.count(facts.get("outputs_lost", 0)) + sent - len(arrived),
                message=one_line(message),
                end_hook_message=one_line(end_hook_message),
                outputs=arrived if "outputs" in facts else None,
                log_tail=last_lines("\n".join(reversed(tail))),
                failed_line=bounds.count(facts["failed_line"]) if "failed_line" in facts else None,
                lost_outputs=outputs.few_names(lost),
                masked_outputs=tuple(map(bounds.count, facts.get("masked_outputs", [])[:NAMED_MASKED_OUTPUTS])),
            )
        except (ValueError, TypeError, KeyError, RecursionError):
            return None


def without_escapes(data: bytes) -> bytes:
    """Removes colours and other sequences for a terminal, which `grep --color` can put in the middle of a secret."""
    return re.sub(_TERMINAL_ESCAPE, b"", data) if b"\x1b" in data else data


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it stays text on a terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def one_line(text: str) -> str:
    return printable(text[:MESSAGE_BYTES]).encode()[:MESSAGE_BYTES].decode(errors="ignore")


def last_lines(text: str, room: int = TAIL_BYTES) -> str:
    """The end of the text as a log tail: printable, and within the limits. Its first line may lack its start."""
    lines = text.rstrip("\n").split("\n")[-TAIL_LINES:]
    data = "\n".join(printable(line[-TAIL_BYTES:]) for line in lines).encode()
    return data[max(0, len(data) - min(room, TAIL_BYTES)) :].decode(errors="ignore").lstrip("\n")


def _flag(value: Any) -> bool:
    if type(value) is not bool:
        raise ValueError("not a flag")
    return value


def _callbacks(names: Any) -> tuple[str, ...]:
    """Each of the two hooks may ask for each once."""
    if type(names) is not list or len(names) > 2 * len(CALLBACKS):
        raise ValueError("not a list of callbacks")
    return tuple(name for name in names if name in CALLBACKS)


def _names(names: Any) -> list[str]:
    if type(names) is not list or not all(type(name) is str for name in names):
        raise ValueError("not a list of names")
    return names


def _code(value: Any) -> int | None:
    return None if value is None else bounds.count(value, 255)


def _seconds(value: Any) -> float:
    return round(bounds.seconds(value), 3)


def _maybe_seconds(value: Any) -> float | None:
    return None if value is None else _seconds(value)


def _hook(start: Any, end: Any, result: Any, code: Any) -> HookRun:
    return HookRun(_seconds(start), _maybe_seconds(end), None if result is None else HookResult(result), _code(code))


def _interrupt(cause: Any, time: Any, grace: Any, used: Any, killed: Any) -> Interrupt:
    return Interrupt(Reason(cause), _seconds(time), _seconds(grace), _seconds(used), _flag(killed))
