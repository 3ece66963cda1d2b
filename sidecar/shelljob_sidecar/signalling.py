"""Who in the tree gets the signal, and when: everyone once, the sinks last."""

import signal

import psutil

from . import tree
from .sinks import Plumbing, sinks


class Signalling:
    def __init__(self, number: int, handler: int | None) -> None:
        """The handler's session is no part of the tree."""
        self.sinks: set[psutil.Process] = set()
        self._number = number
        self._handler = handler

    def to_shell(self, shell: int) -> None:
        self.sinks = sinks(shell, self.left())
        for number in (self._number, signal.SIGCONT):
            tree.send([psutil.Process(shell)], number)

    def to_tree(self, living_shell: int | None) -> None:
        frozen = tree.Frozen(living_shell, self._handler)
        self.sinks |= sinks(living_shell, frozen.processes)
        self._to_all_but_sinks(frozen)

    def to_leftovers(self) -> str:
        """Returns the names of those that were signalled."""
        frozen = tree.Frozen(except_session=self._handler)
        plumbing = Plumbing(frozen.processes)
        self.sinks = plumbing.draining() | plumbing.fed_by_dead_shell() | sinks(None, frozen.processes)
        names = tree.describe(process for process in frozen.processes if process not in self.sinks)
        self._to_all_but_sinks(frozen)
        return names

    def to_sinks(self, *, spare_draining: bool) -> None:
        left = self.left()
        spared = Plumbing(left).draining() if spare_draining else set()
        tree.send((process for process in left if process not in spared), self._number)
        self.sinks = set()

    def _to_all_but_sinks(self, frozen: tree.Frozen) -> None:
        tree.send((process for process in frozen.processes if process not in self.sinks), self._number)
        frozen.release()

    def left(self) -> list[psutil.Process]:
        return tree.descendants(self._handler)

    def are_sinks(self, processes: list[psutil.Process]) -> bool:
        """What a sink starts is part of it, so it is enough that each of our own children is one."""
        return self.sinks.issuperset(set(processes).intersection(psutil.Process().children()))

    def draining(self) -> str:
        return tree.describe(Plumbing(self.left()).draining())
