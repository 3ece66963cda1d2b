"""What a supervisor leaves in its report, and what the relay does to the output. Each test drives a bare supervisor."""

import os
import pty
import socket
import subprocess
import sys

import psutil
import pytest

from tests.local.runs import BLOCK
from tests.support import until


@pytest.mark.parametrize(
    ("script", "line", "text"),
    [
        ("true\nn=$(ls | grep -c xyz)", 2, "n=$(ls | grep -c xyz)"),
        ("#!/bin/bash\nset -euo pipefail\nfalse $HOME >/dev/null", 3, "false $HOME >/dev/null"),
        ("false |\n  cat |\n  sort", 1, "false | cat | sort"),
        ("true\n\nfalse | while read x; do\n  :\ndone", 3, "false | while read x; do"),
        ("true\nfalse a \\\n  b", 2, "false a b"),
        ('true\nfalse -c "\n  select 1\n"', 2, 'false -c " ...'),
        ("false <<END\nsecret\nEND", 1, "false <<END ..."),
        ("true\ncat <<END | false\na\nEND\ntrue | false", 2, "cat <<END | false"),
        ('true\ntrue |\n  false "\n"\ntrue | false', 2, 'true | false " ...'),
        ("true\n(\n  cd /\n  false\n)", 5, "( cd /; false )"),
        ("check() {\n  false && true\n}\ncheck now", 4, "check now"),
        ("true; false x; true", 1, "false x"),
        ("main() {\n  true\n  false\n}\nmain", 3, "false"),
        ("check() { return 1; }\ncheck now", 2, "check now"),
        ("true\ntrap false EXIT\ntrue again", 2, "trap false EXIT"),
        ("trap 'false' EXIT; true", 1, "trap 'false' EXIT"),
        ('tidy() {\n  [ -n "" ] && rm part\n}\ntrap tidy EXIT INT\ntrue', 4, "trap tidy EXIT INT"),
        ("# This script needs no ERR trap.\ntrue # nor does it use trap -p\nfalse", 3, "false"),
        ("trap 'false later' EXIT\nfalse first", 2, "false first"),
        ("false || true\nset +e; false; set -e\n(false) | true || :\n[[ a = b ]]", 4, "[[ a = b ]]"),
    ],
)
def test_the_line_that_ended_a_script_is_named(supervise, tmp_path, script, line, text):
    report = supervise(script).finish()
    assert (report.message, report.failed_line) == (f"line {line}: {text} exited with code 1", line)
    assert (tmp_path / "stderr").read_text() == f"shelljob: {report.message}\n"


def test_a_line_of_a_sourced_file_is_named(supervise):
    report = supervise('. "$(dirname "$0")/lib.sh"; migrate', files={"lib.sh": "migrate() {\n false x\n}"}).finish()
    assert (report.message, report.failed_line) == ("lib.sh line 2: false x exited with code 1", None)


@pytest.mark.parametrize(
    "script",
    [
        "false || true; exit 1",
        "#!/bin/bash\nfalse\nexit 1",
        "trap false EXIT\ntrap : USR1\ntrue",
        'eval "true\ntrue\nfalse"\ntrue\ntrue\ntrue',
        "true\nwhile read x; do :; done < /no/such",
        "#!/bin/sh\nfalse",
    ],
)
def test_no_line_is_blamed_wrongly(supervise, script):
    report = supervise(script).finish()
    assert (report.message, report.failed_line) == ("the script exited with code 1", None)


@pytest.mark.parametrize(("first", "code"), [("", 1), ("#!/bin/dash", 2)])
def test_the_line_with_an_unset_variable_is_named(supervise, first, code):
    report = supervise(f'{first}\nset -u; trap "echo bye >&2" EXIT\necho "$NOT_SET"').finish()
    assert (report.message, report.failed_line) == (f'line 3: echo "$NOT_SET" exited with code {code}', 3)


