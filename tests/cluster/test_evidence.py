"""The last lines and the true cause outlive the pod. No Secret's value does."""

import json

import pytest

from shelljob_operator.kube.resources import EVENTS
from tests.cluster.harness import BLOCK, BUSYBOX, node, pid_of
from tests.support import manifest, until

VALUES = {"env": "from-env-1", "KEY": "from-env-from-2", "file": "mounted-line-3\nmounted-line-4"}
SECRETS = [
    {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": key.lower()}, "stringData": {key: value}}
    for key, value in VALUES.items()
]
ENV = [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "env", "key": "env"}}}]
WITH_SECRETS = {
    "env": ENV,
    "envFrom": [{"prefix": "DB_", "secretRef": {"name": "key"}}],
    "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
    "pod": {"serviceAccountName": "default", "volumes": [{"name": "keys", "secret": {"secretName": "file"}}]},
}
TALK = """exec 2>&1
    seq 100; echo "$PASSWORD $DB_KEY"; cat /keys/file; echo
    cat /var/run/secrets/kubernetes.io/serviceaccount/token; echo
    printf from-e; sleep 0.1; echo nv-1; env | grep -c SHELLJOB_SECRET || true
    echo "stage 2" > /dev/termination-log
"""
TAIL = "\n".join([*map(str, range(87, 101)), "*** ***", "***", "***", "***", "***", "0"])


def test_the_tail_and_the_cause_outlive_every_kind_of_ending(ns):
    ns.apply(*SECRETS)
    ns.start(f"{TALK}exec sleep 999", "timeout", timeout=2, **WITH_SECRETS)
    names = ["evicted", "deleted", "killed"]
    for name in names:
        ns.start(f"{TALK}exec {BLOCK.replace('ready', name)}", name, **WITH_SECRETS)
    for name in names:
        ns.ready(name)
    ns.evict(ns.pod("evicted")["metadata"]["name"])
    ns.kubectl("delete", "pod", ns.pod("deleted")["metadata"]["name"], "--wait=false")
    ns.await_fields("killed", phase="Running")
    node("kill", "-KILL", until(lambda: pid_of(ns.pod("killed"))))
    causes = {"timeout": "timeout of 2s", "evicted": "evict", "deleted": "deleted", "killed": "137"}
    for name in ["timeout", *names]:
        status = ns.finished(name)
        assert status["attempts"][0]["logTail"] == TAIL
        assert causes[name] in status["message"].lower()


def test_a_long_line_is_masked_before_it_is_cut_and_the_scripts_own_line_is_not(ns):
    ns.apply(*SECRETS)
    ns.start('printf "%0312d$PASSWORD%01531d" 0 0; false $PASSWORD from-env-1', env=ENV)
    status = ns.finished()
    assert status["attempts"][0]["logTail"] == f"{'0' * 312}***00 ... {'0' * 317}"
    assert status["message"] == "line 1: false $PASSWORD from-env-1 exited with code 1"


def with_secret(ns, name, values, script, **spec):
    ns.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values},
        manifest(
            name, script=script, **spec or {"envFrom": [{"secretRef": {"name": name}}]}, image="localhost/postgres:1"
        ),
    )


def test_no_form_of_a_password_reaches_a_status_or_an_event(ns):
    dump = 'pg_dump "$DATABASE_URL"'
    with_secret(ns, "percent", {"DATABASE_URL": "postgresql://app:Fake%zzWalrus77@127.0.0.1:5999/shop"}, dump)
    with_secret(ns, "quote", {"PGPASSWORD": "Fake'Walrus77"}, 'set -x; env P="$PGPASSWORD" false')
    coloured = 'echo "$TOKEN" | grep --color=always Wal > /dev/termination-log; exit 1'
    with_secret(ns, "colour", {"TOKEN": "FakeWalrus77"}, coloured)
    by_key = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "db-password"}}}]
    with_secret(ns, "key", {"db-password": "FakeWalrus77"}, 'echo "${A:2}"; exit 1', env=by_key)
    mounted = {
        "volumeMounts": [{"name": "s", "mountPath": "/creds"}],
        "pod": {"spec": {"volumes": [{"name": "s", "secret": {"secretName": "json"}}]}},
    }
    document = json.dumps({"user": "backup", "password": "FakeWalrus77"}, indent=2)
    with_secret(ns, "json", {"creds.json": document}, "tr -d ' \\n' < /creds/creds.json; exit 1", **mounted)
    with_secret(ns, "output", {"TOKEN": "FakeWalrus77"}, 'shelljob output url "https://a:$TOKEN@store/dump"')
    statuses = {name: json.dumps(ns.finished(name)) for name in ("percent", "quote", "colour", "key", "json", "output")}
    assert [name for name, text in statuses.items() if "Walrus" in text or "***" not in text] == []
    assert ns.status("output")["outputs"] == {"url": "https://a:***@store/dump"}
    (event,) = until(lambda: ns.items(EVENTS, fieldSelector="reason=OutputMasked,type=Warning"))
    assert ("in the output url" in event["message"], event["message"]) == (True, ns.status("output")["warning"])
    assert "Walrus" not in json.dumps(ns.items(EVENTS))


def test_an_error_can_be_read_though_its_host_and_user_come_from_a_secret(ns):
    values = {"PGUSER": "postgres", "PGDATABASE": "app", "PGHOST": "127.0.0.1", "PGPORT": "5432", "RETRIES": "1"}
    script = 'ls /var/lib/postgresql/app/dump-1.sql || echo "15432 rows; 1 failed" >&2\npg_dump --file /tmp/app.sql'
    with_secret(ns, "job", values | {"PGPASSWORD": "postgres"}, script)
    status = ns.finished()
    assert status["attempts"][0]["logTail"].split() == ns.logs().partition("shelljob:")[0].split()
    assert status["message"] == "line 2: pg_dump --file /tmp/app.sql exited with code 1"


def test_what_a_script_writes_to_the_termination_log_is_the_message(ns):
    ns.apply(manifest(script='echo "disk full" > /dev/termination-log\nexit 4', keepLogTail=False))
    status = ns.finished()
    assert (status["message"], status["exitCode"], "logTail" in status["attempts"][0]) == ("disk full", 4, False)


@pytest.mark.parametrize("env", [[], ENV], ids=["plain", "with a Secret"])
def test_a_failed_init_container_gives_its_tail_unless_it_can_see_a_secret(ns, env):
    init = {"name": "fetch", **BUSYBOX, "env": env, "command": ["sh", "-c", 'echo "no luck$PASSWORD"; exit 3']}
    ns.apply(*SECRETS, manifest(script="true", pod={"spec": {"initContainers": [init]}}))
    status = ns.finished()
    assert "init container fetch exited with code 3" in status["message"]
    assert status["attempts"][0].get("logTail") == (None if env else "no luck")
    assert VALUES["env"] not in json.dumps(status)
