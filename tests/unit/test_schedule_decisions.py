"""Which runs a schedule starts, drops and cancels, with a given clock."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shelljob_operator.api.history import Line
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.job_status import Callback, Phase
from shelljob_operator.api.schedule import ShellCronJob
from shelljob_operator.api.values import time_text
from shelljob_operator.core.parents.decision import ObservedJobs
from shelljob_operator.core.parents.schedule import ScheduleFacts, decide
from shelljob_sidecar.protocol.verdict import Reason
from tests.support import conditions, manifest
from tests.unit.decisions import CREATED, stored

OUTCOMES = {Phase.SUCCEEDED: Reason.COMPLETED, Phase.FAILED: Reason.SCRIPT_FAILED, Phase.CANCELLED: Reason.CANCELLED}
BERLIN = ZoneInfo("Europe/Berlin")


class Schedule:
    """Plays the controller for one schedule. Its jobs run until the test ends them."""

    def __init__(self, created=CREATED, annotations=None, job=None, **spec):
        clock = {} if spec.keys() & {"delayAfterRun", "runAfter"} else {"schedule": "* * * * *"}
        body = manifest(
            "job",
            {"annotations": annotations or {}},
            "ShellCronJob",
            jobTemplate={"spec": {"script": "", **(job or {})}},
            **clock | spec,
        )
        self.schedule = ShellCronJob.load(stored(body, created))
        self.now, self.term = created, "first"
        self.jobs, self.runs, self.notices = {}, [], []
        self.earlier_jobs, self.facts = {}, {}
        self.step()

    @property
    def status(self):
        return self.schedule.status

    def step(self, seconds=0):
        """Advances the clock, and applies the schedule's decisions until no job is left to create."""
        self.now += seconds
        while True:
            self.decision = decision = decide(
                self.schedule,
                ObservedJobs(self.jobs, self.earlier_jobs),
                ScheduleFacts(self.term, **self.facts),
                self.now,
            )
            self.schedule = replace(self.schedule, status=decision.status)
            self.notices += [notice.reason for notice in decision.notices]
            for name in decision.remove_finalizer:
                del self.jobs[name]
            for run in decision.create:
                self.runs.append(run)
                self.jobs[run.name] = ShellJob.load(stored(manifest(run.name, script="")))
            if not decision.create:
                return self

    def end(self, phase=Phase.SUCCEEDED, *callbacks):
        """Finishes every active job in this phase, with these callbacks from its hooks."""
        for job in (self.jobs[run.name] for run in self.status.active):
            job.status.outcome, job.status.finish_time = OUTCOMES[phase], self.now
            job.status.callbacks = [Callback(number=n, action=action) for n, action in enumerate(callbacks, 1)]
        return self.step()

    def edit(self, **spec):
        self.schedule.metadata.generation += 1
        self.schedule = replace(self.schedule, spec=self.schedule.spec.model_copy(update=spec))
        return self.step()

    def ask(self, what, value):
        """Sets one of the schedule's request annotations: `run-now`, `enable` or `disable`."""
        self.schedule.metadata.annotations[f"shelljob.dev/{what}"] = value
        return self.step()

    def request(self, name, trigger, time):
        """Adds a job that a person has created for the schedule, as `shelljob trigger` does."""
        annotations = {"shelljob.dev/requested": "true", "shelljob.dev/scheduled-time": time_text(time)}
        metadata = {"labels": {"shelljob.dev/trigger": trigger}, "annotations": annotations}
        self.jobs[name] = ShellJob.load(stored(manifest(name, metadata, script="")))

    def ticks(self):
        """Returns the scheduled times of all runs so far, in seconds since `CREATED`."""
        return [run.scheduled_time - CREATED for run in self.runs]

    def run_until(self, end, detours=()):
        """Runs the schedule until the time `end`, ending each job at once, and returns the runs' scheduled times.

        The schedule is woken when it asks, and also at the `detours`, as restarts and other events would wake it.
        """
        detours = sorted(detours, reverse=True)
        while (wake := self.decision.wake) <= end:
            self.now = max(self.now, detours.pop()) if detours and detours[-1] < wake else wake
            self.step().end()
        return [run.scheduled_time for run in self.runs]


