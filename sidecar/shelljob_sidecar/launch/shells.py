"""Chooses the interpreter of a script, and builds the prelude: the commands that a shell runs before the script.

The prelude makes a shell stop at the stop signal and run its EXIT trap, find the in-pod command after a login profile
has reset PATH, and, if it is bash, note the line that failed. Bash reads the prelude through BASH_ENV, and other shells
get it by `-c`, so the prelude is not written into the script's file.

There is one exception: a script that has no `#!` line and starts its own file again, as in `exec flock lock "$0"`. The
shell that is started in that way would get no prelude, so set-up commands are put at the start of the first line of
such a script.
"""

import os
import re
import signal

from ..protocol.plan_and_control import Plan
from ..system import safe_files
from . import script_text, stop_traps
from .script_analysis import ScriptAnalysis
from .script_text import quoted
from .spawn import CannotStart, Launch, find_executable
from .stop_traps import StopTraps

_PLAIN_SHELLS = ("sh", "dash", "ash")  # the shells besides bash that get a prelude
# The stop signals that a shell may survive. Any other ends a shell at once, and only bash then runs its EXIT trap.
_SURVIVABLE_SIGNALS = ("INT", "QUIT")
# The options with which bash does not read BASH_ENV: POSIX mode and privileged mode, such as `--posix` or `-ep`.
_SKIPS_BASH_ENV = re.compile(r"(^| )(--posix|-[a-zA-Z]*p|-[a-zA-Z]*o +(posix|privileged))")
# Tried in a subshell first, because an unknown option would end an older sh.
_TRY_PIPEFAIL = "(set -o pipefail) 2>/dev/null && set -o pipefail"


