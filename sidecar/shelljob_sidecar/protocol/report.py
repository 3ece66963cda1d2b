"""The report, which a pod sends to the operator in its termination message, and the cleaning of text for a status.

The kubelet may cut that message without notice, so the parts come in order of importance, a line each: the other fields
as JSON, the message, the end hook's message, the outputs, then the log tail with its last line first.
"""

import json
import re
from typing import Any, NamedTuple, Self

from . import outputs
from .plan_and_control import HookResult, checked_seconds
from .verdict import Reason

VERSION = 2
READABLE_VERSIONS = (1, 2)
REPORT_PREFIX = '{"version":'  # how every report begins
CALLBACKS = ("trigger", "disable", "enable")  # what a hook may ask of its job's schedule
REPORT_BYTES = 4096  # as much as a kubelet reads
MESSAGE_BYTES = 600  # small enough that two messages, the JSON and the outputs always fit
NAMED_MASKED_OUTPUTS = 10  # how many masked outputs a report identifies
TAIL_LINES = 20  # the limits of a log tail
TAIL_BYTES = 1536
_MAX_MEMORY_BYTES = 1 << 50  # more than any node has, and exact as a JSON number
# A control sequence; a title or a link; any other escape; and the shift that `tput sgr0` adds on some terminals.
# An example is ESC followed by `[31m`, which turns the text red.
_TERMINAL_ESCAPE = rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x0e\x0f]"


class HookRun(NamedTuple):
    """The record of one run of a hook: its start and end as Unix times, its result and its exit code."""

    start: float
    end: float | None = None
    result: HookResult | None = None  # None while it runs
    code: int | None = None


class InterruptRecord(NamedTuple):
    """The record of an interrupt: why and when a script or start hook was stopped, and how much time it took to end."""

    cause: Reason
    time: float  # the Unix time at which the stop began
    grace: float  # the grace period, in seconds
    used: float  # the seconds of the grace period that were used
    killed: bool  # whether the grace period ran out


class Usage(NamedTuple):
    """What the scripts and hooks of a pod have used so far, without the supervisor."""

    cpu_seconds: float
    peak_memory: int | None  # in bytes; None if they ended before it could be measured


class Report(NamedTuple):
    """What has happened in a pod so far, as the supervisor writes it to the termination message for the operator."""

    started: bool = False  # whether a hook or the script may have started in this pod
    reason: Reason | None = None  # why the attempt ended; None while it runs
    final: bool = False  # whether the job ends here; the operator must then not retry, as the end hook may have run
    own_code: int | None = None  # the script's exit code, if that code is what decided the attempt
    script_code: int | None = None  # the script's exit code, however it ended
    script_start: float | None = None
    script_end: float | None = None
    interrupt: InterruptRecord | None = None
    start_hook: HookRun | None = None
    end_hook: HookRun | None = None
    callbacks: tuple[str, ...] = ()  # what the hooks have asked of the job's schedule
    outputs_lost: int = 0  # how many outputs were too large or malformed
    message: str = ""
    end_hook_message: str = ""
    outputs: dict[str, str] | None = None
    log_tail: str = ""  # masked, printable lines
    failed_line: int | None = None  # the number of the script's line that failed
    lost_outputs: tuple[str, ...] = ()  # the names of the outputs that did not fit
    masked_outputs: tuple[int, ...] = ()  # the indexes in `outputs` of the first few that held a credential
    listed: tuple[int, str] | None = None  # the `item_list.ListSummary` of the list that ends the pod's log
    usage: Usage | None = None

    def dumps(self) -> str:
        """Returns the report as the text of a termination message, with as much of the log tail as fits."""
        text = self._dumps_without_tail()
        tail = as_log_tail(self.log_tail, REPORT_BYTES - len(text.encode()) - 1)
        return text + "".join(f"{line}\n" for line in reversed(tail.splitlines()))

    def room_for_tail(self) -> int:
        """Returns how many bytes of the termination message the other fields leave for the log tail."""
        return REPORT_BYTES - len(self._dumps_without_tail().encode()) - 1

    def _dumps_without_tail(self) -> str:
        """Returns the text of the report without its log tail. Fields that have their default are left out."""
        fields = {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}
        messages = [as_one_line(fields.pop(name, "")) for name in ("message", "end_hook_message")]
        fields.pop("log_tail", None)
        if self.outputs is not None:
            fields["outputs"] = len(self.outputs)
        head = json.dumps({"version": VERSION, **fields}, separators=(",", ":"))
        return "\n".join([head, *messages, outputs.render(self.outputs or {})])

    @classmethod
    def loads(cls, text: str) -> Self | None:
        """Parses a termination message, and returns None unless it is a valid report.

        The script can write to the same file, so every field is checked. Outputs that the kubelet cut off count as
        lost.
        """
        head, *lines = text[:REPORT_BYTES].split("\n")
        lines = lines[:-1]  # the last piece was cut, or is empty
        message, end_hook_message, *_ = [*lines, "", ""]
        try:
            fields = json.loads(head)
            if _checked_count(fields["version"]) not in READABLE_VERSIONS:
                return None
            sent = _checked_count(fields.get("outputs", 0))
            arrived, *_ = outputs.parse("\n".join(lines[2 : 2 + sent]).encode(errors="replace"))
            lost = [
                *_checked_names(fields.get("lost_outputs", [])),
                *([outputs.ANY_NAME] if len(arrived) < sent else []),
            ]
            tail = lines[2 + sent :] if fields["version"] > 1 else []
            return cls(
                started=_checked_bool(fields.get("started", False)),
                reason=Reason(fields["reason"]) if "reason" in fields else None,
                final=_checked_bool(fields.get("final", False)),
                own_code=_checked_exit_code(fields.get("own_code")),
                script_code=_checked_exit_code(fields.get("script_code")),
                script_start=_optional_seconds(fields.get("script_start")),
                script_end=_optional_seconds(fields.get("script_end")),
                interrupt=_parse_interrupt(*fields["interrupt"]) if "interrupt" in fields else None,
                start_hook=_parse_hook_run(*fields["start_hook"]) if "start_hook" in fields else None,
                end_hook=_parse_hook_run(*fields["end_hook"]) if "end_hook" in fields else None,
                callbacks=_checked_callbacks(fields.get("callbacks", [])),
                outputs_lost=_checked_count(fields.get("outputs_lost", 0)) + sent - len(arrived),
                message=as_one_line(message),
                end_hook_message=as_one_line(end_hook_message),
                outputs=arrived if "outputs" in fields else None,
                log_tail=as_log_tail("\n".join(reversed(tail))),
                failed_line=_checked_count(fields["failed_line"]) if "failed_line" in fields else None,
                lost_outputs=outputs.names_that_fit(lost),
                masked_outputs=tuple(map(_checked_count, fields.get("masked_outputs", [])[:NAMED_MASKED_OUTPUTS])),
                listed=_parse_list_summary(*fields["listed"]) if "listed" in fields else None,
                usage=_parse_usage(*fields["usage"]) if "usage" in fields else None,
            )
        except (ValueError, TypeError, KeyError, RecursionError):
            return None