def test_after_a_week_down_one_run_is_made_up():
    week = 7 * 86400
    assert Schedule().step(week + 30).end().step(30).ticks() == [week, week + 60]


def test_a_run_later_than_its_deadline_is_dropped():
    schedule = Schedule(schedule="@hourly", startingDeadline="10m").step(3600 + 601)
    assert (schedule.ticks(), schedule.status.dropped_ticks) == ([], 1)
    assert schedule.step(3599).ticks() == [7200]


def test_forbid_drops_a_tick_and_does_not_start_it_late():
    schedule = Schedule().step(60).step(60).step(10).end()
    assert (schedule.ticks(), schedule.status.dropped_ticks, "TickDropped" in schedule.notices) == ([60], 1, True)
    assert schedule.step(50).ticks() == [60, 180]


def test_forbid_also_drops_a_tick_that_was_blocked_while_the_operator_was_down():
    schedule = Schedule().step(60)
    schedule.now += 70
    assert schedule.end().ticks() == [60]


@pytest.mark.parametrize(
    ("policy", "before", "after"), [("Allow", [60, 120, 180], []), ("Queue", [60], [120]), ("Replace", [60], [180])]
)
def test_the_other_policies(policy, before, after):
    schedule = Schedule(concurrencyPolicy=policy).step(60).step(60).step(60)
    assert (schedule.ticks(), bool(schedule.decision.cancel)) == (before, policy == "Replace")
    assert schedule.end().ticks() == before + after


def test_a_manual_run_and_a_hooks_trigger_wait_for_the_active_run_under_forbid():
    schedule = Schedule().step(60).ask("run-now", "a,runType=4").step()
    assert (len(schedule.runs), len(schedule.status.active)) == (2, 1)
    schedule.end().end(Phase.SUCCEEDED, "trigger").end()
    assert [(run.trigger, run.run_type) for run in schedule.runs] == [
        ("Schedule", None),
        ("Manual", 4),
        ("Manual", None),
    ]


def test_ticks_that_pass_while_suspended_are_not_made_up():
    schedule = Schedule(suspend=True).step(600).ask("run-now", "1").end().step(10).edit(suspend=False)
    assert [run.trigger for run in schedule.runs] == ["Manual"]
    assert schedule.step(50).ticks()[1:] == [660]


@pytest.mark.parametrize(
    "enable", [lambda schedule: schedule.ask("enable", "1"), lambda schedule: schedule.edit(jitter=0)]
)
def test_failures_in_a_row_disable_until_enabled(enable):
    schedule = Schedule(disableAfterFailures=2)
    for phase in (Phase.FAILED, Phase.SUCCEEDED, Phase.FAILED, Phase.CANCELLED, Phase.FAILED):
        schedule.step(60).end(phase)
    assert (schedule.step(600).status.reason, len(schedule.runs)) == ("Disabled", 5)
    assert enable(schedule).step(60).end(Phase.FAILED).status.reason == "Scheduled"


def test_the_delay_counts_from_the_end_of_a_run():
    assert Schedule(delayAfterRun="10m").step(600).step(5000).end().step(599).step(1).ticks() == [600, 6200]


@pytest.mark.parametrize(("when", "runs"), [("Never", 0), ("OnCreate", 1), ("OnOperatorStart", 2)])
def test_run_at_startup(when, runs):
    schedule = Schedule(runAtStartup=when).end().step(1)
    schedule.term = "second"
    assert [run.trigger for run in schedule.step().end().step(1).runs] == ["Startup"] * runs


