import shutil

import pytest

from tests.local.runs import Run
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


@pytest.fixture(params=["bash", "dash", "busybox sh"])
def shell(request):
    """The command of a real shell."""
    program, _, argument = request.param.partition(" ")
    if not (path := shutil.which(program)):
        unavailable(f"{program} is not installed")
    return f"{path} {argument}".strip()