def without_terminal_escapes(data: bytes) -> bytes:
    """Returns the data without colours and other terminal escape sequences.

    Masking needs this, as `grep --color` can put such a sequence in the middle of a secret.
    """
    return re.sub(_TERMINAL_ESCAPE, b"", data) if b"\x1b" in data else data


def as_printable(text: str) -> str:
    """Returns the text with its control characters written as escapes, so that it cannot control a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def as_one_line(text: str) -> str:
    """Returns the text as one printable line, cut to the size of a report's message."""
    return as_printable(text[:MESSAGE_BYTES]).encode()[:MESSAGE_BYTES].decode(errors="ignore")


def as_log_tail(text: str, room: int = TAIL_BYTES) -> str:
    """Returns the text's last lines, made printable, and cut to the limits of a log tail and to `room` bytes.

    The first line may lack its start.
    """
    lines = text.rstrip("\n").split("\n")[-TAIL_LINES:]
    data = "\n".join(as_printable(line[-TAIL_BYTES:]) for line in lines).encode()
    return data[max(0, len(data) - min(room, TAIL_BYTES)) :].decode(errors="ignore").lstrip("\n")


def _checked_count(value: Any, maximum: int = 1 << 30) -> int:
    """Returns a JSON value that is a whole number from 0 to `maximum`, or raises ValueError."""
    if type(value) is not int or not 0 <= value <= maximum:
        raise ValueError("not a count")
    return value


def _checked_bool(value: Any) -> bool:
    """Returns a JSON value that is a boolean, or raises ValueError."""
    if type(value) is not bool:
        raise ValueError("not a flag")
    return value


def _checked_callbacks(names: Any) -> tuple[str, ...]:
    """Returns the known callbacks in a JSON list, or raises ValueError if the value is no list or is too long.

    Each of the two hooks may ask for each callback once, which limits the length.
    """
    if type(names) is not list or len(names) > 2 * len(CALLBACKS):
        raise ValueError("not a list of callbacks")
    return tuple(name for name in names if name in CALLBACKS)


def _checked_names(names: Any) -> list[str]:
    """Returns a JSON value that is a list of strings, or raises ValueError."""
    if type(names) is not list or not all(type(name) is str for name in names):
        raise ValueError("not a list of names")
    return names


def _checked_exit_code(value: Any) -> int | None:
    """Returns a JSON value that is an exit code or None, or raises ValueError."""
    return None if value is None else _checked_count(value, 255)


def _rounded_seconds(value: Any) -> float:
    """Returns a JSON value as seconds, rounded to milliseconds, or raises ValueError."""
    return round(checked_seconds(value), 3)


def _optional_seconds(value: Any) -> float | None:
    return None if value is None else _rounded_seconds(value)


def _parse_hook_run(start: Any, end: Any, result: Any, code: Any) -> HookRun:
    """Builds the record of a hook's run from the items of its JSON list, or raises ValueError."""
    return HookRun(
        _rounded_seconds(start),
        _optional_seconds(end),
        None if result is None else HookResult(result),
        _checked_exit_code(code),
    )


def _parse_list_summary(total: Any, digest: Any) -> tuple[int, str]:
    """Returns the number of items and the hash from the items of their JSON list, or raises ValueError."""
    return _checked_count(total), _checked_names([digest])[0]


def _parse_usage(cpu_seconds: Any, peak_memory: Any) -> Usage:
    """Builds the record of usage from the items of its JSON list, or raises ValueError."""
    peak = None if peak_memory is None else _checked_count(peak_memory, _MAX_MEMORY_BYTES)
    return Usage(_rounded_seconds(cpu_seconds), peak)


def _parse_interrupt(cause: Any, time: Any, grace: Any, used: Any, killed: Any) -> InterruptRecord:
    """Builds the record of an interrupt from the items of its JSON list, or raises ValueError."""
    return InterruptRecord(
        Reason(cause), _rounded_seconds(time), _rounded_seconds(grace), _rounded_seconds(used), _checked_bool(killed)
    )