class Shells:
    """Works out how each script of a pod is started: its interpreter, command line and prelude (set-up commands)."""

    def __init__(self, plan: Plan, environment: dict[str, str], bin_dir: str) -> None:
        self._plan = plan
        self._signal = signal.Signals[f"SIG{plan.signal}"]
        self._environment = environment
        self._bin_dir = bin_dir
        self._search = [*environment["PATH"].split(":"), "/bin"]

    def with_inline_prelude(self, text: bytes, analysis: ScriptAnalysis) -> bytes:
        """Returns the script with set-up commands put in front, if the script has no `#!` line and runs its own file.

        An example is `exec flock lock "$0"`. The file would then be run by a bare /bin/sh, without -e, pipefail or the
        stop traps. The set-up goes on the first line, so that every line keeps its number. Any other script is returned
        unchanged.
        """
        if text.startswith(b"#!") or not script_text.runs_itself(text):
            return text
        bash = find_executable("bash", self._search)
        to_bash = [f'[ "${{BASH_VERSION-}}" ] || exec {quoted(bash)} "$0" "$@"'] if bash else []
        traps = self._trap_commands(analysis, is_bash=bool(bash))
        # The traps are read from a file, as the sh that passes the script on to bash may not understand their syntax.
        read_traps = [f". {safe_files.in_memory(os.fsencode('; '.join(traps)))} 2>/dev/null || :"] if traps else []
        return os.fsencode("; ".join([*to_bash, "set -e", _TRY_PIPEFAIL, *read_traps, ""])) + text

    def launch(self, text: bytes, analysis: ScriptAnalysis, path: str, args: list[str], err_trap: str) -> Launch:
        """Returns how to start the script at `path`: its interpreter, and for a shell the set-up commands to run first.

        A script without a `#!` line is run strictly, with -e and pipefail. `err_trap` is the command that sets the trap
        for the failing line, which only bash gets.
        """
        strict = not text.startswith(b"#!")
        executable, words = self._default_shell() if strict else self._named_interpreter(text)
        through_busybox = os.path.basename(words[0]) == "busybox" and len(words) > 1
        name, *options = words[1:] if through_busybox else words
        name = os.path.basename(name)
        is_bash = name == "bash" or (name == "sh" and os.path.basename(os.path.realpath(executable)) == "bash")
        # A bash that does not read BASH_ENV must not be given it, or the variable would stay set for its children.
        takes_a_prelude = not _SKIPS_BASH_ENV.search(" ".join(options)) if is_bash else name in _PLAIN_SHELLS
        if not takes_a_prelude:
            return Launch(executable, [*words, path, *args], {})
        trap_commands = self._trap_commands(analysis, is_bash=is_bash)
        prelude = [
            *([self._restore_path_command()] if any(map(_asks_for_login, options)) else []),
            *(["set -o posix"] if is_bash and name == "sh" else []),
            *([_TRY_PIPEFAIL] if strict and name != "bash" else []),
            *([err_trap] if is_bash else []),
            *trap_commands,
        ]
        variables = self._bash_prelude(prelude, source_user_env=name == "bash") if is_bash else {}
        # Under the name sh, bash would not read BASH_ENV. The prelude turns on POSIX mode in place of that name.
        if is_bash and name == "sh":
            words = ["bash", *words[1:]]
        elif prelude and not is_bash:
            # These shells have nothing like BASH_ENV, so they source the script, which cannot tell the difference.
            words = [*(word for word in words if word not in ("-", "--")), "-c", "; ".join([*prelude, '. "$0"'])]
        traps = None
        if trap_commands:
            traps = StopTraps(
                is_bash=is_bash,
                waits_for_foreground=strict and self._plan.whole_tree,
                script_traps_signal=analysis.seems_to_trap(self._signal),
            )
        return Launch(executable, [*words, path, *args], variables, path, traps)

    def _default_shell(self) -> tuple[str, list[str]]:
        """Returns the executable and command line for a script without a `#!` line: a strict bash, or else sh."""
        if bash := find_executable("bash", self._search):
            return bash, [bash, "-eo", "pipefail"]
        if sh := find_executable("sh", self._search):
            return sh, [sh, "-e"]
        raise CannotStart("this image has no shell: neither bash nor sh is on its PATH")

    def _named_interpreter(self, text: bytes) -> tuple[str, list[str]]:
        """Returns the executable and command line that the script's `#!` line names, or raises CannotStart.

        The line is split as the kernel splits it. If the line uses `env` only to find a program, the program is looked
        up here.
        """
        words = os.fsdecode(text[2:].partition(b"\n")[0]).strip().split(None, 1)
        if not words:
            raise CannotStart("its #! line names no interpreter")
        through_env = os.path.basename(words[0]) == "env" and len(words) > 1
        if through_env and (plain := re.fullmatch(r"(?:-S\s*)?([\w/][\w/.+-]*(?:\s+[\w/.+=-]+)*)", words[1])):
            words = plain[1].split()
        executable = find_executable(words[0], self._search)
        if not executable:
            raise CannotStart(f"its #! line needs {words[0]}, which is not in this image")
        return executable, words

    def _trap_commands(self, analysis: ScriptAnalysis, *, is_bash: bool) -> list[str]:
        """Returns the shell commands that set the supervisor's own traps, which make the shell end properly on a stop.

        The list is empty if the script sets no trap of its own and the stop signal ends its shell at once.
        """
        if not (analysis.may_set_a_trap() or self._plan.signal in _SURVIVABLE_SIGNALS):
            return []
        if is_bash:
            return stop_traps.for_bash(self._signal, analysis)
        return stop_traps.for_sh(self._signal, exits_on_signal=self._plan.whole_tree)

    def _restore_path_command(self) -> str:
        """Returns shell code that puts the in-pod command's folder back on PATH, if a login profile has dropped it."""
        bin_dir = quoted(self._bin_dir)
        path = f"{bin_dir}:$PATH" if self._environment["PATH"].startswith(self._bin_dir) else f"$PATH:{bin_dir}"
        return f"case :$PATH: in *:{bin_dir}:*) ;; *) PATH={path} ;; esac"

    def _bash_prelude(self, commands: list[str], *, source_user_env: bool) -> dict[str, str]:
        """Writes the set-up commands to a file in memory, and returns the BASH_ENV variable that makes bash read them.

        Bash reads that file after any profile. The prelude first restores the user's own BASH_ENV, so that no child
        reads the prelude. With `source_user_env`, it ends by sourcing the user's file, as bash would have done.
        """
        user_env = self._environment.get("BASH_ENV")
        lines = [
            "{",  # the group's standard error is discarded, which hides it from -x
            "unset BASH_ENV" if user_env is None else f"BASH_ENV={quoted(user_env)}",
            f"if [[ $PPID = {os.getpid()} ]]; then :",  # skipped by a shell that a profile starts
            *commands,
            "fi; } 2>/dev/null",
            *([f'if [[ -e "{user_env}" ]]; then . "{user_env}"; fi'] if user_env and source_user_env else []),
            '{ : "$0"; } 2>/dev/null',  # resets $_, by which some scripts tell that they are not being sourced
        ]
        return {"BASH_ENV": safe_files.in_memory(os.fsencode("\n".join(lines)))}


def _asks_for_login(option: str) -> bool:
    """Returns whether a shell's option makes it a login shell, as `--login`, `-l` and `-el` do."""
    return option == "--login" or (option[:1] == "-" and option[1:].isalpha() and "l" in option)
