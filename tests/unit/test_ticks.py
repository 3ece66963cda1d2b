"""When cron lines fire."""

import hashlib
from contextlib import suppress
from datetime import datetime
from itertools import islice, takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shelljob_operator.api.values import time_of
from shelljob_operator.core.ticks import BadSchedule, ticks_of
from tests.cron_lines import lines

TABLE = [
    row.split("\t") for row in Path(__file__).with_name("cron_table").joinpath("table.tsv").read_text().splitlines()
]
START, END = time_of("2025-01-01T00:00Z"), time_of("2026-01-01T00:00Z")
ZONES = ["UTC", "Europe/Berlin", "America/Havana", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe"]
CHANGES = ["03-09T05", "03-30T01", "04-05T15", "04-06T03", "09-07T04", "10-04T15", "10-26T01", "11-02T05"]


def ticks_after(line, zone, time):
    """Yields the ticks of a cron line after `time`, without end."""
    ticks = ticks_of(line, zone, anchor=time)
    while True:
        yield (time := ticks.after(time))


def formatted_ticks(line, zone, since, count, form):
    """Returns the first `count` ticks after `since` as one text, each in local time in the strftime format `form`."""
    ticks = islice(ticks_after(line, zone, time_of(since)), count)
    return " ".join(datetime.fromtimestamp(tick, ZoneInfo(zone)).strftime(form) for tick in ticks)


def clocks_change(tick, zone):
    """Returns whether the zone's clocks change on the day of this tick, or within an hour of that day."""
    noon = datetime.fromtimestamp(tick, zone).replace(hour=12, minute=0, second=0).timestamp()
    return len({datetime.fromtimestamp(noon + 3600 * hours, zone).utcoffset() for hours in (-13, 13)}) > 1


def test_a_year_of_ticks_is_a_cron_jobs():
    assert len(TABLE) >= 100
    for line, zone, count, digest in TABLE:
        year = takewhile(lambda tick: tick < END, ticks_after(line, zone, START))
        ticks = [f"{tick:.0f}\n" for tick in year if not clocks_change(tick, ZoneInfo(zone))]
        assert (len(ticks), hashlib.sha256("".join(ticks).encode()).hexdigest()[:12]) == (int(count), digest), line


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("0 0 L * *", "25-01-31 25-02-28 25-03-31"),
        ("0 0 LW 5,6,8 *", "25-05-30 25-06-30 25-08-29"),
        ("0 0 15,L 2 *", "25-02-15 25-02-28 26-02-15"),
        ("0 0 * * 5L", "25-01-31 25-02-28 25-03-28"),
        ("0 0 * * MON#2", "25-01-13 25-02-10 25-03-10"),
        ("0 0 * * 7#1", "25-01-05 25-02-02 25-03-02"),
        ("0 0 * * 6-7", "25-01-04 25-01-05 25-01-11"),
        ("0 0 29 2 *", "28-02-29 32-02-29 36-02-29"),
        ("0 0 * 2 MON#5", "44-02-29 72-02-29 12-02-29"),
    ],
)
def test_the_extras(line, days):
    assert formatted_ticks(line, "UTC", "2025-01-01T00:00Z", 3, "%y-%m-%d") == days


@pytest.mark.parametrize(
    ("line", "zone", "since", "times"),
    [
        ("30 2 * * *", "Europe/Berlin", "03-29T12", "30/03:00+0200 31/02:30+0200"),
        ("0,30 2,3 * * *", "Europe/Berlin", "03-29T12", "30/03:00+0200 30/03:30+0200"),
        ("30 2 * * *", "Europe/Berlin", "10-25T12", "26/02:30+0200 27/02:30+0100"),
        ("*/30 * * * *", "Europe/Berlin", "03-30T00", "30/01:30+0100 30/03:00+0200"),
        ("*/30 * * * *", "Europe/Berlin", "10-26T00", "26/02:30+0200 26/02:00+0100 26/02:30+0100 26/03:00+0100"),
        ("*/60 2 25-31 3 */7", "Europe/Berlin", "03-28T12", "29/02:00+0100 31/02:00+0200"),
        ("@daily", "America/Havana", "03-08T12", "09/01:00-0400 10/00:00-0400"),
        ("@daily", "America/Havana", "11-01T12", "02/00:00-0400 03/00:00-0500"),
        ("30 23 * * *", "America/Nuuk", "03-29T12", "30/00:00-0100 30/23:30-0100"),
        ("30 23 * * *", "America/Santiago", "04-05T12", "05/23:30-0300 06/23:30-0400"),
        ("15 2 * * *", "Australia/Lord_Howe", "10-04T00", "05/02:30+1100 06/02:15+1100"),
    ],
)
def test_the_days_on_which_the_clocks_change(line, zone, since, times):
    assert formatted_ticks(line, zone, f"2025-{since}:00Z", len(times.split()), "%d/%H:%M%z") == times


def test_every_counts_from_its_anchor():
    ticks = ticks_of("@every 90m", "UTC", anchor=1000.7)
    assert [ticks.after(time) for time in (0, 1000, 6399.9, 6400)] == [6400, 6400, 6400, 11800]
    assert [ticks.latest(0, 6399), ticks.latest(0, 11799), ticks.latest(6401, 11799)] == [None, 6400, None]


@given(lines(), st.sampled_from(ZONES), st.sampled_from(CHANGES), st.integers(-7200, 7200), st.integers(0, 10_000))
def test_latest_is_the_last_of_those_that_follow(line, zone, change, shift, span):
    first = time_of(f"2025-{change}:00Z") + shift
    with suppress(BadSchedule):
        ticks = list(takewhile(lambda tick: tick <= first + span, ticks_after(line, zone, first - 0.5)))
        assert ticks_of(line, zone).latest(first, first + span) == max(ticks, default=None)
        assert ticks == sorted(set(ticks))


@given(lines() | st.text(), st.sampled_from(ZONES) | st.text(), st.floats() | st.floats(0, 4e9))
@example("*/60 2 25-31 3 */7", "Europe/Berlin", START)
@example("*/60 2 * 3 0L", "Europe/Berlin", START)  # only ever in the hour that is skipped
@example("@daily", "__init__/x", START)
@example("@daily", "tzdata.zi", START)
@example("1" * 5000 + " * * * *", "UTC", START)
@example("@every 1h", "UTC", float("nan"))
def test_any_input_gives_a_tick_or_a_cause(line, zone, time):
    with suppress(BadSchedule):
        ticks = ticks_of(line, zone)
        tick = ticks.after(time)
        assert tick > time
        assert ticks.latest(float("-inf"), tick) == tick


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("0 24 * * *", "bad hour: it takes 0-23, not 24"),
        ("*/0 * * * *", "bad minute: '\\*/0' is not"),
        ("0, * * * *", "bad minute: '' is not"),
        ("0 0 * * SAT-SUN", "SAT,SUN or 6-7"),
        ("0 0 31 4-6/2 *", "never fires"),
        ("@every 1d", "in h, m, s and ms"),
    ],
)
def test_a_bad_line_names_the_cause(line, said):
    with pytest.raises(BadSchedule, match=f"spec.schedule: .*{said}"):
        ticks_of(line, "UTC")
