"""Groups under `shelljob run --local`."""

import signal

import pytest

from shelljob_sidecar.protocol.item_list import LOG_PREFIX
from tests.local.runs import BLOCK
from tests.support import conditions, config_map, summary, until

RECORD = 'printf "%s|%s|%s\\n" "$SHELLJOB_ITEM_INDEX" "$SHELLJOB_ITEM" "$*" >> ran\n'
END = 'echo "$1 $SHELLJOB_ITEM $SHELLJOB_REASON $SHELLJOB_FINISHING_POD" >> ended'
ODD_ITEMS = ["$(HOME) $$", 'it\'s "so"', "-rf", " *  ", "日本", "-rf"]
ABC = {"items": ["a", "b", "c"]}


@pytest.mark.parametrize("source", [{"items": ODD_ITEMS}, {"itemsScript": 'cat "$SHELLJOB_FILES/list"'}])
@pytest.mark.parametrize("as_command", [False, True])
def test_each_item_arrives_as_the_text_that_it_is(run, source, as_command):
    spec = {"forEach": source, "args": ["first"], "files": {"list": "\r\n".join(ODD_ITEMS), "record": RECORD}}
    script, command = (None, ["sh", "$(SHELLJOB_FILES)/record"]) if as_command else (RECORD, None)
    job = run(script, command=command, env=[{"name": "HOME", "value": "/home"}], **spec)
    status = job.finish()
    assert (summary(status), status["group"]["progress"]) == (("Succeeded", "Completed", 0), "6/6")
    assert job.lines("ran") == [f"{index}|{item}|first {item}" for index, item in enumerate(ODD_ITEMS)]
    assert LOG_PREFIX not in job.log


def test_items_run_one_at_a_time_and_leave_no_folders(run):
    script = RECORD + 'ls "$SHELLJOB_FILES/../../.." | wc -l >> folders'
    job = run(script, forEach={"count": 3, "parallelism": 3})
    assert summary(job.finish()) == ("Succeeded", "Completed", 0)
    assert (job.lines("ran"), job.lines("folders")) == (["0|0|", "1|1|", "2|2|"], ["1", "1", "1"])
    assert "ignored without a cluster: forEach.parallelism" in job.log


def test_each_item_has_its_own_hooks_and_retries_and_a_failure_fails_the_group(run):
    script = 'case $1 in a) shelljob skip ;; b) exit 3 ;; c) [ "$SHELLJOB_ATTEMPT" = 2 ] ;; esac'
    job = run(
        None,
        scriptFrom={"configMapKeyRef": {"name": "work", "key": "script"}},
        maps=[config_map("work", data={"script": script})],
        forEach={"itemsScript": "printf '%s\\n' a b c"},
        start='echo "$SHELLJOB_ITEM" >> started',
        end=END,
        retry={"limit": 1, "delay": "10ms"},
    )
    status = job.finish()
    assert (summary(status), status["message"]) == (("Failed", "ItemsFailed", 1), "1 of 3 items failed: b")
    assert job.lines("started") == ["a", "b", "c"]
    assert job.lines("ended") == ["job a Skipped false", "job b ScriptFailed false", "job c Completed false"]
    assert "Failed (ScriptFailed): item 1 (b): the script exited with code 3" in job.log


def test_items_get_their_groups_durations(run):
    spec = {
        "timeout": "1s500ms",
        "graceTimeout": "365d",
        "hooks": {"timeout": "1ms"},
        "retry": {"factor": 1.5, "maxDelay": "36500d"},
        "resources": {"limits": {"cpu": 0.5}},
    }
    status = run('echo "$SHELLJOB_GRACE_SECONDS" >&2; sleep 999', forEach={"count": 1}, **spec).finish()
    (failure,) = status["group"]["failures"]
    assert (failure["message"].partition(" at line")[0], failure["logTail"].split()[0]) == (
        "its timeout of 1.5s ran out",
        "31536000",
    )


def test_max_failures_starts_no_further_item(run):
    job = run(RECORD + "exit 1", forEach={"count": 5, "maxFailures": 2})
    assert (job.finish()["message"], len(job.lines("ran"))) == ("2 of 5 items failed: #0, #1; 3 did not run", 2)


