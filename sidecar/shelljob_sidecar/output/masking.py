"""Replaces the values of Secrets with `***` in the log tail, messages and outputs of a job's status."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from ..protocol.report import without_terminal_escapes
from .secret_values import SecretValues

if TYPE_CHECKING:
    from .secret_search import SecretSearch, Span

_MASK = b"***"
# A run of text without blanks, quotes, brackets or separators, such as `/var/db-1.sql`.
_WORD = rb"""[^\s'"`,;:=()<>\[\]{}]+"""
_UNSURE_BYTES = 64  # masked after a cut: the longest piece of a value that could go unrecognised there


class Masker:
    """Masks the values of a job's Secrets in text, by replacing them with `***`."""

    def __init__(self, values: SecretValues, public_texts: Iterable[bytes] = ()) -> None:
        """Prepares to mask `values`. `public_texts` are the job's scripts, which any reader of the job can see."""
        self._values = values
        self._public_texts = list(public_texts)
        self._search: SecretSearch | None = None

    def mask(self, lines: list[bytes], *, cut: Iterable[int] = (), unfinished: Iterable[int] = ()) -> list[bytes]:
        """Returns the lines with every secret masked. The caller must have removed their terminal escapes.

        `cut` has the indexes of the lines that lack their start, and `unfinished` of the lines that lack their end. At
        those edges, bytes that may be part of a secret are masked too.
        """
        search = self._current_search()
        if not search:
            return lines
        text = b"\n".join(lines)
        hidden = self._flags_for(text, search.spans(text))
        starts = [0]
        for line in lines:
            starts.append(starts[-1] + len(line) + 1)
        for index in cut:
            _hide(hidden, starts[index], min(starts[index] + _UNSURE_BYTES, starts[index + 1] - 1))
        for index in unfinished:
            end = starts[index + 1] - 1
            _hide(hidden, end - search.partial_secret_length(lines[index]), end)
        return [
            _apply_mask(line, hidden[start : start + len(line)]) for line, start in zip(lines, starts, strict=False)
        ]

    def mask_text(self, text: str, *, unfinished: bool = False) -> str:
        """Returns the text with every secret masked.

        If the text is `unfinished`, last bytes that may be the start of a secret are masked too.
        """
        (masked,) = self.mask([os.fsencode(text)], unfinished=[0] if unfinished else [])
        return masked.decode(errors="replace")

    def mask_output(self, value: str) -> str:
        """Returns the value of a `NAME=VALUE` output with whole credentials masked. Other secrets stay."""
        search = self._current_search()
        if not search:
            return value
        text = without_terminal_escapes(value.encode())
        hidden = self._flags_for(text, search.spans_of_whole_credentials(text))
        return _apply_mask(text, hidden).decode(errors="replace") if any(hidden) else value

    def _current_search(self) -> "SecretSearch | None":
        """Returns the search for the job's secrets, updated with any renewed values, or None if the job has no secret.

        The search is imported only here, so a job without secrets never pays for the import.
        """
        if new := list(self._values.take_new()):
            from .secret_search import SecretSearch

            if self._search is None:
                self._search = SecretSearch()
            self._search.add(new)
        return self._search

    def _flags_for(self, text: bytes, spans: Iterable["Span"]) -> bytearray:
        """Returns a flag for each byte of the text: 1 if the byte lies in a span and is to be masked, and else 0.

        A word that also occurs in the job's scripts is never masked in part, as a reader could compare the masked word
        with the script and so learn the secret.
        """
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
    """Flags the bytes from `start` to `end` for masking."""
    hidden[start:end] = b"\1" * (end - start)


def _apply_mask(text: bytes, hidden: bytearray) -> bytes:
    """Returns the text with each run of flagged bytes replaced by `***`."""
    parts = (_MASK if run[0][0] else text[run.start() : run.end()] for run in re.finditer(b"\0+|\1+", hidden))
    return b"".join(parts)