@pytest.mark.parametrize(("args", "line"), [([], 4), (["x"], 3)])
def test_under_set_v_bash_prints_nothing_of_ours_and_the_line_is_named(supervise, tmp_path, args, line):
    report = supervise('#!/bin/bash\nset -euv\n[ -z "${1-}" ] || echo "$NOT_SET"\nls /nowhere', args=args).finish()
    script = tmp_path / "state/files/script"
    plain = subprocess.run(["bash", script, *args], capture_output=True, text=True)
    assert (tmp_path / "stderr").read_text() == f"{plain.stderr}shelljob: {report.message}\n"
    assert report.failed_line == line


def test_a_pipeline_that_its_reader_left_gets_a_hint(supervise):
    assert "141 (SIGPIPE: a reader such as head" in supervise("newest=$(seq 200000 | head -n 1)").finish().message


def test_a_hooks_failing_line_is_named(supervise):
    assert supervise("true", end="\nfalse x").finish().end_hook_message == "exited with code 1 at line 2: false x"


def test_the_timeout_is_named(supervise):
    assert supervise("sleep 999", timeout="100ms").finish().message.startswith("its timeout of 0.1s ran out ")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo disk full > report; echo more", "disk full"),
        ("echo old > report; sleep 0.1; echo disk full | tee report", "disk full"),
        ("for word in a b c; do echo $word >> report; echo $word; sleep 0.02; done", "a b c"),
        ("{ echo a; echo out >&2; sleep 0.1; echo b; } > report", "a b"),
        ("for n in $(seq 999); do echo x >> report; done", "x " * 300),
        ("yes | head -c 3000000 > report || true", "y " * 300),
        ("echo the key is hunter2 > report", "the key is ***"),
    ],
)
def test_what_the_script_writes_to_the_termination_log_is_the_message(supervise, script, message):
    report = supervise(f"{script}; exit 4", secrets={"PASSWORD": "hunter2"}).finish()
    assert (report.own_code, report.message) == (4, message)


def test_the_tail_is_saved_while_the_script_runs_even_if_it_empties_the_file(supervise):
    supervisor = supervise(f"seq 100; sleep 0.1; printf open >&2; sleep 0.1; echo stage > report; {BLOCK}")
    supervisor.await_ready().await_tail("\n".join([*map(str, range(82, 101)), "open"]))


@pytest.mark.parametrize(
    ("script", "options", "tail"),
    [
        ("echo last; exit 1", {"end": "seq 50"}, "last"),
        ("echo last", {}, ""),
        ("echo error >&2; yes '' | head -n 25 >&2; exit 1", {}, "error"),
        ("echo last; exit 1", {"keepLogTail": False}, ""),
        ("trap 'echo cleaned' EXIT; exec 2>/dev/null; sleep 999", {"timeout": "1s"}, "cleaned"),
    ],
)
def test_only_an_attempt_that_did_not_succeed_has_a_tail(supervise, script, options, tail):
    assert supervise(script, **options).finish().log_tail == tail


def test_an_error_stays_whatever_the_output_adds(supervise):
    report = supervise("echo fatal >&2; sleep 0.1; seq 100000; exit 1").finish()
    assert report.log_tail.split() == ["fatal", *map(str, range(99982, 100001))]


@pytest.mark.parametrize("round", range(8))  # which stream is read first is a matter of chance
def test_an_error_comes_after_the_output_that_was_written_before_it(supervise, round):
    report = supervise('for n in $(seq 60); do echo "table $n"; done; echo fatal >&2; exit 1').finish()
    assert report.log_tail.endswith("table 60\nfatal")


def test_a_long_error_keeps_both_ends(supervise):
    tail = supervise('echo "ERROR: duplicate key $(seq -s , 9000) in orders" >&2; exit 1').finish().log_tail
    assert (tail[:28], tail[-14:], tail.count(" ... ")) == ("ERROR: duplicate key 1,2,3,4", "9000 in orders", 1)


def test_secrets_are_masked_in_the_tail_and_the_message_but_not_in_the_log(supervise, tmp_path):
    (tmp_path / "mounted").mkdir()
    (tmp_path / "mounted/key").write_text("first-token")
    script = """printf hun; sleep 0.05; printf 'ter2\\n'; cat mounted/key; echo; sleep 0.05
        echo second-token > new; mv new mounted/key; cat mounted/key; env | grep -c SHELLJOB_SECRET || true
        false hunter2"""
    report = supervise(script, secrets={"PASSWORD": "hunter2"}, plan={"secret_paths": {"mounted": ""}}).finish()
    assert (report.log_tail, report.message) == ("***\n***\n***\n0", "line 3: false hunter2 exited with code 1")
    assert (tmp_path / "stdout").read_text() == "hunter2\nfirst-token\nsecond-token\n0\n"


