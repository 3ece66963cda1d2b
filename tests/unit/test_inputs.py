"""Which inputs a job gets from the runs before it, what it hands on, and when it lacks one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelljob_operator.api import inputs, names
from shelljob_operator.api.job_status import Phase
from shelljob_operator.core.job.dependencies import DependencyState
from tests.unit.decisions import Job

BIG = "x" * 2000


def job_after(*handed_on, given=None, is_rerun=False, **spec):
    """Returns a job whose dependencies have succeeded and handed these on, with `given` in its inputs annotation."""
    annotations = inputs.to_annotation(given or {}) | ({names.RERUN_OF_ANNOTATION: "uid,1"} if is_rerun else {})
    states = {f"job/j{index}": DependencyState("uid", Phase.SUCCEEDED, one) for index, one in enumerate(handed_on)}
    after = [{"jobName": key.removeprefix("job/")} for key in states]
    return Job({"annotations": annotations}, {"dependencies": states}, after=after, **spec)


def wrote(**outputs):
    return inputs.hand_on({}, outputs)


def inherited(**own_inputs):
    return inputs.hand_on(own_inputs, {})


NEAREST = {
    "an output over an input": ([inputs.hand_on({"a": "far"}, {"a": "near"})], {}, {"a": "near"}),
    "whatever the order of the entries": ([wrote(a="near"), inherited(a="far")], {}, {"a": "near"}),
    "the later of two entries": ([wrote(a="first"), wrote(a="second")], {}, {"a": "second"}),
    "the annotation over what was inherited": ([inherited(a="far")], {"given": {"a": "near"}}, {"a": "near"}),
    "but not a rerun's": ([inherited(a="new")], {"given": {"a": "old"}, "is_rerun": True}, {"a": "new"}),
    "a lost output over a value": ([inputs.hand_on({"a": "far"}, {"a": None})], {}, {"a": None}),
    "in another spelling too": ([inputs.hand_on({"a_b": "far"}, {"a-b": None})], {}, {"a-b": None}),
    "and when its name is unknown": ([inputs.hand_on({"a": "far"}, {"*": None})], {}, {"*": None}),
    "what is given for a forgotten run": ([inputs.FORGOTTEN], {"given": {"a": "1"}}, {"*": None, "a": "1"}),
}


@pytest.mark.parametrize(("handed_on", "options", "expected"), NEAREST.values(), ids=NEAREST)
def test_the_nearest_value_wins(handed_on, options, expected):
    job = job_after(*handed_on, **options)
    assert job.job.inputs_with(job.status) == expected


def test_the_farthest_input_is_the_one_that_is_lost():
    handed_on = inputs.hand_on({"far": BIG, "near": BIG}, {"own": BIG})
    assert (list(handed_on.values), handed_on.lost) == (["near", "own"], ["far"])


@given(
    st.dictionaries(st.text("abc", min_size=1, max_size=40), st.sampled_from([None, "", "\x01" * 4000]), max_size=60)
)
def test_what_does_not_fit_is_lost_and_the_rest_is_bounded(own_inputs):
    handed_on = inputs.hand_on(own_inputs, {})
    assert sum(len(name + value) for name, value in (handed_on.values or {}).items()) <= inputs.HANDED_ON_BYTES
    assert len(json.dumps(handed_on.lost)) < 300
    for found in (handed_on.part(inherited=True), inputs.from_annotations(inputs.to_annotation(own_inputs))):
        assert "*" in found or found.keys() == own_inputs.keys()
        assert all(value in (None, own_inputs.get(name)) for name, value in found.items())


def test_an_annotation_that_is_too_long_loses_all_its_inputs():
    assert inputs.from_annotations({names.INPUTS_ANNOTATION: json.dumps({"a": BIG * 40})}) == {"*": None}


LISTS = {"forEach": {"itemsScript": "cat $SHELLJOB_INPUT_a"}}


@pytest.mark.parametrize(
    ("handed_on", "spec", "why"),
    [
        (wrote(b="1"), {"requiredInputs": ["a"]}, "no run before it has handed it on"),
        (inherited(a=None), {"requiredInputs": ["a"]}, "lost"),
        (inherited(a=None), {"script": "echo $SHELLJOB_INPUT_a"}, "lost"),
        (inherited(a=None), LISTS, "lost"),
        (inputs.FORGOTTEN, {"script": "echo $SHELLJOB_INPUT_a"}, "no longer on record"),
    ],
)
def test_a_missing_input_stops_the_job_before_it_starts(handed_on, spec, why):
    job = job_after(handed_on, **spec)
    assert (job.status.phase, job.status.reason, job.starts) == ("Failed", "InputMissing", [])
    assert job.status.message.startswith("it has no SHELLJOB_INPUT_a:")
    assert why in job.status.message


@pytest.mark.parametrize(
    ("handed_on", "spec"),
    [
        (wrote(a_b=""), {"requiredInputs": ["a-b"]}),
        (wrote(b=None), {"script": "echo ${SHELLJOB_INPUT_a:-default}"}),
        (inputs.FORGOTTEN, {}),
    ],
)
def test_an_input_that_is_empty_optional_or_unused_stops_nothing(handed_on, spec):
    assert job_after(handed_on, **spec).starts
