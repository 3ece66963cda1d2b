"""Builds the traps that make a script's shell end properly on a stop, and names the signals for those traps.

Left to itself, bash runs its EXIT trap with `$?` = 0 when a signal ends it, and any shell goes on with the script after
`trap cleanup EXIT TERM`. Only the shell knows which traps the script has set by the time of a stop. So it is given
two traps on otherwise unused signals, which look at the script's traps and then act:

- EARLY_SIGNAL is sent together with the stop signal. Its trap runs first, because its number is lower.
- DEFERRED_SIGNAL is sent instead of the stop signal. The shell runs its trap when the foreground command has ended,
  and the trap then does what the stop signal should have done.

`stopping/shell_signals` chooses which to send. The traps' shell variables begin with `_sj_`.

The supervisor gives bash no trap on the stop signal itself, as bash would then finish its current command first. If the
signal killed `oldest` in `rm -r "data/$(oldest)"`, bash would take the empty output as the value and run `rm -r data/`.
"""

import signal
from typing import NamedTuple

from ..system import safe_files
from .script_analysis import ScriptAnalysis
from .script_text import quoted

EARLY_SIGNAL = signal.SIGFPE  # the low number that scripts are least likely to trap
# No shell catches this signal by default, so a handler for it in /proc shows that a shell has these traps.
DEFERRED_SIGNAL = signal.SIGURG
FATAL_SIGNAL = signal.SIGVTALRM  # ends bash by way of its EXIT trap, where the stop signal would not

# Reads the script's EXIT trap into _sj_exit, and its trap on the stop signal into _sj_own.
_BASH_READ_TRAPS = "_sj_exit=$(builtin trap -p EXIT); _sj_own=$(builtin trap -p {name})"
# `case` patterns for _sj_own: the script has no trap on the stop signal, ignores it, or has its EXIT trap's command.
_BASH_NO_TRAP = '""|"trap -- - "*'
_BASH_IGNORES = "\"trap -- '' \"*"
_BASH_SAME_AS_EXIT = '"${_sj_exit% *} "*'
# Takes the command out of the EXIT trap, clears the trap, runs the command with `$?` set to {code}, and exits. A plain
# `exit` would not do: bash runs a pending trap before the first command of its EXIT trap, and then puts `$?` back.
_BASH_RUNS_EXIT_TRAP = (
    '{{ _sj_exit=${{_sj_exit% *}}; eval "_sj_exit=${{_sj_exit#trap -- }}"; builtin trap - EXIT; }} 2>/dev/null; '
    '(exit {code}) 2>/dev/null || eval "${{_sj_exit#-}}"; exit {code}'
)
# Reads the list of all traps into _sj_all, where the EXIT trap comes first. BusyBox needs `$(trap)`, as its `read`
# never returns while a signal is pending. Dash lists no traps in a subshell, so there the list goes through a file.
_SH_READ_TRAPS = (
    '_sj_all=$(trap); case $_sj_all in "") {{ trap; }} >|{file}; '
    'while read -r _sj_own; do _sj_all="$_sj_all$_sj_own "; done <{file} ;; esac'
)
# `case` patterns for _sj_all: the EXIT trap is empty, or the trap on the stop signal has the EXIT trap's command.
_SH_EMPTY_EXIT_TRAP = "\"trap -- '' EXIT\"*"
_SH_SAME_AS_EXIT = "*\"${{_sj_all%%\\' EXIT*}}' {name}\"*"
# A subshell loses all traps. This defines a function named `trap` that wraps the builtin, and sets the two traps again
# when a subshell sets an EXIT trap. It hides from `set -x` by `local -`, which came with bash 4.4.
_FOR_SUBSHELLS = (
    "if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)) && ! shopt -qo posix; then trap() {{ "
    "{{ local - _sj_word; set +x; }} 2>/dev/null; "
    'if [[ $BASHPID != $$ && ${{1-}} != @(-|-p|) ]]; then for _sj_word in "${{@:2}}"; do '
    "case ${{_sj_word^^}} in 0|EXIT) {traps} ;; esac; done; fi; "
    'builtin trap "$@"; }}; fi'
)


class StopTraps(NamedTuple):
    """The facts by which the supervisor chooses the signals for a shell to which it has added its own traps."""

    is_bash: bool
    waits_for_foreground: bool  # whether the EXIT trap is to run only when the foreground command has ended
    script_traps_signal: bool  # whether the script seems to have a trap of its own on the stop signal


