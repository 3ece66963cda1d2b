"""Picks the credentials out of a Secret's value: passwords, tokens and keys, of which even a fragment is masked.

This module reads only the Secret. `secret_search` looks for the credentials in what a script has printed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from json import loads
from urllib.parse import unquote_to_bytes

_CREDENTIAL_WORD = "pass|pwd|secret|token|key"  # a name that contains one of these words is a credential's
_LONG_URL_PART = 16  # a part of a URL with so many bytes may be a token
_NOT_CREDENTIALS = (b"", b"true", b"false", b"null")  # settings such as `use_token: true` hold no credential
_MAX_NESTING = 3  # how deep to look into nested strings, such as a URL in an env file in a JSON string

# These patterns match an opening quote or bracket whether or not it is closed, so that no text is scanned twice.
_QUOTED = rb'"(?:[^"\\\n]++|\\.)*+"?'
# A JSON list or object that starts with a string, such as `["a", "b"]`.
_LIST = re.compile(rb'[\[{]\s*+(?=["\]}])(?:%s|[^\]}"]++)*+' % _QUOTED)
# A credential's name in JSON, YAML, an env or ini file, a connection string or a query. It is matched from the word
# such as "pass" to the start of the value, as in `password: ` or `token_id=`.
_NAME = re.compile(rb"(?:%s)[\w.-]{0,64}+[\"']?[ \t]*+[:=](?!//|=)[ \t]*+" % _CREDENTIAL_WORD.encode(), re.IGNORECASE)
# The text from the start of a line into a setting's name, such as `export DB_`.
_LINE_START = re.compile(rb"(?:^|\n)[ \t-]*(?:export[ \t]+)?[\w.-]*$")
_QUOTE_IN_QUOTES = rb"""'\\''|'"'"'|''"""  # as shells and YAML write it
# A value in double or single quotes, such as `'it''s secret'`.
_VALUE_IN_QUOTES = re.compile(rb"%s|'(?:[^'\n]|%s)*+'" % (_QUOTED, _QUOTE_IN_QUOTES))
_VALUE_TO_LINE_END = re.compile(rb"[^\r\n]*")
# A value that ends at a blank or a separator, such as "secret" in `secret;user=me`.
_VALUE_AMONG_OTHERS = re.compile(rb"[^\s;&,}]*")
# A JSON string. Group 2 is set if the string is a key, as in `"user":`.
_JSON_STRING = re.compile(rb"(%s)(\s*:)?" % _QUOTED)
# A URL inside a text, from the end of its scheme on, such as `://me:secret@db/app`.
_URL = re.compile(rb'://([^\s"]+)')
# A value that is a URL, such as `jdbc:postgresql://db/app`. Group 1 is the part after the scheme.
_LONE_URL = re.compile(rb"[\w+.:-]+://(.+)")
# The body of a PEM key, which follows a line such as `-----BEGIN RSA PRIVATE KEY-----`.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY[ A-Z]*-----((?:[^-]|-(?!----))*+)")
# A line of a .pgpass file, such as `db:5432:app:me:secret`. Group 1 is the password.
_PGPASS_LINE = re.compile(rb"^[^:\s#]+:(?:\d+|\*):[^:\n]+:[^:\n]+:([^\r\n]+)", re.MULTILINE)
# The password in a .netrc file, as in `login me password secret`.
_NETRC_PASSWORD = re.compile(rb"\bpassword\s+(\S+)")
# The public text around a credential, which must not be masked: PEM's BEGIN and END lines, and a URL's scheme. Examples
# are `-----END CERTIFICATE-----` and `https://`.
_FRAME = re.compile(rb"-----(?:BEGIN|END) [ A-Z\d]+-----|^[\w+.-]+://", re.MULTILINE)


def names_a_credential(name: str) -> bool:
    """Returns whether the name of a variable, key or file suggests a password, token or key."""
    return re.search(_CREDENTIAL_WORD, name, re.IGNORECASE) is not None


