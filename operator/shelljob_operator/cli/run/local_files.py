"""Reads the files of this machine that `run` sends with a job: the hooks of `--hooks`, and the files of `--with`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...api.validation.job_size import SMALL_SCRIPT_BYTES, TEXT_BYTES
from ..output.terminal import CommandError, say

# The name of a hook's file, such as `startofrun.sh` or `backup_endofrun.sh`.
_HOOK_FILE = re.compile(r"([-._a-zA-Z0-9]+_)?(start|end)ofrun\.sh")
# A file name that was probably meant for a hook, such as `start-of-run.sh`.
_MISNAMED_HOOK_FILE = re.compile(r"[-.\w]*(start|end)[-_.]?of[-_.]?run[-.\w]*", re.IGNORECASE | re.ASCII)
_USE_A_VOLUME = "Put the bulk in the image, or mount a volume"


def decode_text(path: str | Path, data: bytes) -> str:
    """Returns a file's bytes as text, or raises CommandError if they are not UTF-8 or hold a NUL."""
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CommandError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error
    if "\0" in text:
        raise CommandError(f"{path}: has NUL bytes, so it is no text; save it as UTF-8")
    return text


def _regular_file_size(file: Path) -> int:
    """Returns a file's size in bytes, or raises CommandError if it is no regular file."""
    size = file.stat().st_size
    if not file.is_file():
        raise CommandError(f"{file} is not a regular file")
    return size


def read_hooks(folder: Path) -> dict[str, str]:
    """Returns the texts of the hook files in a folder, by their file names.

    A file whose name looks like a misspelt hook is included with no text, so that the job can warn of it.
    """
    hooks, misnamed = {}, {}
    for file in folder.iterdir():
        if _HOOK_FILE.fullmatch(file.name):
            size = _regular_file_size(file)
            if size > SMALL_SCRIPT_BYTES:
                raise CommandError(
                    f"--hooks: {file} is {size} bytes; the limit is {SMALL_SCRIPT_BYTES}. {_USE_A_VOLUME}"
                )
            hooks[file.name.lower()] = decode_text(file, file.read_bytes())
        elif _MISNAMED_HOOK_FILE.fullmatch(file.name):
            misnamed[file.name] = ""
    if not hooks:
        raise CommandError(f"--hooks: {folder} has no startofrun.sh or endofrun.sh")
    return misnamed | hooks


def read_files(script: Path | None, paths: Sequence[str]) -> dict[str, str]:
    """Returns the texts of the files that `--with` names, by their paths relative to the script's folder."""
    folder = script.parent if script else Path.cwd()
    files, total = {}, 0
    for given in paths:
        root = Path(os.path.normpath(folder / given))
        # A shell completes and globs paths from the working directory, so such a path is accepted too.
        if not root.exists() and (from_working_directory := Path(os.path.abspath(given))).exists():
            root = from_working_directory
        if not root.is_relative_to(folder):
            raise CommandError(f"--with {given}: it is outside the script's folder, {folder}")
        if not root.exists():
            raise CommandError(
                f"--with {given}: there is no such file in {folder}. Put -- before the script's arguments"
            )
        for file in _files_under(root):
            path = file.relative_to(folder).as_posix()
            if file != script and path not in files:
                total += len(path) + _regular_file_size(file)
                if total > TEXT_BYTES:
                    raise CommandError(f"--with: {path} takes the files past {TEXT_BYTES} bytes. {_USE_A_VOLUME}")
                files[path] = decode_text(file, file.read_bytes())
    return files


def _files_under(path: Path) -> Iterator[Path]:
    """Yields the path if it is a file, and otherwise the files in that folder and its subfolders.

    Hidden files, `__pycache__` and links to folders are left out with a warning, unless they are named themselves:
    `.env` and `.git` are not for everyone who can read a job.
    """
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if entry.name.startswith(".") or entry.name == "__pycache__" or (entry.is_symlink() and entry.is_dir()):
            say(f"--with: left out {entry}; name it to send it", "yellow")
        else:
            yield from _files_under(entry)
