"""The traps by which a script's own shell takes a stop, and the signals that set them off.

Left to itself, bash runs its EXIT trap with `$?` = 0 when a signal ends it, and any shell goes on with the script after
`trap cleanup EXIT TERM`. Only the shell knows which traps the script has set by then, so it gets two more:

- FIRST comes together with the stop's signal, and runs before that signal's trap as its number is lower.
- LATER comes alone. A shell runs it when its foreground command has ended, and it then does what the signal would have.

Bash gets no trap on the stop's signal itself: with one, it runs a command whose `$(...)` the stop has cut short.
"""

import signal
from typing import NamedTuple

from ..system import storage
from .script_text import quoted
from .shell_code import ShellCode

FIRST = signal.SIGFPE  # the low number that scripts are least likely to trap
LATER = signal.SIGURG  # no plain shell catches it, so it also tells a shell that has our traps from one that has not
FATAL = signal.SIGVTALRM  # ends bash by way of its EXIT trap, where the stop's own signal would not

_BASH_LOOKS = "_sj_exit=$(builtin trap -p EXIT); _sj_own=$(builtin trap -p {name})"
_BASH_HAS_NONE = '""|"trap -- - "*'
_BASH_IGNORES = "\"trap -- '' \"*"
_BASH_HAS_THE_SAME = '"${_sj_exit% *} "*'
# Bash runs a pending trap before the first command of its EXIT trap, and puts `$?` back afterwards. So this runs the
# EXIT trap's commands itself.
_BASH_RUNS_EXIT_TRAP = (
    '{{ _sj_exit=${{_sj_exit% *}}; eval "_sj_exit=${{_sj_exit#trap -- }}"; builtin trap - EXIT; }} 2>/dev/null; '
    '(exit {code}) 2>/dev/null || eval "${{_sj_exit#-}}"; exit {code}'
)
# In a subshell dash lists no traps, and with a signal pending BusyBox's `read` never returns. EXIT's trap comes first.
_SH_LOOKS = (
    '_sj_all=$(trap); case $_sj_all in "") {{ trap; }} >|{file}; '
    'while read -r _sj_own; do _sj_all="$_sj_all$_sj_own "; done <{file} ;; esac'
)
_SH_IGNORES = "\"trap -- '' EXIT\"*"
_SH_HAS_THE_SAME = "*\"${{_sj_all%%\\' EXIT*}}' {name}\"*"
# A subshell loses all traps. This gives it ours once it sets an EXIT trap. `local -` came with bash 4.4.
_FOR_SUBSHELLS = (
    "if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)) && ! shopt -qo posix; then trap() {{ "
    "{{ local - _sj_word; set +x; }} 2>/dev/null; "
    'if [[ $BASHPID != $$ && ${{1-}} != @(-|-p|) ]]; then for _sj_word in "${{@:2}}"; do '
    "case ${{_sj_word^^}} in 0|EXIT) {traps} ;; esac; done; fi; "
    'builtin trap "$@"; }}; fi'
)


class StopTraps(NamedTuple):
    """What the supervisor knows of a shell to which it has given the traps."""

    is_bash: bool
    waits: bool  # its EXIT trap is to run only when its foreground command has ended
    names_the_signal: bool  # the script seems to have a trap of its own on it


def comes_after_first(number: int) -> bool:
    """True of TERM, USR1 and USR2, each of which also ends a shell that has no trap on it."""
    return number > FIRST


def for_bash(number: signal.Signals, code: ShellCode) -> list[str]:
    name, status = number.name.removeprefix("SIG"), 128 + number
    looks = _BASH_LOOKS.format(name=name)
    run_exit_trap = _BASH_RUNS_EXIT_TRAP.format(code=status)
    # With FATAL the shell is ending whatever traps it has.
    no_trap = _BASH_HAS_NONE if comes_after_first(number) else "*"
    alike = f"{_BASH_IGNORES}) ;; {_BASH_HAS_THE_SAME}) {_exit_once(number)} ;;"
    first = f"{no_trap}) {run_exit_trap} ;; {alike}"
    later = f"{_BASH_HAS_NONE}) exit {status} ;; {alike} *) {_raise(number)} ;;"
    traps = [f"builtin {trap}" for trap in _traps(looks, "_sj_own", first, later)]
    for_subshells = _FOR_SUBSHELLS.format(traps="; ".join(traps))
    return [*traps, for_subshells] if code.allows_a_function_named_trap() else traps


def for_sh(number: signal.Signals, *, waits: bool) -> list[str]:
    """Without a trap on the signal, these shells would run no EXIT trap."""
    name = number.name.removeprefix("SIG")
    same = f"{_SH_HAS_THE_SAME.format(name=name)}) {_exit_once(number)} ;;"
    first = f"{_SH_IGNORES}) ;; {same}"
    later = f"{_SH_IGNORES}) {_raise(number)} ;; {same} *) {_raise(number)} ;;"
    traps = _traps(_SH_LOOKS.format(file=storage.in_memory(b"")), "_sj_all", first, later)
    return [*traps, f"trap 'exit {128 + number}' {name}"] if waits else traps


def _traps(looks: str, variable: str, first: str, later: str) -> list[str]:
    head = f"{{ _sj_status=$? _sj_pid=${{BASHPID:-$$}}; {looks}; }} 2>/dev/null; case ${variable} in"
    return [
        f"trap {quoted(f'{head} {cases} esac')} {number.name.removeprefix('SIG')}"
        for number, cases in ((FIRST, first), (LATER, later))
    ]


def _exit_once(number: signal.Signals) -> str:
    """The signal's own trap may be pending, and must not run the action a second time."""
    return f"trap : {number.name.removeprefix('SIG')}; exit {128 + number}"


def _raise(number: signal.Signals) -> str:
    """Sends the shell the signal from a subshell, so that the script's trap finds the `$?` that it would have found."""
    status = f"$((_sj_status == {128 + LATER} ? {128 + number} : _sj_status))"
    return f'(kill -{number.name.removeprefix("SIG")} "$_sj_pid"; exit {status}) 2>/dev/null && :'
