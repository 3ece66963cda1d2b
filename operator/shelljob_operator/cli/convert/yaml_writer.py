"""Writes YAML that people can read, and that kubectl reads back as it was."""

import re
from typing import Any

import yaml

# kubectl takes more words for numbers and booleans than PyYAML does, such as 1e3, 08, 0o17 and y.
_NO_STRING_TO_KUBECTL = re.compile(r"[yYnN]|[-+]?(0[xXoObB][0-9a-fA-F_]+|[0-9._]+([eE][-+]?[0-9_]+)?)")
# Text that a literal block (`|`) can hold unchanged: printable characters, with no tab before the first word.
_FITS_A_BLOCK = re.compile(
    r"(?!\s*\t)[\t\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010ffff]*"
)
# A value in YAML output that has line breaks but was written in double quotes.
_QUOTED_MULTILINE_TEXT = re.compile(r'[-:] "(?:[^"\\\n]|\\[^n])*+\\n')
_NO_FOLDING = 1 << 30  # a line width that no line reaches


class _Representer(yaml.representer.SafeRepresenter):
    """A YAML representer that writes no aliases, and chooses each string's style for people and for kubectl."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Returns a string's YAML node: a block if it has several lines, and quoted if kubectl would misread it."""
        style = "|" if "\n" in data else "'" if _NO_STRING_TO_KUBECTL.fullmatch(data) else None
        if "\x85" in data:
            style = '"'  # any other style would turn this character into a line break
        return yaml.ScalarNode("tag:yaml.org,2002:str", data, style=style)


class _FastDumper(_Representer, yaml.CSafeDumper):
    """The fast dumper, libyaml, which quotes a script on one line if it has a tab, an emoji or a trailing space."""


class _BlockDumper(_Representer, yaml.SafeDumper):
    """The slow dumper, in Python, which writes a script as a block whenever a block can hold it."""

    def analyze_scalar(self, scalar: str) -> Any:
        """Returns PyYAML's analysis of a string, changed to allow a block for any text that a block can hold."""
        analysis = super().analyze_scalar(scalar)
        analysis.allow_block = bool(scalar.strip() and _FITS_A_BLOCK.fullmatch(scalar))
        return analysis


_Representer.add_representer(str, _Representer.represent_str)


def as_yaml(document: dict[str, Any]) -> str:
    """Returns a document as YAML. The slow dumper is used only if the fast one has put a script on one line."""

    def dump(dumper: Any) -> str:
        text: str = yaml.dump(document, Dumper=dumper, sort_keys=False, allow_unicode=True, width=_NO_FOLDING)
        return text

    text = dump(_FastDumper)
    return dump(_BlockDumper) if _QUOTED_MULTILINE_TEXT.search(text) else text
