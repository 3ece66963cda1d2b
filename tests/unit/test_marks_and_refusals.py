import pytest

from shelljob_operator.api import history, inputs, metadata_values, names
from shelljob_operator.api.job import ShellJob
from shelljob_operator.core.job import config_map_texts
from shelljob_operator.kube import creation_errors
from shelljob_operator.kube.errors import ApiError
from tests.support import manifest
from tests.unit.decisions import stored


@pytest.mark.parametrize(
    ("status", "reason", "message", "expected"),
    [
        (409, "Conflict", 'Operation cannot be fulfilled on resourcequotas "q"', ("QuotaExceeded", True, False)),
        (403, "Forbidden", "failed quota: q: must specify limits.cpu", ("AdmissionRefused", False, False)),
        (403, "Forbidden", "in namespace x because it is being terminated", ("AdmissionRefused", False, True)),
        (403, "Forbidden", 'serviceaccount "gone" not found', ("AdmissionRefused", False, True)),
        (403, "Forbidden", 'User "us" cannot create: RBAC: clusterrole not found', ("AdmissionRefused", False, False)),
        (400, "", 'admission webhook "policy" denied the request', ("AdmissionRefused", False, False)),
        (500, "InternalError", 'failed calling webhook "policy"', ("AdmissionRefused", False, False)),
        (500, "InternalError", "etcd timed out", None),
        (0, "Unreachable", "", None),
    ],
)
def test_reading_a_refusal(status, reason, message, expected):
    obstacle = creation_errors.classify_for_pod(ApiError(status, reason, message))
    assert (obstacle and (obstacle.reason, obstacle.awaits_capacity, obstacle.is_object_missing)) == expected


def test_inputs_that_are_too_long_to_read_are_all_lost():
    assert inputs.from_annotations({names.INPUTS_ANNOTATION: "x" * 100_000}) == {"*": None}


@pytest.mark.parametrize("text", ["", "[]", "{" * 60000, '{"a b": "1", "n": 1}'])
def test_inputs_that_make_no_sense_are_none(text):
    assert inputs.from_annotations({names.INPUTS_ANNOTATION: text}) == {}


def test_a_long_request_is_bounded_and_keeps_its_option_and_its_identity():
    first, second = (metadata_values.request_value({"a": start * 9999 + ",runType=4"}, "a") for start in "xy")
    assert (len(first) < 200, metadata_values.parse_run_type(first), first != second) == (True, 4, True)


def test_a_line_of_history_reads_back():
    line = history.Line(60, "Failed", "ScriptFailed", "job-1", "Manual", 0, "1m", 3, "line 1: - exited")
    missed = history.Line(60, "Missed", "TickDropped", None, "Schedule", 0)
    assert [history.Line.parse(one.text()) for one in (line, missed)] == [line, missed]


@pytest.mark.parametrize(
    ("key", "warns"),
    [
        ("endofrun", True),
        ("end-of-run.sh", True),
        ("Export_endofrun.sh", True),
        ("export-startofrun.sh", True),
        ("export_endofrun.sh", False),
        ("other_endofrun.sh", False),
        ("README", False),
    ],
)
def test_a_hooks_key_that_is_nearly_right_is_named(key, warns):
    job = ShellJob.load(stored(manifest("export", script="", hooks={"configMap": "hooks"})))
    assert (f"the key {key} " in (config_map_texts.warn_of_misspelt_hook(job, {"hooks": {key: ""}}) or "")) is warns


@pytest.mark.parametrize(
    ("spec", "texts", "said"),
    [
        ({"files": {"a": ""}}, {"a": ""}, "a file a already"),
        ({}, dict.fromkeys("abc", "x" * 100_000), "mount a volume"),
    ],
)
def test_files_from_a_config_map_that_do_not_fit(spec, texts, said):
    job = ShellJob.load(stored(manifest(script="", filesFrom=[{"configMapRef": {"name": "files"}}], **spec)))
    problem = config_map_texts.pin(job, {"files": texts})
    assert (problem.reason, said in problem.message) == ("Invalid", True)
