"""Files that the supervisor makes for others. A full disk must stop no stop and no hook, so memory stands in."""

import ctypes
import errno
import os
from contextlib import suppress

from .events import libc

_KEEP_SIZE = 1
_ROOM_BYTES = 4096


def in_memory(data: bytes) -> str:
    """The path of a new file, which this process's user can open for as long as this process lives."""
    descriptor = os.memfd_create("shelljob")
    os.write(descriptor, data)
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def write(path: str, data: bytes, mode: int) -> None:
    """The file appears whole. If it is empty, it has room for a few lines."""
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
    failed = libc.fallocate(descriptor, _KEEP_SIZE, ctypes.c_long(0), ctypes.c_long(_ROOM_BYTES))
    if failed and ctypes.get_errno() in (errno.ENOSPC, errno.EDQUOT):
        raise OSError(errno.ENOSPC, "no room")


def read(path: str, most: int) -> bytes:
    """The script may have removed the file, or put a pipe in its place."""
    with suppress(OSError), open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        return file.read(most) or b""
    return b""


def remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
