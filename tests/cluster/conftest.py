import shutil

import pytest

from tests.cluster.harness import KIND, Namespace, kubectl
from tests.support import unavailable


@pytest.fixture(scope="session", autouse=True)
def deployed():
    if not shutil.which("kubectl"):
        unavailable("kubectl is not on the PATH: run `make cluster` and its exports")
    # These tests kill things, so they refuse every cluster but their own.
    context = kubectl("config", "current-context", check=False).stdout.strip()
    if context != (f"kind-{KIND}" if KIND else "testbed"):
        unavailable(f"the context {context!r} is not the test cluster: run `make cluster` and its exports")
    if (found := kubectl("-n", "shelljob", "get", "deployment/shelljob", check=False)).returncode:
        unavailable(f"the chart is not deployed ({found.stderr.strip()}): run `make cluster`")


@pytest.fixture
def make_namespace():
    made = []

    def make(**labels):
        made.append(Namespace(labels))
        return made[-1]

    yield make
    for namespace in made:
        namespace.remove()


@pytest.fixture
def ns(make_namespace):
    return make_namespace()
