"""The last lines of the script's output, from both streams, and the choice of those that fit a status."""

from collections import defaultdict, deque
from typing import NamedTuple

from ..protocol.report import TAIL_BYTES, TAIL_LINES, printable, without_escapes
from .masking import Secrets

_ERROR_LINES = 5  # these stay, whatever standard output adds
_LINE_BYTES = 640  # as shown: a line leaves room for a few around it
_END_BYTES = 1024  # kept of each end of a long line: well above what is shown, as masks and colours take room
_CUT = b"\n"  # stands for the middle of such a line
_ELLIPSIS = " ... "


class Source(NamedTuple):
    """Where a chunk of output came from."""

    place: int  # in the order of all chunks
    is_error: bool


class Line(NamedTuple):
    text: str  # masked and printable
    is_error: bool


class _RawLine(NamedTuple):
    source: Source
    data: bytes
    is_open: bool = False


class Tail:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        # By stream, so that the other stream never splits a value. A block is the whole lines of one chunk.
        self._blocks: dict[bool, deque[tuple[Source, list[bytes]]]] = defaultdict(deque)
        self._open_lines: dict[bool, _RawLine] = {}

    def take(self, source: Source, data: bytes) -> None:
        begun = self._open_lines.pop(source.is_error, None)
        *lines, rest = data.rsplit(b"\n", 2 * TAIL_LINES)
        kept = _not_blank(lines[-TAIL_LINES:]) if len(lines) > TAIL_LINES else []
        if len(kept) < TAIL_LINES and len(kept := _not_blank(lines[1:])) < TAIL_LINES:
            start = begun.data if begun else b""
            if lines:
                first, *others = lines[0].split(b"\n")
                kept = _not_blank([start + first, *others]) + kept
            else:
                rest = start + rest
        if rest:
            self._open_lines[source.is_error] = _RawLine(source, _both_ends(rest), is_open=True)
        if lines := kept[-TAIL_LINES:]:
            blocks = self._blocks[source.is_error]
            if len(lines) == TAIL_LINES:
                blocks.clear()
            elif len(blocks) == TAIL_LINES:
                blocks.popleft()
            blocks.append((source, lines if max(map(len, lines)) <= 2 * _END_BYTES else list(map(_both_ends, lines))))

    def lines(self) -> list[Line]:
        """Returns the lines that could be shown, oldest first."""
        raw = [_RawLine(source, data) for blocks in self._blocks.values() for source, lines in blocks for data in lines]
        raw = sorted([*raw, *self._open_lines.values()], key=lambda line: line.source)
        raw = [line._replace(data=without_escapes(line.data)) for line in _worth_masking(raw)]
        pieces: list[bytes] = []
        cut, unfinished = [], []
        for line in raw:
            start, was_cut, end = line.data.partition(_CUT)
            if was_cut:
                unfinished.append(len(pieces))
                cut.append(len(pieces) + 1)
            pieces += [start, end] if was_cut else [start]
            if line.is_open:
                unfinished.append(len(pieces) - 1)
        masked = iter(self._secrets.mask(pieces, cut=cut, unfinished=unfinished) if pieces else ())
        joined = [
            next(masked) + _ELLIPSIS.encode() + next(masked) if _CUT in line.data else next(masked) for line in raw
        ]
        return [
            Line(text, line.source.is_error) for line, data in zip(raw, joined, strict=True) if (text := _shown(data))
        ]


def fit(lines: list[Line], room: int) -> str:
    """Returns the tail: the last line, the last lines of standard error, and as many others as there is room for."""
    room = min(room, TAIL_BYTES) + 1  # the last line has no line end
    errors = [index for index, line in enumerate(lines) if line.is_error][-_ERROR_LINES:]
    owed = {*errors, *range(len(lines))[-1:]}
    width = _widest_share([len(lines[index].text.encode()) for index in owed], room - len(owed))
    shown = {index: _shortened(lines[index].text, width) for index in owed}
    room -= sum(len(text.encode()) + 1 for text in shown.values())
    for index in reversed(range(len(lines))):
        if index not in shown:
            text = _shortened(lines[index].text, min(_LINE_BYTES, width))
            if (room := room - len(text.encode()) - 1) < 0 or len(shown) == TAIL_LINES:
                break
            shown[index] = text
    return "\n".join(filter(None, map(shown.get, sorted(shown))))


def _widest_share(sizes: list[int], room: int) -> int:
    """Returns the width to which the longer of these lines must be cut, so that all fit."""
    for count, size in enumerate(sorted(sizes)):
        if size > (share := min(_LINE_BYTES, room // (len(sizes) - count))):
            return share
        room -= size
    return _LINE_BYTES


def _shortened(text: str, width: int) -> str:
    if len(data := text.encode()) <= width:
        return text
    if (half := (width - len(_ELLIPSIS)) // 2) <= 0:
        return ""
    return data[:half].decode(errors="ignore") + _ELLIPSIS + data[-half:].decode(errors="ignore")


def _worth_masking(lines: list[_RawLine]) -> list[_RawLine]:
    """Leaves out the lines that cannot fit, as masking is the costly step."""
    kept: list[_RawLine] = []
    room, errors = 4 * TAIL_BYTES, 0
    for line in reversed(lines):
        errors += line.source.is_error
        if (room > 0 and len(kept) <= TAIL_LINES + 1) or (line.source.is_error and errors <= _ERROR_LINES + 1):
            kept.append(line)
            room -= len(line.data)
    return kept[::-1]


def _not_blank(lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if (text := line.lstrip()) and (text[0] != 0x1B or without_escapes(text).strip())]


def _both_ends(line: bytes) -> bytes:
    """A line that was cut before is longer than the limit, and its cut lies in what is dropped."""
    return line if len(line) <= 2 * _END_BYTES else line[:_END_BYTES] + _CUT + line[-_END_BYTES:]


def _shown(line: bytes) -> str:
    """Returns what a terminal would show last: a progress bar redraws its line after each carriage return."""
    return printable(line.rstrip().rpartition(b"\r")[2].decode(errors="replace").expandtabs())
