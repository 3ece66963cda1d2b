"""Reads the values that a job gets from Secrets, in variables and in mounted files, so that they can be masked."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..protocol import layout
from ..system import safe_files

_FILE_BYTES = 1 << 20  # the most that a Secret holds
# The most that is read of one mount, as a CSI driver may turn out to serve a whole file store.
_MOUNT_BYTES = 4 << 20
_MOUNT_ENTRIES = 2000


class SecretValue(NamedTuple):
    """One value from a Secret, with the names that it goes by."""

    names: list[str]  # its variable and its key in the Secret, or its file
    value: bytes


class SecretValues:
    """The reader of a job's secret variables and files, which notices when a mounted file is renewed."""

    def __init__(self, environment: dict[str, str], paths: dict[str, str]) -> None:
        """Takes the secret variables from the environment. Files are read only when their values are asked for.

        `paths` maps each mounted file or folder to the text that a file's name must contain for it to be secret.
        """
        self._variables = [
            SecretValue(name.split(layout.SECRET_NAME_SEPARATOR)[1:], os.fsencode(value))
            for name, value in environment.items()
            if name.startswith(layout.SECRET_PREFIX)
        ]
        self._paths = paths
        self._mtimes: dict[str, int | None] = {}  # each folder's mtime when it was last read
        self._known: set[int] = set()  # hashes of the files and values already yielded

    def take_new(self) -> Iterator[SecretValue]:
        """Yields the values that no earlier call has yielded.

        Files are read again only if a folder has changed: the kubelet renews a mounted Secret or token by a rename in
        its folder.
        """
        variables, self._variables = self._variables, []
        yield from variables
        if self._mtimes and all(_mtime(path) == time for path, time in self._mtimes.items()):
            return
        self._mtimes = {}
        for root, name_part in self._paths.items():
            room = _MOUNT_BYTES
            for file in self._files_in(root, name_part):
                value = safe_files.read(file, min(room, _FILE_BYTES))
                room -= len(value)
                identity = hash((file, value))
                if identity not in self._known:
                    self._known.add(identity)
                    yield SecretValue([os.path.basename(file)], value)

    def _files_in(self, root: str, name_part: str) -> list[str]:
        """Returns the files under `root` whose names contain `name_part`, and notes the mtime of each folder it visits.

        If `root` is itself a file, it is returned whatever its name.
        """
        self._mtimes[root] = _mtime(root)
        files = [root] if os.path.isfile(root) else []
        folders, entry_count = [root], 0
        for folder in folders:
            self._mtimes[folder] = _mtime(folder)
            with suppress(OSError), os.scandir(folder) as listing:
                for entry in listing:
                    entry_count += 1
                    if entry_count > _MOUNT_ENTRIES:
                        return files
                    if not entry.is_dir():
                        files += [entry.path] if name_part in entry.name else []
                    # The kubelet's `..data` folders hold the same files again.
                    elif not entry.name.startswith(".."):
                        folders.append(entry.path)
        return files


def _mtime(path: str) -> int | None:
    """Returns the path's mtime in nanoseconds, or None if it cannot be read."""
    with suppress(OSError):
        return os.stat(path).st_mtime_ns
    return None
