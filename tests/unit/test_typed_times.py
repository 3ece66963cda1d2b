import time

import pytest

from shelljob_operator.api.values import time_of, time_text
from shelljob_operator.cli.output.terminal import CommandError
from shelljob_operator.cli.parsing.times import parse_relative_time

EVE_OF_SUMMER_TIME = time_of("2027-03-27T20:00:00+01:00")


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "direction", "expected"),
    [
        ("22:00", 1, "2027-03-27T21:00:00Z"),
        ("6:00", 1, "2027-03-28T04:00:00Z"),
        ("22:00", -1, "2027-03-26T21:00:00Z"),
        ("12h", -1, "2027-03-27T07:00:00Z"),
        ("90", 1, "2027-03-27T19:01:30Z"),
        ("2027-07-01", 1, "2027-06-30T22:00:00Z"),
        (" 2027-07-01T08:00Z", 1, "2027-07-01T08:00:00Z"),
    ],
)
def test_a_time_as_people_type_it(text, direction, expected):
    assert time_text(parse_relative_time(EVE_OF_SUMMER_TIME, "--until", text, direction), "seconds") == expected


@pytest.mark.parametrize("text", ["", "25:00", "tomorrow", "-1h", "01/02/2027", "0001-01-01"])
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(CommandError, match="such as"):
        parse_relative_time(EVE_OF_SUMMER_TIME, "--until", text)
