"""Finds the schedules, or the tasks, that wait for each other, and wakes them all when that begins or ends."""

from collections.abc import Callable, Sequence

from ...api.base import Json
from ...core.job.dependencies import cycle_through
from ..runtime.cache import Name, Store, name_of


class Cycles:
    def __init__(self, store: Store, waits_for: Callable[[Json], Sequence[str]], wake: Callable[[Name], None]) -> None:
        self._store = store
        self._waits_for = waits_for
        self._wake = wake
        self._found: dict[Name, list[str]] = {}
        store.listen(self._on_change)

    def through(self, namespace: str, name: str) -> list[str]:
        """Returns the names along a cycle that begins with this one, or none."""
        cycle = cycle_through(name, lambda one: self._waits_for(self._store.get(namespace, one) or {}))
        self._found.pop((namespace, name), None)
        if cycle:
            self._found[namespace, name] = cycle
        for other in cycle:
            if (namespace, other) not in self._found:
                self._found[namespace, other] = cycle
                self._wake((namespace, other))
        return cycle

    def _on_change(self, old: Json | None, new: Json | None) -> None:
        if old and (not new or any(old["metadata"][key] != new["metadata"][key] for key in ("uid", "generation"))):
            for other in self._found.pop(name_of(old), ()):
                self._wake((name_of(old)[0], other))
