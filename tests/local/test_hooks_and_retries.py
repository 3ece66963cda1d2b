from datetime import datetime
from itertools import pairwise

import pytest

from tests.local.runs import BLOCK
from tests.support import conditions, config_map, summary, until

RECORD = 'echo "$2 $SHELLJOB_REASON $SHELLJOB_START_HOOK $SHELLJOB_FINISHING_POD" >> ended\n'


def results(status):
    return status["hooks"]["startOfRun"]["result"], status["hooks"]["endOfRun"]["result"]


@pytest.mark.parametrize("code", [0, 3])
@pytest.mark.parametrize(("hook", "result"), [("true", "Succeeded"), ("exit 9", "Failed"), ("sleep 999", "TimedOut")])
def test_the_end_hooks_result_stands_apart_from_the_scripts(run, code, hook, result):
    job = run(f"exit {code}", end=RECORD + hook, hooks={"timeout": 1})
    status = job.finish()
    assert (status["exitCode"], job.process.returncode, results(status)) == (code, code, ("Absent", result))
    assert job.lines("ended") == [f"{code} {'ScriptFailed' if code else 'Completed'} Absent false"]
    assert conditions(status)["HooksSucceeded"] == (result == "Succeeded")


@pytest.mark.parametrize(
    ("hook", "result"), [("exit 9", "Failed"), ("sleep 999", "TimedOut"), ("#!/no/such", "Failed")]
)
def test_a_failed_start_hook_keeps_the_script_from_starting(run, hook, result):
    job = run("touch ran", start=hook, end=RECORD, hooks={"timeout": 1})
    assert summary(job.finish()) == ("Failed", "StartHookFailed", 1)
    assert (job.has("ran"), job.lines("ended")) == (False, [f"1 StartHookFailed {result} false"])


def test_an_interrupt_stops_the_start_hook_but_starts_no_handler(run):
    job = run("touch ran", start=f"trap 'exit 0' TERM; {BLOCK}", end=RECORD, interrupt={"handler": "touch handled"})
    assert summary(job.await_file("ready").cancel().finish()) == ("Cancelled", "Cancelled", 1)
    assert (job.has("ran"), job.has("handled"), job.lines("ended")) == (False, False, ["1 Cancelled Failed false"])


def test_an_interrupt_does_not_stop_the_end_hook(run):
    job = run("true", end="touch ready; until [ -e go ]; do sleep 0.02; done; touch ended").await_file("ready").cancel()
    until(lambda: "Stopping" in job.log)
    (job.folder / "go").touch()
    assert (summary(job.finish()), job.has("ended")) == (("Succeeded", "Completed", 0), True)


def test_hooks_are_found_by_source_and_get_their_arguments(run):
    record = 'echo "{} $1 $2 $3 ${{#4}}" >> hooks'
    data = {
        "etl_startofrun.sh": record.format("own"),
        "startofrun.sh": "exit 1",
        "endofrun.sh": record.format("shared"),
    }
    job = run("exit 4", maps=[config_map(data=data)], hooks={"configMap": "hooks", "source": "ETL"})
    job.finish()
    assert job.lines("hooks") == ["own ETL 0 1 32", "shared ETL 4 1 32"]


def test_other_run_types_skip_the_start_hook(run):
    job = run("true", start="exit 1", end='echo "$3" > type', runType=4)
    assert (results(job.finish()), job.lines("type")) == (("Skipped", "Succeeded"), ["4"])


def test_the_start_hook_runs_until_it_has_once_succeeded(run):
    start = 'echo "$SHELLJOB_ATTEMPT" >> starts; [ "$SHELLJOB_ATTEMPT" = 2 ]'
    job = run("exit 1", start=start, end=RECORD, retry={"limit": 3, "delay": 0})
    status = job.finish()
    assert (status["attempt"], status["failures"]) == (4, 4)
    assert (job.lines("starts"), job.lines("ended")) == (["1", "2"], ["1 ScriptFailed Succeeded false"])


def test_transient_codes_double_the_delay_and_are_not_counted(run):
    job = run(
        '[ "$SHELLJOB_ATTEMPT" = 4 ] || exit 75', end=RECORD, retry={"transientExitCodes": [75], "delay": "300ms"}
    )
    status = job.finish()
    assert (summary(status), status["failures"]) == (("Succeeded", "Completed", 0), 0)
    assert job.lines("ended") == ["0 Completed Absent false"]
    for (earlier, later), least in zip(pairwise(status["attempts"]), (0.3, 0.6, 1.2), strict=True):
        gap = datetime.fromisoformat(later["startTime"]) - datetime.fromisoformat(earlier["finishTime"])
        assert gap.total_seconds() >= least


def test_success_codes(run):
    job = run("exit 3", successExitCodes=[3])
    assert (summary(job.finish()), job.process.returncode) == (("Succeeded", "Completed", 3), 0)
    assert summary(run("exit 0", successExitCodes=[3]).finish()) == ("Failed", "ScriptFailed", 1)


def test_exit_code_lists_do_not_apply_to_an_interrupted_script(run):
    status = run("trap 'exit 75' TERM; sleep 999", timeout=1, retry={"transientExitCodes": [75], "delay": 0}).finish()
    assert (status["reason"], status["attempt"]) == ("Timeout", 1)


def test_a_cancel_while_waiting_runs_the_end_hook_alone(run):
    job = run(
        "shelljob output rows 5; exit 2",
        end=RECORD + 'cat "$SHELLJOB_OUTPUT" > seen',
        retry={"limit": 1, "delay": "1h"},
    )
    until(lambda: "attempt 2 starts at" in job.log)
    assert summary(job.cancel().finish()) == ("Cancelled", "Cancelled", 1)
    assert (job.lines("ended"), job.lines("seen")) == (["1 Cancelled Absent true"], ["rows=5"])


def test_a_killed_supervisor_leaves_no_survivor_and_the_end_hook_still_runs(run):
    job = run("setsid sleep 999 & kill -9 $PPID; sleep 999", start="true", end=RECORD)
    assert summary(job.finish()) == ("Failed", "SupervisorFailed", 1)
    assert job.lines("ended") == ["1 SupervisorFailed Succeeded true"]


def test_an_end_hook_that_is_always_cut_off_is_tried_twice_more_and_leaves_the_result_alone(run):
    job = run("true", end=RECORD + "kill -9 $PPID")
    status = job.finish()
    assert (summary(status), results(status)[1]) == (("Succeeded", "Completed", 0), "NotRun")
    assert [line.split()[-1] for line in job.lines("ended")] == ["false", "true", "true"]


def test_a_callback_without_a_schedule_is_refused(run):
    job = run("true", end='shelljob --token "$4" disable')
    status = job.finish()
    assert (results(status)[1], "callbacks" in status) == ("Failed", False)
    assert "does not belong to a ShellCronJob" in job.log
