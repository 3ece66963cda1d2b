"""Keeps the values of Secrets out of what goes into the status."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from ..protocol.report import without_escapes
from .secret_values import SecretValues

if TYPE_CHECKING:
    from .secret_search import SecretSearch, Span

_MASK = b"***"
_WORD = rb"""[^\s'"`,;:=()<>\[\]{}]+"""
_UNSURE_BYTES = 64  # after a cut: the longest piece of a value that could go unrecognised


class Secrets:
    def __init__(self, values: SecretValues, public_texts: Iterable[bytes] = ()) -> None:
        """`public_texts` are the job's own scripts, which anyone who can read its status can read too."""
        self._values = values
        self._public_texts = list(public_texts)
        self._search: SecretSearch | None = None

    def mask(self, lines: list[bytes], *, cut: Iterable[int] = (), unfinished: Iterable[int] = ()) -> list[bytes]:
        """Masks lines that have no terminal escapes. Those at `cut` lack their start, and at `unfinished` their end."""
        if not (search := self._current_search()):
            return lines
        text = b"\n".join(lines)
        hidden = self._hidden_in(text, search.spans(text))
        starts = [0]
        for line in lines:
            starts.append(starts[-1] + len(line) + 1)
        for index in cut:
            _hide(hidden, starts[index], min(starts[index] + _UNSURE_BYTES, starts[index + 1] - 1))
        for index in unfinished:
            end = starts[index + 1] - 1
            _hide(hidden, end - search.size_of_beginning(lines[index]), end)
        return [_masked(line, hidden[start : start + len(line)]) for line, start in zip(lines, starts, strict=False)]

    def mask_text(self, text: str, *, unfinished: bool = False) -> str:
        (masked,) = self.mask([os.fsencode(text)], unfinished=[0] if unfinished else [])
        return masked.decode(errors="replace")

    def mask_output(self, value: str) -> str:
        """Returns the value unchanged unless it holds a whole credential."""
        if not (search := self._current_search()):
            return value
        text = without_escapes(value.encode())
        hidden = self._hidden_in(text, search.spans_of_whole_credentials(text))
        return _masked(text, hidden).decode(errors="replace") if any(hidden) else value

    def _current_search(self) -> "SecretSearch | None":
        """None for a job that has no Secret, which so never pays for the search's import."""
        if new := list(self._values.take_new()):
            from .secret_search import SecretSearch

            self._search = self._search or SecretSearch()
            self._search.add(new)
        return self._search

    def _hidden_in(self, text: bytes, spans: Iterable["Span"]) -> bytearray:
        """Returns a flag for each byte. A mask inside a word of the script would give the value away, so none is."""
        hidden = bytearray(len(text))
        for start, end in spans:
            _hide(hidden, start, end)
        for word in re.finditer(_WORD, text) if any(hidden) else ():
            flags = hidden[word.start() : word.end()]
            if any(flags) and not all(flags) and word[0] in self._public_words:
                hidden[word.start() : word.end()] = bytes(len(flags))
        return hidden

    @cached_property
    def _public_words(self) -> set[bytes]:
        return {word for text in self._public_texts for word in re.findall(_WORD, text)}


def _hide(hidden: bytearray, start: int, end: int) -> None:
    hidden[start:end] = b"\1" * (end - start)


def _masked(text: bytes, hidden: bytearray) -> bytes:
    parts = (_MASK if run[0][0] else text[run.start() : run.end()] for run in re.finditer(b"\0+|\1+", hidden))
    return b"".join(parts)
