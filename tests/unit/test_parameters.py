"""Which values a parameter takes, and how parameters and who asked are kept in a line of the history."""

import pytest

from shelljob_operator.api import names, parameters
from shelljob_operator.api.history import Line
from tests.schema.verdicts import model_refusal
from tests.support import manifest

DECLARED = [
    {"name": "DAY", "type": "date", "default": ""},
    {"name": "COUNT", "type": "integer", "default": "1"},
    {"name": "DRY", "type": "boolean", "default": "false"},
    {"name": "REGION", "enum": ["eu", "-v"], "default": "eu"},
    {"name": "TENANT", "pattern": r"[a-z-]+|\d+", "default": "all"},
    {"name": "SLOW", "pattern": "(a+)+b", "default": ""},
    {"name": "TEXT", "default": ""},
]
LINE = Line(2000, "Failed", "ScriptFailed", "job", "Manual", 1000, "5s", 1)


@pytest.mark.parametrize(
    "given", [{}, {"DAY": ""}, {"DAY": "2028-02-29", "COUNT": "-12", "DRY": "true"}, {"REGION": "-v", "TEXT": "$(é) '"}]
)
def test_good_values(given):
    parameters.check_values(DECLARED, given, is_request=True)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("DAY", "01/02/2027", "ambiguous"),
        ("DAY", "2027-02-29", "not a date"),
        ("DAY", "2027-W01-1", "not a date"),
        ("DAY", "2027-03-01\n", "control character"),
        ("COUNT", "a[$(id)]", "not a whole number"),
        ("COUNT", "\u0663", "not a whole number"),
        ("COUNT", "010", "leading zero"),
        ("COUNT", "9" * 19, "18 digits"),
        ("COUNT", "", "not a whole number"),
        ("DRY", "yes", "neither true nor false"),
        ("REGION", "EU", "not one of eu, -v"),
        ("TENANT", "a; id", "does not match"),
        ("TENANT", "a1", "does not match"),
        ("TENANT", "\uff11", "does not match"),
        ("TENANT", "--help", "begins with a dash"),
        ("SLOW", "a" * 1000, "does not match"),  # a matcher that backtracks would never return
        ("TEXT", "\x1b[2J", "control character"),
        ("TEXT", "\u202egnp", "control character"),
        ("TEXT", "\ud800", "control character"),
        ("TEXT", "é" * 513, "longer than 1024 bytes"),
        ("PATH", "/tmp", "no parameter 'PATH'; it has DAY, COUNT"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_value_is_refused_with_its_cause(name, value, said):
    with pytest.raises(ValueError, match=said):
        parameters.check_values(DECLARED, {name: value}, is_request=True)


def test_a_pattern_may_allow_a_name_in_any_script():
    parameters.check_value({"pattern": r"[\pL ]{1,40}"}, "Zoë Ångström")


def test_a_parameter_without_a_default_is_required():
    with pytest.raises(ValueError, match="parameter DAY is required"):
        parameters.check_values([{"name": "DAY"}], {})


def test_a_parameter_that_is_also_in_env_is_refused():
    template = {"spec": {"script": "true", "env": [{"name": "DAY", "value": "1"}]}}
    body = manifest(kind="ShellCronJob", parameters=[{"name": "DAY"}], jobTemplate=template)
    assert "DAY is also in jobTemplate.spec.env" in model_refusal(body)


@pytest.mark.parametrize("text", ["{", "[]", "[" * 9999, '{"LD_PRELOAD": "x", "A=B": "x", "N": 1}'], ids=len)
def test_an_annotation_that_was_edited_by_hand_sets_no_variable(text):
    assert parameters.all_values({names.PARAMETERS_ANNOTATION: text}) == {}


@pytest.mark.parametrize("message", ["", "it failed"])
def test_a_line_keeps_its_optional_fields(message):
    line = LINE._replace(message=message, requested_by="Ana B", parameters={"A": 'x\t"y"'}, is_side_run=True)
    assert Line.parse(line.text()) == line


def test_a_line_of_an_earlier_format_has_none():
    text = '1970-01-01T00:33:20Z Failed ScriptFailed job Manual 1970-01-01T00:16:40Z 5s 1 {"by": "analyst"}'
    assert Line.parse(text) == LINE._replace(message='{"by": "analyst"}')
    assert Line.parse(text).text() == text


def test_no_text_can_pass_for_a_field():
    forged = '", "side": true, "x": "\t{"side": true}'
    parsed = Line.parse(LINE._replace(message=forged, requested_by=forged, parameters={"A": forged}).text())
    assert (parsed.is_side_run, parsed.requested_by, parsed.parameters) == (False, forged, {"A": forged})


def test_a_line_stays_short_and_still_says_that_a_name_is_unverified():
    values = {f"P{number}": "x" * 1024 for number in range(20)}
    text = LINE._replace(message="m" * 999, requested_by=f"{'a' * 253} (unverified)", parameters=values).text()
    assert len(text) < 650
    assert Line.parse(text).requested_by.endswith("(unverified)")
    assert list(Line.parse(text).parameters) == ["P0", "P1", "P2", "P3", "…"]
