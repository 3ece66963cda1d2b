"""Reads the layout of a YAML document: how each field is spelled, and which comments belong to it.

PyYAML drops comments, but it gives the position of every value. So each `#` outside a value starts a comment.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from ..parsing.documents import FieldPath

_BREAKS = "\n\r\x85\u2028\u2029"  # each of these ends a line in YAML 1.1
_LINE_BREAK = re.compile(f"[{_BREAKS}]")
# A YAML comment up to the end of its line, such as `# in seconds`.
_COMMENT = re.compile(f"#[^{_BREAKS}]*")
# The anchor and the tag that a node's position includes, with any comments between them and the value. An example is
# `&defaults !!map `.
_ANCHOR_AND_TAG = re.compile(rf"(?:[&!][^\s,\]}}]*\s*(?:#[^{_BREAKS}]*\s*)*)*")
# What makes text depend on its surroundings: an anchor, an alias or a tag inside brackets. An example is `[a,
# *defaults]`.
_PROPERTY_IN_BRACKETS = re.compile(r"[\[{,:?]\s*[&*!]")


@dataclass
class Comments:
    """The YAML comments above, beside and below one field. Each starts with `#`."""

    above: list[str] = field(default_factory=list)
    beside: str = ""  # on the field's own line
    below: list[str] = field(default_factory=list)


@dataclass
class Field:
    """A mapping's key with its value, or a list's item, as it is written in a YAML document."""

    position: int
    column: int
    value: Any
    key_text: str | None  # the key with its quotes, or None if that text cannot be used in another place
    value_text: str | None  # the same for the value, which must fit on one line
    style: str  # the value's quote, or `|` or `>`. It is empty for a bare value and for a collection.
    comments: Comments = field(default_factory=Comments)


@dataclass
class Layout:
    """How one object is written in a YAML document: its fields, and the comments before and after all of them."""

    fields: dict[FieldPath, Field] = field(default_factory=dict)
    header: list[str] = field(default_factory=list)
    footer: list[str] = field(default_factory=list)


def read_layouts(text: str, objects: dict[FieldPath, Any]) -> list[Layout]:
    """Returns the comments, quotes and order of the fields of each object in a YAML document.

    `objects` has the objects by their paths in the document.
    """
    reader = _FieldReader(text, objects)
    reader.read_node(next(yaml.compose_all(text, yaml.CSafeLoader)), (), None, None, can_have_comments=True)
    layouts = list(reader.layouts.values())
    layouts[-1].footer = _assign_comments(text, _find_comments(text, reader.scalar_spans), reader.commentable)
    for lost, layout in reader.overridden:
        layout.footer += filter(None, [*lost.comments.above, lost.comments.beside, *lost.comments.below])
    for copy, anchored in reader.aliases:
        # The result spells an alias out. A tool that updates the anchored value must now update the copy too.
        if copy.comments == Comments():
            copy.comments = anchored.comments
    for layout in layouts:
        if first := min(layout.fields.values(), key=lambda one: one.position, default=None):
            layout.header, first.comments.above = first.comments.above, []
    return layouts


class _FieldReader:
    """A walk through a document's YAML nodes, which collects the fields of its objects."""

    def __init__(self, text: str, objects: dict[FieldPath, Any]) -> None:
        self.text, self.objects = text, objects
        self.layouts = {path: Layout() for path in objects}
        self.scalar_spans: set[tuple[int, int]] = set()
        self.commentable: dict[int, Field] = {}  # the fields that can have comments, by position
        self.aliases: list[tuple[Field, Field]] = []  # each field that repeats a scalar, and the field that it repeats
        self.overridden: list[tuple[Field, Layout]] = []  # each field that another one with its key replaces
        self._field_of_scalar: dict[yaml.Node, Field] = {}

    def read_node(
        self, node: yaml.Node, path: FieldPath, value: Any, layout: Layout | None, *, can_have_comments: bool
    ) -> None:
        """Collects the fields inside a YAML node into `layout`.

        `layout` is None for a node that belongs to no object, such as a field of the `List` that holds the objects.
        """
        if isinstance(node, yaml.ScalarNode):
            self._add_span(node)
            return
        if layout is None and path in self.objects:
            path, value, layout = (), self.objects[path], self.layouts[path]
        elif node.start_mark.line == node.end_mark.line and _is_in_brackets(node) and layout is not None:
            can_have_comments = False  # a comment on this line is about all that is in the brackets
        for step, key, child in _children(node):
            if key:
                self._add_span(key)
            child_value = _child_value(value, step)
            if layout is not None:
                found = self._read_field(key, child, child_value, can_have_comments)
                if overridden := layout.fields.get((*path, step)):  # by a repeated key, or after a `<<`
                    self.overridden.append((overridden, layout))
                layout.fields[(*path, step)] = found
            self.read_node(child, (*path, step), child_value, layout, can_have_comments=can_have_comments)

    def _read_field(self, key: yaml.Node | None, node: yaml.Node, value: Any, can_have_comments: bool) -> Field:
        """Returns the field for a key and its value, or for a list's item if `key` is None."""
        start = (key or node).start_mark
        style = getattr(node, "style", None) or ""
        key_text = self._text_of(key) if key else None
        found = Field(start.index, start.column, value, key_text, self._text_of(node), style)
        # An item that is a block has no line of its own. The comments there belong to the block's first field.
        if can_have_comments and (key or isinstance(node, yaml.ScalarNode) or _is_in_brackets(node)):
            self.commentable.setdefault(start.index, found)
        if isinstance(node, yaml.ScalarNode) and (first := self._field_of_scalar.setdefault(node, found)) is not found:
            self.aliases.append((found, first))
        return found

    def _text_of(self, node: yaml.Node) -> str | None:
        """Returns a YAML node's source text if it is one line that can be copied elsewhere unchanged, or else None.

        Some text cannot be copied because its meaning depends on its place, such as an alias inside brackets.
        """
        if node.start_mark.line != node.end_mark.line:
            return None
        text = self.text[node.start_mark.index : node.end_mark.index]
        if text.startswith("&"):
            text = text.partition(" ")[2].lstrip()
        if isinstance(node, yaml.ScalarNode):
            # A bare `-`, `?` or `a:` is a string only inside brackets.
            is_portable = text[:1] not in "!|>" and text not in ("-", "?") and not text.endswith(":")
        else:
            # In a list, `[a: b]` is a mapping without braces of its own.
            is_portable = text[:1] + text[-1:] in ("[]", "{}") and not _PROPERTY_IN_BRACKETS.search(text)
        return text if is_portable else None

    def _add_span(self, scalar: Any) -> None:
        """Records where a scalar starts and ends in the text, so that a `#` inside it is not taken for a comment."""
        start, end = scalar.start_mark.index, scalar.end_mark.index
        if self.text.startswith(("&", "!"), start) and (properties := _ANCHOR_AND_TAG.match(self.text, start, end)):
            start = properties.end()
        if scalar.style in ("|", ">"):  # the line of the `|` can have a comment
            line_end = _LINE_BREAK.search(self.text, start, end)
            start = line_end.start() if line_end else end
        self.scalar_spans.add((start, end))


