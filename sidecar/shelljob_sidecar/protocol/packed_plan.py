"""Packs a pod's plan (its fixed settings) and its scripts into environment variables, and unpacks them.

Annotations would not do: a node lists the annotations of all its pods in one message of 16 MiB at most, and log
shippers copy them onto each line. The data is in base64 because the kubelet rewrites `$(NAME)` in a variable, and
base64 has no `$`.
"""

import binascii
import json
import zlib
from collections.abc import Mapping

from . import layout
from .plan_and_control import Plan

_VERSION = 3
_MAX_VARIABLE_LENGTH = 64 * 1024  # half of what Linux allows for one variable


def pack(plan: Plan, scripts: dict[str, str]) -> dict[str, str]:
    """Returns the environment variables that carry a pod's settings and scripts, as compressed JSON in base64.

    `scripts` has the text of each script, by its name in `layout`.
    """
    document = json.dumps({"version": _VERSION, "plan": plan._asdict(), "programs": scripts}, ensure_ascii=False)
    text = binascii.b2a_base64(zlib.compress(document.encode(), 1), newline=False).decode()
    return {
        f"{layout.PACKED_PLAN_PREFIX}{index}": text[start : start + _MAX_VARIABLE_LENGTH]
        for index, start in enumerate(range(0, len(text), _MAX_VARIABLE_LENGTH))
    }


def unpack(environment: Mapping[str, str]) -> tuple[Plan, dict[str, str]]:
    """Reads back what `pack` put in the environment: the pod's settings, and each script's text by its name."""
    stream, parts = zlib.decompressobj(), list[bytes]()
    while not stream.eof:
        parts.append(stream.decompress(binascii.a2b_base64(environment[f"{layout.PACKED_PLAN_PREFIX}{len(parts)}"])))
    document = json.loads(b"".join(parts))
    if (version := document["version"]) != _VERSION:
        raise ValueError(f"the plan has version {version} and this supervisor reads {_VERSION}: check the image")
    return Plan.from_json(document["plan"]), document["programs"]
