"""Checks that the objects and pods which released versions stored are still read without loss.

The files are never edited. They come from real runs, except the statuses of `every-field-*`, made from the schemas.
"""

import json
from pathlib import Path

import pytest

from shelljob_operator.api.alert import ShellAlert
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.job_status import JobStatus
from shelljob_operator.api.schedule import ShellCronJob
from shelljob_operator.api.task import ShellTask
from shelljob_operator.api.values import time_of
from shelljob_operator.core import revision
from shelljob_operator.core.job.decide import decide
from shelljob_operator.daemon.controllers.job.settled import label_value
from shelljob_operator.kube import pod_status
from shelljob_sidecar.protocol.plan_and_control import Control

FORMATS = sorted(Path(__file__).with_name("stored").iterdir())
OBJECTS = [file for folder in FORMATS for file in sorted(folder.iterdir()) if not file.name.startswith("pod")]
MODELS = {model.kind.resource.kind: model for model in (ShellJob, ShellCronJob, ShellTask, ShellAlert)}


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request):
    """Returns a function that loads a stored object by its file's name, once for each released format."""
    return lambda name: json.loads((request.param / f"{name}.json").read_text())


@pytest.mark.parametrize("file", OBJECTS, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_an_object_loads_and_loses_nothing(file):
    body = json.loads(file.read_text())
    loaded = MODELS[body["kind"]].load(body)
    assert loaded.spec_error is None
    assert body["status"].items() <= loaded.status.to_json().items()
    assert type(loaded.spec).model_validate(body["spec"]) == loaded.spec  # here an unknown field is refused


def test_a_tasks_stored_revision_is_still_that_of_its_template():
    tasks = [json.loads(file.read_text()) for file in OBJECTS if file.name.startswith("task")]
    assert tasks
    templates = [revision.template_with_texts(ShellTask.load(task), task, {}) for task in tasks]
    assert list(map(revision.of_template, templates)) == [task["status"]["revision"] for task in tasks]


@pytest.mark.parametrize(
    ("stored_then", "read_now"),
    [
        ({"phase": "Finishing", "reason": "Timeout", "hooks": {"endOfRun": {}}}, {"outcome": "Timeout"}),
        ({"phase": "Running", "reason": "Orphaned"}, {"orphaned": True}),
        (
            {"attempts": [{"number": 1, "pod": "p", "reason": "StartFailed", "message": "m"}]},
            {
                "attempts": [
                    {"number": 1, "pod": "p", "message": "m", "givenUp": {"reason": "StartFailed", "message": "m"}}
                ]
            },
        ),
    ],
)
def test_what_format_1_kept_in_the_fields_for_display_is_read(stored_then, read_now):
    assert read_now.items() <= JobStatus.model_validate(stored_then).to_json().items()


def test_a_running_pod_is_taken_up_and_can_be_told_to_stop(stored):
    body, pod = stored("job-running"), stored("pod-running")
    now, attempt = time_of(body["status"]["attempts"][-1]["startTime"]) + 5, pod_status.read_attempt(pod)
    decision = decide(ShellJob.load(body), [attempt], now)
    assert (decision.status.phase, decision.start, decision.pods_to_delete, decision.pods_to_release) == (
        "Running",
        None,
        (),
        (),
    )
    body["spec"]["cancel"] = True
    told = decide(ShellJob.load(body), [attempt], now).control_update.control.dumps()
    assert json.loads(told) == json.loads(stored("pod-ended")["metadata"]["annotations"]["shelljob.dev/control"])
    assert Control.loads(told).cause == "Cancelled"


def test_a_report_leads_to_the_result_that_it_led_to_then(stored):
    body, finished = stored("job-running"), stored("job-finished")
    body["spec"]["cancel"] = True
    now = time_of(finished["status"]["finishTime"])
    status = decide(ShellJob.load(body), [pod_status.read_attempt(stored("pod-ended"))], now).status.to_json()
    for field in ("phase", "reason", "exitCode", "outputs", "hooks", "attempts", "callbacks"):
        assert status[field] == finished["status"][field]
    metadata = finished["metadata"]
    assert label_value(metadata["uid"], metadata["generation"]) == metadata["labels"]["shelljob.dev/settled"]
