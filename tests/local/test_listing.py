"""A group's `itemsScript` under a bare supervisor, read back from its log as the operator reads it."""

import fcntl
import os
import pty
import select
import signal
import subprocess

import pytest

from shelljob_sidecar.protocol import item_list
from shelljob_sidecar.protocol.item_list import ListSummary
from tests.local.runs import BLOCK
from tests.support import until

PASSWORD = "correct-horse-battery"
# 8,192 items of 64 characters that hardly compress: as many bytes as a list may have.
LARGEST_LIST = "head -c 393216 /dev/urandom | base64 -w 64 | tee expected"


@pytest.fixture
def listing(supervise):
    return lambda script, **options: supervise("exit 9", forEach={"itemsScript": script}, **options)


def items_of(supervisor, log=None):
    report = supervisor.finish()
    assert (report.reason, supervisor.process.returncode) == ("Completed", 0), report.message
    lines = (log or (supervisor.root / "stdout").read_bytes()).split(b"\n")
    log_end = b"\n".join(lines[-item_list.LOG_LINES :]).decode(errors="replace")
    return item_list.unpack(item_list.from_log(log_end, ListSummary(*report.listed)))


def refusal_of(supervisor):
    report = supervisor.finish()
    assert (report.reason, report.listed, supervisor.process.returncode) == ("ListingFailed", None, 1), report.message
    assert item_list.LOG_PREFIX.encode() not in (supervisor.root / "stdout").read_bytes()
    return report.message


@pytest.mark.parametrize(
    ("script", "items"),
    [
        (r"printf 'a\r\n\n \t\r\n b \nlast'", ["a", " b ", "last"]),
        (r"printf '\357\273\277a\n\357\273\277\r\n\357\273\277\357\273\277b\357\273\277\n'", ["a", "b\ufeff"]),
        (r"printf 'a\rb\r\r\nc\fd\342\200\250e\n'", ["a\rb\r", "c\fd\u2028e"]),
        ("""printf '%s\\n' '$(id)' "it's" '"' -rf -rf '*'""", ["$(id)", "it's", '"', "-rf", "-rf", "*"]),
        ("echo 'shelljob-items: '; echo 'shelljob-items: eJw='", ["shelljob-items: ", "shelljob-items: eJw="]),
        ("echo warning >&2; echo a > /dev/stdout", ["a"]),
        ("exec > >(sort); echo b; echo a", ["a", "b"]),
        ("(while kill -0 $$ 2>/dev/null; do :; done; echo late) & echo early", ["early", "late"]),
        ("sleep 999 >&2 & echo a", ["a"]),
        ("seq 10000 | sed G", [str(number) for number in range(1, 10001)]),
    ],
)
def test_each_line_that_is_not_blank_is_an_item(listing, script, items):
    assert items_of(listing(script)) == items


def test_a_character_and_a_line_end_may_arrive_in_pieces(listing):
    pieces = [r"\303", r"\251\r", r"\nb"]
    relayed = 'until [ "$(wc -c < stdout)" -gt "$size" ]; do :; done'
    script = "\n".join(f"size=$(wc -c < stdout); printf '{piece}'; {relayed}" for piece in pieces)
    assert items_of(listing(script)) == ["é", "b"]


@pytest.mark.parametrize("options", [{}, {"keepLogTail": False}, {"stderr": subprocess.STDOUT}])
def test_the_output_is_relayed_and_the_list_follows_on_a_fresh_line(listing, shell, options):
    supervisor = listing(f"#!{shell}\necho noise >&2; printf 'a\\nb'", **options)
    assert items_of(supervisor) == ["a", "b"]
    assert (supervisor.root / "stdout").read_text().replace("noise\n", "").startswith("a\nb\nshelljob-items: \n")


@pytest.mark.parametrize("keeps_tail", [True, False])
def test_standard_error_comes_before_the_list_in_the_same_stream(listing, keeps_tail):
    supervisor = listing("echo a; seq 50000 >&2", keepLogTail=keeps_tail)
    assert items_of(supervisor) == ["a"]
    assert "\n50000\n" in (supervisor.root / "stdout").read_text()
    assert (supervisor.root / "stderr").read_text() == ""


def test_a_terminal_does_not_keep_the_list_from_being_collected(listing):
    reader, terminal = pty.openpty()
    with open(reader, "rb"), open(terminal, "wb"):
        assert listing("seq 3", stdout=terminal, stderr=terminal).finish().listed[0] == 3


