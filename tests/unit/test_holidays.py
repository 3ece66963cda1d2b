"""Lists of dates as people save them, and a schedule's runs under holidays beside a day-by-day oracle."""

import random
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from shelljob_operator.api.dates import parse_date_list
from shelljob_operator.api.history import Line
from shelljob_operator.api.schedule import ShellCronJob
from shelljob_operator.api.values import time_text
from shelljob_operator.core import run_dates
from shelljob_operator.core.parents import due_ticks
from shelljob_operator.core.parents.decision import ObservedJobs
from shelljob_operator.core.parents.holiday_lists import HolidayList
from shelljob_operator.core.parents.schedule import ScheduleFacts, decide
from tests.support import manifest

DAY = timedelta(days=1)
FIRST, END = date(2027, 1, 1), date(2032, 1, 1)
ZONES = [
    "UTC",
    "Asia/Tokyo",
    "Asia/Kolkata",
    "Europe/Berlin",
    "America/New_York",
    "Australia/Lord_Howe",
    "Africa/Cairo",
]
# The day fields of a cron line, and the same in plain Python.
DAYS = {
    "* * *": lambda day: True,
    "* * MON-FRI": lambda day: day.weekday() < 5,
    "* * SUN": lambda day: day.weekday() == 6,
    "* * MON,THU": lambda day: day.weekday() in (0, 3),
    "1,15 * *": lambda day: day.day in (1, 15),
    "L * *": lambda day: (day + DAY).day == 1,
    "LW * *": lambda day: day.weekday() < 5 and (day + DAY * (3 if day.weekday() == 4 else 1)).month != day.month,
}


@pytest.mark.parametrize(
    "text",
    [
        "2027-12-24\n2027-12-31\n",
        "2027-12-31\r\n2027-12-24\r\n2027-12-24",
        "\ufeff2027-12-24\r2027-12-31",
        "# Closed, as agreed on 2026-11-02\n\n  2027-12-24  # Christmas Eve\n\t\n2027-12-31# too\n",
        "2027-12-24 Heiligabend\n2027-12-31\tNew Year's Eve",
        '"2027-12-24","Christmas Eve"\n,\n2027-12-31;Silvester',
        "2027-12-24: Christmas Eve\n2027-12-31\u00a0Silvester",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert parse_date_list(text) == [date(2027, 12, 24), date(2027, 12, 31)]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("01/02/2027", "line 2: '01/02/2027' is ambiguous"),
        ("1.2.27 Founding day", "line 2: '1.2.27' is ambiguous"),
        ("2027-02-30", "line 2: '2027-02-30' is not a date: day"),
        ("2027-1-5", "YYYY-MM-DD"),
        ("20271224", "YYYY-MM-DD"),
        ("Christmas 2027-12-25", "'Christmas' is not a date"),
        ("2027-12-\uff12\uff14", "YYYY-MM-DD"),
        ("2027-12-24 to 2027-12-31", "line 2 has a second date"),
        ("\n".join(str(FIRST + DAY * number) for number in range(1001)), "more than 1000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_list_is_refused_with_its_cause(line, said):
    with pytest.raises(ValueError, match=said):
        parse_date_list(f"2027-01-01\n{line}")


def when_the_clock_shows(day, minute, zone):
    """Returns the first moment at which a zone's clock shows this minute of the day, or has jumped over it."""
    wall = datetime(day.year, day.month, day.day) + timedelta(minutes=minute)  # noqa: DTZ001
    while wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall:
        wall += timedelta(minutes=1)
    return wall.replace(tzinfo=zone).timestamp()


def oracle(fires_on, minute, zone, holidays, policy):
    """Returns each run's scheduled date and original date by its time, and the times of the skipped ticks."""
    runs, skipped, day = {}, [], FIRST - DAY * 60
    while (day := day + DAY) < END + DAY * 60:
        if not fires_on(day):
            continue
        target = day
        while day in holidays and policy != "Skip" and (target in holidays or target.weekday() > 4):
            target += DAY if policy == "Next" else -DAY
        time = when_the_clock_shows(target, minute, zone)
        if FIRST <= target < END and target in holidays:
            skipped.append(time)
        elif FIRST <= target < END and runs.get(time) != (str(target), str(target)):
            runs[time] = str(target), str(day)
    return dict(sorted(runs.items())), skipped


def generated_calendar(seed):
    chance = random.Random(seed)
    starts = [FIRST + DAY * chance.randrange(-30, 1850) for _ in range(chance.randint(5, 90))]
    holidays = {start + DAY * extra for start in starts for extra in range(chance.choice([1, 1, 2, 4, 10]))}
    days, minute = chance.choice(list(DAYS)), chance.choice([0, 30, 135, 150, 1080, 1410])
    return days, minute, ZONES[seed % len(ZONES)], holidays, ("Skip", "Previous", "Next")[seed % 3]


@pytest.mark.parametrize("seed", range(50))
def test_five_years_of_runs_equal_the_oracles(seed):
    days, minute, zone, holidays, policy = generated_calendar(seed)
    start, end = (when_the_clock_shows(day, 0, ZoneInfo(zone)) for day in (FIRST, END))
    body = manifest(
        "report",
        {"uid": "u", "creationTimestamp": time_text(start - 2)},
        "ShellCronJob",
        schedule=f"{minute % 60} {minute // 60} {days}",
        timeZone=zone,
        holidays={"datesFrom": {"configMapKeyRef": {"name": "holidays", "key": "de"}}, "policy": policy},
        jobTemplate={"spec": {"script": "true"}},
    )
    schedule = ShellCronJob.load(body)
    facts = ScheduleFacts("term", holiday_list=HolidayList(" ".join(map(str, sorted(holidays)))))
    now, runs, skipped, announced = start - 2, {}, [], []
    while now < end:  # each decision comes at the time that the one before has asked for
        decision = decide(schedule, ObservedJobs({}), facts, now)
        status = decision.status
        body["status"] = {"holidays": status.holidays.to_json()}
        for run in decision.create:
            runs[run.scheduled_time] = tuple(run_dates.to_annotations(body, run.scheduled_time).values())
        skipped += [line.scheduled_time for line in map(Line.parse, status.history) if line.result == "Skipped"]
        announced = announced or list(islice(due_ticks.upcoming_runs(schedule, schedule.spec, status, now), 5))
        status.active, status.history = [], []
        schedule, now = ShellCronJob(schedule.metadata, schedule.spec, status), decision.wake
    assert (runs, skipped) == oracle(DAYS[days], minute, ZoneInfo(zone), holidays, policy)
    assert announced == list(runs)[:5]
    assert status.dropped_ticks == 0
