"""The size limit on each top-level field of any spec. A field past it is neither parsed nor kept in memory.

The limit lies well above what a valid job can have (see `job_size`), so only a mistake or an abuse meets it.
"""

import marshal
from typing import Any

from shelljob_sidecar.protocol import item_list

MOST_VALUES = 10_000
MOST_BYTES = 512 * 1024
_MOST_ITEM_BYTES = 4 * item_list.LIST_BYTES  # the API server limits a list's characters, each of up to four bytes
_SURELY_SMALL_BYTES = MOST_VALUES  # each value takes at least a byte, so a smaller field need not be counted


class TooBig(dict[str, object]):
    """A placeholder that the operator's cache keeps in place of an oversized spec field. It is an empty dict."""


def is_too_big(value: object) -> bool:
    """Returns whether a spec field has too many bytes or nested values, or is the placeholder for such a field."""
    if isinstance(value, TooBig):
        return True
    if not isinstance(value, dict | list | str):
        return False
    size = len(marshal.dumps(value))
    if size < _SURELY_SMALL_BYTES:
        return False
    items = _items_in(value)  # a group's list is apart from the other limits
    size -= min(len(marshal.dumps(items)), _MOST_ITEM_BYTES)
    return size > MOST_BYTES or _has_too_many_values(value, uncounted=items)


def too_big_message(field: str) -> str:
    """Returns the error message for a spec field that is past the size limit."""
    limits = f"{MOST_VALUES} values and {MOST_BYTES // 1024} KiB"
    return f"spec.{field} is too big to be read: the limit is {limits}. Put the bulk in the image or a volume"


def _items_in(field: object) -> Any:
    """Returns `forEach.items` from the spec field `forEach` or `jobTemplate`, or None if the field has no items."""
    for key in ("spec", "forEach"):
        field = field.get(key, field) if isinstance(field, dict) else None
    return field.get("items") if isinstance(field, dict) else None


def _has_too_many_values(tree: object, uncounted: object) -> bool:
    """Returns whether a JSON value holds more than `MOST_VALUES` values at all depths, apart from `uncounted`."""
    unvisited, count = [tree], 0
    while unvisited:
        if (node := unvisited.pop()) is uncounted:
            continue
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        count += len(children)
        if count > MOST_VALUES:
            return True
        unvisited += children
    return False
