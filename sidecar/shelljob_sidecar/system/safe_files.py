"""Reads and writes the files that the supervisor shares with scripts, in ways that survive a full disk.

A full disk must not prevent a stop or a hook, so a file that cannot be written is kept in memory.
"""

import ctypes
import errno
import os
from contextlib import suppress

from .event_loop import libc

_KEEP_SIZE = 1  # FALLOC_FL_KEEP_SIZE
_ROOM_BYTES = 4096  # reserved in an empty file: one block


def in_memory(data: bytes) -> str:
    """Creates a file in memory that holds the data, and returns its path in /proc.

    Processes of the same user can open that path for as long as this process lives.
    """
    descriptor = os.memfd_create("shelljob")
    os.write(descriptor, data)
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def write(path: str, data: bytes, mode: int) -> None:
    """Writes a file atomically. If the disk is full, the path becomes a link to a file in memory.

    An empty file gets disk space reserved, so that a few lines can be appended even after the disk has filled.
    """
    folder = os.path.dirname(path)
    draft = f"{folder}/.{os.urandom(8).hex()}"
    os.makedirs(folder, exist_ok=True)
    try:
        with open(draft, "wb") as file:
            file.write(data)
            if not data:
                _reserve_room(file.fileno())
        os.chmod(draft, mode)
    except OSError:
        remove(draft)
        os.symlink(in_memory(data), draft)  # a short link takes no block of the disk
    os.rename(draft, path)


def _reserve_room(descriptor: int) -> None:
    """Reserves disk space for an empty file without changing its size, and raises OSError if the disk is full."""
    failed = libc.fallocate(descriptor, _KEEP_SIZE, ctypes.c_long(0), ctypes.c_long(_ROOM_BYTES))
    if failed and ctypes.get_errno() in (errno.ENOSPC, errno.EDQUOT):
        raise OSError(errno.ENOSPC, "no room")


def read(path: str, max_bytes: int) -> bytes:
    """Returns up to `max_bytes` of a file without blocking, or nothing if it cannot be read.

    The script may have removed the file, or put a pipe in its place.
    """
    with suppress(OSError), open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        return file.read(max_bytes) or b""
    return b""


def remove(path: str) -> None:
    """Deletes a file, and ignores any error."""
    with suppress(OSError):
        os.unlink(path)