def test_jitter_is_the_same_for_one_schedule():
    delays = {
        Schedule(created, schedule="@hourly", jitter="10m").decision.wake % 3600
        for created in (CREATED, CREATED + 4000)
    }
    assert len(delays) == 1
    assert 0 < delays.pop() < 600


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"schedule": "0 0 30 2 *"}, "no such day in that month"),
        ({"schedule": "0 0 0 * * *"}, "five fields"),
        ({"schedule": "61 * * * *"}, "bad minute"),
        ({"timeZone": "Mars/Olympus"}, "not an IANA zone"),
        ({"timeZone": "../../etc/passwd"}, "not an IANA zone"),
        ({"timeZone": "Europe"}, "not an IANA zone"),
    ],
)
def test_a_bad_schedule_names_the_cause(spec, said):
    status = Schedule(**spec).status
    assert (status.reason, said in status.message) == ("Invalid", True)


@pytest.mark.parametrize(
    ("day", "clock"),
    [(datetime(2027, 3, 28, tzinfo=BERLIN), "03:00"), (datetime(2027, 10, 31, tzinfo=BERLIN), "02:30")],
)
def test_half_past_two_fires_once_when_the_clocks_change(day, clock):
    start = day.timestamp()
    fired = Schedule(start, schedule="30 2 * * *", timeZone="Europe/Berlin").run_until(
        start + 80000, range(int(start), int(start) + 20000, 600)
    )
    assert [f"{datetime.fromtimestamp(time, BERLIN):%H:%M}" for time in fired] == [clock]


def changes_of_clock(zone):
    """Returns the noon before each change of the zone's clocks in 2027, or one ordinary noon if they never change."""
    days = [datetime(2027, 1, 1, 12, tzinfo=UTC) + timedelta(days=number) for number in range(365)]
    changes = [
        day
        for day, following in pairwise(days)
        if day.astimezone(zone).utcoffset() != following.astimezone(zone).utcoffset()
    ]
    return changes or days[:1]


ZONES = [
    "Europe/Berlin",
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Santiago",
    "Africa/Cairo",
    "Asia/Kolkata",
    "America/Havana",
]
AROUND_A_CHANGE = st.sampled_from(
    [(name, day.timestamp() - 86400) for name in ZONES for day in changes_of_clock(ZoneInfo(name))]
)
DETOURS = st.lists(st.integers(86400, 2 * 86400), max_size=60)


@settings(max_examples=400)
@given(
    AROUND_A_CHANGE,
    st.sampled_from([0, 1, 2, 3, 23]),
    st.sampled_from([0, 15, 30, 59]),
    DETOURS,
    st.sampled_from([0, 1200]),
)
@example(
    ("Europe/Berlin", datetime(2027, 10, 29, 12, tzinfo=UTC).timestamp()), 2, 30, list(range(86400, 2 * 86400, 300)), 0
)
def test_a_fixed_time_is_neither_lost_nor_doubled(around, hour, minute, detours, jitter):
    (name, start), days = around, 4
    schedule = Schedule(start + 1, schedule=f"{minute} {hour} * * *", timeZone=name, jitter=jitter)
    fired = schedule.run_until(start + days * 86400, [start + detour for detour in detours])
    assert len(fired) >= days - 1
    assert all(22.9 * 3600 <= later - earlier <= 25.1 * 3600 for earlier, later in pairwise(fired))


@settings(max_examples=40)
@given(AROUND_A_CHANGE, DETOURS)
def test_an_interval_goes_on_through_a_change_of_clock(around, detours):
    name, start = around
    fired = Schedule(start, schedule="*/30 * * * *", timeZone=name).run_until(
        start + 2 * 86400, [start + detour for detour in detours]
    )
    assert fired == [start + 1800 * number for number in range(1, 97)]


def events(schedule):
    """Returns the event type and the reason of each incident in the schedule's status."""
    return [(incident.event, incident.reason) for incident in schedule.status.incidents or ()]