def test_the_largest_list_arrives_through_a_pipe_beside_the_largest_report(listing):
    script = f"""{LARGEST_LIST}
        for n in $(seq 400); do echo "name$n=value" >> "$SHELLJOB_OUTPUT"; done
        printf %02000d 0 >> report"""
    supervisor = listing(script, stdout=subprocess.PIPE, secrets={"DB_PASSWORD": PASSWORD})
    log = supervisor.process.communicate(timeout=60)[0]
    assert items_of(supervisor, log) == (supervisor.root / "expected").read_text().split()
    assert len((supervisor.root / "report").read_bytes()) in range(2600, 4097)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("true", "the list is empty; if that is no error, run `shelljob skip`"),
        (r"printf '\n \r\n'; echo a >&2", "the list is empty"),
        (r"printf 'a\n\ncaf\351\n\377\n'", "line 3 of the list is not UTF-8"),
        (r"printf 'a\n\303'", "line 2 of the list is not UTF-8"),
        ("echo a | iconv -t utf-16", "line 1 of the list is not UTF-8"),
        (r"printf 'a\nb\0c\0'", "item 1 has a NUL"),
        ("echo a; printf %016385d 0", "item 1 has 16385 bytes"),
        ("seq 10000; printf a", "more than 10000 items"),
        (f"{LARGEST_LIST}; echo a", "more than 524288 bytes"),
        ("echo a; sleep 999 &", "left a process running"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused_with_its_cause(listing, script, cause):
    assert cause in refusal_of(listing(script, graceTimeout=0))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("yes", "more than 10000 items"),
        ("yes & exit 0", "more than 10000 items"),
        ("trap '' TERM; yes", "more than 10000 items"),
        ("seq 10001; sleep 999", "more than 10000 items"),
        ("yes ''", "more than 50000 lines"),
        ("cat /dev/zero", "more than 1048576 bytes"),
    ],
)
def test_an_endless_listing_is_stopped_and_does_not_flood_the_log(listing, script, cause):
    supervisor = listing(script, graceTimeout=1)
    assert cause in refusal_of(supervisor)
    log = (supervisor.root / "stdout").read_bytes()
    assert len(log) < 1_100_000
    assert log.count(b"\n") < 51_000


def test_a_listing_that_is_stopped_for_its_size_can_clean_up(listing):
    supervisor = listing("trap 'echo cleaning; touch cleaned' EXIT; yes")
    refusal_of(supervisor)
    assert (supervisor.root / "cleaned").exists()


@pytest.mark.parametrize("item", ["postgres://app:$DB_PASSWORD@db", '$(printf %s "$DB_PASSWORD" | base64)'])
def test_an_item_with_a_credential_is_refused(listing, item):
    supervisor = listing(f'seq 9000; echo "{item}"; echo last', secrets={"DB_PASSWORD": PASSWORD})
    assert refusal_of(supervisor).startswith("item 9000 holds a credential")
    assert PASSWORD not in (supervisor.root / "report").read_text()


def test_other_secrets_and_parts_of_credentials_are_items(listing):
    secrets = {"DB_PASSWORD": PASSWORD, "TENANT": "acme-industries"}
    assert items_of(listing('echo "$TENANT"; echo correct-horse', secrets=secrets)) == [
        "acme-industries",
        "correct-horse",
    ]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (r"printf 'a\n\377\n'; exit 3", "ScriptFailed"),
        ("echo a; echo > state/skip", "Skipped"),
        ("echo a; sleep 999", "Timeout"),
    ],
)
def test_a_script_that_fails_skips_or_times_out_has_no_list(listing, script, reason):
    supervisor = listing(script, timeout=2)
    report = supervisor.finish()
    assert (report.reason, report.listed) == (reason, None)
    assert item_list.LOG_PREFIX.encode() not in (supervisor.root / "stdout").read_bytes()


def test_a_stopped_listing_never_succeeds(listing):
    supervisor = listing(f"trap 'exit 0' TERM; echo a; touch state/done; {BLOCK}").await_ready()
    supervisor.process.send_signal(signal.SIGTERM)
    report = supervisor.finish()
    assert (report.reason, report.listed) == ("Reclaimed", None)


@pytest.mark.parametrize(("limit", "is_final"), [(0, True), (1, False)])
def test_a_refused_list_is_retried_as_any_failure(listing, limit, is_final):
    assert listing("true", retry={"limit": limit}).finish().final is is_final


def test_a_log_that_nobody_reads_any_more_fails_the_listing(listing):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb"):
        assert "could not be read to its end" in refusal_of(listing("echo a", stdout=writer, graceTimeout=0))


@pytest.fixture
def stalled_log():
    """A pipe that nobody reads, with room for the largest list but not for its packed form too."""
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
    with open(reader, "rb"), open(writer, "wb"):
        yield writer


def test_a_stalled_log_fails_the_listing_after_its_timeout(listing, stalled_log):
    assert "could not be written whole" in refusal_of(listing(LARGEST_LIST, stdout=stalled_log, timeout=3))


def test_a_stalled_log_does_not_hold_up_a_stop(listing, stalled_log):
    supervisor = listing(LARGEST_LIST, stdout=stalled_log)
    until(lambda: not select.select([], [stalled_log], [], 0)[1])
    supervisor.process.send_signal(signal.SIGTERM)
    report = supervisor.finish()
    assert (report.reason, report.listed) == ("Reclaimed", None)
