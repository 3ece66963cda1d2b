"""Expands `$(NAME)` references as the kubelet does in a container's command, arguments and variables.

This module stands apart from `environment` so that `shelljob convert`, which also runs on systems other than Linux, can
use the pattern without importing the supervisor's code for starting processes.
"""

import re

# What the kubelet rewrites: `$$`, and a reference such as `$(HOME)`. Group 1 is the variable's name.
ESCAPE_OR_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def expand(text: str, variables: dict[str, str]) -> str:
    """Returns the text with `$(NAME)` replaced by the variable's value and `$$` by `$`. An unknown `$(NAME)` stays."""
    return ESCAPE_OR_REFERENCE.sub(lambda match: "$" if match[1] is None else variables.get(match[1], match[0]), text)
