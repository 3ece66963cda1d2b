"""Decides which processes get the stop signal and when, and sends it.

Most processes get the signal at once. Three kinds get it later, because other processes need them to end cleanly:

- log carriers (the readers of the script's log, and each `tee`), shortly after all else has ended;
- helpers (programs marked `Last`, such as a tunnel), when the clean-up is over;
- the workers of a pool, when their parent has ended or half of the grace period has passed.

A wrapper such as `sudo` gets no signal, as long as its children get theirs.
"""

import math
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from ..launch.spawn import Launch
from ..launch.stop_traps import EARLY_SIGNAL, follows_early_signal
from ..protocol.plan_and_control import DRAIN_SECONDS, Plan
from ..system import process_tree, procfs
from ..system.event_loop import EventLoop
from ..system.log import log
from ..system.procfs import PROCESS_ERRORS
from . import delayed_processes, leftovers, shell_signals
from .log_readers import log_readers, tees
from .pipe_graph import PipeGraph, Processes, TreeSnapshot, own_pipes
from .pipe_keeper import PipeKeeper
from .program_signals import ProgramSignals

_POLL_SECONDS = 0.05  # only a parent is notified of a death, so the rest of the tree has to be polled


class Signaller:
    """Sends the signals that stop one script or hook, and keeps track of the processes whose signal is delayed."""

    def __init__(
        self, plan: Plan, launch: Launch, events: EventLoop, handler: int | None, note: Callable[[str], None]
    ) -> None:
        """Prepares to signal the tree of the script or hook that was started as `launch` says.

        `handler` is the PID of the job's interrupt handler, whose session is never signalled.
        `note` takes remarks for the status message.
        """
        self.refused: set[int] = set()  # the PIDs that we lacked the permission to signal
        self._programs = ProgramSignals(plan.signal, plan.programs)
        self._launch = launch
        self._handler = handler
        self._note = note
        self._own_pipes = own_pipes()
        self._pipes = PipeKeeper(events)
        # How long a reader that handles the signal is kept from seeing the end of its input.
        self._input_seconds = min(DRAIN_SECONDS, plan.grace / 2)
        self._handled: Processes = set()  # signalled already, or wrappers that need no signal
        self._were_busy: Processes = set()  # running just before the latest freeze
        self._log_readers: Processes = set()
        self._log_carriers: Processes = set()  # log readers and tees, delayed until all else has ended
        # Helpers are delayed too, but get no extra time, as they have no output to finish.
        self._helpers: Processes = set()
        # The delayed workers of pools, with their parents.
        self._workers: dict[psutil.Process, psutil.Process] = {}
        # The leftovers that work on the script's output, which get the whole grace period.
        self._working: Processes = set()
        self._wrappers: Processes = set()
        # The processes that were waiting for the helpers at the last poll, with their counts of context switches.
        self._waiting_processes: dict[psutil.Process, int] = {}
        self._log_carriers_deadline = math.inf  # set while nothing but log carriers is left to wait for
        self._is_for_leftovers = False

    @property
    def is_waiting_for_output(self) -> bool:
        """Returns whether any process is being given time to finish with the script's output."""
        return bool(self._log_carriers or self._working)

    def remaining_processes(self) -> list[psutil.Process]:
        """Returns the processes that remain in the tree, leaving out the interrupt handler's session."""
        return process_tree.descendants(self._handler)

    def signal_shell(self, pid: int) -> None:
        """Sends the stop signal to the script's shell alone, as `interrupt.target: Shell` asks."""
        shell, number = psutil.Process(pid), self._programs.default
        with process_tree.frozen_at_rest(lambda process: process == shell, pid, self._handler) as frozen:
            graph = self._inspect(frozen)
            self._log_readers = log_readers(graph, pid if self._launch.is_shell else None)
            self._pipes.hold_inputs_from(
                graph, shell, self._input_seconds, ignored_readers=self._log_readers | tees(graph)
            )
            # HUP, INT and QUIT go as they are. The stop traps would make the shell wait for its foreground command,
            # which gets no signal.
            is_plain = not follows_early_signal(number)
            if not self._send(shell, [number] if is_plain else self._signals_for(shell, number, graph)):
                self._note_refusal([shell])

    def signal_tree(self, living_shell: int | None) -> None:
        """Sends the stop signal to every process whose signal is not delayed, and logs the names of the others.

        `living_shell` is the PID of the script's shell, or None if it has ended.
        """
        with process_tree.frozen_at_rest(procfs.is_shell, living_shell, self._handler) as frozen:
            graph = self._inspect(frozen)
            found = log_readers(graph, living_shell if self._launch.is_shell else None)
            self._log_readers = graph.with_descendants(self._log_readers) | found
            self._log_carriers = {process for process in self._log_readers | tees(graph) if process.pid != living_shell}
            self._helpers = delayed_processes.helpers(graph, self._programs, living_shell) - self._log_carriers
            workers = delayed_processes.pool_workers(graph, self._programs)
            self._workers = {
                worker: parent for worker, parent in workers.items() if worker not in self._log_carriers | self._helpers
            }
            self._signal_each(graph, set(graph.processes) - self._log_carriers - self._helpers - self._workers.keys())
            delayed = {
                "until the output has been logged": self._log_carriers,
                "until the clean-up is over": self._helpers,
                "while their pool ends": set(self._workers),
            }
            lines = [
                f"no signal yet for {names}, {why}"
                for why, processes in delayed.items()
                if (names := process_tree.describe(processes))
            ]
        for line in lines:
            log(line)

    def signal_leftovers(self) -> None:
        """Sends the stop signal to the processes that a script left behind when it ended by itself.

        A process that still works on the script's output gets no signal. A process that may be doing so, or a tunnel
        that the work may need, gets the signal late.
        """
        self._is_for_leftovers = True
        with process_tree.frozen_at_rest(lambda _: True, None, self._handler) as frozen:
            graph = self._inspect(frozen)
            self._working = leftovers.working(graph)
            self._log_readers = leftovers.maybe_working(graph, frozen.were_busy) - self._working
            self._log_carriers = (self._log_readers | tees(graph)) - self._working
            if self._working:  # they may be sending the output through a tunnel
                self._helpers = (
                    delayed_processes.helpers(graph, self._programs, None) - self._log_carriers - self._working
                )
            self._signal_each(graph, set(graph.processes) - self._log_carriers - self._working - self._helpers)

    def tend(self, start: float, deadline: float) -> float:
        """Sends the delayed signals that are due, and returns the time at which to call this again, or infinity.

        This also looks after the held pipes, and resumes any wrapper such as `sudo` that has stopped itself.
        `start` and `deadline` are the bounds of the grace period. All times are monotonic.
        """
        self._pipes.tend()
        self._wrappers = {wrapper for wrapper in self._wrappers if _resume_if_stopped(wrapper)}
        if self._workers:
            is_half_over = time.monotonic() >= (start + deadline) / 2
            due = {worker for worker, parent in self._workers.items() if is_half_over or not procfs.is_alive(parent)}
            if due:
                self._workers = {worker: parent for worker, parent in self._workers.items() if worker not in due}
                self._signal_delayed(lambda graph: graph.with_descendants(due))
        if self._helpers and (time.monotonic() >= deadline - DRAIN_SECONDS or self._helpers_are_unused()):
            helpers, self._helpers = self._helpers, set()
            self._signal_delayed(lambda graph: graph.with_descendants(helpers))
        if self._log_carriers:
            self._tend_log_carriers()
        must_poll = self._log_carriers or self._helpers or self._workers or self._wrappers or self._pipes.needs_tending
        return time.monotonic() + _POLL_SECONDS if must_poll else math.inf

    def names_still_working(self) -> str:
        """Returns the names of the processes that are still working on the script's output from a closed pipe."""
        return process_tree.describe(
            leftovers.working(PipeGraph(self.remaining_processes(), self._own_pipes), closed_only=True)
        )

    def close(self) -> None:
        """Closes the ends of the script's pipes that were held open during the stop."""
        self._pipes.close()

    def _inspect(self, frozen: process_tree.FrozenTree) -> PipeGraph:
        """Returns the pipe graph of the frozen tree, and notes which processes were running before the freeze."""
        self._were_busy = frozen.were_busy
        return PipeGraph(frozen.processes, self._own_pipes)

    def _log_carriers_in(self, snapshot: TreeSnapshot) -> Processes:
        """Returns the snapshot's filters of the script's log, with any new children, and its `tee` processes."""
        return (self._log_carriers | snapshot.with_descendants(self._log_readers)).intersection(snapshot.processes)

    def _tend_log_carriers(self) -> None:
        """Signals the processes that filter the script's log, and each `tee`, once nothing else needs them.

        That is when all other processes have ended, or have done nothing for 2 s but wait for these processes.
        """
        snapshot = TreeSnapshot(self.remaining_processes())
        carriers = self._log_carriers_in(snapshot)
        if not carriers:
            self._log_carriers = set()
        elif snapshot.waiting_only_for(carriers) is None:
            self._log_carriers_deadline = math.inf
        elif self._log_carriers_deadline == math.inf:
            self._log_carriers_deadline = time.monotonic() + DRAIN_SECONDS
        elif time.monotonic() >= self._log_carriers_deadline:
            self._signal_delayed(self._take_log_carriers)

    def _take_log_carriers(self, graph: PipeGraph) -> Processes:
        """Returns the living log readers and `tee` processes, and takes them off the list of delayed processes."""
        due, self._log_carriers = self._log_carriers_in(graph), set()
        return due

    def _helpers_are_unused(self) -> bool:
        """Returns whether the script's clean-up is over, so that nothing needs a tunnel or other `Last` program.

        The clean-up is over when the interrupt handler has ended, and all other processes only wait for delayed
        processes. Between two quick commands a shell can look as if it were waiting, so each waiting process must also
        have slept since the previous call.
        """
        snapshot = TreeSnapshot(self.remaining_processes())
        waiting = snapshot.waiting_only_for(self._log_carriers_in(snapshot) | snapshot.with_descendants(self._helpers))
        before = self._waiting_processes
        self._waiting_processes = {process: procfs.context_switches(process) for process in waiting or ()}
        handler_runs = self._handler is not None and psutil.pid_exists(self._handler)
        return waiting is not None and not handler_runs and (not waiting or self._waiting_processes == before)

    def _signal_delayed(self, choose: Callable[[PipeGraph], Processes]) -> None:
        """Freezes the tree, and signals the delayed processes that `choose` picks from its pipe graph."""
        with process_tree.frozen_at_rest(procfs.is_shell, None, self._handler) as frozen:
            graph = self._inspect(frozen)
            self._signal_each(graph, choose(graph).intersection(graph.processes))

    def _signal_each(self, graph: PipeGraph, due: Processes) -> None:
        """Sends each due process its signal, children first, and holds open the pipes that their deaths would break.

        The tree must be frozen, so that no process sees another die before it has its own signal. A wrapper such as
        `sudo` is signalled only if one of its commands could not be.
        """
        due = due - self._handled
        signals: dict[psutil.Process, int] = {process: self._programs.signal_for(process) for process in due}
        self._wrappers = {
            process for process in graph.processes if graph.commands_of(process) and self._programs.is_wrapper(process)
        }
        wrappers = self._wrappers & due
        direct = {process: signals[process] for process in due - wrappers}
        self._pipes.hold_outputs(graph, direct)
        self._pipes.hold_inputs(graph, direct, self._input_seconds)
        self._pipes.hold_substitutions(graph, direct)
        if self._is_for_leftovers and (names := process_tree.describe(due)):
            self._note(f"stopped what was left running: {names}")
        self._note_uncancelled_queries(direct)
        refused: Processes = set()
        for process in reversed(graph.processes):  # children first
            children = graph.commands_of(process)
            if process in wrappers and self._log_carriers.issuperset(children):
                self._log_carriers.add(process)
            elif process in wrappers and refused.isdisjoint(children):
                self._handled.add(process)
            elif process in due and not self._send(process, self._signals_for(process, signals[process], graph)):
                refused.add(process)
        for process in graph.processes:
            if process in direct:
                self._let_bash_take_its_signals(process, graph)
        if refused:
            self._note_refusal(list(refused))

    def _let_bash_take_its_signals(self, process: psutil.Process, graph: PipeGraph) -> None:
        """Resumes a frozen bash that is reading a `$(...)`, and waits a moment until it has received its signals.

        The rest of the tree stays frozen meanwhile. A child that died between two of those signals would set off the
        EXIT trap too early.
        """
        traps = self._launch.traps
        if traps and traps.is_bash and graph.substitution_pipe(process) and procfs.is_pending(process, EARLY_SIGNAL):
            process_tree.thaw_alone(
                process, until=lambda: not (procfs.is_pending(process, EARLY_SIGNAL) or procfs.is_busy(process))
            )

    def _signals_for(self, process: psutil.Process, signal_number: int, graph: PipeGraph) -> list[int]:
        """Returns the signals that stop a process: just `signal_number`, unless it is one of the script's shells."""
        if signal_number != self._programs.default:
            return [signal_number]
        is_asleep = process not in self._were_busy
        commands = [child for child in graph.children[process] if is_asleep and child not in self._log_readers]
        return shell_signals.signals_for(process, signal_number, self._launch, graph, commands)

    def _send(self, process: psutil.Process, numbers: list[int]) -> bool:
        """Sends the signals to the process in order, and returns False if permission is denied.

        The first signal goes to the process's main thread.
        """
        self._handled.add(process)
        with suppress(*PROCESS_ERRORS):
            try:
                process_tree.signal_main_thread(process, numbers[0])
                for number in numbers[1:]:
                    process.send_signal(number)
            except (psutil.AccessDenied, PermissionError):
                self.refused.add(process.pid)
                return False
        return True

    def _note_refusal(self, processes: list[psutil.Process]) -> None:
        """Notes for the status message that these processes could not be signalled, and which right is missing."""
        self._note(
            f"{self._programs.default.name} was refused for {process_tree.describe(processes)}: "
            "to signal another user's process the container needs root with CAP_KILL"
        )

    def _note_uncancelled_queries(self, signals: dict[psutil.Process, int]) -> None:
        """Notes for the status message each database client whose signal is not INT, and so cancels no query."""
        cut_off = [
            process
            for process, number in signals.items()
            if number != signal.SIGINT and self._programs.is_database_client(process)
        ]
        if names := process_tree.describe(cut_off):
            self._note(f"{names} was ended without a cancel, so its query may still be running on the server")


def _resume_if_stopped(wrapper: psutil.Process) -> bool:
    """Resumes a wrapper such as `sudo` if it is stopped, and returns whether the wrapper still exists.

    `su` and `sudo` stop themselves when they see that their child is frozen.
    """
    with suppress(*PROCESS_ERRORS):
        if wrapper.status() == psutil.STATUS_STOPPED:
            wrapper.resume()
        return True
    return False
