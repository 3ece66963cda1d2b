"""Holds ends of the script's pipes open during a stop, so that one process's death does not mislead another.

A held reading end keeps a clean-up from dying of SIGPIPE when it prints. A held writing end keeps a reader from taking
the death of the writer for the end of the data: in `pg_dump | gzip`, gzip would turn half a dump into a valid file. A
writing end also lets the supervisor append `<interrupted>` to the value of a `$(...)` whose command was stopped, so
that the shell does not use a partial value as if it were whole.
"""

import math
import os
import time
from contextlib import suppress
from functools import partial

import psutil

from ..system import procfs
from ..system.event_loop import EventLoop
from ..system.procfs import PROCESS_ERRORS, Descriptor, Pipe
from .log_readers import is_saved, tees
from .pipe_graph import PipeGraph

# The most pipes held of each kind, so that the supervisor keeps descriptors for its own work.
_MAX_HELD = os.sysconf("SC_OPEN_MAX") // 4
_PIPE_BYTES = 65536
_CUT_MARK = b"<interrupted>"  # appended to the value of a `$(...)` whose command the stop has interrupted


class PipeKeeper:
    """Holds a script's pipes open while it is stopped, so that no process gets SIGPIPE or an end of input too early.

    In the methods, `signals` has the processes that are about to be signalled, each with its signal.
    """

    def __init__(self, events: EventLoop) -> None:
        self._events = events
        self._outputs: dict[Pipe | None, int] = {}  # our reading end of each pipe that a clean-up may print to
        # By our reading end: the pipe's real readers. Once they have gone, we discard what is written.
        self._readers: dict[int, list[Descriptor]] = {}
        self._inputs: dict[int, float] = {}  # our writing ends, each with the monotonic time at which to close it
        # Our writing ends of `$(...)` pipes, each with the real writers, after whose exit the mark is written.
        self._substitutions: dict[int, list[Descriptor]] = {}
        self._discarding: set[int] = set()  # our reading ends that the event loop is emptying

    @property
    def needs_tending(self) -> bool:
        """Returns whether any held pipe waits for a time or for an exit, so that `tend` must be called again soon."""
        return bool(self._readers or self._inputs or self._substitutions)

    def hold_outputs(self, graph: PipeGraph, signals: dict[psutil.Process, int]) -> None:
        """Opens a reading end of each pipe that a clean-up may print to, so that the clean-up gets no SIGPIPE.

        Those pipes are any process's standard error and a shell's standard output. Any other writer must learn that its
        pipe broke.
        """
        for pipe, readers in list(graph.reading.items()):
            if pipe in self._outputs or len(self._outputs) >= _MAX_HELD:
                continue
            printing = (end for end in graph.writing.get(pipe, ()) if _may_print(end, signals.get(end.process)))
            if end := next(printing, None):
                with suppress(*PROCESS_ERRORS):
                    self._outputs[pipe] = held_end = end.open(os.O_RDONLY)
                    self._readers[held_end] = readers

    def hold_inputs(self, graph: PipeGraph, signals: dict[psutil.Process, int], seconds: float) -> None:
        """Opens a writing end of each pipe whose writer is being stopped and whose reader may survive its own signal.

        A reader that handles the signal then has `seconds` to act before its input ends. A reader that ignores the
        signal never sees the end of its input, unless the pipe is some process's standard error.
        """
        cut_short = _interrupted_writers(graph, signals)
        for pipe, readers in graph.reading.items():
            consumers = [end for end in readers if _goes_on_reading(end, signals.get(end.process))]
            if consumers and graph.writers(pipe) & cut_short and len(self._inputs) < _MAX_HELD:
                carries_errors = any(end.number == 2 for end in graph.writing[pipe])
                hold_for_ever = not carries_errors and not all(
                    _receives_signal(end.process, signals) for end in consumers
                )
                self._hold_input(consumers[0], math.inf if hold_for_ever else seconds)

    def hold_substitutions(self, graph: PipeGraph, signals: dict[psutil.Process, int]) -> None:
        """Holds open the pipe of each `$(...)` that is being interrupted, so that `tend` can append to its value.

        `tend` appends the text `<interrupted>`. If the shell goes on to use the value in a path, that path names
        nothing.
        """
        for shell in {end.process for readers in graph.reading.values() for end in readers}:
            end = graph.substitution_pipe(shell)
            if not (end and procfs.is_shell(shell) and len(self._substitutions) < _MAX_HELD):
                continue
            if any(_receives_signal(process, signals) for process in graph.with_descendants(graph.writers(end.pipe))):
                with suppress(*PROCESS_ERRORS):
                    self._substitutions[end.open(os.O_WRONLY)] = graph.writing[end.pipe]

    def hold_inputs_from(
        self, graph: PipeGraph, producer: psutil.Process, seconds: float, ignored_readers: set[psutil.Process]
    ) -> None:
        """Keeps the pipes that `producer` writes open for `seconds`, so that their readers do not see the input end.

        This is for a producer that is signalled before its readers. A pipe that has only `ignored_readers` is not held.
        """
        for pipe, readers in graph.reading.items():
            if producer in graph.writers(pipe) and not graph.readers(pipe) <= ignored_readers:
                self._hold_input(readers[0], seconds)

    def _hold_input(self, end: Descriptor, seconds: float) -> None:
        """Opens a writing end of the pipe, which `tend` closes after `seconds`."""
        with suppress(*PROCESS_ERRORS):
            self._inputs[end.open(os.O_WRONLY)] = time.monotonic() + seconds

    def tend(self) -> None:
        """Closes, marks or empties each held pipe whose time for that has come.

        A writing end is closed when its time is up. A `$(...)` gets `<interrupted>` appended when its writers have
        gone. A pipe's data is discarded once its readers have gone.
        """
        for held_end, until in list(self._inputs.items()):
            if time.monotonic() >= until:
                del self._inputs[held_end]
                os.close(held_end)
        for held_end, writers in list(self._substitutions.items()):
            if not any(end.is_open() for end in writers):
                del self._substitutions[held_end]
                with suppress(OSError):  # the shell has gone, or has stopped reading
                    os.write(held_end, _CUT_MARK)
                os.close(held_end)
        for held_end, readers in list(self._readers.items()):
            if not any(end.is_open() for end in readers):  # until then, the data is for the real readers
                del self._readers[held_end]
                self._discarding.add(held_end)
                self._events.add_reader(held_end, partial(self._discard, held_end))

    def _discard(self, held_end: int) -> None:
        """Reads and drops what is in a held pipe, and stops watching the pipe at its end.

        The text never goes to the log, as it may be data, or a secret that a filter was masking.
        """
        with suppress(BlockingIOError):
            if not os.read(held_end, _PIPE_BYTES):
                self._discarding.remove(held_end)
                self._events.remove_reader(held_end)

    def close(self) -> None:
        """Closes every pipe end that is held open."""
        for held_end in self._discarding:
            self._events.remove_reader(held_end)
        for held_end in (*self._outputs.values(), *self._inputs, *self._substitutions):
            os.close(held_end)


