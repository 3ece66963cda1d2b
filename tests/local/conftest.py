import shutil
from contextlib import ExitStack

import pytest

from tests.local import real_programs
from tests.local.runs import Run
from tests.local.supervisors import Supervisor
from tests.support import unavailable


@pytest.fixture
def run(tmp_path):
    runs = []

    def start(script, **options):
        runs.append(Run(tmp_path, script, **options))
        return runs[-1]

    yield start
    for one in runs:
        one.clean_up()


@pytest.fixture
def supervise(tmp_path):
    with ExitStack() as stack:

        def start(script, **options):
            supervisor = Supervisor(tmp_path, script, **options)
            stack.callback(supervisor.clean_up)
            return supervisor

        yield start


@pytest.fixture(params=["bash", "dash", "busybox sh"])
def shell(request):
    """The command of a real shell."""
    program, _, argument = request.param.partition(" ")
    if not (path := shutil.which(program)):
        unavailable(f"{program} is not installed")
    return f"{path} {argument}".strip()


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with real_programs.sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="session")
def restic_repository(tmp_path_factory):
    """An empty one, to be copied."""
    return real_programs.restic_repository(tmp_path_factory.mktemp("restic"))
