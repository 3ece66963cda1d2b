"""Reads the kustomizations that lie beside the converted files, since their patches may select a Job by its kind."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..output.terminal import CommandError
from ..parsing.documents import read_values

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def read_kustomizations(sources: Sequence[str]) -> dict[str, list[Any]]:
    """Returns the contents of the kustomizations in the folders of the source files, and of their patch files."""
    folders = dict.fromkeys(Path(source).parent for source in sources if source != "-" and Path(source).is_file())
    found = {}
    for path in (folder / name for folder in folders for name in _FILE_NAMES):
        found[str(path)] = _read_if_valid(path)
        for kustomization in found[str(path)]:
            for patch_file in _patch_files(kustomization):
                found[str(path.parent / patch_file)] = _read_if_valid(path.parent / patch_file)
    return found


def _patch_files(kustomization: Any) -> list[str]:
    """Returns the names of the patch files that a kustomization lists. The kustomization may be malformed."""
    files = []
    for field in ("patches", "patchesStrategicMerge"):
        entries = kustomization.get(field) if isinstance(kustomization, dict) else None
        for entry in entries if isinstance(entries, list) else ():
            files.append(entry.get("path") if isinstance(entry, dict) else entry)
    return [file for file in files if isinstance(file, str)]


def _read_if_valid(path: Path) -> list[Any]:
    """Returns the documents in a file. A missing or broken file gives no documents, as Kustomize will report it."""
    with suppress(OSError, CommandError):
        if path.is_file():
            return read_values(str(path), path.read_bytes())
    return []
