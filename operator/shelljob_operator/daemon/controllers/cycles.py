"""Finds cycles: schedules, or tasks, that wait for each other in a circle."""

from collections.abc import Callable, Sequence

from ...api.values import Json
from ...core.job.dependencies import cycle_through
from ..runtime.cache import NamespacedName, Store, name_of


class CycleFinder:
    """Finds objects of one kind that wait for each other in a circle, and has them reconciled when that changes.

    `waits_for` is given an object's body, and returns the names of the objects that this object waits for.
    """

    def __init__(
        self, store: Store, waits_for: Callable[[Json], Sequence[str]], wake: Callable[[NamespacedName], None]
    ) -> None:
        self._store = store
        self._waits_for = waits_for
        self._wake = wake
        self._cycles: dict[NamespacedName, list[str]] = {}  # the last cycle that each object was found in
        store.listen(self._on_change)

    def find(self, namespace: str, name: str) -> list[str]:
        """Returns the names of the objects that wait for each other in a circle through this one, or an empty list.

        Also queues a reconcile of the members that were not known to be in a circle, so that their statuses show it
        too.
        """
        cycle = cycle_through(name, lambda member: self._waits_for(self._store.get(namespace, member) or {}))
        self._cycles.pop((namespace, name), None)
        if cycle:
            self._cycles[namespace, name] = cycle
        for member in cycle:
            if (namespace, member) not in self._cycles:
                self._cycles[namespace, member] = cycle
                self._wake((namespace, member))
        return cycle

    def _on_change(self, old: Json | None, new: Json | None) -> None:
        """Queues a reconcile of all objects in a circular wait when one of them is edited, recreated or deleted."""
        if old and (not new or any(old["metadata"][key] != new["metadata"][key] for key in ("uid", "generation"))):
            for member in self._cycles.pop(name_of(old), ()):
                self._wake((name_of(old)[0], member))
