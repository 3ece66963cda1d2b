import pytest

from tests.local.runs import BLOCK
from tests.support import summary

RECORD = 'echo "$2 $SHELLJOB_RESULT $SHELLJOB_REASON $SHELLJOB_FINISHING_POD" >> ended\n'


def test_a_skip_succeeds_keeps_the_outputs_and_tells_the_end_hook(run, shell):
    job = run(f"#!{shell}\necho looking; shelljob skip no new 'files  today'; shelljob output files 0", end=RECORD)
    status = job.finish()
    assert (summary(status), job.process.returncode) == (("Succeeded", "Skipped", 0), 0)
    assert status["message"] == "the script skipped its work: no new files today"
    assert (status["outputs"], job.lines("ended")) == ({"files": "0"}, ["0 Succeeded Skipped false"])


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("shelljob skip", ""),
        ("shelljob skip ''", ""),
        ("shelljob skip a longer first reason; (shelljob skip second)", ": second"),
        ("shelljob skip --why=none -x '$(id)'", ": --why=none -x $(id)"),
        (r"shelljob skip $'\e[31mred\e[0m\r\nbell\a caf\xe9 日本'", ": red bell\\x07 caf\ufffd 日本"),
        ("shelljob skip closed; echo see the calendar > /dev/termination-log", ": closed; see the calendar"),
    ],
)
def test_the_reason_is_one_printable_line(run, script, ending):
    # A local run has its report beside the state folder.
    status = run(script.replace("/dev/termination-log", '"$SHELLJOB_FILES/../../report"')).finish()
    assert (status["reason"], status["message"]) == ("Skipped", f"the script skipped its work{ending}")


def test_the_reason_is_masked_before_it_is_cut(supervise):
    script = 'printf "%0565d%s%09000d\\n" 0 "$DB_PASSWORD" 0 > state/skip'
    report = supervise(script, secrets={"DB_PASSWORD": "correct-horse-battery"}).finish()
    assert (report.reason, len(report.message)) == ("Skipped", 600)
    assert "0***0" in report.message


def test_another_success_code_counts(run):
    job = run("shelljob skip; exit 3", successExitCodes=[3])
    assert (summary(job.finish()), job.process.returncode) == (("Succeeded", "Skipped", 3), 0)


def test_asking_for_help_does_not_skip(run):
    job = run("shelljob skip --help")
    assert (job.finish()["reason"], "shelljob skip [WHY]" in job.log) == ("Completed", True)


def test_a_failure_after_a_skip_is_a_failure_and_the_retry_starts_clean(run):
    job = run('[ "$SHELLJOB_ATTEMPT" = 2 ] || { shelljob skip early; exit 3; }', retry={"limit": 1, "delay": 0})
    assert [attempt["reason"] for attempt in job.finish()["attempts"]] == ["ScriptFailed", "Completed"]
    assert "skipped" not in job.log


def test_a_stop_after_a_skip_is_a_stop(run):
    job = run(f"trap 'exit 0' TERM; shelljob skip; {BLOCK}").await_file("ready")
    assert summary(job.cancel().finish()) == ("Cancelled", "Cancelled", 1)


def test_a_script_that_succeeds_despite_a_reclaim_has_still_skipped(run):
    job = run(f"trap 'exit 0' TERM; shelljob skip; shelljob done; {BLOCK}").await_file("ready")
    assert summary(job.reclaim().finish()) == ("Succeeded", "Skipped", 0)


@pytest.mark.parametrize(
    ("hook", "script", "reason"),
    [("start", "true", "StartHookFailed"), ("end", "true", "Completed"), ("end", "#!/no/such", "StartFailed")],
)
def test_a_hook_cannot_skip(run, hook, script, reason):
    job = run(script, **{hook: "shelljob skip"})
    status = job.finish()
    assert (status["reason"], status["hooks"][f"{hook}OfRun"]["exitCode"]) == (reason, 2)
    assert "only the job's script can skip" in job.log
