"""Converts a container's command into a ShellJob's `script` or `command`.

A command such as `sh -c TEXT` becomes a `script` if TEXT would behave the same in a file. Any other stays a `command`.
"""

import re
import shlex
from pathlib import PurePosixPath
from typing import NamedTuple

from ...api.values import Json, escape_dollars
from ...local.variable_references import ESCAPE_OR_REFERENCE
from .conversion import Conversion, without_empty
from .originals import Container, PodSpec

_SHELLS = ("sh", "bash", "dash", "ash")
# A bare command name or an absolute path with no special characters, such as `bash` or `/bin/sh`.
_PLAIN_PATH = re.compile(r"(/[-\w.]+)+|\w+")
# The shell options that do the same on a `set` line as on the command line, and besides them `c` and `l`. An example is
# `-euc`.
_OPTIONS = re.compile(r"-[aCcEeflTuxo]+|\+[aCEefTuxo]+")
_NAMED_OPTIONS = (
    "allexport",
    "errexit",
    "errtrace",
    "functrace",
    "noclobber",
    "noglob",
    "nounset",
    "pipefail",
    "xtrace",
)
# A key of a ConfigMap or Secret, which `envFrom` may turn into a variable, such as `db.host`.
_IMPORTABLE_NAME = re.compile(r"[-._a-zA-Z0-9]+")
# A variable that the kubelet sets for a Service in the namespace, such as `REDIS_SERVICE_HOST`.
_SERVICE_VARIABLE = re.compile(r"[A-Z0-9_]+_(SERVICE_HOST|PORT(_[A-Z0-9_]+)?)")
# Shell code that looks at its own name, options, line numbers or command line, which differ in a file. Examples are
# `$0`, `$-` and `$LINENO`.
_SELF_REFERENCE = re.compile(r"\$\{?[#!]?[-0]|\bBASH_(SOURCE|ARGV0|EXECUTION_STRING|LINENO)\b|\bLINENO\b|/cmdline\b")
# A command that sets a trap on SIGTERM, such as `trap 'kill $pid' INT TERM`.
_TERM_TRAP = re.compile(r"\btrap\s+(?:--\s+)?(?:'[^']*'|\"[^\"]*\"|[^\s'\"]+)(?: +\w+){,8} +(?:SIGTERM|TERM|15)\b")
# A line break that is not escaped and does not follow `&` or `|`, so that another command comes after it.
# An example is the break between the lines `cd /data` and `rm old`.
_SECOND_COMMAND_LINE = re.compile(r"[^\\&|]\n")
# A line that holds no command: an empty line, or a comment such as `# clean up`.
_COMMENT_OR_EMPTY_LINE = re.compile(r"^[ \t]*(#.*)?(\n|\Z)", re.MULTILINE)
# A command that makes the shell exit when a command fails, such as `set -eu` or `set -o errexit`.
_STOPS_ON_FAILURE = re.compile(r"\bset\b.{,40}( -[a-zA-Z]*e|errexit)")


class ShellCall(NamedTuple):
    """The parts of a command of the form `SHELL OPTIONS -c TEXT ARG0 ARGS`."""

    shell: str
    login: bool
    options: list[str]  # as words for `set`, without -c and -l
    text: str
    operands: list[str]  # ARG0 and ARGS


def convert_program(container: Container, pod: PodSpec, conversion: Conversion) -> Json:
    """Returns the `script` or `command`, and the `args`, with which a ShellJob runs what the container ran."""
    command = container.command or _given_entrypoint(container, conversion)
    as_command = without_empty(command=command, args=container.args) if command else {"command": container.args}
    call = _parse_shell_call([*command, *container.args])
    if call is None:
        return as_command
    if why := _why_no_script(call, container, pod):
        conversion.advise(f"it stays a command, not a script, because {why}")
        return as_command
    text, *operands = map(_as_kubelet_expands, (call.text, *call.operands))
    if text != call.text:
        conversion.note("`$$` is now written `$`, which is what Kubernetes gave the shell")
    if operands:
        conversion.note(f"the word after the script, {operands[0]!r:.40}, was its unused `$0`, and is dropped")
    return without_empty(script=_script_text(call, text, conversion), args=operands[1:])


def traps_sigterm(container: Container, conversion: Conversion) -> bool:
    """Returns whether the container runs a shell whose `-c` text sets a trap on SIGTERM."""
    call = _parse_shell_call([*(container.command or _given_entrypoint(container, conversion)), *container.args])
    return bool(call and _TERM_TRAP.search(call.text))


def script_that_runs(words: list[str]) -> str:
    """Returns a shell script that executes the given command."""
    return f"#!/usr/bin/env sh\nexec {shlex.join(words)}\n"


