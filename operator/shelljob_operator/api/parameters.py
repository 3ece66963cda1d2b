"""Checks the values of a schedule's parameters, and carries them to a job in its annotations.

The functions take the plain JSON of `spec.parameters`, as the command line uses them too and imports no pydantic.
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from . import facts, names
from .dates import parse_date
from .values import Json

MOST_PARAMETERS = 20
LONGEST_NAME = 63
VALUE_BYTES = 1024
NAME_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]*$"
# The variables that steer a shell, a loader, an interpreter or ShellJob itself, and those that a shell overwrites.
RESERVED_NAME_PATTERN = (
    r"^(_|IFS|ENV|HOME|SHELL|SHELLOPTS|PS[0-4]|PROMPT_COMMAND|GLOBIGNORE|EXECIGNORE|POSIXLY_CORRECT|TMPDIR|TMOUT|"
    r"(OLD)?PWD|OPTIND|OPTARG|S?RANDOM|SECONDS|LINENO|E?UID|PPID|GROUPS|ZDOTDIR|LANG|KUBECONFIG|"
    r"(CD|F|LOC|NLS|CLASS|GCONV_|NODE_)?PATH|(NODE|JAVA_TOOL|_JAVA|JDK_JAVA)_OPTIONS|RUBY(OPT|LIB)|"
    r"(HTTPS?|ALL)_PROXY|(https?|all)_proxy|(BASH|LD_|LC_|GLIBC_|MALLOC_|PYTHON|PERL|SHELLJOB_).*)$"
)
# No leading zero, which a shell reads as octal, and few enough digits for a shell's arithmetic.
INTEGER_PATTERN = r"^(0|-?[1-9][0-9]{0,17})$"
_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")  # with the invisible characters, and those that break a line
_LONGEST_ANNOTATION = 64 * 1024


def compile_pattern(pattern: str) -> Any:
    """Returns a parameter's `pattern` compiled by RE2, which matches in linear time. Raises ValueError if it is bad."""
    import re2  # only a schedule with a pattern needs it, and it is slow to import

    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20  # RE2 keeps the last 128 patterns, each of which could otherwise take 8 MiB
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"is not a regular expression that RE2 accepts: {error.args[0].decode()}") from error


def check_value(parameter: Json, value: str) -> None:
    """Raises ValueError, with the cause, unless the value is one that this entry of `spec.parameters` allows."""
    kind, choices, pattern = parameter.get("type"), parameter.get("enum"), parameter.get("pattern")
    if value == parameter.get("default") == "":
        return
    if not value.isprintable() and any(unicodedata.category(one) in _CONTROL_CATEGORIES for one in value):
        raise ValueError(f"{value!r:.80} has a control character")
    if len(value.encode()) > VALUE_BYTES:
        raise ValueError(f"the value is longer than {VALUE_BYTES} bytes")
    if kind == "date":
        parse_date(value)
    if kind == "integer" and not re.fullmatch(INTEGER_PATTERN, value):
        raise ValueError(f"{value!r:.80} is not a whole number of up to 18 digits, without a leading zero")
    if kind == "boolean" and value not in ("true", "false"):
        raise ValueError(f"{value!r:.80} is neither true nor false")
    if choices and value not in choices:
        raise ValueError(f"{value!r:.80} is not one of {', '.join(choices):.300}")
    if pattern is not None and not compile_pattern(pattern).fullmatch(value):
        raise ValueError(f"{value!r:.80} does not match the pattern {pattern}")


def check_values(declared: Sequence[Json], given: Mapping[str, str], *, is_request: bool = False) -> None:
    """Raises ValueError if a given parameter is unknown or has a bad value, or if a required parameter is not given.

    A request may not begin a free string with a dash. A pattern such as `[a-z-]+` is rarely meant to allow an option.
    """
    by_name = {parameter["name"]: parameter for parameter in declared}
    for name, value in given.items():
        if not (parameter := by_name.get(name)):
            raise ValueError(f"the schedule has no parameter {name!r:.80}; it has {', '.join(by_name) or 'none'}")
        try:
            check_value(parameter, value)
        except ValueError as error:
            raise ValueError(f"parameter {name}: {error}") from error
        is_free_string = parameter.get("type", "string") == "string" and "enum" not in parameter
        if is_request and is_free_string and value.startswith("-") and value != parameter.get("default"):
            raise ValueError(f"parameter {name}: {value!r:.80} begins with a dash, and so could be taken for an option")
    if missing := [name for name, parameter in by_name.items() if "default" not in parameter and name not in given]:
        raise ValueError(f"parameter {missing[0]} is required")


def to_annotations(schedule: Json, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the annotations that give a schedule's job its parameters: these checked values, and the defaults."""
    declared = schedule["spec"].get("parameters", ())
    defaults = {parameter["name"]: parameter["default"] for parameter in declared if "default" in parameter}
    changed = {name: value for name, value in given.items() if value != defaults.get(name)}
    unchanged = {name: value for name, value in defaults.items() if name not in changed}
    parts = {names.PARAMETERS_ANNOTATION: changed, names.DEFAULTS_ANNOTATION: unchanged}
    annotations = {key: json.dumps(values, ensure_ascii=False) for key, values in parts.items() if values}
    if changed and not facts.runs_by_hand_only(schedule["spec"]):
        annotations[names.SIDE_RUN_ANNOTATION] = "true"
    return annotations


def changed_values(annotations: Mapping[str, str]) -> dict[str, str]:
    """Returns those of a job's parameters that were given another value than their default."""
    return _parse_annotation(annotations.get(names.PARAMETERS_ANNOTATION))


def all_values(annotations: Mapping[str, str]) -> dict[str, str]:
    """Returns all of a job's parameters by name."""
    return _parse_annotation(annotations.get(names.DEFAULTS_ANNOTATION)) | changed_values(annotations)


def _parse_annotation(text: str | None) -> dict[str, str]:
    """Returns the parameters in an annotation, without any that an edit by hand has made unfit for a variable."""
    try:
        found = json.loads(text) if text and len(text) <= _LONGEST_ANNOTATION else None
    except (ValueError, RecursionError):
        return {}
    return {
        name: value.encode(errors="replace").decode().replace("\0", "")
        for name, value in (found.items() if isinstance(found, dict) else ())
        if isinstance(value, str) and re.fullmatch(NAME_PATTERN, name) and not re.fullmatch(RESERVED_NAME_PATTERN, name)
    }
