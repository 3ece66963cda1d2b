"""Finds where a text holds a secret value, or a piece of a credential.

It is the text that is indexed, which is small. An index of every piece of a Secret could take hundreds of megabytes.
"""

import binascii
import heapq
import io
import re
from collections.abc import Iterable, Iterator

from . import credentials, readings
from .readings import Reading
from .secret_values import SecretValue

PIECE_BYTES = 64  # a long value is sought in such pieces, so that one which was cut is still found
_RUN_BYTES = 8  # so much of a credential is masked wherever it stands
_WORD_BYTES = 4  # a shorter credential is masked only as a whole word, or it would blot out every line
_SEARCHED_BYTES = 16 * 1024  # any further credentials, the longest, are masked only whole
_NO_SECRET = re.compile(r"(host|port|user|database)$", re.IGNORECASE)
_URL_SAFE = bytes.maketrans(b"+/", b"-_")

Span = tuple[int, int]


class SecretSearch:
    def __init__(self) -> None:
        self._shortest_credentials: list[bytes] = []
        self._forms: list[bytes] = []  # of those: as they are, and in base64
        # A line each, which takes a tenth of the memory of a set.
        self._credential_lines = bytearray()
        self._value_lines = bytearray()

    def add(self, secrets: Iterable[SecretValue]) -> None:
        found = (credential for secret in secrets for credential in self._take_in(secret))
        if new := heapq.nsmallest(_SEARCHED_BYTES // _WORD_BYTES, found, key=len):
            self._choose_shortest(new)

    def _take_in(self, secret: SecretValue) -> Iterator[bytes]:
        if not any(map(_NO_SECRET.search, secret.names)):
            _add_lines(self._value_lines, secret.value)
        for credential in credentials.find(*secret):
            _add_lines(self._credential_lines, credential)
            if len(credential) <= _SEARCHED_BYTES:
                yield credential

    def _choose_shortest(self, new: list[bytes]) -> None:
        """Of those that are equally long the newest come first, so that a renewed token takes an old one's place."""
        room, known = _SEARCHED_BYTES, sorted(dict.fromkeys([*new, *self._shortest_credentials]), key=len)
        self._shortest_credentials = [one for one in known if (room := room - len(one)) >= 0]
        self._forms = list({form for one in self._shortest_credentials for form in (one, *_in_base64(one))})

    def spans(self, text: bytes) -> Iterator[Span]:
        """Yields all that must not show in a tail or a message."""
        index = _Index(text)
        runs = (form[at : at + _RUN_BYTES] for form in self._forms for at in range(len(form) - _RUN_BYTES + 1))
        yield from index.spans(index.runs.intersection(runs))
        yield from index.spans(form for form in self._forms if len(form) < _RUN_BYTES)
        yield from index.spans(piece for piece in self._pieces() if piece[:_RUN_BYTES] in index.runs)

    def spans_of_whole_credentials(self, text: bytes) -> Iterator[Span]:
        """Yields all that must not show in an output, which is data and so is changed as little as can be."""
        index = _Index(text)
        for wanted in (self._forms, _lines(self._credential_lines)):
            yield from index.spans(one for one in wanted if one[:_RUN_BYTES] in index.runs)

    def size_of_beginning(self, text: bytes) -> int:
        """Returns how many of the text's last bytes may be the start of a value whose rest is yet to come."""
        end = text[-PIECE_BYTES:]
        endings = {end[at : at + _WORD_BYTES] for at in range(len(end) - _WORD_BYTES + 1)}
        begun = [one for wanted in (self._forms, self._pieces()) for one in wanted if one[:_WORD_BYTES] in endings]
        sizes = range(len(end), _WORD_BYTES - 1, -1)
        return next((size for size in sizes if any(one.startswith(end[-size:]) for one in begun)), 0)

    def _pieces(self) -> Iterator[bytes]:
        for lines in (self._value_lines, self._credential_lines):
            for line in _lines(lines):
                if len(line) > PIECE_BYTES:
                    yield from (line[at : at + PIECE_BYTES] for at in range(0, len(line) - PIECE_BYTES, PIECE_BYTES))
                yield line[-PIECE_BYTES:]


class _Index:
    def __init__(self, text: bytes) -> None:
        self._readings = readings.of(text)
        self.runs = {
            one.text[at : at + _RUN_BYTES] for one in self._readings for at in range(len(one.text) - _RUN_BYTES + 1)
        }

    def spans(self, wanted: Iterable[bytes]) -> Iterator[Span]:
        return (span for one in set(wanted) for reading in self._readings for span in _spans(reading, one))


def _spans(reading: Reading, wanted: bytes) -> Iterator[Span]:
    text, start = reading.text, -1
    while (start := text.find(wanted, start + 1)) >= 0:
        end = start + len(wanted)
        if len(wanted) >= _WORD_BYTES or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            yield reading.span(start, len(wanted))


def _add_lines(lines: bytearray, value: bytes) -> None:
    for line in io.BytesIO(value.replace(b"\r", b"\n")):
        if len(line := line.strip()) >= _RUN_BYTES:
            lines += line + b"\n"


def _lines(lines: bytearray) -> Iterator[bytes]:
    return map(bytes.strip, io.BytesIO(lines))


def _in_base64(credential: bytes) -> Iterator[bytes]:
    """Yields the letters that depend on the credential alone, at each of the three places where it can begin."""
    for before in range(3):
        letters = binascii.b2a_base64(bytes(before) + credential, newline=False)
        form = letters[(8 * before + 5) // 6 : 8 * (before + len(credential)) // 6]
        if len(form) > _WORD_BYTES:
            yield from (form, form.translate(_URL_SAFE))
