"""What was stored before a rule came can still be read, run and written."""

import pytest

from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.schedule import ShellCronJob
from shelljob_operator.api.values import YEAR, with_bounded_graces
from shelljob_operator.core.ticks import ticks_of
from tests.schema.server import crds, path_of
from tests.support import manifest, until

HELD = {"finalizers": ["shelljob.dev/stop"]}
SPEC = {
    "script": "true",
    "graceTimeout": "99999d",
    "totalTimeout": "0.0001ms",
    "hooks": {"timeout": "999d"},
    "args": ["x" * 150] * 2001,
    "volumeMounts": [{"name": "from-a-webhook", "mountPath": "/data"}],
}
JOB = manifest("old", HELD, **SPEC)
SCHEDULE = manifest(
    "old", HELD, "ShellCronJob", schedule="*/90 * * * *", timeZone="posixrules", jobTemplate={"spec": SPEC}
)


def without_rules(node):
    if not isinstance(node, dict):
        return list(map(without_rules, node)) if isinstance(node, list) else node
    return {key: without_rules(one) for key, one in node.items() if key not in ("x-kubernetes-validations", "maxItems")}


@pytest.fixture(scope="module", autouse=True)
def stored_before_the_rules(server):
    for body in (JOB, SCHEDULE):
        crd = next(crd for crd in crds() if crd["spec"]["names"]["kind"] == body["kind"])
        other = body | {"metadata": {"name": "other"}}
        server.install(without_rules(crd))
        until(lambda other=other: not server.refusal(other))
        server.must("POST", path_of(body), body)
        server.install(crd)
        until(lambda other=other: server.refusal(other))


def write_and_remove(server, path):
    server.must("PATCH", f"{path}/status", {"status": {"message": "written"}})
    server.must("DELETE", path)
    server.must("PATCH", path, {"metadata": {"finalizers": None}})
    assert server.send("GET", path)[0] == 404


def test_a_job(server):
    path = path_of(JOB, "old")
    job = ShellJob.load(server.must("PATCH", path, {"spec": {"cancel": True}}))
    assert (job.spec_error, job.spec.cancel, job.spec.grace_timeout, job.spec.total_timeout) == (
        None,
        True,
        YEAR,
        0.001,
    )
    assert server.send("PATCH", path, {"spec": {"graceTimeout": "88888d"}})[0] == 422
    server.must("PATCH", path, {"spec": {"graceTimeout": 0}})
    write_and_remove(server, path)


def test_a_template_with_an_endless_grace_still_makes_jobs(server):
    spec = {"script": "true", "graceTimeout": "99999d", "hooks": {"timeout": 99999999, "configMap": "hooks"}}
    assert server.refusal(manifest(**spec))
    assert server.refusal(manifest(**with_bounded_graces(spec))) is None
    assert with_bounded_graces(spec)["hooks"] == {"timeout": "365d", "configMap": "hooks"}


def test_a_schedule(server):
    path = path_of(SCHEDULE, "old")
    schedule = ShellCronJob.load(server.must("PATCH", path, {"spec": {"jitter": "1m"}}))
    assert schedule.spec_error is None
    assert ticks_of(schedule.spec.schedule, "UTC").after(0) == 3600
    assert server.send("PATCH", path, {"spec": {"schedule": "*/91 * * * *"}})[0] == 422
    write_and_remove(server, path)


ENTRIES = {
    "locks": ({"name": "db"}, {"limit": 1}, {"limit": 2}),
    "after": ({"jobName": "dump"}, {"result": "Succeeded"}, {"result": "Any"}),
    "blackouts": ({"schedule": "0 8 * * *", "duration": "1h"}, {"timeZone": "UTC"}, {"timeZone": "Asia/Tokyo"}),
}


@pytest.mark.parametrize("field", ENTRIES)
def test_a_job_stored_with_a_default_inside_a_list_can_be_applied_without_it(server, field):
    entry, default, other = ENTRIES[field]
    job = manifest(field, script="true", **{field: [entry | default]})
    server.must("POST", path_of(job), job)
    assert server.must("PATCH", path_of(job, field), {"spec": {field: [entry]}})["spec"][field] == [entry]
    code, refusal = server.send("PATCH", path_of(job, field), {"spec": {field: [entry | other]}})
    assert (code, f"spec.{field} cannot change" in refusal["message"]) == (422, True)
