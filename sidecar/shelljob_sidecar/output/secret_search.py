"""Finds where a text holds the value of a Secret, or a fragment of a credential (a password, token or key).

`secret_encodings` supplies the encoded and escaped forms that are found too.

The search indexes the text, which is small. An index of every fragment of a Secret could take hundreds of megabytes.
"""

import heapq
import io
import re
from collections.abc import Iterable, Iterator

from . import credential_parsing
from .secret_encodings import Variant, base64_forms, unescaped_variants
from .secret_values import SecretValue

PIECE_BYTES = 64  # a long value is sought in pieces of this size, so that it is still found when it was cut
_FRAGMENT_BYTES = 8  # a fragment of a credential of this size is masked wherever it stands
_WORD_BYTES = 4  # a shorter credential is masked only as a whole word, or it would blot out every line
# The total size of the credentials whose fragments are sought. The rest, which are the longest, are masked only whole.
_SEARCHED_BYTES = 16 * 1024
# The names of settings that are kept in Secrets but are useful in a log, and so are not masked. An example is
# `DB_HOST`.
_PUBLIC_SETTING = re.compile(r"(host|port|user|database)$", re.IGNORECASE)


Span = tuple[int, int]  # the start and end of a match in a text


class SecretSearch:
    """The values and credentials of a job's Secrets, in a form in which a text can be searched for them."""

    def __init__(self) -> None:
        self._shortest_credentials: list[bytes] = []  # the credentials whose fragments are sought
        self._forms: list[bytes] = []  # those credentials, as they are and in base64
        # The lines of all credentials, and of all values. One buffer takes a tenth of the memory of a set.
        self._credential_lines = bytearray()
        self._value_lines = bytearray()

    def add(self, secrets: Iterable[SecretValue]) -> None:
        """Adds values, and the credentials in them, to what is searched for."""
        found = (credential for secret in secrets for credential in self._store(secret))
        if new := heapq.nsmallest(_SEARCHED_BYTES // _WORD_BYTES, found, key=len):
            self._choose_shortest(new)

    def _store(self, secret: SecretValue) -> Iterator[bytes]:
        """Stores a value's lines and its credentials' lines, and yields the credentials that fit the size limit.

        The value's own lines are left out if its name is that of a public setting, such as a host.
        """
        if not any(map(_PUBLIC_SETTING.search, secret.names)):
            _add_lines(self._value_lines, secret.value)
        for credential in credential_parsing.find(*secret):
            _add_lines(self._credential_lines, credential)
            if len(credential) <= _SEARCHED_BYTES:
                yield credential

    def _choose_shortest(self, new: list[bytes]) -> None:
        """Chooses the credentials whose fragments are sought: the shortest, new or known, up to the size limit.

        Among credentials of equal length the newest come first, so that a renewed token takes the old token's place.
        """
        shortest_first = sorted(dict.fromkeys([*new, *self._shortest_credentials]), key=len)
        chosen = []
        room = _SEARCHED_BYTES
        for credential in shortest_first:
            room -= len(credential)
            if room < 0:
                break
            chosen.append(credential)
        self._shortest_credentials = chosen
        encoded = {form for credential in chosen for form in base64_forms(credential) if len(form) > _WORD_BYTES}
        self._forms = list(encoded.union(chosen))

    def spans(self, text: bytes) -> Iterator[Span]:
        """Yields the spans of the text to mask in a log tail or a message: values, and fragments of credentials."""
        index = _TextIndex(text)
        fragments = (
            form[at : at + _FRAGMENT_BYTES] for form in self._forms for at in range(len(form) - _FRAGMENT_BYTES + 1)
        )
        yield from index.spans(index.fragments.intersection(fragments))
        yield from index.spans(form for form in self._forms if len(form) < _FRAGMENT_BYTES)
        yield from index.spans(piece for piece in self._pieces() if piece[:_FRAGMENT_BYTES] in index.fragments)

    def spans_of_whole_credentials(self, text: bytes) -> Iterator[Span]:
        """Yields the spans of the text that are whole credentials. Only these are masked in a `NAME=VALUE` output.

        An output is data that other jobs use, so it is changed as little as possible.
        """
        index = _TextIndex(text)
        for wanted in (self._forms, _lines(self._credential_lines)):
            yield from index.spans(
                credential for credential in wanted if credential[:_FRAGMENT_BYTES] in index.fragments
            )

    def partial_secret_length(self, text: bytes) -> int:
        """Returns how many of the text's last bytes may be the start of a secret whose rest is yet to be written."""
        end = text[-PIECE_BYTES:]
        endings = {end[at : at + _WORD_BYTES] for at in range(len(end) - _WORD_BYTES + 1)}
        candidates = [
            secret for wanted in (self._forms, self._pieces()) for secret in wanted if secret[:_WORD_BYTES] in endings
        ]
        sizes = range(len(end), _WORD_BYTES - 1, -1)
        return next((size for size in sizes if any(secret.startswith(end[-size:]) for secret in candidates)), 0)

    def _pieces(self) -> Iterator[bytes]:
        """Yields every stored line of the values and credentials, with a long line split into pieces."""
        for lines in (self._value_lines, self._credential_lines):
            for line in _lines(lines):
                if len(line) > PIECE_BYTES:
                    yield from (line[at : at + PIECE_BYTES] for at in range(0, len(line) - PIECE_BYTES, PIECE_BYTES))
                yield line[-PIECE_BYTES:]


class _TextIndex:
    """A text that is prepared for searching: its unescaped variants, and the set of all short fragments in them."""

    def __init__(self, text: bytes) -> None:
        self._variants = unescaped_variants(text)
        self.fragments = {
            variant.text[at : at + _FRAGMENT_BYTES]
            for variant in self._variants
            for at in range(len(variant.text) - _FRAGMENT_BYTES + 1)
        }

    def spans(self, wanted: Iterable[bytes]) -> Iterator[Span]:
        """Yields the spans of the original text where any wanted string stands, plain or escaped."""
        return (span for secret in set(wanted) for variant in self._variants for span in _occurrences(variant, secret))


def _occurrences(variant: Variant, wanted: bytes) -> Iterator[Span]:
    """Yields where `wanted` occurs in an unescaped variant, as spans of the original text.

    A very short match counts only if it is a whole word.
    """
    text, start = variant.text, -1
    while (start := text.find(wanted, start + 1)) >= 0:
        end = start + len(wanted)
        if len(wanted) >= _WORD_BYTES or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            yield variant.span(start, len(wanted))


def _add_lines(lines: bytearray, value: bytes) -> None:
    """Appends the value's lines to the buffer, stripped, leaving out lines that are too short to be sought."""
    for line in io.BytesIO(value.replace(b"\r", b"\n")):
        line = line.strip()
        if len(line) >= _FRAGMENT_BYTES:
            lines += line + b"\n"


def _lines(lines: bytearray) -> Iterator[bytes]:
    """Yields the lines of a buffer that `_add_lines` has filled."""
    return map(bytes.strip, io.BytesIO(lines))
