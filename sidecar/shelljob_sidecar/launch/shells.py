"""Which interpreter runs a script, and what a shell is told before the script's first line.

A shell must not go on to its next command after the signal, must run its EXIT trap, and must find the in-pod command
after a login profile has reset PATH. Bash also says where -e ended it. None of that is written into the script's file.
"""

import os
import re
import signal

from ..protocol.contract import Plan
from ..system import storage
from . import script_text, stop_traps
from .script_text import quoted
from .shell_code import ShellCode
from .spawn import CannotStart, Launch, find
from .stop_traps import StopTraps

_PLAIN_SHELLS = ("sh", "dash", "ash")
_SURVIVABLE = ("INT", "QUIT")  # any other signal ends a shell at once; bash, but no other, by way of its EXIT trap
_SKIPS_BASH_ENV = re.compile(r"(^| )(--posix|-[a-zA-Z]*p|-[a-zA-Z]*o +(posix|privileged))")
_TRY_PIPEFAIL = "(set -o pipefail) 2>/dev/null && set -o pipefail"


class Shells:
    def __init__(self, plan: Plan, environment: dict[str, str], commands: str) -> None:
        self._plan = plan
        self._signal = signal.Signals[f"SIG{plan.signal}"]
        self._environment = environment
        self._commands = commands
        self._search = [*environment["PATH"].split(":"), "/bin"]

    def keep_strict(self, text: bytes, code: ShellCode) -> bytes:
        """Without a `#!`, a script that runs itself would get a bare /bin/sh. This keeps every line's number."""
        if text.startswith(b"#!") or not script_text.runs_itself(text):
            return text
        bash = find("bash", self._search)
        to_bash = [f'[ "${{BASH_VERSION-}}" ] || exec {quoted(bash)} "$0" "$@"'] if bash else []
        traps = self._trap_commands(code, is_bash=bool(bash))
        # From a file, as the shell that passes the script on to bash need not understand them.
        read_traps = [f". {storage.in_memory(os.fsencode('; '.join(traps)))} 2>/dev/null || :"] if traps else []
        return os.fsencode("; ".join([*to_bash, "set -e", _TRY_PIPEFAIL, *read_traps, ""])) + text

    def launch(self, text: bytes, code: ShellCode, path: str, args: list[str], tracing: str) -> Launch:
        """`path` holds the text. `tracing` is a command for bash alone."""
        strict = not text.startswith(b"#!")
        executable, words = self._default_shell() if strict else self._named_interpreter(text)
        name, *options = words[1:] if os.path.basename(words[0]) == "busybox" and words[1:] else words
        name = os.path.basename(name)
        is_bash = name == "bash" or (name == "sh" and os.path.basename(os.path.realpath(executable)) == "bash")
        # Unread, our BASH_ENV would stay set for its children.
        if _SKIPS_BASH_ENV.search(" ".join(options)) if is_bash else name not in _PLAIN_SHELLS:
            return Launch(executable, [*words, path, *args], {})
        trap_commands = self._trap_commands(code, is_bash=is_bash)
        prelude = [
            *([self._keep_commands()] if any(map(_asks_for_login, options)) else []),
            *(["set -o posix"] if is_bash and name == "sh" else []),
            *([_TRY_PIPEFAIL] if strict and name != "bash" else []),
            *([tracing] if is_bash else []),
            *trap_commands,
        ]
        variables = self._bash_prelude(prelude, then_theirs=name == "bash") if is_bash else {}
        if is_bash and name == "sh":  # under that name it would read no prelude
            words = ["bash", *words[1:]]
        elif prelude and not is_bash:  # these have no hook, and cannot tell being sourced from being run
            words = [*(word for word in words if word not in ("-", "--")), "-c", "; ".join([*prelude, '. "$0"'])]
        waits = strict and self._plan.whole_tree
        traps = StopTraps(is_bash, waits, code.names_in_a_trap(self._signal)) if trap_commands else None
        return Launch(executable, [*words, path, *args], variables, path, traps)

    def _default_shell(self) -> tuple[str, list[str]]:
        if bash := find("bash", self._search):
            return bash, [bash, "-eo", "pipefail"]
        if sh := find("sh", self._search):
            return sh, [sh, "-e"]
        raise CannotStart("this image has no shell: neither bash nor sh is on its PATH")

    def _named_interpreter(self, text: bytes) -> tuple[str, list[str]]:
        """The `#!` line, split as the kernel splits it. What `env` would only look up is looked up here."""
        words = os.fsdecode(text[2:].partition(b"\n")[0]).strip().split(None, 1)
        if not words:
            raise CannotStart("its #! line names no interpreter")
        through_env = os.path.basename(words[0]) == "env" and words[1:]
        if through_env and (plain := re.fullmatch(r"(?:-S\s*)?([\w/][\w/.+-]*(?:\s+[\w/.+=-]+)*)", words[1])):
            words = plain[1].split()
        if not (executable := find(words[0], self._search)):
            raise CannotStart(f"its #! line needs {words[0]}, which is not in this image")
        return executable, words

    def _trap_commands(self, code: ShellCode, *, is_bash: bool) -> list[str]:
        """A script that has no trap needs none, if the signal ends its shell at once."""
        if not (code.may_set_a_trap() or self._plan.signal in _SURVIVABLE):
            return []
        if is_bash:
            return stop_traps.for_bash(self._signal, code)
        return stop_traps.for_sh(self._signal, waits=self._plan.whole_tree)

    def _keep_commands(self) -> str:
        commands = quoted(self._commands)
        path = f"{commands}:$PATH" if self._environment["PATH"].startswith(self._commands) else f"$PATH:{commands}"
        return f"case :$PATH: in *:{commands}:*) ;; *) PATH={path} ;; esac"

    def _bash_prelude(self, commands: list[str], *, then_theirs: bool) -> dict[str, str]:
        """Bash reads BASH_ENV after any profile. The user's own is put back, so that ours reaches no child."""
        theirs = self._environment.get("BASH_ENV")
        lines = [
            "{",  # hidden from -x
            "unset BASH_ENV" if theirs is None else f"BASH_ENV={quoted(theirs)}",
            f"if [[ $PPID = {os.getpid()} ]]; then :",  # not a shell that a profile starts
            *commands,
            "fi; } 2>/dev/null",
            *([f'if [[ -e "{theirs}" ]]; then . "{theirs}"; fi'] if theirs and then_theirs else []),
            '{ : "$0"; } 2>/dev/null',  # $_, by which some scripts tell that they are not sourced
        ]
        return {"BASH_ENV": storage.in_memory(os.fsencode("\n".join(lines)))}


def _asks_for_login(option: str) -> bool:
    return option == "--login" or (option[:1] == "-" and option[1:].isalpha() and "l" in option)
