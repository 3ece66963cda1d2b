"""Splits the command in two, so that a job is cancelled properly even if the command is killed outright."""

import os
import signal
import time

from shelljob_sidecar.system.events import Events, signal_when_parent_dies

from ..core.repeated_signals import Keypresses

CANCELS = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGQUIT})
ABANDONED = signal.SIGHUP  # cancels too, but a second one does not kill
_FORWARDED = CANCELS | {ABANDONED, signal.SIGTSTP, signal.SIGCONT}
_FOREVER = float("inf")


def fork_behind_front() -> tuple[Events, int]:
    """Returns only in the child, with its events and the front's PID. The front relays signals and the exit code."""
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    events, front = Events(_FORWARDED), os.getpid()
    if not (child := os.fork()):
        os.setsid()
        signal_when_parent_dies(ABANDONED)
        if os.getppid() != front:
            signal.raise_signal(ABANDONED)
        return events, front
    keypresses = Keypresses()
    while True:
        for number, _ in events.wait(_FOREVER):
            if number in CANCELS and not keypresses.is_new(time.monotonic(), number):
                continue
            if number in _FORWARDED and not (under_nohup and number == signal.SIGHUP):
                os.kill(child, number)
        if (ended := os.waitpid(child, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            os._exit(code if code >= 0 else 128 - code)
