"""The bound on each field of any kind's spec. A field past it is neither parsed nor kept in memory.

It lies well above what a job within its own limits can have (`job_size`), so only a mistake or an abuse meets it.
"""

import marshal

MOST_VALUES = 10_000
MOST_BYTES = 512 * 1024
_SURELY_SMALL_BYTES = MOST_VALUES  # each value takes a byte at the least


class TooBig(dict[str, object]):
    """Stands in for a field that is past the bound. It reads as an empty one."""


def is_too_big(value: object) -> bool:
    if isinstance(value, TooBig):
        return True
    if not isinstance(value, dict | list | str) or (size := len(marshal.dumps(value))) < _SURELY_SMALL_BYTES:
        return False
    return size > MOST_BYTES or _has_too_many_values(value)


def fault(field: str) -> str:
    limits = f"{MOST_VALUES} values and {MOST_BYTES // 1024} KiB"
    return f"spec.{field} is too big to be read: the limit is {limits}. Put the bulk in the image or a volume"


def _has_too_many_values(tree: object) -> bool:
    waiting, count = [tree], 0
    while waiting:
        node = waiting.pop()
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        if (count := count + len(children)) > MOST_VALUES:
            return True
        waiting += children
    return False
