"""Finds the line at which a script failed, for the job's status message.

Under bash, an ERR trap notes the command at which `set -e` ended the script. Bash's line numbers and command texts are
not always right, so the note is checked against the script, and the line is shown as it was written. Without a note,
the shell's own error message may give the line.
"""

import re
from typing import NamedTuple

from ..system import safe_files
from .script_analysis import ScriptAnalysis

_MAX_READ_BYTES = 1 << 20  # the most that is read of the notes, or of a sourced file
_COMPARED_LENGTH = 100  # how much of a command's start is looked for in the script
# What bash and dash say, after the file and the line, of an error that ends the script whatever its options. An example
# is `line 7: DB: unbound variable`.
_FATAL_ERROR = (
    r"(?:line )?(\d+): .*(?:unbound variable|parameter (?:null or )?not set|(?i:syntax error|bad substitution))"
)
# The word or bracket that ends a compound command, such as `done` or `}`.
_ENDS_A_BLOCK = r"(?:done|fi|esac)\b|[})]"
# The ERR trap's command. In the main shell, and only while -e is on, it appends five fields to the file NOTES, each
# ended by a NUL: the exit code, the line, the pipeline's exit codes, the file and the command. Standard error is closed
# off so that `set -x` does not show it.
_ERR_TRAP = (
    '{ case $BASH_SUBSHELL$- in 0*e*) builtin printf "%s\\0" "$?" "$LINENO" "${PIPESTATUS[*]}" "${BASH_SOURCE[0]-}"'
    ' "$BASH_COMMAND" >> NOTES || :; esac; } 2>/dev/null'
)


class Statement(NamedTuple):
    """One logical line of a script, which includes any continuation lines, with its first and last line numbers."""

    first_line: int
    last_line: int
    text: str

    def spans(self, line: int) -> bool:
        """Returns whether the line with this number is part of the statement."""
        return self.first_line <= line <= self.last_line

    def contains(self, command: str) -> bool:
        """Returns whether the statement contains the command, whose text is given as bash's $BASH_COMMAND has it.

        Bash respaces a command and rewrites its redirections, so white space is ignored and only the part before the
        first redirection is compared.
        """
        start = "".join(re.split(r"\n|\d?[<>]|&>", command[:_COMPARED_LENGTH], maxsplit=1)[0].split())
        return start in "".join(self.text.split()) and not self.text.startswith("#")


class Failure(NamedTuple):
    """The place where a script failed: the file, the line's number and text, and the command's exit code."""

    file: str
    line: int
    text: str
    code: int | None = None  # None if only the exit code of the whole script is known


class FailureTracer:
    """Finds the line at which one run of one script failed, by an ERR trap or from the shell's error messages."""

    def __init__(self, analysis: ScriptAnalysis) -> None:
        self._analysis = analysis
        self._notes = safe_files.in_memory(b"")
        # The bash command that sets the ERR trap. It is empty if the trap could change what the script does.
        self.trap_command = ""
        if not analysis.would_notice_an_error_trap():
            self.trap_command = f"trap '{_ERR_TRAP.replace('NOTES', self._notes)}' ERR"
            self.trap_command += "; set -E" if analysis.allows_tracing_functions() else ""

    def find_failure(self, path: str, script: bytes, last_errors: list[str]) -> Failure | None:
        """Returns where the script failed, or None if that is not certain.

        `script` is the text that was run from `path`, and `last_errors` are the last lines of its standard error.
        """
        return self._from_trap_notes(path, script) or self._from_error_messages(path, script, last_errors)

    def _from_error_messages(self, path: str, script: bytes, last_errors: list[str]) -> Failure | None:
        """Returns the failing line that the shell's last lines on standard error reveal, if any.

        A syntax error or an unset variable sets off no ERR trap, but the shell prints the line's number. Under `set -v`
        there is no ERR trap, but the shell prints the line itself.
        """
        statements = _statements(_decode(script))
        for error in reversed(last_errors):
            if error.startswith(f"{path}: ") and (fatal := re.match(_FATAL_ERROR, error[len(path) + 2 :])):
                named = [statement for statement in statements if statement.spans(int(fatal[1])) and statement.text]
                return Failure(path, named[0].first_line, named[0].text) if named else None
            if self._analysis.echoes_itself():
                echoed = [statement for statement in statements if statement.text == error.strip()]
                if echoed:
                    # The echoed line must be unique, and the end of a block does not say which command in it failed.
                    is_certain = len(echoed) == 1 and not re.match(_ENDS_A_BLOCK, echoed[0].text)
                    return Failure(path, echoed[0].first_line, echoed[0].text) if is_certain else None
        return None

    def _from_trap_notes(self, path: str, script: bytes) -> Failure | None:
        """Returns the first failure that the ERR trap noted, if the script's text confirms it.

        Later notes are ignored, because an EXIT trap may fail after the command that ended the script.
        """
        try:
            code, line, codes, file, command, *_ = safe_files.read(self._notes, _MAX_READ_BYTES).split(b"\0")
            failure = Failure(_decode(file), int(line), _decode(command), int(code))
        except ValueError:
            return None
        if command.startswith((b"[[", b"((")):  # bash has not set PIPESTATUS for these commands yet
            codes = code
        if code not in codes.split():  # a loop's redirection failed, and bash reports the command before it
            return None
        source = script if failure.file == path else safe_files.read(failure.file, _MAX_READ_BYTES)
        statements = _statements(_decode(source))
        locate = _locate_pipeline if b" " in codes else _locate_command
        return locate(failure, statements) or _locate_exit_trap(failure, statements)


