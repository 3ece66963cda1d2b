"""Carries bytes in numbered environment variables, compressed.

The data is in base64 because the kubelet rewrites `$(NAME)` in a variable, and base64 has no `$`.
"""

import binascii
import zlib
from collections.abc import Mapping

_MAX_VARIABLE_LENGTH = 64 * 1024  # half of what Linux allows for one variable


def to_variables(data: bytes, prefix: str) -> dict[str, str]:
    """Returns the variables that carry the data. Each name is the prefix and a number."""
    text = binascii.b2a_base64(zlib.compress(data, 1), newline=False).decode()
    return {
        f"{prefix}{index}": text[start : start + _MAX_VARIABLE_LENGTH]
        for index, start in enumerate(range(0, len(text), _MAX_VARIABLE_LENGTH))
    }


def from_variables(environment: Mapping[str, str], prefix: str) -> bytes:
    """Returns the data that `to_variables` put in the variables with this prefix."""
    stream, parts = zlib.decompressobj(), list[bytes]()
    while not stream.eof:
        parts.append(stream.decompress(binascii.a2b_base64(environment[f"{prefix}{len(parts)}"])))
    return b"".join(parts)