def _may_print(end: Descriptor, signal_number: int | None) -> bool:
    """Returns whether a clean-up may still print to this descriptor after the signal.

    The descriptor must be a standard error or a shell's standard output, and its process must be able to outlive
    `signal_number`, the signal that it is about to get. `signal_number` is None if the process gets no signal.
    """
    is_printed_to = end.number == 2 or ((end.number == 1 or is_saved(end)) and procfs.is_shell(end.process))
    return is_printed_to and (signal_number is None or procfs.may_outlive(end.process, signal_number))


def _receives_signal(process: psutil.Process, signals: dict[psutil.Process, int]) -> bool:
    """Returns whether the process is about to get a signal that it does not ignore."""
    return process in signals and not procfs.ignores(process, signals[process])


def _interrupted_writers(graph: PipeGraph, signals: dict[psutil.Process, int]) -> set[psutil.Process]:
    """Returns the writers of pipes that the signal will reach, and each `tee` whose input will end because of that."""
    found = {end.process for ends in graph.writing.values() for end in ends if _receives_signal(end.process, signals)}
    inputs = {tee: end.pipe for tee in tees(graph) if (end := graph.piped_input(tee))}
    while more := {tee for tee, pipe in inputs.items() if tee not in found and graph.writers(pipe) & found}:
        found |= more
    return found


def _goes_on_reading(end: Descriptor, signal_number: int | None) -> bool:
    """Returns whether the descriptor is the standard input of a process that may survive its stop signal.

    `signal_number` is the signal that the process is about to get, or None if the process gets none.
    """
    return end.number == 0 and signal_number is not None and procfs.may_outlive(end.process, signal_number)
