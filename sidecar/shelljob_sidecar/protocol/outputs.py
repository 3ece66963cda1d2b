"""The format and limits of a job's outputs: the `NAME=VALUE` lines that a script leaves for the job's status.

The in-pod command imports this module, so it imports nothing, not even `re` or `typing`.
"""

LIMIT_BYTES = 2048  # for all outputs together, which is half of the report
FILE_LIMIT_BYTES = 1 << 20  # the most that is read of the outputs file
ANY_NAME = "*"  # in a list of lost outputs, means that outputs with other names may be lost too
_NAMES_BYTES = 150  # the room in a report for the names of lost outputs


def is_valid_name(name: str) -> bool:
    """Returns whether the text can name an output: it consists of ASCII letters, digits, `_`, `-` and `.`."""
    return name.isascii() and name.replace("_", "x").replace("-", "x").replace(".", "x").isalnum()


def parse(data: bytes) -> tuple[dict[str, str], int, list[str]]:
    """Parses an outputs file, in which a name's last value wins.

    Returns the outputs that fit the size limit, the number of outputs and malformed lines that were left out, and the
    names of the outputs that were left out.
    """
    found: dict[str, str] = {}
    malformed = 0
    for line in data.decode("utf-8-sig", "replace").split("\n"):
        name, equals, value = line.removesuffix("\r").partition("=")
        if equals and is_valid_name(name.strip()):
            found[name.strip()] = value
        elif line.strip():
            malformed += 1
    kept = {}
    room = LIMIT_BYTES
    for name, value in found.items():
        size = len(f"{name}={value}\n".encode())
        if size <= room:
            kept[name] = value
            room -= size
    return kept, malformed + len(found) - len(kept), [name for name in found if name not in kept]


def names_that_fit(names: list[str]) -> tuple[str, ...]:
    """Returns as many of the names of dropped outputs as fit in a report, followed by `ANY_NAME` if not all do."""
    room = _NAMES_BYTES
    fitting = []
    for name in filter(is_valid_name, names):
        room -= len(name) + 3  # in JSON, each name takes two quotes and a comma
        if room < 0:
            break
        fitting.append(name)
    return (*fitting, *([ANY_NAME] if len(fitting) < len(names) else []))


def render(outputs: dict[str, str]) -> str:
    """Returns the outputs as `NAME=VALUE` lines."""
    return "".join(f"{name}={value}\n" for name, value in outputs.items())
