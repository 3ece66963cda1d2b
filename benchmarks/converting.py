"""`shelljob convert`, which needs no cluster."""

import re
from functools import partial

from benchmarks.figures import at_most, in_turn, timed, within
from shelljob_operator.cli.convert.yaml_writer import as_yaml
from tests.cluster.harness import command
from tests.originals import cron_job, job
from tests.support import SHELLJOB

SCRIPT = "set -e\n" + 'pg_dump -h "$HOST" -t table | gzip > "/backup/$(date +%F).gz"\n' * 15


def manifests(count):
    """Backups of about 3 KB each, with quotes and with a comment above or beside many of their fields."""
    container = {
        "env": [{"name": f"V{n}", "valueFrom": {"secretKeyRef": {"name": "db", "key": f"k{n}"}}} for n in range(4)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": [{"name": "backup", "mountPath": "/backup"}],
    }
    pod = {"volumes": [{"name": "backup", "persistentVolumeClaim": {"claimName": "backup"}}]}
    jobs = (
        job(f"backup-{number}", container=container | {"command": ["sh", "-c", SCRIPT]}, pod=pod)
        for number in range(count)
    )
    text = as_yaml([cron_job(one) for one in jobs])
    text = re.sub(
        r"^( *)((?:image|key|memory|schedule): )(.*)", r'\1# why\n\1\2"\3" # marker', text, flags=re.MULTILINE
    )
    return re.sub(r"^ *- name: .*", r"\g<0> # what for", text, flags=re.MULTILINE)


def convert():
    many, few = in_turn(
        3, *(partial(timed, command, SHELLJOB, "convert", "-", stdin=manifests(count)) for count in (1000, 100))
    )
    yield at_most("`convert` of 1,000 CronJobs", many, 3)
    yield within("The same", many, "100", few, 12)
