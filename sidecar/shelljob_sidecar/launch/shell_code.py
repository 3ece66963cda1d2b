"""What a script's text gives away before it runs. Each answer errs on the side of leaving the script alone."""

import re
import signal

_COMMENT = rb"""(?m)^[ \t]*#(?!!).*|(?<=\n)([^'"\n#]*[ \t])#.*"""  # a whole line, or the end of one with no quotes
_LOOKS_AT_TRAPS = rb"trap -p|\$\(trap\)|\$(?<!\$\$)-|SHELLOPTS"
# As a word of its own, on any line: a trap's command may be long, and a function may set the trap.
_NAMES_ERR = rb"""[\s(=](["']?)ERR\1(?![^\s;&|)"'])|\btrap\b.*\berr\b"""
_RUNS_JOBS = rb"(?m)(?:^|[;&|(){`!]|\b(?:if|then|else|elif|do|while|until|builtin|command))[ \t]*jobs\b"
_SOURCES = rb"(?m)(?:^|[;&|{()]|then|do|else|if|!)[ \t]*(?:\.|source)[ \t]+(.*)"
_ECHOES_ITSELF = rb"(?:^#!.*|\bset(?: +[-+\w]+)*) +(?:-[a-zA-Z]*v|-[a-zA-Z]*o +verbose)"


class ShellCode:
    """A script, and those of the job's files that it names, without their comments."""

    def __init__(self, script: bytes, files: dict[str, bytes], *, has_bash_env: bool) -> None:
        self._file_names = [path.rpartition("/")[2].encode() for path in files]
        named = [text for name, text in zip(self._file_names, files.values(), strict=True) if name in script]
        code = b"\n".join([script, *named])
        self._code = re.sub(_COMMENT, rb"\1", code) if b"trap" in code and b"#" in code else code
        self._has_bash_env = has_bash_env

    def _has(self, hint: bytes, pattern: bytes) -> bool:
        """The hint spares most scripts the time that it takes to compile the pattern."""
        return hint in self._code and re.search(pattern, self._code) is not None

    def _sourced(self) -> list[bytes]:
        """Returns what follows each `.` or `source`, to the end of its line."""
        return re.findall(_SOURCES, self._code) if b". " in self._code or b"source" in self._code else []

    def _sources_unseen_code(self) -> bool:
        return self._has_bash_env or not all(any(name in rest for name in self._file_names) for rest in self._sourced())

    def may_set_a_trap(self) -> bool:
        sets_one = self._has(b"trap", rb"(?m)trap(?![ \t]*(?:-[pl]\b|[;|)]|$))")
        return sets_one or b"eval" in self._code or self._has_bash_env or bool(self._sourced())

    def names_in_a_trap(self, number: signal.Signals) -> bool:
        """Whether a line ends with the signal, or with a list that has it, as a `trap` command does."""
        word = rb"(?:(?:SIG)?%s|%d)" % (number.name.removeprefix("SIG").encode(), number)
        return self._has(b"trap", rb"""(?im)(?:\btrap\b.*|^.*['"}])[ \t]%s(?:[ \t]+\w+)*[ \t]*(?:$|[;&|)}#])""" % word)

    def would_notice_an_error_trap(self) -> bool:
        """Whether it has one of its own, looks at its traps or options, or prints what it reads (`set -v`)."""
        looks = any(self._has(hint, _LOOKS_AT_TRAPS) for hint in (b"trap", b"$-", b"SHELLOPTS"))
        return looks or self._has(b"trap", _NAMES_ERR) or self.echoes_itself()

    def echoes_itself(self) -> bool:
        return (b"set " in self._code or self._code.startswith(b"#!")) and self._has(b"v", _ECHOES_ITSELF)

    def allows_tracing_functions(self) -> bool:
        """That takes -E, which would also spread the ERR trap of a file that we cannot see.

        It also keeps a subshell from becoming its last command, and so changes which process `$!` is.
        """
        has_functions = b"()" in self._code or b"function" in self._code
        notices = b"$!" in self._code or self._has(b"jobs", _RUNS_JOBS)
        return has_functions and not notices and not self._sources_unseen_code()

    def allows_a_function_named_trap(self) -> bool:
        """A trap on RETURN, DEBUG or ERR means something else once it is set inside a function."""
        scoped = rb"\b(?:RETURN|DEBUG)\b|(?i:\btrap\b.*[ \t](?:return|debug)[ \t]*(?:\n|;|$))|\beval\b"
        lists_functions = rb"\b(?:declare|typeset) +-\w*[fF]|\bcompgen\b"
        if b"trap" not in self._code or self._sources_unseen_code():
            return False
        return not any(re.search(pattern, self._code) for pattern in (scoped, lists_functions, _NAMES_ERR))
