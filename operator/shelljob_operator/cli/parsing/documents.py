"""Reads Kubernetes objects from YAML or JSON, with the meaning that kubectl gives them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import yaml

from ..output.terminal import CommandError

_MOST_NESTING = 100  # far beyond any manifest, and well within Python's limit on recursion
_MOST_ALIASED_BYTES = 8 << 20  # how much data a file's aliases may expand to
_NODE_BYTES = 32  # the size that is counted for each value, besides its text
# A line with a no-break space where YAML needs a plain space, as text that was pasted from a web page often has.
# An example is `image:` followed by U+00A0.
_NO_BREAK_SPACE = re.compile(r"[ -]*([\w./-]+:)?\xa0")

FieldPath = tuple[str | int, ...]  # the keys and list indexes that lead to a value


class Document(NamedTuple):
    """One document of a file, with the text that it was read from."""

    objects: dict[FieldPath, dict[str, Any]]  # by their paths: one object at `()`, or the items of a List, or none
    text: str = ""  # from the document's `---` up to the next. It is empty for an object from the cluster.
    is_json: bool = False
    repeated_key: str | None = None  # a message about the first key that a mapping has twice


class _Loader(yaml.CSafeLoader):
    """A YAML loader that refuses a repeated key, and reads scalars as kubectl does."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Returns the dict for a YAML mapping, after it has looked for a key that the mapping has twice."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key.value, str) and key.value in seen:
                self.on_repeated_key(key)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def on_repeated_key(self, key: yaml.ScalarNode) -> None:
        """Raises a YAML error for a key that its mapping has had before."""
        raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)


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


class _DocumentLoader(_Loader):
    """The loader for `split_documents`. It only records a repeated key, and reads `y` and `n` as booleans."""

    bool_values = _Loader.bool_values | {"y": True, "n": False}
    repeated_key: yaml.ScalarNode | None = None

    def on_repeated_key(self, key: yaml.ScalarNode) -> None:
        """Records the first key that its mapping has had before."""
        self.repeated_key = self.repeated_key or key


_DocumentLoader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"[yYnN]$"), list("yYnN"))


def read_documents(path: str, data: bytes) -> list[dict[str, Any]]:
    """Returns the Kubernetes objects in a YAML or JSON file, with each List replaced by its items."""
    return [body for value in read_values(path, data) for _, body in _objects_in(path, value)]


def read_values(path: str, data: bytes) -> list[Any]:
    """Returns the value of each document in a YAML or JSON file, whether or not it is a Kubernetes object."""
    with _naming_the_mistake(path, data):
        text = _decode(data)
        if values := _json_values(text):
            return values
        _check_and_find_starts(text)
        return list(yaml.load_all(text, _Loader))


def split_documents(path: str, data: bytes) -> list[Document]:
    """Returns the documents of a YAML or JSON file. Together their texts are the file, without a byte-order mark."""
    with _naming_the_mistake(path, data):
        text = _decode(data)
        if values := _json_values(text):
            return [Document(dict(_objects_in(path, values[0])), text, is_json=True)]
        starts = [0, *_check_and_find_starts(text)[1:]]
        loader, documents = _DocumentLoader(text), []
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            loader.repeated_key = None
            objects = dict(_objects_in(path, loader.get_data()))
            key: Any = loader.repeated_key
            repeated = key and f"{key.value} is given twice, on line {key.start_mark.line + 1} of {path}"
            documents.append(Document(objects, text[start:end], repeated_key=repeated))
        return documents


def _objects_in(path: str, value: Any, at: FieldPath = ()) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    """Yields each Kubernetes object in a document with its path: the document itself, or the items of a List."""
    if value is None:
        return
    if not isinstance(value, dict) or not isinstance(kind := value.get("kind"), str):
        raise CommandError(f"{path}: kind is missing: each document must be a Kubernetes object")
    if kind != "List" and not (kind.endswith("List") and "items" in value):
        yield at, value
        return
    if not isinstance(items := value.get("items") or [], list):
        raise CommandError(f"{path}: the items of a List must be a list of objects")
    # The API server leaves these out of the items of a JobList.
    implied = {} if kind == "List" else {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
    for index, item in enumerate(items):
        yield from _objects_in(path, implied | item if isinstance(item, dict) else item, (*at, "items", index))


def _decode(data: bytes) -> str:
    """Returns a file's text. YAML allows the same encodings as JSON, and tells them apart in the same way."""
    return data.decode(json.detect_encoding(data))


def _json_values(text: str) -> list[Any]:
    """Returns a list with the one value of a JSON file, or an empty list if the text is to be read as YAML.

    JSON is valid YAML, except that it escapes an emoji as a pair of surrogates.
    """

    def without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise ValueError  # the file is then read as YAML, whose error message names the line
        return mapping

    with suppress(ValueError, RecursionError):
        value = json.loads(text, object_pairs_hook=without_repeated_keys)
        json.dumps(value, ensure_ascii=False).encode()  # raises ValueError for a lone surrogate
        return [value]
    return []


@contextmanager
def _naming_the_mistake(path: str, data: bytes) -> Iterator[None]:
    """Turns an error from decoding or parsing a file into a CommandError that points at the mistake."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        # The lines are quoted so that a tab shows. The line before is included, as the parser often notices late.
        near = _decode(data).splitlines()[max(0, number - 1) : number + 1]
        quoted = " ".join(f"{line!r:.60}" for line in near)
        problem = "a no-break space must be a plain one" if any(map(_NO_BREAK_SPACE.match, near)) else error.problem
        raise CommandError(f"{path}, line {number + 1}: not valid YAML: {problem}, near {quoted}") from error
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise CommandError(f"{path}: not valid YAML in UTF-8: {' '.join(str(error).split())}") from error


def _check_and_find_starts(text: str) -> list[int]:
    """Checks that a YAML file is safe to load, and returns the position at which each of its documents starts.

    It raises a YAML error if the file is nested too deeply, has huge aliases, or is indented by no-break spaces. It
    looks only at the parser's events, before any value is built, since a few lines of aliases can expand to gigabytes.
    """
    lines, starts = text.splitlines(), []
    size = aliased = 0
    sizes: dict[str | None, int] = {}  # the expanded size of each anchor's value
    open_collections: list[tuple[str | None, int]] = []  # each collection's anchor, and `size` at its start
    for event in yaml.parse(text, yaml.CSafeLoader):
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
        elif isinstance(event, yaml.DocumentStartEvent):
            starts.append(mark.index)
    return starts


def _check_no_break_spaces(scalar: Any, lines: list[str]) -> None:
    """Raises a YAML error if a line of an unquoted scalar has a no-break space where YAML needs a plain space."""
    for number in range(scalar.start_mark.line, scalar.end_mark.line + 1):
        if any(map(_NO_BREAK_SPACE.match, lines[number : number + 1])):
            raise yaml.MarkedYAMLError(problem_mark=yaml.Mark("", 0, number, 0, None, 0))
