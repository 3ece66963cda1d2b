"""The API server refuses a bad manifest at apply time, and names the field."""

import json

import pytest

from tests.bad_manifests import BAD_JOBS, BAD_SCHEDULES
from tests.support import manifest

TEMPLATE = {"spec": {"script": "true"}}


def refusal(ns, body):
    done = ns.apply(body, check=False)
    assert done.returncode != 0
    return done.stderr


def test_bad_jobs(ns):
    pod_fields = [({"pod": {"spec": {"nodeSelecter": {}}}}, "nodeSelecter")]
    pod_fields += [({"pod": {"spec": {"restartPolicy": "Always"}}}, "restartPolicy")]
    pod_fields += [({"resources": {"limits": {"cpu": "lots"}}}, "spec.resources.limits.cpu")]
    for spec, said in [*BAD_JOBS, *pod_fields]:
        assert said in refusal(ns, manifest(**{"script": "true", **spec})), spec.keys()


def test_bad_schedules(ns):
    for spec, said in BAD_SCHEDULES:
        assert said in refusal(ns, manifest(kind="ShellCronJob", **{"jobTemplate": TEMPLATE, **spec})), spec


@pytest.mark.parametrize("field", ["script", "handler"])
def test_ten_times_a_limit_is_refused_with_the_number(ns, field):
    spec = {"script": "x" * 1310720} if field == "script" else {"script": "", "interrupt": {"handler": "x" * 163840}}
    # Client-side apply would meet the limit on annotations first.
    said = ns.kubectl("create", "-f", "-", stdin=json.dumps(manifest(**spec)), check=False, timeout=30).stderr
    assert f"is {1310720 if field == 'script' else 163840} bytes; the limit is" in said


def test_what_people_write_is_accepted(ns):
    written = {"graceTimeout": 30, "timeout": "1h30m", "totalTimeout": "7d", "interrupt": {"signal": "SIGINT"}}
    ns.apply(manifest(script="true", resources={"requests": {"cpu": 0.05}}, hooks={"timeout": "1.5s"}, **written))
    assert ns.finished()["phase"] == "Succeeded"


def test_only_five_fields_may_change(ns):
    spec = {"script": "true", "suspend": True, "timeout": "1h", "resources": {"requests": {"cpu": 0.5}}}
    ns.apply(manifest(**spec))
    changes = {
        "script": "false",
        "timeout": None,
        "image": "new",
        "resources": {"requests": {"cpu": 1}},
        "retry": {"limit": 1},
    }
    for field, value in changes.items():
        assert f"spec.{field} cannot change" in refusal(ns, manifest(**spec | {field: value}))
    ns.apply(manifest(**spec, graceTimeout=1, totalTimeout="1h", ttlAfterFinished="1h", cancel=True))
    assert "cannot be unset" in refusal(ns, manifest(**spec, cancel=False))


def test_what_only_a_pod_can_tell_fails_the_job_and_names_the_field(ns):
    ns.apply(manifest(script="true", volumeMounts=[{"name": "nowhere", "mountPath": "/data"}]))
    status = ns.finished()
    assert (status["reason"], status["attempt"]) == ("Invalid", 0)
    assert "spec.volumeMounts[0].name" in status["message"]


def test_explain(ns):
    assert "SIGKILL" in ns.kubectl("explain", "shelljob.spec.graceTimeout").stdout
    assert "selector" in ns.kubectl("explain", "shelljob.spec.pod.spec.nodeSelector").stdout
