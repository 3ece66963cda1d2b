"""Packs a pod's plan (its fixed settings) and its scripts into environment variables, and unpacks them.

Annotations would not do: a node lists the annotations of all its pods in one message of 16 MiB at most, and log
shippers copy them onto each line.
"""

import json
from collections.abc import Mapping

from . import layout
from .packed_variables import from_variables, to_variables
from .plan_and_control import Plan

_VERSION = 3


def pack(plan: Plan, scripts: dict[str, str]) -> dict[str, str]:
    """Returns the environment variables that carry a pod's settings and scripts, as compressed JSON in base64.

    `scripts` has the text of each script, by its name in `layout`.
    """
    document = json.dumps({"version": _VERSION, "plan": plan._asdict(), "programs": scripts}, ensure_ascii=False)
    return to_variables(document.encode(), layout.PACKED_PLAN_PREFIX)


def unpack(environment: Mapping[str, str]) -> tuple[Plan, dict[str, str]]:
    """Reads back what `pack` put in the environment: the pod's settings, and each script's text by its name."""
    document = json.loads(from_variables(environment, layout.PACKED_PLAN_PREFIX))
    if (version := document["version"]) != _VERSION:
        raise ValueError(f"the plan has version {version} and this supervisor reads {_VERSION}: check the image")
    plan = Plan.from_json(document["plan"])
    if plan.shared_files:
        from . import shared_files  # an ordinary job never pays for this import

        plan = plan._replace(files=shared_files.unpack(environment, plan.shared_files))
    return plan, document["programs"]
