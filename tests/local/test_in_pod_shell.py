"""`shelljob ps` and `shelljob shell` in a running job, and a debug pod. They are run as `kubectl exec` runs them."""

import re
import shlex
import subprocess

import psutil
import pytest

from tests.local.runs import BLOCK
from tests.local.terminals import Terminal
from tests.support import until

DEBUG = {"debug": True}
CLEANS_UP = f"trap 'echo $? $(shelljob interrupt | head -1) > cleaned' EXIT\n{BLOCK}\ntouch went-on"


@pytest.fixture
def supervise(supervise, tmp_path):
    """Its scripts find the in-pod command on their PATH."""

    def start(script, **options):
        supervisor = supervise(script, wrapper=["env", "PATH=/usr/bin:/bin"], **options)
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/shelljob").write_text(f'#!/bin/sh\nexec {shlex.join(supervisor.in_pod_command())} "$@"\n')
        (tmp_path / "bin/shelljob").chmod(0o755)
        return supervisor

    return start


@pytest.fixture
def open_shell():
    terminals = []

    def start(supervisor, *command):
        terminals.append(Terminal(supervisor.in_pod_command("shell", *command), env={"TERM": "dumb"}))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.clean_up()


def test_ps_shows_the_line_the_arguments_and_the_usage(supervise):
    supervisor = supervise("true\nsh -c 'sleep 999; :' $'\\e[2J' hunter2\ntrue")
    shown = until(lambda: re.fullmatch(r"(?s)at line 2, in sleep .*, sleeping\).*", supervisor.exec("ps").stdout))[0]
    assert r"  sh -c sleep 999; : \x1b[2J hunter2" + "\n" in shown
    assert re.search(r"sleeping +sleep 999\n\nCPU time 0.\ds, memory \d.\dMi, peak memory \d.\dMi\n$", shown)


def test_a_command_gets_exactly_the_scripts_variables_and_directory(supervise, tmp_path):
    supervisor = supervise(f"cat /proc/$$/environ > seen; {BLOCK}", secrets={"PASSWORD": "a\nb\udcff"}).await_ready()
    seen = {
        line for line in (tmp_path / "seen").read_bytes().split(b"\0") if not line.startswith((b"BASH_ENV", b"TERM="))
    }
    words = supervisor.in_pod_command("shell", "env", "-0")
    given = subprocess.check_output(words, env={"TERM": "vt52", "STRAY": "1"}).split(b"\0")
    assert set(given) == seen | {b"TERM=vt52"}
    assert b"SHELLJOB_NAME=job" in given
    assert not [line for line in given if line.startswith((b"SHELLJOB_PARCEL", b"SHELLJOB_SECRET"))]
    done = supervisor.exec("shell", "--", "sh", "-c", "pwd -P; grep -E 'SigIgn|SigBlk' /proc/self/status; exit 7")
    directory, *masks = done.stdout.split()[::2]
    # Signals 32 and 33 are glibc's own. Under make they come ignored, and glibc lets no program reset them.
    signals = [int(mask, 16) & ~(0b11 << 31) for mask in masks]
    assert (done.returncode, directory, signals) == (7, str(tmp_path), [0, 0])


def test_what_cannot_be_run_is_named(supervise):
    supervisor = supervise(BLOCK).await_ready()
    done = supervisor.exec("shell", "no-such-program")
    assert (done.returncode, done.stderr) == (127, "shelljob: 'no-such-program' is not on the PATH\n")
    assert "only a job from `shelljob debug`" in supervisor.exec("script").stderr


def test_an_open_shell_keeps_its_orphans_out_of_a_stop(supervise, open_shell):
    supervisor = supervise(BLOCK, graceTimeout="1h").await_ready()
    terminal = open_shell(supervisor).type("(trap '' TERM; sleep 999 &); echo $((6 * 7))\n").expect("42")
    assert len(psutil.Process(terminal.process.pid).children()) == 1
    assert supervisor.cancel().finish().reason == "Cancelled"


