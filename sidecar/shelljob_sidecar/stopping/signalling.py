"""Who in the tree gets a signal, and when: most at once, and later those whom the others need to end well."""

import math
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from ..launch.spawn import Launch
from ..launch.stop_traps import FIRST, comes_after_first
from ..protocol.contract import DRAIN_SECONDS, Plan
from ..system import procfs, tree
from ..system.events import Events
from ..system.log import log
from ..system.procfs import GONE
from . import held_back, leftovers, own_shell
from .held_pipes import HeldPipes
from .log_readers import log_readers, tees
from .pipes import Family, Plumbing, own_pipes
from .programs import Programs

_LOOK_SECONDS = 0.05  # only a parent is told of a death, so the rest of the tree has to be looked at

Processes = set[psutil.Process]


class Signalling:
    def __init__(
        self, plan: Plan, launch: Launch, events: Events, handler: int | None, note: Callable[[str], None]
    ) -> None:
        """`launch` is how the script or hook was started. The handler's session is no part of the tree."""
        self.refused: set[int] = set()
        self._programs = Programs(plan.signal, plan.programs)
        self._launch = launch
        self._handler = handler
        self._note = note
        self._own_pipes = own_pipes()
        self._held = HeldPipes(events)
        self._input_seconds = min(DRAIN_SECONDS, plan.grace / 2)
        self._dealt_with: Processes = set()
        self._were_busy: Processes = set()
        self._log_readers: Processes = set()
        self._spared: Processes = set()  # until all else has ended
        self._helpers: Processes = set()  # the same, but they have no output to work through
        self._workers: dict[psutil.Process, psutil.Process] = {}  # of pools, each with its parent
        self._working: Processes = set()  # leftovers that have the whole grace
        self._wrappers: Processes = set()
        self._waiters: dict[psutil.Process, int] = {}  # for the helpers, with their wake-ups at the last look
        self._spared_until = math.inf
        self._is_for_leftovers = False

    @property
    def spares_any(self) -> bool:
        return bool(self._spared or self._working)

    def left(self) -> list[psutil.Process]:
        return tree.descendants(self._handler)

    def to_shell(self, pid: int) -> None:
        shell, number = psutil.Process(pid), self._programs.default
        with tree.frozen_at_rest(lambda one: one == shell, pid, self._handler) as frozen:
            plumbing = self._look_at(frozen)
            self._log_readers = log_readers(plumbing, pid if self._launch.is_shell else None)
            self._held.hold_inputs_from(plumbing, shell, self._input_seconds, but=self._log_readers | tees(plumbing))
            # Its foreground command gets no signal, so the shell must not be made to wait for that.
            is_plain = not comes_after_first(number)
            if not self._send(shell, [number] if is_plain else self._signals_for(shell, number, plumbing)):
                self._note_refusal([shell])

    def to_tree(self, living_shell: int | None) -> None:
        with tree.frozen_at_rest(procfs.is_shell, living_shell, self._handler) as frozen:
            plumbing = self._look_at(frozen)
            found = log_readers(plumbing, living_shell if self._launch.is_shell else None)
            self._log_readers = plumbing.with_descendants(self._log_readers) | found
            self._spared = {one for one in self._log_readers | tees(plumbing) if one.pid != living_shell}
            self._helpers = held_back.helpers(plumbing, self._programs, living_shell) - self._spared
            workers = held_back.pool_workers(plumbing, self._programs)
            self._workers = {one: parent for one, parent in workers.items() if one not in self._spared | self._helpers}
            self._to_each(plumbing, set(plumbing.processes) - self._spared - self._helpers - self._workers.keys())
            held = {
                "until the output has been logged": self._spared,
                "until the clean-up is over": self._helpers,
                "while their pool ends": set(self._workers),
            }
            lines = [
                f"no signal yet for {names}, {why}" for why, some in held.items() if (names := tree.describe(some))
            ]
        for line in lines:
            log(line)

    def to_leftovers(self) -> None:
        self._is_for_leftovers = True
        with tree.frozen_at_rest(lambda _: True, None, self._handler) as frozen:
            plumbing = self._look_at(frozen)
            self._working = leftovers.working(plumbing)
            self._log_readers = leftovers.maybe_working(plumbing, frozen.were_busy) - self._working
            self._spared = (self._log_readers | tees(plumbing)) - self._working
            if self._working:  # what they do with the output may go through a tunnel
                self._helpers = held_back.helpers(plumbing, self._programs, None) - self._spared - self._working
            self._to_each(plumbing, set(plumbing.processes) - self._spared - self._working - self._helpers)

    def tend(self, began: float, deadline: float) -> float:
        """Does what has fallen due in the grace between these monotonic times, and returns when to call again."""
        self._held.tend()
        self._wrappers = set(filter(_keep_running, self._wrappers))
        if self._workers:
            is_half_over = time.monotonic() >= (began + deadline) / 2
            if due := {one for one, parent in self._workers.items() if is_half_over or not procfs.is_alive(parent)}:
                self._workers = {one: parent for one, parent in self._workers.items() if one not in due}
                self._to_held_back(lambda plumbing: plumbing.with_descendants(due))
        if self._helpers and (time.monotonic() >= deadline - DRAIN_SECONDS or self._helpers_are_unused()):
            helpers, self._helpers = self._helpers, set()
            self._to_held_back(lambda plumbing: plumbing.with_descendants(helpers))
        if self._spared:
            self._tend_spared()
        has_to_look = self._spared or self._helpers or self._workers or self._wrappers or self._held.need_tending
        return time.monotonic() + _LOOK_SECONDS if has_to_look else math.inf

    def still_working(self) -> str:
        """The names of the leftovers that have all of the script's output, and are not done with it."""
        return tree.describe(leftovers.working(Plumbing(self.left(), self._own_pipes), closed_only=True))

    def close(self) -> None:
        self._held.close()

    def _look_at(self, frozen: tree.Frozen) -> Plumbing:
        self._were_busy = frozen.were_busy
        return Plumbing(frozen.processes, self._own_pipes)

    def _spared_in(self, family: Family) -> Processes:
        return (self._spared | family.with_descendants(self._log_readers)).intersection(family.processes)

    def _tend_spared(self) -> None:
        family = Family(self.left())
        if not (spared := self._spared_in(family)):
            self._spared = set()
        elif family.waiting_only_for(spared) is None:
            self._spared_until = math.inf
        elif self._spared_until == math.inf:
            self._spared_until = time.monotonic() + DRAIN_SECONDS
        elif time.monotonic() >= self._spared_until:
            self._to_held_back(self._take_spared)

    def _take_spared(self, plumbing: Plumbing) -> Processes:
        due, self._spared = self._spared_in(plumbing), set()
        return due

    def _helpers_are_unused(self) -> bool:
        """Between two quick commands a shell can look as if it waited for them, so it must sleep from look to look."""
        family = Family(self.left())
        waiters = family.waiting_only_for(self._spared_in(family) | family.with_descendants(self._helpers))
        before, self._waiters = self._waiters, {one: procfs.wake_ups(one) for one in waiters or ()}
        handler_runs = self._handler is not None and psutil.pid_exists(self._handler)
        return waiters is not None and not handler_runs and (not waiters or self._waiters == before)

    def _to_held_back(self, choose: Callable[[Plumbing], Processes]) -> None:
        with tree.frozen_at_rest(procfs.is_shell, None, self._handler) as frozen:
            plumbing = self._look_at(frozen)
            self._to_each(plumbing, choose(plumbing).intersection(plumbing.processes))

    def _to_each(self, plumbing: Plumbing, due: Processes) -> None:
        """The tree is frozen, so none sees another die before it has its own signal."""
        due = due - self._dealt_with
        signals: dict[psutil.Process, int] = {process: self._programs.signal_for(process) for process in due}
        self._wrappers = {
            one for one in plumbing.processes if plumbing.commands_of(one) and self._programs.is_wrapper(one)
        }
        wrappers = self._wrappers & due
        direct = {process: signals[process] for process in due - wrappers}
        self._held.hold_outputs(plumbing, direct)
        self._held.hold_inputs(plumbing, direct, self._input_seconds)
        self._held.hold_values(plumbing, direct)
        if self._is_for_leftovers and (names := tree.describe(due)):
            self._note(f"stopped what was left running: {names}")
        self._note_queries(direct)
        refused: Processes = set()
        for process in reversed(plumbing.processes):  # children first
            children = plumbing.commands_of(process)
            if process in wrappers and self._spared.issuperset(children):
                self._spared.add(process)
            elif process in wrappers and refused.isdisjoint(children):
                self._dealt_with.add(process)
            elif process in due and not self._send(process, self._signals_for(process, signals[process], plumbing)):
                refused.add(process)
        for process in plumbing.processes:
            if process in direct:
                self._let_bash_take_its_signals(process, plumbing)
        if refused:
            self._note_refusal(list(refused))

    def _let_bash_take_its_signals(self, process: psutil.Process, plumbing: Plumbing) -> None:
        """In a `$(...)`, a child that died between two of its signals would set off the EXIT trap too early."""
        traps = self._launch.traps
        if traps and traps.is_bash and plumbing.awaited_value(process) and procfs.is_pending(process, FIRST):
            tree.thaw_alone(process, until=lambda: not (procfs.is_pending(process, FIRST) or procfs.is_busy(process)))

    def _signals_for(self, process: psutil.Process, number: int, plumbing: Plumbing) -> list[int]:
        if number != self._programs.default:
            return [number]
        is_asleep = process not in self._were_busy
        commands = [child for child in plumbing.children[process] if is_asleep and child not in self._log_readers]
        return own_shell.signals_for(process, number, self._launch, plumbing, commands)

    def _send(self, process: psutil.Process, numbers: list[int]) -> bool:
        """Returns False if we lack the right."""
        self._dealt_with.add(process)
        with suppress(*GONE):
            try:
                tree.signal_main_thread(process, numbers[0])
                for number in numbers[1:]:
                    process.send_signal(number)
            except (psutil.AccessDenied, PermissionError):
                self.refused.add(process.pid)
                return False
        return True

    def _note_refusal(self, processes: list[psutil.Process]) -> None:
        self._note(
            f"{self._programs.default.name} was refused for {tree.describe(processes)}: "
            "to signal another user's process the container needs root with CAP_KILL"
        )

    def _note_queries(self, signals: dict[psutil.Process, int]) -> None:
        cut_off = [
            process
            for process, number in signals.items()
            if number != signal.SIGINT and self._programs.is_database_client(process)
        ]
        if names := tree.describe(cut_off):
            self._note(f"{names} was ended without a cancel, so its query may still be running on the server")


def _keep_running(wrapper: psutil.Process) -> bool:
    """`su` and `sudo` stop themselves if they have seen their child frozen. False once the wrapper has gone."""
    with suppress(*GONE):
        if wrapper.status() == psutil.STATUS_STOPPED:
            wrapper.resume()
        return True
    return False
