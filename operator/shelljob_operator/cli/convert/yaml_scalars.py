"""Spells single values in YAML, so that people can read them and kubectl reads them back as they were."""

import json
import re
from typing import Any

import yaml

# kubectl takes more words for numbers and booleans than PyYAML does, such as 1e3, 08, 0o17 and y.
_NO_STRING_TO_KUBECTL = re.compile(r"[yYnN]|[-+]?(0[xXoObB][0-9a-fA-F_]+|[0-9._]+([eE][-+]?[0-9_]+)?)")
# The characters that YAML can hold without an escape, besides the tab and the line feed.
_PRINTABLE = " -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010ffff"
# Any other character, such as a tab, a line feed or ESC, which a one-line string must escape.
_NEEDS_ESCAPE = re.compile(f"[^{_PRINTABLE}]")
# Text that a literal block (`|`) can hold unchanged: it has a word, and no tab before the first one.
# So "a\n\tb" fits, and "\ta\nb" does not.
_FITS_A_BLOCK = re.compile(f"(?=[ \n]*[^ \n\t])[\t\n{_PRINTABLE}]*")
# What YAML would take for syntax, or strip, in a string without quotes, as in `*.txt` or `note: this`.
_SYNTAX = re.compile(r"""^(?:[ ,\[\]{}#&*!|>'"%@`]|[-?:](?: |$)|---|\.\.\.)|: | #|[ :]$""")
_RESOLVER: Any = yaml.resolver.Resolver()
INDENT = "  "


def on_one_line(value: Any, style: str = "") -> str:
    """Returns a scalar or an empty collection as one line. A string gets quotes if it needs them or has a `style`."""
    if isinstance(value, dict | list):
        return json.dumps(value)
    if not isinstance(value, str):
        return str(yaml.representer.SafeRepresenter().represent_data(value).value)
    if style not in ("", "'") or _NEEDS_ESCAPE.search(value):
        return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
    if style or not _can_be_bare(value):
        return "'" + value.replace("'", "''") + "'"
    return value


def _can_be_bare(text: str) -> bool:
    """Returns whether a line of printable text can be written without quotes, and kubectl still reads it unchanged."""
    if _SYNTAX.search(text) or _NO_STRING_TO_KUBECTL.fullmatch(text):
        return False
    return bool(_RESOLVER.resolve(yaml.ScalarNode, text, (True, False)) == _RESOLVER.DEFAULT_SCALAR_TAG)


def needs_block(value: Any) -> bool:
    """Returns whether a value is a string with line breaks that a literal block can hold."""
    return isinstance(value, str) and "\n" in value and bool(_FITS_A_BLOCK.fullmatch(value))


def as_block(text: str) -> tuple[str, list[str]]:
    """Returns the header of a literal block, such as `|-`, and the block's lines before they are indented."""
    indentation = str(len(INDENT)) if text[0] in " \n" else ""
    ending = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    return f"|{indentation}{ending}", text.removesuffix("\n").split("\n")
