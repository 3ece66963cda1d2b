"""Ends of the script's pipes that the supervisor holds during a stop.

A reading end keeps a clean-up from dying of SIGPIPE when it prints. A writing end keeps a consumer from taking the
death of its producer for the end of the data, or a shell from taking half of a `$(...)` for the whole.
"""

import math
import os
import time
from contextlib import suppress
from functools import partial

import psutil

from ..system import procfs
from ..system.events import Events
from ..system.procfs import GONE, Descriptor, Pipe
from .log_readers import is_saved, tees
from .pipes import Plumbing

_MOST = os.sysconf("SC_OPEN_MAX") // 4  # of each kind, so that the supervisor keeps descriptors for its own work
_PIPE_BYTES = 65536
_CUT_MARK = b"<interrupted>"


class HeldPipes:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._outputs: dict[Pipe | None, int] = {}
        self._readers: dict[int, list[Descriptor]] = {}  # of each output that we do not yet read ourselves
        self._inputs: dict[int, float] = {}  # until when
        self._values: dict[int, list[Descriptor]] = {}  # with the writers whose end we wait for
        self._discarding: set[int] = set()

    @property
    def need_tending(self) -> bool:
        return bool(self._readers or self._inputs or self._values)

    def hold_outputs(self, plumbing: Plumbing, signals: dict[psutil.Process, int]) -> None:
        """Anybody's standard error, and a shell's standard output. Any other writer must learn that its pipe broke."""
        for pipe, readers in list(plumbing.reading.items()):
            printing = (end for end in plumbing.writing.get(pipe, ()) if _may_print(end, signals.get(end.process)))
            if pipe not in self._outputs and len(self._outputs) < _MOST and (end := next(printing, None)):
                with suppress(*GONE):
                    self._outputs[pipe] = held = end.open(os.O_RDONLY)
                    self._readers[held] = readers

    def hold_inputs(self, plumbing: Plumbing, signals: dict[psutil.Process, int], seconds: float) -> None:
        """A consumer that handles the signal has `seconds` to act on it. One that ignores it never sees the end."""
        cut_short = _cut_short(plumbing, signals)
        for pipe, readers in plumbing.reading.items():
            consumers = [end for end in readers if _goes_on_reading(end, signals.get(end.process))]
            if consumers and plumbing.writers(pipe) & cut_short and len(self._inputs) < _MOST:
                carries_errors = any(end.number == 2 for end in plumbing.writing[pipe])
                is_deaf = not carries_errors and not all(_is_told(end.process, signals) for end in consumers)
                self._hold_input(consumers[0], math.inf if is_deaf else seconds)

    def hold_values(self, plumbing: Plumbing, signals: dict[psutil.Process, int]) -> None:
        """Marks the end of each `$(...)` that is cut short, so that it names nothing if its shell goes on to use it."""
        for shell in {end.process for readers in plumbing.reading.values() for end in readers}:
            end = plumbing.awaited_value(shell)
            if not (end and procfs.is_shell(shell) and len(self._values) < _MOST):
                continue
            if any(_is_told(one, signals) for one in plumbing.with_descendants(plumbing.writers(end.pipe))):
                with suppress(*GONE):
                    self._values[end.open(os.O_WRONLY)] = plumbing.writing[end.pipe]

    def hold_inputs_from(
        self, plumbing: Plumbing, producer: psutil.Process, seconds: float, but: set[psutil.Process]
    ) -> None:
        """For a producer that is signalled before its consumers are."""
        for pipe, readers in plumbing.reading.items():
            if producer in plumbing.writers(pipe) and not plumbing.readers(pipe) <= but:
                self._hold_input(readers[0], seconds)

    def _hold_input(self, end: Descriptor, seconds: float) -> None:
        with suppress(*GONE):
            self._inputs[end.open(os.O_WRONLY)] = time.monotonic() + seconds

    def tend(self) -> None:
        for held, until in list(self._inputs.items()):
            if time.monotonic() >= until:
                del self._inputs[held]
                os.close(held)
        for held, writers in list(self._values.items()):
            if not any(end.is_open() for end in writers):
                del self._values[held]
                with suppress(OSError):  # the shell has gone, or has stopped reading
                    os.write(held, _CUT_MARK)
                os.close(held)
        for held, readers in list(self._readers.items()):
            if not any(end.is_open() for end in readers):  # until then, what comes is theirs
                del self._readers[held]
                self._discarding.add(held)
                self._events.serve(held, partial(self._discard, held))

    def _discard(self, held: int) -> None:
        """Never passed on: it may be data, or what a filter was masking."""
        with suppress(BlockingIOError):
            if not os.read(held, _PIPE_BYTES):
                self._discarding.remove(held)
                self._events.forget(held)

    def close(self) -> None:
        for held in self._discarding:
            self._events.forget(held)
        for held in (*self._outputs.values(), *self._inputs, *self._values):
            os.close(held)


def _may_print(end: Descriptor, number: int | None) -> bool:
    is_printed_to = end.number == 2 or ((end.number == 1 or is_saved(end)) and procfs.is_shell(end.process))
    return is_printed_to and (number is None or procfs.may_outlive(end.process, number))


def _is_told(process: psutil.Process, signals: dict[psutil.Process, int]) -> bool:
    return process in signals and not procfs.ignores(process, signals[process])


def _cut_short(plumbing: Plumbing, signals: dict[psutil.Process, int]) -> set[psutil.Process]:
    """The writers that hear the signal, and each spared `tee` that will pass on their end."""
    found = {end.process for ends in plumbing.writing.values() for end in ends if _is_told(end.process, signals)}
    inputs = {tee: end.pipe for tee in tees(plumbing) if (end := plumbing.piped_input(tee))}
    while more := {tee for tee, pipe in inputs.items() if tee not in found and plumbing.writers(pipe) & found}:
        found |= more
    return found


def _goes_on_reading(end: Descriptor, number: int | None) -> bool:
    return end.number == 0 and number is not None and procfs.may_outlive(end.process, number)
