"""Runs the real tools that ShellJob is tested beside. They listen on the test cluster's node, never on this machine."""

import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.cluster.harness import command
from tests.support import ROOT

# The program is killed when its input closes, so it ends with the test however the test ends.
_UNTIL_INPUT_CLOSES = '"$@" </dev/null & read -r _; kill -KILL $!'


@cache
def tools():
    return Path(command(ROOT / "hack/neighbours", timeout=600).stdout.strip())


def helm(version):
    """Returns the program of Helm 3 or 4."""
    return tools() / "helm3/bin/helm" if version == 3 else "helm"


def open_folder(path):
    """Makes a folder that the node's user can write to."""
    path.mkdir(parents=True)
    path.chmod(0o777)
    return path


@contextmanager
def running_on_the_node(log, *words, **variables):
    settings = [f"{name}={value}" for name, value in variables.items()]
    on_node = [ROOT / "hack/cluster", "node", "sh", "-c", _UNTIL_INPUT_CLOSES, "sh", "env", *settings, *words]
    with log.open("w") as output, subprocess.Popen(on_node, stdin=subprocess.PIPE, stdout=output, stderr=output):
        yield
