"""The line at which -e ended a bash script. An ERR trap notes it, and its text is looked up as it was written."""

import re
from typing import NamedTuple

from ..system import storage
from .shell_code import ShellCode

_MOST_BYTES = 1 << 20
_COMPARED_LETTERS = 100
# What bash and dash say, after the file and the line, of an error that ends the script whatever its options.
_FATAL_ERROR = (
    r"(?:line )?(\d+): .*(?:unbound variable|parameter (?:null or )?not set|(?i:syntax error|bad substitution))"
)
_ENDS_A_BLOCK = r"(?:done|fi|esac)\b|[})]"
_NOTE = (
    '{ case $BASH_SUBSHELL$- in 0*e*) builtin printf "%s\\0" "$?" "$LINENO" "${PIPESTATUS[*]}" "${BASH_SOURCE[0]-}"'
    ' "$BASH_COMMAND" >> NOTES || :; esac; } 2>/dev/null'
)


class Statement(NamedTuple):
    first_line: int
    last_line: int
    text: str

    def spans(self, line: int) -> bool:
        return self.first_line <= line <= self.last_line

    def has(self, command: str) -> bool:
        """Bash respaces a command, and rewrites its redirections."""
        start = "".join(re.split(r"\n|\d?[<>]|&>", command[:_COMPARED_LETTERS], maxsplit=1)[0].split())
        return start in "".join(self.text.split()) and not self.text.startswith("#")


class Failure(NamedTuple):
    file: str
    line: int
    text: str
    code: int | None = None  # None if it is the script's own


class Tracer:
    """For one run of one script."""

    def __init__(self, code: ShellCode) -> None:
        self._code = code
        self._notes = storage.in_memory(b"")
        self.command = ""
        if not code.would_notice_an_error_trap():
            self.command = f"trap '{_NOTE.replace('NOTES', self._notes)}' ERR"
            self.command += "; set -E" if code.allows_tracing_functions() else ""

    def failure(self, path: str, script: bytes, last_errors: list[str]) -> Failure | None:
        """Returns where the script failed. `script` is the text that was run from `path`."""
        return self._noted(path, script) or self._told_by_shell(path, script, last_errors)

    def _told_by_shell(self, path: str, script: bytes, last_errors: list[str]) -> Failure | None:
        """An unset variable sets off no ERR trap, and under `set -v` we have none, but the shell prints the line."""
        statements = _statements(_text(script))
        for error in reversed(last_errors):
            if error.startswith(f"{path}: ") and (fatal := re.match(_FATAL_ERROR, error[len(path) + 2 :])):
                found = [one for one in statements if one.spans(int(fatal[1])) and one.text]
            elif self._code.echoes_itself() and (found := [one for one in statements if one.text == error.strip()]):
                found = found if len(found) == 1 and not re.match(_ENDS_A_BLOCK, found[0].text) else []
            else:
                continue
            return Failure(path, found[0].first_line, found[0].text) if found else None
        return None

    def _noted(self, path: str, script: bytes) -> Failure | None:
        """Returns the first failure: an EXIT trap may fail after it."""
        try:
            code, line, codes, file, command, *_ = storage.read(self._notes, _MOST_BYTES).split(b"\0")
            failure = Failure(_text(file), int(line), _text(command), int(code))
        except ValueError:
            return None
        if command.startswith((b"[[", b"((")):  # these have not set PIPESTATUS yet
            codes = code
        if code not in codes.split():  # a loop's redirection failed, and bash tells of the command before
            return None
        source = script if failure.file == path else storage.read(failure.file, _MOST_BYTES)
        statements = _statements(_text(source))
        return (_in_pipeline if b" " in codes else _alone)(failure, statements) or _in_exit_trap(failure, statements)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _statements(source: str) -> list[Statement]:
    """Its lines, those that are continued being joined."""
    found: list[Statement] = []
    parts: list[str] = []
    for number, line in enumerate([*source.split("\n"), ""], 1):
        line = line.strip()
        parts.append(line.removesuffix("\\").rstrip())
        if line.startswith("#") or not line.endswith(("\\", "|", "&&")):
            found.append(Statement(number - len(parts) + 1, number, " ".join(parts)))
            parts = []
    return found


def _in_pipeline(failure: Failure, statements: list[Statement]) -> Failure | None:
    """Bash names one part of it. Its line is the last, or if it ends in a loop, that of the command before it."""
    pipelines = [one for one in statements if "|" in one.text and one.has(failure.text)]
    later = [one for one in pipelines if one.first_line > failure.line][:1]
    candidates = [
        *(one for one in pipelines if one.spans(failure.line)),
        *(one for one in later if re.search(r"\|\s*(while|until|for|if|[{(])", one.text)),
        *(one for one in reversed(pipelines) if one.first_line < failure.line),
    ]
    return _shown(failure, candidates[0], candidates[0].text) if candidates else None


def _alone(failure: Failure, statements: list[Statement]) -> Failure | None:
    """Better no line than a wrong one: in a trap or an `eval`, bash counts lines from elsewhere."""
    command = failure.text.partition("\n")[0]
    if "\n" in failure.text:
        begun = [one for one in statements if one.first_line <= failure.line and one.has(command)]
        return _shown(failure, begun[-1], begun[-1].text) if begun else None
    statement = next((one for one in statements if one.spans(failure.line)), None)
    if not statement or re.search(r"\btrap\s+['\"]", statement.text):
        return None
    if statement.text.startswith(")") or (statement.has(command) and re.search(r";|&&|\|\|", statement.text)):
        return _shown(failure, statement, command)
    # After a function has returned, bash names the last command inside it.
    called = set(re.findall(r"[\w:-]+", statement.text)) - _function_names([statement])
    calls = command.startswith("return") or _function_names(statements) & called
    return _shown(failure, statement, statement.text) if calls or statement.has(command) else None


def _in_exit_trap(failure: Failure, statements: list[Statement]) -> Failure | None:
    """Names the script's one trap. Inside a trap, bash tells of the command that ran before it."""
    traps = [one for one in statements if re.search(r"(?:^|[;&|({] *)trap +(?!- )", one.text)]
    ran_before = any(one.has(failure.text) for one in statements)
    if len(traps) != 1 or not ran_before or any(re.search(r"\beval\b", one.text) for one in statements):
        return None
    found = re.search(r"trap .* (?:EXIT|0)\b(?: +\w+)*", traps[0].text)
    return failure._replace(line=traps[0].first_line, text=found[0]) if found else None


def _function_names(statements: list[Statement]) -> set[str]:
    heads = (re.match(r"function\s+([\w:-]+)|([\w:-]+)\s*\(\)", one.text) for one in statements)
    return {head[1] or head[2] for head in heads if head}


def _shown(failure: Failure, statement: Statement, text: str) -> Failure:
    return failure._replace(line=statement.first_line, text=f"{text} ..." if "\n" in failure.text else text)