def _decode(data: bytes) -> str:
    return data.decode(errors="replace")


def _statements(source: str) -> list[Statement]:
    """Splits a script into statements, joining each line that ends in a backslash, `|` or `&&` to the next."""
    found: list[Statement] = []
    parts: list[str] = []
    for number, line in enumerate([*source.split("\n"), ""], 1):
        line = line.strip()
        parts.append(line.removesuffix("\\").rstrip())
        if line.startswith("#") or not line.endswith(("\\", "|", "&&")):
            found.append(Statement(number - len(parts) + 1, number, " ".join(parts)))
            parts = []
    return found


def _locate_pipeline(failure: Failure, statements: list[Statement]) -> Failure | None:
    """Returns the failure with the line and text of the whole pipeline that failed, or None if none matches.

    Bash reports only one command of a pipeline. The line that it reports is the pipeline's last line or, if the
    pipeline ends in a loop, the line of the command before the pipeline.
    """
    pipelines = [statement for statement in statements if "|" in statement.text and statement.contains(failure.text)]
    later = [statement for statement in pipelines if statement.first_line > failure.line][:1]
    candidates = [
        *(statement for statement in pipelines if statement.spans(failure.line)),
        *(statement for statement in later if re.search(r"\|\s*(while|until|for|if|[{(])", statement.text)),
        *(statement for statement in reversed(pipelines) if statement.first_line < failure.line),
    ]
    return _at_statement(failure, candidates[0], candidates[0].text) if candidates else None


def _locate_command(failure: Failure, statements: list[Statement]) -> Failure | None:
    """Returns the failure of a single command with the script's own text for it, or None if that text is not found.

    Naming no line is better than naming a wrong line: in a trap or an `eval`, bash counts lines from another start.
    """
    command = failure.text.partition("\n")[0]
    if "\n" in failure.text:
        # A command of several lines is shown by its first line, which may come before the line that bash reports.
        matches = [
            earlier for earlier in statements if earlier.first_line <= failure.line and earlier.contains(command)
        ]
        return _at_statement(failure, matches[-1], matches[-1].text) if matches else None
    statement = next((candidate for candidate in statements if candidate.spans(failure.line)), None)
    if not statement or re.search(r"\btrap\s+['\"]", statement.text):
        return None
    if statement.text.startswith(")") or (statement.contains(command) and re.search(r";|&&|\|\|", statement.text)):
        return _at_statement(failure, statement, command)
    # After a function has returned, bash names the last command inside it.
    called = set(re.findall(r"[\w:-]+", statement.text)) - _function_names([statement])
    calls_a_function = command.startswith("return") or bool(_function_names(statements) & called)
    return (
        _at_statement(failure, statement, statement.text) if calls_a_function or statement.contains(command) else None
    )


def _locate_exit_trap(failure: Failure, statements: list[Statement]) -> Failure | None:
    """Returns the failure at the line that sets the EXIT trap, or None if the script has other traps or uses `eval`.

    A failing EXIT trap is the only explanation left when the noted line and command do not match: inside a trap, bash
    reports the command that ran before the trap.
    """
    traps = [statement for statement in statements if re.search(r"(?:^|[;&|({] *)trap +(?!- )", statement.text)]
    ran_before = any(statement.contains(failure.text) for statement in statements)
    if len(traps) != 1 or not ran_before or any(re.search(r"\beval\b", statement.text) for statement in statements):
        return None
    found = re.search(r"trap .* (?:EXIT|0)\b(?: +\w+)*", traps[0].text)
    return failure._replace(line=traps[0].first_line, text=found[0]) if found else None


def _function_names(statements: list[Statement]) -> set[str]:
    """Returns the names of the shell functions that the statements define."""
    heads = (re.match(r"function\s+([\w:-]+)|([\w:-]+)\s*\(\)", statement.text) for statement in statements)
    return {head[1] or head[2] for head in heads if head}


def _at_statement(failure: Failure, statement: Statement, text: str) -> Failure:
    """Returns the failure with the statement's line number and the text to show, plus "..." if the command goes on."""
    return failure._replace(line=statement.first_line, text=f"{text} ..." if "\n" in failure.text else text)
