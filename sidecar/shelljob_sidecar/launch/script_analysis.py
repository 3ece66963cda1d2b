"""Reads a script's text to tell which traps the supervisor must add, and which would change what the script does.

The answers come from regular expressions and not from a parser. Each errs on the side of leaving the script's behaviour
unchanged.
"""

import re
import signal

_COMMENT = rb"""(?m)^[ \t]*#(?!!).*|(?<=\n)([^'"\n#]*[ \t])#.*"""  # a whole line, or the end of one with no quotes
# Code that reads the shell's traps or options, such as `trap -p` or `echo $-`.
_LOOKS_AT_TRAPS = rb"trap -p|\$\(trap\)|\$(?<!\$\$)-|SHELLOPTS"
# ERR as a word of its own, as in `trap cleanup ERR`. It counts on any line, as a trap's command may be long and a
# function may set the trap.
_NAMES_ERR = rb"""[\s(=](["']?)ERR\1(?![^\s;&|)"'])|\btrap\b.*\berr\b"""
# The `jobs` builtin in the position of a command, as in `kill $(jobs -p)`.
_RUNS_JOBS = rb"(?m)(?:^|[;&|(){`!]|\b(?:if|then|else|elif|do|while|until|builtin|command))[ \t]*jobs\b"
# A `.` or `source` command, such as `. ./lib.sh`. Group 1 is the rest of its line.
_SOURCES = rb"(?m)(?:^|[;&|{()]|then|do|else|if|!)[ \t]*(?:\.|source)[ \t]+(.*)"
# The option -v or `-o verbose`, after `set` or in the `#!` line, as in `set -ev`.
_ECHOES_ITSELF = rb"(?:^#!.*|\bset(?: +[-+\w]+)*) +(?:-[a-zA-Z]*v|-[a-zA-Z]*o +verbose)"


class ScriptAnalysis:
    """Answers questions about a script's code, which here includes each of the job's files whose name is in the script.

    Comments are left out if the code mentions a trap.
    """

    def __init__(self, script: bytes, files: dict[str, bytes], *, has_bash_env: bool) -> None:
        self._file_names = [path.rpartition("/")[2].encode() for path in files]
        named = [text for name, text in zip(self._file_names, files.values(), strict=True) if name in script]
        code = b"\n".join([script, *named])
        self._code = re.sub(_COMMENT, rb"\1", code) if b"trap" in code and b"#" in code else code
        self._has_bash_env = has_bash_env

    def _matches(self, hint: bytes, pattern: bytes) -> bool:
        """Returns whether the code contains `hint` and matches the pattern.

        The hint is checked first, which saves most scripts the time that it takes to compile the pattern.
        """
        return hint in self._code and re.search(pattern, self._code) is not None

    def _sourced(self) -> list[bytes]:
        """Returns what follows each `.` or `source`, to the end of its line."""
        return re.findall(_SOURCES, self._code) if b". " in self._code or b"source" in self._code else []

    def _sources_unseen_code(self) -> bool:
        """Returns whether the shell may read code that is not in the job's files, by `source` or through BASH_ENV."""
        return self._has_bash_env or not all(any(name in rest for name in self._file_names) for rest in self._sourced())

    def may_set_a_trap(self) -> bool:
        """Returns whether the script sets a trap, or could do so through `eval`, a sourced file or BASH_ENV."""
        sets_one = self._matches(b"trap", rb"(?m)trap(?![ \t]*(?:-[pl]\b|[;|)]|$))")
        return sets_one or b"eval" in self._code or self._has_bash_env or bool(self._sourced())

    def seems_to_trap(self, signal_number: signal.Signals) -> bool:
        """Returns whether the script seems to set a trap on this signal.

        The evidence is a line that ends as a `trap` command does, in one or more signals that include this signal.
        """
        word = rb"(?:(?:SIG)?%s|%d)" % (signal_number.name.removeprefix("SIG").encode(), signal_number)
        return self._matches(
            b"trap", rb"""(?im)(?:\btrap\b.*|^.*['"}])[ \t]%s(?:[ \t]+\w+)*[ \t]*(?:$|[;&|)}#])""" % word
        )

    def would_notice_an_error_trap(self) -> bool:
        """Returns whether an added ERR trap could change what the script does or prints.

        The added trap could do so if the script has its own ERR trap, looks at its traps or options, or uses `set -v`.
        """
        looks = any(self._matches(hint, _LOOKS_AT_TRAPS) for hint in (b"trap", b"$-", b"SHELLOPTS"))
        return looks or self._matches(b"trap", _NAMES_ERR) or self.echoes_itself()

    def echoes_itself(self) -> bool:
        """Returns whether the script turns on `set -v`, by which the shell prints each line as it reads it."""
        return (b"set " in self._code or self._code.startswith(b"#!")) and self._matches(b"v", _ECHOES_ITSELF)

    def allows_tracing_functions(self) -> bool:
        """Returns whether the script has functions, and `set -E` can safely extend the ERR trap into them.

        `set -E` would also spread the ERR trap of a sourced file that cannot be seen. The option also keeps a subshell
        from replacing itself with its last command, which changes the process that `$!` and `jobs` show.
        """
        has_functions = b"()" in self._code or b"function" in self._code
        looks_at_background_jobs = b"$!" in self._code or self._matches(b"jobs", _RUNS_JOBS)
        return has_functions and not looks_at_background_jobs and not self._sources_unseen_code()

    def allows_a_function_named_trap(self) -> bool:
        """Returns whether the script uses `trap`, and that builtin can safely be wrapped in a shell function.

        A trap on RETURN, DEBUG or ERR means something else when it is set inside a function, and a script that lists
        its functions would see the wrapper.
        """
        scoped = rb"\b(?:RETURN|DEBUG)\b|(?i:\btrap\b.*[ \t](?:return|debug)[ \t]*(?:\n|;|$))|\beval\b"
        lists_functions = rb"\b(?:declare|typeset) +-\w*[fF]|\bcompgen\b"
        if b"trap" not in self._code or self._sources_unseen_code():
            return False
        return not any(re.search(pattern, self._code) for pattern in (scoped, lists_functions, _NAMES_ERR))
