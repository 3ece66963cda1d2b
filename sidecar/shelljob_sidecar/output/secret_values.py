"""Reads the values that a job has from Secrets: its variables, and the files that are mounted."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..protocol import layout
from ..system import storage

_FILE_BYTES = 1 << 20  # the most that a Secret holds
# For one mount. A CSI driver may turn out to serve a whole file store.
_MOUNT_BYTES = 4 << 20
_MOUNT_ENTRIES = 2000


class SecretValue(NamedTuple):
    names: list[str]  # its variable and its key in the Secret, or its file
    value: bytes


class SecretValues:
    def __init__(self, environment: dict[str, str], paths: dict[str, str]) -> None:
        """`paths` are files or folders, each with what the name of a secret file there must contain."""
        self._variables = [
            SecretValue(name.split(layout.SECRET_NAME_SEPARATOR)[1:], os.fsencode(value))
            for name, value in environment.items()
            if name.startswith(layout.SECRET_PREFIX)
        ]
        self._paths = paths
        self._read_at: dict[str, int | None] = {}
        self._known: set[int] = set()

    def take_new(self) -> Iterator[SecretValue]:
        """Yields each value once. The kubelet renews a mounted Secret or token by a rename in its folder."""
        variables, self._variables = self._variables, []
        yield from variables
        if self._read_at and all(_changed_at(path) == time for path, time in self._read_at.items()):
            return
        self._read_at = {}
        for root, name_part in self._paths.items():
            room = _MOUNT_BYTES
            for file in self._files_in(root, name_part):
                value = storage.read(file, min(room, _FILE_BYTES))
                room -= len(value)
                if (identity := hash((file, value))) not in self._known:
                    self._known.add(identity)
                    yield SecretValue([os.path.basename(file)], value)

    def _files_in(self, root: str, name_part: str) -> list[str]:
        self._read_at[root] = _changed_at(root)
        files, folders, entries = [root] if os.path.isfile(root) else [], [root], 0
        for folder in folders:
            self._read_at[folder] = _changed_at(folder)
            with suppress(OSError), os.scandir(folder) as listing:
                for entry in listing:
                    if (entries := entries + 1) > _MOUNT_ENTRIES:
                        return files
                    if not entry.is_dir():
                        files += [entry.path] if name_part in entry.name else []
                    elif not entry.name.startswith(".."):  # the same files again
                        folders.append(entry.path)
        return files


def _changed_at(path: str) -> int | None:
    with suppress(OSError):
        return os.stat(path).st_mtime_ns
    return None