def find(names: list[str], value: bytes) -> Iterator[bytes]:
    """Yields the credentials in a Secret's value, which may be the whole value or parts such as a URL's password.

    `names` are the names that the value goes by: its variable, its key in the Secret, or its file.
    """
    found = [_embedded_credentials(value, _MAX_NESTING)]
    if any("netrc" in name for name in names):
        found.append(match[1] for match in _NETRC_PASSWORD.finditer(value))
    if any(map(names_a_credential, names)) and not _PGPASS_LINE.search(value):
        found.append(_without_frame(value))
    return (
        credential
        for source in found
        for credential in map(bytes.strip, source)
        if credential.lower() not in _NOT_CREDENTIALS
    )


def _without_frame(value: bytes) -> Iterator[bytes]:
    """Yields the parts to mask of a value whose name, such as PASSWORD, makes the whole value a credential.

    The parts left out are JSON's keys, PEM's BEGIN and END lines, and a URL's scheme.
    """
    is_json = bool(re.match(rb'\s*[\[{]\s*["{\[]', value)) and value.rstrip().endswith((b"}", b"]"))
    for text in _json_values(value) if is_json else [value]:
        yield from _FRAME.split(text)


def _embedded_credentials(text: bytes, levels: int) -> Iterator[bytes]:
    """Yields the credentials in the text's URLs, private keys, .pgpass lines and named settings.

    JSON strings with escapes are unquoted and searched too, to a depth of `levels`.
    """
    lone_url = _LONE_URL.fullmatch(text.strip())  # its password may have spaces and quotes
    for url in [lone_url] if lone_url else _URL.finditer(text):
        for part in _url_credentials(url[1]):
            yield from (part, unquote_to_bytes(part))
    yield from (key[1] for key in _PRIVATE_KEY.finditer(text) if b"\\n" not in key[1])
    yield from (re.sub(rb"\\(.)", rb"\1", line[1]) for line in _PGPASS_LINE.finditer(text))
    yield from _named_values(text)
    if levels > 1 and b"\\" in text:
        for string in _JSON_STRING.finditer(text):
            if b"\\" in string[1]:
                yield from _embedded_credentials(_unquoted(string[1]), levels - 1)


def _url_credentials(url: bytes) -> Iterator[bytes]:
    """Yields a URL's password, and the URL's other parts that are long enough to be tokens. `url` lacks its scheme."""
    login, _, address = url.rpartition(b"@")
    user, colon, password = login.partition(b":")
    if b"/" in user:  # the @ is in the path or the query
        address = url
    elif colon:
        yield password
    if len(user) >= _LONG_URL_PART and not password and b"/" not in user:  # a token in the place of a name
        yield user
    path, _, query = address.partition(b"?")
    parts = [*path.split(b"/")[1:], *(pair.partition(b"=")[2] for pair in query.split(b"&"))]
    yield from (part for part in parts if len(part) >= _LONG_URL_PART)


def _named_values(text: bytes) -> Iterator[bytes]:
    """Yields the values of the settings that are named like a credential, as in `password=...`."""
    end = 0
    for name in _NAME.finditer(text):
        start = name.end()
        if start < end:  # inside the last value
            continue
        if value := _LIST.match(text, start):
            yield from _json_values(value[0])
        elif value := _VALUE_IN_QUOTES.match(text, start):
            yield from _FRAME.split(_unquoted(value[0]))
        else:
            starts_its_line = _LINE_START.search(text, max(0, name.start() - 80), name.start())
            value = (_VALUE_TO_LINE_END if starts_its_line else _VALUE_AMONG_OTHERS).match(text, start)
            assert value
            yield from _FRAME.split(value[0])
        end = value.end()


def _json_values(text: bytes) -> Iterator[bytes]:
    """Yields the strings in a JSON text that are values and not keys, unquoted."""
    return (_unquoted(string[1]) for string in _JSON_STRING.finditer(text) if not string[2])


def _unquoted(quoted: bytes) -> bytes:
    """Returns a quoted string without its quotes and escapes, as JSON or else a shell would read it."""
    if quoted.startswith(b"'"):
        return re.sub(_QUOTE_IN_QUOTES, b"'", quoted[1:-1])
    with suppress(ValueError):
        return str(loads(quoted)).encode()
    return re.sub(rb'\\(["\\$`])', rb"\1", quoted[1:].removesuffix(b'"'))  # as a shell reads it