def test_a_tick_that_no_operator_was_there_for_is_missed_and_the_next_success_recovers():
    schedule = Schedule().step(150).end()
    assert (schedule.ticks(), events(schedule)) == ([120], [("Missed", "TickDropped"), ("Recovered", "Completed")])
    assert [Line.parse(line).result for line in schedule.status.history] == ["Missed", "Succeeded"]


@pytest.mark.parametrize("policy", ["Forbid", "Allow", "Queue", "Replace"])
def test_the_ticks_of_a_blackout_make_one_run_at_its_close(policy):
    window = {"schedule": "1 8 * * *", "duration": "9m"}
    schedule = Schedule(concurrencyPolicy=policy, startingDeadline=5, job={"blackouts": [window]})
    for _ in range(9):
        assert schedule.step(60).runs == []
    assert (schedule.step(60).ticks(), schedule.status.dropped_ticks, schedule.status.waiting) == ([600], 0, [])


def test_a_queued_tick_does_not_start_past_its_deadline():
    schedule = Schedule(schedule="@hourly", concurrencyPolicy="Queue", startingDeadline=60).step(3600).step(3600)
    assert schedule.step(61).end().ticks() == [3600]


def test_a_delay_that_ran_out_while_suspended_starts_anew():
    schedule = Schedule(delayAfterRun=30, suspend=True).step(60).edit(suspend=False)
    assert (schedule.ticks(), events(schedule), schedule.step(30).ticks()) == ([], [], [90])


def test_runs_are_bounded_in_rate_and_in_number():
    hasty = Schedule(delayAfterRun="1ms").step(1).end().step(0.5).end()
    assert len(hasty.runs) == 1
    endless = Schedule(concurrencyPolicy="Allow")
    for _ in range(103):
        endless.step(60)
    assert (len(endless.runs), endless.status.dropped_ticks) == (100, 3)


@pytest.mark.parametrize("annotations", [{"shelljob.dev/uid": "the original's"}, {}])
def test_a_restored_schedule_does_not_replay_its_last_manual_run(annotations):
    schedule = Schedule(annotations=annotations | {"shelljob.dev/run-now": "1"}, suspend=not annotations).step()
    assert (schedule.ticks(), len(schedule.ask("run-now", "2").runs)) == ([], 1)


def test_a_deploy_does_not_end_a_pause_and_does_not_wait_for_it():
    schedule = Schedule().ask("disable", "1").edit(jitter=0).step(120)
    assert (schedule.status.reason, schedule.runs, conditions(schedule.status.to_json())["Ready"]) == (
        "Disabled",
        [],
        True,
    )


def test_a_schedule_is_disabled_from_one_time_until_another():
    schedule = Schedule().ask("disable", f"1,from={time_text(CREATED + 90)},until={time_text(CREATED + 240)}")
    assert schedule.run_until(CREATED + 300) == [CREATED + tick for tick in (60, 240, 300)]


def test_the_runs_of_an_earlier_schedule_of_that_name_count():
    schedule = Schedule(concurrencyPolicy="Queue")
    schedule.earlier_jobs = {"old": ShellJob.load(stored(manifest("old", script="")))}
    assert schedule.step(60).runs == []
    schedule.earlier_jobs = {}
    assert schedule.step().ticks() == [60]


@pytest.mark.parametrize("policy", ["Allow", "Replace"])
def test_backfills_go_one_at_a_time_oldest_first_and_are_no_last_success(policy):
    schedule, order = Schedule(schedule="@yearly", concurrencyPolicy=policy), []
    for day in (2, 1, 3):
        schedule.request(f"day-{day}", "Backfill", day * 86400)
    for _ in range(3):
        order.append([run.name for run in schedule.step().status.active])
        assert schedule.decision.cancel == []
        schedule.end()
    assert (order, schedule.status.last_success_time) == ([["day-1"], ["day-2"], ["day-3"]], None)