def test_an_items_failed_end_hook_is_the_groups(run):
    status = run("true", forEach=ABC, end='[ "$SHELLJOB_ITEM" != b ]').finish()
    assert (status["phase"], conditions(status)["HooksSucceeded"]) == ("Succeeded", False)


def test_an_item_whose_supervisor_is_killed_gets_its_end_hook_and_the_others_run(run):
    job = run('[ "$1" != a ] || kill -9 $PPID', forEach=ABC, end=END)
    assert job.finish()["group"]["progress"] == "2/3"
    assert job.lines("ended") == ["job a SupervisorFailed true", "job b Completed false", "job c Completed false"]


@pytest.mark.parametrize(
    ("listing", "result"),
    [
        ("true", ("Failed", "ListingFailed", 1)),
        ("yes", ("Failed", "ListingFailed", 1)),
        ("echo a; exit 4", ("Failed", "ScriptFailed", 4)),
        ("echo a; shelljob skip no tenants", ("Succeeded", "Skipped", 0)),
    ],
)
def test_a_listing_without_a_list_runs_no_item_and_no_hook(run, listing, result):
    job = run(RECORD, forEach={"itemsScript": listing}, start="touch ran", end="touch ran")
    assert (summary(job.finish()), job.has("ran")) == (result, False)


def test_only_the_standard_error_of_a_listing_is_shown(run):
    job = run("true", forEach={"itemsScript": "echo connecting >&2; echo tenant"})
    job.finish()
    assert [line for line in job.log.splitlines() if not line.startswith("shelljob: ")] == ["connecting"]


def test_a_refused_list_is_retried(run):
    listing = '[ "$SHELLJOB_ATTEMPT" = 1 ] || echo a'
    job = run(RECORD, forEach={"itemsScript": listing}, retry={"limit": 1, "delay": 0})
    assert [attempt["reason"] for attempt in job.finish()["attempts"]] == ["ListingFailed", "Completed"]
    assert job.lines("ran") == ["0|a|a"]


def test_ctrl_c_stops_the_running_item_and_starts_no_other(run):
    job = run(f"trap 'touch cleaned' EXIT; {BLOCK}", forEach=ABC, end=END).await_file("ready")
    assert summary(job.cancel().finish()) == ("Cancelled", "Cancelled", 1)
    assert (job.has("cleaned"), job.lines("ended")) == (True, ["job a Cancelled false"])


def test_ctrl_c_stops_the_listing(run):
    job = run(RECORD, forEach={"itemsScript": f"echo a; {BLOCK}"}).await_file("ready")
    assert (summary(job.cancel().finish()), job.has("ran")) == (("Cancelled", "Cancelled", 1), False)


def test_a_second_ctrl_c_kills_the_running_item(run):
    job = run(f"trap '' TERM; {BLOCK}", forEach=ABC, graceTimeout="1h").await_file("ready").cancel()
    until(lambda: "Stopping" in job.log)
    # The relay takes signals that follow each other closely for one press.
    until(lambda: job.cancel().process.poll() is not None, every=0.1)
    status = job.finish()
    assert (status["phase"], status["group"]["failed"]) == ("Cancelled", 1)


def test_ctrl_z_suspends_the_running_item_and_fg_runs_it_again(run):
    job = run(f'{RECORD}[ "$1$SHELLJOB_ATTEMPT" != b1 ] || {BLOCK}', forEach=ABC).await_file("ready")
    assert summary(job.suspend().resume().finish()) == ("Succeeded", "Completed", 0)
    assert job.lines("ran") == ["0|a|a", "1|b|b", "1|b|b", "2|c|c"]


def test_the_death_of_the_command_cancels_the_running_item(run):
    job = run(BLOCK, forEach=ABC, end=END).await_file("ready")
    job.process.send_signal(signal.SIGKILL)
    until(lambda: not job.processes())
    assert job.lines("ended") == ["job a Cancelled false"]


def test_the_groups_total_timeout_stops_the_running_item(run):
    job = run(BLOCK, forEach=ABC, totalTimeout=3, end=END)
    assert (job.finish()["reason"], job.lines("ended")) == ("TotalTimeout", ["job a TotalTimeout false"])
