"""Tests the limits on a job's size and file paths that only the operator can check, because CEL cannot."""

import pytest

from shelljob_operator.api.job_spec import JobSpec
from shelljob_operator.api.validation.file_paths import file_paths_problem
from shelljob_operator.api.validation.job_size import job_size_problem


@pytest.mark.parametrize(
    ("spec", "pinned", "expected"),
    [
        ({"files": {"a": "x" * 262144}}, [], None),
        ({"files": {"a": "x" * 262144}}, ["x"], "262145 bytes"),
        ({"files": {"a": "é" * 140000}}, [], "280000 bytes"),
        ({"env": [{"name": "A", "value": "x" * 130000}]}, [], None),
        ({"env": [{"name": "A", "value": "x" * 1_200_000}]}, [], "the limit is 131072"),
        ({"pod": {"metadata": {"annotations": {"a": "x" * 140000}}}}, [], "the limit is 131072"),
        ({"env": [{"name": "A", "value": ""}] * 990}, [], None),
        ({"env": [{"name": "A", "value": ""}] * 1001}, [], "values; the limit is 2000"),
    ],
)
def test_the_size_of_a_job(spec, pinned, expected):
    problem = job_size_problem(JobSpec.from_stored({"script": "", **spec}), pinned)
    assert expected in problem if expected else problem is None


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["lib.sh", "sql/1.sql", "sql/2.sql", "sq"], None),
        (["sql/1.sql", "sql/1.sql"], "'sql/1.sql' collides"),
        (["sql/1.sql", "sql"], "'sql' collides"),
        (["sql/../../x"], "must stay inside"),
        (list(map(str, range(501))), "501 files"),
    ],
)
def test_the_paths_of_a_job(paths, expected):
    problem = file_paths_problem(paths)
    assert expected in problem if expected else problem is None
