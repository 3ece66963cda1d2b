"""The GitHub workflow deploys to kind, which needs Docker. Stand-ins record what hack/deploy asks of those tools."""

import os
import re
import subprocess

from tests.support import ROOT

RECORDER = '#!/bin/sh\necho "${0##*/} $*" >> "$CALLS"\n[ "$*" != "apply -f -" ] || cat > /dev/null\n'


def test_kind_gets_every_image_that_a_cluster_test_runs(tmp_path):
    for tool in ("cc", "docker", "kind", "kubectl", "helm"):
        (tmp_path / tool).write_text(RECORDER)
        (tmp_path / tool).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "CALLS": tmp_path / "calls", "TMPDIR": tmp_path}
    subprocess.run([ROOT / "hack/deploy"], env=variables | {"KIND_CLUSTER": "test"}, check=True, capture_output=True)
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    made = {word for call in calls if call[0] == "docker" and call[1] in ("build", "pull", "tag") for word in call}
    (loaded,) = [set(call) for call in calls if call[:2] == ["docker", "save"]]

    tests = "".join(path.read_text() for path in ROOT.glob("tests/cluster/*.py"))
    used = set(re.findall(r"localhost/\w+:(?:latest|1)\b|debian:bookworm-slim", tests))
    assert len(used) >= 5
    assert used <= made & loaded
