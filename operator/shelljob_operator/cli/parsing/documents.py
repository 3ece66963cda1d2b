"""Reads Kubernetes objects from YAML or JSON, with the meaning that kubectl gives them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from ..output.terminal import CommandError

_MOST_NESTING = 100  # far beyond any manifest, and well within Python's limit on recursion
_MOST_ALIASED_BYTES = 8 << 20  # how much data a file's aliases may expand to
_NODE_BYTES = 32  # the size that is counted for each value, besides its text
# A line with a no-break space where YAML needs a plain space, as text that was pasted from a web page often has.
_NO_BREAK_SPACE = re.compile(r"[ -]*([\w./-]+:)?\xa0")


class _Loader(yaml.CSafeLoader):
    """A YAML loader that refuses a repeated key, and reads scalars as kubectl does."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Returns the dict for a YAML mapping, or raises a YAML error if the mapping has a key twice."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _construct_number(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """Returns the number in a YAML scalar, but keeps `22:00` as text, which PyYAML would read in base 60."""
    return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


def _construct_text(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """Returns a YAML scalar as text. It serves for dates and `=`, which PyYAML would give types of their own."""
    return loader.construct_scalar(node)


def _refuse_tag(_: _Loader, node: yaml.Node) -> None:
    """Raises an error for a YAML type that JSON lacks, such as `!!binary` or `!!set`."""
    problem = f"!!{node.tag.rpartition(':')[2]} has no place in a manifest"
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _construct_text)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _construct_number)
for _tag in ("binary", "set", "omap", "pairs"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _refuse_tag)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0o[0-7]+$"), ["0"])


def read_documents(path: str, data: bytes) -> list[dict[str, Any]]:
    """Returns the Kubernetes objects in a YAML or JSON file, with each List replaced by its items."""
    objects = list(_flatten_lists(path, _parse(path, data)))
    if not all(isinstance(body, dict) and isinstance(body.get("kind"), str) for body in objects):
        raise CommandError(f"{path}: kind is missing: each document must be a Kubernetes object")
    return objects


def _flatten_lists(path: str, documents: list[Any]) -> Iterator[Any]:
    """Yields the documents that are not empty, and in place of a List the objects in it."""
    for document in documents:
        kind = str(document.get("kind")) if isinstance(document, dict) else ""
        if kind == "List" or (kind.endswith("List") and "items" in document):
            if not isinstance(items := document.get("items") or [], list):
                raise CommandError(f"{path}: the items of a List must be a list of objects")
            if kind != "List":  # the API server leaves these out of the items of a JobList
                implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
                items = [implied | item if isinstance(item, dict) else item for item in items]
            yield from _flatten_lists(path, items)
        elif document is not None:
            yield document


def _parse(path: str, data: bytes) -> list[Any]:
    """Returns the documents in a JSON or YAML file, or raises a CommandError that points at the mistake."""

    def without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise ValueError  # the file is then read as YAML, whose error message names the line
        return mapping

    # JSON is tried first. It is valid YAML, except that it escapes an emoji as a pair of surrogates.
    with suppress(ValueError, RecursionError):
        document = json.loads(data, object_pairs_hook=without_repeated_keys)
        json.dumps(document, ensure_ascii=False).encode()  # raises ValueError for a lone surrogate
        return [document]
    lines = data.decode(errors="replace").splitlines()
    try:
        _check_before_loading(data, lines)
        return list(yaml.load_all(data, _Loader))
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        # The lines are quoted so that a tab shows. The line before is included, as the parser often notices late.
        near = lines[max(0, number - 1) : number + 1]
        quoted = " ".join(f"{line!r:.60}" for line in near)
        problem = "a no-break space must be a plain one" if any(map(_NO_BREAK_SPACE.match, near)) else error.problem
        raise CommandError(f"{path}, line {number + 1}: not valid YAML: {problem}, near {quoted}") from error
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise CommandError(f"{path}: not valid YAML in UTF-8: {' '.join(str(error).split())}") from error


def _check_before_loading(data: bytes, lines: list[str]) -> None:
    """Raises a YAML error if a file is nested too deeply, has huge aliases, or is indented by no-break spaces.

    It looks only at the parser's events, before any value is built, since a few lines of aliases can expand to
    gigabytes.
    """
    size = aliased = 0
    sizes: dict[str | None, int] = {}  # the expanded size of each anchor's value
    open_collections: list[tuple[str | None, int]] = []  # each collection's anchor, and `size` at its start
    for event in yaml.parse(data, yaml.CSafeLoader):
        mark: Any = event.start_mark
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = _NODE_BYTES + len(event.value)
            size += sizes[event.anchor]
            if not event.style and "\xa0" in event.value:
                _check_no_break_spaces(event, lines)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            sizes[event.anchor] = _MOST_ALIASED_BYTES + 1  # an alias inside its own anchor expands without end
            size += _NODE_BYTES
            if len(open_collections) > _MOST_NESTING:
                raise yaml.MarkedYAMLError(problem="it is nested too deeply", problem_mark=mark)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if aliased > _MOST_ALIASED_BYTES:
                problem = f"its aliases stand for more than {_MOST_ALIASED_BYTES >> 20} MiB"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _check_no_break_spaces(scalar: Any, lines: list[str]) -> None:
    """Raises a YAML error if a line of an unquoted scalar has a no-break space where YAML needs a plain space."""
    for number in range(scalar.start_mark.line, scalar.end_mark.line + 1):
        if any(map(_NO_BREAK_SPACE.match, lines[number : number + 1])):
            raise yaml.MarkedYAMLError(problem_mark=yaml.Mark("", 0, number, 0, None, 0))
