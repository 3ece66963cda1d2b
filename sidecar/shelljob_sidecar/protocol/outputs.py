"""The `NAME=VALUE` lines that a script leaves for the job's status."""

LIMIT_BYTES = 2048
FILE_LIMIT_BYTES = 1 << 20
ANY_NAME = "*"  # among the names of lost outputs: there may be others
_NAMES_BYTES = 150


def is_name(name: str) -> bool:
    return name.isascii() and name.replace("_", "x").replace("-", "x").replace(".", "x").isalnum()


def parse(data: bytes) -> tuple[dict[str, str], int, list[str]]:
    """Returns the outputs that fit the limit, how many names or lines were left out, and those names.

    A name's last value wins.
    """
    found: dict[str, str] = {}
    lost = 0
    for line in data.decode("utf-8-sig", "replace").split("\n"):
        name, equals, value = line.removesuffix("\r").partition("=")
        if equals and is_name(name.strip()):
            found[name.strip()] = value
        elif line.strip():
            lost += 1
    kept = {}
    room = LIMIT_BYTES
    for name, value in found.items():
        size = len(f"{name}={value}\n".encode())
        if size <= room:
            kept[name] = value
            room -= size
    return kept, lost + len(found) - len(kept), [name for name in found if name not in kept]


def few_names(names: list[str]) -> tuple[str, ...]:
    """Returns as many names of lost outputs as a report has room for, and `ANY_NAME` for the rest."""
    room = _NAMES_BYTES
    few = [name for name in names if is_name(name) and (room := room - len(name) - 3) >= 0]
    return (*few, *([ANY_NAME] if len(few) < len(names) else []))


def render(outputs: dict[str, str]) -> str:
    return "".join(f"{name}={value}\n" for name, value in outputs.items())
