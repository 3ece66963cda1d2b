"""Which run of a schedule counts for a job that waits for it. Times are hours from the midnight of the job's day."""

import pytest

from shelljob_operator.api import history, inputs
from shelljob_operator.api.job import ShellJob
from shelljob_operator.api.schedule import ShellCronJob
from shelljob_operator.api.values import time_text
from shelljob_operator.core.parents.awaited_runs import Upstream, state_of
from tests.support import manifest
from tests.unit.decisions import CREATED, stored

MIDNIGHT = CREATED - CREATED % 86400
NIGHTLY, HOURLY, BY_HAND = "0 2 * * *", "0 * * * *", None


def at(hour):
    return MIDNIGHT + 3600 * hour


def line(hour, result="Succeeded", trigger="Schedule", reason="Reason"):
    """Returns the history line of a run for this hour. Its job is named for its trigger and its hour."""
    job = None if result in (history.MISSED, history.SKIPPED) else f"{trigger.lower()}{hour}"
    return history.Line(at(hour), result, reason, job, trigger, at(hour)).text()


def schedule(cron, **status):
    body = manifest(kind="ShellCronJob", schedule=cron, jobTemplate={"spec": {"script": ""}})
    return ShellCronJob.load(stored(body, at(-1000)) | {"status": status})


def judge(cron, lines, within="36h", result="Succeeded", own="0 6 * * *", **status):
    """Returns the state of the dependency of a job for 6:00 on a schedule with this cron line and history."""
    metadata = {"annotations": {"shelljob.dev/scheduled-time": time_text(at(6))}}
    after = [{"cronJobName": "dump", "within": within, "result": result}]
    job = ShellJob.load(stored(manifest(metadata=metadata, script="", after=after), at(6)))
    upstream = schedule(cron, history=lines, **status)
    return state_of(job, job.spec.after[0], Upstream(upstream, upstream), schedule(own) if own else None)


FAILED = line(2, "Failed")
PASSES = {
    "its tick has succeeded": (NIGHTLY, [line(-22), line(2)], "schedule2"),
    "a tick at the job's own time": (HOURLY, [line(5), line(6), line(7)], "schedule6"),
    "a rerun mends": (NIGHTLY, [FAILED, line(2, trigger="Backfill")], "backfill2"),
    "a backfill mends a missed tick": (NIGHTLY, [line(2, "Missed"), line(2, trigger="Backfill")], "backfill2"),
    "a manual run mends": (NIGHTLY, [FAILED, line(9, trigger="Manual")], "manual9"),
    "so does its rerun": (NIGHTLY, [FAILED, line(9, "Failed", "Manual"), line(9, trigger="Backfill")], "backfill9"),
    "even after later ticks": (HOURLY, [line(6, "Failed"), line(7), line(7.5, trigger="Manual")], "manual7.5"),
    "a failed extra run undoes nothing": (NIGHTLY, [line(2), line(3, "Failed", "Manual")], "schedule2"),
    "the latest success in time": (NIGHTLY, [line(2), line(3, trigger="Manual"), line(9, trigger="Manual")], "manual3"),
    "with no ticks, the latest run": (BY_HAND, [line(1, "Failed", "Manual"), line(4, trigger="Manual")], "manual4"),
}
WAITS = {
    "its tick has left no trace": (NIGHTLY, [line(-22)], "no run on record for 2027-01-15T02:00"),
    "its tick has failed": (NIGHTLY, [line(-22), FAILED], "as Failed (schedule2)"),
    "its tick was missed": (NIGHTLY, [line(-22), line(2, "Missed")], "has missed"),
    "a manual run before the tick": (NIGHTLY, [line(1, trigger="Manual"), FAILED], "as Failed"),
    "an older night's backfill": (NIGHTLY, [FAILED, line(-22, trigger="Backfill")], "as Failed"),
    "the next night's tick": (NIGHTLY, [FAILED, line(26)], "as Failed"),
    "the next night's manual run": (NIGHTLY, [FAILED, line(27, trigger="Manual")], "as Failed"),
    "a later tick and its rerun": (HOURLY, [line(6, "Failed"), line(7), line(7, trigger="Backfill")], "as Failed"),
    "its last tick is too old": ("0 2 * * MON", [line(-94)], "no tick in the 36h before"),
    "its last run is too old": (BY_HAND, [line(-31, trigger="Manual")], "no run in the"),
    "its latest run has failed": (BY_HAND, [line(1, trigger="Manual"), line(4, "Failed", "Manual")], "as Failed"),
    "its cron line never matches": ("0 0 31 4-6/2 *", [line(2)], "is invalid"),
}


@pytest.mark.parametrize(("cron", "lines", "run"), PASSES.values(), ids=PASSES)
def test_the_job_passes(cron, lines, run):
    state = judge(cron, lines)
    assert (state.result, state.run, state.is_skipped) == ("Succeeded", run, False)


@pytest.mark.parametrize(("cron", "lines", "why"), WAITS.values(), ids=WAITS)
def test_the_job_waits(cron, lines, why):
    state = judge(cron, lines)
    assert state.result is None
    assert why in state.why_waiting


@pytest.mark.parametrize(("within", "result"), [("4h", "Succeeded"), ("3h59m", None)])
def test_a_tick_may_be_exactly_as_old_as_within(within, result):
    assert judge(NIGHTLY, [line(2)], within).result == result


@pytest.mark.parametrize(
    ("wanted", "ended", "given"),
    [
        ("Any", "Failed", "Failed"),
        ("Any", "Cancelled", "Cancelled"),
        ("Any", "Missed", None),
        ("Failed", "Failed", "Failed"),
        ("Failed", "Cancelled", None),
        ("Failed", "Succeeded", "Succeeded"),
    ],
)
def test_only_a_result_that_is_wanted_or_cannot_be_mended_is_given(wanted, ended, given):
    assert judge(NIGHTLY, [line(2, ended)], result=wanted).result == given


@pytest.mark.parametrize("skipped", [line(2, reason="Skipped"), line(2, "Skipped")], ids=["with a job", "without"])
def test_a_skip_counts_unless_another_run_has_done_the_work_or_is_doing_it(skipped):
    assert judge(NIGHTLY, [skipped]).is_skipped
    assert judge(NIGHTLY, [skipped, line(3, trigger="Manual")]).run == "manual3"
    assert judge(NIGHTLY, [skipped], active=[{"trigger": "Manual", "scheduledTime": at(3)}]).result is None


def test_a_run_hands_on_only_its_own_inputs():
    own, other = ({"scheduledTime": at(hour), "outputs": {"hour": str(hour)}} for hour in (2, 26))
    assert judge(NIGHTLY, [], successes=[own, other]).handed_on.values == {"hour": "2"}
    assert judge(NIGHTLY, [line(2)], successes=[other]).handed_on == inputs.FORGOTTEN
    assert judge(NIGHTLY, [line(2)]).handed_on == inputs.HandedOn()