def _given_entrypoint(container: Container, conversion: Conversion) -> list[str]:
    """Returns the user's --entrypoint for a container that has no command, and records an error if none was given."""
    given = conversion.choices.entrypoints
    key = next((name for name in conversion.option_names() if name in given), None)
    words = given.get(key)
    if words is None or not (words or container.args):
        wanted = "Entrypoint ('' if it has none)" if container.args else "Entrypoint and then its Cmd"
        conversion.refuse(
            "it has no command, and a ShellJob does not run the image's entrypoint. Pass --entrypoint with the image's "
            f"{wanted}, which `docker inspect {container.image}` shows"
        )
        return ["entrypoint"]  # a stand-in, with which the rest of the Job can be checked
    conversion.entrypoint_images[key] = container.image
    return list(map(escape_dollars, words))  # the kubelet expands nothing in an image's entrypoint


def _parse_shell_call(words: list[str]) -> ShellCall | None:
    """Returns the parts of a command like `sh -c TEXT`, or None for any other command or unknown option."""
    if words[0] in ("env", "/usr/bin/env", "/bin/env"):
        words = words[1:]
    if not words or not _PLAIN_PATH.fullmatch(words[0]) or PurePosixPath(words[0]).name not in _SHELLS:
        return None
    shell, *rest = words
    letters, options = "", []
    while rest and rest[0].startswith(("-", "+")):
        word = rest.pop(0)
        if word == "--":
            break
        word = "-l" if word == "--login" else word
        names, rest = rest[: word.count("o")], rest[word.count("o") :]
        if not _OPTIONS.fullmatch(word) or any(name not in _NAMED_OPTIONS for name in names):
            return None
        letters += word
        if len(settable := re.sub("[cl]", "", word)) > 1:
            options += [settable, *names]
    return ShellCall(shell, "l" in letters, options, rest[0], rest[1:]) if "c" in letters and rest else None


def _why_no_script(call: ShellCall, container: Container, pod: PodSpec) -> str | None:
    """Returns why the TEXT of `sh -c TEXT` might behave differently if run from a file, or None if it would not."""
    for word in (call.text, *call.operands):
        for match in _kubelet_substitutions(word):
            if match[1] is not None and _may_be_set(match[1], container):
                return f"Kubernetes puts a variable of that name, if there is one, in place of {match[0]}"
    if found := _SELF_REFERENCE.search(_as_kubelet_expands(call.text)):
        return f"`{found[0]}` can differ in a file"
    if "$${" in call.text:
        return "`$${` may be meant for a tool that fills in variables first, such as Flux"
    if re.search("[\r\ufeff]", call.text):
        return "a script would lose its carriage returns or its byte-order mark"
    if pod.share_process_namespace or pod.host_pid:
        return "other processes can see its command line, and may look for it"
    return None


def _kubelet_substitutions(word: str) -> list[re.Match[str]]:
    """Returns the matches for each `$$` and `$(NAME)` that the kubelet looks at, up to the word's last `)`."""
    # Past the last `)` no `$(` is closed, and trying to match each `$(` there would take quadratic time.
    return list(ESCAPE_OR_REFERENCE.finditer(word, 0, word.rfind(")") + 1))


def _as_kubelet_expands(word: str) -> str:
    """Returns a word as the kubelet passes it to the container, provided that it names no variable that is set."""
    head, bracket, tail = word.rpartition(")")
    expanded_head = ESCAPE_OR_REFERENCE.sub(lambda match: "$" if match[1] is None else match[0], head + bracket)
    return expanded_head + tail.replace("$$", "$")


def _may_be_set(name: str, container: Container) -> bool:
    """Returns whether the container may have a variable of this name, from `env`, `envFrom` or a Service."""
    imported = any(
        name.startswith(source.prefix) and _IMPORTABLE_NAME.fullmatch(name, len(source.prefix))
        for source in container.env_from
    )
    return (
        imported or bool(_SERVICE_VARIABLE.fullmatch(name)) or any(name == variable.name for variable in container.env)
    )


def _script_text(call: ShellCall, text: str, conversion: Conversion) -> str:
    """Returns a shell's `-c` text as a script, with a `#!` line for that shell and a `set` line for its options.

    The `#!` line also keeps ShellJob from adding `-eo pipefail`.
    """
    env = "/usr/bin/env -S " if call.login else "/usr/bin/env "
    search = "" if call.shell.startswith("/") else env
    shebang = f"#!{search}{call.shell}{' -l' if call.login else ''}\n"
    text = text.removeprefix(shebang)
    if text.startswith("#!"):
        conversion.advise(f"the text's own #! line was only a comment to {call.shell}, and still is")
    settings = f"set {' '.join(call.options)}\n" if call.options else ""
    commands = _COMMENT_OR_EMPTY_LINE.sub("", text).strip()
    if _SECOND_COMMAND_LINE.search(commands) and not _STOPS_ON_FAILURE.search(settings + commands):
        conversion.advise("as before, the script goes on after a command fails; `set -e` would stop it")
    return shebang + settings + text + ("" if text.endswith(("\n", "\\")) else "\n")
