"""A script's text as it is run: as it was written, but for what an editor or a template did to it."""

import re

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def of_script(text: bytes) -> bytes:
    text = text.removeprefix(_BYTE_ORDER_MARK)
    if b"\n" not in text:  # with CR alone the file is one line, and under a first comment it would succeed at nothing
        text = text.replace(b"\r", b"\n")
    blank = text[: len(text) - len(text.lstrip())]
    if blank.endswith(b"\n") and text.startswith(b"#!", len(blank)):  # as Helm's `nindent` leaves it
        text = text[len(blank) :]
    return text.replace(b"\r\n", b"\n") if text.partition(b"\n")[0].endswith(b"\r") else text


def of_file(path: str, text: bytes) -> bytes:
    """Data is left alone."""
    script = of_script(text)
    return script if is_script(path, script) else text


def is_script(path: str, text: bytes) -> bool:
    return text.startswith(b"#!") or path.endswith((".sh", ".bash"))


def squeezed(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\n\\")


def quoted(text: str) -> str:
    """Returns the text as one word of a shell."""
    return "'" + text.replace("'", "'\\''") + "'"


def runs_itself(text: bytes) -> bool:
    """Such as `exec flock lock "$0"`, or `sudo "$0" "$@"`."""
    if not any(name in text for name in (b"$0", b"${0}", b"BASH_SOURCE")):
        return False
    itself = rb'"?\$(0|\{0\}|\{?BASH_SOURCE(\[0\])?\}?)"?(?=[\s;]|$)(?![ \t]*(!?~|[=!]=))'  # not awk's $0
    run = rb'(^[ \t]*|(;|&&|\|\|)[ \t]*|\b(exec|flock|xargs)\b[^\n<>|;#(]*[ \t])%s|%s[ \t]+"\$@"'
    return re.search(run % (itself, itself), text, re.MULTILINE) is not None
