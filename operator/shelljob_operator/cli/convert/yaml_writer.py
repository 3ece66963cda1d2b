"""Writes manifests as YAML, with the comments and the quotes of the object that they replace."""

from collections import defaultdict
from typing import Any

from ...api.values import Json
from ..parsing.documents import FieldPath
from .helm_hooks import InnerManifest
from .moved_fields import UNMOVED, Moves, moved_path, value_at
from .yaml_comments import Comments, Field, Layout
from .yaml_scalars import INDENT, as_block, needs_block, on_one_line

_LONGEST_SHOWN_VALUE = 60  # characters, for the value in the comment that replaces a dropped field


def as_yaml(manifests: list[Json], layout: Layout | None = None, moves: Moves = UNMOVED) -> str:
    """Returns manifests as YAML documents, with the comments and quotes of the object that they replace.

    `layout` holds those comments and quotes. `moves` maps each field's old path to its path in the manifests.
    """
    layout = layout or Layout()
    writer = _Writer(manifests, layout, moves)
    lines = list(layout.header)
    for index, manifest in enumerate(manifests):
        lines += ["---"] * (index > 0) + writer.collection_lines(manifest, (index,))
    lines += writer.of_dropped_fields[()] + layout.footer
    return "".join(f"{line}\n" for line in lines)


class _Writer:
    """Writes as YAML the manifests that replace one object, and puts that object's comments and quotes into them."""

    def __init__(self, manifests: list[Json], layout: Layout, moves: Moves) -> None:
        self.originals: dict[FieldPath, Field] = {}  # the field that each field of the result comes from
        self.comments: dict[FieldPath, Comments] = {}
        # The comments of the fields that are gone, by the closest collection of the result, which they open.
        self.of_dropped_fields: dict[FieldPath, list[str]] = defaultdict(list)
        # A copy of a string, such as a label that a task's template repeats, gets the quotes of that string.
        self.quotes = {one.value: one.style for one in layout.fields.values() if one.style and type(one.value) is str}
        for old_path, field in layout.fields.items():
            path = moved_path(old_path, moves)
            self.originals[path] = field
            if field.comments.above or field.comments.beside or field.comments.below:
                self._place_comments(manifests, path, old_path[-1], field)
        # Brackets on one line have no room for a comment inside them.
        self.commented_inside = {path[:length] for path in self.comments for length in range(len(path))}
        self.commented_inside |= {path[:end] for path in self.of_dropped_fields for end in range(len(path) + 1)}

    def _place_comments(self, manifests: list[Json], path: FieldPath, old_name: str | int, field: Field) -> None:
        """Attaches an old field's comments to the new field at `path`.

        If the conversion has dropped that field, the comments go at the top of the closest mapping or list around it.
        """
        given = field.comments
        if value_at(manifests, path) is not None:
            placed = self.comments.setdefault(path, Comments())
            if placed.beside and given.beside:  # several fields became one, as the words of a command do in a script
                placed.above.append(placed.beside)
            placed.above += given.above
            placed.beside = given.beside or placed.beside
            placed.below += given.below
            return
        while path and not _has_fields(value_at(manifests, path)):
            path = path[:-1]
        # The old field is named, so that neither a reader nor Renovate takes the comment to be about the next line.
        name = "-" if isinstance(old_name, int) else f"{on_one_line(old_name)}:"
        value = field.value_text if len(field.value_text or "") <= _LONGEST_SHOWN_VALUE else None
        was = f"# was {name} {value or '...'} {given.beside}".rstrip(" ")
        self.of_dropped_fields[path] += [*given.above, *[was] * bool(given.above or given.beside), *given.below]

    def collection_lines(self, collection: Json | list[Any], path: FieldPath) -> list[str]:
        """Returns the lines of a mapping or a list that is not empty, without indentation."""
        lines = list(self.of_dropped_fields.get(path, ()))
        if isinstance(collection, list):
            for index, item in enumerate(collection):
                lines += self._field_lines("-", item, (*path, index))
            return lines
        keys = list(collection)
        if isinstance(path[-1], int) and len(path) > 1 and all((*path, key) in self.originals for key in keys):
            keys.sort(key=lambda key: self.originals[(*path, key)].position)  # the models reorder a list's entries
        for key in keys:
            original = self.originals.get((*path, key))
            is_same_key = original and original.key_text and original.key_text.strip("'\"") == key
            key_text = original.key_text if original and is_same_key else on_one_line(key)
            lines += self._field_lines(f"{key_text}:", collection[key], (*path, key))
        return lines

    def _field_lines(self, start: str, value: Any, path: FieldPath) -> list[str]:
        """Returns the lines of one field with its comments. `start` is `KEY:`, or `-` for a list's item."""
        comments = self.comments.get(path) or Comments()
        text, inner = self._value_lines(value, path)
        first = " ".join(filter(None, (start, text, comments.beside)))
        above = comments.above
        if first == "-":  # the item's first field shares the line of the dash
            count = next(index for index, line in enumerate(inner) if not line.startswith("#"))
            above, first, inner = above + inner[:count], f"- {inner[count]}", inner[count + 1 :]
        return [*above, first, *(line and INDENT + line for line in inner), *comments.below]

    def _value_lines(self, value: Any, path: FieldPath) -> tuple[str, list[str]]:
        """Returns the part of a value that shares the line of its key, and the lines that follow."""
        original = self.originals.get(path)
        if isinstance(value, InnerManifest):
            value = "".join(f"{line}\n" for line in self.collection_lines(value, path))
        elif original and original.value_text and _is_same(original.value, value) and path not in self.commented_inside:
            return original.value_text, []
        if _has_fields(value):
            return "", self.collection_lines(value, path)
        if needs_block(value):
            return as_block(value)
        style = original.style if original else self.quotes.get(value, "") if isinstance(value, str) else ""
        return on_one_line(value, style), []


def _has_fields(value: Any) -> bool:
    """Returns whether a value is a mapping or a list that is not empty."""
    return isinstance(value, dict | list) and bool(value)


def _is_same(one: Any, other: Any) -> bool:
    """Returns whether two values are the same in YAML, where `true` is not `1`."""
    return type(one) is type(other) and bool(one == other)
