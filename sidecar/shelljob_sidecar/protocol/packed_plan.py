"""Packs a pod's plan and scripts into environment variables, and unpacks them.

Annotations would not do: a node lists those of all its pods in one message of 16 MiB at most, and log shippers copy
them onto each line. The kubelet rewrites `$(NAME)` in a variable, and base64 has no `$`.
"""

import binascii
import json
import zlib
from collections.abc import Mapping

from . import layout
from .contract import Plan

_VERSION = 3
_VARIABLE_LETTERS = 64 * 1024  # Linux allows twice as many


def pack(plan: Plan, programs: dict[str, str]) -> dict[str, str]:
    document = json.dumps({"version": _VERSION, "plan": plan._asdict(), "programs": programs}, ensure_ascii=False)
    text = binascii.b2a_base64(zlib.compress(document.encode(), 1), newline=False).decode()
    return {
        f"{layout.PARCEL_PREFIX}{index}": text[start : start + _VARIABLE_LETTERS]
        for index, start in enumerate(range(0, len(text), _VARIABLE_LETTERS))
    }


def unpack(environment: Mapping[str, str]) -> tuple[Plan, dict[str, str]]:
    """Returns the plan, and the text of each script by its name in `layout`."""
    stream, parts = zlib.decompressobj(), list[bytes]()
    while not stream.eof:
        parts.append(stream.decompress(binascii.a2b_base64(environment[f"{layout.PARCEL_PREFIX}{len(parts)}"])))
    document = json.loads(b"".join(parts))
    if (version := document["version"]) != _VERSION:
        raise ValueError(f"the plan has version {version} and this supervisor reads {_VERSION}: check the image")
    return Plan.of(document["plan"]), document["programs"]