def test_a_debug_pod_runs_the_script_only_when_asked_and_ends_with_its_shell(supervise, open_shell, tmp_path):
    script = 'echo "$# $1 $SHELLJOB_NAME" >> ran\n. "$SHELLJOB_FILES/lib.sh"\nfalse | true\necho went on'
    supervisor = supervise(script, args=["a b"], files={"lib.sh": "cat"}, end="touch hooked", plan=DEBUG)
    terminal = open_shell(supervisor).expect("type: shelljob script")
    assert not (tmp_path / "ran").exists()
    terminal.type("cd /; shelljob script; echo code $?\n").expect("code 1")
    assert "shelljob: line 3: false | true exited with code 1" in terminal.screen
    terminal.type("sed -i /false/d $SHELLJOB_FILES/script; shelljob script\n").expect("script exited with code 0")
    terminal.resize(33, 111).type("stty size\n").expect("33 111")
    terminal.type("exit 3\n")
    report = supervisor.finish()
    assert (report.reason, report.message, supervisor.process.returncode) == ("Completed", "the shell has exited", 0)
    assert (terminal.process.wait(30), (tmp_path / "ran").read_text()) == (3, "1 a b job\n" * 2)
    assert not (tmp_path / "hooked").exists()


def test_a_debug_pod_runs_a_command_without_a_shell(supervise):
    supervisor = supervise(None, command=["sh", "-c", "exit 5"], plan=DEBUG)
    done = supervisor.exec("shell", *supervisor.in_pod_command("script"))
    assert (done.returncode, done.stderr) == (5, "shelljob: the command exited with code 5\n")
    assert supervisor.finish().reason == "Completed"


def test_ctrl_c_ends_the_script_and_not_the_shell(supervise, open_shell, tmp_path):
    supervisor = supervise(CLEANS_UP, plan=DEBUG)
    terminal = open_shell(supervisor).type("shelljob script\n")
    until(lambda: "at line 2, in sleep" in supervisor.exec("ps").stdout)
    terminal.type("\x03").expect("exited with code 130").type("echo $((6 * 7))\n").expect("42")
    assert (supervisor.report().reason, (tmp_path / "cleaned").exists()) == (None, True)


@pytest.mark.parametrize(
    ("how", "reason", "message"),
    [
        ("hang-up", "Completed", "the shell's terminal was lost"),
        ("heartbeats end", "Completed", "the shell's terminal was lost"),
        ("cancel", "Cancelled", "the debugging was stopped"),
        ("exit", "Completed", "the shell has exited"),
    ],
)
def test_what_runs_in_a_debug_pod_is_stopped_as_a_script_is(supervise, open_shell, tmp_path, how, reason, message):
    supervisor = supervise(CLEANS_UP, graceTimeout="1h", plan=DEBUG | {"terminal_timeout": 3})
    terminal = open_shell(supervisor).type("shelljob script &\n" if how == "exit" else "shelljob script\n")
    until(lambda: "in sleep" in supervisor.exec("ps").stdout)
    started = psutil.Process(terminal.process.pid).children(recursive=True)
    {
        "hang-up": terminal.hang_up,
        "heartbeats end": lambda: supervisor.exec("heartbeat"),
        "cancel": supervisor.cancel,
        "exit": lambda: terminal.type("exit\n"),
    }[how]()
    report = supervisor.finish()
    assert (report.reason, report.message) == (reason, message)
    assert (tmp_path / "cleaned").read_text() == "143 SHELLJOB_INTERRUPT=Killed\n"
    assert not (tmp_path / "went-on").exists()
    assert not any(process.is_running() for process in started)


def test_what_outlasts_the_grace_in_a_debug_pod_is_killed(supervise):
    supervisor = supervise("true", graceTimeout="200ms", plan=DEBUG)
    done = supervisor.exec("shell", "sh", "-c", "trap '' TERM; setsid sleep 999 & echo $!")
    assert (supervisor.finish().reason, psutil.pid_exists(int(done.stdout))) == ("Completed", False)


@pytest.mark.parametrize(
    ("limit", "message"),
    [({"terminal_timeout": 0.2}, "no shell was opened"), ({"timeout": 0.2}, "its timeout of 0.2s ran out")],
)
def test_a_debug_pod_that_nobody_comes_to_ends_with_success(supervise, limit, message):
    supervisor = supervise("true", plan=DEBUG | limit)
    assert (supervisor.finish().message, supervisor.process.returncode) == (message, 0)


def test_heartbeats_keep_a_debug_pod_until_its_timeout(supervise, tmp_path):
    supervisor = supervise("true", plan=DEBUG | {"terminal_timeout": 1.5, "timeout": 2})
    until(lambda: (tmp_path / "state/heartbeat").touch() or supervisor.process.poll() is not None)
    assert supervisor.report().message == "its timeout of 2s ran out"
