"""When blackouts open and close."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelljob_operator.api.gate_spec import Blackout
from shelljob_operator.api.values import time_of
from shelljob_operator.core.blackouts import current_end, next_opening
from shelljob_operator.core.ticks import BadSchedule


def blackouts(*windows, zone="UTC"):
    """Returns a blackout for each pair of a cron line and a duration."""
    return [Blackout.model_validate({"schedule": line, "duration": span, "timeZone": zone}) for line, span in windows]


def at(time):
    """Returns the Unix time of a day and time in 2025, such as `06-02T08:00`, or None for None."""
    return time and time_of(f"2025-{time}Z")


OFFICE = ("0 8 * * 1-5", "10h")


@pytest.mark.parametrize(
    ("windows", "now", "end"),
    [
        ([], "06-02T08:00", None),
        ([OFFICE], "06-02T07:59:59.999", None),
        ([OFFICE], "06-02T08:00", "06-02T18:00"),
        ([OFFICE], "06-02T17:59:59.999", "06-02T18:00"),
        ([OFFICE], "06-02T18:00", None),
        ([("0 18 * * *", "1h"), OFFICE], "06-02T09:00", "06-02T19:00"),
        ([("1 18 * * *", "1h"), OFFICE], "06-02T09:00", "06-02T18:00"),
        ([("0 9 * * *", "1h"), OFFICE], "06-02T09:30", "06-02T18:00"),
        ([("0 8 * * 1-5", "24h")], "06-02T09:00", "06-07T08:00"),
        ([("* * * 3-11 *", "1m")], "03-01T00:00", "12-01T00:00"),
        ([("* 0-11,13-23 * * *", "1m")], "06-02T13:00", "06-03T12:00"),
    ],
)
def test_the_close(windows, now, end):
    assert current_end(blackouts(*windows), at(now)) == at(end)


def test_a_window_opens_by_its_zones_clock_and_lasts_its_duration():
    night = blackouts(("0 22 * * *", "8h"), zone="Europe/Berlin")
    assert next_opening(night, at("03-29T12:00")) == at("03-29T21:00")
    assert current_end(night, at("03-29T21:00")) == at("03-30T05:00")
    assert next_opening(night, at("03-29T21:00")) == at("03-30T20:00")
    assert next_opening([], 0) is None


@pytest.mark.parametrize(
    "windows",
    [
        [("0 0 * * *", "12h"), ("0 12 * * *", "12h")],
        [("*/5 * * * *", "5m")],
        [("0 0 1 * *", "31d")],
        [(f"{minute}/30 * * * *", "1m") for minute in range(30)],
    ],
)
def test_windows_that_never_close(windows):
    with pytest.raises(BadSchedule, match=r"spec\.blackouts: never closes"):
        current_end(blackouts(*windows), at("06-02T09:00"))


WINDOWS = st.tuples(
    st.sets(st.integers(0, 59), min_size=1), st.sets(st.integers(0, 23), min_size=1), st.integers(1, 400)
)


@given(st.lists(WINDOWS, max_size=4), st.integers(0, 3 * 86400))
def test_the_close_is_the_first_minute_in_no_window(windows, now):
    covered = {
        1440 * day + 60 * hour + minute + passed
        for minutes, hours, long in windows
        for day in (0, 1)
        for hour in hours
        for minute in minutes
        for passed in range(long)
    }
    free = next(minute for minute in range(now // 60, 10_000) if minute not in covered)
    listed = [(f"{','.join(map(str, m))} {','.join(map(str, h))} 1,2 * *", f"{long}m") for m, h, long in windows]
    assert current_end(blackouts(*listed), now) == (60 * free if 60 * free > now else None)
