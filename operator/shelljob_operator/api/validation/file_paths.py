"""Validates the paths of a job's files: each stays inside the script's folder, and no two collide."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from .field_types import without_nulls
from .rules import Rule, cel_matches, exempting_stored, matches, must_not_match

MOST_FILES = 500
_MOST_BYTES = 200
_MOST_LEVELS = 8
_CONTROL_CHARACTER = r"[\x00-\x1f\x7f]"
# A path with a control character or a part that is not a plain name, such as `lib/../run.sh`.
_NOT_PLAIN = rf"(^|/)\.?\.?(/|$)|{_CONTROL_CHARACTER}"  # also finds a part that is empty, `.` or `..`
_TOO_DEEP = f"^([^/]*/){{{_MOST_LEVELS}}}"

# The error messages.
_MUST_STAY_INSIDE = "must stay inside the script's folder, like sql/001.sql: no leading /, no .., no control character"
_MUST_BE_PLAIN = f"{_MUST_STAY_INSIDE}, no empty part and no ./"
_MUST_BE_SHORT = f"may have {_MOST_BYTES} bytes and {_MOST_LEVELS} levels"
_COLLIDES = "collides with another, which needs a folder of that name"


def _is_short_enough(path: str) -> bool:
    """Returns whether a file's path is within the limits on its bytes and its levels of folders."""
    return len(path.encode()) <= _MOST_BYTES and not matches(_TOO_DEEP, path)


def _parent_folders(paths: Collection[str]) -> Iterator[str]:
    """Yields every folder that the paths lie in: `a` and `a/b` for `a/b/c.sh`."""
    for path in paths:
        parts = path.split("/", _MOST_LEVELS)
        yield from ("/".join(parts[:level]) for level in range(1, len(parts)))


def file_paths_problem(paths: Collection[str]) -> str | None:
    """Returns the first problem with the paths of all of a job's files, as a message, or None if they are valid."""
    if len(paths) > MOST_FILES:
        return f"there are {len(paths)} files, and the limit is {MOST_FILES}; mount a volume for them"
    folders = set(_parent_folders(paths))
    for path, count in Counter(paths).items():
        problems = {
            _MUST_BE_PLAIN: matches(_NOT_PLAIN, path),
            _MUST_BE_SHORT: not _is_short_enough(path),
            _COLLIDES: path in folders,
            "collides with another of the same name": count > 1,
        }
        for problem, found in problems.items():
            if found:
                return f"the path {path!r:.200} {problem}"
    return None


def _cel_no_file_at(level: int) -> str:
    """Returns CEL that is true unless the folder of path `p` at this depth is also the path of a file.

    Level 0 is the outermost folder. `self` is the map of all files.
    """
    start = f"p.find('^[^/]+(/[^/]+){{{level}}}')"
    return f"(!({start} in self) || {start} == p)"


# The type of `spec.files`: the text of each file, by path.
Files = Annotated[
    dict[str, str],
    Field(max_length=MOST_FILES),
    BeforeValidator(without_nulls),
    *exempting_stored(
        Rule(
            f"each path {_MUST_BE_PLAIN}",
            f"self.all(p, !{cel_matches(_NOT_PLAIN, 'p')})",
            lambda files: not any(matches(_NOT_PLAIN, path) for path in files),
        ),
        Rule(
            f"a path {_MUST_BE_SHORT}",
            f"self.all(p, size(bytes(p)) <= {_MOST_BYTES} && !{cel_matches(_TOO_DEEP, 'p')})",
            lambda files: all(map(_is_short_enough, files)),
        ),
        Rule(
            f"a file's path {_COLLIDES}",
            f"self.all(p, {' && '.join(map(_cel_no_file_at, range(_MOST_LEVELS - 1)))})",
            lambda files: files.keys().isdisjoint(_parent_folders(files)),
        ),
    ),
]
# The type of `spec.filesFrom[].path`: a folder inside the script's own, normalised.
Folder = Annotated[
    str,
    Field(max_length=_MOST_BYTES),
    must_not_match(rf"^/|(^|/)\.\.(/|$)|{_CONTROL_CHARACTER}", _MUST_STAY_INSIDE),
    AfterValidator(lambda path: posixpath.normpath(f"/{path}")[1:]),
]
