"""Keeps the last lines of the script's standard output and error, and chooses the lines that fit in the log tail."""

from collections import defaultdict, deque
from typing import NamedTuple

from ..protocol.report import TAIL_BYTES, TAIL_LINES, as_printable, without_terminal_escapes
from .masking import Masker

_ERROR_LINES = 5  # so many lines of standard error stay in the tail, whatever standard output adds
_LINE_BYTES = 640  # the longest line that is shown, which leaves room for a few lines around it
_END_BYTES = 1024  # kept of each end of a long line: well above what is shown, as masks and colours take room
_CUT = b"\n"  # marks where the middle of a long line was dropped; no line can contain this byte otherwise
_ELLIPSIS = " ... "


class Source(NamedTuple):
    """The origin of a chunk of output: its position among the chunks of both streams, and its stream."""

    position: int
    is_error: bool  # whether it came from standard error


class Line(NamedTuple):
    """A line of output that is ready to be shown: masked and printable."""

    text: str
    is_error: bool


class _RawLine(NamedTuple):
    """A line of output as the script wrote it, not yet masked."""

    source: Source
    data: bytes
    is_open: bool = False  # whether its line break is yet to come


class Tail:
    """A buffer of the last lines of standard output and standard error, which are masked when they are read."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        # The keys say whether the stream is standard error. The streams are kept apart so that one never splits a
        # secret in the other. A block is the complete lines of one chunk.
        self._blocks: dict[bool, deque[tuple[Source, list[bytes]]]] = defaultdict(deque)
        self._open_lines: dict[bool, _RawLine] = {}

    def add_output(self, source: Source, data: bytes) -> None:
        """Adds a chunk of output, keeping only its last lines that are not blank, and any unfinished line.

        All of the script's output passes through here, so a large chunk is split only as far back as is needed.
        """
        open_line = self._open_lines.pop(source.is_error, None)
        *lines, rest = data.rsplit(b"\n", 2 * TAIL_LINES)
        kept = _not_blank(lines[-TAIL_LINES:]) if len(lines) > TAIL_LINES else []
        if len(kept) < TAIL_LINES:
            kept = _not_blank(lines[1:])
        # The start of the chunk, and the unfinished line before it, matter only if the end has too few lines.
        if len(kept) < TAIL_LINES:
            start = open_line.data if open_line else b""
            if lines:
                first, *others = lines[0].split(b"\n")
                kept = _not_blank([start + first, *others]) + kept
            else:
                rest = start + rest
        if rest:
            self._open_lines[source.is_error] = _RawLine(source, _without_middle(rest), is_open=True)
        if lines := kept[-TAIL_LINES:]:
            blocks = self._blocks[source.is_error]
            if len(lines) == TAIL_LINES:
                blocks.clear()
            elif len(blocks) == TAIL_LINES:
                blocks.popleft()
            blocks.append(
                (source, lines if max(map(len, lines)) <= 2 * _END_BYTES else list(map(_without_middle, lines)))
            )

    def lines(self) -> list[Line]:
        """Returns the last lines of both streams, masked and printable, oldest first."""
        raw = [_RawLine(source, data) for blocks in self._blocks.values() for source, lines in blocks for data in lines]
        raw = sorted([*raw, *self._open_lines.values()], key=lambda line: line.source)
        raw = [line._replace(data=without_terminal_escapes(line.data)) for line in _worth_masking(raw)]
        # The two ends of a long line are masked as separate pieces. The masker must know which pieces lack their start
        # or their end, as these may hold a part of a secret.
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
        masked = iter(self._masker.mask(pieces, cut=cut, unfinished=unfinished) if pieces else ())
        joined = [
            next(masked) + _ELLIPSIS.encode() + next(masked) if _CUT in line.data else next(masked) for line in raw
        ]
        return [
            Line(text, line.source.is_error)
            for line, data in zip(raw, joined, strict=True)
            if (text := _as_displayed(data))
        ]


def fit(lines: list[Line], room: int) -> str:
    """Returns the text of a log tail of at most `room` bytes.

    The tail always has the last line and the last few lines of standard error, shortened if need be. Other lines are
    added from the end for as long as they fit.
    """
    room = min(room, TAIL_BYTES) + 1  # the last line has no line end
    errors = [index for index, line in enumerate(lines) if line.is_error][-_ERROR_LINES:]
    required = {*errors, *range(len(lines))[-1:]}
    width = _width_that_fits([len(lines[index].text.encode()) for index in required], room - len(required))
    shown = {index: _shortened(lines[index].text, width) for index in required}
    room -= sum(len(text.encode()) + 1 for text in shown.values())
    for index in reversed(range(len(lines))):
        if index not in shown:
            text = _shortened(lines[index].text, min(_LINE_BYTES, width))
            room -= len(text.encode()) + 1
            if room < 0 or len(shown) == TAIL_LINES:
                break
            shown[index] = text
    return "\n".join(filter(None, map(shown.get, sorted(shown))))


def _width_that_fits(sizes: list[int], room: int) -> int:
    """Returns the width in bytes, at most `_LINE_BYTES`, to which lines of these sizes are cut to fit in `room`."""
    for count, size in enumerate(sorted(sizes)):
        share = min(_LINE_BYTES, room // (len(sizes) - count))
        if size > share:
            return share
        room -= size
    return _LINE_BYTES


def _shortened(text: str, width: int) -> str:
    """Returns the text cut to `width` bytes, with an ellipsis in place of its middle."""
    data = text.encode()
    if len(data) <= width:
        return text
    half = (width - len(_ELLIPSIS)) // 2
    if half <= 0:
        return ""
    return data[:half].decode(errors="ignore") + _ELLIPSIS + data[-half:].decode(errors="ignore")


def _worth_masking(lines: list[_RawLine]) -> list[_RawLine]:
    """Returns only the lines that have a chance of fitting in the tail, as masking is the costly step."""
    kept: list[_RawLine] = []
    room, errors = 4 * TAIL_BYTES, 0
    for line in reversed(lines):
        errors += line.source.is_error
        if (room > 0 and len(kept) <= TAIL_LINES + 1) or (line.source.is_error and errors <= _ERROR_LINES + 1):
            kept.append(line)
            room -= len(line.data)
    return kept[::-1]


def _not_blank(lines: list[bytes]) -> list[bytes]:
    """Returns the lines that hold more than white space and terminal escapes."""
    return [
        line
        for line in lines
        if (text := line.lstrip()) and (text[0] != 0x1B or without_terminal_escapes(text).strip())
    ]


def _without_middle(line: bytes) -> bytes:
    """Returns a long line with a marker in place of its middle, and a short line unchanged.

    A line that was cut before is still over the limit, and its old marker lies in the part that is dropped.
    """
    return line if len(line) <= 2 * _END_BYTES else line[:_END_BYTES] + _CUT + line[-_END_BYTES:]


def _as_displayed(line: bytes) -> str:
    """Returns the line as printable text, keeping only what follows its last carriage return.

    A progress bar redraws its line after each carriage return, so that is what a terminal would show.
    """
    return as_printable(line.rstrip().rpartition(b"\r")[2].decode(errors="replace").expandtabs())