def follows_early_signal(signal_number: int) -> bool:
    """Returns whether a shell runs its trap on this signal after its trap on EARLY_SIGNAL.

    A shell runs pending traps in the order of their numbers. So the answer is True for TERM, USR1 and USR2, each of
    which also ends a shell that has no trap on it.
    """
    return signal_number > EARLY_SIGNAL


def for_bash(signal_number: signal.Signals, analysis: ScriptAnalysis) -> list[str]:
    """Returns the bash commands that add the supervisor's two traps, for a job whose stop signal is `signal_number`.

    What the traps do depends on the script's own trap on the stop signal:

    - With no trap, the shell exits through its EXIT trap, with `$?` set to 128 plus the signal.
    - With the same command as the EXIT trap, the shell exits too, and the command runs once.
    - With any other trap, the script's trap runs as usual. An ignored signal stays ignored.
    """
    name, status = signal_number.name.removeprefix("SIG"), 128 + signal_number
    read_traps = _BASH_READ_TRAPS.format(name=name)
    run_exit_trap = _BASH_RUNS_EXIT_TRAP.format(code=status)
    # For HUP, INT and QUIT, the early signal is only sent with FATAL_SIGNAL, so the shell ends whatever traps it has.
    no_trap = _BASH_NO_TRAP if follows_early_signal(signal_number) else "*"
    shared_cases = f"{_BASH_IGNORES}) ;; {_BASH_SAME_AS_EXIT}) {_exit_once(signal_number)} ;;"
    early_cases = f"{no_trap}) {run_exit_trap} ;; {shared_cases}"
    deferred_cases = f"{_BASH_NO_TRAP}) exit {status} ;; {shared_cases} *) {_signal_self(signal_number)} ;;"
    traps = [f"builtin {trap}" for trap in _trap_commands(read_traps, "_sj_own", early_cases, deferred_cases)]
    for_subshells = _FOR_SUBSHELLS.format(traps="; ".join(traps))
    return [*traps, for_subshells] if analysis.allows_a_function_named_trap() else traps


def for_sh(signal_number: signal.Signals, *, exits_on_signal: bool) -> list[str]:
    """Returns the dash or BusyBox commands that add the supervisor's two traps, for the stop signal `signal_number`.

    With `exits_on_signal`, the shell also gets a trap that exits on the stop signal. Without a trap on the signal,
    these shells would run no EXIT trap.
    """
    name = signal_number.name.removeprefix("SIG")
    same_as_exit_case = f"{_SH_SAME_AS_EXIT.format(name=name)}) {_exit_once(signal_number)} ;;"
    early_cases = f"{_SH_EMPTY_EXIT_TRAP}) ;; {same_as_exit_case}"
    signal_self = _signal_self(signal_number)
    deferred_cases = f"{_SH_EMPTY_EXIT_TRAP}) {signal_self} ;; {same_as_exit_case} *) {signal_self} ;;"
    traps = _trap_commands(
        _SH_READ_TRAPS.format(file=safe_files.in_memory(b"")), "_sj_all", early_cases, deferred_cases
    )
    return [*traps, f"trap 'exit {128 + signal_number}' {name}"] if exits_on_signal else traps


def _trap_commands(read_traps: str, variable: str, early_cases: str, deferred_cases: str) -> list[str]:
    """Returns the two `trap` commands, for EARLY_SIGNAL and DEFERRED_SIGNAL.

    Each trap saves `$?` and the shell's PID, runs `read_traps`, and then matches `variable` against its `case`
    branches.
    """
    head = f"{{ _sj_status=$? _sj_pid=${{BASHPID:-$$}}; {read_traps}; }} 2>/dev/null; case ${variable} in"
    return [
        f"trap {quoted(f'{head} {cases} esac')} {number.name.removeprefix('SIG')}"
        for number, cases in ((EARLY_SIGNAL, early_cases), (DEFERRED_SIGNAL, deferred_cases))
    ]


def _exit_once(signal_number: signal.Signals) -> str:
    """Returns shell code that disarms the script's trap on the signal, and exits with 128 plus the signal.

    That trap may be pending, and must not run the EXIT trap's command a second time.
    """
    return f"trap : {signal_number.name.removeprefix('SIG')}; exit {128 + signal_number}"


def _signal_self(signal_number: signal.Signals) -> str:
    """Returns shell code by which the shell sends itself the signal, to set off the script's own trap.

    The signal is sent from a subshell that exits with the saved status, so the trap finds the `$?` that it would have
    found.
    """
    status = f"$((_sj_status == {128 + DEFERRED_SIGNAL} ? {128 + signal_number} : _sj_status))"
    return f'(kill -{signal_number.name.removeprefix("SIG")} "$_sj_pid"; exit {status}) 2>/dev/null && :'
