"""Jobs and CronJobs to convert."""

import yaml

from shelljob_operator.cli.convert.all_documents import convert_all
from shelljob_operator.cli.convert.conversion import Choices
from shelljob_operator.cli.parsing.documents import split_documents


def job(name="work", *, metadata=None, container=None, pod=None, pod_metadata=None, **spec):
    main = {"name": "main", "image": "app:1", "command": ["work"], **(container or {})}
    template = {"metadata": pod_metadata or {}, "spec": {"restartPolicy": "Never", "containers": [main], **(pod or {})}}
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template, **spec}}


def cron_job(of=None, **spec):
    of = of or job()
    return of | {"kind": "CronJob", "spec": {"schedule": "0 2 * * *", "jobTemplate": {"spec": of["spec"]}, **spec}}


def convert_text(text, **choices):
    return convert_all(split_documents("test.yaml", text.encode()), Choices(**choices), {})


def converted(*documents, **choices):
    return list(yaml.load_all(convert_text(as_stream(*documents), **choices).text, yaml.CSafeLoader))


def notes_on(*documents, **choices):
    return "\n".join(convert_text(as_stream(*documents), **choices).notes)


def as_stream(*documents):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper)
