"""Joins the results of a conversion, and the documents that pass through, into one stream of YAML documents."""

import re

from ...api.values import Json
from ..parsing.documents import Document
from .conversion import Conversion
from .moved_fields import UNMOVED, find_moves
from .yaml_comments import Layout, read_layouts
from .yaml_writer import as_yaml

# YAML's document separator, `---`.
_STARTS_WITH_SEPARATOR = re.compile(r"---(\s|$)")


def as_stream(documents: list[Document], conversions: list[list[Conversion]]) -> str:
    """Returns the text that `convert` prints: all documents in order, with their Jobs and CronJobs replaced.

    `conversions` has a list for each document, with an entry for each object in that document.
    """
    parts: list[str] = []
    for document, of_document in zip(documents, conversions, strict=True):
        # JSON cannot always be read as YAML, so it stays JSON only if it is all of the output.
        is_unchanged = all(conversion.manifests is None for conversion in of_document)
        passes = is_unchanged and (not document.is_json or len(documents) == 1)
        for text in [document.text] if passes else _rewritten(document, of_document):
            if parts and not parts[-1].endswith(("\n", "\r")):
                parts.append("\n")
            if parts and not _STARTS_WITH_SEPARATOR.match(text):
                parts.append(f"---{_line_end(text)}")
            parts.append(text)
    stream = "".join(parts)
    # kubectl takes a stream that starts with a brace for JSON.
    return f"---\n{stream}" if len(parts) > 1 and stream.lstrip().startswith("{") else stream


def _rewritten(document: Document, conversions: list[Conversion]) -> list[str]:
    """Returns the YAML for each object of a document, with the document's comments, quotes and line ends."""
    objects = document.objects
    has_layout = document.text and not document.is_json
    layouts = read_layouts(document.text, objects) if has_layout else [Layout() for _ in objects]
    texts = list(filter(None, map(_object_as_yaml, objects.values(), conversions, layouts)))
    if texts and _STARTS_WITH_SEPARATOR.match(document.text):
        texts[0] = f"---\n{texts[0]}"
    return [text.replace("\n", _line_end(document.text)) for text in texts]


def _object_as_yaml(original: Json, conversion: Conversion, layout: Layout) -> str:
    """Returns the YAML that is printed in place of one object.

    If the conversion drops the object, the YAML holds only the object's comments.
    """
    if conversion.manifests is None:
        return as_yaml([original], layout)
    moves = find_moves(original, conversion.container, conversion.manifests) if conversion.manifests else UNMOVED
    return as_yaml(conversion.manifests, layout, moves)


def _line_end(text: str) -> str:
    """Returns the line end that a document uses."""
    return "\r\n" if "\r\n" in text else "\n"