def test_both_streams_arrive_byte_for_byte_and_apart(supervise, tmp_path):
    out, err = os.urandom(3_000_000), os.urandom(3_000_000)
    (tmp_path / "out").write_bytes(out)
    (tmp_path / "err").write_bytes(err)
    assert supervise("cat out & cat err >&2; wait").finish().reason == "Completed"
    assert ((tmp_path / "stdout").read_bytes() == out, (tmp_path / "stderr").read_bytes() == err) == (True, True)


def test_streams_that_share_a_file_stay_in_order(supervise, tmp_path):
    supervise("for n in $(seq 500); do echo $n >&$((n % 2 + 1)); done", stderr=subprocess.STDOUT).finish()
    assert (tmp_path / "stdout").read_text().split() == [str(number) for number in range(1, 501)]


@pytest.mark.parametrize("blocking", [True, False])
def test_a_reader_that_comes_late_gets_every_byte(supervise, blocking):
    ours, theirs = socket.socketpair()
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    theirs.setblocking(blocking)
    with ours, ours.makefile("rb") as log:
        with theirs:
            supervisor = supervise("head -c 60000 /dev/zero", end="touch ready", stdout=theirs)
        supervisor.await_ready()
        assert len(log.read()) == 60000
    assert supervisor.finish().reason == "Completed"


@pytest.mark.parametrize("make", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]])
def test_a_log_that_nobody_reads_holds_up_no_stop(supervise, make):
    ours, theirs = make()
    supervisor = supervise("trap 'touch ready' EXIT; yes", timeout="500ms", stdout=theirs)
    report = supervisor.finish()
    os.close(ours), os.close(theirs)
    assert (report.reason, report.interrupt.killed, (supervisor.root / "ready").exists()) == ("Timeout", False, True)


def test_a_writer_learns_that_its_reader_has_gone(supervise):
    ours, theirs = os.pipe()
    os.close(ours)
    assert supervise("yes", stdout=theirs).finish().own_code == 141
    os.close(theirs)


def test_output_that_is_lost_fails_the_script(supervise):
    with open("/dev/full", "wb") as full:
        report = supervise("echo data", stdout=full).finish()
    assert (report.reason, "No space left on device" in report.message) == ("ScriptFailed", True)


def test_a_terminal_stays_a_terminal(supervise):
    ours, theirs = pty.openpty()
    assert supervise("test -t 1; test -t 2", stdout=theirs, stderr=theirs).finish().reason == "Completed"
    os.close(ours), os.close(theirs)


def test_an_idle_supervisor_sleeps_between_its_samples(supervise):
    process = psutil.Process(supervise(f"echo out; echo err >&2; {BLOCK}").await_ready().process.pid)

    def switches():
        return sum(sum(psutil.Process(thread.id).num_ctx_switches()) for thread in process.threads())

    def slept_through():
        before = switches()
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(0.6)
        return switches() == before

    until(slept_through, 20)


def test_a_pod_that_comes_too_late_starts_nothing(tmp_path, supervise):
    supervisor = supervise("touch ready", end="touch ready", control={"start_by": 1})
    assert (supervisor.finish()[:3], supervisor.process.returncode) == ((False, "Withdrawn", False), 1)
    assert not (tmp_path / "ready").exists()


def test_a_folder_that_inotify_cannot_hear_is_polled():
    """Treats /proc's type of file system as gVisor's, on which inotify reports nothing."""
    code = "import shelljob_sidecar.system.event_loop as e; e._SHARED_FILE_SYSTEMS = (0x9FA0,)"
    code += "; loop = e.EventLoop(frozenset())"
    subprocess.run([sys.executable, "-c", f"{code}; loop.watch('/proc'); loop.wait(999)"], check=True, timeout=30)