def test_a_run_that_replaces_another_inherits_its_place_and_that_one_is_missed():
    schedule = Schedule(concurrencyPolicy="Replace").step(60)
    (job,) = schedule.jobs.values()
    job.status.lock_queue_place = CREATED + 61
    (run,) = schedule.step(60).end(Phase.CANCELLED).status.active
    assert (run.lock_queue_place, events(schedule)) == (CREATED + 61, [("Missed", "RunReplaced")])


@pytest.mark.parametrize(("result", "runs"), [("Succeeded", 1), ("Failed", 0), ("Any", 1)])
def test_run_after_makes_one_run_with_the_others_time_and_outputs(result, runs):
    metadata = {"annotations": {"shelljob.dev/scheduled-time": time_text(CREATED - 5)}}
    ended = {"outcome": "Completed", "finishTime": time_text(CREATED + 1), "outputs": {"file": "a"}}
    schedule = Schedule(runAfter={"cronJobName": "dump", "result": result})
    schedule.facts = {
        "followed_jobs": {"dump-1": ShellJob.load(stored(manifest("dump-1", metadata, script="")) | {"status": ended})}
    }
    made = [(run.trigger, run.scheduled_time, run.inputs) for run in schedule.step(2).end().step(2).runs]
    assert made == [("After", CREATED - 5, {"file": "a"})] * runs


@pytest.mark.parametrize("facts", [{"cycle": ["job", "other"]}, {"template_refusal": "its pod is refused"}])
def test_a_stall_is_reported_once(facts):
    schedule = Schedule(runAfter={"cronJobName": "other"})
    schedule.facts = facts
    assert (conditions(schedule.step().step(20).status.to_json())["Stalled"], len(events(schedule))) == (True, 1)


def test_a_run_that_ended_during_an_outage_does_not_block_the_next_tick():
    schedule = Schedule().step(60)
    schedule.facts = {"leading_since": CREATED + 130}
    schedule.step(70)
    (job,) = schedule.jobs.values()
    job.status.outcome, job.status.finish_time = Reason.COMPLETED, CREATED + 90
    assert (schedule.step(1).ticks(), schedule.status.dropped_ticks) == ([60, 120], 0)
    assert schedule.step(49).status.dropped_ticks == 1


def test_a_cancelled_run_replaces_no_other():
    schedule = Schedule(concurrencyPolicy="Replace").step(60)
    schedule.request("withdrawn", "Manual", schedule.now)
    job = schedule.jobs["withdrawn"]
    schedule.jobs["withdrawn"] = replace(job, spec=job.spec.model_copy(update={"cancel": True}))
    assert schedule.step().decision.cancel == []


NIGHT = {"schedule": "5 8 * * *", "job": {"blackouts": [{"schedule": "1 8 * * *", "duration": "59m"}]}}


def test_a_held_tick_outlives_a_pause_within_its_blackout():
    assert Schedule(**NIGHT).step(600).ask("disable", "a").step(60).ask("enable", "b").step(2940).ticks() == [300]


def test_jitter_spreads_the_ticks_that_a_blackout_has_held():
    schedule = Schedule(**NIGHT, jitter="10m", startingDeadline=5)
    jitter = schedule.decision.wake - CREATED - 300
    assert schedule.step(1000).step(2600).ticks() == []
    assert schedule.decision.wake == pytest.approx(CREATED + 3600 + jitter)
    assert schedule.step(jitter + 0.01).ticks() == [300]


def window(start, until):
    """Returns a value for the disable annotation that asks for a pause, given in seconds since `CREATED`."""
    return f"x,from={time_text(CREATED + start)},until={time_text(CREATED + until)}"


def test_a_window_does_not_end_a_disabling_that_has_no_end():
    assert Schedule().ask("disable", "a").ask("disable", window(0, 90)).step(200).ticks() == []


def test_a_later_window_leaves_the_open_one_in_place():
    schedule = Schedule().ask("disable", window(0, 90)).ask("disable", window(150, 270))
    assert [time - CREATED for time in schedule.run_until(CREATED + 310)] == [120, 300]
