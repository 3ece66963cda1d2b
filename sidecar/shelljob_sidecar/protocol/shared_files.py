"""Packs a group's files for the one ConfigMap from which the pods of all its items take them, and unpacks them.

With a copy in each pod, 10,000 items would push gigabytes through etcd. Each pod's plan has a hash of the files, so
that the right to replace a ConfigMap is no right to run code in the job.
"""

import json
from _blake2 import blake2b  # what hashlib uses; hashlib itself would bring OpenSSL into the runtime
from collections.abc import Mapping

from . import layout
from .packed_variables import from_variables, to_variables

_PREFIX = f"{layout.PACKED_PLAN_PREFIX}FILES_"


def pack(files: dict[str, str]) -> tuple[dict[str, str], str]:
    """Returns the environment variables that carry the files, and the hash of the files."""
    data = json.dumps(files, ensure_ascii=False, sort_keys=True).encode()
    return to_variables(data, _PREFIX), _digest(data)


def unpack(environment: Mapping[str, str], digest: str) -> dict[str, str]:
    """Returns the files in the environment by their paths, or raises ValueError unless they have this hash."""
    data = from_variables(environment, _PREFIX)
    if _digest(data) != digest:
        raise ValueError("the ConfigMap with the group's files has been replaced")
    files: dict[str, str] = json.loads(data)
    return files


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=20).hexdigest()
