"""Turns a job into a group for `run --each`, whose file has one item on each line."""

import re
import secrets
from typing import BinaryIO

import click

from shelljob_sidecar.protocol import item_list

from ...api import names
from ...api.values import Json
from ..output.terminal import CommandError
from .local_files import decode_text

_FILE_BYTES = 8 << 20  # so that an endless input is not read into memory
_STEM_LENGTH = 36  # leaves room in the name of an item's job for the random suffix and the index


def make_group(job: Json, file: BinaryIO, *, local: bool) -> None:
    """Changes a job's manifest in place into that of a group with the items in a file, in place of any that it had.

    On a cluster the group gets a random suffix to its name, and that name as its batch label, which its reruns keep.
    """
    if job["kind"] != "ShellJob":
        raise click.UsageError("--each needs a script or a ShellJob")
    metadata, spec = job["metadata"], job["spec"]
    settings = {key: value for key, value in (spec.get("forEach") or {}).items() if key not in ("itemsScript", "count")}
    spec["forEach"] = settings | {"items": _read_items(file)}
    if local:
        return
    generated_stem = metadata.pop("generateName", None)
    stem = metadata.get("name") or generated_stem.rstrip("-.")
    metadata["name"] = names.child_name(stem[:_STEM_LENGTH], secrets.token_hex(3))
    metadata["labels"] = (metadata.get("labels") or {}) | {names.BATCH_LABEL: metadata["name"]}
    if hooks := spec.get("hooks"):
        spec["hooks"] = {"source": stem} | hooks


def set_parallelism(spec: Json, parallel: int) -> None:
    """Sets in a group's spec how many items run at once. Raises a usage error if the spec is no group's."""
    if not spec.get("forEach"):
        raise click.UsageError("--parallel goes with --each, or with a manifest that has forEach")
    spec["forEach"]["parallelism"] = parallel


def _read_items(file: BinaryIO) -> list[str]:
    """Returns the items of a file, without blank lines and the blanks around each item."""
    data = file.read(_FILE_BYTES + 1)
    if len(data) > _FILE_BYTES:
        raise CommandError(f"--each: {file.name} is larger than {_FILE_BYTES} bytes")
    items = []
    for number, line in enumerate(re.split(r"\r\n?|\n", decode_text(file.name, data)), 1):
        # Files that were joined with `cat` have a byte-order mark on later lines too.
        if item := line.lstrip("\ufeff").strip():
            items.append(item)
            if len(item.encode()) > item_list.ITEM_BYTES:
                raise CommandError(f"--each: {file.name}, line {number}: an item may have {item_list.ITEM_BYTES} bytes")
            if len(items) > item_list.MOST_ITEMS:
                raise CommandError(f"--each: {file.name} has more than {item_list.MOST_ITEMS} items; split it")
    if not items:
        raise CommandError(f"--each: {file.name} has no items")
    if problem := item_list.size_problem(items):
        raise CommandError(f"--each: {file.name}: {problem}; split it")
    return items
