"""The encodings in which a secret is still recognised: base64, and the escapes of URLs, JSON, SQL and shells.

For base64, the credential is encoded and the result is sought in the text. For escapes it is the other way round: the
text is unescaped, and the secret is sought as it is.
"""

import binascii
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# A URL's escape for one byte, such as `%2F`.
_PERCENT = re.compile(rb"%[0-9a-fA-F]{2}")
_PERCENT_OR_PLUS = re.compile(_PERCENT.pattern + rb"|\+")
# The escapes of JSON, of Python's repr, and of a shell's '...', $'...' and %q, such as `\n` or `\x2f`.
_BACKSLASH = re.compile(
    rb"""'\\''|'"'"'|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\[0-3][0-7]{2}|\\."""
)
_DOUBLED_QUOTE = re.compile(rb"''|\"\"")  # as SQL, CSV and YAML escape a quote
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_URL_SAFE = bytes.maketrans(b"+/", b"-_")


class Variant(NamedTuple):
    """A text with one kind of escape undone, and the map from its bytes back to the original text."""

    text: bytes
    offsets: Sequence[int]  # where each byte begins in the original, followed by where the last byte ends

    def span(self, start: int, size: int) -> tuple[int, int]:
        """Returns the start and end, in the original text, of the `size` bytes at `start` in this variant."""
        return self.offsets[start], self.offsets[start + size]


def base64_forms(credential: bytes) -> Iterator[bytes]:
    """Yields the forms that the credential can take inside a longer base64 text, standard or URL-safe.

    Base64 encodes three bytes at a time, so there is a form for each of three alignments. Each form has only the
    characters that depend on the credential alone.
    """
    for before in range(3):
        encoded = binascii.b2a_base64(bytes(before) + credential, newline=False)
        first_bit, end_bit = 8 * before, 8 * (before + len(credential))
        form = encoded[(first_bit + 5) // 6 : end_bit // 6]  # the 6-bit characters that lie wholly between the two
        yield from (form, form.translate(_URL_SAFE))


def unescaped_variants(text: bytes) -> list[Variant]:
    """Returns the distinct variants of a text: the text as it is, and the text with each kind of escape undone."""
    return list({variant.text: variant for variant in _all_variants(text)}.values())


def _all_variants(text: bytes) -> Iterator[Variant]:
    """Yields the text as it is, and then with each kind of escape undone, even if that changes nothing."""
    plain = Variant(text, range(len(text) + 1))
    once = _unescape(plain, _BACKSLASH, _decode_backslash)
    yield from (plain, once, _unescape(once, _BACKSLASH, _decode_backslash))  # twice, for JSON under `set -x`
    yield _unescape(plain, _PERCENT, _decode_percent)
    yield _unescape(plain, _PERCENT_OR_PLUS, _decode_percent)
    yield _unescape(plain, _DOUBLED_QUOTE, lambda quotes: quotes[:1])


def _unescape(variant: Variant, escape: re.Pattern[bytes], decode: Callable[[bytes], bytes]) -> Variant:
    """Returns the variant with each match of `escape` replaced by what `decode` makes of it."""
    parts: list[bytes] = []
    offsets: list[int] = []
    position = 0
    for found in escape.finditer(variant.text):
        parts += [variant.text[position : found.start()], decode(found[0])]
        offsets += [*variant.offsets[position : found.start()], *[variant.offsets[found.start()]] * len(parts[-1])]
        position = found.end()
    if not parts:
        return variant
    return Variant(b"".join([*parts, variant.text[position:]]), [*offsets, *variant.offsets[position:]])


def _decode_percent(escape: bytes) -> bytes:
    """Returns the byte that a URL's `%XX` or `+` encodes."""
    return b" " if escape == b"+" else bytes.fromhex(escape[1:].decode())


def _decode_backslash(escape: bytes) -> bytes:
    """Returns the bytes that a backslash escape encodes, or the quote that a shell has escaped inside quotes."""
    if escape.startswith(b"'"):
        return b"'"
    if len(escape) == 2:
        return _CONTROLS.get(escape[1:], escape[1:])
    if escape.startswith(b"\\u"):
        return bytes.fromhex(escape.replace(b"\\u", b"").decode()).decode("utf-16-be", "replace").encode()
    return bytes([int(escape[2:], 16) if escape.startswith(b"\\x") else int(escape[1:], 8)])