def _is_in_brackets(node: yaml.Node) -> bool:
    """Returns whether a node is a collection that is written with `[]` or `{}`."""
    return bool(getattr(node, "flow_style", False))


def _children(node: yaml.Node) -> list[tuple[str | int, yaml.Node | None, yaml.Node]]:
    """Returns three things for each field of a YAML mapping or list: its key or index, key node, and value node."""
    if isinstance(node, yaml.MappingNode):
        if any(key.value == "<<" for key, _ in node.value):
            yaml.constructor.SafeConstructor().flatten_mapping(node)
        return [(key.value, key, value) for key, value in node.value]
    return [(index, None, item) for index, item in enumerate(node.value)]


def _child_value(parent: Any, step: str | int) -> Any:
    """Returns the value under a key or index of a parsed mapping or list, or None if there is no such value.

    A field can be in the text and not in the parsed value, if a YAML merge (`<<`) makes one value override another.
    """
    if isinstance(parent, list):
        return parent[step] if isinstance(step, int) and step < len(parent) else None
    return parent.get(step) if isinstance(parent, dict) else None


def _find_comments(text: str, scalar_spans: set[tuple[int, int]]) -> Iterator[re.Match[str]]:
    """Yields the comments of a document, which lie between its scalars."""
    position = 0
    for start, end in [*sorted(scalar_spans), (len(text), len(text))]:
        yield from _COMMENT.finditer(text, position, start)
        position = end


def _assign_comments(text: str, comments: Iterable[re.Match[str]], fields: dict[int, Field]) -> list[str]:
    """Gives each comment to the field that it is about, and returns the comments that end the document."""
    positions = sorted(fields)
    footer: list[str] = []
    line_ends = [-1, *(match.start() for match in _LINE_BREAK.finditer(text))]
    for comment in comments:
        index = bisect(positions, comment.start())
        previous = fields[positions[index - 1]] if index else None
        following = fields[positions[index]] if index < len(positions) else None
        line_start = line_ends[bisect(line_ends, comment.start()) - 1] + 1
        before = text[line_start : comment.start()]
        next_column, waiting = (following.column, following.comments.above) if following else (0, footer)
        is_deeper_than_next_field = previous and min(len(before), previous.column) > next_column
        if previous and before.strip(" \t-") and not previous.comments.beside:
            previous.comments.beside = comment[0]
        elif previous and not waiting and is_deeper_than_next_field:
            previous.comments.below.append(comment[0])  # it ends a block, as a field that is commented out does
        else:
            waiting.append(comment[0])
    return footer
