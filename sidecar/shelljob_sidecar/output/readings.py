"""Undoes the ways in which programs escape a text, and keeps track of where each byte came from."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_PERCENT = re.compile(rb"%[0-9a-fA-F]{2}")
_PERCENT_OR_PLUS = re.compile(_PERCENT.pattern + rb"|\+")
# JSON, Python's repr, and a shell's '...', $'...' and %q.
_BACKSLASH = re.compile(
    rb"""'\\''|'"'"'|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\[0-3][0-7]{2}|\\."""
)
_DOUBLED_QUOTE = re.compile(rb"''|\"\"")  # SQL, CSV and YAML
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


class Reading(NamedTuple):
    text: bytes
    places: Sequence[int]  # in the original: where each byte begins, and where the last one ends

    def span(self, start: int, size: int) -> tuple[int, int]:
        return self.places[start], self.places[start + size]


def of(text: bytes) -> list[Reading]:
    """Returns the text as it stands, and as it reads with each kind of escape undone."""
    return list({reading.text: reading for reading in _each_way(text)}.values())


def _each_way(text: bytes) -> Iterator[Reading]:
    plain = Reading(text, range(len(text) + 1))
    once = _undone(plain, _BACKSLASH, _of_backslash)
    yield from (plain, once, _undone(once, _BACKSLASH, _of_backslash))  # twice, for JSON under `set -x`
    yield _undone(plain, _PERCENT, _of_percent)
    yield _undone(plain, _PERCENT_OR_PLUS, _of_percent)
    yield _undone(plain, _DOUBLED_QUOTE, lambda quotes: quotes[:1])


def _undone(reading: Reading, escape: re.Pattern[bytes], meaning: Callable[[bytes], bytes]) -> Reading:
    parts: list[bytes] = []
    places: list[int] = []
    position = 0
    for found in escape.finditer(reading.text):
        parts += [reading.text[position : found.start()], meaning(found[0])]
        places += [*reading.places[position : found.start()], *[reading.places[found.start()]] * len(parts[-1])]
        position = found.end()
    if not parts:
        return reading
    return Reading(b"".join([*parts, reading.text[position:]]), [*places, *reading.places[position:]])


def _of_percent(escape: bytes) -> bytes:
    return b" " if escape == b"+" else bytes.fromhex(escape[1:].decode())


def _of_backslash(escape: bytes) -> bytes:
    if escape.startswith(b"'"):
        return b"'"
    if len(escape) == 2:
        return _CONTROLS.get(escape[1:], escape[1:])
    if escape.startswith(b"\\u"):
        return bytes.fromhex(escape.replace(b"\\u", b"").decode()).decode("utf-16-be", "replace").encode()
    return bytes([int(escape[2:], 16) if escape.startswith(b"\\x") else int(escape[1:], 8)])
