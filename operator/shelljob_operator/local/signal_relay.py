"""Forks `shelljob run --local` in two, so that the job is cancelled properly even if the command gets SIGKILL.

The original process, the relay, stays with the user's shell and forwards signals. Its child runs the job in a session
of its own, and gets SIGHUP from the kernel if the relay dies.
"""

import os
import signal
import time
from typing import NamedTuple, NoReturn

from shelljob_sidecar.system.event_loop import EventLoop, signal_when_parent_dies

from ..core.repeated_signals import StopSignalFilter

CANCEL_SIGNALS = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGQUIT})  # a repeated signal kills the script
ABANDONED_SIGNAL = signal.SIGHUP  # the terminal or the relay has gone; this cancels too, but a second one does not kill
_FORWARDED_SIGNALS = CANCEL_SIGNALS | {ABANDONED_SIGNAL, signal.SIGTSTP, signal.SIGCONT}
_FOREVER = float("inf")


class Relay(NamedTuple):
    """The child's view of the relay process: the signals that the relay forwards, and the relay's PID."""

    events: EventLoop
    pid: int


def fork_behind_relay() -> Relay:
    """Forks, and returns only in the child. The original process forwards signals until the child exits."""
    is_under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    relay = Relay(EventLoop(_FORWARDED_SIGNALS), os.getpid())
    if child_pid := os.fork():
        _forward_signals_until_exit(relay.events, child_pid, is_under_nohup)
    os.setsid()
    signal_when_parent_dies(ABANDONED_SIGNAL)
    if os.getppid() != relay.pid:  # the relay died before the kernel was asked to report that
        signal.raise_signal(ABANDONED_SIGNAL)
    return relay


def _forward_signals_until_exit(events: EventLoop, child_pid: int, is_under_nohup: bool) -> NoReturn:
    """Forwards signals to the child until it ends, and then exits this process with the child's exit code."""
    keypresses = StopSignalFilter()
    while True:
        for number, _ in events.wait(_FOREVER):
            if number in CANCEL_SIGNALS and not keypresses.is_new_request(time.monotonic(), number):
                continue
            if number in _FORWARDED_SIGNALS and not (is_under_nohup and number == signal.SIGHUP):
                os.kill(child_pid, number)
        ended_pid, wait_status = os.waitpid(child_pid, os.WNOHANG)
        if ended_pid:
            code = os.waitstatus_to_exitcode(wait_status)
            os._exit(code if code >= 0 else 128 - code)  # a shell's code for death by a signal
