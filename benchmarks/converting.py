"""`shelljob convert`, which needs no cluster."""

from functools import partial

from benchmarks.figures import at_most, in_turn, timed, within
from shelljob_operator.cli.convert.yaml_writer import as_yaml
from tests.cluster.harness import command
from tests.originals import cron_job, job
from tests.support import SHELLJOB

SCRIPT = "set -e\n" + 'pg_dump -h "$HOST" -t table | gzip > "/backup/$(date +%F).gz"\n' * 15


def manifests(count):
    """Backups of about 2 KB each, of which every tenth has a space at the end of a line, as is slower to write."""
    container = {
        "env": [{"name": f"V{n}", "valueFrom": {"secretKeyRef": {"name": "db", "key": f"k{n}"}}} for n in range(4)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": [{"name": "backup", "mountPath": "/backup"}],
    }
    pod = {"volumes": [{"name": "backup", "persistentVolumeClaim": {"claimName": "backup"}}]}
    scripts = (SCRIPT + ("echo done\n" if number % 10 else "echo done \n") for number in range(count))
    jobs = (
        job(f"backup-{number}", container=container | {"command": ["sh", "-c", script]}, pod=pod)
        for number, script in enumerate(scripts)
    )
    return "---\n".join(as_yaml(cron_job(one)) for one in jobs)


def convert():
    many, few = in_turn(
        3, *(partial(timed, command, SHELLJOB, "convert", "-", stdin=manifests(count)) for count in (1000, 100))
    )
    yield at_most("`convert` of 1,000 CronJobs", many, 3)
    yield within("The same", many, "100", few, 12)
