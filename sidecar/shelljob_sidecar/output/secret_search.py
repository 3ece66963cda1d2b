"""Finds where a text holds the value of a Secret, or a fragment of a credential.

The search indexes the text, which is small. An index of every fragment of a Secret could take hundreds of megabytes.
"""

import binascii
import heapq
import io
import re
from collections.abc import Iterable, Iterator

from . import credentials, unescaping
from .secret_values import SecretValue
from .unescaping import Variant

PIECE_BYTES = 64  # a long value is sought in pieces of this size, so that it is still found when it was cut
_FRAGMENT_BYTES = 8  # a fragment of a credential of this size is masked wherever it stands
_WORD_BYTES = 4  # a shorter credential is masked only as a whole word, or it would blot out every line
# The total size of the credentials whose fragments are sought. The rest, which are the longest, are masked only whole.
_SEARCHED_BYTES = 16 * 1024
# The names of settings that are kept in Secrets but are useful in a log, and so are not masked.
_PUBLIC_SETTING = re.compile(r"(host|port|user|database)$", re.IGNORECASE)
_URL_SAFE = bytes.maketrans(b"+/", b"-_")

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
        """Stores the lines of a value and of its credentials, and yields the credentials that are not too long."""
        if not any(map(_PUBLIC_SETTING.search, secret.names)):
            _add_lines(self._value_lines, secret.value)
        for credential in credentials.find(*secret):
            _add_lines(self._credential_lines, credential)
            if len(credential) <= _SEARCHED_BYTES:
                yield credential

    def _choose_shortest(self, new: list[bytes]) -> None:
        """Chooses the credentials whose fragments are sought: the shortest, new or known, up to the size limit.

        Among credentials of equal length the newest come first, so that a renewed token takes the old token's place.
        """
        room, known = _SEARCHED_BYTES, sorted(dict.fromkeys([*new, *self._shortest_credentials]), key=len)
        self._shortest_credentials = [credential for credential in known if (room := room - len(credential)) >= 0]
        self._forms = list(
            {form for credential in self._shortest_credentials for form in (credential, *_base64_forms(credential))}
        )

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
        """Yields the spans of the text to mask in an output, which are whole credentials only.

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
        self._variants = unescaping.variants_of(text)
        self.fragments = {
            variant.text[at : at + _FRAGMENT_BYTES]
            for variant in self._variants
            for at in range(len(variant.text) - _FRAGMENT_BYTES + 1)
        }

    def spans(self, wanted: Iterable[bytes]) -> Iterator[Span]:
        """Yields the spans of the original text where any wanted string stands, plain or escaped."""
        return (span for secret in set(wanted) for variant in self._variants for span in _occurrences(variant, secret))


def _occurrences(variant: Variant, wanted: bytes) -> Iterator[Span]:
    """Yields the spans of the original text where the variant has `wanted`. A very short match must be a whole word."""
    text, start = variant.text, -1
    while (start := text.find(wanted, start + 1)) >= 0:
        end = start + len(wanted)
        if len(wanted) >= _WORD_BYTES or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            yield variant.span(start, len(wanted))


def _add_lines(lines: bytearray, value: bytes) -> None:
    """Appends the value's lines to the buffer, stripped, leaving out lines that are too short to be sought."""
    for line in io.BytesIO(value.replace(b"\r", b"\n")):
        if len(line := line.strip()) >= _FRAGMENT_BYTES:
            lines += line + b"\n"


def _lines(lines: bytearray) -> Iterator[bytes]:
    """Yields the lines of a buffer that `_add_lines` has filled."""
    return map(bytes.strip, io.BytesIO(lines))


def _base64_forms(credential: bytes) -> Iterator[bytes]:
    """Yields the forms that the credential can take inside a longer base64 text, standard or URL-safe.

    Base64 encodes three bytes at a time, so there is a form for each of three alignments. Each has only the characters
    that depend on the credential alone.
    """
    for before in range(3):
        encoded = binascii.b2a_base64(bytes(before) + credential, newline=False)
        form = encoded[(8 * before + 5) // 6 : 8 * (before + len(credential)) // 6]
        if len(form) > _WORD_BYTES:
            yield from (form, form.translate(_URL_SAFE))
